//! A text whose token count is kept up to date through edits.
//!
//! The text is held in chunks, and every boundary between two of them is a safe cut. So the text's
//! tokens are those of its chunks, and an edit encodes only the chunks that it touches. Where a
//! pipeline or a text has no safe cuts, one chunk holds it all, and an edit is a recount.

mod buffer;
mod cuts;
mod digits;
mod positions;
mod sections;
#[cfg(test)]
mod tests;
mod tree;

use std::borrow::Cow;
use std::ops::Range;

use crate::engine::TokenSink;
use crate::error::{Error, Result, memory};
use crate::parallel;
use crate::text::Text;
use crate::tokenizer::{Options, Tokenizer};
pub use buffer::{Buffer, Position};
pub use positions::Unit;
use sections::Headings;
pub use sections::Section;
use tree::{Found, Node, Sums, Tree};

/// A cut depends on one character on each side, so a change farther away than this leaves it safe.
const CHAR_BYTES: usize = 4;

/// A text whose count always equals a fresh encode. Positions are byte offsets, and invalid UTF-8
/// is held as it is, since a later edit may complete it.
///
/// ```
/// use omnitok::{Document, LoadOptions, Options};
///
/// let tokenizer = omnitok::from_pretrained("gpt-4o", &LoadOptions::default())?;
/// let mut document = Document::new(tokenizer, Options::default());
/// document.replace(0..0, "Hello!".into())?;
/// document.replace(5..5, ", world".into())?;
/// assert_eq!(document.num_tokens(), 4);
/// # Ok::<(), omnitok::Error>(())
/// ```
pub struct Document {
    tokenizer: Tokenizer,
    options: Options,
    tree: Tree,
    headings: Headings,
}

impl Document {
    /// An empty document.
    pub fn new(tokenizer: Tokenizer, options: Options) -> Self {
        Self { tokenizer, options, tree: Tree::default(), headings: Headings::default() }
    }

    /// Counts another text with this document's tokenizer and options.
    pub fn count_text(&self, text: Text) -> Result<usize> {
        self.tokenizer.count(text, self.options)
    }

    /// The text's number of tokens.
    pub fn num_tokens(&self) -> usize {
        self.tree.sums().tokens + self.framing_count()
    }

    /// The text's number of characters.
    pub fn num_chars(&self) -> usize {
        self.tree.sums().chars
    }

    /// The size of the longest chunk. An edit or a query encodes a few chunks at most, beside
    /// any new text, so this tells a caller whether it may have to wait.
    pub fn longest_chunk_bytes(&self) -> usize {
        self.tree.sums().longest_chunk_bytes
    }

    /// The text as it is read, with U+FFFD for what is invalid.
    pub fn text(&self) -> String {
        let chunks = self.tree.overlapping(0..self.num_bytes());
        chunks.map(|chunk| Text::Bytes(chunk.bytes).repaired()).collect()
    }

    /// Returns the text of a range, which must lie within the document.
    pub fn slice(&self, range: Range<usize>) -> String {
        Text::Bytes(&self.bytes(range)).repaired().into_owned()
    }

    /// Replaces a range with `text`. After an error, the document is unchanged.
    pub fn replace(&mut self, range: Range<usize>, text: Text) -> Result<()> {
        self.check(&range)?;
        let start = self.chunk_at(range.start.saturating_sub(CHAR_BYTES)).before.bytes;
        let end = self.chunk_at(range.end + CHAR_BYTES - 1).after.bytes;

        let len = end - start - range.len() + text.as_bytes().len();
        memory::ensure(3 * len, "the document")?;
        let mut bytes = Cow::Borrowed(text.as_bytes());
        if len > bytes.len() {
            let mut joined = Vec::with_capacity(len);
            self.tree.copy(start..range.start, &mut joined);
            joined.extend_from_slice(&bytes);
            self.tree.copy(range.end..end, &mut joined);
            bytes = joined.into();
        }

        let chunks =
            parallel::try_map(&cuts::chunks(&self.tokenizer, &bytes)?, Range::len, |chunk| {
                let (bytes, continued) = (&bytes[chunk.clone()], start + chunk.start > 0);
                Ok(Node::chunk(bytes, self.measure(bytes, continued)?))
            })?;
        self.headings.note_edit(&range, self.num_bytes());
        self.tree.splice(start..end, chunks);
        Ok(())
    }

    /// The number of tokens of a range, encoded on its own.
    pub fn count(&self, range: Range<usize>) -> Result<usize> {
        self.check(&range)?;
        let count_part = |part: Range<usize>| {
            self.measure(&self.bytes(part.clone()), part.start > range.start)
                .map(|sums| sums.tokens)
        };
        let head = self.chunk_at(range.start + CHAR_BYTES - 1).after;
        let tail = self.chunk_at(range.end.saturating_sub(CHAR_BYTES)).before;
        let count = if head.bytes <= tail.bytes && !range.is_empty() {
            let ends = count_part(range.start..head.bytes)? + count_part(tail.bytes..range.end)?;
            ends + (tail.tokens - head.tokens)
        } else {
            count_part(range.clone())?
        };
        Ok(count + self.framing_count())
    }

