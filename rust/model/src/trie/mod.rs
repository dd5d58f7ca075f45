//! WordPiece and Unigram. Both ask which tokens start at a place in a word, which a trie answers.
//!
//! The trie lies in the pair table: a node and a character "merge" into the next node. A node
//! that spells a token has its id for a number; the root and the other nodes come after them.

mod unigram;
pub mod wordpiece;

use foldhash::{HashMap, HashMapExt};

use crate::compile::{pair_table, token_bounds};
use crate::key::Entry;
use crate::model::{Error, MAX_TOKENS, NONE};
use crate::perfect_hash;
use crate::tables::{Compiled, Method, Tables};

pub use unigram::Lattice;

/// A vocabulary whose words are divided without merging.
#[derive(Debug, Clone)]
pub struct TrieModel {
    /// Each token, by id. An empty entry is a gap in the numbering.
    pub tokens: Vec<String>,
    /// The token for what no other spells.
    pub unknown_id: u32,
    /// How a word is divided.
    pub division: Division,
}

/// The ways to divide a word, each as `tokenizers` does it.
#[derive(Debug, Clone)]
pub enum Division {
    /// The longest token first. A word that cannot be finished so is unknown as a whole.
    WordPiece {
        /// What the tokens start with that continue a word, such as `##`.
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
        let token_bounds = token_bounds(&self.tokens)?;
        if self.unknown_id as usize >= self.tokens.len() {
            return Err(Error::BadFallback(self.unknown_id));
        }
        let edges = self.edges()?;
        let root = self.tokens.len() as u32;
        let (method, scores) = match &self.division {
            Division::WordPiece { prefix, max_word_chars } => {
                let follow = |node, c: char| edges.get(&(node, c.into())).copied();
                let continuing_root = prefix.chars().try_fold(root, follow).unwrap_or(NONE);
                (Method::WordPiece { continuing_root, max_word_chars: *max_word_chars }, Vec::new())
            }
            Division::Unigram { scores } if scores.len() == self.tokens.len() => {
                (Method::Unigram, unigram::with_unknown_score(scores))
            }
            Division::Unigram { scores } => {
                return Err(Error::BadScores { scores: scores.len(), tokens: self.tokens.len() });
            }
        };
        let pairs = pair_table(|| edges.iter().map(|(&(node, c), &next)| (node, c, next)))?;
        let no_pieces = perfect_hash::build(Entry::default(), |_| Vec::new())?;
        let tables = Tables {
            method,
            token_bounds: &token_bounds,
            token_bytes: &self.tokens.concat().into_bytes(),
            pieces: no_pieces.view(),
            pairs: pairs.view(),
            ranks: &[],
            scores: &scores,
            byte_ids: &[NONE; _],
            ascii_ids: &[NONE; _],
            byte_pairs: &[NONE; _],
            whole_chars: &[],
            unknown_id: self.unknown_id,
        };
        Ok(tables.write())
    }

    /// For each node and character, the next node.
    fn edges(&self) -> Result<HashMap<(u32, u32), u32>, Error> {
        let root = self.tokens.len() as u32;
        let mut edges = HashMap::with_capacity(2 * self.tokens.len());
        let mut last_node = root;
        // Shortest first, so that a token has its node before any other passes through.
        let mut by_length: Vec<(&String, u32)> = self.tokens.iter().zip(0..).collect();
        by_length.sort_unstable_by_key(|&(token, id)| (token.len(), id));
        for (token, id) in by_length {
            let mut chars = token.chars().map(u32::from);
            let Some(last) = chars.next_back() else { continue };
            let parent = chars.fold(root, |node, c| {
                *edges.entry((node, c)).or_insert_with(|| {
                    last_node += 1;
                    last_node
                })
            });
            if let Some(first) = edges.insert((parent, last), id) {
                return Err(Error::RepeatedToken(first, id));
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
