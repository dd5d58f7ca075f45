//! Finds safe cuts: places where encoding the two sides separately gives the ids of the whole text.

use std::ops::Range;

use super::digits;
use crate::error::{Result, interrupt};
use crate::text::Text;
use crate::tokenizer::Tokenizer;

/// A chunk ends at the first safe cut past this. An edit encodes about this much, and each chunk
/// costs about 90 bytes beside its text.
const CHUNK_BYTES: usize = if cfg!(any(test, fuzzing)) { 6 } else { 192 };

/// Splits the text at safe cuts into chunks that are never empty.
pub fn chunks(tokenizer: &Tokenizer, bytes: &[u8]) -> Result<Vec<Range<usize>>> {
    // Cutting nearer the end would make a tiny chunk at each keystroke.
    let limit = bytes.len().saturating_sub(CHUNK_BYTES / 2);
    let limit = if tokenizer.has_safe_cuts() { limit } else { 0 };
    let (mut chunks, mut start) = (Vec::new(), 0);
    while start < bytes.len() {
        if chunks.len() % 1024 == 1023 {
            interrupt::check()?;
        }
        let end = first_cut(tokenizer, bytes, start + CHUNK_BYTES..limit).unwrap_or(bytes.len());
        chunks.push(start..end);
        start = end;
    }
    Ok(chunks)
}

fn first_cut(tokenizer: &Tokenizer, bytes: &[u8], within: Range<usize>) -> Option<usize> {
    let near = within.start..within.end.min(within.start + 2 * CHUNK_BYTES);
    let cut = near.clone().find(|&at| tokenizer.can_cut(bytes, at));
    if cut.is_some() || near.len() < 2 * CHUNK_BYTES {
        return cut;
    }
    let (mut at, keeps_digits_whole) = (within.start, tokenizer.digit_run().is_some());
    while at < within.end {
        if tokenizer.can_cut(bytes, at) || tokenizer.vocabulary_allows_cut(bytes, at) {
            return Some(at);
        }
        at += if keeps_digits_whole { digits::run_len(&bytes[at..]).max(1) } else { 1 };
    }
    None
}

impl Tokenizer {
    /// The byte offset of the text's last safe cut, or 0. No piece or token lies across it.
    pub fn last_cut(&self, text: Text) -> usize {
        self.last_cut_from(text.as_bytes(), 0).unwrap_or(0)
    }
}
