//! Grok 2's `tokenizer.tok.json`: ranks, as lists of bytes.

use std::collections::HashSet;

use omnitok_split::Pattern;
use serde::Deserialize;
use serde_json::Value;

use super::contents::{Format, typed};
use super::{ParsedModel, invalid, ranks};
use crate::error::{Error, Result};
use crate::spec::{AddedToken, Dialect, Spec, SpecialIds, Split, Stage};

#[derive(Deserialize)]
struct File {
    regular_tokens: Vec<Token>,
    special_tokens: Vec<Token>,
    word_split: String,
    pat_str: Option<String>,
    vocab_size: Option<usize>,
    default_allowed_special: Option<HashSet<Vec<u8>>>,
}

#[derive(Deserialize)]
struct Token {
    bytes: Vec<u8>,
    token: u32,
}

pub fn read(json: Value) -> Result<ParsedModel> {
    let file: File = typed(json, Format::Grok)?;
    if file.word_split != "V1" {
        return Err(Error::Unsupported(format!(
            "its word_split is {:?}, and only \"V1\" is known",
            file.word_split
        )));
    }
    let token_count = file.regular_tokens.len() + file.special_tokens.len();
    if let Some(size) = file.vocab_size.filter(|&size| size != token_count) {
        return Err(invalid(format!("its vocab_size is {size}, but it has {token_count} tokens")));
    }

    let allowed = file.default_allowed_special.unwrap_or_default();
    let added = file.special_tokens.iter().map(|Token { bytes, token }| {
        let text = String::from_utf8_lossy(bytes);
        let is_matched = allowed.contains(bytes) || is_always_allowed(&text);
        let stage = if is_matched { Stage::Raw } else { Stage::Never };
        AddedToken { stage, ..AddedToken::special(text, *token) }
    });
    let added: Vec<AddedToken> = added.collect();
    let id = |text: &str| added.iter().find(|token| token.text == text).map(|token| token.id);
    let (pad, eos) = (id("<|pad|>"), id("<|eos|>"));
    let special_ids =
        SpecialIds { bos: id("<|separator|>").or(pad).or(eos).or(Some(0)), eos, pad, unk: pad };

    let split = match file.pat_str {
        Some(regex) => Split::Regexes(Dialect::Tiktoken, vec![regex]),
        None => Split::known(Pattern::Qwen2),
    };
    let ranked = file.regular_tokens.into_iter().map(|token| (token.bytes, token.token.into()));
    let mut parsed = ranks::parsed_model(ranked.collect(), Spec::new(split, added))?;
    parsed.info.special_ids = special_ids;
    Ok(parsed)
}

/// Whether text is matched for this special token even if the file does not ask for that.
fn is_always_allowed(text: &str) -> bool {
    let number = |prefix: &str| text.strip_prefix(prefix)?.strip_suffix("|>")?.parse::<u32>().ok();
    matches!(text, "<|pad|>" | "<|separator|>" | "<|eos|>")
        || matches!(number("<|control"), Some(1..=704))
        || matches!(number("<|reserved_"), Some(3..=127))
}
