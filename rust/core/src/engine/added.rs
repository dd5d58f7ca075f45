//! Tokens that are matched as they stand in the text, before it is split.

use std::collections::HashSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub struct AddedToken {
    pub text: String,
    pub id: u32,
    /// A special token is ordinary text without `parse_special`, and decoding can skip it.
    pub special: bool,
}

pub struct AddedTokens {
    /// In order of id. Where two share an id, the one that was listed first decodes.
    tokens: Vec<AddedToken>,
    matcher: AhoCorasick,
    /// Each two characters that are neighbours inside a token.
    neighbours: HashSet<(char, char)>,
}

impl AddedTokens {
    pub fn new(mut tokens: Vec<AddedToken>) -> Result<Self> {
        tokens.sort_by_key(|token| token.id);
        let matcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(tokens.iter().map(|token| &token.text))
            .map_err(|error| Error::Limit(format!("there are too many added tokens: {error}")))?;
        let neighbours =
            tokens.iter().flat_map(|token| token.text.chars().zip(token.text.chars().skip(1)));
        Ok(Self { neighbours: neighbours.collect(), matcher, tokens })
    }

    /// The bytes and the id of each added token in `text`.
    pub fn find(
        &self,
        text: &str,
        parse_special: bool,
    ) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.matcher.find_iter(text).filter_map(move |found| {
            let token = &self.tokens[found.pattern()];
            (parse_special || !token.special).then_some((found.range(), token.id))
        })
    }

    pub fn by_id(&self, id: u32) -> Option<&AddedToken> {
        self.tokens
            .get(self.tokens.partition_point(|token| token.id < id))
            .filter(|token| token.id == id)
    }

    /// Whether no added token can lie across these two characters.
    pub fn can_cut(&self, before: char, after: char) -> bool {
        !self.neighbours.contains(&(before, after))
    }
}
