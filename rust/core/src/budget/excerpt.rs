//! Reads only as much of a text as is needed to fill a budget.

use std::borrow::Cow;

use super::Budget;
use crate::error::Result;
use crate::text::Sliceable;

/// More text can lower a count by merging tokens, but never by this many. The worst case is
/// WordPiece, where a word of 100 tokens becomes one unknown token.
const SLACK_TOKENS: usize = 512;

/// Slightly more than the length of an English token, so that the first excerpt usually suffices.
const UNITS_PER_TOKEN: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Start,
    End,
}

/// A whole text, or else a start or an end of it that is already far over the budget.
pub struct Excerpt<'t> {
    pub text: Cow<'t, str>,
    pub token_count: usize,
    pub is_whole: bool,
}

impl Excerpt<'_> {
    /// Returns the text of an excerpt that was taken from the end. A flag is a pair of letters, so
    /// if the excerpt starts in the middle of a flag, the odd letter is dropped.
    pub fn end(&self) -> &str {
        let is_flag_letter = |c: &char| ('\u{1F1E6}'..='\u{1F1FF}').contains(c);
        let text = self.text.trim_start_matches('\u{FFFD}');
        match text.chars().take_while(is_flag_letter).count() % 2 {
            1 if !self.is_whole => &text['\u{1F1E6}'.len_utf8()..],
            _ => &self.text,
        }
    }
}

impl Budget<'_> {
    pub fn excerpt<'t>(&self, whole: &'t impl Sliceable, side: Side) -> Result<Excerpt<'t>> {
        let (total, far_over) = (whole.unit_count(), self.max_tokens.saturating_add(SLACK_TOKENS));
        let mut length = far_over.saturating_mul(UNITS_PER_TOKEN).min(total);
        loop {
            let text = whole.slice(match side {
                Side::Start => 0..length,
                Side::End => total - length..total,
            })?;
            let (token_count, is_whole) = (self.count(&text)?, length == total);
            if is_whole || token_count > far_over {
                return Ok(Excerpt { text, token_count, is_whole });
            }
            length = total.min(2 * length);
        }
    }
}
