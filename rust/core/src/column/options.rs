//! The options of [`Tokenizer::model_inputs`](crate::Tokenizer::model_inputs), and their names.

use std::str::FromStr;

use crate::error::{Error, Result};
use crate::spec::inputs::Truncation;
use crate::tokenizer::Options;

/// How texts become rows. An option that is `None` follows the model's files.
#[derive(Debug, Clone, Copy, Default)]
pub struct InputOptions {
    /// How each text is encoded, and whether a row has the model's special tokens.
    pub text: Options,
    /// Truncate each row to this many tokens, special ones included. Without this or a `stride`,
    /// a row that is longer than the context window is an error.
    pub max_tokens: Option<usize>,
    /// Which text of a pair is truncated.
    pub truncate: Option<Truncation>,
    /// Which end of a text is cut off.
    pub truncate_side: Option<Side>,
    /// Keep what does not fit as more rows, each of which repeats this many tokens.
    pub stride: Option<usize>,
    /// How the rows are padded.
    pub padding: Padding,
    /// Whether to find each token's characters.
    pub offsets: bool,
}

/// How rows are padded. An option that is `None` follows the model's files.
#[derive(Debug, Clone, Copy, Default)]
pub struct Padding {
    /// The width that rows are padded to.
    pub width: Pad,
    /// Round the width up to a multiple of this, unless it is zero.
    pub multiple: usize,
    /// Where the padding goes.
    pub side: Option<Side>,
    /// The id of the padding token.
    pub id: Option<u32>,
    /// The type id of the padding token.
    pub type_id: Option<u32>,
}

/// The width that rows are padded to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pad {
    /// The width of the longest row.
    #[default]
    Longest,
    /// `max_tokens`, or else the context window.
    Max,
    /// This many tokens. A longer row stays as it is, so zero pads nothing.
    To(usize),
}

/// One end of a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Side {
    Left,
    Right,
}

impl FromStr for Pad {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose(
            "pad",
            name,
            &[("longest", Self::Longest), ("max", Self::Max), ("none", Self::To(0))],
        )
    }
}

impl FromStr for Side {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        choose("a side", name, &[("left", Self::Left), ("right", Self::Right)])
    }
}

impl FromStr for Truncation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let choices = [
            ("longest_first", Self::LongestFirst),
            ("only_first", Self::OnlyFirst),
            ("only_second", Self::OnlySecond),
        ];
        choose("truncate", name, &choices)
    }
}

fn choose<T: Copy>(option: &str, name: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(known, _)| *known == name);
    found.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| format!("'{name}'")).collect();
        Error::Argument(format!("{option} must be {}, not {name:?}", names.join(" or ")))
    })
}
