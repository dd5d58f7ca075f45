//! Resolves the first probe's misses that need no merging: pieces in another slot of their cache
//! line, and pieces that are a single token.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::{Batch, Uncached, Workspace};
use crate::cache::NOWHERE;
use crate::hardware::prefetch;
use crate::key::Key;
use crate::model::NONE;
use crate::packed::PackedIds;
use crate::tables::Tables;

impl Workspace {
    /// Searches the cache for each miss, and lists the pieces that it lacks. Each of those leaves a
    /// placeholder in the cache, so that a piece that repeats in the batch is tokenized only once.
    /// Returns whether it listed any.
    #[inline(always)]
    pub(super) fn search_cache(&mut self, tables: &Tables, batch: Batch) -> bool {
        let short_count = self.make_keys(tables, batch);
        let mut uncached_count = 0;
        for position in 0..short_count {
            let (miss, pending) = (self.uncached[position], PackedIds::pending(uncached_count));
            let ids = PackedIds(self.cache.get_or_insert(miss.key, pending.0));
            (self.packed[miss.index as usize], self.uncached[uncached_count]) = (ids, miss);
            uncached_count += usize::from(ids == pending);
        }
        for miss in &self.uncached[short_count..] {
            self.cache.prefetch_long(miss.key);
        }
        for position in short_count..self.uncached.len() {
            let (miss, pending) = (self.uncached[position], PackedIds::pending(uncached_count));
            let piece = batch.piece(miss.index).as_bytes();
            let (ids, offset) = self.cache.get_or_insert_long(miss.key, piece, pending);
            (self.packed[miss.index as usize], self.uncached[uncached_count]) =
                (ids, Uncached { offset, ..miss });
            uncached_count += usize::from(ids == pending);
        }
        self.uncached.truncate(uncached_count);
        uncached_count != 0
    }

    /// Builds a cache key for each miss, short pieces first, and returns how many are short.
    /// The two kinds are kept apart because a branch between them is hard to predict.
    #[inline(always)]
    fn make_keys(&mut self, tables: &Tables, batch: Batch) -> usize {
        let miss = |key, index| Uncached { key, index, offset: NOWHERE, ids: PackedIds::default() };
        self.long_misses.resize(self.misses.len(), 0);
        self.uncached.resize(self.misses.len(), Uncached::default());
        let (mut short_count, mut long_count) = (0, 0);
        for &index in &self.misses {
            let Range { start, end } = batch.range(index);
            let key = Key::if_short(batch.text.as_bytes(), start, end).into();
            (self.uncached[short_count], self.long_misses[long_count]) = (miss(key, index), index);
            short_count += usize::from(key.is_short());
            long_count += usize::from(!key.is_short());
        }
        for (slot, &index) in self.uncached[short_count..].iter_mut().zip(&self.long_misses) {
            *slot = miss(Key::long(batch.piece(index).as_bytes(), tables.pieces.seed), index);
            self.cache.prefetch(slot.key);
        }
        short_count
    }

    /// Finds the uncached pieces that are one token, and lists the others for merging. Each pass
    /// prefetches what the next reads.
    #[inline(always)]
    pub(super) fn look_up(&mut self, tables: &Tables, batch: Batch) {
        let hash = |miss: &Uncached| miss.key.hash(tables.pieces.seed);
        self.uncached.iter().for_each(|miss| prefetch(tables.pieces.bucket(hash(miss))));
        self.uncached.iter().for_each(|miss| prefetch(tables.pieces.slot(hash(miss))));
        self.to_merge.resize(self.uncached.len(), 0);
        let mut merge_count = 0;
        for (miss, number) in self.uncached.iter_mut().zip(0..) {
            let id = tables.token_with_key(miss.key, || batch.piece(miss.index).as_bytes());
            miss.ids = PackedIds(id);
            self.to_merge[merge_count] = number;
            merge_count += usize::from(id == NONE);
        }
        self.to_merge.truncate(merge_count);
    }

    /// Replaces the placeholders, in the cache and in the batch, with the ids that were found.
    #[inline(always)]
    pub(super) fn resolve(&mut self) {
        for miss in &self.uncached {
            self.cache.resolve(miss.key, miss.offset, miss.ids);
        }
        for &index in &self.misses {
            let ids = &mut self.packed[index as usize];
            let resolved = self.uncached[ids.offset().min(self.uncached.len() - 1)].ids;
            *ids = select_unpredictable(ids.is_pending(), resolved, *ids);
        }
    }
}
