//! A four-way set-associative cache from pieces to their ids.
//!
//! A key hashes to a primary slot, and is looked for only in that slot's cache line, so pieces that
//! collide just evict each other. The entry that was used last is moved to its primary slot.

use std::hint::select_unpredictable;

use wide::u32x4;

use crate::arena::Arena;
use crate::hardware::{Pages, ones, prefetch, with_best_instructions};
use crate::key::{Entry, Key, SlotHash};
use crate::packed::PackedIds;

const WAYS: usize = 4;

/// How many pieces are read together. It is small enough that their cache lines stay in L1.
const GROUP: usize = 64;

/// The sizes that the table grows through as it fills, in entries. It starts at 32 kB, so that a
/// first count touches little memory, and then takes one huge page, and then two.
const SIZES: &[usize] = if cfg!(test) { &[4, 8, 64] } else { &[1 << 11, 1 << 17, 1 << 18] };

/// Longer pieces rarely repeat, so they are not cached.
const MAX_PIECE_BYTES: usize = if cfg!(test) { 40 } else { 512 };

/// The offset of a piece that is not in the arena.
pub const NOWHERE: u32 = u32::MAX;

pub struct Cache {
    /// A short key's value is its [`PackedIds`]. A long one's is its offset in the arena.
    entries: Pages<Entry>,
    hash: SlotHash,
    insertions: usize,
    pub arena: Arena,
}

impl Cache {
    pub fn new() -> Option<Self> {
        Some(Self {
            entries: Pages::zeroed(SIZES[0], SIZES[0])?,
            hash: SlotHash::new(SIZES[0]),
            insertions: 0,
            arena: Arena::new()?,
        })
    }

    /// Probes each piece's primary slot. Writes the hits to `packed`, which may get up to three
    /// extra values at its end, and lists the other pieces in `misses`. A long piece always misses.
    #[inline(always)]
    pub fn read(
        &self,
        text: &[u8],
        bounds: &[usize],
        packed: &mut [PackedIds],
        misses: &mut Vec<u32>,
    ) {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = omnitok_split::Avx512::detect() {
            let table = (&self.entries[..], self.hash);
            return crate::avx512::read(avx512, table, (text, bounds), packed, misses);
        }
        with_best_instructions(
            #[inline(always)]
            || self.read_portably(text, bounds, packed, misses),
        );
    }

    /// Every piece comes through here. One loop makes the keys of a group and prefetches their
    /// slots, and the next compares four at a time. A single scalar loop is 40% slower.
    #[inline(always)]
    fn read_portably(
        &self,
        text: &[u8],
        bounds: &[usize],
        packed: &mut [PackedIds],
        misses: &mut Vec<u32>,
    ) {
        let (entries, hash): (&[u32x4], _) = (bytemuck::cast_slice(&self.entries), self.hash);
        let mask = entries.len().checked_sub(1).expect("this spares each lookup a check");
        let (mut keys, mut slots) = ([u32x4::ZERO; GROUP], [&entries[0]; GROUP]);
        for (ends, group) in bounds[1..].chunks(GROUP).zip(0..) {
            let mut start = bounds[group * GROUP];
            for (at, &end) in (0..GROUP).zip(ends) {
                keys[at] = Key::if_short(text, start, end);
                slots[at] = &entries[hash.slot(keys[at].into()) & mask];
                prefetch(slots[at]);
                start = end;
            }
            let packed = &mut packed[group * GROUP..][..ends.len().next_multiple_of(4)];
            let fours = keys.as_chunks::<4>().0.iter().zip(slots.as_chunks::<4>().0);
            let mut missing = 0;
            for ((packed, (keys, slots)), four) in
                packed.as_chunks_mut::<4>().0.iter_mut().zip(fours).zip(0..)
            {
                let differences = std::array::from_fn(|at| *slots[at] ^ keys[at]);
                let [first, second, third, values] = u32x4::transpose(differences);
                *packed = bytemuck::cast(values);
                let hits = (first | second | third).simd_eq(u32x4::ZERO).to_bitmask();
                missing |= u64::from(hits ^ 0xF) << (4 * four);
            }
            for at in ones(missing & u64::MAX >> (GROUP - ends.len())) {
                misses.push((group * GROUP + at) as u32);
            }
        }
    }

    /// Starts loading a key's line.
    #[inline(always)]
    pub fn prefetch(&self, key: Key) {
        prefetch(&self.entries[self.primary_slot(key)]);
    }

    /// Moves a key's entry to its primary slot, or inserts `value` there. Returns the slot's value.
    #[inline(always)]
    pub fn get_or_insert(&mut self, key: Key, value: u32) -> u32 {
        let primary = self.primary_slot(key);
        let line = &mut self.entries.as_chunks_mut::<WAYS>().0[primary / WAYS];
        let (found, free) = (key.matches(line), Key::default().matches(line));
        let victim = (primary ^ (self.insertions % WAYS).max(1)) % WAYS;
        // Prefer the way that has the key, and then a free way. Otherwise evict the other ways in
        // rotation.
        let choices = found | free << WAYS | 1 << (2 * WAYS + victim);
        let (way, is_found) = (choices.trailing_zeros() as usize % WAYS, found != 0);
        let value = select_unpredictable(is_found, line[way].value, value);
        line[way] = line[primary % WAYS];
        line[primary % WAYS] = Entry { key, value };
        self.insertions += usize::from(!is_found);
        value
    }

