//! Moves a cut from wherever the budget ran out to where it leaves whole tokens and graphemes.

use unicode_segmentation::GraphemeCursor;

use super::Budget;
use super::excerpt::Side;
use crate::engine::TokenSink;
use crate::error::Result;

/// How far a cut is moved to meet the end of a token.
const TOKEN_BYTES: usize = 32;

/// How much text on each side shows where the tokens are, if no safe cut is nearer. It is a
/// multiple of the lengths at which runs of digits, spaces or dashes are divided.
const CONTEXT_BYTES: usize = 96;

/// Whether a cut here splits no emoji, flag, accented letter or the like.
pub fn is_between_graphemes(text: &str, at: usize) -> bool {
    text.is_char_boundary(at)
        && GraphemeCursor::new(at, text.len(), true).is_boundary(text, 0).unwrap_or(true)
}

/// Returns the start of the character at a byte offset, or the end of the text.
pub fn char_start(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0)
}

/// A start or an end of a text that fits. Lengths are in bytes, from that side.
pub struct Cut<'a> {
    pub text: &'a str,
    pub side: Side,
    /// The length that a search has found.
    pub length: usize,
    /// What is kept must be longer than this.
    pub floor: usize,
}

impl Cut<'_> {
    /// Returns the best nearby length for which `count` is at most `room`. It prefers the end of a
    /// token of the whole text, and then the end of a grapheme. Returns `None` if no grapheme fits.
    pub fn settle(
        &self,
        budget: &Budget,
        room: usize,
        mut count: impl FnMut(usize) -> Result<usize>,
    ) -> Result<Option<usize>> {
        let Self { text, length, floor, .. } = *self;
        let is_whole = |length: &usize| is_between_graphemes(text, self.byte_offset(*length));
        let is_safe = |&at: &usize| budget.tokenizer.can_cut(text.as_bytes(), at);
        let at = self.byte_offset(length);
        if length > floor && is_safe(&at) && is_whole(&length) && count(length)? == room {
            return Ok(Some(length));
        }

        let mut start = at.saturating_sub(CONTEXT_BYTES);
        start = (start..at).rfind(is_safe).unwrap_or(start);
        let mut end = text.len().min(at + CONTEXT_BYTES);
        end = (at + 1..end).find(is_safe).unwrap_or(end);
        start = char_start(text, start);
        end = (end..text.len()).find(|&at| text.is_char_boundary(at)).unwrap_or(text.len());
        let ids_up_to = |end: usize| {
            let (mut sink, parse_special) =
                (TokenSink::Ids(Vec::new()), budget.options.parse_special);
            if start < end {
                budget.tokenizer.run_part(
                    &text[start..end],
                    start > 0,
                    parse_special,
                    &mut sink,
                )?;
            }
            Result::Ok(sink.into_ids())
        };
        let ids = ids_up_to(end)?;
        let nearby = (floor + 1).max(length.saturating_sub(TOKEN_BYTES))
            ..=text.len().min(length + TOKEN_BYTES);
        for length in nearby.rev() {
            let at = self.byte_offset(length);
            if (start..=end).contains(&at)
                && is_whole(&length)
                && ids.starts_with(&ids_up_to(at)?)
                && count(length)? <= room
            {
                return Ok(Some(length));
            }
        }
        for length in (floor + 1..=length).rev().filter(is_whole) {
            if count(length)? <= room {
                return Ok(Some(length));
            }
        }
        Ok(None)
    }

    fn byte_offset(&self, length: usize) -> usize {
        if self.side == Side::Start { length } else { self.text.len() - length }
    }
}
