//! Checks whether a text fits, and truncates it. The cost depends on the budget, not on the text.

use std::str::FromStr;

use super::Budget;
use super::cut::Cut;
use super::excerpt::Side;
use super::prefix_counter::PrefixCounter;
use super::search::Search;
use crate::error::{Error, Result};
use crate::text::Sliceable;
use crate::tokenizer::{Options, Tokenizer};

/// Which part of a text to keep when it is too long.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// Its start.
    Start,
    /// Its end.
    End,
    /// Its start and its end, about half of the budget each.
    Ends,
}

impl FromStr for Keep {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "start" => Ok(Self::Start),
            "end" => Ok(Self::End),
            "ends" => Ok(Self::Ends),
            _ => Err(Error::Argument(format!("keep must be start, end or ends, not {name:?}"))),
        }
    }
}

impl Tokenizer {
    /// Whether the text has at most `max_tokens` tokens.
    pub fn fits(&self, text: &impl Sliceable, max_tokens: usize, options: Options) -> Result<bool> {
        let budget = Budget { tokenizer: self, max_tokens, options };
        Ok(budget.excerpt(text, Side::Start)?.token_count <= max_tokens)
    }

    /// Shortens the text to at most `max_tokens` tokens, and puts `ellipsis` at the cut. If
    /// possible, the cut falls between two of the text's own tokens.
    pub fn truncate(
        &self,
        text: &impl Sliceable,
        max_tokens: usize,
        keep: Keep,
        ellipsis: &str,
        options: Options,
    ) -> Result<String> {
        let budget = Budget { tokenizer: self, max_tokens, options };
        budget.room()?;
        let excerpt =
            budget.excerpt(text, if keep == Keep::End { Side::End } else { Side::Start })?;
        if excerpt.token_count <= max_tokens {
            return Ok(excerpt.text.into_owned());
        }
        let room = max_tokens.checked_sub(budget.count(ellipsis)?).ok_or_else(|| {
            Error::Argument(format!(
                "max_tokens is {max_tokens}, too few for the ellipsis; raise it, or use a shorter one"
            ))
        })?;
        let start = match keep {
            Keep::Start => budget.start_of(&excerpt.text, ellipsis, room)?,
            Keep::End => return budget.with_end_of(ellipsis, excerpt.end()),
            Keep::Ends => budget.start_of(&excerpt.text, ellipsis, room.div_ceil(2))?,
        };
        let opening = [start, ellipsis].concat();
        match (keep, excerpt.is_whole) {
            (Keep::Start, _) => Ok(opening),
            (_, true) => budget.with_end_of(&opening, &excerpt.text[start.len()..]),
            (_, false) => budget.with_end_of(&opening, budget.excerpt(text, Side::End)?.end()),
        }
    }
}

impl Budget<'_> {
    /// The longest start of `text` that adds at most `room` tokens in front of `trail`.
    fn start_of<'t>(&self, text: &'t str, trail: &str, room: usize) -> Result<&'t str> {
        let mut counter = PrefixCounter::new(self, text, Side::Start);
        let used = counter.count_start(0, trail)?;
        let count = |length| Ok(counter.count_start(length, trail)?.saturating_sub(used));
        Ok(&text[..self.longest(text, Side::Start, room, count)?])
    }

    /// Returns `start` and the longest end of `text` that fits with it. Tokens may span the join.
    fn with_end_of(&self, start: &str, text: &str) -> Result<String> {
        let mut counter = PrefixCounter::new(self, text, Side::End);
        let used = counter.count_end(start, 0)?;
        let count = |length| Ok(counter.count_end(start, length)?.saturating_sub(used));
        let length = self.longest(text, Side::End, self.room()? - used, count)?;
        Ok([start, &text[text.len() - length..]].concat())
    }

    fn longest(
        &self,
        text: &str,
        side: Side,
        room: usize,
        mut count: impl FnMut(usize) -> Result<usize>,
    ) -> Result<usize> {
        let length =
            Search { text, side, max_tokens: room, whole_words: false }.longest(&mut count)?;
        let settled = Cut { text, side, length, floor: 0 }.settle(self, room, count)?;
        // A grapheme is split only if the whole budget is too small for it.
        Ok(settled.unwrap_or(if room < self.room()? { 0 } else { length }))
    }
}
