//! From pieces to ids, a batch at a time.
//!
//! Each stage runs over the whole batch before the next begins, so that its waits for memory
//! overlap: read the cache, look up the misses in it and in the tables (`lookup`), merge or divide
//! the pieces that remain (`tokenize`), and write the ids.
//!
//! Many loops here filter without a branch: they write each item to the end of a list, and
//! add 0 or 1 to its length.

mod lookup;
mod tokenize;

use std::ops::Range;

use omnitok_error::interrupt;

use crate::arena::Arena;
use crate::bpe::Normalizer;
use crate::cache::Cache;
use crate::hardware::with_best_instructions;
use crate::key::Key;
use crate::merge::{LongMerger, ShortMerger};
use crate::model::NONE;
use crate::packed::PackedIds;
use crate::tables::{Method, Tables};
use crate::tiling::Tiler;
use crate::trie::unigram::Unigram;

/// The most pieces in a batch. It is large enough that the memory loads of its few misses overlap.
const BATCH: usize = if cfg!(test) { 200 } else { 4096 };

/// A batch also ends once it has this many bytes, since the ids of its long pieces are kept until
/// then.
const BATCH_BYTES: usize = if cfg!(test) { 2000 } else { 256 << 10 };

/// One thread's cache and buffers for one model.
pub(crate) struct Workspace {
    cache: Cache,
    /// The ids of each piece of the batch.
    packed: Vec<PackedIds>,
    /// The indexes in the batch of the pieces that the first probe missed.
    misses: Vec<u32>,
    long_misses: Vec<u32>,
    uncached: Vec<Uncached>,
    /// The indexes in `uncached` of the pieces that are not one token.
    to_merge: Vec<u32>,
    narrow_merger: ShortMerger<16>,
    wide_merger: ShortMerger<64>,
    long_merger: LongMerger,
    symbols: Vec<u32>,
    unigram: Unigram,
    tiler: Tiler,
    normalized: String,
}

/// A piece that the cache does not have.
#[derive(Clone, Copy, Default)]
struct Uncached {
    key: Key,
    /// Its first index in the batch.
    index: u32,
    /// Its offset in the arena, if it is long.
    offset: u32,
    ids: PackedIds,
}

/// Encodes pieces for as long as one thread holds a workspace.
///
/// Its methods take `bounds`, which are ascending byte offsets into `text`. Each two adjacent
/// offsets enclose a piece, which is not empty and is smaller than 4 GiB. An interrupt cuts a long
/// piece short, so the caller must check for one before it uses a result.
pub struct Encoder<'a> {
    pub(crate) tables: &'a Tables<'a>,
    pub(crate) normalizer: Option<&'a Normalizer>,
    pub(crate) workspace: &'a mut Workspace,
}