    /// Returns the byte range of the token with this index, or `None` past the last token. Tokens
    /// that share a character each cover all of it. BOS and EOS have empty ranges.
    pub fn token_span(&self, index: usize) -> Result<Option<Range<usize>>> {
        if index >= self.num_tokens() {
            return Ok(None);
        }
        let Some(index) = index.checked_sub(self.tokenizer.framing(self.options).0.len()) else {
            return Ok(Some(0..0));
        };
        if index >= self.tree.sums().tokens {
            return Ok(Some(self.num_bytes()..self.num_bytes()));
        }
        let chunk = self.tree.find(|sums| sums.tokens, index);
        Ok(self.spans(&chunk)?.into_iter().nth(index - chunk.before.tokens))
    }

    /// Returns the byte offset of the first token that does not fit in `max_tokens` along with BOS
    /// and EOS. If the whole text fits, returns its end.
    pub fn budget_end(&self, max_tokens: usize) -> Result<usize> {
        if max_tokens >= self.num_tokens() {
            return Ok(self.num_bytes());
        }
        let closing_count = self.tokenizer.framing(self.options).1.len();
        Ok(self.token_span(max_tokens.saturating_sub(closing_count))?.map_or(0, |span| span.start))
    }

    /// The id and the bytes of each token that overlaps a range.
    pub fn tokens(&self, range: Range<usize>) -> Result<Vec<(u32, Range<usize>)>> {
        self.check(&range)?;
        let mut tokens = Vec::new();
        for chunk in self.tree.overlapping(range.clone()) {
            let mut ids = TokenSink::Ids(Vec::new());
            let (text, continued) = (Text::Bytes(chunk.bytes).repaired(), chunk.before.bytes > 0);
            self.tokenizer.run_part(&text, continued, self.options.parse_special, &mut ids)?;
            let all = ids.into_ids().into_iter().zip(self.spans(&chunk)?);
            tokens.extend(all.filter(|(_, span)| span.start < range.end && range.start < span.end));
        }
        Ok(tokens)
    }

    /// Returns the id and the bytes of each token that covers the byte at this offset.
    pub fn tokens_at(&self, byte_offset: usize) -> Result<Vec<(u32, Range<usize>)>> {
        self.tokens(byte_offset..self.num_bytes().min(byte_offset + 1))
    }

    /// The bytes of each token of a chunk.
    fn spans(&self, chunk: &Found) -> Result<Vec<Range<usize>>> {
        let (text, continued) = (Text::Bytes(chunk.bytes).repaired(), chunk.before.bytes > 0);
        let offsets = self.tokenizer.part_offsets(&text, continued, self.options.parse_special)?;
        let starts: Vec<usize> = positions::char_starts(chunk.bytes).collect();
        let to_byte = |at: usize| chunk.before.bytes + starts.get(at).unwrap_or(&chunk.bytes.len());
        Ok(offsets.into_iter().map(|chars| to_byte(chars.start)..to_byte(chars.end)).collect())
    }

    fn measure(&self, bytes: &[u8], continued: bool) -> Result<Sums> {
        let rule = (bytes.len() >= digits::MIN_BYTES).then(|| self.tokenizer.digit_run()).flatten();
        let shortened = rule.map(|rule| digits::shorten(bytes, rule));
        let (kept, token_count) =
            shortened.as_ref().map_or((bytes, 0), |it| (&it.bytes, it.token_count));
        let (text, mut sink) = (Text::Bytes(kept).repaired(), TokenSink::Count(token_count));
        self.tokenizer.run_part(&text, continued, self.options.parse_special, &mut sink)?;
        Ok(Sums {
            bytes: bytes.len(),
            chars: text.chars().count() + (bytes.len() - kept.len()),
            surrogate_pairs: positions::count_surrogate_pairs(kept),
            line_feeds: positions::count_line_feeds(kept),
            line_ends: Unit::LineEnd.count(kept),
            tokens: sink.count(),
            longest_chunk_bytes: bytes.len(),
        })
    }

    fn bytes(&self, range: Range<usize>) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(range.len());
        self.tree.copy(range, &mut bytes);
        bytes
    }

    fn num_bytes(&self) -> usize {
        self.tree.sums().bytes
    }

    fn chunk_at(&self, byte_offset: usize) -> Found<'_> {
        self.tree.find(|sums| sums.bytes, byte_offset)
    }

    fn framing_count(&self) -> usize {
        let (before, after) = self.tokenizer.framing(self.options);
        before.len() + after.len()
    }

    fn check(&self, range: &Range<usize>) -> Result<()> {
        let len = self.num_bytes();
        if range.start <= range.end && range.end <= len {
            return Ok(());
        }
        Err(Error::Argument(format!("{range:?} is not a range within the document's {len} bytes")))
    }
}
