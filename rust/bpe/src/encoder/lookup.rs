//! The pieces that were not at home in the cache, as far as they need no working out.

use std::hint::select_unpredictable;

use super::{Batch, New, Workspace};
use crate::answer::{Answer, Shelf};
use crate::cache::MAX_PIECE_BYTES;
use crate::hardware::{bits_where, ones, prefetch};
use crate::key::Key;
use crate::model::NONE;
use crate::tables::Tables;

impl Workspace {
    /// Lists the pieces that the cache did not answer.
    #[inline(always)]
    pub(super) fn list_misses(&mut self, batch: Batch) {
        self.misses.clear();
        for first in (0..batch.len()).step_by(Shelf::SLACK) {
            let group = self.answers[first..].first_chunk().expect("the slack");
            let missing =
                bits_where(group, batch.len() - first, |answer| answer == Answer::MISSING);
            self.misses.extend(ones(missing).map(|offset| (first + offset) as u32));
        }
    }

    /// Searches the cache for each miss, and lists the pieces that are new. Each leaves a pending
    /// answer there, so that it is worked out once however often the batch has it.
    #[inline(always)]
    pub(super) fn search_cache(&mut self, tables: &Tables, batch: Batch) {
        self.news.clear();
        self.news.extend(self.misses.iter().map(|&index| {
            let (start, end) = (batch.bounds[index as usize], batch.bounds[index as usize + 1]);
            let key = Key::new(batch.text.as_bytes(), start, end, tables.pieces.seed);
            self.cache.prefetch(key);
            New { key, index, place: u32::MAX, answer: Answer::MISSING }
        }));
        let mut new_count = 0;
        for position in 0..self.news.len() {
            let (mut new, pending) = (self.news[position], Answer::pending(new_count));
            let mut answer = pending;
            if new.key.is_short() {
                answer = Answer(self.cache.get_or_insert(new.key, pending.0));
            } else if let piece = batch.piece(&new).as_bytes()
                && piece.len() <= MAX_PIECE_BYTES
            {
                (answer, new.place) = self.cache.get_or_insert_long(new.key, piece, pending);
            }
            self.answers[new.index as usize] = answer;
            self.news[new_count] = new;
            new_count += usize::from(answer == pending);
        }
        self.news.truncate(new_count);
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
            let id = tables.token_with_key(new.key, || batch.piece(new).as_bytes());
            new.answer = select_unpredictable(id == NONE, Answer::MISSING, Answer(id));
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