impl Encoder<'_> {
    /// How many tokens the pieces have.
    pub fn count(&mut self, text: &str, bounds: &[usize]) -> usize {
        self.run(text, bounds, None, None)
    }

    /// Appends the pieces' ids.
    pub fn encode(&mut self, text: &str, bounds: &[usize], ids: &mut Vec<u32>) {
        self.run(text, bounds, Some(ids), None);
    }

    /// Appends the pieces' ids, and how many tokens each piece has.
    pub fn encode_by_piece(
        &mut self,
        text: &str,
        bounds: &[usize],
        ids: &mut Vec<u32>,
        counts: &mut Vec<usize>,
    ) {
        self.run(text, bounds, Some(ids), Some(counts));
    }

    /// Appends the ids of a Unigram model for a text of any length, which is not split into pieces.
    pub fn encode_whole(&mut self, text: &str, ids: &mut Vec<u32>) {
        with_best_instructions(
            #[inline(always)]
            || self.workspace.unigram.encode(self.tables, text, &[0, text.len()], ids),
        );
        ids.pop_if(|id| *id == NONE);
    }

    fn run(
        &mut self,
        text: &str,
        bounds: &[usize],
        mut ids: Option<&mut Vec<u32>>,
        mut counts: Option<&mut Vec<usize>>,
    ) -> usize {
        /// Compiles a stage apart from the others, so that it has the registers to itself.
        macro_rules! stage {
            ($work:expr) => {
                with_best_instructions(
                    #[inline(always)]
                    || $work,
                )
            };
        }
        let (tables, workspace) = (self.tables, &mut *self.workspace);
        let mut token_count = 0;
        let mut rest = bounds;
        while rest.len() > 1 {
            let batch = Batch::first(text, rest);
            rest = &rest[batch.len()..];
            let (text, len) = (text.as_bytes(), batch.len());
            let Workspace { cache, packed, misses, .. } = workspace;
            misses.clear();
            cache.read(text, batch.bounds, packed, misses);
            if !misses.is_empty() && stage!(workspace.search_cache(tables, batch)) {
                if let Method::MergeBytes | Method::MergeChars = tables.method {
                    stage!(workspace.look_up(tables, batch));
                    stage!(workspace.merge(tables, batch));
                } else {
                    stage!(workspace.divide(tables, self.normalizer, batch));
                }
                stage!(workspace.resolve());
            }
            let (arena, packed) = (&mut workspace.cache.arena, &workspace.packed);
            let found = stage!(arena.count(&packed[..len]));
            if let Some(counts) = &mut counts {
                counts.extend(packed[..len].chunks(1).map(|piece| arena.count(piece)));
            }
            if let Some(ids) = &mut ids {
                if ids.is_empty()
                    && rest.len() == 1
                    && let Some(own) = arena.take_spill(&packed[..len])
                {
                    **ids = own;
                } else {
                    stage!(arena.write(packed, len, found, ids));
                }
            }
            token_count += found;
            workspace.cache.make_room();
            if batch.is_long() && interrupt::check().is_err() {
                // The incomplete ids of an interrupted piece may be in the cache.
                workspace.cache.forget();
                break;
            }
        }
        token_count
    }
}

#[derive(Clone, Copy)]
struct Batch<'a> {
    text: &'a str,
    bounds: &'a [usize],
}

impl<'a> Batch<'a> {
    /// Takes the first batch from `bounds`, which must hold at least one piece.
    #[inline(always)]
    fn first(text: &'a str, bounds: &'a [usize]) -> Self {
        let (mut len, limit) = (BATCH.min(bounds.len() - 1), bounds[0] + BATCH_BYTES);
        if bounds[len] > limit {
            len = bounds[..len].partition_point(|&start| start < limit);
        }
        Self { text, bounds: &bounds[..=len] }
    }

    #[inline(always)]
    fn len(self) -> usize {
        self.bounds.len() - 1
    }

    /// Whether the batch can take long enough to be worth a check for an interrupt.
    #[inline(always)]
    fn is_long(self) -> bool {
        self.bounds[self.len()] - self.bounds[0] > 1024
    }

    #[inline(always)]
    fn piece(self, index: u32) -> &'a str {
        &self.text[self.range(index)]
    }

    #[inline(always)]
    fn range(self, index: u32) -> Range<usize> {
        self.bounds[index as usize]..self.bounds[index as usize + 1]
    }
}

impl Workspace {
    pub fn new() -> Option<Box<Self>> {
        Some(Box::new(Self {
            cache: Cache::new()?,
            packed: vec![PackedIds::default(); BATCH + Arena::SLACK],
            misses: Vec::new(),
            long_misses: Vec::new(),
            uncached: Vec::new(),
            to_merge: Vec::new(),
            narrow_merger: ShortMerger::default(),
            wide_merger: ShortMerger::default(),
            long_merger: LongMerger::default(),
            symbols: Vec::new(),
            unigram: Unigram::default(),
            tiler: Tiler::default(),
            normalized: String::new(),
        }))
    }
}
