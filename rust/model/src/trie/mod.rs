//! WordPiece and Unigram. Both ask which tokens start at a place in a word, which a trie answers.
//!
//! The trie is stored in the pair table, where a node and a character "merge" into the next node. A
//! node that spells a token is numbered with that token's id. The root and the other nodes are
//! numbered after all the ids.

mod lattice;
mod segments;
pub mod unigram;
pub mod wordpiece;

use crate::compile::{pair_table, token_bounds};
use crate::key::Entry;
use crate::model::{Error, MAX_TOKENS, Model, NONE};
use crate::perfect_hash;
use crate::tables::{Compiled, Method, Tables};

/// How much worse than the worst token an unknown character scores in `tokenizers`.
const UNKNOWN_PENALTY: f64 = 10.0;

/// A node, a character, and the node that it leads to.
type Edge = (u32, u32, u32);

/// A vocabulary whose words are divided without merging.
#[derive(Debug, Clone)]
pub struct TrieModel {
    /// Each token, by id. An empty entry is a gap in the numbering.
    pub tokens: Vec<String>,
    /// The token for text that no other token spells.
    pub unknown_id: u32,
    /// How a word is divided.
    pub division: Division,
}

/// The ways to divide a word, each as `tokenizers` does it.
#[derive(Debug, Clone)]
pub enum Division {
    /// The longest token first. A word that cannot be finished so is unknown as a whole.
    WordPiece {
        /// The prefix of the tokens that continue a word, such as `##`.
        prefix: String,
        /// A longer word is unknown.
        max_word_chars: u32,
    },
    /// The tokens whose scores have the highest sum. A run of unknown characters is one token.
    Unigram {
        /// Each token's score, by id.
        scores: Vec<f64>,
    },
}

impl TrieModel {
    /// Checks the model and builds its tables.
    pub fn compile(&self) -> Result<Compiled, Error> {
        if self.unknown_id as usize >= self.tokens.len() {
            return Err(Error::BadFallback(self.unknown_id));
        }
        let trie = Trie {
            tokens: &self.tokens,
            spelled: self.tokens.iter().map(String::as_str).zip(0..).collect(),
            byte_ids: [NONE; _],
            unknown_id: self.unknown_id,
        };
        match &self.division {
            Division::WordPiece { prefix, max_word_chars } => {
                let (edges, root) = (trie.edges()?, self.tokens.len() as u32);
                let follow = |node, c: char| {
                    edges
                        .iter()
                        .find(|edge| (edge.0, edge.1) == (node, c.into()))
                        .map(|edge| edge.2)
                };
                let continuing_root = prefix.chars().try_fold(root, follow).unwrap_or(NONE);
                let method = Method::WordPiece { continuing_root, max_word_chars: *max_word_chars };
                trie.compile(&edges, method, &[], &[])
            }
            Division::Unigram { scores } => {
                let worst = scores.iter().copied().fold(f64::INFINITY, f64::min);
                trie.compile_unigram(scores.clone(), worst - UNKNOWN_PENALTY, true)
            }
        }
    }
}

impl Model {
    /// Builds the tables of SentencePiece's Unigram model over these tokens, and ignores the
    /// merges. A token of more than `max_chars` characters is never produced.
    pub fn compile_unigram(
        &self,
        scores: &[f32],
        unknown_score: f32,
        max_chars: usize,
    ) -> Result<Compiled, Error> {
        let ids = self.ids()?;
        let texts = ids.iter().filter_map(|(token, &id)| Some((str::from_utf8(token).ok()?, id)));
        let spelled = texts.filter(|(text, _)| text.chars().count() <= max_chars).collect();
        let (byte_ids, unknown_id) = self.fallbacks(&ids);
        let scores = scores.iter().copied().map(f64::from).collect();
        let trie = Trie { tokens: &self.tokens, spelled, byte_ids, unknown_id };
        trie.compile_unigram(scores, unknown_score.into(), false)
    }
}

