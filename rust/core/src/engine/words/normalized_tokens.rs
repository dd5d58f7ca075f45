//! Added tokens that BERT's normalizer must see first, such as MPNet's `<unk>`, which `<UNK>` is too.
//!
//! Text is never normalized whole, so they are looked for in the raw text. That is quick for the
//! ones that [`is_supported`] admits, since few characters can start one.

use std::ops::Range;

use bstr::ByteSlice;

use super::normalize::Normalizer;
use crate::error::Result;
use crate::spec::{AddedToken, Stage};

/// The characters beyond ASCII that decompose into its punctuation, marks aside.
const DECOMPOSING: [char; 5] = ['\u{37E}', '\u{1FEF}', '≠', '≮', '≯'];

/// Each is compared in turn, so a model with more or longer ones stays with `tokenizers`.
pub const MAX_TOKENS: usize = 16;
const MAX_TOKEN_BYTES: usize = 64;

/// Whether it is ASCII between two punctuation marks. The normalizer must also leave it alone.
pub fn is_supported(token: &AddedToken) -> bool {
    let is_mark = |c: char| c.is_ascii_punctuation();
    token.text.len() <= MAX_TOKEN_BYTES
        && token.text.bytes().all(|byte| byte.is_ascii_graphic())
        && (token.text.starts_with(is_mark) && token.text.ends_with(is_mark))
        && !token.single_word
}

pub struct NormalizedTokens {
    /// The longest first.
    tokens: Vec<AddedToken>,
    first_bytes: Vec<u8>,
}

impl NormalizedTokens {
    pub fn new(added: &[AddedToken]) -> Self {
        let mut tokens: Vec<_> =
            added.iter().filter(|token| token.stage == Stage::Normalized).cloned().collect();
        tokens.sort_by_key(|token| usize::MAX - token.text.len());
        let own = tokens.iter().map(|token| token.text.as_bytes()[0]);
        let mut first_bytes: Vec<u8> = own.collect();
        for (c, mark) in DECOMPOSING.into_iter().zip(*b";`=<>") {
            if first_bytes.contains(&mark) {
                first_bytes.push(c.encode_utf8(&mut [0; 4]).as_bytes()[0]);
            }
        }
        first_bytes.sort_unstable();
        first_bytes.dedup();
        Self { tokens, first_bytes }
    }

    /// Visits the tokens within these bytes of `text`, each with its id, and the text between them.
    #[inline]
    pub fn split(
        &self,
        normalizer: &Normalizer,
        text: &str,
        Range { start: mut visited, end }: Range<usize>,
        parse_special: bool,
        mut visit: impl FnMut(Range<usize>, Option<u32>) -> Result<()>,
    ) -> Result<()> {
        let mut at = visited;
        while let Some(skipped) = text.as_bytes()[at..end].find_byteset(&self.first_bytes) {
            let start = at + skipped;
            let mut matches = self.tokens.iter().filter_map(|token| {
                Some((token, spelled_len(normalizer, &text[start..end], &token.text)?))
            });
            let found = matches.next();
            at = start + found.map_or(1, |(_, len)| len);
            if let Some((token, _)) = found.filter(|(token, _)| parse_special || !token.special) {
                let before = &text[visited..start];
                let start = visited + if token.lstrip { before.trim_end() } else { before }.len();
                if visited < start {
                    visit(visited..start, None)?;
                }
                if token.rstrip {
                    at = end - text[at..end].trim_start().len();
                }
                visit(start..at, Some(token.id))?;
                visited = at;
            }
        }
        if visited < end { visit(visited..end, None) } else { Ok(()) }
    }

    /// Whether no token can lie across these two characters.
    pub fn can_cut(&self, normalizer: &Normalizer, before: char, after: char) -> bool {
        let may_be_in = |token: &AddedToken, c: char| {
            let own = normalizer.of_any_char(c);
            !is_blank(&own) && own.trim().chars().all(|c| token.text.contains(c))
        };
        !self.tokens.iter().any(|token| may_be_in(token, before) && may_be_in(token, after))
    }
}

/// The length of the start of `text` that is normalized to `token`.
fn spelled_len(normalizer: &Normalizer, text: &str, mut token: &str) -> Option<usize> {
    for (at, c) in text.char_indices() {
        let own = normalizer.of_any_char(c);
        if is_blank(&own) || own.is_empty() && at == 0 {
            return None;
        }
        token = token.strip_prefix(own.trim())?;
        if token.is_empty() {
            return Some(at + c.len_utf8());
        }
    }
    None
}

fn is_blank(normalized: &str) -> bool {
    !normalized.is_empty() && normalized.trim().is_empty()
}
