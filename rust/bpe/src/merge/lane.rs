//! Merging a short piece in fixed arrays, one branch-free step at a time.
//!
//! A step spends most of its time waiting for the pair table. Steps of different pieces do not
//! depend on each other, so a caller that takes several lanes in turn overlaps those waits.

use crate::model::NONE;
use crate::tables::Tables;

const WIDTH: usize = 64;
const POSITION_BITS: u32 = WIDTH.ilog2();
const NO_MERGE: u32 = NONE << POSITION_BITS;

/// A piece in the course of merging. Its symbols start at position 1, between two [`NONE`]s
/// that merge with nothing, so every token has both neighbours.
#[derive(Clone)]
#[repr(align(64))]
pub struct Lane {
    /// The rank of merging each token with the next, above its position: the least goes first.
    keys: [u32; WIDTH],
    /// The result of that merge.
    merged: [u32; WIDTH],
    ids: [u32; WIDTH],
    /// A bit for each position at which a token starts.
    starts: u64,
}

impl Default for Lane {
    fn default() -> Self {
        Self { keys: [NO_MERGE; WIDTH], merged: [NONE; WIDTH], ids: [NONE; WIDTH], starts: 0b11 }
    }
}

impl Lane {
    /// The most symbols that fit.
    pub const CAPACITY: usize = WIDTH - 2;

    /// Starts on these symbols.
    #[inline(always)]
    pub fn load(&mut self, tables: &Tables, symbols: &[u32]) {
        self.reset(symbols.len());
        self.ids[1..=symbols.len()].copy_from_slice(symbols);
        for at in 1..symbols.len() {
            self.consider(tables, at, at + 1);
        }
    }

    /// Starts on a piece whose symbols are its bytes. Returns false if they are not, or too many.
    #[inline(always)]
    pub fn load_bytes(&mut self, tables: &Tables, piece: &[u8]) -> bool {
        if tables.starts_from_chars || piece.len() > Self::CAPACITY {
            return false;
        }
        self.reset(piece.len());
        let (mut complete, mut previous) = (true, 0);
        for (at, &byte) in piece.iter().enumerate() {
            let byte = usize::from(byte);
            self.ids[(at + 1) % WIDTH] = tables.byte_ids[byte];
            complete &= tables.byte_ids[byte] != NONE;
            self.offer(tables, at, tables.byte_pairs[byte << 8 | previous]);
            previous = byte;
        }
        self.keys[0] = NO_MERGE;
        complete
    }

    /// Makes the next merge. Returns false if there is none.
    #[inline(always)]
    pub fn step(&mut self, tables: &Tables) -> bool {
        let key = self.keys.iter().copied().fold(NO_MERGE, u32::min);
        if key == NO_MERGE {
            return false;
        }
        let at = key as usize % WIDTH;
        let later = self.starts & (!1 << at);
        let absorbed = later.trailing_zeros() as usize % WIDTH;
        let next = (later & later.wrapping_sub(1)).trailing_zeros() as usize;
        let previous = 63 - (self.starts & !(!0 << at) | 1).leading_zeros() as usize;

        self.starts &= !(1 << absorbed);
        self.keys[absorbed] = NO_MERGE;
        self.ids[at] = self.merged[at];
        self.consider(tables, previous, at);
        self.consider(tables, at, next);
        true
    }

    /// Each token's first position among the symbols, and its id.
    #[inline(always)]
    pub fn tokens(&self) -> impl Iterator<Item = (usize, u32)> {
        let mut starts = self.starts & !1;
        (2..self.starts.count_ones()).map(move |_| {
            let at = starts.trailing_zeros() as usize % WIDTH;
            starts &= starts - 1;
            (at - 1, self.ids[at])
        })
    }

    #[inline(always)]
    fn reset(&mut self, symbol_count: usize) {
        self.keys = [NO_MERGE; WIDTH];
        self.ids[symbol_count + 1] = NONE;
        self.starts = !0 >> (Self::CAPACITY - symbol_count);
    }

    #[inline(always)]
    fn consider(&mut self, tables: &Tables, left: usize, right: usize) {
        self.offer(tables, left, tables.merged(self.ids[left % WIDTH], self.ids[right % WIDTH]));
    }

    #[inline(always)]
    fn offer(&mut self, tables: &Tables, at: usize, merged: u32) {
        self.merged[at % WIDTH] = merged;
        self.keys[at % WIDTH] = tables.rank(merged) << POSITION_BITS | at as u32;
    }
}
