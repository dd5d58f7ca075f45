//! Whether a text fits, and the most of it that does. The cost follows the budget, not the text.

use std::str::FromStr;

use super::Budget;
use super::excerpt::{Side, Sliceable};
use super::prefix_counter::PrefixCounter;
use super::search::Search;
use crate::error::{Error, Result};
use crate::tokenizer::{Options, Tokenizer};

/// What is left of a text that is too long.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// Its start.
    Start,
    /// Its end.
    End,
    /// Its start and its end, about half of the budget each, with nothing between them.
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

    /// As much of the text as has at most `max_tokens` tokens, in whole characters.
    pub fn truncate(
        &self,
        text: &impl Sliceable,
        max_tokens: usize,
        keep: Keep,
        options: Options,
    ) -> Result<String> {
        let budget = Budget { tokenizer: self, max_tokens, options };
        let room = budget.room()?;
        let excerpt =
            budget.excerpt(text, if keep == Keep::End { Side::End } else { Side::Start })?;
        if excerpt.token_count <= max_tokens {
            return Ok(excerpt.text.into_owned());
        }
        match keep {
            Keep::Start => budget.start_of(&excerpt.text, room).map(str::to_owned),
            Keep::End => budget.with_end_of("", &excerpt.text),
            Keep::Ends => {
                let start = budget.start_of(&excerpt.text, room.div_ceil(2))?;
                match excerpt.is_whole {
                    true => budget.with_end_of(start, &excerpt.text[start.len()..]),
                    false => budget.with_end_of(start, &budget.excerpt(text, Side::End)?.text),
                }
            }
        }
    }
}

impl Budget<'_> {
    fn start_of<'t>(&self, text: &'t str, room: usize) -> Result<&'t str> {
        let mut counter = PrefixCounter::new(self, text, Side::Start);
        let search = Search { text, side: Side::Start, max_tokens: room, whole_words: false };
        Ok(&text[..search.longest(|length| counter.count_start(length))?])
    }

    /// `start`, and then the longest end of `text` that fits with it. Tokens may span the seam.
    fn with_end_of(&self, start: &str, text: &str) -> Result<String> {
        let mut counter = PrefixCounter::new(self, text, Side::End);
        let used = counter.count_end(start, 0)?;
        let search =
            Search { text, side: Side::End, max_tokens: self.room()? - used, whole_words: false };
        let length =
            search.longest(|length| Ok(counter.count_end(start, length)?.saturating_sub(used)))?;
        Ok([start, &text[text.len() - length..]].concat())
    }
}
