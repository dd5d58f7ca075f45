//! The normalizers, pre-tokenizers and decoders of a `tokenizer.json` that our engine can match.
//! `None` here means that it cannot.
//!
//! A stage is known by its type first, since `tokenizers` ignores the fields of other types.

use omnitok_split::Pattern;
use serde_json::Value;
use unicode_categories::UnicodeCategories;

use crate::spec::{AddedToken, Dialect, Normalizer, PrefixSpace, Spec, Split, Stages, TokenFormat};

const METASPACE: &str = "\u{2581}";
const THREE_DIGITS: [&str; 2] = ["[0-9][0-9][0-9]", "[0-9]{3}"];

impl Stages<'_> {
    /// How token strings are written, as the decoder shows.
    pub fn token_format(&self) -> Option<TokenFormat> {
        match self.decoders[..] {
            [decoder] if decoder["type"] == "ByteLevel" => Some(TokenFormat::ByteLevel),
            [replace, bytes, fuse, ..]
                if replaces(replace, METASPACE, " ")
                    && bytes["type"] == "ByteFallback"
                    && fuse["type"] == "Fuse" =>
            {
                Some(TokenFormat::Metaspace)
            }
            _ => None,
        }
    }

    /// Returns the spec of a byte-level model such as GPT-2.
    pub fn byte_level(&self, added: Vec<AddedToken>) -> Option<Spec> {
        let normalizer = match self.normalizers[..] {
            [] => Normalizer::None,
            [only] if only["type"] == "NFC" => Normalizer::Nfc,
            _ => return None,
        };
        let at = self.pre_tokenizers.iter().position(|stage| stage["type"] == "ByteLevel")?;
        let (splits, bytes) = (&self.pre_tokenizers[..at], self.pre_tokenizers[at]);
        let prefix_space = match (bytes["add_prefix_space"].as_bool()?, splits) {
            (false, _) => PrefixSpace::Never,
            (true, []) => PrefixSpace::Always,
            (true, _) => return None,
        };
        let mut regexes = splits.iter().map(|split| regex_of(split)).collect::<Option<Vec<_>>>()?;
        if bytes["use_regex"] != false {
            regexes.push(Pattern::Gpt2.regexes()[0].into());
        }
        // Later stages see a character for each byte. ASCII digits are still themselves.
        let later = &self.pre_tokenizers[at + 1..];
        for stage in later.iter().skip(self.splits_written_digits().into()) {
            regexes.push(regex_of(stage).filter(|regex| THREE_DIGITS.contains(&&**regex))?);
        }
        let spec = Spec::new(Split::Regexes(Dialect::Oniguruma, regexes), added);
        Some(Spec { normalizer, prefix_space, token_format: TokenFormat::ByteLevel, ..spec })
    }

    /// Whether it splits off runs of digits once each byte is a character, as Falcon does. Bytes
    /// that are written `²` or `½` then count as digits, even inside a character.
    pub fn splits_written_digits(&self) -> bool {
        self.pre_tokenizers.windows(2).any(|both| {
            both[0]["type"] == "ByteLevel"
                && both[1]["type"] == "Digits"
                && both[1]["individual_digits"] == false
        })
    }

    /// Completes the `spec` of a model such as Llama 2, Mistral or Gemma with what these stages
    /// say.
    pub fn metaspace(&self, mut spec: Spec, tokens: &[Vec<u8>]) -> Option<Spec> {
        let escapes = |stage: &Value| replaces(stage, " ", METASPACE);
        let prepends = |stage: &Value| stage["type"] == "Prepend" && stage["prepend"] == METASPACE;
        let strips_space = |stage: &Value| {
            stage["type"] == "Strip"
                && stage["content"] == " "
                && stage["start"] == 1
                && stage["stop"] == 0
        };
        // Gemma splits at spaces after it has replaced them all, so that split does nothing.
        let is_idle = |stage: &&Value| {
            stage["type"] == "Split"
                && stage["pattern"]["String"] == " "
                && stage["invert"] == false
        };
        match (&self.normalizers[..], &self.pre_tokenizers[..]) {
            ([escape], splits) if escapes(escape) && splits.iter().all(is_idle) => {}
            ([prefix, escape], []) if prepends(prefix) && escapes(escape) => {
                (spec.normalizer, spec.prefixes_added) = (Normalizer::metaspace(true), true);
            }
            ([], [only]) if only["type"] == "Metaspace" && only["replacement"] == METASPACE => {
                spec.prefix_space = match only["prepend_scheme"].as_str() {
                    _ if only["add_prefix_space"] == false => return None,
                    Some("always") | None => PrefixSpace::Always,
                    Some("first") => PrefixSpace::First,
                    Some("never") => PrefixSpace::Never,
                    Some(_) => return None,
                };
                let has_inner_space =
                    |token: &Vec<u8>| token.iter().skip(1).any(|&byte| byte == b' ');
                if only["split"] != false && tokens.iter().any(has_inner_space) {
                    spec.split = Split::Regexes(Dialect::Oniguruma, vec![" [^ ]*".into()]);
                }
            }
            _ => return None,
        }
        spec.strips_space = match self.decoders[3..] {
            [] => false,
            [strip] if strips_space(strip) => true,
            _ => return None,
        };
        Some(spec)
    }
}

fn replaces(stage: &Value, old: &str, new: &str) -> bool {
    stage["type"] == "Replace" && stage["pattern"]["String"] == old && stage["content"] == new
}

/// The regex whose matches a pre-tokenizer sets apart.
fn regex_of(stage: &Value) -> Option<String> {
    if stage["type"] == "Digits" {
        let repeat = if stage["individual_digits"].as_bool()? { "" } else { "+" };
        return Some([Pattern::SmolLm.regexes()[0], repeat].concat());
    }
    if stage["type"] == "Punctuation" {
        return (stage["behavior"] == "Contiguous").then(punctuation_regex);
    }
    let regex = stage["pattern"]["Regex"].as_str().filter(|_| stage["type"] == "Split")?;
    // Our patterns leave no text unmatched, so there is then nothing to remove.
    let keeps_only_matches = stage["behavior"] == "Removed" && stage["invert"] == true;
    (stage["behavior"] == "Isolated"
        || keeps_only_matches && Pattern::recognize(&[regex]).is_some())
    .then(|| regex.into())
}

/// Returns a regex for a run of punctuation, by the tables of `tokenizers`. They are older than
/// those of `\p{P}`.
fn punctuation_regex() -> String {
    let marks = ('\0'..'\u{20000}').filter(|c| c.is_ascii_punctuation() || c.is_punctuation());
    format!("[{}]+", marks.map(|c| format!(r"\x{{{:X}}}", c as u32)).collect::<String>())
}
