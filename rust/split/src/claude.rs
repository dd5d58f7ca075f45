//! Claude's kinds of character, and where its text falls into pieces that encode apart.
//!
//! Claude has no split pattern. These are cuts that no token crosses, and beside which each piece
//! can tell its markers from its own text: a piece that starts with a space follows a word, and one
//! that ends with a space precedes a word.
//!
//! The classes are those of Unicode 15.1, as in the reference, ctok.

use crate::block::BLOCK;
use crate::vector::{Instructions, Job, Simd, Vector};

/// A batch ends with the block in which it reaches this many pieces.
const BATCH: usize = if cfg!(test) { 40 } else { 4096 };

/// What a character of normalized text is to Claude.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Space, tab, line feed and the ideographic space.
    Blank,
    /// A letter that has a small form.
    Capital,
    /// Any other letter or alphabetic mark, of a script that writes words.
    Letter,
    /// Part of a word although it is no letter, such as a runic number.
    Letterlike,
    /// An ASCII or Arabic digit.
    Digit,
    /// ASCII punctuation, and the few other characters that run on with it.
    Punctuation,
    /// Other punctuation and symbols, format characters, and marks that are not alphabetic.
    Symbol,
    /// Any other decimal digit.
    Decimal,
    /// A fraction, a superscript or the like.
    Number,
    /// A variation selector.
    Selector,
    /// Han, Hangul, ideographic punctuation, and everything past U+FFFF.
    Ideograph,
}

/// What a character of raw text is to a cut beside it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Word,
    /// ASCII alone.
    Digit,
    Punctuation,
    Apostrophe,
    Space,
    /// A line feed or a tab.
    Line,
    Ideograph,
    /// Normalizing may change it, or its markers depend on more than its neighbour.
    Unknown,
}

include!(concat!(env!("OUT_DIR"), "/claude.rs"));

impl Kind {
    /// The kind of a character.
    #[inline]
    pub fn of(c: char) -> Self {
        KIND_PAGES[KIND_PAGE_NUMBERS[c as usize >> 8] as usize][c as usize & 0xFF]
    }

    /// Whether words are made of it.
    #[inline]
    pub fn is_in_words(self) -> bool {
        matches!(self, Self::Capital | Self::Letter | Self::Letterlike)
    }
}

/// Whether a character of words is also a symbol, after which an apostrophe starts no contraction.
/// These are the circled letters, and the ones that Unicode 15.1 has not assigned.
pub fn is_also_symbol(c: char) -> bool {
    matches!(
        c,
        'Ⓐ'..='ⓩ' | '\u{5C8}' | '\u{5C9}' | '\u{897}' | '\u{1C89}' | '\u{1C8A}' | '\u{A7CB}'
    )
}

impl Side {
    #[inline(always)]
    fn of(c: char) -> Self {
        SIDE_PAGES[SIDE_PAGE_NUMBERS[c as usize >> 8] as usize][c as usize & 0xFF]
    }

    #[inline(always)]
    fn parts_from(self, after: Self) -> bool {
        match (self, after) {
            (Self::Unknown, _) | (_, Self::Unknown) => false,
            (Self::Space, other) | (other, Self::Space) => other == Self::Word,
            (Self::Punctuation | Self::Apostrophe, Self::Punctuation | Self::Apostrophe) => false,
            // It may be a contraction.
            (Self::Apostrophe, Self::Word) => false,
            // No token has more than one.
            (Self::Ideograph, Self::Ideograph) => true,
            _ => self != after,
        }
    }
}

/// Whether the two sides of any text encode apart when it is cut between these characters.
///
/// No such cut follows whitespace, so a part that ends in some is known to end the text.
pub fn can_cut(before: char, after: char) -> bool {
    !before.is_ascii_whitespace() && Side::of(before).parts_from(Side::of(after))
}

/// Whether one piece ends at this byte offset and another starts. It is the reference for the
/// masks of [`Pieces`].
#[inline]
pub fn is_boundary(text: &str, at: usize) -> bool {
    let Some((left, right)) = text.split_at_checked(at) else { return false };
    let after = right.strip_prefix('\r').filter(|rest| rest.starts_with('\n')).unwrap_or(right);
    let neighbours = left.chars().next_back().zip(after.chars().next());
    neighbours.is_some_and(|(before, after)| Side::of(before).parts_from(Side::of(after)))
}

