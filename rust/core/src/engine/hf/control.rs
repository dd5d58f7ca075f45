//! Keeps ordinary text from becoming a control token.
//!
//! The crate can leave special tokens unmatched, but its models still choose one that is in their
//! vocabulary: Unigram does so for the text `<s>`, and for whatever is normalized to that.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;
use tokenizers::{Model, ModelWrapper, Token};

use super::HfEngine;

impl HfEngine {
    /// Divides a piece as if the vocabulary had no control tokens.
    pub(super) fn tokenize_ordinary(&self, piece: &str) -> tokenizers::Result<Vec<Token>> {
        let tokens = self.tokenizer.get_model().tokenize(piece)?;
        // The unknown token is in order wherever it stands for other text than its own.
        let is_forged = |token: &Token| {
            let added = self.added.by_id(token.id);
            added.is_some_and(|added| added.is_control() && piece.contains(&added.text))
        };
        if !tokens.iter().any(is_forged) {
            return Ok(tokens);
        }
        self.without_control.get_or_try_init(|| self.model_without_control())?.tokenize(piece)
    }

    fn model_without_control(&self) -> tokenizers::Result<Box<ModelWrapper>> {
        let control = self.added.all().iter().filter(|token| token.is_control());
        let control: HashSet<&str> = control.map(|token| &*token.text).collect();
        let is_control = |text: &Value| text.as_str().is_some_and(|text| control.contains(text));

        let mut model = serde_json::to_value(self.tokenizer.get_model())?;
        let unknown = model["unk_token"].clone();
        let prefix = model["continuing_subword_prefix"].as_str().unwrap_or_default().to_owned();
        match &mut model["vocab"] {
            // A Unigram token's id is its place in the list, and an empty token matches no text.
            Value::Array(entries) => {
                for entry in entries.iter_mut().filter(|entry| is_control(&entry[0])) {
                    entry[0] = "".into();
                }
            }
            Value::Object(ids) => {
                ids.retain(|text, _| !control.contains(&**text) || unknown == *text)
            }
            _ => {}
        }
        if let Some(Value::Array(merges)) = model.get_mut("merges") {
            merges.retain(|merge| {
                let [left, right] = [0, 1].map(|side| merge[side].as_str().unwrap_or_default());
                let joined = [left, right.strip_prefix(&prefix).unwrap_or(right)].concat();
                ![left, right, &joined].iter().any(|text| control.contains(text))
            });
        }
        Ok(Box::new(ModelWrapper::deserialize(&model)?))
    }
}
