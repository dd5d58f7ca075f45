//! The classes that read a `vocab.txt` or a `vocab.json`, and what all classes add to their model.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::Class;
use crate::error::{Error, Result};
use crate::formats::config::{Config, added_token_json, text_of};
use crate::formats::limits::TOKENS;
use crate::formats::token_strings::merge_parts;
use crate::formats::tokenizer_json::CLIP_REGEX;
use crate::formats::{invalid, vocab_json};
use crate::spec::{AddedToken, as_id};

/// Builds a WordPiece tokenizer from a `vocab.txt`. Without a class, it assumes BERT.
pub fn wordpiece(class: Option<Class>, bytes: &[u8], config: &Config) -> Result<Value> {
    let text = str::from_utf8(bytes).map_err(|_| invalid("it is not UTF-8; save it as that"))?;
    TOKENS.check(text.lines().count())?;
    let tokens = || text.lines().map(str::trim_end);
    let vocab: Map<_, _> = tokens().map(String::from).zip((0..).map(Value::from)).collect();
    let is_cased = || tokens().any(|token| token.starts_with(|c: char| c.is_ascii_uppercase()));
    let setting = |key: &str| config.tokenizer[key].as_bool();
    let lowercase = setting("do_lower_case").unwrap_or_else(|| class.is_some() || !is_cased());

    let class = class.unwrap_or(Class::Bert);
    let unknown = special_text(class, config, "unk").filter(|text| vocab.contains_key(text));
    let unknown = unknown.ok_or_else(|| {
        invalid("it lacks its unknown token; name that as unk_token in tokenizer_config.json")
    })?;
    let json = json!({
        "normalizer": {"type": "BertNormalizer", "clean_text": true, "lowercase": lowercase,
                       "handle_chinese_chars": setting("tokenize_chinese_chars").unwrap_or(true),
                       "strip_accents": setting("strip_accents")},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", "vocab": vocab, "unk_token": unknown,
                  "continuing_subword_prefix": "##", "max_input_chars_per_word": 100},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
    });
    complete(class, json, Vec::new(), config)
}

pub fn byte_level(class: Class, vocab: &Value, config: &Config) -> Result<Value> {
    let merges = vocab_json::merge_lines(config)?.map(|line| json!(merge_parts(line)));
    let bytes = |add_prefix_space: bool, use_regex: bool| {
        json!({"type": "ByteLevel", "add_prefix_space": add_prefix_space, "use_regex": use_regex,
               "trim_offsets": true})
    };
    let split = |regex: &str, behavior: &str, then: Value| {
        let split = json!({"type": "Split", "pattern": {"Regex": regex}, "behavior": behavior,
                           "invert": behavior == "Removed"});
        json!({"type": "Sequence", "pretokenizers": [split, then]})
    };
    let (adds_space, nfc) = (config.tokenizer["add_prefix_space"] == true, json!({"type": "NFC"}));
    let mut model = json!({"type": "BPE", "vocab": vocab, "merges": merges.collect::<Value>()});
    let (normalizer, pre_tokenizer) = match class {
        Class::Qwen2 => {
            let regex = omnitok_split::Pattern::Qwen2.regexes()[0];
            (nfc, split(regex, "Isolated", bytes(adds_space, false)))
        }
        Class::Clip => {
            model["end_of_word_suffix"] = "</w>".into();
            model["unk_token"] = special_text(class, config, "unk").into();
            let collapse = json!({"type": "Replace", "pattern": {"Regex": r"\s+"}, "content": " "});
            (
                json!({"type": "Sequence", "normalizers": [nfc, collapse, {"type": "Lowercase"}]}),
                split(CLIP_REGEX, "Removed", bytes(false, true)),
            )
        }
        Class::GptNeoX => (nfc, bytes(adds_space, true)),
        _ => (Value::Null, bytes(adds_space, true)),
    };
    let json = json!({"normalizer": normalizer, "pre_tokenizer": pre_tokenizer, "model": model,
                      "decoder": bytes(true, true)});
    complete(class, json, Vec::new(), config)
}

