//! Which `tokenizer.json` pipelines may be cut between a word and the space after it.
//!
//! That holds if no normalizer looks across the space, and if the first pre-tokenizer always
//! splits there: the later stages then never see both sides at once.

use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

/// Whether the stages allow it. The characters beside a cut have their own conditions.
pub fn are_safe(normalizers: &[&Value], pre_tokenizers: &[&Value]) -> bool {
    let Some((first, later)) = pre_tokenizers.split_first() else { return false };
    let is_metaspace = first["type"] == "Metaspace";
    let splits = match first["type"].as_str() {
        Some("BertPreTokenizer" | "Whitespace" | "WhitespaceSplit") => true,
        Some("Metaspace") => first["split"] != false,
        Some("ByteLevel") => first["use_regex"] != false,
        _ => false,
    };
    let is_local = |normalizer: &&Value| match normalizer["type"].as_str() {
        Some("BertNormalizer" | "Lowercase" | "StripAccents" | "Precompiled" | "Nmt") => true,
        Some("NFC" | "NFD" | "NFKC" | "NFKD") => true,
        Some("Strip") => normalizer["strip_left"] == false,
        Some("Replace") => {
            let content = &normalizer["content"];
            normalizer["pattern"]["Regex"] == " {2,}"
                && (content == " " || is_metaspace && *content == first["replacement"])
        }
        _ => false,
    };
    let knows_the_start = |stage: &&Value| stage["prepend_scheme"] == "first";
    splits && normalizers.iter().all(is_local) && !later.iter().any(knows_the_start)
}

/// Whether `c` can end a word. It must join no neighbour in a grapheme, since SentencePiece's table
/// may replace a whole one by what its first character becomes, which can be a space.
pub fn can_end_word(c: char) -> bool {
    c.is_ascii_graphic()
        || matches!(c, '\u{3001}' | '\u{3002}')
        || c.is_alphanumeric() && format!("\u{A0}{c} ").graphemes(true).count() == 3
}
