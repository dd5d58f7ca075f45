//! The cache for pieces with too many bytes or tokens for the short one. It also holds the ids
//! of every long answer in the current batch, remembered or not.
//!
//! Pieces and ids are appended to two arenas, and everything is forgotten when either is full.

use super::Answer;
use crate::hardware::prefetch;

/// With the slots, a little over 2 MB in all.
const ARENA_BYTES: usize = if cfg!(test) { 256 } else { 1 << 20 };
const SLOT_COUNT: usize = ARENA_BYTES / 128;

/// Longer pieces hardly ever come again.
const MAX_PIECE_BYTES: usize = 256;

#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u64,
    piece_start: u32,
    piece_len: u32,
    answer: Answer,
}

pub struct LongCache {
    /// Empty until there is something to remember.
    slots: Vec<Slot>,
    pieces: Vec<u8>,
    pub ids: Vec<u32>,
}

impl LongCache {
    pub fn new() -> Self {
        Self { slots: Vec::new(), pieces: Vec::new(), ids: Vec::new() }
    }

    /// Starts loading the slot for a piece with this hash.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.slots.as_ptr().wrapping_add(hash as usize % SLOT_COUNT));
    }

    #[inline(always)]
    pub fn get(&self, piece: &[u8], hash: u64) -> Option<Answer> {
        let slot = self.slots.get(hash as usize % SLOT_COUNT).filter(|slot| slot.hash == hash)?;
        let stored = &self.pieces[slot.piece_start as usize..][..slot.piece_len as usize];
        (stored == piece).then_some(slot.answer)
    }

    pub fn insert(&mut self, piece: &[u8], hash: u64, answer: Answer) {
        if piece.len() > MAX_PIECE_BYTES {
            return;
        }
        let (piece_start, piece_len) = (self.pieces.len() as u32, piece.len() as u32);
        self.slots.resize(SLOT_COUNT, Slot::default());
        self.slots[hash as usize % SLOT_COUNT] = Slot { hash, piece_start, piece_len, answer };
        self.pieces.extend_from_slice(piece);
    }

    /// Makes an answer of the ids appended since `start`, taking them back if they fit in it.
    #[inline(always)]
    pub fn answer_from(&mut self, start: usize) -> Answer {
        let count = (self.ids.len() - start) as u32;
        let mut answer = Answer { ids: [start as u32, 0, 0], count };
        if answer.is_inline() {
            answer.ids = std::array::from_fn(|i| self.ids.get(start + i).copied().unwrap_or(0));
            self.ids.truncate(start);
        }
        answer
    }

    /// The ids of an answer that is not inline.
    #[inline(always)]
    pub fn ids_of(&self, answer: &Answer) -> &[u32] {
        &self.ids[answer.ids[0] as usize..][..answer.count as usize]
    }

    /// Starts afresh if an arena is full. Every answer that is not inline goes stale.
    pub fn clear_if_full(&mut self) {
        if self.pieces.len() > ARENA_BYTES || size_of_val(&self.ids[..]) > ARENA_BYTES {
            self.slots.clear();
            self.pieces.clear();
            self.ids.clear();
            self.ids.shrink_to(ARENA_BYTES / 2);
        }
    }
}
