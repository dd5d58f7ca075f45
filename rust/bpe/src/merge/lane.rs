//! Merging short pieces in fixed arrays, one branch-free step at a time.
//!
//! A step spends most of its time waiting for the pair table. Steps of different pieces do not
//! depend on each other, so taking many lanes in turn overlaps those waits.

use crate::hardware::ones;
use crate::model::NONE;
use crate::tables::{Pair, Tables};

/// The most lanes that run side by side.
const TOGETHER: usize = if cfg!(test) { 4 } else { 64 };

const POSITION_BITS: u32 = 6;
const NO_MERGE: u32 = NONE << POSITION_BITS;

/// A piece in the course of merging. Its symbols start at position 1, between two [`NONE`]s
/// that merge with nothing, so every token has both neighbours.
#[derive(Clone)]
#[repr(C, align(32))]
pub struct Lane<const WIDTH: usize> {
    /// The rank of merging each token with the next, above its position: the least goes first.
    keys: [u32; WIDTH],
    /// The result of that merge.
    merged: [u32; WIDTH],
    ids: [u32; WIDTH],
    /// A bit for each position at which a token starts.
    starts: u64,
    /// The caller's name for the piece.
    pub label: u32,
}

/// Pieces of fewer than `WIDTH - 1` symbols. `WIDTH` is a power of two, and at most 64.
#[derive(Default)]
pub struct Lanes<const WIDTH: usize> {
    lanes: Vec<Lane<WIDTH>>,
    /// One for each lane.
    steps: Vec<Step>,
    /// How many are loaded.
    len: usize,
}

/// A merge that was just made, and the two new pairs on their way through the table.
#[derive(Clone, Copy, Default)]
struct Step {
    pairs: [Pair; 2],
    positions: [u8; 2],
    lane: u8,
}

impl<const WIDTH: usize> Lanes<WIDTH> {
    /// The most symbols that fit.
    pub const CAPACITY: usize = WIDTH - 2;

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len == TOGETHER
    }

    /// Loads a piece's symbols, if they fit.
    #[inline(always)]
    pub fn add(&mut self, tables: &Tables, symbols: &[u32], label: u32) -> bool {
        if symbols.len() > Self::CAPACITY {
            return false;
        }
        let lane = self.next_lane(symbols.len(), label);
        let mut pairs = [Pair::default(); WIDTH];
        let mut previous = NONE;
        for (at, &symbol) in symbols.iter().enumerate() {
            lane.ids[(at + 1) % WIDTH] = symbol;
            pairs[at % WIDTH] = tables.pair(previous, symbol);
            previous = symbol;
        }
        let pairs = &mut pairs[..symbols.len()];
        pairs.iter_mut().for_each(|pair| tables.locate(pair));
        for (at, &pair) in pairs.iter().enumerate() {
            lane.offer(tables, at, tables.result(pair));
        }
        self.len += 1;
        true
    }

    /// Loads a piece if it is ASCII, each of its bytes is a symbol, and they fit.
    #[inline(always)]
    pub fn add_ascii(&mut self, tables: &Tables, piece: &[u8], label: u32) -> bool {
        if piece.len() > Self::CAPACITY {
            return false;
        }
        let lane = self.next_lane(piece.len(), label);
        let (mut highest, mut previous) = (0, 0);
        for (at, &byte) in piece.iter().enumerate() {
            let (byte, id) = (usize::from(byte), tables.ascii_ids[usize::from(byte)]);
            lane.ids[(at + 1) % WIDTH] = id;
            lane.offer(tables, at, tables.byte_pairs[(byte << 7 | previous) % (1 << 14)]);
            (highest, previous) = (highest.max(id), byte);
        }
        lane.keys[0] = NO_MERGE;
        self.len += usize::from(highest != NONE);
        highest != NONE
    }

    /// Merges the loaded pieces to the end, and hands them out. A round makes one merge in each,
    /// in four passes, so that no pass waits for what it has itself just stored or asked for.
    #[inline(always)]
    pub fn run(&mut self, tables: &Tables) -> &[Lane<WIDTH>] {
        let lanes = &mut self.lanes[..std::mem::take(&mut self.len)];
        let steps = &mut self.steps[..lanes.len()];
        steps.iter_mut().zip(0..).for_each(|(step, lane)| step.lane = lane);
        let mut busy = lanes.len();
        while busy != 0 {
            for index in 0..std::mem::take(&mut busy) {
                let lane = steps[index].lane;
                let best = lanes[usize::from(lane)].keys.iter().copied().fold(NO_MERGE, u32::min);
                let step = &mut steps[busy];
                (step.lane, step.positions[1]) = (lane, best as u8);
                busy += usize::from(best != NO_MERGE);
            }
            let steps = &mut steps[..busy];
            for step in &mut *steps {
                lanes[usize::from(step.lane)].merge(tables, step);
            }
            for step in &mut *steps {
                step.pairs.iter_mut().for_each(|pair| tables.locate(pair));
            }
            for step in &*steps {
                for (&pair, &at) in step.pairs.iter().zip(&step.positions) {
                    lanes[usize::from(step.lane)].offer(tables, at.into(), tables.result(pair));
                }
            }
        }
        lanes
    }

    #[inline(always)]
    fn next_lane(&mut self, symbol_count: usize, label: u32) -> &mut Lane<WIDTH> {
        if self.len == self.lanes.len() {
            let none = [NONE; WIDTH];
            self.lanes.push(Lane { keys: none, merged: none, ids: none, starts: 0, label });
            self.steps.push(Step::default());
        }
        let lane = &mut self.lanes[self.len];
        lane.keys = [NO_MERGE; WIDTH];
        lane.ids[symbol_count + 1] = NONE;
        lane.starts = !0 >> (62 - symbol_count);
        lane.label = label;
        lane
    }
}

impl<const WIDTH: usize> Lane<WIDTH> {
    /// Each token's first position among the symbols, and its id.
    #[inline(always)]
    pub fn tokens(&self) -> impl Iterator<Item = (usize, u32)> {
        let inner = self.starts & !1 & !(1 << self.starts.ilog2());
        ones(inner).map(|at| (at - 1, self.ids[at % WIDTH]))
    }

    /// Merges the token at the step's second position with the next, and asks for the new pairs.
    #[inline(always)]
    fn merge(&mut self, tables: &Tables, step: &mut Step) {
        let at = usize::from(step.positions[1]) % WIDTH;
        let later = self.starts & (!1 << at);
        let absorbed = later.trailing_zeros() as usize % WIDTH;
        let next = (later & later.wrapping_sub(1)).trailing_zeros() as usize % WIDTH;
        let previous = (self.starts & !(!0 << at) | 1).ilog2() as usize % WIDTH;
        let (before, id, after) = (self.ids[previous], self.merged[at], self.ids[next]);

        self.starts &= !(1 << absorbed);
        self.keys[absorbed] = NO_MERGE;
        self.ids[at] = id;
        step.positions = [previous as u8, at as u8];
        step.pairs = [tables.pair(before, id), tables.pair(id, after)];
    }

    #[inline(always)]
    fn offer(&mut self, tables: &Tables, at: usize, merged: u32) {
        self.merged[at % WIDTH] = merged;
        self.keys[at % WIDTH] = tables.rank(merged) << POSITION_BITS | at as u32;
    }
}
