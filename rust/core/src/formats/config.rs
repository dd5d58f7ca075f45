//! The files that Transformers keeps beside a tokenizer. They are data: no class that they name
//! is ever loaded.

use std::collections::{BTreeMap, HashSet};

use bstr::ByteSlice;
use serde_json::{Map, Value, json};

use super::contents::parse_json;
use super::invalid;
use crate::error::{Error, Result};
use crate::spec::{AddedToken, SpecialIds, Stage, as_id};

/// Transformers writes a huge `model_max_length` where there is none.
const MAX_CONTEXT_WINDOW: u64 = 1 << 30;

/// The names of special tokens, in the order in which transformers gives new ones their ids.
const NAMED_TOKENS: [&str; 7] = ["bos", "eos", "unk", "sep", "pad", "cls", "mask"];

/// These model types start their positions after the padding token's id, as fairseq does.
const SKIP_POSITIONS: [&str; 12] = [
    "camembert",
    "data2vec-text",
    "esm",
    "ibert",
    "longformer",
    "luke",
    "mpnet",
    "roberta",
    "roberta-prelayernorm",
    "xlm-roberta",
    "xlm-roberta-xl",
    "xmod",
];

/// The files beside a vocabulary, by name. An unreadable file is an error only when it is used.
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
        match self.text(name)?.map(|text| parse_json(&with_null_for_nan(text))).transpose() {
            Ok(Some(Value::Object(object))) => Ok(object),
            Ok(_) => Ok(Map::new()),
            Err(error) => Err(unusable(name, &error)),
        }
    }
}

/// Replaces `NaN` and `Infinity` with `null`. Python writes them, but JSON has no such numbers.
fn with_null_for_nan(text: &str) -> Vec<u8> {
    let (mut json, mut rest, mut in_string) = (Vec::new(), text.as_bytes(), false);
    while let Some(&byte) = rest.first() {
        let numbers: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
        let number = numbers.into_iter().find(|number| !in_string && rest.starts_with(number));
        let len = number.map_or(if byte == b'\\' { rest.len().min(2) } else { 1 }, <[u8]>::len);
        json.extend_from_slice(if number.is_some() { b"null" } else { &rest[..len] });
        (rest, in_string) = (&rest[len..], in_string != (byte == b'"'));
    }
    json
}

fn unusable(name: &str, error: &Error) -> Error {
    invalid(format!("the {name} beside it is unusable: {error}"))
}

/// What the name of the model stood for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    /// A folder or a repository, as transformers loads it.
    Folder,
    /// One file, which follows the configuration beside it as a folder does.
    File,
    /// Mistral's file, which mistral-common reads with no settings.
    Mistral,
}

pub struct Config {
    pub scope: Scope,
    /// `tokenizer_config.json`, merged over the older files that it replaced.
    pub tokenizer: Value,
    /// `config.json`.
    pub model: Value,
    /// `added_tokens.json`.
    pub added_ids: Value,
    /// `special_tokens_map.json`.
    special_map: Value,
    sentence: Value,
    pub companions: Companions,
}

