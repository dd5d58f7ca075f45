//! The pieces that were not at home in the cache, as far as they need no working out.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::{Batch, New, Workspace};
use crate::answer::Answer;
use crate::cache::NOWHERE;
use crate::hardware::prefetch;
use crate::key::Key;
use crate::model::NONE;
use crate::tables::Tables;

impl Workspace {
    /// Searches the cache for each miss, and lists the pieces that are new. Each leaves a pending
    /// answer there, so that it is worked out once however often the batch has it.
    #[inline(always)]
    pub(super) fn search_cache(&mut self, tables: &Tables, batch: Batch) {
        let short_count = self.make_keys(tables, batch);
        let mut new_count = 0;
        for position in 0..short_count {
            let (new, pending) = (self.news[position], Answer::pending(new_count));
            let answer = Answer(self.cache.get_or_insert(new.key, pending.0));
            (self.answers[new.index as usize], self.news[new_count]) = (answer, new);
            new_count += usize::from(answer == pending);
        }
        for new in &self.news[short_count..] {
            self.cache.prefetch_long(new.key);
        }
        for position in short_count..self.news.len() {
            let (new, pending) = (self.news[position], Answer::pending(new_count));
            let piece = batch.piece(new.index).as_bytes();
            let (answer, place) = self.cache.get_or_insert_long(new.key, piece, pending);
            (self.answers[new.index as usize], self.news[new_count]) =
                (answer, New { place, ..new });
            new_count += usize::from(answer == pending);
        }
        self.news.truncate(new_count);
    }

    /// Takes every miss for new: first the short ones, whose number it returns, and then the long.
    /// They go separate ways because a branch between them is hard to predict.
    #[inline(always)]
    fn make_keys(&mut self, tables: &Tables, batch: Batch) -> usize {
        let new = |key, index| New { key, index, place: NOWHERE, answer: Answer::default() };
        self.long_misses.resize(self.misses.len(), 0);
        self.news.resize(self.misses.len(), New::default());
        let (mut short_count, mut long_count) = (0, 0);
        for &index in &self.misses {
            let Range { start, end } = batch.range(index);
            let key = Key::if_short(batch.text.as_bytes(), start, end).into();
            (self.news[short_count], self.long_misses[long_count]) = (new(key, index), index);
            short_count += usize::from(key.is_short());
            long_count += usize::from(!key.is_short());
        }
        for (slot, &index) in self.news[short_count..].iter_mut().zip(&self.long_misses) {
            *slot = new(Key::long(batch.piece(index).as_bytes(), tables.pieces.seed), index);
            self.cache.prefetch(slot.key);
        }
        short_count
    }

    /// Answers the new pieces that are one token, and lists the others as unsolved. Each pass
    /// prefetches what the next reads.
    #[inline(always)]
    pub(super) fn look_up(&mut self, tables: &Tables, batch: Batch) {
        let hash = |new: &New| new.key.hash(tables.pieces.seed);
        self.news.iter().for_each(|new| prefetch(tables.pieces.bucket(hash(new))));
        self.news.iter().for_each(|new| prefetch(tables.pieces.slot(hash(new))));
        self.unsolved.resize(self.news.len(), 0);
        let mut unsolved_count = 0;
        for (new, number) in self.news.iter_mut().zip(0..) {
            let id = tables.token_with_key(new.key, || batch.piece(new.index).as_bytes());
            new.answer = Answer(id);
            self.unsolved[unsolved_count] = number;
            unsolved_count += usize::from(id == NONE);
        }
        self.unsolved.truncate(unsolved_count);
    }

    /// Puts the answers to the new pieces in the place of the pending ones.
    #[inline(always)]
    pub(super) fn settle(&mut self) {
        for new in &self.news {
            self.cache.settle(new.key, new.place, new.answer);
        }
        for &index in &self.misses {
            let answer = &mut self.answers[index as usize];
            let settled = self.news[answer.place().min(self.news.len() - 1)].answer;
            *answer = select_unpredictable(answer.is_pending(), settled, *answer);
        }
    }
}
