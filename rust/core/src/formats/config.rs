//! The files that Transformers keeps beside a tokenizer. They are data: no class that they name
//! is ever loaded.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value};

use super::contents::parse_json;
use super::invalid;
use crate::error::{Error, Result};
use crate::spec::{AddedToken, SpecialIds, Stage, as_id};

/// Transformers writes a huge `model_max_length` where there is none.
const MAX_CONTEXT_WINDOW: u64 = 1 << 30;

/// The files beside a vocabulary, by name. One that could not be read fails only where it is used.
pub struct Companions(pub BTreeMap<String, Result<Vec<u8>>>);

impl Companions {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn bytes(&self, name: &str) -> Result<Option<&[u8]>> {
        self.0.get(name).map(Result::as_deref).transpose().map_err(|error| unusable(name, error))
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>> {
        let text = self.bytes(name)?.map(str::from_utf8).transpose();
        text.map_err(|_| unusable(name, &invalid("it is not UTF-8; save it as that")))
    }

    /// A JSON file's keys. There are none if it is missing or holds no object.
    fn object(&self, name: &str) -> Result<Map<String, Value>> {
        match self.text(name)?.map(|text| parse_json(text.as_bytes())).transpose() {
            Ok(Some(Value::Object(object))) => Ok(object),
            Ok(_) => Ok(Map::new()),
            Err(error) => Err(unusable(name, &error)),
        }
    }
}

fn unusable(name: &str, error: &Error) -> Error {
    invalid(format!("the {name} beside it is unusable: {error}"))
}

pub struct Config {
    /// `tokenizer_config.json`, over the files that it replaced.
    pub tokenizer: Value,
    /// `config.json`.
    pub model: Value,
    /// `added_tokens.json`.
    pub added_ids: Value,
    sentence: Value,
    pub companions: Companions,
}

impl Config {
    pub fn new(companions: Companions) -> Result<Self> {
        let mut tokenizer = companions.object("special_tokens_map.json")?;
        tokenizer.extend(companions.object("chat_template.json")?);
        for (key, value) in companions.object("tokenizer_config.json")? {
            if !value.is_null() || !tokenizer.contains_key(&key) {
                tokenizer.insert(key, value);
            }
        }
        Ok(Self {
            tokenizer: tokenizer.into(),
            // Any program may have a file of this name, and Python may write NaN into it.
            model: companions.object("config.json").unwrap_or_default().into(),
            added_ids: companions.object("added_tokens.json")?.into(),
            sentence: companions.object("sentence_bert_config.json")?.into(),
            companions,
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

    /// The special ids, given those that the vocabulary's own file `stated`.
    pub fn special_ids(
        &self,
        stated: SpecialIds,
        id_of: impl Fn(&str) -> Option<u32>,
    ) -> SpecialIds {
        let id = |name: &str, stated: Option<u32>| {
            let named = text_of(&self.tokenizer[format!("{name}_token")]).and_then(&id_of);
            named.or(stated).or(as_id(&self.model[format!("{name}_token_id")]))
        };
        SpecialIds {
            bos: id("bos", stated.bos),
            eos: id("eos", stated.eos),
            pad: id("pad", stated.pad),
            unk: id("unk", stated.unk),
        }
    }

    pub fn context_window(&self) -> Option<u64> {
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

fn text_of(token: &Value) -> Option<&str> {
    token.as_str().or(token["content"].as_str()).filter(|text| !text.is_empty())
}
