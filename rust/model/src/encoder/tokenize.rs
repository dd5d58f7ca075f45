//! Tokenizes the pieces that are not cached, by BPE, WordPiece or Unigram.

use super::{Batch, Uncached, Workspace};
use crate::arena::Arena;
use crate::bpe::Normalizer;
use crate::merge::{ShortMerger, initial_symbols};
use crate::tables::{Method, Tables};
use crate::trie::wordpiece;

/// Pieces that share a lattice.
const WORDS_TOGETHER: usize = 32;

/// Symbols or bytes for which room is kept after a long piece.
const KEPT_SYMBOLS: usize = 1 << 16;

impl Workspace {
    /// Tokenizes the pieces in `to_merge` by BPE.
    #[inline(always)]
    pub(super) fn merge(&mut self, tables: &Tables, batch: Batch) {
        let Self { cache, uncached, symbols, narrow_merger, wide_merger, .. } = self;
        // A copy of its own spares the compiler reloading each field after each store.
        let tables = &{ *tables };
        let last = self.to_merge.last().copied();
        for &number in &self.to_merge {
            let piece = batch.piece(uncached[number as usize].index);
            if !narrow_merger.add_ascii(tables, piece.as_bytes(), number) {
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
        for group in self.uncached.chunks_mut(WORDS_TOGETHER) {
            let mut places = [const { 0..0 }; WORDS_TOGETHER];
            for (miss, place) in group.iter_mut().zip(&mut places) {
                let mut text = batch.piece(miss.index);
                if let Some(normalize) = normalizer {
                    self.normalized.clear();
                    normalize(text, &mut self.normalized);
                    text = &self.normalized;
                }
                if let Method::WordPiece { continuing_root, max_word_chars } = tables.method {
                    ids.clear();
                    for word in text.split_ascii_whitespace() {
                        wordpiece::divide(tables, word, continuing_root, max_word_chars, ids);
                    }
                    miss.ids = arena.add(ids.iter().copied());
                } else if tables.method == Method::Tiling {
                    ids.clear();
                    self.tiler.tile(tables, text.as_bytes(), ids);
                    miss.ids = arena.add(ids.iter().copied());
                } else {
                    *place = self.lattice.add(text);
                }
            }
            if tables.method == Method::Unigram {
                self.lattice.solve(tables);
                for (miss, place) in group.iter_mut().zip(places) {
                    ids.clear();
                    self.lattice.write(tables, place, ids);
                    miss.ids = arena.add(ids.iter().copied());
                }
                self.lattice.clear();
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
        uncached[state.label as usize].ids = arena.add(state.tokens().map(|(_, id)| id));
    }
}
