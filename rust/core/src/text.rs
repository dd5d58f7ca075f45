//! Input text: a string, or bytes that may not be valid UTF-8.

use std::borrow::Cow;
use std::ops::Range;

use crate::error::Result;

/// Text to encode. Bytes that are not UTF-8 are read as U+FFFD, one for each maximal invalid
/// sequence, as Python's `errors="replace"` reads them.
#[derive(Debug, Clone, Copy)]
pub enum Text<'a> {
    /// Known to be valid.
    Str(&'a str),
    /// Not yet checked.
    Bytes(&'a [u8]),
}

impl<'a> Text<'a> {
    /// The text as it was given.
    pub fn as_bytes(self) -> &'a [u8] {
        match self {
            Self::Str(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }

    /// The text, if it is valid as it stands.
    #[inline]
    pub(crate) fn as_str(self) -> Option<&'a str> {
        match self {
            Self::Str(text) => Some(text),
            Self::Bytes(bytes) => simdutf8::basic::from_utf8(bytes).ok(),
        }
    }

    /// The text with U+FFFD for its invalid bytes. Valid text is not copied.
    pub fn repaired(self) -> Cow<'a, str> {
        self.as_str().map_or_else(|| String::from_utf8_lossy(self.as_bytes()), Cow::Borrowed)
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::Str(text)
    }
}

impl<'a> From<&'a [u8]> for Text<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}

/// A text whose parts can be read without reading all of it.
pub trait Sliceable {
    /// Its length, in bytes or in any other unit.
    fn unit_count(&self) -> usize;

    /// A part of it. A character that the range splits may be read as U+FFFD.
    fn slice(&self, units: Range<usize>) -> Result<Cow<'_, str>>;
}

impl Sliceable for Text<'_> {
    fn unit_count(&self) -> usize {
        self.as_bytes().len()
    }

    fn slice(&self, units: Range<usize>) -> Result<Cow<'_, str>> {
        Ok(match self {
            Text::Str(text) if units.len() == text.len() => Cow::Borrowed(text),
            _ => Text::Bytes(&self.as_bytes()[units]).repaired(),
        })
    }
}
