//! Added tokens: those that are matched in the text before it is split.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AddedToken {
    pub text: String,
    pub id: u32,
    /// A special token is ordinary text without `parse_special`, and decoding can skip it.
    pub special: bool,
    pub stage: Stage,
    /// Whether it takes the whitespace before it.
    pub lstrip: bool,
    /// Whether it takes the whitespace after it.
    pub rstrip: bool,
    /// Whether it stays ordinary text when it is next to a word character.
    pub single_word: bool,
}

impl AddedToken {
    pub fn special(text: impl Into<String>, id: u32) -> Self {
        Self { text: text.into(), id, special: true, ..Self::default() }
    }

    /// Whether ordinary text must never become this token. A special token of one character is
    /// exempt, since a model that has it may have no other way to spell that character.
    pub fn is_control(&self) -> bool {
        self.special && self.text.chars().nth(1).is_some()
    }

    /// A token that has an id and decodes, but that no text encodes to.
    pub fn unreachable(text: impl Into<String>, id: u32) -> Self {
        Self { text: text.into(), id, stage: Stage::Never, ..Self::default() }
    }
}

/// When a token is looked for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Raw,
    Normalized,
    Never,
}
