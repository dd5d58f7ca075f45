//! Perfect hashing: each key of a fixed set has a slot to itself.
//!
//! A key's hash picks a bucket, and the bucket's *pilot* displaces its few keys to free slots.
//! A lookup is two loads and no branch whatever the key, so no text can make it slow. A key
//! outside the set lands on an arbitrary slot: the caller checks what it finds there.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use crate::hash::{SPREAD, fold};
use crate::model::Error;

/// With these values, o200k's buckets fit in 200 kB and take tens of milliseconds to build.
const KEYS_PER_BUCKET: usize = 4;
const KEYS_PER_SPARE_SLOT: usize = 8;

const SEED_COUNT: u64 = 16;

/// The most keys in a bucket. Only crafted input has more, and placing them could take long.
const MAX_KEYS_PER_BUCKET: usize = 32;

/// A finished table, borrowed from the compiled block.
#[derive(Clone, Copy)]
pub struct PerfectHash<'a, T> {
    pub seed: u64,
    pub buckets: &'a [Bucket],
    pub slots: &'a [T],
}

impl<'a, T> PerfectHash<'a, T> {
    /// The only slot in which a key with this hash can be. Taking the reference reads the bucket
    /// but not the slot, so a caller can prefetch that and come back.
    #[inline(always)]
    pub fn slot(&self, hash: u64) -> &'a T {
        &self.slots[self.slot_index(self.bucket_index(hash), hash)]
    }

    #[inline(always)]
    pub fn bucket(&self, hash: u64) -> &'a Bucket {
        &self.buckets[self.bucket_index(hash)]
    }

    #[inline(always)]
    pub fn bucket_index(&self, hash: u64) -> usize {
        scale(hash, self.buckets.len())
    }

    #[inline(always)]
    pub fn slot_index(&self, bucket_index: usize, hash: u64) -> usize {
        let bucket = self.buckets[bucket_index];
        let index = slot_index(hash, bucket.pilot, self.slots.len());
        // Most keys that are asked for are absent. Sending them all to one slot, which stays in
        // the processor's cache, spares each a trip to memory.
        select_unpredictable(filter_bits(hash) & !bucket.filter == 0, index, 0)
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Bucket {
    pilot: u16,
    /// The union of its keys' [`filter_bits`]: a Bloom filter.
    filter: u16,
}

#[inline(always)]
fn filter_bits(hash: u64) -> u16 {
    /// Two bits for each byte.
    static BITS: [u16; 256] = {
        let (mut bits, mut byte) = ([0; 256], 0);
        while byte < 256 {
            bits[byte] = 1 << (byte % 16) | 1 << (byte / 16);
            byte += 1;
        }
        bits
    };
    BITS[usize::from(hash as u8)]
}

/// A table as [`build`] makes it.
pub struct Built<T> {
    pub seed: u64,
    pub buckets: Vec<Bucket>,
    pub slots: Vec<T>,
}

impl<T> Built<T> {
    pub fn view(&self) -> PerfectHash<'_, T> {
        PerfectHash { seed: self.seed, buckets: &self.buckets, slots: &self.slots }
    }
}

/// Places `entries(seed)`, the hashes of distinct keys with their slots' contents.
pub fn build<T: Copy>(
    vacant: T,
    entries: impl Fn(u64) -> Vec<(u64, T)>,
) -> Result<Built<T>, Error> {
    // A seed fails only if two hashes are equal or a bucket is unusually full. All the seeds fail
    // only for a vocabulary that was crafted to make them.
    let mut seeds = (1..=SEED_COUNT).map(|number| fold(number ^ SPREAD, SPREAD));
    seeds.find_map(|seed| place(seed, vacant, entries(seed))).ok_or(Error::Colliding)
}

fn place<T: Copy>(seed: u64, vacant: T, mut entries: Vec<(u64, T)>) -> Option<Built<T>> {
    let mut buckets = vec![Bucket::default(); entries.len() / KEYS_PER_BUCKET + 1];
    let mut slots = vec![vacant; entries.len() + entries.len() / KEYS_PER_SPARE_SLOT + 16];
    let mut taken = vec![0_u64; slots.len().div_ceil(64)];
    let (bucket_count, slot_count) = (buckets.len(), slots.len());

    entries.sort_unstable_by_key(|&(hash, _)| hash);
    let same_bucket =
        |a: &(u64, T), b: &(u64, T)| scale(a.0, bucket_count) == scale(b.0, bucket_count);
    let mut groups: Vec<_> = entries.chunk_by(same_bucket).collect();
    groups.sort_by_key(|keys| Reverse(keys.len()));

    let mut chosen = Vec::new();
    for keys in groups {
        if keys.len() > MAX_KEYS_PER_BUCKET {
            return None;
        }
        let pilot = (0..=u16::MAX).find(|&pilot| {
            let indexes = keys.iter().map(|&(hash, _)| slot_index(hash, pilot, slot_count));
            // Nearly all pilots fail this test, which has a single branch that is easy to predict.
            if indexes.clone().fold(0, |any, index| any | taken[index / 64] >> (index % 64)) & 1
                == 1
            {
                return false;
            }
            chosen.clear();
            chosen.extend(indexes);
            (1..chosen.len()).all(|at| !chosen[..at].contains(&chosen[at]))
        })?;
        let filter = keys.iter().fold(0, |bits, &(hash, _)| bits | filter_bits(hash));
        buckets[scale(keys[0].0, bucket_count)] = Bucket { pilot, filter };
        for (&index, &(_, value)) in chosen.iter().zip(keys) {
            taken[index / 64] |= 1 << (index % 64);
            slots[index] = value;
        }
    }
    Some(Built { seed, buckets, slots })
}

#[inline(always)]
fn slot_index(hash: u64, pilot: u16, slot_count: usize) -> usize {
    scale((hash ^ u64::from(pilot) << 8).wrapping_mul(SPREAD), slot_count)
}

/// Maps a hash to `0..len` by its high bits, without a division.
#[inline(always)]
fn scale(hash: u64, len: usize) -> usize {
    ((u128::from(hash) * len as u128) >> 64) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_collide_under_every_seed_are_refused() {
        assert_eq!(build(0, |seed| vec![(seed, 1), (seed, 2)]).err(), Some(Error::Colliding));
        assert_eq!(
            build(0, |_| (0..999).map(|hash| (hash, 1)).collect()).err(),
            Some(Error::Colliding)
        );
    }
}
