//! From pieces to ids, a batch at a time.
//!
//! Each stage runs over the whole batch before the next begins, so that its waits for memory
//! overlap and its loop has no branch that depends on the text: find each piece's place in the
//! cache, read the answers, look the misses up elsewhere, merge what is left, write the ids.

use std::hint::select_unpredictable;

use crate::cache::{Answer, Key, LongCache, ShortCache};
use crate::hardware::{ones, prefetch, with_best_instructions};
use crate::hash::hash_bytes;
use crate::merge::{Lane, LongMerger, spell};
use crate::model::NONE;
use crate::tables::Tables;

/// Pieces in a batch: enough that its few misses can wait for memory together.
const BATCH: usize = if cfg!(test) { 200 } else { 2048 };

/// Pieces that read the cache together: few enough that their lines stay in the first level.
const GROUP: usize = 64;

/// Symbols for which room is kept after a long piece.
const KEPT_SYMBOLS: usize = 1 << 16;

/// One thread's caches and buffers for one model.
pub(crate) struct Workspace {
    short: ShortCache,
    long: LongCache,
    answers: Vec<Answer>,
    /// The tokens in the answers so far.
    token_count: usize,
    /// The pieces that still lack an answer.
    misses: Vec<Miss>,
    keys: [Key; GROUP],
    set_indexes: [u32; GROUP],
    lanes: [Lane; Lane::TOGETHER],
    long_merger: LongMerger,
    symbols: Vec<u32>,
}

/// A piece that the short cache did not answer at once.
#[derive(Clone, Copy)]
struct Miss {
    key: Key,
    hash: u64,
    set_index: u32,
    /// The piece's place in the batch.
    index: u32,
    /// The one token that it may be.
    candidate: u32,
}

/// Encodes pieces for as long as one thread holds a workspace.
///
/// Its methods take `bounds`, ascending byte offsets into `text`: each two neighbours enclose a
/// piece, which is not empty. Together they span at most [`Encoder::MAX_SPAN_BYTES`].
pub struct Encoder<'a> {
    pub(crate) tables: &'a Tables<'a>,
    pub(crate) workspace: &'a mut Workspace,
}

impl Encoder<'_> {
    /// The most bytes that the pieces of one call may span: their ids are numbered in 32 bits.
    pub const MAX_SPAN_BYTES: usize = 1 << 31;

    /// How many tokens the pieces have.
    pub fn count(&mut self, text: &str, bounds: &[usize]) -> usize {
        self.run(text.as_bytes(), bounds, None)
    }

    /// Appends the pieces' ids.
    pub fn encode(&mut self, text: &str, bounds: &[usize], ids: &mut Vec<u32>) {
        self.run(text.as_bytes(), bounds, Some(ids));
    }

    fn run(&mut self, text: &[u8], bounds: &[usize], mut ids: Option<&mut Vec<u32>>) -> usize {
        let (tables, workspace) = (self.tables, &mut *self.workspace);
        let mut token_count = 0;
        for first in (0..bounds.len().saturating_sub(1)).step_by(BATCH) {
            let batch = Batch { text, bounds: &bounds[first..bounds.len().min(first + BATCH + 1)] };
            workspace.token_count = 0;
            // Each stage is compiled apart, so that it has the registers to itself.
            match ids {
                Some(_) => with_best_instructions(
                    #[inline(always)]
                    || workspace.read_cache::<true>(batch),
                ),
                None => with_best_instructions(
                    #[inline(always)]
                    || workspace.read_cache::<false>(batch),
                ),
            }
            if !workspace.misses.is_empty() {
                with_best_instructions(
                    #[inline(always)]
                    || workspace.look_up(tables, batch),
                );
                with_best_instructions(
                    #[inline(always)]
                    || workspace.merge(tables, batch),
                );
            }
            if let Some(ids) = &mut ids {
                workspace.write_ids(batch.len(), ids);
            }
            workspace.short.grow_if_crowded();
            workspace.long.clear_if_full();
            token_count += workspace.token_count;
        }
        token_count
    }
}

#[derive(Clone, Copy)]
struct Batch<'a> {
    text: &'a [u8],
    bounds: &'a [usize],
}

impl<'a> Batch<'a> {
    #[inline(always)]
    fn len(self) -> usize {
        self.bounds.len() - 1
    }

    #[inline(always)]
    fn piece(self, miss: &Miss) -> &'a [u8] {
        &self.text[self.bounds[miss.index as usize]..self.bounds[miss.index as usize + 1]]
    }
}

