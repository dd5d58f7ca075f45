//! Up to 64 characters, one byte each, and their classes as bit masks.
//!
//! ASCII is used as it is. Any other character is replaced by its [`Class`], so the algebra in
//! `masks` never meets a character that is wider than one bit.

use crate::class::{Class, is_cjk};
use crate::pattern::Pattern;
use crate::vector::Vector;

pub const BLOCK: usize = 64;

/// Stand-ins that only DeepSeek's pattern uses: a CJK letter, and anything else that is CJK.
const CJK_LETTER: u8 = 0xA0;
const CJK_OTHER: u8 = 0xA1;

/// Bit `i` of each mask is about character `i`, and is clear past the end of the block.
#[derive(Clone, Copy, Default)]
pub struct Classes {
    /// The characters that the block has.
    pub all: u64,
    pub upper: u64,
    pub lower: u64,
    pub caseless: u64,
    pub mark: u64,
    pub number: u64,
    pub whitespace: u64,
    pub space: u64,
    pub newline: u64,
    pub apostrophe: u64,
    pub slash: u64,
    /// This and the rest are filled in for DeepSeek only.
    pub ascii: u64,
    pub cjk_letter: u64,
    /// [`Class::Other`], and CJK that is no letter.
    pub unusual: u64,
}

impl Classes {
    /// The classes of the first `len` bytes. Unless `has_stand_ins`, they are all ASCII.
    #[inline(always)]
    pub fn new(pattern: Pattern, bytes: impl Vector, len: usize, has_stand_ins: bool) -> Self {
        let all = u64::MAX >> (BLOCK - len);
        let space = bytes.equal(b' ');
        let mut classes = Self {
            all,
            upper: bytes.between(b'A', b'Z'),
            lower: bytes.between(b'a', b'z'),
            number: bytes.between(b'0', b'9'),
            whitespace: bytes.between(b'\t', b'\r') | space,
            space,
            newline: bytes.equal(b'\n') | bytes.equal(b'\r'),
            apostrophe: bytes.equal(b'\''),
            slash: bytes.equal(b'/'),
            ..Self::default()
        };
        if pattern == Pattern::DeepSeek {
            classes.ascii = !bytes.high() & all;
            classes.cjk_letter = bytes.equal(CJK_LETTER);
            let controls = classes.ascii & !bytes.between(b' ', b'~') & !classes.whitespace;
            classes.unusual = controls | bytes.equal(Class::Other as u8) | bytes.equal(CJK_OTHER);
        }
        if has_stand_ins {
            classes.upper |= bytes.equal(Class::Upper as u8);
            classes.lower |= bytes.equal(Class::Lower as u8);
            classes.caseless = bytes.equal(Class::Caseless as u8);
            classes.mark = bytes.equal(Class::Mark as u8);
            classes.number |= bytes.equal(Class::Number as u8);
            classes.whitespace |= bytes.equal(Class::Blank as u8);
        }
        classes
    }
}

/// The first characters of a text, narrowed to a byte each and padded with zeros.
pub struct Narrowed {
    pub bytes: [u8; BLOCK],
    /// Where each character starts in the text.
    pub byte_offsets: [u8; BLOCK],
    pub len: usize,
}

impl Narrowed {
    #[inline(always)]
    pub fn new(pattern: Pattern, text: &str) -> Self {
        let mut block = Self { bytes: [0; BLOCK], byte_offsets: [0; BLOCK], len: 0 };
        for (index, (byte_offset, c)) in (0..BLOCK).zip(text.char_indices()) {
            block.bytes[index] = match c {
                '\0'..='\x7F' => c as u8,
                _ if pattern != Pattern::DeepSeek || !is_cjk(c) => pattern.class_of(c) as u8,
                _ if Class::of(c).is_letter() => CJK_LETTER,
                _ => CJK_OTHER,
            };
            block.byte_offsets[index] = byte_offset as u8;
            block.len = index + 1;
        }
        block
    }
}