/// The pieces of a text, in a fixed amount of memory.
pub struct Pieces<'a> {
    text: &'a str,
    simd: Simd,
    /// The boundaries up to this byte offset have been found.
    searched: usize,
    bounds: Vec<usize>,
}

impl<'a> Pieces<'a> {
    /// Splits with the same instructions as [`crate::Pieces`].
    pub fn new(text: &'a str) -> Self {
        let mut bounds = Vec::with_capacity(text.len().min(BATCH + BLOCK) + 1);
        bounds.push(0);
        Self { text, simd: Simd::chosen(), searched: 0, bounds }
    }

    /// The next pieces, as ascending byte offsets: each two neighbours enclose one.
    pub fn next_batch(&mut self) -> Option<&[usize]> {
        if self.searched >= self.text.len() {
            return None;
        }
        self.bounds.drain(..self.bounds.len() - 1);
        self.simd.run(self);
        self.bounds.extend((self.searched >= self.text.len()).then_some(self.text.len()));
        Some(&self.bounds)
    }
}

impl Job for Pieces<'_> {
    /// A block's first and last bytes are only the neighbours of the others, so blocks overlap.
    #[inline(always)]
    fn run(&mut self, simd: impl Instructions) {
        const INNER: u64 = u64::MAX >> 1 & !1;
        while self.searched < self.text.len() && self.bounds.len() < BATCH {
            let (start, rest) = (self.searched, &self.text.as_bytes()[self.searched..]);
            let bytes = match rest.first_chunk() {
                Some(bytes) => simd.load(bytes),
                None => simd.load_few(rest),
            };
            let mut boundaries = ascii_boundaries(bytes) & INNER;
            let mut others =
                (bytes.high() | bytes.high() << 1) & !bytes.between(0x80, 0xBF) & INNER;
            while others != 0 {
                let at = others.trailing_zeros();
                boundaries |= u64::from(is_boundary(self.text, start + at as usize)) << at;
                others &= others - 1;
            }
            self.bounds.extend((0..boundaries.count_ones()).map(|_| {
                let at = boundaries.trailing_zeros();
                boundaries &= boundaries.wrapping_sub(1);
                start + at as usize
            }));
            self.searched += BLOCK - 2;
        }
    }
}

/// The bytes at which a piece starts, where both they and the byte before are ASCII.
#[inline(always)]
fn ascii_boundaries(bytes: impl Vector) -> u64 {
    let word = bytes.between(b'a', b'z') | bytes.between(b'A', b'Z');
    let (digit, space) = (bytes.between(b'0', b'9'), bytes.equal(b' '));
    let punctuation = bytes.between(b'!', b'~') & !(word | digit);
    let line = bytes.between(b'\t', b'\n');
    let line_or_crlf = line | bytes.equal(b'\r') & bytes.equal(b'\n') >> 1;
    word & (digit | space | line | punctuation & !bytes.equal(b'\'')) << 1
        | digit & (word | line | punctuation) << 1
        | punctuation & (word | digit | line) << 1
        | line_or_crlf & (word | digit | punctuation) << 1
        | space & word << 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_masks_find_the_boundaries_that_the_reference_does() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let all: Vec<char> = ('\0'..='\x7F').chain("  \r\n\n'é中’—٣\u{301}😀".chars()).collect();
        for _ in 0..10_000 {
            let palette = rng.choose_multiple(all.iter().chain(&['\r', '\n']), 12);
            let text: String = (0..rng.usize(1..300)).map(|_| palette[rng.usize(..12)]).collect();
            let inner = (0..text.len()).filter(|&at| is_boundary(&text, at));
            let expected: Vec<usize> = inner.chain([text.len()]).collect();
            for simd in Simd::available() {
                let (mut pieces, mut ends) = (Pieces { simd, ..Pieces::new(&text) }, Vec::new());
                while let Some(bounds) = pieces.next_batch() {
                    assert_eq!(bounds[0], ends.last().copied().unwrap_or(0));
                    ends.extend_from_slice(&bounds[1..]);
                }
                assert_eq!(ends, expected, "{text:?} with {simd:?}");
            }
        }
    }
}
