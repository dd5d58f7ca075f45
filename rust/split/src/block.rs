//! Up to 64 characters, one byte each, and their classes as bit masks.
//!
//! ASCII is used as it is. Any other character is replaced by its [`Class`], so the algebra in
//! `masks` never meets a character that is wider than one bit.

use std::hint::select_unpredictable;

use crate::class::{Class, is_cjk};
use crate::pattern::Pattern;
use crate::vector::{Instructions, Vector};

pub const BLOCK: usize = 64;

/// Placeholder bytes that only DeepSeek's pattern uses: one for a CJK letter, and one for any other
/// CJK character.
const CJK_LETTER: u8 = 0xA0;
const CJK_OTHER: u8 = 0xA1;

/// Bit `i` of each mask is about character `i`, and is clear past the end of the block.
#[derive(Clone, Copy, Default)]
pub struct Classes {
    /// A bit for every character in the block.
    pub all: u64,
    pub upper: u64,
    pub lower: u64,
    pub caseless: u64,
    pub mark: u64,
    pub number: u64,
    pub whitespace: u64,
    pub space: u64,
    /// CR and LF; for [`Pattern::Scripts`] and Gemma, tab and LF.
    pub newline: u64,
    pub apostrophe: u64,
    pub slash: u64,
    /// Filled in for BERT only.
    pub ascii_punctuation: u64,
    /// Filled in for Gemma only.
    pub tab: u64,
    /// The space in `> <`. Filled in for Gemma only.
    pub space_between_tags: u64,
    /// Filled in for DeepSeek, Gemma and [`Pattern::Scripts`].
    pub ascii: u64,
    /// Filled in for DeepSeek only.
    pub cjk_letter: u64,
    /// [`Class::Other`], and the CJK characters that are not letters. Filled in for DeepSeek only.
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
        if pattern.looks_only_at_ascii() {
            classes.whitespace = space | classes.newline | bytes.equal(b'\t');
        }
        if pattern == Pattern::BlanksAndPunctuation {
            classes.ascii_punctuation =
                bytes.between(b'!', b'~') & !(classes.upper | classes.lower | classes.number);
        }
        if pattern == Pattern::Gemma {
            classes.tab = bytes.equal(b'\t');
            classes.space_between_tags = space & bytes.equal(b'>') << 1 & bytes.equal(b'<') >> 1;
        }
        if matches!(pattern, Pattern::Scripts | Pattern::Gemma) {
            classes.ascii = !bytes.high() & all;
            classes.newline = bytes.between(b'\t', b'\n');
        }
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
    /// A branch on each character's width would be mispredicted at every word of mixed text. So a
    /// mask finds where the characters start, and they are decoded without a branch.
    #[inline(always)]
    pub fn new(pattern: Pattern, text: &str, simd: impl Instructions) -> Self {
        if pattern != Pattern::DeepSeek
            && let Some(block) = simd.narrow(text)
        {
            return block;
        }
        let mut block = Self { bytes: [0; BLOCK], byte_offsets: [0; BLOCK], len: 0 };
        let (mut base, mut len) = (0, 0);
        while len < BLOCK && base < text.len() {
            let rest = &text.as_bytes()[base..];
            let mut padded = [0x80; BLOCK + 3];
            let window = rest.first_chunk().unwrap_or_else(|| {
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            });
            let bytes = simd.load(window.first_chunk().expect("a block fits"));
            let mut starts = !bytes.between(0x80, 0xBF);
            let end = BLOCK.min(len + starts.count_ones() as usize);
            for index in len..end {
                let at = starts.trailing_zeros() as usize % BLOCK;
                starts &= starts - 1;
                block.bytes[index] =
                    stand_in(pattern, window[at..at + 4].try_into().expect("4 bytes"));
                block.byte_offsets[index] = (base + at) as u8;
            }
            (base, len) = (base + BLOCK, end);
        }
        block.len = len;
        block
    }
}

/// The byte for the character that these bytes start with.
#[inline(always)]
fn stand_in(pattern: Pattern, utf8: [u8; 4]) -> u8 {
    let [first, second, third, fourth] = utf8.map(u32::from);
    let of_two = (first & 0x1F) << 6 | second & 0x3F;
    let of_three = of_two << 6 | third & 0x3F;
    if first >= 0xF0 {
        let c = char::from_u32((of_three << 6 | fourth & 0x3F) & 0x1F_FFFF).unwrap_or_default();
        return pattern.class_of(c) as u8;
    }
    let wide = select_unpredictable(first < 0xE0, of_two, of_three);
    let code_point = select_unpredictable(first < 0x80, first, wide) as u16;
    let byte = BASIC_PLANE[usize::from(code_point)];
    if pattern == Pattern::DeepSeek && char::from_u32(code_point.into()).is_some_and(is_cjk) {
        return if byte == Class::Caseless as u8 { CJK_LETTER } else { CJK_OTHER };
    }
    byte
}

/// The byte for each character below U+10000. Three more follow, since AVX-512 reads four at once.
pub static BASIC_PLANE: [u8; (1 << 16) + 3] = {
    let mut bytes = [0; _];
    let mut code_point = 0;
    while code_point < 1 << 16 {
        bytes[code_point] = match char::from_u32(code_point as u32) {
            Some(c) if !c.is_ascii() => Class::of(c) as u8,
            _ => code_point as u8,
        };
        code_point += 1;
    }
    bytes
};
