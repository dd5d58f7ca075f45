//! The surrogates of a `str`, for a document. In Python a pair of them takes two positions, and in
//! the core it is one character. A lone one is U+FFFD there, until an edit completes its pair.

use std::ops::Range;

/// Each surrogate with its index in the `str`, in order. Nearly every text has none.
#[derive(Default)]
pub struct Surrogates(Vec<(usize, u32)>);

const HIGH: Range<u32> = 0xD800..0xDC00;
const LOW: Range<u32> = 0xDC00..0xE000;

impl Surrogates {
    /// The index in the `str` of each pair, and its two halves.
    fn pairs(&self) -> impl Iterator<Item = (usize, [u32; 2])> {
        self.0.windows(2).filter_map(|two| {
            let [(at, high), (next, low)] = [two[0], two[1]];
            (next == at + 1 && HIGH.contains(&high) && LOW.contains(&low))
                .then_some((at, [high, low]))
        })
    }

    pub fn pair_count(&self) -> usize {
        self.pairs().count()
    }

    pub fn splits_pair(&self, index: usize) -> bool {
        self.before(index).is_some() && self.after(index).is_some()
    }

    /// The high surrogate right before an index, which text at that index could complete.
    pub fn before(&self, index: usize) -> Option<u32> {
        self.at(index.checked_sub(1)?).filter(|unit| HIGH.contains(unit))
    }

    /// The low surrogate at an index, which text before that index could complete.
    pub fn after(&self, index: usize) -> Option<u32> {
        self.at(index).filter(|unit| LOW.contains(unit))
    }

    fn at(&self, index: usize) -> Option<u32> {
        self.0.binary_search_by_key(&index, |&(at, _)| at).ok().map(|found| self.0[found].1)
    }

    /// The core's position for an index that splits no pair.
    pub fn to_core(&self, index: usize) -> usize {
        index - self.pairs().take_while(|&(at, _)| at < index).count()
    }

    pub fn to_python(&self, position: usize) -> usize {
        self.pairs().fold(position, |index, (at, _)| index + usize::from(at < index))
    }

    /// Updates the indexes after an edit replaces a range with `len` characters. `code_points`
    /// holds those characters, and may be empty if none is a surrogate.
    pub fn replace(&mut self, range: Range<usize>, len: usize, code_points: &[u32]) {
        let place = |index: usize| self.0.partition_point(|&(at, _)| at < index);
        let old = place(range.start)..place(range.end);
        self.0[old.end..].iter_mut().for_each(|(at, _)| *at = *at + len - range.len());
        let new = (range.start..).zip(code_points.iter().copied());
        self.0.splice(old, new.filter(|(_, unit)| (HIGH.start..LOW.end).contains(unit)));
    }

    /// The code points of the core's text, with each pair as its two halves again.
    pub fn restore(&self, text: &str) -> Vec<u32> {
        let (mut pairs, mut code_points) = (self.pairs().peekable(), Vec::new());
        for c in text.chars() {
            match pairs.next_if(|&(at, _)| at == code_points.len()) {
                Some((_, halves)) => code_points.extend(halves),
                None => code_points.push(c.into()),
            }
        }
        code_points
    }
}

/// Reads code points as tiktoken does: a pair is the character that it stands for in UTF-16, and a
/// lone surrogate is U+FFFD.
pub fn repair(code_points: &[u32]) -> String {
    let mut units = Vec::with_capacity(code_points.len());
    for &code_point in code_points {
        match char::from_u32(code_point) {
            Some(c) => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
            None => units.push(code_point as u16),
        }
    }
    String::from_utf16_lossy(&units)
}
