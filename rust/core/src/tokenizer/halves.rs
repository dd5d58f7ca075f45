//! Lets the tests check, on real vocabularies, each cut that an engine considers safe.

use super::Tokenizer;
use crate::engine::TokenSink;
use crate::error::Result;

impl Tokenizer {
    /// For each safe cut of a short text, its byte offset and the ids of the two sides encoded apart.
    #[doc(hidden)]
    pub fn encode_halves(&self, text: &str, parse_special: bool) -> Result<Vec<(usize, Vec<u32>)>> {
        let bytes = text.as_bytes();
        let is_safe =
            |&at: &usize| self.can_cut(bytes, at) || self.vocabulary_allows_cut(bytes, at);
        let encode = |at| {
            let mut sink = TokenSink::Ids(Vec::new());
            self.run_part(&text[..at], false, parse_special, &mut sink)?;
            self.run_part(&text[at..], true, parse_special, &mut sink)?;
            Ok((at, sink.into_ids()))
        };
        text.char_indices().skip(1).map(|(at, _)| at).filter(is_safe).map(encode).collect()
    }
}
