//! Viterbi's algorithm: of all the ways to spell a text in tokens, it finds the one with the
//! highest score.
//!
//! Each step down the trie waits for memory. So walks from many places, in several texts, advance
//! together one character at a time. The best paths are chosen afterwards, from the tokens that the
//! walks found.

use std::hint::select_unpredictable;

use omnitok_error::interrupt;

use super::unigram::Scoring;
use crate::hardware::{ones, prefetch};
use crate::model::NONE;
use crate::tables::{Pair, Tables};

/// How many walks advance together.
const WALKS: usize = 64;

/// How many characters are solved between two checks for an interrupt. After a longer text, the
/// buffers are freed.
const MANY_CHARS: usize = 1 << 16;

/// The longest text for which [`Lattice::solve`] returns a correct lead.
pub const MAX_LEAD_CHARS: usize = 32;

/// The best way found to reach a place: its score, and its last token.
#[derive(Clone, Copy)]
struct Path {
    score: f64,
    id: u32,
    char_count: u32,
}

/// Texts that are solved in the order in which they were added.
#[derive(Default)]
pub struct Lattice {
    /// The texts, each followed by a [`NONE`], which no walk passes.
    chars: Vec<u32>,
    /// Where the next text starts.
    next: usize,
    /// How many places have been walked from. Only the results of the last [`WALKS`] are kept.
    walked: usize,
    /// `nodes[n][walk]` is the node that the walk reached after `n + 1` characters.
    nodes: Vec<[u32; WALKS]>,
    /// How many steps each walk could take.
    depths: Vec<usize>,
    /// The best path to each place in the current text, indexed by the number of characters before
    /// it.
    paths: Vec<Path>,
}

impl Lattice {
    #[inline(always)]
    pub fn add(&mut self, text: &str) {
        self.chars.reserve(text.len() + 1);
        self.chars.extend(text.chars().map(u32::from).chain([NONE]));
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        if self.chars.len() > MANY_CHARS {
            *self = Self::default();
        }
        self.chars.clear();
        (self.next, self.walked) = (0, 0);
    }

    /// Replaces `tokens` with the best tokens for the next text, and adds their scores to `sum`. An
    /// unknown character is written as its code point plus the number of ids.
    ///
    /// Returns the *lead*, which is the smallest margin by which the best path beat another at the
    /// end of any token. Returns `None` after an interrupt.
    #[inline(always)]
    pub fn solve<S: Scoring>(
        &mut self,
        tables: &Tables,
        sum: &mut f64,
        tokens: &mut Vec<u32>,
    ) -> Option<f64> {
        let chars = self.chars[self.next..].split(|&c| c == NONE).next().unwrap_or_default();
        let unknown = |c| Path { score: f64::NEG_INFINITY, id: tables.root() + c, char_count: 1 };
        self.paths.clear();
        self.paths.push(Path { score: *sum, id: NONE, char_count: 0 });
        self.paths.extend(chars.iter().map(unknown));

        let (len, mut reached) = (chars.len(), 0);
        let mut rivals = [f64::NEG_INFINITY; MAX_LEAD_CHARS];
        for start in 0..len {
            if self.next + start >= self.walked {
                if self.walked % MANY_CHARS == MANY_CHARS - WALKS {
                    interrupt::check().ok()?;
                }
                self.walk(tables);
            }
            let so_far = self.paths[start].score;
            if so_far.abs() > S::MAX_SUM {
                let ahead = self.paths[start..=reached.max(start)].iter_mut();
                ahead.for_each(|path| path.score = S::add(path.score, -so_far));
            }
            reached = reached.max(self.extend_paths::<S>(tables, start, &mut rivals));
        }
        self.next += len + 1;

        tokens.clear();
        let (mut end, mut lead) = (len, f64::INFINITY);
        while end > 0 {
            let Path { score, id, char_count } = self.paths[end];
            tokens.push(id);
            lead = lead.min(score - rivals[end % MAX_LEAD_CHARS]);
            end -= char_count as usize;
        }
        tokens.reverse();
        *sum = self.paths[len].score;
        Some(lead)
    }

    /// Walks the trie from each of the next places.
    #[inline(always)]
    fn walk(&mut self, tables: &Tables) {
        let chars = &self.chars[self.walked..];
        self.walked += WALKS;
        self.depths.resize(WALKS, 0);
        let mut pairs = [Pair::default(); WALKS];
        let (mut alive, mut depth) = (u64::MAX >> WALKS.saturating_sub(chars.len()), 0);
        while alive != 0 {
            for walk in ones(alive) {
                let node = if depth == 0 { tables.root() } else { self.nodes[depth - 1][walk] };
                pairs[walk] = tables.pair(node, chars[walk + depth]);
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
                (self.nodes[depth][walk], self.depths[walk]) = (node, depth);
                alive ^= u64::from(node == NONE) << walk;
            }
            depth += 1;
        }
    }

    /// Extends the best path to `start` with each token that starts there, and records the scores
    /// of the losing paths in `rivals`. Of two equal paths, the first stays. Returns the furthest
    /// place that it reached.
    #[inline(always)]
    fn extend_paths<S: Scoring>(
        &mut self,
        tables: &Tables,
        start: usize,
        rivals: &mut [f64; MAX_LEAD_CHARS],
    ) -> usize {
        let (so_far, root) = (self.paths[start].score, tables.root());
        let (walk, unknown) = ((self.next + start) % WALKS, root + self.chars[self.next + start]);
        let depth = self.depths[walk].max(1);
        for (nodes, char_count) in self.nodes[..depth].iter().zip(1..) {
            let (node, end) = (nodes[walk], start + char_count as usize);
            // The table has a score for each id, then one for an unknown character, and then one
            // that never wins.
            let place = node.min(root + u32::from(char_count > 1));
            let score = S::add(so_far, tables.scores[place as usize]);
            let id = select_unpredictable(node < root, node, unknown);
            let (path, rival) = (&mut self.paths[end], &mut rivals[end % MAX_LEAD_CHARS]);
            let wins = score > path.score;
            let loser = if score < path.score { score } else { path.score };
            *rival = if loser > *rival { loser } else { *rival };
            path.score = if wins { score } else { path.score };
            path.id = select_unpredictable(wins, id, path.id);
            path.char_count = select_unpredictable(wins, char_count, path.char_count);
        }
        start + depth
    }
}