/// A vocabulary that is being compiled into tables.
struct Trie<'a, T> {
    tokens: &'a [T],
    /// The tokens that text can spell, with their ids.
    spelled: Vec<(&'a str, u32)>,
    byte_ids: [u32; 256],
    unknown_id: u32,
}

impl<T: AsRef<[u8]>> Trie<'_, T> {
    fn compile_unigram(
        &self,
        mut scores: Vec<f64>,
        unknown_score: f64,
        by_word: bool,
    ) -> Result<Compiled, Error> {
        if scores.len() != self.tokens.len() {
            return Err(Error::BadScores { scores: scores.len(), tokens: self.tokens.len() });
        }
        let widest = scores.iter().fold(unknown_score.abs(), |most, score| most.max(score.abs()));
        scores.extend([unknown_score, f64::NEG_INFINITY]);
        let method = Method::Unigram { by_word, widest_score: (widest as f32).next_up() };
        let neighbours = segments::neighbours(self.spelled.iter().map(|&(token, _)| token));
        self.compile(&self.edges()?, method, &scores, &neighbours)
    }

    fn compile(
        &self,
        edges: &[Edge],
        method: Method,
        scores: &[f64],
        neighbours: &[u64],
    ) -> Result<Compiled, Error> {
        let pairs = pair_table(|| edges.iter().copied())?;
        let no_pieces = perfect_hash::build(Entry::default(), |_| Vec::new())?;
        let tables = Tables {
            method,
            token_bounds: &token_bounds(self.tokens)?,
            token_bytes: &self.tokens.iter().map(T::as_ref).collect::<Vec<_>>().concat(),
            pieces: no_pieces.view(),
            pairs: pairs.view(),
            ranks: &[],
            scores,
            neighbours,
            byte_ids: &self.byte_ids,
            ascii_ids: &[NONE; _],
            byte_pairs: &[NONE; _],
            whole_chars: &[],
            unknown_id: self.unknown_id,
        };
        Ok(tables.write())
    }

    /// Lists the trie's edges. It takes the tokens in sorted order, so each token comes before the
    /// tokens that start with it, and only the path to the previous token has to be remembered.
    fn edges(&self) -> Result<Vec<Edge>, Error> {
        let first_bytes = |token: &str| {
            u64::from_be_bytes(std::array::from_fn(|at| *token.as_bytes().get(at).unwrap_or(&0)))
        };
        let spelled = self.spelled.iter().filter(|(token, _)| !token.is_empty());
        // The first eight bytes decide most comparisons without a look at the token.
        let mut sorted: Vec<_> =
            spelled.map(|&(token, id)| (first_bytes(token), token, id)).collect();
        sorted.sort_unstable();

        let root = self.tokens.len() as u32;
        let (mut edges, mut path, mut last_node) = (Vec::new(), Vec::<(char, u32)>::new(), root);
        for (_, token, id) in sorted {
            let shared = token.chars().zip(&path).take_while(|(c, step)| *c == step.0).count();
            path.truncate(shared);
            let mut rest = token.chars().skip(shared).peekable();
            if rest.peek().is_none() {
                return Err(Error::RepeatedToken(path[shared - 1].1, id));
            }
            while let Some(c) = rest.next() {
                last_node += u32::from(rest.peek().is_some());
                let node = if rest.peek().is_some() { last_node } else { id };
                edges.push((path.last().map_or(root, |step| step.1), c.into(), node));
                path.push((c, node));
            }
            if last_node as usize >= MAX_TOKENS {
                return Err(Error::TooLarge);
            }
        }
        Ok(edges)
    }
}

/// The token that is exactly `text`.
pub fn find(tables: &Tables, text: &str) -> Option<u32> {
    let node = text.chars().fold(tables.root(), |node, c| tables.merged(node, c.into()));
    (node < tables.root()).then_some(node)
}
