//! Converts between a document's byte offsets, characters, lines and an editor's columns.

use std::str::FromStr;

use bstr::ByteSlice;

use super::Document;
use super::tree::Sums;
use crate::error::{Error, Result};

/// What a position in valid UTF-8 counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// Bytes.
    Utf8,
    /// UTF-16 code units, of which an emoji has two.
    Utf16,
    /// Characters.
    Utf32,
    /// Each LF and each CR.
    LineEnd,
}

impl FromStr for Unit {
    type Err = Error;

    /// Takes the name of one of the Language Server Protocol's position encodings.
    fn from_str(name: &str) -> Result<Self> {
        match name {
            "utf-8" => Ok(Self::Utf8),
            "utf-16" => Ok(Self::Utf16),
            "utf-32" => Ok(Self::Utf32),
            _ => Err(Error::Argument(format!("{name:?} is not utf-8, utf-16 or utf-32"))),
        }
    }
}

impl Unit {
    /// Counts the units of some text.
    pub(super) fn count(self, bytes: &[u8]) -> usize {
        let starts_char = |byte: u8| byte & 0xC0 != 0x80;
        match self {
            Self::Utf8 => bytes.len(),
            Self::Utf16 => count_bytes(bytes, starts_char) + count_surrogate_pairs(bytes),
            Self::Utf32 => count_bytes(bytes, starts_char),
            Self::LineEnd => count_bytes(bytes, |byte| byte == b'\n' || byte == b'\r'),
        }
    }

    fn of(self, sums: &Sums) -> usize {
        match self {
            Self::Utf8 => sums.bytes,
            Self::Utf16 => sums.chars + sums.surrogate_pairs,
            Self::Utf32 => sums.chars,
            Self::LineEnd => sums.line_ends,
        }
    }
}

impl Document {
    /// Returns the byte offset of a character, or the text's end past the last character.
    pub fn char_to_byte(&self, char_index: usize) -> usize {
        let chunk = self.tree.find(|sums| sums.chars, char_index);
        let index = char_index - chunk.before.chars;
        let offset = match chunk.after.chars - chunk.before.chars == chunk.bytes.len() {
            true => index.min(chunk.bytes.len()),
            false => char_starts(chunk.bytes).nth(index).unwrap_or(chunk.bytes.len()),
        };
        chunk.before.bytes + offset
    }

    /// How many characters start before a byte offset.
    pub fn byte_to_char(&self, byte_offset: usize) -> usize {
        let chunk = self.tree.find(|sums| sums.bytes, byte_offset);
        let offset = byte_offset - chunk.before.bytes;
        chunk.before.chars + char_starts(chunk.bytes).take_while(|&start| start < offset).count()
    }

    /// Returns the byte offset of a line, counted from 0, or the text's end past the last line.
    pub fn line_to_byte(&self, line: usize) -> usize {
        let Some(line_feed) = line.checked_sub(1) else { return 0 };
        let chunk = self.tree.find(|sums| sums.line_feeds, line_feed);
        let found = chunk.bytes.find_iter("\n").nth(line_feed - chunk.before.line_feeds);
        chunk.before.bytes + found.map_or(chunk.bytes.len(), |offset| offset + 1)
    }

    /// The line that a byte offset lies on.
    pub fn byte_to_line(&self, byte_offset: usize) -> usize {
        let chunk = self.tree.find(|sums| sums.bytes, byte_offset);
        let offset = chunk.bytes.len().min(byte_offset - chunk.before.bytes);
        chunk.before.line_feeds + count_line_feeds(&chunk.bytes[..offset])
    }

    /// Counts the units before a byte offset.
    pub(super) fn units_before(&self, unit: Unit, byte_offset: usize) -> usize {
        let chunk = self.chunk_at(byte_offset);
        unit.of(&chunk.before) + unit.count(&chunk.bytes[..byte_offset - chunk.before.bytes])
    }

    /// Returns the byte offset of the character that holds the unit with this index, or else that
    /// of the end.
    pub(super) fn offset_of(&self, unit: Unit, index: usize) -> usize {
        let chunk = self.tree.find(|sums| unit.of(sums), index);
        let (mut wanted, mut rest) = (index - unit.of(&chunk.before), chunk.bytes);
        // A text with no safe cuts is one long chunk, so whole blocks are passed over first.
        for block_len in [256, 1] {
            while let Some((block, after)) = rest.split_at_checked(block_len)
                && let Some(left) = wanted.checked_sub(unit.count(block))
            {
                (wanted, rest) = (left, after);
            }
        }
        let mut offset = chunk.bytes.len() - rest.len();
        while offset > 0 && chunk.bytes.get(offset).is_some_and(|byte| byte & 0xC0 == 0x80) {
            offset -= 1;
        }
        chunk.before.bytes + offset
    }
}

/// Returns where each character starts. An invalid sequence is one character, as [`crate::Text`]
/// reads it.
pub fn char_starts(bytes: &[u8]) -> impl Iterator<Item = usize> {
    bytes.char_indices().map(|(start, ..)| start)
}

pub fn count_line_feeds(bytes: &[u8]) -> usize {
    count_bytes(bytes, |byte| byte == b'\n')
}

/// Counts the characters that take two units in UTF-16. They are those of four bytes in UTF-8.
pub fn count_surrogate_pairs(bytes: &[u8]) -> usize {
    count_bytes(bytes, |byte| byte >= 0xF0)
}

fn count_bytes(bytes: &[u8], is_counted: impl Fn(u8) -> bool) -> usize {
    // A sum that fits in a byte compiles to far quicker vector code.
    let count = |block: &[u8]| block.iter().fold(0, |sum, &byte| sum + u8::from(is_counted(byte)));
    bytes.chunks(u8::MAX.into()).map(|block| usize::from(count(block))).sum()
}
