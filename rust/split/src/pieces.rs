//! Walks a text block by block, and hands out its pieces in batches.

use std::cell::Cell;

use crate::block::{BLOCK, Classes, Narrowed};
use crate::masks::{self, before_first};
use crate::pattern::Pattern;
use crate::plain;
use crate::vector::{Instructions, Job, Simd, Vector, offset};

/// The most pieces in a batch.
const BATCH: usize = if cfg!(test) { 256 } else { 4096 };

/// With less text left than this, one piece at a time is quicker.
const MIN_BLOCK_BYTES: usize = 8;

thread_local! {
    /// The buffer that the last text used. Allocating one for each text makes a short call 4%
    /// slower.
    static SPARE_BOUNDS: Cell<Vec<usize>> = const { Cell::new(Vec::new()) };
}

/// The pieces of a text, in a fixed amount of memory.
pub struct Pieces<'a> {
    pattern: Pattern,
    text: &'a str,
    simd: Simd,
    /// `bounds[..=count]` are the batch so far.
    bounds: Vec<usize>,
    count: usize,
}

impl<'a> Pieces<'a> {
    /// Splits with the best instructions that this processor has. To use none, set the
    /// environment variable `OMNITOK_SIMD` to `off` before the first text is split.
    #[inline]
    pub fn new(pattern: Pattern, text: &'a str) -> Self {
        Self::with_simd(pattern, text, Simd::chosen())
    }

    #[inline]
    pub(crate) fn with_simd(pattern: Pattern, text: &'a str, simd: Simd) -> Self {
        let mut bounds = SPARE_BOUNDS.try_with(Cell::take).unwrap_or_default();
        bounds.resize(1 + BATCH, 0);
        bounds[0] = 0;
        Self { pattern, text, simd, bounds, count: 0 }
    }

    /// The next pieces, as ascending byte offsets. Each two adjacent offsets enclose a piece.
    pub fn next_batch(&mut self) -> Option<&[usize]> {
        self.bounds[0] = self.bounds[self.count];
        self.count = 0;
        if self.bounds[0] == self.text.len() {
            return None;
        }
        self.simd.run(self);
        Some(&self.bounds[..=self.count])
    }

    /// Adds the pieces that the masks find in the block at `start`, or one piece from `plain` if
    /// they find none. Returns where the last of them ends.
    #[inline(always)]
    fn advance(&mut self, simd: impl Instructions, start: usize) -> usize {
        let (pattern, rest) = (self.pattern, &self.text[start..]);
        let (bytes, len) = match rest.as_bytes().first_chunk() {
            Some(bytes) => (simd.load(bytes), BLOCK),
            None if rest.len() < MIN_BLOCK_BYTES => return self.push_plain(start),
            None => (simd.load_few(rest.as_bytes()), rest.len()),
        };
        if bytes.high() == 0 || pattern.looks_only_at_ascii() {
            self.push_block(simd, &Classes::new(pattern, bytes, len, false), start, None)
        } else {
            let block = Narrowed::new(pattern, rest, simd);
            let classes = Classes::new(pattern, simd.load(&block.bytes), block.len, true);
            self.push_block(simd, &classes, start, Some(&block.byte_offsets))
        }
    }

    /// `offsets` tells where each character starts in the block, unless each is one byte.
    #[inline(always)]
    fn push_block(
        &mut self,
        simd: impl Instructions,
        classes: &Classes,
        start: usize,
        offsets: Option<&[u8; BLOCK]>,
    ) -> usize {
        let masks::Found { starts, mut apostrophes } = masks::find(self.pattern, classes);
        let starts = starts & !1;
        while apostrophes != 0 {
            let at = start + offset(offsets, apostrophes.trailing_zeros());
            if let Some(len) = plain::contraction(self.pattern, &self.text[at..]) {
                // The masks know nothing of contractions, so the block ends with the first.
                let before = before_first(apostrophes);
                let joins_word = self.pattern == Pattern::O200k;
                let starts = starts & if joins_word { before } else { before << 1 };
                self.push_all(simd, starts, start, offsets);
                return self.push(at + len);
            }
            apostrophes &= apostrophes - 1;
        }
        if self.text.len() - start < BLOCK && masks::finds_all(self.pattern, classes) {
            self.push_all(simd, starts, start, offsets);
            return self.push(self.text.len());
        }
        if starts == 0 {
            return self.push_plain(start);
        }
        self.push_all(simd, starts, start, offsets);
        start + offset(offsets, starts.ilog2())
    }

    #[inline(always)]
    fn push_all(
        &mut self,
        simd: impl Instructions,
        starts: u64,
        start: usize,
        offsets: Option<&[u8; BLOCK]>,
    ) {
        let free = self.bounds[self.count + 1..].first_chunk_mut().expect("a block fits");
        simd.write_positions(starts, start, offsets, free);
        self.count += starts.count_ones() as usize;
    }

    fn push_plain(&mut self, start: usize) -> usize {
        self.push(start + plain::piece_len(self.pattern, &self.text[start..]))
    }

    #[inline(always)]
    fn push(&mut self, end: usize) -> usize {
        self.count += 1;
        self.bounds[self.count] = end;
        end
    }
}

impl Drop for Pieces<'_> {
    fn drop(&mut self) {
        let _ = SPARE_BOUNDS.try_with(|spare| spare.set(std::mem::take(&mut self.bounds)));
    }
}

impl Job for Pieces<'_> {
    /// Fills the batch until another block might not fit.
    #[inline(always)]
    fn run(&mut self, simd: impl Instructions) {
        let mut start = self.bounds[0];
        while start < self.text.len() && self.count + BLOCK <= BATCH {
            start = self.advance(simd, start);
        }
    }
}
