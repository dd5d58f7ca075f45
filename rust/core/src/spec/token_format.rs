//! How files write a token's bytes as text.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// SentencePiece's stand-in for a space.
pub const METASPACE: char = '\u{2581}';

/// What ends the last token of a word in CLIP.
pub const WORD_END: &str = "</w>";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum TokenFormat {
    /// GPT-2's printable character for each byte. `tokenizers` decodes added tokens so too.
    ByteLevel,
    /// [`ByteLevel`](Self::ByteLevel), but an added token is always its own text.
    Ranks,
    /// Text, with [`METASPACE`] for a space.
    Metaspace,
    /// [`ByteLevel`](Self::ByteLevel), with [`WORD_END`] for a space after other bytes.
    EndOfWord,
}

impl TokenFormat {
    /// Returns the bytes that `token` spells, or `None` if it is no valid spelling in this format.
    pub fn read(self, token: &str) -> Option<Vec<u8>> {
        match self {
            Self::ByteLevel | Self::Ranks => token.chars().map(byte_of).collect(),
            Self::EndOfWord => Self::ByteLevel.read(&token.replace(WORD_END, "\u{120}")),
            Self::Metaspace if token.contains(' ') => None,
            Self::Metaspace => Some(token.replace(METASPACE, " ").into_bytes()),
        }
    }

    pub fn write(self, bytes: &[u8]) -> String {
        match (self, bytes) {
            (Self::Metaspace, _) => String::from_utf8_lossy(bytes).replace(' ', "\u{2581}"),
            (Self::EndOfWord, [word @ .., b' ']) if !word.is_empty() => {
                Self::ByteLevel.write(word) + WORD_END
            }
            _ => bytes.iter().map(|&byte| char_of(byte)).collect(),
        }
    }

    /// What any token decodes to, an added one included.
    pub fn decode(self, token: &str) -> Vec<u8> {
        match self {
            Self::ByteLevel | Self::EndOfWord => {
                Self::ByteLevel.read(token).unwrap_or_else(|| token.into())
            }
            Self::Ranks => token.into(),
            Self::Metaspace => token.replace(METASPACE, " ").into_bytes(),
        }
    }
}

/// The byte that a token such as `<0x41>` stands for.
pub fn byte_token(token: &str) -> Option<u8> {
    let digits = token.strip_prefix("<0x")?.strip_suffix('>')?;
    let byte = u8::from_str_radix(digits, 16).ok()?;
    (format!("{byte:02X}") == digits).then_some(byte)
}

/// What a WordPiece token stands for in running text: it starts a word unless it has the `prefix`.
pub fn wordpiece_bytes<'a>(token: &'a [u8], prefix: &str) -> Cow<'a, [u8]> {
    token.strip_prefix(prefix.as_bytes()).map_or_else(|| [b" ", token].concat().into(), Cow::from)
}

/// Returns GPT-2's character for a byte. Printable bytes stand for themselves, and the others are
/// numbered from U+0100.
fn char_of(byte: u8) -> char {
    let point = match u32::from(byte) {
        byte @ 0..=0x20 => byte + 0x100,
        byte @ 0x7F..=0xA0 => byte - 0x7F + 0x121,
        0xAD => 0x143,
        byte => byte,
    };
    char::from_u32(point).expect("it is below the surrogates")
}

fn byte_of(c: char) -> Option<u8> {
    let byte = match u32::from(c) {
        point @ (0x21..=0x7E | 0xA1..=0xAC | 0xAE..=0xFF) => point,
        point @ 0x100..=0x120 => point - 0x100,
        point @ 0x121..=0x142 => point - 0x121 + 0x7F,
        0x143 => 0xAD,
        _ => return None,
    };
    Some(byte as u8)
}
