//! Converts between a document's byte offsets, characters and lines.

use bstr::ByteSlice;

use super::Document;

impl Document {
    /// The byte offset of a character. Past the last character, it is that of the end.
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

    /// The byte offset of a line, counted from 0. Past the last line, it is that of the end.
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
}

/// Where each character starts. An invalid sequence is one character, as [`crate::Text`] reads it.
pub fn char_starts(bytes: &[u8]) -> impl Iterator<Item = usize> {
    bytes.char_indices().map(|(start, ..)| start)
}

pub fn count_line_feeds(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}
