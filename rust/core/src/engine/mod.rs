//! From text to ids and back. An engine never sees a file.
//!
//! There are four. The [`Pipeline`] runs whatever a [`Spec`](crate::spec::Spec) can describe,
//! [`Words`](words::Words) runs the common embedding models, and [`Claude`] runs Claude. Any other
//! model goes whole to [`HfEngine`](hf::HfEngine), which is Hugging Face's `tokenizers` crate.

mod added;
mod build;
mod charsmap;
mod claude;
mod clip;
mod hf;
mod normalize;
mod offsets;
mod pipeline;
mod regex;
mod sink;
mod splitter;
mod vocab;
mod words;

use std::borrow::Cow;
use std::ops::Range;

pub use added::AddedTokens;
pub use build::{Built, EngineSpec, Tables, build};
pub use claude::Claude;
pub use pipeline::Pipeline;
pub use sink::{MAX_PIECE_BYTES, TokenSink, piece_too_long};
pub use vocab::Vocab;

use crate::error::Result;

/// A text, or a part of one that lies between safe cuts.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub text: &'a str,
    /// Whether other text came before it.
    pub continued: bool,
    pub parse_special: bool,
}

/// A run of digits has `token_count` fewer tokens for each `digit_count` digits that are taken
/// from its middle, as long as [`KEPT`](Self::KEPT) digits stay at each end.
#[derive(Clone, Copy)]
pub struct DigitRun {
    pub digit_count: usize,
    pub token_count: usize,
}

impl DigitRun {
    pub const KEPT: usize = 256;
}

/// A loaded model: its ids for a text, its safe cuts and its vocabulary.
pub trait Engine: Send + Sync {
    fn name(&self) -> &'static str;

    /// Adds the tokens of `part` to `sink`.
    fn run(&self, part: Part, sink: &mut TokenSink) -> Result<()>;

    /// Each token's characters within `part`.
    fn offsets(&self, part: Part) -> Result<Vec<Range<usize>>>;

    /// Whether text may be cut between these two characters, whatever surrounds them.
    fn can_cut(&self, before: char, after: char) -> bool;

    /// Whether the vocabulary proves such a cut safe. The first call may take milliseconds, so it
    /// is for text in which [`can_cut`](Self::can_cut) finds no place.
    fn vocabulary_allows_cut(&self, _before: char, _after: char) -> bool {
        false
    }

    /// How a long run of ASCII digits is counted, if that needs no encoding.
    fn digit_run(&self) -> Option<DigitRun> {
        None
    }

    /// False if [`can_cut`](Self::can_cut) never says yes.
    fn has_safe_cuts(&self) -> bool;

    /// Whether a run may need memory in proportion to its text.
    fn copies_text(&self) -> bool;

    /// About the most memory that a run then needs for each byte, besides that for one piece.
    fn memory_per_byte(&self) -> usize {
        4
    }

    /// The bytes that the ids spell, or else the first id that is unknown.
    fn decode(&self, ids: &[u32], skip_special_tokens: bool) -> Result<Result<Vec<u8>, u32>>;

    /// Whether a token can only be decoded with the next, given the same of the one before it.
    fn decodes_with_next(&self, _id: u32, _decodes_with_last: bool) -> bool {
        false
    }

    fn added(&self) -> &AddedTokens;

    /// One more than the highest id, not counting added tokens.
    fn id_count(&self) -> usize;

    /// How the model's files spell a token that is not an added one.
    fn token(&self, id: u32) -> Option<String>;

    /// The inverse of [`token`](Self::token).
    fn id(&self, token: &str) -> Option<u32>;

    /// What such a token stands for in running text.
    fn token_bytes(&self, id: u32) -> Option<Cow<'_, [u8]>>;

    /// The fast path of [`Vocab::spell`]. It spells some of the first ids, and returns how many.
    /// It must stop before an added token or an unused id, and may stop sooner.
    fn spell_ordinary(&self, _ids: &[u32], _text: &mut Vec<u8>, _ends: &mut Vec<usize>) -> usize {
        0
    }

    /// The inverse of [`token_bytes`](Self::token_bytes).
    fn id_of_bytes(&self, bytes: &[u8]) -> Option<u32>;
}
