//! What pieces encoded to lately.
//!
//! A key has a *home* in one cache line of four entries, and is looked for nowhere else: pieces
//! that collide only evict each other. The entry that was wanted last is moved to its home.

use std::hash::{BuildHasher, RandomState};
use std::hint::select_unpredictable;

use wide::u32x4;

use crate::answer::Answer;
use crate::hardware::{Pages, ones, prefetch};
use crate::key::{Entry, Key};
use crate::shelf::Shelf;

const WAYS: usize = 4;

/// Pieces that are read together: few enough that their lines stay in the first level.
const GROUP: usize = 64;

/// The sizes that the table grows through as it fills, in entries: 32 kB, so that a first
/// count touches little memory, and then one huge page and two.
const SIZES: &[usize] = if cfg!(test) { &[4, 8, 64] } else { &[1 << 11, 1 << 17, 1 << 18] };

/// Longer pieces hardly ever come again.
const MAX_PIECE_BYTES: usize = if cfg!(test) { 40 } else { 512 };

/// The place of a piece that is not on the shelf.
pub const NOWHERE: u32 = u32::MAX;

pub struct Cache {
    /// A short key's value is its [`Answer`]. A long one's is its place on the shelf.
    entries: Pages<Entry>,
    /// Random, so that text cannot be prepared against it.
    seed: u64,
    insertions: usize,
    pub shelf: Shelf,
}

impl Cache {
    pub fn new() -> Self {
        Self {
            entries: Pages::zeroed(SIZES[0], SIZES[0]),
            seed: RandomState::new().hash_one(0),
            insertions: 0,
            shelf: Shelf::new(),
        }
    }

