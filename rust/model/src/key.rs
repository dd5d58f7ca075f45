//! A piece in twelve bytes, as the cache and the table of whole pieces index it.

use std::hash::{BuildHasher, RandomState};

use bytemuck::{Pod, Zeroable, cast};
use wide::u32x4;

use crate::hardware::chunk_at;
use crate::hash::{SPREAD, fold, hash_bytes};

/// The key of a piece.
///
/// A *short* piece is its own key: its bytes inverted, and then zeros. UTF-8 has no 0xFF, so the
/// zeros give its length. The key of a *long* piece is a zero byte, a hash and the length, so after
/// finding such a key the caller must still compare the piece. No piece has the default key.
#[repr(C, packed(4))]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Key {
    head: u64,
    tail: u32,
}

/// A key and its value. Four entries fill a cache line.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Entry {
    pub key: Key,
    pub value: u32,
}

/// For each length of a piece, a mask of the bytes that its key keeps. The last mask serves all
/// long pieces. It keeps only a byte of the tail, which gives a key that equals no real key and is
/// not the default.
static MASKS: [u128; Key::SHORT_BYTES + 2] = {
    let (mut masks, mut len) = ([0xFF << 64; _], 0);
    while len <= Key::SHORT_BYTES {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

impl Key {
    /// The length of the longest short piece. Nearly all pieces of code and English are short.
    pub const SHORT_BYTES: usize = size_of::<Self>();

    pub fn new(piece: &[u8], seed: u64) -> Self {
        match piece.len() {
            len @ ..=Self::SHORT_BYTES => Self::if_short(piece, 0, len).into(),
            _ => Self::long(piece, seed),
        }
    }

    #[inline(always)]
    pub fn long(piece: &[u8], seed: u64) -> Self {
        Self { head: (hash_bytes(piece, seed) | 1) << 8, tail: piece.len() as u32 }
    }

    /// The key of `text[start..end]`, padded with zeros. For a long piece, this returns a key that
    /// no piece has.
    #[inline(always)]
    pub fn if_short(text: &[u8], start: usize, end: usize) -> u32x4 {
        let bytes: u32x4 = match chunk_at::<16>(text, start) {
            Some(&bytes) => cast(bytes),
            None => cast(last_bytes(text, start)),
        };
        !bytes & cast::<_, u32x4>(MASKS[end.wrapping_sub(start).min(Self::SHORT_BYTES + 1)])
    }

    #[inline(always)]
    pub fn is_short(self) -> bool {
        self.head as u8 != 0
    }

    /// Compares without a branch.
    #[inline(always)]
    pub fn equals(self, other: Self) -> bool {
        (self.head ^ other.head) | u64::from(self.tail ^ other.tail) == 0
    }

    /// A bit for each of four entries that has this key.
    #[inline(always)]
    pub fn matches(self, entries: &[Entry; 4]) -> u32 {
        let words: [u32; 3] = cast(self);
        let columns = u32x4::transpose(cast(*entries));
        let differ = |at: usize| columns[at] ^ u32x4::splat(words[at]);
        (differ(0) | differ(1) | differ(2)).simd_eq(u32x4::ZERO).to_bitmask()
    }

    /// A hash that is good enough for a perfect table.
    #[inline(always)]
    pub fn hash(self, seed: u64) -> u64 {
        fold(fold(self.head ^ seed, SPREAD) ^ u64::from(self.tail), SPREAD)
    }
}

/// Finds a key's slot in a table whose size is a power of two. It multiplies the key's two words
/// by random factors and takes the top bits of the sum, which vector instructions can do too.
#[derive(Clone, Copy)]
pub struct SlotHash {
    /// They are random, so that nobody can prepare text whose pieces collide.
    pub factors: [u64; 2],
    pub shift: u32,
}

impl SlotHash {
    pub fn new(slot_count: usize) -> Self {
        let state = RandomState::new();
        let factors = [0, 1].map(|word| state.hash_one(word) | 1);
        Self { factors, shift: u64::BITS - slot_count.ilog2() }
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub fn slot_count(self) -> usize {
        1 << (u64::BITS - self.shift)
    }

    #[inline(always)]
    pub fn slot(self, Key { head, tail }: Key) -> usize {
        let products =
            [head.wrapping_mul(self.factors[0]), self.factors[1].wrapping_mul(tail.into())];
        (products[0].wrapping_add(products[1]) >> self.shift) as usize
    }
}

impl From<u32x4> for Key {
    #[inline(always)]
    fn from(words: u32x4) -> Self {
        cast::<_, Entry>(words).key
    }
}

/// The bytes from `start` to the end of the text, when there are fewer than 16.
#[inline(always)]
fn last_bytes(text: &[u8], start: usize) -> u128 {
    cold();
    match text.last_chunk() {
        Some(&last) => u128::from_le_bytes(last) >> (8 * (start + 16 - text.len()) % 128),
        None => text[start..].iter().rfold(0, |bytes, &byte| bytes << 8 | u128::from(byte)),
    }
}

/// Tells the compiler that its caller seldom runs.
#[cold]
fn cold() {}
