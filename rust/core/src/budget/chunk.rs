//! Cutting a text into parts that each fit, and that together leave nothing out.

use std::ops::Range;

use super::excerpt::Side;
use super::prefix_counter::PrefixCounter;
use super::search::Search;
use super::{Budget, breaks};
use crate::error::{Error, Result};
use crate::text::Text;
use crate::tokenizer::{Options, Tokenizer};

/// A part of a text; see [`Tokenizer::chunk`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chunk {
    /// Where it lies, in characters.
    pub chars: Range<usize>,
    /// How many tokens it has as a text of its own.
    pub num_tokens: usize,
}

impl Tokenizer {
    /// The text in parts of at most `max_tokens` tokens, each of which starts with at most
    /// `overlap` tokens of the one before. It breaks at paragraphs where it can, then at lines,
    /// sentences and words.
    pub fn chunk(
        &self,
        text: Text,
        max_tokens: usize,
        overlap: usize,
        options: Options,
    ) -> Result<Vec<Chunk>> {
        if overlap >= max_tokens {
            return Err(Error::Argument(format!(
                "max_tokens must be above overlap, but they are {max_tokens} and {overlap}"
            )));
        }
        let (budget, text) = (Budget { tokenizer: self, max_tokens, options }, &*text.repaired());
        let room = budget.room()?;
        let char_count = |bytes: Range<usize>| text[bytes].chars().count();
        let num_tokens = budget.excerpt(&Text::Str(text), Side::Start)?.token_count;
        if num_tokens <= max_tokens && !text.is_empty() {
            return Ok(vec![Chunk { chars: 0..char_count(0..text.len()), num_tokens }]);
        }

        let (mut chunks, mut last, mut char_offset) = (Vec::new(), 0..0, 0);
        while last.end < text.len() {
            let mut start = last.end - budget.overlap_length(&text[last.clone()], overlap)?;
            let mut found = budget.first_chunk(&text[start..], last.end - start, room)?;
            if found.is_none() && start < last.end {
                start = last.end;
                found = budget.first_chunk(&text[start..], 0, room)?;
            }
            let (length, num_tokens) = found.ok_or_else(|| {
                Error::Argument(format!(
                    "the character at {char_offset} alone has more tokens than max_tokens, which \
                     is {max_tokens}; raise it"
                ))
            })?;
            let first_char = char_offset - char_count(start..last.end);
            char_offset += char_count(last.end..start + length);
            chunks.push(Chunk { chars: first_char..char_offset, num_tokens });
            last = start..start + length;
        }
        Ok(chunks)
    }
}

impl Budget<'_> {
    /// The length and the count of the chunk that starts `text`, if one goes beyond the overlap.
    fn first_chunk(
        &self,
        text: &str,
        overlap_length: usize,
        room: usize,
    ) -> Result<Option<(usize, usize)>> {
        let mut counter = PrefixCounter::new(self, text, Side::Start);
        let search = Search { text, side: Side::Start, max_tokens: room, whole_words: false };
        let longest = search.longest(|length| counter.count_start(length))?;
        if longest <= overlap_length {
            return Ok(None);
        }
        // Less text can have more tokens, so a break is counted too.
        if longest < text.len()
            && let Some(length) = breaks::best(text, overlap_length..longest)
            && let token_count = counter.count_start(length)?
            && token_count <= room
        {
            return Ok(Some((length, token_count + self.framing_count())));
        }
        Ok(Some((longest, counter.count_start(longest)? + self.framing_count())))
    }

    /// How many bytes of `chunk` the next one repeats, which is never all of them.
    fn overlap_length(&self, chunk: &str, overlap: usize) -> Result<usize> {
        if overlap == 0 {
            return Ok(0);
        }
        let mut counter = PrefixCounter::new(self, chunk, Side::End);
        let count = |length: usize| match length < chunk.len() {
            true => counter.count_end("", length),
            false => Ok(overlap + 1),
        };
        Search { text: chunk, side: Side::End, max_tokens: overlap, whole_words: true }
            .longest(count)
    }
}
