//! The files that Transformers keeps beside a tokenizer. They are data: no class that they name
//! is ever loaded.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::contents::parse_json;
use super::selection::Selection;
use super::{Recipe, Runner, invalid};
use crate::engine::{AddedToken, Engine, Stage};
use crate::error::Result;

pub const FILES: [&str; 7] = [
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "config.json",
    "sentence_bert_config.json",
    "chat_template.jinja",
    "chat_template.json",
];

/// Transformers writes a huge `model_max_length` where there is none.
const MAX_CONTEXT_WINDOW: u64 = 1 << 30;

pub struct Config {
    /// `tokenizer_config.json`, over the files that it replaced.
    pub tokenizer: Value,
    pub model: Value,
    added_ids: Value,
    sentence: Value,
}

impl Config {
    pub fn read(selection: &Selection) -> Result<Self> {
        let object = |name: &str| -> Result<Map<String, Value>> {
            match selection.text(name)?.map(|text| parse_json(text.as_bytes())).transpose() {
                Ok(Some(Value::Object(object))) => Ok(object),
                Ok(_) => Ok(Map::new()),
                Err(error) => Err(invalid(format!("the {name} beside it is unusable: {error}"))),
            }
        };
        let mut tokenizer = object("special_tokens_map.json")?;
        tokenizer.extend(object("chat_template.json")?);
        tokenizer.extend(
            object("tokenizer_config.json")?.into_iter().filter(|(_, value)| !value.is_null()),
        );
        if let Some(template) = selection.text("chat_template.jinja")? {
            tokenizer.insert("chat_template".into(), template.replace("\r\n", "\n").into());
        }
        Ok(Self {
            tokenizer: tokenizer.into(),
            // Any program may have a file of this name, and Python may write NaN into it.
            model: object("config.json").unwrap_or_default().into(),
            added_ids: object("added_tokens.json")?.into(),
            sentence: object("sentence_bert_config.json")?.into(),
        })
    }

    /// The added tokens that it lists with their ids.
    pub fn added_tokens(&self) -> Vec<AddedToken> {
        let described = self.tokenizer["added_tokens_decoder"].as_object().into_iter().flatten();
        let mut tokens: Vec<AddedToken> =
            described.filter_map(|(id, token)| added_token(token, id.parse().ok()?)).collect();
        if tokens.is_empty() {
            let listed = self.added_ids.as_object().into_iter().flatten();
            let special_texts: HashSet<&str> = self.special_texts().collect();
            tokens.extend(listed.filter_map(|(text, id)| {
                let special = special_texts.contains(&**text);
                Some(AddedToken { special, ..AddedToken::special(text, as_id(id)?) })
            }));
        }
        tokens.sort_by_key(|token| token.id);
        tokens
    }

    /// The special tokens that it names.
    pub fn special_texts(&self) -> impl Iterator<Item = &str> {
        let keys = self.tokenizer.as_object().into_iter().flatten();
        let named = keys.filter(|(key, _)| key.ends_with("_token")).map(|(_, token)| token);
        let others = self.tokenizer["additional_special_tokens"].as_array().into_iter().flatten();
        named.chain(others).filter_map(text_of)
    }

    /// Fills in what the tokenizer's own file leaves open.
    pub fn complete(&self, recipe: &mut Recipe) {
        let Recipe { runner, metadata } = recipe;
        let id_of = |text: &str| match &*runner {
            Runner::Ours(spec, model) => {
                let added = spec.added.iter().find(|token| token.text == text);
                let ordinary = || model.tokens.iter().position(|token| token == text.as_bytes());
                added.map(|token| token.id).or_else(|| ordinary().map(|id| id as u32))
            }
            Runner::Delegate(delegate) | Runner::Words(delegate, ..) => {
                let added = delegate.added().by_text(text.as_bytes());
                added.map(|token| token.id).or_else(|| delegate.id(text))
            }
        };
        let roles = &mut metadata.roles;
        let slots = [&mut roles.bos, &mut roles.eos, &mut roles.pad, &mut roles.unk];
        for (slot, role) in slots.into_iter().zip(["bos", "eos", "pad", "unk"]) {
            let named = text_of(&self.tokenizer[format!("{role}_token")]).and_then(id_of);
            *slot = named.or(*slot).or(as_id(&self.model[format!("{role}_token_id")]));
        }
        metadata.context_window = metadata.context_window.or(self.context_window());
        if let Some(template) = self.chat_template() {
            metadata.chat_template = Some(template.to_owned());
        }
    }

    fn context_window(&self) -> Option<u64> {
        let length = |value: &Value| value.as_u64().filter(|n| (1..MAX_CONTEXT_WINDOW).contains(n));
        let keys = ["max_position_embeddings", "n_positions", "max_seq_len", "seq_length"];
        let positions = [&self.model, &self.model["text_config"]]
            .into_iter()
            .find_map(|model| keys.iter().find_map(|key| length(&model[key])));
        let stated = length(&self.tokenizer["model_max_length"]);
        // RoBERTa has two positions that no token can take.
        let usable = stated.filter(|stated| Some(stated + 2) == positions);
        length(&self.sentence["max_seq_length"]).or(usable).or(positions).or(stated)
    }

    fn chat_template(&self) -> Option<&str> {
        let templates = &self.tokenizer["chat_template"];
        let default = || templates.as_array()?.iter().find(|entry| entry["name"] == "default");
        templates.as_str().or_else(|| default()?["template"].as_str())
    }
}

/// An added token as `tokenizers` writes one.
pub fn added_token(json: &Value, id: u32) -> Option<AddedToken> {
    Some(AddedToken {
        text: json["content"].as_str().filter(|text| !text.is_empty())?.to_owned(),
        id,
        special: json["special"] == true,
        stage: if json["normalized"] == true { Stage::Normalized } else { Stage::Raw },
        lstrip: json["lstrip"] == true,
        rstrip: json["rstrip"] == true,
        single_word: json["single_word"] == true,
    })
}

pub fn as_id(json: &Value) -> Option<u32> {
    json.as_u64()?.try_into().ok()
}

fn text_of(token: &Value) -> Option<&str> {
    token.as_str().or(token["content"].as_str()).filter(|text| !text.is_empty())
}
