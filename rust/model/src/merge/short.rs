//! Merging short pieces in fixed arrays, one branch-free step at a time.
//!
//! A step spends most of its time waiting for the pair table. Steps of different pieces do not
//! depend on each other, so stepping many pieces in turn overlaps those waits.

use std::mem::take;

use crate::hardware::ones;
use crate::model::NONE;
use crate::tables::{Pair, Tables};

/// The most pieces that merge side by side.
const TOGETHER: usize = if cfg!(test) { 4 } else { 64 };

const POSITION_BITS: u32 = 6;
const NO_MERGE: u32 = NONE << POSITION_BITS;

/// A piece in the course of merging. Its symbols start at position 1, between two [`NONE`]s
/// that merge with nothing, so every token has both neighbours.
#[derive(Clone)]
#[repr(C, align(32))]
pub struct MergeState<const WIDTH: usize> {
    /// For each token, the rank of merging it with the next in the high bits, and its position in
    /// the low bits. The smallest key merges first.
    keys: [u32; WIDTH],
    /// The result of that merge.
    merged: [u32; WIDTH],
    ids: [u32; WIDTH],
    /// A bit for each position at which a token starts.
    starts: u64,
    /// The caller's index for the piece.
    pub label: u32,
}

/// Pieces that merge side by side. `WIDTH` is a power of two, and at most 64.
#[derive(Default)]
pub struct ShortMerger<const WIDTH: usize> {
    states: Vec<MergeState<WIDTH>>,
    /// How many pieces are loaded.
    len: usize,
    /// Room for all the pairs of those pieces. The first `lookup_count` are being looked up.
    lookups: Vec<PairLookup>,
    lookup_count: usize,
}

/// A lookup of two neighbours in the pair table, and where its result goes.
#[derive(Clone, Copy, Default)]
struct PairLookup {
    pair: Pair,
    state: u8,
    position: u8,
}

impl<const WIDTH: usize> ShortMerger<WIDTH> {
    /// The most symbols that fit.
    pub const CAPACITY: usize = WIDTH - 2;

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len == TOGETHER || self.lookup_count > TOGETHER * 8
    }

    /// Loads a piece's symbols, if they fit.
    #[inline(always)]
    pub fn add(&mut self, tables: &Tables, symbols: &[u32], label: u32) -> bool {
        if symbols.len() > Self::CAPACITY {
            return false;
        }
        let state = self.len as u8;
        self.next_state(symbols.len(), label).ids[1..=symbols.len()].copy_from_slice(symbols);
        let lookups = &mut self.lookups[self.lookup_count..];
        for ((both, lookup), position) in symbols.windows(2).zip(lookups).zip(1..) {
            *lookup = PairLookup { pair: tables.pair(both[0], both[1]), state, position };
        }
        self.lookup_count += symbols.len().saturating_sub(1);
        self.len += 1;
        true
    }

    /// Loads a piece if it is ASCII, each of its bytes is a symbol, and they fit.
    #[inline(always)]
    pub fn add_ascii(&mut self, tables: &Tables, piece: &[u8], label: u32) -> bool {
        if piece.len() > Self::CAPACITY {
            return false;
        }
        let state = self.next_state(piece.len(), label);
        let (mut highest, mut previous) = (0, 0);
        for (at, &byte) in piece.iter().enumerate() {
            let (byte, id) = (usize::from(byte), tables.ascii_ids[usize::from(byte)]);
            state.ids[(at + 1) % WIDTH] = id;
            state.offer(tables, at, tables.byte_pairs[(byte << 7 | previous) % (1 << 14)]);
            (highest, previous) = (highest.max(id), byte);
        }
        state.keys[0] = NO_MERGE;
        self.len += usize::from(highest != NONE);
        highest != NONE
    }

    /// Merges the loaded pieces completely, and returns them. Each round makes one merge in every
    /// piece. It takes four passes, so that no pass waits for memory that it has itself just
    /// written or prefetched.
    #[inline(always)]
    pub fn run(&mut self, tables: &Tables) -> &[MergeState<WIDTH>] {
        let (states, lookups) = (&mut self.states[..take(&mut self.len)], &mut self.lookups[..]);
        let (mut lookup_count, mut busy_count) = (take(&mut self.lookup_count), states.len());
        // Each piece that is not finished, and the position of its next merge.
        let mut busy: [[u8; 2]; TOGETHER] = std::array::from_fn(|state| [state as u8, 0]);
        while busy_count != 0 {
            for lookup in &mut lookups[..lookup_count] {
                tables.locate(&mut lookup.pair);
            }
            for &PairLookup { pair, state, position } in &lookups[..take(&mut lookup_count)] {
                states[usize::from(state)].offer(tables, position.into(), tables.result(pair));
            }
            for index in 0..take(&mut busy_count) {
                let [state, _] = busy[index % TOGETHER];
                let best = states[usize::from(state)].keys.iter().copied().fold(NO_MERGE, u32::min);
                busy[busy_count % TOGETHER] = [state, best as u8];
                busy_count += usize::from(best != NO_MERGE);
            }
            for &[state, at] in &busy[..busy_count] {
                for (position, left, right) in states[usize::from(state)].merge(at.into()) {
                    lookups[lookup_count] =
                        PairLookup { pair: tables.pair(left, right), state, position };
                    // Nothing merges with the edge of a piece.
                    lookup_count += usize::from((left != NONE) & (right != NONE));
                }
            }
        }
        states
    }

    #[inline(always)]
    fn next_state(&mut self, symbol_count: usize, label: u32) -> &mut MergeState<WIDTH> {
        if self.len == self.states.len() {
            let none = [NONE; WIDTH];
            self.states.push(MergeState { keys: none, merged: none, ids: none, starts: 0, label });
            self.lookups.resize(self.states.len() * WIDTH, PairLookup::default());
        }
        let state = &mut self.states[self.len];
        state.keys = [NO_MERGE; WIDTH];
        state.ids[symbol_count + 1] = NONE;
        state.starts = !0 >> (62 - symbol_count);
        state.label = label;
        state
    }
}

impl<const WIDTH: usize> MergeState<WIDTH> {
    #[inline(always)]
    pub fn tokens(&self) -> impl ExactSizeIterator<Item = u32> {
        let inner = self.starts & !1 & !(1 << self.starts.ilog2());
        ones(inner).map(|at| self.ids[at % WIDTH])
    }

    /// Merges the token at a position with the next. Returns the two new pairs, each with its
    /// position.
    #[inline(always)]
    fn merge(&mut self, at: usize) -> [(u8, u32, u32); 2] {
        let at = at % WIDTH;
        let later = self.starts & (!1 << at);
        let absorbed = later.trailing_zeros() as usize % WIDTH;
        let next = (later & later.wrapping_sub(1)).trailing_zeros() as usize % WIDTH;
        let previous = (self.starts & !(!0 << at) | 1).ilog2() as usize % WIDTH;
        let (before, id, after) = (self.ids[previous], self.merged[at], self.ids[next]);

        self.starts &= !(1 << absorbed);
        (self.keys[absorbed], self.keys[at]) = (NO_MERGE, NO_MERGE);
        self.ids[at] = id;
        [(previous as u8, before, id), (at as u8, id, after)]
    }

    #[inline(always)]
    fn offer(&mut self, tables: &Tables, at: usize, merged: u32) {
        self.merged[at % WIDTH] = merged;
        self.keys[at % WIDTH] = tables.rank(merged) << POSITION_BITS | at as u32;
    }
}
