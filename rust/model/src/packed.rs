//! A piece's ids, packed into 32 bits.

use bytemuck::{Pod, Zeroable};

const OFFSET_BITS: u32 = 24;

/// The top byte is the number of tokens less one, so a single token packs to its own id. For
/// several, the other bits are the offset of their ids in the [`Arena`](crate::arena::Arena).
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct PackedIds(pub u32);

impl PackedIds {
    /// Values of the top byte that are tags, and not counts.
    const SPILLED: i32 = -2;
    const PENDING: i32 = -3;

    pub const MAX_TOKENS: usize = if cfg!(test) { 12 } else { i8::MAX as usize + 1 };

    /// No ids or several, which are in the arena from `offset` on.
    #[inline(always)]
    pub fn in_arena(token_count: usize, offset: usize) -> Self {
        Self::new(token_count as i32 - 1, offset)
    }

    /// Ids that did not fit the arena, and are in the batch's spill vector of this number.
    pub fn spilled(number: usize) -> Self {
        Self::new(Self::SPILLED, number)
    }

    /// A placeholder for the ids of the batch's uncached piece of this number.
    #[inline(always)]
    pub fn pending(number: usize) -> Self {
        Self::new(Self::PENDING, number)
    }

    #[inline(always)]
    pub fn is_pending(self) -> bool {
        self.top() == Self::PENDING
    }

    /// Whether its ids are in a spill vector, which lasts only for this batch.
    #[inline(always)]
    pub fn is_spilled(self) -> bool {
        self.top() == Self::SPILLED
    }

    /// How many tokens it has, if it is neither pending nor spilled.
    #[inline(always)]
    pub fn token_count(self) -> u32 {
        (self.top() + 1) as u32
    }

    #[inline(always)]
    pub fn offset(self) -> usize {
        self.0 as usize % (1 << OFFSET_BITS)
    }

    #[inline(always)]
    const fn new(top: i32, offset: usize) -> Self {
        Self((top as u32) << OFFSET_BITS | offset as u32)
    }

    #[inline(always)]
    fn top(self) -> i32 {
        self.0 as i32 >> OFFSET_BITS
    }
}
