//! What a tokenizer is, as plain data. The formats write these types and the engines read them.

mod added;
mod info;
pub mod inputs;
mod token_format;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashSet;
use omnitok_model::Model;
use omnitok_split::Pattern;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

pub use added::{AddedToken, Stage};
pub use info::{ChatInfo, Framing, ModelInfo, SpecialIds};
pub use token_format::{METASPACE, TokenFormat, WORD_END, byte_token, wordpiece_bytes};

/// All that decides a model's ids, in one of the forms that an engine can be built from.
pub enum Definition {
    Pipeline(Box<Spec>, Model),
    /// A `tokenizer.json` that no [`Spec`] describes, and its added tokens with their real ids.
    TokenizerJson(Value, Vec<AddedToken>),
}

/// The stages of a `tokenizer.json` in order, with its sequences flattened.
pub struct Stages<'a> {
    pub normalizers: Vec<&'a Value>,
    pub pre_tokenizers: Vec<&'a Value>,
    pub decoders: Vec<&'a Value>,
}

impl<'a> Stages<'a> {
    pub fn new(json: &'a Value) -> Self {
        Self {
            normalizers: flatten(&json["normalizer"], "normalizers"),
            pre_tokenizers: flatten(&json["pre_tokenizer"], "pretokenizers"),
            decoders: flatten(&json["decoder"], "decoders"),
        }
    }
}

/// The stages in order, out of any sequences, whose members are under `key`.
pub fn flatten<'a>(stage: &'a Value, key: &str) -> Vec<&'a Value> {
    match stage[key].as_array().filter(|_| stage["type"] == "Sequence") {
        Some(members) => members.iter().flat_map(|member| flatten(member, key)).collect(),
        None if stage.is_null() => Vec::new(),
        None => vec![stage],
    }
}

/// A JSON value as an id, if it is one.
pub fn as_id(json: &Value) -> Option<u32> {
    json.as_u64()?.try_into().ok()
}

/// The stages of our own engine, in the order in which text meets them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spec {
    pub added: Vec<AddedToken>,
    pub normalizer: Normalizer,
    /// Whether a normalized added token takes the dummy prefix too, and so needs a space before it.
    pub prefixes_added: bool,
    pub prefix_space: PrefixSpace,
    pub split: Split,
    /// The Unigram settings, for a model that uses Unigram instead of merges.
    pub unigram: Option<Unigram>,
    /// The token `<0x..>` for each byte, in a model that falls back on them.
    pub byte_ids: Vec<u32>,
    /// The token for a run of characters that nothing else spells.
    pub unknown_id: Option<u32>,
    pub token_format: TokenFormat,
    /// Whether decoding drops a space at the start, where encoding put one.
    pub strips_space: bool,
}

impl Spec {
    /// Byte-level BPE on the text as it stands.
    pub fn new(split: Split, added: Vec<AddedToken>) -> Self {
        Self {
            added,
            normalizer: Normalizer::None,
            prefixes_added: false,
            prefix_space: PrefixSpace::Never,
            split,
            unigram: None,
            byte_ids: Vec::new(),
            unknown_id: None,
            token_format: TokenFormat::Ranks,
            strips_space: false,
        }
    }
}

/// What is done to each stretch of text between added tokens.
#[derive(Clone, Serialize, Deserialize)]
pub enum Normalizer {
    None,
    Nfc,
    /// NFC, and then each character in lower case.
    Lowercase,
    /// U+2581 always becomes a space, as it does in the tables.
    SentencePiece {
        /// Replacements, as SentencePiece compiles them. It may be empty.
        charsmap: Blob,
        /// Whether to drop spaces at the ends, and all but one of each run.
        collapses_spaces: bool,
        /// Whether to put a space in front, even of another.
        dummy_prefix: bool,
    },
}

impl Normalizer {
    /// SentencePiece's, with no replacements and every space kept.
    pub fn metaspace(dummy_prefix: bool) -> Self {
        Self::SentencePiece { charsmap: Blob::default(), collapses_spaces: false, dummy_prefix }
    }
}