/// Gives a `tokenizer.json` its added tokens and its post-processor. `others` are added only if
/// the configuration has no list of further special tokens.
pub fn complete(
    class: Class,
    mut json: Value,
    others: Vec<AddedToken>,
    config: &Config,
) -> Result<Value> {
    let added = config.all_added_tokens(&class.special_tokens(), others);
    let mut ids: HashMap<&str, u32> = match &json["model"]["vocab"] {
        Value::Array(scored) => scored.iter().filter_map(|it| it[0].as_str()).zip(0..).collect(),
        vocab => {
            let entries = vocab.as_object().into_iter().flatten();
            entries.filter_map(|(text, id)| Some((&**text, as_id(id)?))).collect()
        }
    };
    let mut next_id = json["model"]["vocab"].as_array().map_or(ids.len(), Vec::len) as u32;
    for token in &added {
        ids.entry(&token.text).or_insert_with(|| {
            next_id += 1;
            next_id - 1
        });
    }
    let post_processor = post_processor(class, config, &ids)?;
    json["post_processor"] = post_processor;
    json["added_tokens"] = added.iter().map(added_token_json).collect();
    Ok(json)
}

fn post_processor(class: Class, config: &Config, ids: &HashMap<&str, u32>) -> Result<Value> {
    let named = |name| special_text(class, config, name);
    let if_added =
        |name| named(name).filter(|_| config.tokenizer[format!("add_{name}_token")] == true);
    let (before, after) = match class {
        Class::Bert | Class::MpNet | Class::Roberta => (Vec::from_iter(named("cls")), named("sep")),
        Class::XlmRoberta | Class::Camembert | Class::Clip => {
            (Vec::from_iter(named("bos")), named("eos"))
        }
        Class::T5 => (Vec::new(), named("eos")),
        Class::Whisper => (whisper_prefix(config), named("eos")),
        _ => (Vec::from_iter(if_added("bos")), if_added("eos")),
    };
    let id = |text: &String| {
        ids.get(&**text).ok_or_else(|| {
            Error::Unsupported(format!(
                "its configuration calls for {text:?} around a text, and has no such token; load \
                 the model's tokenizer.json"
            ))
        })
    };
    let entry = |text: &String| {
        Ok((text.clone(), json!({"id": text, "ids": [id(text)?], "tokens": [text]})))
    };
    let special_tokens = before.iter().chain(&after).map(entry).collect::<Result<Map<_, _>>>()?;
    if let (Class::MpNet | Class::Roberta | Class::Clip, [cls], Some(sep)) =
        (class, &before[..], &after)
    {
        return Ok(json!({
            "type": "RobertaProcessing", "cls": [cls, id(cls)?], "sep": [sep, id(sep)?],
            "trim_offsets": class != Class::Clip && config.tokenizer["trim_offsets"] != false,
            "add_prefix_space": config.tokenizer["add_prefix_space"] == true,
        }));
    }

    let row = |before: &[String], text: &str, after: &[String], type_id: u32| -> Vec<Value> {
        let special = |id: &String| json!({"SpecialToken": {"id": id, "type_id": type_id}});
        let text = json!({"Sequence": {"id": text, "type_id": type_id}});
        before.iter().map(special).chain([text]).chain(after.iter().map(special)).collect()
    };
    let after = after.as_slice();
    let single = row(&before, "A", after, 0);
    let pair = match class {
        Class::Bert => [single.clone(), row(&[], "B", after, 1)],
        Class::XlmRoberta | Class::Camembert => [single.clone(), row(after, "B", after, 0)],
        Class::T5 => [single.clone(), row(&[], "B", after, 0)],
        Class::Whisper => [row(&before, "A", &[], 0), row(&[], "B", after, 1)],
        _ => [single.clone(), row(&before, "B", after, 1)],
    };
    Ok(json!({"type": "TemplateProcessing", "single": single, "pair": pair.concat(),
              "special_tokens": special_tokens}))
}

/// Returns Whisper's prefix tokens. A language must be given by its code: its full name has no
/// token, and so is refused.
fn whisper_prefix(config: &Config) -> Vec<String> {
    let setting = |key: &str| config.tokenizer[key].as_str();
    let has_timestamps = config.tokenizer["predict_timestamps"] == true;
    let no_timestamps = (!has_timestamps).then_some("notimestamps");
    let names = [Some("startoftranscript"), setting("language"), setting("task"), no_timestamps];
    names.into_iter().flatten().map(|name| format!("<|{}|>", name.to_lowercase())).collect()
}

pub fn special_text(class: Class, config: &Config, name: &str) -> Option<String> {
    let defaults = class.special_tokens();
    text_of(config.named_token(&format!("{name}_token")).unwrap_or(&defaults[name])).map(Into::into)
}
