//! From pieces to ids, a batch at a time.
//!
//! Each stage runs over the whole batch before the next begins, so that its waits for memory
//! overlap: read the cache (`hits`), look the rest up in the tables (`lookup`), work out what is
//! still unknown (`solve`), and write the ids.

mod hits;
mod lookup;
mod solve;

use crate::bpe::Normalizer;
use crate::cache::{Answer, Key, LongCache, ShortCache};
use crate::hardware::with_best_instructions;
use crate::merge::{Lane, LongMerger};
use crate::tables::{Method, Tables};
use crate::trie::Lattice;

/// Pieces in a batch: enough that its few misses can wait for memory together.
const BATCH: usize = if cfg!(test) { 200 } else { 2048 };

/// Pieces that read the cache together: few enough that their lines stay in the first level.
const GROUP: usize = 64;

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
    lattice: Lattice,
    normalized: String,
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
    pub(crate) normalizer: Option<&'a Normalizer>,
    pub(crate) workspace: &'a mut Workspace,
}

impl Encoder<'_> {
    /// The most bytes that the pieces of one call may span: their ids are numbered in 32 bits.
    pub const MAX_SPAN_BYTES: usize = 1 << 31;

    /// How many tokens the pieces have.
    pub fn count(&mut self, text: &str, bounds: &[usize]) -> usize {
        self.run(text, bounds, None)
    }

    /// Appends the pieces' ids.
    pub fn encode(&mut self, text: &str, bounds: &[usize], ids: &mut Vec<u32>) {
        self.run(text, bounds, Some(ids));
    }

    fn run(&mut self, text: &str, bounds: &[usize], mut ids: Option<&mut Vec<u32>>) -> usize {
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
        for first in (0..bounds.len().saturating_sub(1)).step_by(BATCH) {
            let batch = Batch { text, bounds: &bounds[first..bounds.len().min(first + BATCH + 1)] };
            match ids {
                Some(_) => stage!(workspace.read_cache::<true>(batch)),
                None => stage!(workspace.read_cache::<false>(batch)),
            }
            if !workspace.misses.is_empty() {
                stage!(workspace.look_up(tables, batch));
                match tables.method {
                    Method::MergeBytes | Method::MergeChars => {
                        stage!(workspace.merge(tables, batch))
                    }
                    _ => stage!(workspace.divide(tables, self.normalizer, batch)),
                }
                workspace.short.grow_if_crowded();
            }
            if let Some(ids) = &mut ids {
                workspace.write_ids(batch.len(), ids);
            }
            workspace.long.clear_if_full();
            token_count += workspace.token_count;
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
    #[inline(always)]
    fn len(self) -> usize {
        self.bounds.len() - 1
    }

    #[inline(always)]
    fn piece(self, miss: &Miss) -> &'a [u8] {
        &self.text.as_bytes()[self.range(miss)]
    }

    #[inline(always)]
    fn range(self, miss: &Miss) -> std::ops::Range<usize> {
        self.bounds[miss.index as usize]..self.bounds[miss.index as usize + 1]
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
            lattice: Lattice::default(),
            normalized: String::new(),
        })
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
}
