//! From pieces to ids, a batch at a time.
//!
//! Each stage runs over the whole batch before the next begins, so that its waits for memory
//! overlap and its loop has no branch that depends on the text: find each piece's place in the
//! cache, read the answers, look the misses up elsewhere, merge what is left, write the ids.

use crate::cache::{Answer, Key, LongCache, ShortCache};
use crate::hardware::with_best_instructions;
use crate::merge::{Lane, LongMerger, spell};
use crate::tables::Tables;

/// Pieces in a batch. A `u8` indexes them, which needs no bounds check.
const BATCH: usize = 256;

/// Pieces that merge side by side.
const LANES: usize = 8;

/// Symbols for which room is kept after a long piece.
const KEPT_SYMBOLS: usize = 1 << 16;

/// One thread's caches and buffers for one model.
pub(crate) struct Workspace {
    short: ShortCache,
    long: LongCache,
    keys: [Key; BATCH],
    set_indexes: [u32; BATCH],
    answers: [Answer; BATCH],
    /// The pieces that still lack an answer.
    pending: [u8; BATCH],
    lanes: [Lane; LANES],
    long_merger: LongMerger,
    symbols: Vec<u32>,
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
        let (tables, workspace) = (*self.tables, &mut *self.workspace);
        with_best_instructions(
            #[inline(always)]
            || {
                let mut token_count = 0;
                for first in (0..bounds.len().saturating_sub(1)).step_by(BATCH) {
                    let batch =
                        Batch { text, bounds: &bounds[first..bounds.len().min(first + BATCH + 1)] };
                    let batch_tokens = workspace.answer(&tables, batch);
                    if let Some(ids) = &mut ids {
                        workspace.write_ids(batch.len(), batch_tokens, ids);
                    }
                    workspace.short.grow_if_crowded();
                    workspace.long.clear_if_full();
                    token_count += batch_tokens;
                }
                token_count
            },
        )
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
        (self.bounds.len() - 1).min(BATCH)
    }

    #[inline(always)]
    fn piece(self, index: usize) -> &'a [u8] {
        &self.text[self.bounds[index]..self.bounds[index + 1]]
    }
}

impl Workspace {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            short: ShortCache::new(),
            long: LongCache::new(),
            keys: [Key::default(); BATCH],
            set_indexes: [0; BATCH],
            answers: [Answer::default(); BATCH],
            pending: [0; BATCH],
            lanes: Default::default(),
            long_merger: LongMerger::default(),
            symbols: Vec::new(),
        })
    }

    /// Fills `answers`, and returns their number of tokens.
    #[inline(always)]
    fn answer(&mut self, tables: &Tables, batch: Batch) -> usize {
        let missed = self.read_cache(batch);
        let unknown = self.look_up(tables, batch, missed);
        for first in (0..unknown).step_by(LANES) {
            self.merge(tables, batch, first..unknown.min(first + LANES));
        }
        self.answers[..batch.len()].iter().map(|answer| answer.count as usize).sum()
    }

    /// Answers what the short cache used last. Returns how many pieces are pending.
    #[inline(always)]
    fn read_cache(&mut self, batch: Batch) -> usize {
        let cache = self.short.reader();
        for index in 0..batch.len() {
            let key = Key::new(batch.text, batch.bounds[index], batch.bounds[index + 1]);
            self.keys[index] = key;
            self.set_indexes[index] = cache.locate(key);
        }
        let mut pending = 0;
        for index in 0..batch.len() {
            let entry = cache.first(self.set_indexes[index]);
            self.answers[index] = entry.answer;
            self.pending[pending % BATCH] = index as u8;
            pending += usize::from(entry.key != self.keys[index]);
        }
        pending
    }

    /// Answers what needs no merging. Returns how many pieces are still pending.
    #[inline(always)]
    fn look_up(&mut self, tables: &Tables, batch: Batch, missed: usize) -> usize {
        let mut pending = 0;
        for position in 0..missed {
            let index = usize::from(self.pending[position]);
            let piece = batch.piece(index);
            let cached = self.short.second(self.keys[index], self.set_indexes[index]);
            if let Some(answer) = cached.or_else(|| self.long.get(piece)) {
                self.answers[index] = answer;
            } else if let Some(id) = tables.whole_piece(piece) {
                self.remember(batch, index, Answer::single(id));
            } else {
                self.pending[pending] = index as u8;
                pending += 1;
            }
        }
        pending
    }

    /// Merges up to [`LANES`] of the pending pieces.
    #[inline(always)]
    fn merge(&mut self, tables: &Tables, batch: Batch, positions: std::ops::Range<usize>) {
        let mut pieces = [0; LANES];
        let mut loaded = 0;
        for position in positions {
            let index = usize::from(self.pending[position]);
            if !self.lanes[loaded].load_bytes(tables, batch.piece(index)) {
                spell(tables, batch.piece(index), &mut self.symbols);
                if self.symbols.len() > Lane::CAPACITY {
                    self.merge_long(tables, batch, index);
                    continue;
                }
                self.lanes[loaded].load(tables, &self.symbols);
            }
            pieces[loaded] = index;
            loaded += 1;
        }

        let mut busy: u32 = (1 << loaded) - 1;
        while busy != 0 {
            let mut round = busy;
            while round != 0 {
                let lane = round.trailing_zeros() as usize % LANES;
                round &= round - 1;
                if !self.lanes[lane].step(tables) {
                    busy ^= 1 << lane;
                }
            }
        }

        for (lane, &index) in pieces[..loaded].iter().enumerate() {
            let start = self.long.ids.len();
            self.long.ids.extend(self.lanes[lane].tokens().map(|(_, id)| id));
            let answer = self.long.answer_from(start);
            self.remember(batch, index, answer);
        }
    }

    /// Merges the piece whose symbols are in `symbols`.
    #[inline(always)]
    fn merge_long(&mut self, tables: &Tables, batch: Batch, index: usize) {
        let start = self.long.ids.len();
        self.long_merger.merge(tables, &self.symbols, &mut self.long.ids);
        let answer = self.long.answer_from(start);
        self.remember(batch, index, answer);
        if self.symbols.len() > KEPT_SYMBOLS {
            (self.symbols, self.long_merger) = Default::default();
        }
    }

    #[inline(always)]
    fn remember(&mut self, batch: Batch, index: usize, answer: Answer) {
        self.answers[index] = answer;
        if !self.short.insert(self.keys[index], self.set_indexes[index], answer) {
            self.long.insert(batch.piece(index), answer);
        }
    }

    #[inline(always)]
    fn write_ids(&self, piece_count: usize, token_count: usize, ids: &mut Vec<u32>) {
        // An inline answer is copied whole, and the next one overwrites what was too much.
        const WHOLE: usize = size_of::<Answer>() / size_of::<u32>();
        let mut at = ids.len();
        ids.resize(at + token_count + WHOLE, 0);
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
