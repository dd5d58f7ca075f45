//! Counts many starts, or many ends, of one text for little more than the cost of the longest.
//!
//! Counts add up across safe cuts. So each count leaves a mark at a safe cut near where it ended,
//! and the next one encodes only from the nearest mark.

use std::ops::Range;

use super::Budget;
use super::excerpt::Side;
use crate::engine::TokenSink;
use crate::error::Result;
use crate::tokenizer::Tokenizer;

/// How far to search for a safe cut.
const REACH_BYTES: usize = 128;

#[derive(Clone, Copy)]
struct Mark {
    byte_offset: usize,
    /// How many tokens lie between it and the side that is measured from.
    token_count: usize,
}

pub struct PrefixCounter<'a> {
    tokenizer: &'a Tokenizer,
    parse_special: bool,
    text: &'a str,
    side: Side,
    /// The first mark is the edge of the text, and the others are safe cuts.
    marks: Vec<Mark>,
}

impl<'a> PrefixCounter<'a> {
    pub fn new(budget: &Budget<'a>, text: &'a str, side: Side) -> Self {
        let byte_offset = if side == Side::Start { 0 } else { text.len() };
        let mut marks = Vec::with_capacity(16);
        marks.push(Mark { byte_offset, token_count: 0 });
        let Budget { tokenizer, options, .. } = *budget;
        Self { tokenizer, parse_special: options.parse_special, text, side, marks }
    }

    /// Counts the tokens of the first `length` bytes followed by `trail`, without BOS and EOS.
    pub fn count_start(&mut self, length: usize, trail: &str) -> Result<usize> {
        let limit = length + usize::from(trail.is_empty());
        let cut = self.first_cut((length.saturating_sub(REACH_BYTES)..limit).rev());
        let marked = self.marks.iter().map(|mark| mark.byte_offset).filter(|&at| at < limit);
        let cut = cut.or(marked.max()).unwrap_or(0);
        let closing = match trail {
            "" => self.count_between(cut..length)?,
            _ => self.count(&[&self.text[cut..length], trail].concat(), cut > 0)?,
        };
        Ok(self.count_to_side(cut)? + closing)
    }

    /// Counts the tokens of `lead` followed by the last `length` bytes, without BOS and EOS.
    pub fn count_end(&mut self, lead: &str, length: usize) -> Result<usize> {
        let (start, end) = (self.text.len() - length, self.text.len());
        let cut = self.first_cut(start + 1..end.min(start + REACH_BYTES));
        let marked = self.marks.iter().map(|mark| mark.byte_offset).filter(|&at| at > start);
        let cut = cut.or(marked.min()).unwrap_or(end);
        let opening = self.count(&[lead, &self.text[start..cut]].concat(), false)?;
        Ok(opening + self.count_to_side(cut)?)
    }

    fn first_cut(&self, mut places: impl Iterator<Item = usize>) -> Option<usize> {
        let can_cut = |&at: &usize| self.tokenizer.can_cut(self.text.as_bytes(), at);
        self.tokenizer.has_safe_cuts().then(|| places.find(can_cut))?
    }

    fn count_to_side(&mut self, cut: usize) -> Result<usize> {
        let nearest = self.marks.iter().min_by_key(|mark| mark.byte_offset.abs_diff(cut));
        let Mark { byte_offset, token_count } = *nearest.expect("the side is a mark");
        let between = self.count_between(byte_offset.min(cut)..byte_offset.max(cut))?;
        let is_further = (cut > byte_offset) == (self.side == Side::Start);
        let token_count =
            if is_further { token_count + between } else { token_count.saturating_sub(between) };
        self.marks.push(Mark { byte_offset: cut, token_count });
        Ok(token_count)
    }

    fn count_between(&self, bytes: Range<usize>) -> Result<usize> {
        self.count(&self.text[bytes.clone()], bytes.start > 0)
    }

    fn count(&self, part: &str, continued: bool) -> Result<usize> {
        let mut sink = TokenSink::Count(0);
        if !part.is_empty() {
            self.tokenizer.run_part(part, continued, self.parse_special, &mut sink)?;
        }
        Ok(sink.count())
    }
}
