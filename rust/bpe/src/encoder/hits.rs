//! The two stages that every piece goes through. Their loops have no branch that is hard to predict.

use std::hint::select_unpredictable;

use super::{Batch, GROUP, Miss, Workspace};
use crate::cache::{Answer, Key};
use crate::hardware::ones;
use crate::model::NONE;

impl Workspace {
    /// Answers what the short cache used last, and lists the rest as misses.
    #[inline(always)]
    pub(super) fn read_cache<const KEEP_ANSWERS: bool>(&mut self, batch: Batch) {
        let cache = self.short.reader();
        let mut token_count = 0;
        for first in (0..batch.len()).step_by(GROUP) {
            let len = GROUP.min(batch.len() - first);
            let (keys, set_indexes) = (&mut self.keys[..len], &mut self.set_indexes[..len]);
            let (answers, ends) =
                (&mut self.answers[first..][..len], &batch.bounds[first + 1..][..len]);
            let mut start = batch.bounds[first];
            for index in 0..len {
                keys[index] = Key::new(batch.text.as_bytes(), start, ends[index]);
                set_indexes[index] = cache.locate(keys[index]);
                start = ends[index];
            }
            let mut missed: u64 = 0;
            for index in 0..len {
                let entry = cache.first(set_indexes[index]);
                let is_hit = entry.key == keys[index];
                if KEEP_ANSWERS {
                    answers[index] = entry.answer;
                }
                token_count += select_unpredictable(is_hit, entry.answer.count, 0);
                missed |= u64::from(!is_hit) << index;
            }
            self.misses.extend(ones(missed).map(|index| Miss {
                key: keys[index],
                set_index: set_indexes[index],
                index: (first + index) as u32,
                hash: 0,
                candidate: NONE,
            }));
        }
        self.token_count = token_count as usize;
    }

    /// Appends the ids in the answers.
    #[inline(always)]
    pub(super) fn write_ids(&self, piece_count: usize, ids: &mut Vec<u32>) {
        // An inline answer is copied whole, and the next one overwrites what was too much.
        const WHOLE: usize = size_of::<Answer>() / size_of::<u32>();
        let mut at = ids.len();
        ids.resize(at + self.token_count + WHOLE, 0);
        let out = &mut ids[..];
        for answer in &self.answers[..piece_count] {
            if answer.is_inline() {
                out[at..at + WHOLE].copy_from_slice(bytemuck::cast_ref::<_, [u32; WHOLE]>(answer));
            } else {
                out[at..at + answer.count as usize].copy_from_slice(self.long.ids_of(answer));
            }
            at += answer.count as usize;
        }
        ids.truncate(at);
    }
}
