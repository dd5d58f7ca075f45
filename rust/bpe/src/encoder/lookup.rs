//! The misses that a cache or the vocabulary has a ready answer for.

use super::{Batch, Miss, Workspace};
use crate::cache::Answer;
use crate::hardware::prefetch;
use crate::hash::hash_bytes;
use crate::tables::Tables;

impl Workspace {
    /// Answers the misses that need no merging. Each pass prefetches what the next reads.
    #[inline(always)]
    pub(super) fn look_up(&mut self, tables: &Tables, batch: Batch) {
        self.settle(
            #[inline(always)]
            |this, miss| {
                let cached = this.short.second(miss.key, miss.set_index);
                if cached.is_none() {
                    miss.hash = hash_bytes(batch.piece(miss), tables.pieces.seed);
                    prefetch(tables.pieces.bucket(miss.hash));
                    this.long.prefetch(miss.hash);
                }
                cached
            },
        );
        self.settle(
            #[inline(always)]
            |this, miss| {
                prefetch(tables.pieces.slot(miss.hash));
                this.long.get(batch.piece(miss), miss.hash)
            },
        );
        for miss in &mut self.misses {
            miss.candidate = tables.candidate(miss.hash);
            prefetch(tables.token_bounds.get(miss.candidate as usize).unwrap_or(&0));
        }
        for miss in &self.misses {
            prefetch(tables.token(miss.candidate).as_ptr());
        }
        self.settle(
            #[inline(always)]
            |this, miss| {
                let is_token = tables.token(miss.candidate) == batch.piece(miss);
                is_token.then(|| this.remember(batch, miss, Answer::single(miss.candidate)))
            },
        );
    }

    /// Takes off the list each miss that `find` has an answer for.
    #[inline(always)]
    fn settle(&mut self, mut find: impl FnMut(&mut Self, &mut Miss) -> Option<Answer>) {
        let mut kept = 0;
        for position in 0..self.misses.len() {
            let mut miss = self.misses[position];
            if let Some(answer) = find(self, &mut miss) {
                self.record(&miss, answer);
            } else {
                self.misses[kept] = miss;
                kept += 1;
            }
        }
        self.misses.truncate(kept);
    }
}
