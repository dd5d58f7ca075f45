//! Tokenizes the pieces that are not cached, by BPE, WordPiece or Unigram.

use super::{Batch, Uncached, Workspace};
use crate::arena::Arena;
use crate::bpe::Normalizer;
use crate::merge::{LongMerger, ShortMerger, initial_symbols};
use crate::model::NONE;
use crate::tables::{Method, Tables};
use crate::trie::wordpiece;

/// How many pieces are normalized together, and then solved together by Unigram.
const PIECES_TOGETHER: usize = 128;

/// A longer piece is usually a repeating run. Making all its symbols first would take longer than
/// merging them.
const HUGE_PIECE_BYTES: usize = if cfg!(test) { 100 } else { 16 << 10 };

/// After a piece with more symbols or bytes than this, its buffers are freed.
const KEPT_SYMBOLS: usize = 1 << 16;

impl Workspace {
    /// Tokenizes the pieces in `to_merge` by BPE.
    #[inline(always)]
    pub(super) fn merge(&mut self, tables: &Tables, batch: Batch) {
        let Self { cache, uncached, symbols, narrow_merger, wide_merger, .. } = self;
        // With a local copy, the compiler need not reload each field after each store.
        let tables = &{ *tables };
        let last = self.to_merge.last().copied();
        for &number in &self.to_merge {
            let piece = batch.piece(uncached[number as usize].index);
            if piece.len() > HUGE_PIECE_BYTES && tables.starts_from_every_byte() {
                let ids = self.long_merger.merge_bytes(tables, piece.as_bytes());
                uncached[number as usize].ids = cache.arena.add_vec(ids);
                if piece.len() > KEPT_SYMBOLS {
                    self.long_merger = LongMerger::default();
                }
            } else if !narrow_merger.add_ascii(tables, piece.as_bytes(), number) {
                initial_symbols(tables, piece, symbols);
                if !narrow_merger.add(tables, symbols, number)
                    && !wide_merger.add(tables, symbols, number)
                {
                    let ids = self.long_merger.merge(tables, symbols);
                    uncached[number as usize].ids = cache.arena.add_vec(ids);
                    if symbols.len() > KEPT_SYMBOLS {
                        (*symbols, self.long_merger) = Default::default();
                    }
                }
            }
            if narrow_merger.is_full() || Some(number) == last {
                finish(narrow_merger, tables, &mut cache.arena, uncached);
            }
            if wide_merger.is_full() || Some(number) == last {
                finish(wide_merger, tables, &mut cache.arena, uncached);
            }
        }
    }

    /// Tokenizes all the uncached pieces by WordPiece, Unigram or tiling.
    #[inline(always)]
    pub(super) fn divide(
        &mut self,
        tables: &Tables,
        normalizer: Option<&Normalizer>,
        batch: Batch,
    ) {
        let (arena, ids) = (&mut self.cache.arena, &mut self.symbols);
        for group in self.uncached.chunks_mut(PIECES_TOGETHER) {
            let mut bounds = [0; PIECES_TOGETHER + 1];
            self.normalized.clear();
            for (miss, end) in group.iter().zip(&mut bounds[1..]) {
                match normalizer {
                    Some(normalize) => normalize(batch.piece(miss.index), &mut self.normalized),
                    None => self.normalized.push_str(batch.piece(miss.index)),
                }
                *end = self.normalized.len();
            }
            let (text, bounds) = (&self.normalized, &bounds[..=group.len()]);
            if let Method::Unigram { .. } = tables.method {
                ids.clear();
                self.unigram.encode(tables, text, bounds, ids);
                for (miss, own) in group.iter_mut().zip(ids.split(|&id| id == NONE)) {
                    miss.ids = arena.add(own.iter().copied());
                }
                continue;
            }
            for (miss, both) in group.iter_mut().zip(bounds.windows(2)) {
                let piece = &text[both[0]..both[1]];
                ids.clear();
                if let Method::WordPiece { continuing_root, max_word_chars } = tables.method {
                    for word in piece.split_ascii_whitespace() {
                        wordpiece::divide(tables, word, continuing_root, max_word_chars, ids);
                    }
                } else {
                    self.tiler.tile(tables, piece.as_bytes(), ids);
                }
                miss.ids = arena.add(ids.iter().copied());
            }
        }
        if self.normalized.capacity().max(ids.capacity()) > KEPT_SYMBOLS {
            (self.normalized, *ids) = Default::default();
        }
    }
}

/// Merges the pieces that `merger` holds, and stores their ids.
#[inline(always)]
fn finish<const WIDTH: usize>(
    merger: &mut ShortMerger<WIDTH>,
    tables: &Tables,
    arena: &mut Arena,
    uncached: &mut [Uncached],
) {
    for state in merger.run(tables) {
        uncached[state.label as usize].ids = arena.add(state.tokens());
    }
}
