//! The cache that answers nearly every piece: up to 15 bytes in, up to three ids out, from one
//! cache line.

use bytemuck::{Pod, Zeroable};

use super::{Answer, random_seed};
use crate::hardware::{Pages, prefetch};
use crate::hash::fold;

/// The sizes that the cache grows through as it fills, in sets of 64 bytes: 32 kB, so that a
/// first count touches little memory, up to 4 MB.
const SET_COUNTS: [usize; 3] = if cfg!(test) { [2, 4, 16] } else { [1 << 9, 1 << 12, 1 << 16] };

/// A short piece's bytes, padded with zeros, with its length in the last byte.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Key(u128);

/// For each length: the bytes to keep, and the length in place.
static SHAPES: [(u128, u128); 17] = {
    let mut shapes = [(0, Key::TOO_LONG.0); 17];
    let mut len = 1;
    while len < 16 {
        shapes[len] = ((1 << (8 * len)) - 1, (len as u128) << 120);
        len += 1;
    }
    shapes
};

impl Key {
    /// The key of every piece that has none. It is never stored.
    pub const TOO_LONG: Self = Self(16 << 120);

    /// The key of `text[start..end]`.
    #[inline(always)]
    pub fn new(text: &[u8], start: usize, end: usize) -> Self {
        let bytes = match text.get(start..start.wrapping_add(16)) {
            Some(bytes) => u128::from_le_bytes(bytes.try_into().expect("16 bytes")),
            None => last_bytes(text, start),
        };
        let (keep, length) = SHAPES[end.wrapping_sub(start).min(16)];
        Self(bytes & keep | length)
    }
}

/// The fewer than 16 bytes from `start` to the end of the text.
#[cold]
fn last_bytes(text: &[u8], start: usize) -> u128 {
    match text.last_chunk() {
        Some(&last) => u128::from_le_bytes(last) >> (8 * (start + 16 - text.len()) % 128),
        None => text[start..].iter().rfold(0, |bytes, &byte| bytes << 8 | u128::from(byte)),
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Entry {
    pub key: Key,
    pub answer: Answer,
}

/// Two entries, the more recently used first.
type Set = [Entry; 2];

pub struct ShortCache {
    sets: Pages<Set>,
    seeds: [u64; 2],
    insertions: usize,
}

impl ShortCache {
    pub fn new() -> Self {
        let seeds = [random_seed(), random_seed()];
        Self { sets: Pages::zeroed(SET_COUNTS[0]), seeds, insertions: 0 }
    }

    /// The cache as it is now, for a run of lookups.
    #[inline(always)]
    pub fn reader(&self) -> Reader<'_> {
        assert!(!self.sets.is_empty(), "this spares each lookup its bounds check");
        Reader { sets: &self.sets, seeds: self.seeds }
    }

    /// Looks in the second entry of a set, which [`Reader::first`] does not, and promotes it.
    #[inline(always)]
    pub fn second(&mut self, key: Key, index: u32) -> Option<Answer> {
        let set = &mut self.sets[index as usize];
        // The same piece may have been promoted earlier in this batch.
        if set[1].key == key {
            set.swap(0, 1);
        }
        (set[0].key == key).then_some(set[0].answer)
    }

    /// Remembers an answer if it and its key fit, and says whether they did.
    #[inline(always)]
    pub fn insert(&mut self, key: Key, index: u32, answer: Answer) -> bool {
        let fits = key != Key::TOO_LONG && answer.is_inline();
        let set = &mut self.sets[index as usize];
        if fits && set[0].key != key {
            *set = [Entry { key, answer }, set[0]];
            self.insertions += 1;
        }
        fits
    }

    /// Moves to the next size once this one is half full. Every index goes stale.
    pub fn grow_if_crowded(&mut self) {
        let set_count = self.sets.len();
        if self.insertions < set_count {
            return;
        }
        let Some(&larger) = SET_COUNTS.iter().find(|&&count| count > set_count) else { return };
        let old = std::mem::replace(&mut self.sets, Pages::zeroed(larger));
        self.insertions = 0;
        for entry in old.as_flattened().iter().rev().filter(|entry| entry.key != Key::default()) {
            self.insert(entry.key, self.reader().locate(entry.key), entry.answer);
        }
    }
}

pub struct Reader<'a> {
    sets: &'a [Set],
    seeds: [u64; 2],
}

impl Reader<'_> {
    /// The index of a key's set, which starts on its way from memory.
    #[inline(always)]
    pub fn locate(&self, key: Key) -> u32 {
        let hash = fold(key.0 as u64 ^ self.seeds[0], (key.0 >> 64) as u64 ^ self.seeds[1]);
        let index = hash as usize & (self.sets.len() - 1);
        prefetch(self.sets.as_ptr().wrapping_add(index));
        index as u32
    }

    /// The entry that a set used last.
    #[inline(always)]
    pub fn first(&self, index: u32) -> &Entry {
        &self.sets[index as usize & (self.sets.len() - 1)][0]
    }
}