    /// Answers the short pieces that are at home, and lists the others in `misses`. It may write
    /// three answers more.
    ///
    /// Every piece comes through here. One loop makes the keys of a group and prefetches their
    /// homes, and the next compares four at a time. One scalar loop is 40% slower.
    #[inline(always)]
    pub fn read(
        &self,
        text: &[u8],
        bounds: &[usize],
        answers: &mut [Answer],
        misses: &mut Vec<u32>,
    ) {
        let (entries, seed): (&[u32x4], _) = (bytemuck::cast_slice(&self.entries), self.seed);
        let mask = entries.len().checked_sub(1).expect("this spares each lookup a check");
        let (mut keys, mut homes) = ([u32x4::ZERO; GROUP], [&entries[0]; GROUP]);
        for (ends, group) in bounds[1..].chunks(GROUP).zip(0..) {
            let mut start = bounds[group * GROUP];
            for (at, &end) in (0..GROUP).zip(ends) {
                keys[at] = Key::if_short(text, start, end);
                homes[at] = &entries[Key::from(keys[at]).quick_hash(seed) as usize & mask];
                prefetch(homes[at]);
                start = end;
            }
            let answers = &mut answers[group * GROUP..][..ends.len().next_multiple_of(4)];
            let fours = keys.as_chunks::<4>().0.iter().zip(homes.as_chunks::<4>().0);
            let mut missing = 0;
            for ((answers, (keys, homes)), four) in
                answers.as_chunks_mut::<4>().0.iter_mut().zip(fours).zip(0..)
            {
                let differences = std::array::from_fn(|at| *homes[at] ^ keys[at]);
                let [first, second, third, values] = u32x4::transpose(differences);
                *answers = bytemuck::cast(values);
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
        prefetch(&self.entries[self.home(key)]);
    }

    /// Brings a key's entry home, or else puts this value there. Returns the value that is there.
    #[inline(always)]
    pub fn get_or_insert(&mut self, key: Key, value: u32) -> u32 {
        let home = self.home(key);
        let line = &mut self.entries.as_chunks_mut::<WAYS>().0[home / WAYS];
        let (found, free) = (key.matches(line), Key::default().matches(line));
        let victim = (home ^ (self.insertions % WAYS).max(1)) % WAYS;
        // The way that has the key, or else a free one, or else each of the others in turn.
        let choices = found | free << WAYS | 1 << (2 * WAYS + victim);
        let (way, is_found) = (choices.trailing_zeros() as usize % WAYS, found != 0);
        let value = select_unpredictable(is_found, line[way].value, value);
        line[way] = line[home % WAYS];
        line[home % WAYS] = Entry { key, value };
        self.insertions += usize::from(!is_found);
        value
    }

    /// Starts loading the long piece that is at a key's home.
    #[inline(always)]
    pub fn prefetch_long(&self, key: Key) {
        let entry = self.entries[self.home(key)];
        self.shelf.prefetch(select_unpredictable(entry.key.equals(key), entry.value, NOWHERE));
    }

    /// Like [`get_or_insert`](Self::get_or_insert) for a long piece. Returns its answer, and its
    /// place on the shelf.
    #[inline(always)]
    pub fn get_or_insert_long(&mut self, key: Key, piece: &[u8], new: Answer) -> (Answer, u32) {
        let Some(free) = self.shelf.place_for(piece).filter(|_| piece.len() <= MAX_PIECE_BYTES)
        else {
            return (new, NOWHERE);
        };
        let place = self.get_or_insert(key, free);
        if place == free {
            self.shelf.add_piece(piece, new);
            return (new, place);
        }
        self.shelf.answer_for(piece, place).map_or((new, NOWHERE), |answer| (answer, place))
    }

    /// Replaces the pending answer of a piece, if that is still here. A long one has a `place`.
    #[inline(always)]
    pub fn settle(&mut self, key: Key, place: u32, answer: Answer) {
        if let Some(word) = self.shelf.word(place) {
            *word = answer.0;
        }
        if key.is_short() || answer.is_spilled() {
            let home = self.home(key);
            let mut line = (0..WAYS).map(|step| home ^ step);
            if let Some(index) = line.find(|&index| self.entries[index].key.equals(key)) {
                self.entries[index] = if answer.is_spilled() {
                    Entry::default()
                } else {
                    Entry { key, value: answer.0 }
                };
            }
        }
    }

    /// Grows or starts afresh if it must. No answer may be pending, and all go stale.
    #[inline(always)]
    pub fn tidy(&mut self) {
        if self.shelf.clear_if_full() {
            self.entries.fill(Entry::default());
            self.insertions = 0;
        }
        if 2 * self.insertions > self.entries.len() && self.entries.len() < SIZES[SIZES.len() - 1] {
            self.grow();
        }
    }

    fn grow(&mut self) {
        let size = SIZES[SIZES.partition_point(|&size| size <= self.entries.len())];
        let old = std::mem::replace(&mut self.entries, Pages::zeroed(size, 0));
        self.insertions = 0;
        for entry in old.iter().filter(|entry| !entry.key.equals(Key::default())) {
            self.get_or_insert(entry.key, entry.value);
        }
    }

    #[inline(always)]
    fn home(&self, key: Key) -> usize {
        key.quick_hash(self.seed) as usize & (self.entries.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A `read` that missed everything would still give the right ids.
    #[test]
    fn reading_finds_just_what_is_at_home() {
        let (rng, mut cache, mut hit_count) = (&mut fastrand::Rng::with_seed(0), Cache::new(), 0);
        for _ in 0..300 {
            let (mut text, mut bounds) = (Vec::new(), vec![0]);
            for _ in 0..rng.usize(..150) {
                text.resize(text.len() + rng.usize(1..16), rng.choice([0, b'a', 0xC3]).unwrap());
                bounds.push(text.len());
            }
            let keys: Vec<_> =
                bounds.windows(2).map(|at| Key::new(&text[at[0]..at[1]], 0)).collect();
            keys.iter().for_each(|&key| _ = cache.get_or_insert(key, rng.u32(..)));
            cache.tidy();

            let (mut answers, mut misses) = (vec![Answer(0); keys.len() + 3], Vec::new());
            cache.read(&text, &bounds, &mut answers, &mut misses);
            for (&key, index) in keys.iter().zip(0..) {
                let entry = cache.entries[cache.home(key)];
                let expected = (key.is_short() && entry.key.equals(key)).then_some(entry.value);
                let found = (!misses.contains(&index)).then(|| answers[index as usize].0);
                assert_eq!(found, expected);
                hit_count += usize::from(found.is_some());
            }
        }
        assert!(hit_count > 5000, "only {hit_count} hits");
    }
}
