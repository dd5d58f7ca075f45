//! A BPE model as a file describes it, before it is compiled.

/// The most tokens that a model may have: three ids share one 64-bit table entry.
pub const MAX_TOKENS: usize = NONE as usize;

pub(crate) const ID_BITS: u32 = 21;

/// Stands for "no token", and sorts after every id and rank.
pub(crate) const NONE: u32 = (1 << ID_BITS) - 1;

/// A vocabulary and the rules for merging into it.
#[derive(Debug, Clone)]
pub struct Model {
    /// Each token's bytes, by id. An empty entry is a gap in the numbering.
    pub tokens: Vec<Vec<u8>>,
    /// Which neighbours merge, and in what order.
    pub merges: Merges,
    /// What a piece consists of before the first merge.
    pub alphabet: Alphabet,
    /// Whether a piece that is in the vocabulary is one token even if no merges lead to it.
    pub whole_pieces: bool,
}

/// The order of merges. Of equal candidates, the leftmost goes first.
#[derive(Debug, Clone)]
pub enum Merges {
    /// Any neighbours that spell a token, lowest id first, as in tiktoken.
    ById,
    /// Only these pairs of ids, earliest first, as in a `tokenizer.json`.
    List(Vec<(u32, u32)>),
    /// Any neighbours that spell a token, highest score first, as in SentencePiece.
    Scores(Vec<f32>),
}

/// The symbols that merging starts from.
#[derive(Debug, Clone)]
pub enum Alphabet {
    /// One for each byte. A byte without a token is dropped, as `tokenizers` drops it.
    Bytes,
    /// One for each character. A character without a token is spelled in `byte_ids`, or else
    /// becomes `unknown_id` (once for a run of them), or else is dropped.
    Chars {
        /// The tokens that stand for each byte. They never merge.
        byte_ids: Option<Box<[u32; 256]>>,
        /// The token for anything else.
        unknown_id: Option<u32>,
    },
}

impl Model {
    /// A model with tiktoken's rules, from each rank's bytes.
    pub fn from_ranks(tokens: Vec<Vec<u8>>) -> Self {
        Self { tokens, merges: Merges::ById, alphabet: Alphabet::Bytes, whole_pieces: true }
    }

    /// Leaves gaps in place of these tokens, and drops the merges that make or use them.
    pub fn remove(&mut self, ids: &[u32]) {
        let take = |&id: &u32| std::mem::take(&mut self.tokens[id as usize]);
        let removed: foldhash::HashSet<Vec<u8>> = ids.iter().map(take).collect();
        if let Merges::List(merges) = &mut self.merges {
            merges.retain(|&(left, right)| {
                let parts = [left, right].map(|id| &self.tokens[id as usize][..]);
                parts.iter().all(|part| !part.is_empty()) && !removed.contains(&parts.concat())
            });
        }
    }
}

/// Why a model cannot be compiled, or compiled tables cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The vocabulary is past the limits of the tables.
    #[error("the vocabulary is too large: the limits are {MAX_TOKENS} tokens and 4 GiB")]
    TooLarge,
    /// No seed gives a perfect hash.
    #[error("its tokens collide in every hash that was tried, which no real vocabulary does")]
    Colliding,
    /// Two ids have the same bytes.
    #[error("ids {0} and {1} are the same token")]
    RepeatedToken(u32, u32),
    /// A merge's parts, or their concatenation, are not in the vocabulary.
    #[error("merge {0} names or makes a token that is not in the vocabulary")]
    BadMerge(usize),
    /// There is not one score for each token.
    #[error("there are {scores} scores for {tokens} tokens")]
    BadScores {
        /// How many scores there are.
        scores: usize,
        /// How many there should be.
        tokens: usize,
    },
    /// A byte token or the unknown token is not in the vocabulary.
    #[error("the fallback token {0} is not in the vocabulary")]
    BadFallback(u32),
    /// The bytes are not tables that [`Model::compile`] wrote.
    #[error("the compiled tables are damaged or misaligned")]
    BadTables,
}