impl Workspace {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            short: ShortCache::new(),
            long: LongCache::new(),
            answers: vec![Answer::default(); BATCH],
            token_count: 0,
            misses: Vec::new(),
            keys: [Key::default(); GROUP],
            set_indexes: [0; GROUP],
            lanes: Default::default(),
            long_merger: LongMerger::default(),
            symbols: Vec::new(),
        })
    }

    /// Answers what the short cache used last, and lists the rest as misses.
    #[inline(always)]
    fn read_cache<const KEEP_ANSWERS: bool>(&mut self, batch: Batch) {
        let cache = self.short.reader();
        let mut token_count = 0;
        for first in (0..batch.len()).step_by(GROUP) {
            let len = GROUP.min(batch.len() - first);
            let (keys, set_indexes) = (&mut self.keys[..len], &mut self.set_indexes[..len]);
            let (answers, ends) =
                (&mut self.answers[first..][..len], &batch.bounds[first + 1..][..len]);
            let mut start = batch.bounds[first];
            for index in 0..len {
                keys[index] = Key::new(batch.text, start, ends[index]);
                set_indexes[index] = cache.locate(keys[index]);
                start = ends[index];
            }
            let mut missed: u64 = 0;
            for index in (0..len).rev() {
                let entry = cache.first(set_indexes[index]);
                let is_hit = entry.key == keys[index];
                if KEEP_ANSWERS {
                    answers[index] = entry.answer;
                }
                token_count += select_unpredictable(is_hit, entry.answer.count, 0);
                missed = missed * 2 + u64::from(!is_hit);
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

    /// Answers the misses that need no merging. Each pass prefetches what the next reads.
    #[inline(always)]
    fn look_up(&mut self, tables: &Tables, batch: Batch) {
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

    /// Answers all the misses that are left.
    #[inline(always)]
    fn merge(&mut self, tables: &Tables, batch: Batch) {
        let mut misses = std::mem::take(&mut self.misses);
        for group in misses.chunks(Lane::TOGETHER) {
            let mut in_lanes = [&group[0]; Lane::TOGETHER];
            let mut loaded = 0;
            for miss in group {
                if !self.lanes[loaded].load_ascii(tables, batch.piece(miss)) {
                    spell(tables, batch.piece(miss), &mut self.symbols);
                    if self.symbols.len() > Lane::CAPACITY {
                        self.merge_long(tables, batch, miss);
                        continue;
                    }
                    self.lanes[loaded].load(tables, &self.symbols);
                }
                in_lanes[loaded] = miss;
                loaded += 1;
            }
            Lane::run_together(&mut self.lanes[..loaded], tables);
            for (lane, miss) in in_lanes[..loaded].iter().enumerate() {
                let start = self.long.ids.len();
                self.long.ids.extend(self.lanes[lane].tokens().map(|(_, id)| id));
                self.finish_merge(batch, miss, start);
            }
        }
        misses.clear();
        self.misses = misses;
    }

    /// Merges the piece whose symbols are in `symbols`.
    #[inline(always)]
    fn merge_long(&mut self, tables: &Tables, batch: Batch, miss: &Miss) {
        let start = self.long.ids.len();
        self.long_merger.merge(tables, &self.symbols, &mut self.long.ids);
        self.finish_merge(batch, miss, start);
        if self.symbols.len() > KEPT_SYMBOLS {
            (self.symbols, self.long_merger) = Default::default();
        }
    }

    /// Answers a miss with the ids that the long cache has been given since `start`.
    #[inline(always)]
    fn finish_merge(&mut self, batch: Batch, miss: &Miss, start: usize) {
        let answer = self.long.answer_from(start);
        self.remember(batch, miss, answer);
        self.record(miss, answer);
    }

    #[inline(always)]
    fn remember(&mut self, batch: Batch, miss: &Miss, answer: Answer) -> Answer {
        if !self.short.insert(miss.key, miss.set_index, answer) {
            self.long.insert(batch.piece(miss), miss.hash, answer);
        }
        answer
    }

    #[inline(always)]
    fn record(&mut self, miss: &Miss, answer: Answer) {
        self.answers[miss.index as usize] = answer;
        self.token_count += answer.count as usize;
    }

    #[inline(always)]
    fn write_ids(&self, piece_count: usize, ids: &mut Vec<u32>) {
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
