//! Offsets from the crate, with its one known error corrected.
//!
//! Its `Precompiled` normalizer forgets the characters that it drops from the start of a text, or
//! from right after an added token. Every offset up to the next added token is then too low by
//! their number, so offsets would depend on where a text is cut.

use std::ops::Range;

use super::HfEngine;
use crate::engine::Part;
use crate::error::Result;
use crate::spec::Stage;

impl HfEngine {
    /// Each token's characters within `part`.
    pub(super) fn corrected_offsets(&self, part: Part) -> Result<Vec<Range<usize>>> {
        let mut offsets = self.crate_offsets(part)?;
        let (mut rest, mut byte_offset, mut char_offset) = (&mut offsets[..], 0, 0);
        self.added.split(part.text, Stage::Raw, part.parse_special, |bytes, id| -> Result<()> {
            char_offset += part.text[byte_offset..bytes.end].chars().count();
            byte_offset = bytes.end;
            let count = rest.iter().take_while(|chars| chars.start < char_offset).count();
            let tokens = rest.split_off_mut(..count).unwrap_or_default();
            let shift = if id.is_none() { self.forgotten_chars(&part.text[bytes])? } else { 0 };
            for chars in tokens.iter_mut().filter(|_| shift > 0) {
                *chars = char_offset.min(chars.start + shift)..char_offset.min(chars.end + shift);
            }
            Ok(())
        })?;
        Ok(offsets)
    }

    /// Measures the error on a letter that follows the dropped start of `text`.
    fn forgotten_chars(&self, text: &str) -> Result<usize> {
        let is_dropped = |c: &char| self.normalize(c.encode_utf8(&mut [0; 4])).is_empty();
        let probe: String = text.chars().take_while(is_dropped).chain(['a']).collect();
        if probe.len() == 1 {
            return Ok(0);
        }
        let found =
            self.crate_offsets(Part { text: &probe, continued: false, parse_special: false })?;
        Ok(found.last().map_or(0, |letter| probe.chars().count() - letter.end))
    }
}
