//! Splits a text into chunks that each fit a budget, and that together cover the whole text.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use bstr::ByteSlice;

use super::cut::{Cut, char_start, is_between_graphemes};
use super::excerpt::Side;
use super::markdown::Outline;
use super::prefix_counter::PrefixCounter;
use super::search::Search;
use super::{Budget, breaks, code};
use crate::error::{Error, Result, interrupt, memory};
use crate::text::Text;
use crate::tokenizer::{Options, Tokenizer};

/// More text can have fewer tokens, so a block that ends this far past the budget may still fit.
const SLACK_BYTES: usize = 16;

/// The depth given to a cut inside a grapheme, a run of headings, a table or a code block.
const FORCED: usize = usize::MAX;

/// A part of a text; see [`Tokenizer::chunk`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chunk {
    /// Where it lies, in characters.
    pub chars: Range<usize>,
    /// Where it lies in the bytes that were given.
    pub bytes: Range<usize>,
    /// How many tokens it has as a text of its own.
    pub num_tokens: usize,
    /// In Markdown, the headings above its first text after any overlap, outermost first.
    pub headings: Vec<Arc<str>>,
}

/// What structure a text has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextFormat {
    /// Paragraphs, lines, sentences and words.
    Plain,
    /// Also sections, tables, code and other blocks.
    Markdown,
    /// Blocks of source code, by their indentation.
    Code,
}

impl FromStr for TextFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "text" => Ok(Self::Plain),
            "markdown" => Ok(Self::Markdown),
            "code" => Ok(Self::Code),
            _ => {
                Err(Error::Argument(format!("format must be text, markdown or code, not {name:?}")))
            }
        }
    }
}

impl Tokenizer {
    /// Splits the text into chunks of at most `max_tokens` tokens. Each chunk repeats at most
    /// `overlap` tokens of the previous one, and ends at the largest structural break that fits.
    pub fn chunk(
        &self,
        given: Text,
        max_tokens: usize,
        overlap: usize,
        format: TextFormat,
        options: Options,
    ) -> Result<Vec<Chunk>> {
        if overlap >= max_tokens {
            return Err(Error::Argument(format!(
                "max_tokens must be above overlap, but they are {max_tokens} and {overlap}"
            )));
        }
        let (budget, text) = (Budget { tokenizer: self, max_tokens, options }, &*given.repaired());
        let outline = match format {
            TextFormat::Markdown => Outline::of(text)?,
            TextFormat::Plain | TextFormat::Code => Outline::default(),
        };
        let chunker = Chunker { budget, room: budget.room()?, overlap, text, format, outline };
        let whole_count = budget.excerpt(&Text::Str(text), Side::Start)?.token_count;

        let char_count = |bytes: Range<usize>| text[bytes].chars().count();
        let (mut chunks, mut last, mut char_offset) = (Vec::new(), 0..0, 0);
        while last.end < text.len() {
            interrupt::check()?;
            memory::reserve(&mut chunks, 1, "the chunks")?;
            let found = match whole_count <= max_tokens {
                true => Some((0..text.len(), whole_count)),
                false => chunker.after(&last)?,
            };
            let (bytes, num_tokens) = found.ok_or_else(|| {
                Error::Argument(format!(
                    "the character at {char_offset} alone has more tokens than max_tokens, which \
                     is {max_tokens}; raise it"
                ))
            })?;
            let first_char = char_offset - char_count(bytes.start..last.end);
            char_offset += char_count(last.end..bytes.end);
            let body = chunker.body_start(last.end..bytes.end);
            let headings = chunker.outline.headings_at(body.min(bytes.end - 1));
            last = bytes.clone();
            chunks.push(Chunk { chars: first_char..char_offset, bytes, num_tokens, headings });
        }
        if text.len() != given.as_bytes().len() {
            place_in(given.as_bytes(), &mut chunks);
        }
        Ok(chunks)
    }
}

/// Sets each chunk's byte range in the original text, whose length changed when it was repaired.
fn place_in(given: &[u8], chunks: &mut [Chunk]) {
    let cursor = || {
        let (mut starts, mut passed) = (given.char_indices().map(|(start, ..)| start), 0);
        move |char_offset: usize| {
            let found = starts.nth(char_offset - passed).unwrap_or(given.len());
            passed = char_offset + 1;
            found
        }
    };
    let (mut start_of, mut end_of) = (cursor(), cursor());
    for chunk in chunks {
        chunk.bytes = start_of(chunk.chars.start)..end_of(chunk.chars.end);
    }
}

struct Chunker<'a> {
    budget: Budget<'a>,
    room: usize,
    overlap: usize,
    text: &'a str,
    format: TextFormat,
    outline: Outline,
}

/// Where a chunk ends.
struct End {
    byte_offset: usize,
    token_count: usize,
    /// How deep the end lies inside a unit that should stay whole. In code, it is the indentation.
    depth: usize,
}