/// Which normalized stretches get a space in front, if they have none.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum PrefixSpace {
    Never,
    First,
    Always,
}

/// How text is split into pieces.
#[derive(Clone, Serialize, Deserialize)]
pub enum Split {
    /// Each regex in turn splits the pieces of the one before.
    Regexes(Dialect, Vec<String>),
    /// The model itself does not split. We split before each run of spaces, which no token crosses,
    /// unless the run follows one of these characters.
    Words { glued: Vec<char> },
    /// Like `Words`, but no token crosses the finer cuts of [`Pattern::Scripts`] either. Its pieces
    /// repeat more often.
    Scripts,
    /// CLIP's words, without the whitespace between them. Each is merged with a mark for its end.
    Clip {
        /// Whether the text of its two special tokens is split off, even as ordinary text.
        knows_special_tokens: bool,
    },
}

/// Longer tokens are not split in two in every possible way, since that could be slow.
const LONGEST_HALVED_BYTES: usize = 64;

impl Split {
    pub fn known(pattern: Pattern) -> Self {
        let regexes = pattern.regexes().iter().map(|&regex| regex.to_owned());
        Self::Regexes(Dialect::Tiktoken, regexes.collect())
    }

    /// The split that changes no id of a model with these tokens.
    pub fn words(tokens: &[Vec<u8>]) -> Self {
        let texts: Vec<&str> =
            tokens.iter().filter_map(|token| str::from_utf8(token).ok()).collect();
        let known: HashSet<&str> = texts.iter().copied().collect();
        // A token such as `<s>` cannot come from a merge unless two other tokens spell it.
        let may_be_made = |token: &str| {
            let mut halves = token.char_indices().skip(1).map(|(at, _)| token.split_at(at));
            halves.any(|(left, right)| known.contains(left) && known.contains(right))
        };
        let (mut glued, mut crosses_scripts) = (Vec::new(), false);
        for token in &texts {
            let pairs = token.chars().zip(token.chars().skip(1));
            crosses_scripts = crosses_scripts
                || pairs.clone().any(|(a, b)| Pattern::Scripts.can_cut(a, b))
                    && (token.len() > LONGEST_HALVED_BYTES || may_be_made(token));
            glued.extend(pairs.filter(|&(a, b)| a != ' ' && b == ' ').map(|(a, _)| a));
        }
        // Unknown characters fuse, so each cut needs a known one beside it.
        let knows_ascii = ('\0'..='\x7F').all(|c| known.contains(&*c.to_string()));
        if knows_ascii && glued.is_empty() && !crosses_scripts {
            return Self::Scripts;
        }
        glued.sort_unstable();
        glued.dedup();
        Self::Words { glued }
    }
}

/// The syntax of a regex. `\p{N}{1,3}+` matches at most three digits in tiktoken, and any number of
/// them in Oniguruma.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Dialect {
    /// Text that does not match is dropped.
    Tiktoken,
    /// As in a `tokenizer.json`. Text that does not match is a piece too.
    Oniguruma,
}

/// What a Unigram model needs besides its tokens' scores, which stand in place of its merges.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unigram {
    pub unknown_score: f32,
    pub max_token_chars: usize,
}

/// Bytes that are stored as Base64.
#[derive(Clone, Default)]
pub struct Blob(pub Vec<u8>);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&str>::deserialize(deserializer)?;
        BASE64_STANDARD.decode(text).map(Self).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::Split;

    #[test]
    fn the_finer_split_needs_every_merge_to_stay_within_it() {
        let is_fine = |first_byte: u8, others: &[&str]| {
            let bytes = (first_byte..0x80).map(|byte| vec![byte]);
            let tokens: Vec<_> = bytes.chain(others.iter().map(|&token| token.into())).collect();
            matches!(Split::words(&tokens), Split::Scripts)
        };
        assert!(is_fine(0, &[" a", "ab", ");", "a\u{E9}", "<s>"]));
        assert!(!is_fine(0, &["'s"]));
        assert!(!is_fine(0, &["\u{E9}", "\u{E9}\n"]));
        assert!(!is_fine(0, &["a b"]));
        assert!(!is_fine(1, &[]));
    }
}
