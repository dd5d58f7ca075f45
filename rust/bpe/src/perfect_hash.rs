//! Perfect hashing: each key of a fixed set has a slot to itself.
//!
//! A key's hash picks a bucket, and the bucket's *pilot* displaces its few keys to free slots.
//! A lookup is two loads and no branch whatever the key, so no text can make it slow. A key
//! outside the set lands on an arbitrary slot: the caller checks what it finds there.

use std::cmp::Reverse;

use crate::hash::{SPREAD, fold};

/// With these, o200k's pilots fit in 100 kB and are found in tens of milliseconds.
const KEYS_PER_BUCKET: usize = 4;
const KEYS_PER_SPARE_SLOT: usize = 8;

/// A finished table, borrowed from the compiled block.
#[derive(Clone, Copy)]
pub struct PerfectHash<'a, T> {
    pub seed: u64,
    pub pilots: &'a [u16],
    pub slots: &'a [T],
}

impl<T: Copy> PerfectHash<'_, T> {
    /// The only slot in which a key with this hash can be.
    #[inline(always)]
    pub fn get(&self, hash: u64) -> T {
        let pilot = self.pilots[scale(hash, self.pilots.len())];
        self.slots[slot_index(hash, pilot, self.slots.len())]
    }
}

/// A table as [`build`] makes it.
pub struct Built<T> {
    pub seed: u64,
    pub pilots: Vec<u16>,
    pub slots: Vec<T>,
}

/// Places `entries(seed)`, the hashes of distinct keys with their slots' contents.
pub fn build<T: Copy>(vacant: T, entries: impl Fn(u64) -> Vec<(u64, T)>) -> Built<T> {
    let mut seed = 0;
    loop {
        // A seed fails only if two hashes are equal or a bucket is freakishly full.
        seed = fold(seed ^ SPREAD, SPREAD);
        if let Some(table) = place(seed, vacant, entries(seed)) {
            return table;
        }
    }
}

fn place<T: Copy>(seed: u64, vacant: T, mut entries: Vec<(u64, T)>) -> Option<Built<T>> {
    let mut pilots = vec![0; entries.len() / KEYS_PER_BUCKET + 1];
    let mut slots = vec![vacant; entries.len() + entries.len() / KEYS_PER_SPARE_SLOT + 16];
    let mut taken = vec![false; slots.len()];
    let (bucket_count, slot_count) = (pilots.len(), slots.len());

    entries.sort_unstable_by_key(|&(hash, _)| hash);
    let same_bucket =
        |a: &(u64, T), b: &(u64, T)| scale(a.0, bucket_count) == scale(b.0, bucket_count);
    let mut buckets: Vec<_> = entries.chunk_by(same_bucket).collect();
    buckets.sort_by_key(|bucket| Reverse(bucket.len()));

    let mut chosen = Vec::new();
    for bucket in buckets {
        let pilot = (0..=u16::MAX).find(|&pilot| {
            chosen.clear();
            bucket.iter().all(|&(hash, _)| {
                let index = slot_index(hash, pilot, slot_count);
                let free = !taken[index] && !chosen.contains(&index);
                chosen.push(index);
                free
            })
        })?;
        pilots[scale(bucket[0].0, bucket_count)] = pilot;
        for (&index, &(_, value)) in chosen.iter().zip(bucket) {
            taken[index] = true;
            slots[index] = value;
        }
    }
    Some(Built { seed, pilots, slots })
}

#[inline(always)]
fn slot_index(hash: u64, pilot: u16, slot_count: usize) -> usize {
    // Multiplying by a factor that depends on the pilot moves a bucket's keys independently.
    scale(hash.wrapping_mul(u64::from(pilot).wrapping_mul(SPREAD) | 1) << 16, slot_count)
}

/// Maps a hash to `0..len` by its high bits, without a division.
#[inline(always)]
fn scale(hash: u64, len: usize) -> usize {
    ((u128::from(hash) * len as u128) >> 64) as usize
}