impl Config {
    pub fn new(companions: Companions, scope: Scope) -> Result<Self> {
        let special_map = companions.object("special_tokens_map.json")?;
        let mut tokenizer = special_map.clone();
        tokenizer.extend(companions.object("chat_template.json")?);
        for (key, value) in companions.object("tokenizer_config.json")? {
            if !value.is_null() || !tokenizer.contains_key(&key) {
                tokenizer.insert(key, value);
            }
        }
        // Any program may have a `config.json`, so only a model's must be readable.
        let bytes = companions.bytes("config.json").ok().flatten().unwrap_or_default();
        let model = match companions.object("config.json") {
            Err(_) if !bytes.contains_str("\"model_type\"") => Map::new(),
            model => model?,
        };
        Ok(Self {
            scope,
            special_map: special_map.into(),
            tokenizer: tokenizer.into(),
            model: model.into(),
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

    /// Returns all the tokens that transformers adds to a vocabulary, in order. A token has an id
    /// only if the files state one. The model's class supplies `defaults` for the named tokens, and
    /// `others` in case the configuration has no list of further ones.
    pub fn all_added_tokens(&self, defaults: &Value, others: Vec<AddedToken>) -> Vec<AddedToken> {
        let special = |token: &Value| match token.as_str() {
            Some(text) => Some(AddedToken::special(text, 0)).filter(|_| !text.is_empty()),
            None => Some(AddedToken { special: true, ..added_token(token, 0)? }),
        };
        let by_name = |name: &str| {
            let stated = self.named_token(&format!("{name}_token"));
            let mut token = special(stated.unwrap_or(&defaults[name]))?;
            // A class gives a plain string the same `lstrip` as its own default token.
            token.lstrip |=
                stated.is_some_and(Value::is_string) && defaults[name]["lstrip"] == true;
            Some(token)
        };
        let extra = &self.tokenizer["extra_special_tokens"];
        let keys = self.tokenizer.as_object().into_iter().flatten().filter(|(key, _)| {
            key.strip_suffix("_token").is_some_and(|name| !NAMED_TOKENS.contains(&name))
        });
        let own = keys.chain(extra.as_object().into_iter().flatten()).map(|(_, token)| token);
        let named: Vec<_> =
            NAMED_TOKENS.into_iter().filter_map(by_name).chain(own.filter_map(special)).collect();
        let lists = [extra, &self.tokenizer["additional_special_tokens"]].map(Value::as_array);
        let listed = lists.into_iter().flatten().find(|list| !list.is_empty());
        let listed = listed.map_or(others, |list| list.iter().filter_map(special).collect());

        let mut tokens = self.added_tokens();
        let named_texts: HashSet<&str> = named.iter().map(|token| &*token.text).collect();
        for token in &mut tokens {
            token.special |= named_texts.contains(&*token.text);
            if !token.special && !self.describes_added_tokens() {
                token.stage = Stage::Normalized;
            }
        }
        tokens.extend(named.into_iter().chain(listed));
        let mut seen = HashSet::new();
        tokens.retain(|token| seen.insert(token.text.clone()));
        tokens
    }

    /// Looks up a key such as `bos_token`. In older folders, `special_tokens_map.json` wins.
    pub fn named_token(&self, key: &str) -> Option<&Value> {
        let mapped = self.special_map.get(key).filter(|_| !self.describes_added_tokens());
        mapped.or(self.tokenizer.get(key))
    }

    fn describes_added_tokens(&self) -> bool {
        self.tokenizer["added_tokens_decoder"].is_object()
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
        let keys = [
            "max_position_embeddings",
            "n_positions",
            "max_seq_len",
            "seq_length",
            "max_target_positions",
        ];
        let positions = [&self.model, &self.model["text_config"]].into_iter().find_map(|model| {
            let trained = keys.iter().find_map(|key| length(&model[key]))?;
            Some(stretched_by_yarn(model, trained).unwrap_or(0).max(trained))
        });
        let stated = length(&self.tokenizer["model_max_length"]);
        let model_type = self.model["model_type"].as_str().unwrap_or_default();
        let skipped = self.model["pad_token_id"].as_u64().unwrap_or(1).saturating_add(1);
        let usable = match SKIP_POSITIONS.contains(&model_type) {
            true => positions.filter(|&count| count > skipped).map(|count| count - skipped),
            false => stated.filter(|stated| Some(stated + 2) == positions),
        };
        length(&self.sentence["max_seq_length"]).or(usable).or(positions).or(stated)
    }
}

/// The positions that a model reaches with YaRN, if its configuration turns that on.
fn stretched_by_yarn(model: &Value, trained: u64) -> Option<u64> {
    let mut ropes = [&model["rope_scaling"], &model["rope_parameters"]].into_iter();
    let yarn = ropes.find(|rope| rope["rope_type"] == "yarn" || rope["type"] == "yarn")?;
    let original = yarn["original_max_position_embeddings"].as_u64().unwrap_or(trained);
    Some((original as f64 * yarn["factor"].as_f64()?) as u64).filter(|&n| n < MAX_CONTEXT_WINDOW)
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

/// The inverse of [`added_token`].
pub fn added_token_json(token: &AddedToken) -> Value {
    let AddedToken { text, id, special, stage, lstrip, rstrip, single_word } = token;
    json!({"id": id, "content": text, "special": special, "normalized": *stage == Stage::Normalized,
           "lstrip": lstrip, "rstrip": rstrip, "single_word": single_word})
}

pub fn text_of(token: &Value) -> Option<&str> {
    token.as_str().or(token["content"].as_str()).filter(|text| !text.is_empty())
}
