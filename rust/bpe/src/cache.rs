//! What pieces encoded to lately.
//!
//! A key has a *home* in one cache line of four entries, and is looked for nowhere else: pieces
//! that collide only evict each other. The entry that was wanted last is moved to its home.

use std::hash::{BuildHasher, RandomState};
use std::hint::select_unpredictable;

use wide::u32x4;

use crate::answer::{Answer, Shelf};
use crate::hardware::{Pages, prefetch};
use crate::key::{Entry, Key};

const WAYS: usize = 4;

/// Pieces that are read together: few enough that their lines stay in the first level.
const GROUP: usize = 64;

/// The sizes that the table grows through as it fills, in entries: 32 kB, so that a first
/// count touches little memory, and then one huge page and two.
const SIZES: &[usize] = if cfg!(test) { &[4, 8, 64] } else { &[1 << 11, 1 << 17, 1 << 18] };

/// When the long pieces or the shelf take more than this, everything is forgotten.
const ARENA_BYTES: usize = if cfg!(test) { 2048 } else { 6 << 20 };

/// Longer pieces hardly ever come again.
pub const MAX_PIECE_BYTES: usize = if cfg!(test) { 40 } else { 512 };

pub struct Cache {
    /// A short key's value is its [`Answer`]. A long one's is its place in `long_pieces`.
    entries: Pages<Entry>,
    /// Random, so that text cannot be prepared against it.
    seed: u64,
    insertions: usize,
    /// Each long piece's answer, and then the piece.
    long_pieces: Vec<u8>,
    pub shelf: Shelf,
}

impl Cache {
    pub fn new() -> Self {
        Self {
            entries: Pages::zeroed(SIZES[0]),
            seed: RandomState::new().hash_one(0),
            insertions: 0,
            long_pieces: Vec::new(),
            shelf: Shelf::default(),
        }
    }

    /// Answers the short pieces that are at home, and no others. It may write three answers more.
    ///
    /// Every piece comes through here. One loop makes the keys of a group and prefetches their
    /// homes, and the next compares four at a time. One scalar loop is 40% slower.
    #[inline(always)]
    pub fn read(&self, text: &[u8], bounds: &[usize], answers: &mut [Answer]) {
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
            for (answers, (keys, homes)) in answers.as_chunks_mut::<4>().0.iter_mut().zip(fours) {
                let differences = std::array::from_fn(|at| *homes[at] ^ keys[at]);
                let [first, second, third, values] = u32x4::transpose(differences);
                // `Answer::MISSING` is all ones.
                *answers = bytemuck::cast(values | (first | second | third).simd_ne(u32x4::ZERO));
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
        // The best way has the key, or else is free. The home comes first if it is free, and last
        // if it is not.
        let merit = |step: usize| {
            let entry = &line[(home + step) % WAYS];
            let turn = (step + self.insertions) % WAYS * usize::from(step != 0);
            let merit =
                select_unpredictable(entry.key.equals(Key::default()), 2 * WAYS - step, turn);
            select_unpredictable(entry.key.equals(key), 3 * WAYS, merit) * WAYS + step
        };
        let way = (home + merit(0).max(merit(1)).max(merit(2).max(merit(3)))) % WAYS;
        let is_found = line[way].key.equals(key);
        let value = select_unpredictable(is_found, line[way].value, value);
        line[way] = line[home % WAYS];
        line[home % WAYS] = Entry { key, value };
        self.insertions += usize::from(!is_found);
        value
    }

    /// Like [`get_or_insert`](Self::get_or_insert) for a long piece. Returns its answer, and
    /// where that is kept.
    #[inline(always)]
    pub fn get_or_insert_long(&mut self, key: Key, piece: &[u8], new: Answer) -> (Answer, u32) {
        let end = self.long_pieces.len() as u32;
        let place = self.get_or_insert(key, end);
        if let Some((&answer, rest)) = self.long_pieces[place as usize..].split_first_chunk()
            && rest.starts_with(piece)
        {
            return (Answer(u32::from_ne_bytes(answer)), place);
        }
        self.long_pieces.extend_from_slice(&new.0.to_ne_bytes());
        self.long_pieces.extend_from_slice(piece);
        (new, end)
    }

    /// Replaces the pending answer of a piece, if that is still here. A long one has a `place`.
    #[inline(always)]
    pub fn settle(&mut self, key: Key, place: u32, answer: Answer) {
        if !key.is_short() {
            let kept = self.long_pieces.get_mut(place as usize..).and_then(<[u8]>::first_chunk_mut);
            kept.into_iter().for_each(|kept| *kept = answer.0.to_ne_bytes());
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
        self.shelf.forget_spills();
        if self.long_pieces.len().max(size_of_val(&self.shelf.ids[..])) > ARENA_BYTES {
            self.entries.fill(Entry::default());
            self.long_pieces.clear();
            self.shelf.ids.clear();
            self.shelf.ids.shrink_to(ARENA_BYTES / 2);
            self.insertions = 0;
        }
        if 2 * self.insertions > self.entries.len() && self.entries.len() < SIZES[SIZES.len() - 1] {
            self.grow();
        }
    }

    fn grow(&mut self) {
        let size = SIZES[SIZES.partition_point(|&size| size <= self.entries.len())];
        let old = std::mem::replace(&mut self.entries, Pages::zeroed(size));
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
