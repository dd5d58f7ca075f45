//! CLIP's `tokenizer.json`: byte-level BPE on lower-case words, whose last token ends in `</w>`.
//!
//! No word has a space, so the tables have a space for `</w>`, and the engine puts one after each
//! word.

use serde_json::Value;

use crate::formats::token_strings::TokenStrings;
use crate::spec::{AddedToken, Normalizer, Spec, Split, Stages, TokenFormat, WORD_END};

/// Older files lack the two special tokens.
pub const CLIP_REGEX: &str =
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+";
const SPECIAL_TOKENS: &str = r"<\|startoftext\|>|<\|endoftext\|>|";

pub fn is_clip(model: &Value, stages: &Stages) -> bool {
    let ([nfc, collapse, lowercase], [split, bytes]) =
        (&stages.normalizers[..], &stages.pre_tokenizers[..])
    else {
        return false;
    };
    model["end_of_word_suffix"] == WORD_END
        && nfc["type"] == "NFC"
        && collapse["type"] == "Replace"
        && (collapse["pattern"]["Regex"] == r"\s+" && collapse["content"] == " ")
        && lowercase["type"] == "Lowercase"
        && split["type"] == "Split"
        && (split["behavior"] == "Removed" && split["invert"] == true)
        && [CLIP_REGEX, &CLIP_REGEX[SPECIAL_TOKENS.len()..]].contains(&regex(stages))
        && bytes["type"] == "ByteLevel"
        && (bytes["add_prefix_space"] == false && bytes["use_regex"] != false)
        && stages.token_format() == Some(TokenFormat::ByteLevel)
}

pub fn spec(stages: &Stages, added: Vec<AddedToken>) -> Spec {
    let split = Split::Clip { knows_special_tokens: regex(stages) == CLIP_REGEX };
    let (normalizer, token_format) = (Normalizer::Lowercase, TokenFormat::EndOfWord);
    Spec { normalizer, token_format, ..Spec::new(split, added) }
}

/// The merges that join a word's last byte to its end, if the vocabulary has them all.
pub fn word_ends(strings: &TokenStrings) -> Option<Vec<(u32, u32)>> {
    let id = |bytes: &[u8]| strings.id(&TokenFormat::EndOfWord.write(bytes));
    (0..=u8::MAX).map(|byte| id(&[byte, b' ']).and(id(&[byte]).zip(id(b" ")))).collect()
}

fn regex<'a>(stages: &Stages<'a>) -> &'a str {
    stages.pre_tokenizers[0]["pattern"]["Regex"].as_str().unwrap_or_default()
}
