//! The new pieces whose tokens have to be worked out.

use super::{Batch, New, Workspace};
use crate::bpe::Normalizer;
use crate::merge::{Lanes, spell};
use crate::shelf::Shelf;
use crate::tables::{Method, Tables};
use crate::trie::wordpiece;

/// Pieces that share a lattice.
const WORDS_TOGETHER: usize = 32;

/// Symbols or bytes for which room is kept after a long piece.
const KEPT_SYMBOLS: usize = 1 << 16;

impl Workspace {
    /// Answers the unsolved pieces by BPE.
    #[inline(always)]
    pub(super) fn merge(&mut self, tables: &Tables, batch: Batch) {
        let Self { cache, news, symbols, narrow_lanes, wide_lanes, .. } = self;
        // A copy of its own spares the compiler reloading each field after each store.
        let tables = &{ *tables };
        let last = self.unsolved.last().copied();
        for &number in &self.unsolved {
            let piece = batch.piece(news[number as usize].index);
            if !narrow_lanes.add_ascii(tables, piece.as_bytes(), number) {
                spell(tables, piece, symbols);
                if !narrow_lanes.add(tables, symbols, number)
                    && !wide_lanes.add(tables, symbols, number)
                {
                    let ids = self.long_merger.merge(tables, symbols);
                    news[number as usize].answer = cache.shelf.add_vec(ids);
                    if symbols.len() > KEPT_SYMBOLS {
                        (*symbols, self.long_merger) = Default::default();
                    }
                }
            }
            if narrow_lanes.is_full() || Some(number) == last {
                finish(narrow_lanes, tables, &mut cache.shelf, news);
            }
            if wide_lanes.is_full() || Some(number) == last {
                finish(wide_lanes, tables, &mut cache.shelf, news);
            }
        }
    }

    /// Answers all the new pieces by WordPiece or Unigram.
    #[inline(always)]
    pub(super) fn divide(
        &mut self,
        tables: &Tables,
        normalizer: Option<&Normalizer>,
        batch: Batch,
    ) {
        let (shelf, ids) = (&mut self.cache.shelf, &mut self.symbols);
        for group in self.news.chunks_mut(WORDS_TOGETHER) {
            let mut places = [const { 0..0 }; WORDS_TOGETHER];
            for (new, place) in group.iter_mut().zip(&mut places) {
                let mut text = batch.piece(new.index);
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
                    new.answer = shelf.add(ids.iter().copied());
                } else {
                    *place = self.lattice.add(text);
                }
            }
            if tables.method == Method::Unigram {
                self.lattice.solve(tables);
                for (new, place) in group.iter_mut().zip(places) {
                    ids.clear();
                    self.lattice.write(tables, place, ids);
                    new.answer = shelf.add(ids.iter().copied());
                }
                self.lattice.clear();
            }
        }
        if self.normalized.capacity().max(ids.capacity()) > KEPT_SYMBOLS {
            (self.normalized, *ids) = Default::default();
        }
    }
}

/// Runs the lanes, and answers their pieces.
#[inline(always)]
fn finish<const WIDTH: usize>(
    lanes: &mut Lanes<WIDTH>,
    tables: &Tables,
    shelf: &mut Shelf,
    news: &mut [New],
) {
    for lane in lanes.run(tables) {
        news[lane.label as usize].answer = shelf.add(lane.tokens().map(|(_, id)| id));
    }
}
