//! Unigram: of all the ways to spell a word in tokens, the one with the highest score.
//!
//! Each step down the trie waits for memory. So the walks from many places, in several words,
//! advance together a character at a time, and the best paths are chosen afterwards from the
//! tokens that they met.

use std::ops::Range;

use omnitok_error::interrupt;

use crate::hardware::{ones, prefetch};
use crate::model::NONE;
use crate::tables::{Pair, Tables};

/// How much worse than the worst token an unknown character scores, as in SentencePiece.
const UNKNOWN_PENALTY: f64 = 10.0;

/// Walks that advance together.
const WALKS: usize = 64;

/// Characters for which room is kept after a long word.
const KEPT_CHARS: usize = 1 << 16;

/// The scores by id, and last that of an unknown character.
pub fn with_unknown_score(scores: &[f64]) -> Vec<f64> {
    let worst = scores.iter().copied().fold(f64::INFINITY, f64::min);
    scores.iter().copied().chain([worst - UNKNOWN_PENALTY]).collect()
}

/// The best way found to reach a place: its score, and its last token.
#[derive(Clone, Copy)]
struct Path {
    score: f64,
    id: u32,
    char_count: u32,
}

/// Buffers that are reused from one word to the next.
#[derive(Default)]
pub struct Lattice {
    /// The words, each followed by a [`NONE`], which no walk passes.
    chars: Vec<u32>,
    /// By the number of characters that they spell.
    paths: Vec<Path>,
    /// For each number of characters less one, the node that each walk reached with them.
    nodes: Vec<[u32; WALKS]>,
}

impl Lattice {
    /// Adds text in which each space starts a word. Returns where it lies.
    #[inline(always)]
    pub fn add(&mut self, text: &str) -> Range<usize> {
        let start = self.chars.len();
        for (at, c) in text.char_indices() {
            if c == ' ' && at > 0 {
                self.chars.push(NONE);
            }
            self.chars.push(c.into());
        }
        self.chars.push(NONE);
        start..self.chars.len()
    }

    /// Finds the best path through each word.
    #[inline(always)]
    pub fn solve(&mut self, tables: &Tables) {
        let len = self.chars.len();
        let unreached = Path { score: f64::NEG_INFINITY, id: tables.unknown_id, char_count: 1 };
        self.paths.resize(len + 1, unreached);
        self.paths[0].score = 0.0;
        for first in (0..len).step_by(WALKS) {
            if first % KEPT_CHARS == KEPT_CHARS - WALKS && interrupt::check().is_err() {
                return;
            }
            let walk_count = WALKS.min(len - first);
            let depths = self.walk(tables, first, walk_count);
            for (walk, &depth) in depths[..walk_count].iter().enumerate() {
                match self.chars[first + walk] {
                    NONE => {
                        self.paths[first + walk + 1] = Path { score: 0.0, id: NONE, char_count: 1 }
                    }
                    _ => self.extend_paths(tables, first + walk, walk, depth),
                }
            }
        }
    }

    /// Appends the tokens of a text that was added and solved.
    #[inline(always)]
    pub fn write(&self, tables: &Tables, text: Range<usize>, ids: &mut Vec<u32>) {
        let (first, mut end, mut later_id) = (ids.len(), text.end, NONE);
        while end > text.start {
            let Path { id, char_count, .. } = self.paths[end];
            if id != NONE && (id != tables.unknown_id || id != later_id) {
                ids.push(id);
            }
            (end, later_id) = (end - char_count as usize, id);
        }
        ids[first..].reverse();
    }

    pub fn clear(&mut self) {
        if self.chars.len() > KEPT_CHARS {
            *self = Self::default();
        }
        self.chars.clear();
        self.paths.clear();
    }

    /// Walks the trie from each of some places. Returns how many steps each walk tried.
    #[inline(always)]
    fn walk(&mut self, tables: &Tables, first: usize, walk_count: usize) -> [usize; WALKS] {
        let mut depths = [0; WALKS];
        let mut pairs = [Pair::default(); WALKS];
        let (mut alive, mut depth) = (u64::MAX >> (WALKS - walk_count), 0);
        while alive != 0 {
            for walk in ones(alive) {
                let node = if depth == 0 { tables.root() } else { self.nodes[depth - 1][walk] };
                pairs[walk] = tables
                    .pair(node, self.chars.get(first + walk + depth).copied().unwrap_or(NONE));
            }
            for walk in ones(alive) {
                tables.locate(&mut pairs[walk]);
            }
            if self.nodes.len() == depth {
                self.nodes.push([NONE; WALKS]);
            }
            for walk in ones(alive) {
                let node = tables.result(pairs[walk]);
                prefetch(&tables.scores[node.min(tables.root()) as usize]);
                (self.nodes[depth][walk], depths[walk]) = (node, depth + 1);
                alive ^= u64::from(node == NONE) << walk;
            }
            depth += 1;
        }
        depths
    }

    /// Continues the best path to `start` by each token that starts there. Of equal paths the
    /// first one found stays.
    #[inline(always)]
    fn extend_paths(&mut self, tables: &Tables, start: usize, walk: usize, depth: usize) {
        let score_so_far = self.paths[start].score;
        for (nodes, char_count) in self.nodes[..depth].iter().zip(1..) {
            let node = nodes[walk];
            let is_token = node < tables.root();
            if is_token || char_count == 1 {
                let score = score_so_far + tables.scores[node.min(tables.root()) as usize];
                let id = if is_token { node } else { tables.unknown_id };
                let path = &mut self.paths[start + char_count as usize];
                if score > path.score {
                    *path = Path { score, id, char_count };
                }
            }
        }
    }
}
