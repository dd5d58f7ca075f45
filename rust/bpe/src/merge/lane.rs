//! Merging a short piece in fixed arrays, one branch-free step at a time.
//!
//! A step spends most of its time waiting for the pair table. Steps of different pieces do not
//! depend on each other, so taking several lanes in turn overlaps those waits.

use crate::hardware::ones;
use crate::model::NONE;
use crate::tables::{Method, Pair, Tables};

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

    /// The most lanes that run side by side.
    pub const TOGETHER: usize = 16;

    /// Starts on these symbols.
    #[inline(always)]
    pub fn load(&mut self, tables: &Tables, symbols: &[u32]) {
        self.reset(symbols.len());
        self.ids[1..=symbols.len()].copy_from_slice(symbols);
        let mut asked = [(Pair::default(), &0); Self::CAPACITY];
        let asked = &mut asked[..symbols.len().saturating_sub(1)];
        for (at, (pair, _)) in asked.iter_mut().enumerate() {
            *pair = tables.pair(symbols[at], symbols[at + 1]);
        }
        for (pair, slot) in asked.iter_mut() {
            *slot = tables.slot_of(*pair);
        }
        for (at, (pair, slot)) in asked.iter().enumerate() {
            self.offer(tables, at + 1, pair.merged(**slot));
        }
    }

    /// Starts on a short ASCII piece whose symbols are its bytes. Returns false for any other.
    #[inline(always)]
    pub fn load_ascii(&mut self, tables: &Tables, piece: &[u8]) -> bool {
        if tables.method == Method::MergeChars || piece.len() > Self::CAPACITY || !piece.is_ascii()
        {
            return false;
        }
        self.reset(piece.len());
        let (mut complete, mut previous) = (true, 0);
        for (at, &byte) in piece.iter().enumerate() {
            let byte = usize::from(byte);
            self.ids[(at + 1) % WIDTH] = tables.byte_ids[byte];
            complete &= tables.byte_ids[byte] != NONE;
            self.offer(tables, at, tables.byte_pairs[(byte << 7 | previous) % (1 << 14)]);
            previous = byte;
        }
        self.keys[0] = NO_MERGE;
        complete
    }

    /// Merges up to [`Lane::TOGETHER`] pieces to the end. A round makes one merge in each, in
    /// four passes, so that no pass waits for what it has itself just stored or asked for.
    #[inline(always)]
    pub fn run_together(lanes: &mut [Self], tables: &Tables) {
        let mut best = [0; Self::TOGETHER];
        let mut changed = [[(0, Pair::default()); 2]; Self::TOGETHER];
        let mut slots = [[&0; 2]; Self::TOGETHER];
        let mut busy = (1 << lanes.len()) - 1;
        while busy != 0 {
            for index in ones(busy).map(|index| index % Self::TOGETHER) {
                best[index] = lanes[index].keys.iter().copied().fold(NO_MERGE, u32::min);
                busy ^= u64::from(best[index] == NO_MERGE) << index;
            }
            let indexes = || ones(busy).map(|index| index % Self::TOGETHER);
            for index in indexes() {
                changed[index] = lanes[index].merge_at(tables, best[index] as usize % WIDTH);
            }
            for index in indexes() {
                let [(_, before), (_, after)] = changed[index];
                slots[index] = [tables.slot_of(before), tables.slot_of(after)];
            }
            for index in indexes() {
                for ((at, pair), slot) in changed[index].into_iter().zip(slots[index]) {
                    lanes[index].offer(tables, at, pair.merged(*slot));
                }
            }
        }
    }

    /// Merges the token at a position with the next. Returns the two new pairs, with theirs.
    #[inline(always)]
    fn merge_at(&mut self, tables: &Tables, at: usize) -> [(usize, Pair); 2] {
        let later = self.starts & (!1 << at);
        let absorbed = later.trailing_zeros() as usize % WIDTH;
        let next = (later & later.wrapping_sub(1)).trailing_zeros() as usize % WIDTH;
        let previous = (self.starts & !(!0 << at) | 1).ilog2() as usize;
        let (before, id, after) = (self.ids[previous], self.merged[at], self.ids[next]);

        self.starts &= !(1 << absorbed);
        self.keys[absorbed] = NO_MERGE;
        self.ids[at] = id;
        [(previous, tables.pair(before, id)), (at, tables.pair(id, after))]
    }

    /// Each token's first position among the symbols, and its id.
    #[inline(always)]
    pub fn tokens(&self) -> impl Iterator<Item = (usize, u32)> {
        let inner = self.starts & !1 & !(1 << self.starts.ilog2());
        ones(inner).map(|at| (at - 1, self.ids[at]))
    }

    #[inline(always)]
    fn reset(&mut self, symbol_count: usize) {
        self.keys = [NO_MERGE; WIDTH];
        self.ids[symbol_count + 1] = NONE;
        self.starts = !0 >> (Self::CAPACITY - symbol_count);
    }

    #[inline(always)]
    fn offer(&mut self, tables: &Tables, at: usize, merged: u32) {
        self.merged[at % WIDTH] = merged;
        self.keys[at % WIDTH] = tables.rank(merged) << POSITION_BITS | at as u32;
    }
}