    /// Starts loading the long piece that a key's primary slot points to.
    #[inline(always)]
    pub fn prefetch_long(&self, key: Key) {
        let entry = self.entries[self.primary_slot(key)];
        self.arena.prefetch(select_unpredictable(entry.key.equals(key), entry.value, NOWHERE));
    }

    /// Like [`get_or_insert`](Self::get_or_insert) for a long piece. Returns its ids, and its
    /// offset in the arena.
    #[inline(always)]
    pub fn get_or_insert_long(
        &mut self,
        key: Key,
        piece: &[u8],
        new: PackedIds,
    ) -> (PackedIds, u32) {
        let Some(free) = self.arena.offset_for(piece).filter(|_| piece.len() <= MAX_PIECE_BYTES)
        else {
            return (new, NOWHERE);
        };
        let offset = self.get_or_insert(key, free);
        if offset == free {
            self.arena.add_piece(piece, new);
            return (new, offset);
        }
        self.arena.ids_for(piece, offset).map_or((new, NOWHERE), |ids| (ids, offset))
    }

    /// Replaces a piece's placeholder with its ids, unless it has been evicted. For a long piece,
    /// `offset` is its place in the arena.
    #[inline(always)]
    pub fn resolve(&mut self, key: Key, offset: u32, ids: PackedIds) {
        if let Some(word) = self.arena.word(offset) {
            *word = ids.0;
        }
        if key.is_short() || ids.is_spilled() {
            let primary = self.primary_slot(key);
            let mut line = (0..WAYS).map(|step| primary ^ step);
            if let Some(index) = line.find(|&index| self.entries[index].key.equals(key)) {
                self.entries[index] =
                    if ids.is_spilled() { Entry::default() } else { Entry { key, value: ids.0 } };
            }
        }
    }

    /// Grows or clears the cache if it is full. This invalidates the batch's packed ids.
    #[inline(always)]
    pub fn make_room(&mut self) {
        if self.arena.clear_if_full() {
            self.forget();
        }
        if 2 * self.insertions > self.entries.len() && self.entries.len() < SIZES[SIZES.len() - 1] {
            self.grow();
        }
    }

    pub fn forget(&mut self) {
        self.entries.fill(Entry::default());
        self.insertions = 0;
    }

    fn grow(&mut self) {
        let size = SIZES[SIZES.partition_point(|&size| size <= self.entries.len())];
        self.insertions = 0;
        let Some(larger) = Pages::zeroed(size, 0) else { return };
        let old = std::mem::replace(&mut self.entries, larger);
        // With the same factors, the entries keep their order and are copied sequentially.
        self.hash.shift = SlotHash::new(size).shift;
        for entry in old.iter().filter(|entry| !entry.key.equals(Key::default())) {
            self.get_or_insert(entry.key, entry.value);
        }
    }

    #[inline(always)]
    fn primary_slot(&self, key: Key) -> usize {
        self.hash.slot(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Comparing ids does not test this, since a `read` that missed everything gives the right ids
    /// too.
    #[test]
    fn reading_finds_just_what_is_in_a_primary_slot() {
        let (rng, mut cache, mut hit_count) =
            (&mut fastrand::Rng::with_seed(0), Cache::new().unwrap(), 0);
        for _ in 0..600 {
            let (mut text, mut bounds) = (Vec::new(), vec![0]);
            for _ in 0..rng.usize(..150) {
                text.resize(text.len() + rng.usize(1..20), rng.choice([0, b'a', 0xC3]).unwrap());
                bounds.push(text.len());
            }
            let keys: Vec<_> =
                bounds.windows(2).map(|at| Key::new(&text[at[0]..at[1]], 0)).collect();
            keys.iter().for_each(|&key| _ = cache.get_or_insert(key, rng.u32(..)));
            cache.make_room();

            let (mut packed, mut misses) = (vec![PackedIds(0); keys.len() + 3], Vec::new());
            match rng.bool() {
                true => cache.read(&text, &bounds, &mut packed, &mut misses),
                false => cache.read_portably(&text, &bounds, &mut packed, &mut misses),
            }
            assert!(misses.is_sorted() && misses.iter().all(|&it| (it as usize) < keys.len()));
            for (&key, index) in keys.iter().zip(0..) {
                let entry = cache.entries[cache.primary_slot(key)];
                let expected = (key.is_short() && entry.key.equals(key)).then_some(entry.value);
                let found = (!misses.contains(&index)).then(|| packed[index as usize].0);
                assert_eq!(found, expected);
                hit_count += usize::from(found.is_some());
            }
        }
        assert!(hit_count > 5000, "only {hit_count} hits");
    }
}
