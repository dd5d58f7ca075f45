//! The few kinds of character that split patterns tell apart, by Unicode 16.

/// A character's kind. Each is numbered above ASCII, so that in a block of bytes it can stand
/// in for a character that takes several.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Class {
    /// `Lu` and `Lt`.
    Upper = 0x80,
    /// `Ll`.
    Lower,
    /// `Lm` and `Lo`.
    Caseless,
    /// `\p{M}`
    Mark,
    /// `\p{N}`
    Number,
    /// CR and LF.
    Newline,
    /// U+0020 alone.
    Space,
    /// All other whitespace.
    Blank,
    /// `P` and `S`.
    Symbol,
    /// Control, format, private and unassigned.
    Other,
}

include!(concat!(env!("OUT_DIR"), "/classes.rs"));

impl Class {
    /// The class of a character.
    #[inline(always)]
    pub const fn of(c: char) -> Self {
        PAGES[PAGE_NUMBERS[c as usize >> 8] as usize][c as usize & 0xFF]
    }

    /// `\p{L}`
    pub fn is_letter(self) -> bool {
        matches!(self, Self::Upper | Self::Lower | Self::Caseless)
    }

    /// `[\p{L}\p{M}]`
    pub fn is_letter_or_mark(self) -> bool {
        self.is_letter() || self == Self::Mark
    }

    /// `\s`
    pub fn is_whitespace(self) -> bool {
        matches!(self, Self::Newline | Self::Space | Self::Blank)
    }

    /// `[^\s\p{L}\p{N}]`
    pub fn is_punctuation(self) -> bool {
        matches!(self, Self::Mark | Self::Symbol | Self::Other)
    }
}

/// A character's kind to [`Pattern::Blanks`](crate::Pattern::Blanks), with or without punctuation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AsciiKind {
    Blank,
    Punctuation,
    Word,
}

/// Whether DeepSeek splits `c` off as Chinese or Japanese.
#[inline(always)]
pub fn is_cjk(c: char) -> bool {
    matches!(c, '\u{4E00}'..='\u{9FA5}' | '\u{3040}'..='\u{30FF}')
}