impl Chunker<'_> {
    /// Returns the byte range and the count of the chunk after `last`, or `None` if nothing fits.
    fn after(&self, last: &Range<usize>) -> Result<Option<(Range<usize>, usize)>> {
        let mut start = self.overlap_start(last)?;
        let mut found = self.end(start, last.end)?;
        // Drop the overlap if the chunk can then end at a better break.
        if start < last.end && found.as_ref().is_none_or(|end| end.depth > 0) {
            let alone = self.end(last.end, last.end)?;
            let is_better = |than: &End| alone.as_ref().is_some_and(|end| end.depth < than.depth);
            if found.as_ref().is_none_or(is_better) {
                (start, found) = (last.end, alone);
            }
        }
        Ok(found.map(|end| (start..end.byte_offset, end.token_count + self.budget.framing_count())))
    }

    /// Returns the end of the chunk that starts at `start`, if one goes beyond `new_start`.
    fn end(&self, start: usize, new_start: usize) -> Result<Option<End>> {
        let (text, room) = (&self.text[start..], self.room);
        let mut counter = PrefixCounter::new(&self.budget, text, Side::Start);
        let mut count = |length| counter.count_start(length, "");
        let search = Search { text, side: Side::Start, max_tokens: room, whole_words: false };
        let longest = search.longest(&mut count)?;
        if start + longest <= new_start {
            return Ok(None);
        }
        let end = |length: usize, token_count, is_forced: bool| {
            let byte_offset = start + length;
            let is_forced = is_forced || self.outline.is_inside_solid(byte_offset);
            Ok(Some(End { byte_offset, token_count, depth: if is_forced { FORCED } else { 0 } }))
        };
        if longest == text.len() {
            return end(longest, count(longest)?, false);
        }

        let body = self.body_start(new_start..start + longest);
        let has_body = body < start + longest;
        let floor = if has_body { body } else { new_start } - start;
        let is_code = self.format == TextFormat::Code;
        if is_code {
            let seen = &text[..char_start(text, longest + code::LOOKAHEAD_BYTES)];
            for code::Break { byte_offset, depth, .. } in code::breaks(seen, floor..longest) {
                let token_count = count(byte_offset)?;
                if token_count <= room {
                    return Ok(Some(End { byte_offset: start + byte_offset, token_count, depth }));
                }
            }
        }
        let blocks = self.outline.breaks(body + 1..start + longest + SLACK_BYTES);
        let prose = std::iter::once_with(|| breaks::best(text, floor..longest)).flatten();
        // A shorter text can have more tokens, so each break must be counted again.
        for length in blocks.map(|at| at - start).chain(prose) {
            let token_count = count(length)?;
            if token_count <= room && is_between_graphemes(text, length) {
                return end(length, token_count, is_code || length <= body - start);
            }
        }
        let cut = Cut { text, side: Side::Start, length: longest, floor };
        let settled = cut.settle(&self.budget, room, &mut count)?;
        let length = settled.unwrap_or(longest);
        end(length, count(length)?, is_code || settled.is_none() || !has_body)
    }

    /// Returns the offset of the first text in `bytes` that is neither whitespace nor a heading. If
    /// there is none, the offset is at or past the end of `bytes`.
    fn body_start(&self, bytes: Range<usize>) -> usize {
        self.outline.skip_headings(bytes.end - self.text[bytes].trim_ascii_start().len())
    }

    /// Returns where the next chunk starts to repeat `last`. It never repeats all of `last`.
    fn overlap_start(&self, last: &Range<usize>) -> Result<usize> {
        let (text, overlap) = (&self.text[last.clone()], self.overlap);
        if overlap == 0 || text.is_empty() || self.outline.skip_headings(last.end) > last.end {
            return Ok(last.end);
        }
        let mut counter = PrefixCounter::new(&self.budget, text, Side::End);
        let mut count = |length: usize| match length < text.len() {
            true => counter.count_end("", length),
            false => Ok(overlap + 1),
        };
        let search = Search { text, side: Side::End, max_tokens: overlap, whole_words: true };
        let mut length = search.longest(&mut count)?;
        if self.format == TextFormat::Code {
            // Code is repeated in whole lines, so that it keeps its indentation.
            let line_end = text.as_bytes()[text.len() - length - 1..].find_byte(b'\n');
            length = line_end.map_or(0, |at| length - at);
            return Ok(last.end - if count(length)? <= overlap { length } else { 0 });
        }
        if length > 0 && !search.is_word_end(length) {
            let cut = Cut { text, side: Side::End, length, floor: 0 };
            length = cut.settle(&self.budget, overlap, count)?.unwrap_or(0);
        }
        // The tail of a table or a fence is of no use without its head.
        let start = last.end - length;
        let is_tail =
            self.outline.is_inside_solid(start) && !self.outline.is_inside_solid(last.end);
        Ok(if is_tail { last.end } else { start })
    }
}
