//! A piece in twelve bytes, as the cache and the table of whole pieces index it.

use bytemuck::{Pod, Zeroable};

use crate::hash::{SPREAD, fold, hash_bytes};

/// A *short* piece is its own key: its bytes inverted, then zeros. UTF-8 has no 0xFF, so the
/// zeros give its length. A *long* piece has a zero byte, a hash and its length, so whoever finds
/// its key must still compare the piece. No piece has the default key.
#[repr(C, packed(4))]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Key {
    head: u64,
    tail: u32,
}

/// A key with what it stands for. Four fill a cache line.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Entry {
    pub key: Key,
    pub value: u32,
}

/// The bytes of text from the start of a piece on.
pub type Glimpse = [u8; Key::SHORT_BYTES];

/// The bits of the head and of the tail to keep, for each length up to the first long one.
static MASKS: [[u64; Key::SHORT_BYTES + 2]; 2] = {
    let (mut masks, mut len) = ([[0; _], [0xFF; _]], 0);
    while len <= Key::SHORT_BYTES {
        let mask: u128 = (1 << (8 * len)) - 1;
        (masks[0][len], masks[1][len]) = (mask as u64, (mask >> 64) as u64);
        len += 1;
    }
    masks
};

impl Key {
    /// That is 98% of the pieces in code and English.
    pub const SHORT_BYTES: usize = size_of::<Self>();

    /// The key of `text[start..end]`.
    #[inline(always)]
    pub fn new(text: &[u8], start: usize, end: usize, seed: u64) -> Self {
        if end - start > Self::SHORT_BYTES {
            let hash = hash_bytes(&text[start..end], seed);
            return Self { head: (hash | 1) << 8, tail: (end - start) as u32 };
        }
        match text[start..].first_chunk() {
            Some(glimpse) => Self::if_short(glimpse, end - start),
            None => Self::if_short(&last_glimpse(text, start), end - start),
        }
    }

    /// The key of a short piece, without a branch. For a long one, a key that no piece has.
    #[inline(always)]
    pub fn if_short(glimpse: &Glimpse, len: usize) -> Self {
        let Self { head, tail } = bytemuck::pod_read_unaligned(glimpse);
        let len = len.min(Self::SHORT_BYTES + 1);
        Self { head: !head & MASKS[0][len], tail: !tail & MASKS[1][len] as u32 }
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

    /// A hash in one multiplication, for a random seed.
    #[inline(always)]
    pub fn quick_hash(self, seed: u64) -> u64 {
        fold(self.head, u64::from(self.tail) ^ seed)
    }

    /// A hash that is good enough for a perfect table.
    #[inline(always)]
    pub fn hash(self, seed: u64) -> u64 {
        fold(fold(self.head ^ seed, SPREAD) ^ u64::from(self.tail), SPREAD)
    }
}

/// The last few bytes of a text, padded.
#[inline(always)]
pub fn last_glimpse(text: &[u8], start: usize) -> Glimpse {
    let bytes = match text.last_chunk() {
        Some(&last) => u128::from_le_bytes(last) >> (8 * (start + 16 - text.len()) % 128),
        None => text[start..].iter().rfold(0, |bytes, &byte| bytes << 8 | u128::from(byte)),
    };
    *bytes.to_le_bytes().first_chunk().expect("a glimpse is shorter")
}
