//! The misses whose tokens have to be worked out.

use super::{Batch, Miss, Workspace};
use crate::bpe::Normalizer;
use crate::merge::{Lane, spell};
use crate::tables::{Method, Tables};
use crate::trie::wordpiece;

/// Pieces that share a lattice.
const WORDS_TOGETHER: usize = 32;

/// Symbols or bytes for which room is kept after a long piece.
const KEPT_SYMBOLS: usize = 1 << 16;

impl Workspace {
    /// Answers all the misses that are left, by BPE.
    #[inline(always)]
    pub(super) fn merge(&mut self, tables: &Tables, batch: Batch) {
        let mut misses = std::mem::take(&mut self.misses);
        for group in misses.chunks(Lane::TOGETHER) {
            let mut in_lanes = [&group[0]; Lane::TOGETHER];
            let mut loaded = 0;
            for miss in group {
                if !self.lanes[loaded].load_ascii(tables, batch.piece(miss)) {
                    spell(tables, &batch.text[batch.range(miss)], &mut self.symbols);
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
                self.finish(batch, miss, start);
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
        self.finish(batch, miss, start);
        if self.symbols.len() > KEPT_SYMBOLS {
            (self.symbols, self.long_merger) = Default::default();
        }
    }

    /// Answers all the misses that are left, by WordPiece or Unigram.
    #[inline(always)]
    pub(super) fn divide(
        &mut self,
        tables: &Tables,
        normalizer: Option<&Normalizer>,
        batch: Batch,
    ) {
        let mut misses = std::mem::take(&mut self.misses);
        for group in misses.chunks(WORDS_TOGETHER) {
            let mut places = [const { 0..0 }; WORDS_TOGETHER];
            for (miss, place) in group.iter().zip(&mut places) {
                let mut text = &batch.text[batch.range(miss)];
                if let Some(normalize) = normalizer {
                    self.normalized.clear();
                    normalize(text, &mut self.normalized);
                    text = &self.normalized;
                }
                if let Method::WordPiece { continuing_root, max_word_chars } = tables.method {
                    let (start, ids) = (self.long.ids.len(), &mut self.long.ids);
                    for word in text.split_ascii_whitespace() {
                        wordpiece::divide(tables, word, continuing_root, max_word_chars, ids);
                    }
                    self.finish(batch, miss, start);
                } else {
                    *place = self.lattice.add(text);
                }
            }
            if tables.method == Method::Unigram {
                self.lattice.solve(tables);
                for (miss, place) in group.iter().zip(places) {
                    let start = self.long.ids.len();
                    self.lattice.write(tables, place, &mut self.long.ids);
                    self.finish(batch, miss, start);
                }
                self.lattice.clear();
            }
        }
        misses.clear();
        self.misses = misses;
        if self.normalized.capacity() > KEPT_SYMBOLS {
            self.normalized = String::new();
        }
    }

    /// Answers a miss with the ids that the long cache has been given since `start`.
    #[inline(always)]
    fn finish(&mut self, batch: Batch, miss: &Miss, start: usize) {
        let answer = self.long.answer_from(start);
        self.remember(batch, miss, answer);
        self.record(miss, answer);
    }
}
