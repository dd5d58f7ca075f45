//! What a piece encodes to, in 32 bits.

use bytemuck::{Pod, Zeroable};

const PLACE_BITS: u32 = 24;

/// The top byte is the number of tokens less one. So the answer for one token is just its id. For
/// several, the other bits say where they lie on the [`Shelf`](crate::shelf::Shelf).
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Answer(pub u32);

impl Answer {
    /// Top bytes that are no count.
    const SPILLED: i32 = -2;
    const PENDING: i32 = -3;

    pub const MAX_TOKENS: usize = if cfg!(test) { 12 } else { i8::MAX as usize + 1 };

    /// The answer with none or several tokens, from `place` on.
    #[inline(always)]
    pub fn shelved(token_count: usize, place: usize) -> Self {
        Self::new(token_count as i32 - 1, place)
    }

    /// The answer whose tokens are the batch's spill of this number.
    pub fn spilled(number: usize) -> Self {
        Self::new(Self::SPILLED, number)
    }

    /// Stands in for the answer to the batch's new piece of this number.
    #[inline(always)]
    pub fn pending(number: usize) -> Self {
        Self::new(Self::PENDING, number)
    }

    #[inline(always)]
    pub fn is_pending(self) -> bool {
        self.top() == Self::PENDING
    }

    /// Whether it lasts only for this batch.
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
    pub fn place(self) -> usize {
        self.0 as usize % (1 << PLACE_BITS)
    }

    #[inline(always)]
    const fn new(top: i32, place: usize) -> Self {
        Self((top as u32) << PLACE_BITS | place as u32)
    }

    #[inline(always)]
    fn top(self) -> i32 {
        self.0 as i32 >> PLACE_BITS
    }
}
