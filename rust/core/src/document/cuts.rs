//! Finds safe cuts: places where the two sides of a text encode apart to the ids of the whole.

use std::ops::Range;

use crate::text::Text;
use crate::tokenizer::Tokenizer;

/// A chunk ends at the first safe cut past this. An edit encodes about this much, and each chunk
/// costs about 90 bytes beside its text.
const CHUNK_BYTES: usize = if cfg!(any(test, fuzzing)) { 6 } else { 192 };

/// The text as chunks between safe cuts. None is empty.
pub fn chunks(tokenizer: &Tokenizer, bytes: &[u8]) -> Vec<Range<usize>> {
    // Cutting nearer the end would make a tiny chunk at each keystroke.
    let limit = bytes.len().saturating_sub(CHUNK_BYTES / 2);
    let limit = if tokenizer.has_safe_cuts() { limit } else { 0 };
    let (mut chunks, mut start) = (Vec::new(), 0);
    while start < bytes.len() {
        let cut = (start + CHUNK_BYTES..limit).find(|&at| tokenizer.can_cut(bytes, at));
        let end = cut.unwrap_or(bytes.len());
        chunks.push(start..end);
        start = end;
    }
    chunks
}

impl Tokenizer {
    /// The byte offset of the text's last safe cut, or 0. No piece or token lies across it.
    pub fn last_cut(&self, text: Text) -> usize {
        let bytes = text.as_bytes();
        (1..bytes.len()).rfind(|&at| self.can_cut(bytes, at)).unwrap_or(0)
    }
}
