//! Checks a `tokenizer.json` against the limits before anything is built from it, since
//! `tokenizers` has no limits of its own.

use serde_json::Value;

use crate::error::Result;
use crate::formats::limits::{
    PATTERN_BYTES, SEQUENCE_DEPTH, STAGES, TOKEN_BYTES, TOKENS, UNIGRAM_CHARS, checked_id,
};

/// Each kind of stage, and where a sequence of them has its members.
const SEQUENCES: [(&str, &str); 4] = [
    ("normalizer", "normalizers"),
    ("pre_tokenizer", "pretokenizers"),
    ("post_processor", "processors"),
    ("decoder", "decoders"),
];

pub fn check(json: &Value) -> Result<()> {
    let vocab = &json["model"]["vocab"];
    for (text, id) in vocab.as_object().into_iter().flatten() {
        TOKEN_BYTES.check(text.len())?;
        checked_id(id.as_u64().unwrap_or(0))?;
    }
    let (scored, added) = (items(vocab), items(&json["added_tokens"]));
    TOKENS.check(scored.len().max(added.len()))?;
    UNIGRAM_CHARS.check_each(scored.iter().map(|entry| text(&entry[0]).chars().count()))?;
    TOKEN_BYTES.check_each(added.iter().map(|token| text(&token["content"]).len()))?;

    let mut pattern_bytes = 0;
    for (kind, key) in SEQUENCES {
        let stages = members(&json[kind], key, 0)?;
        STAGES.check(stages.len())?;
        let patterns = stages.iter().filter_map(|stage| stage["pattern"].as_object()).flatten();
        pattern_bytes += patterns.map(|(_, pattern)| text(pattern).len()).sum::<usize>();
    }
    PATTERN_BYTES.check(pattern_bytes)
}

/// The stages within `stage`. In an old file, a sequence need not say that it is one.
fn members<'a>(stage: &'a Value, key: &str, depth: usize) -> Result<Vec<&'a Value>> {
    SEQUENCE_DEPTH.check(depth)?;
    let Some(listed) = stage[key].as_array() else { return Ok(vec![stage]) };
    let within = listed.iter().map(|member| members(member, key, depth + 1));
    Ok(within.collect::<Result<Vec<_>>>()?.concat())
}

fn items(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_default()
}
