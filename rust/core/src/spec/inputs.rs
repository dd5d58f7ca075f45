//! How a model takes a batch: the framing of one text and of a pair, truncation and padding.

use serde::{Deserialize, Serialize};

/// What a model's files say about its inputs.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct InputFormat {
    /// The row for one text, if a `tokenizer.json` states it.
    pub single: Option<Template>,
    /// The row for a pair. It is empty if the file's is damaged.
    pub pair: Option<Template>,
    /// Whether the model takes `token_type_ids`, if the files settle that.
    pub takes_type_ids: Option<bool>,
    pub truncation: Truncation,
    pub truncates_left: bool,
    pub pads_left: bool,
    pub pad_id: Option<u32>,
    pub pad_type_id: u32,
    /// Set if offsets leave out the spaces at a token's ends.
    pub trim_offsets: Option<TrimOffsets>,
}

/// The parts of a row, each with its type id.
pub type Template = Vec<(Slot, u32)>;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Slot {
    Special(u32),
    /// The first text is 0, and the second 1.
    Text(usize),
}

/// Which text of a pair loses tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Truncation {
    /// The longer text, and then both.
    #[default]
    LongestFirst,
    /// The first text.
    OnlyFirst,
    /// The second text.
    OnlySecond,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct TrimOffsets {
    /// Whether one space before the first token counts as the model's prefix space, and is kept.
    pub has_prefix_space: bool,
}

/// Returns `[CLS] A [SEP] B [SEP]`.
pub fn bert_pair(cls: u32, sep: u32) -> Template {
    let (cls, sep) = (Slot::Special(cls), Slot::Special(sep));
    vec![(cls, 0), (Slot::Text(0), 0), (sep, 0), (Slot::Text(1), 1), (sep, 1)]
}

/// Returns `<s> A </s> </s> B </s>`.
pub fn roberta_pair(cls: u32, sep: u32) -> Template {
    let (cls, sep) = (Slot::Special(cls), Slot::Special(sep));
    [cls, Slot::Text(0), sep, sep, Slot::Text(1), sep].map(|slot| (slot, 0)).into()
}
