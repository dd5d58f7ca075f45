//! Finds where tokens lie, once their ids are known.

use std::ops::Range;

use omnitok_model::Bpe;

/// The fast path of [`locate`]. Appends each token's range of bytes, and returns true, if the
/// tokens' lengths add up to `bytes`. They do unless a part of the text has no token.
pub fn by_lengths(
    bpe: &Bpe,
    ids: &[u32],
    bytes: Range<usize>,
    ranges: &mut Vec<Range<usize>>,
) -> bool {
    let (kept, mut at) = (ranges.len(), bytes.start);
    ranges.extend(ids.iter().map(|&id| {
        let start = at;
        at += bpe.token(id).map_or(0, <[u8]>::len);
        start..at
    }));
    if at != bytes.end {
        ranges.truncate(kept);
    }
    at == bytes.end
}

/// Finds each token's range of bytes in `text`. The ids spell the text from the offset `at`.
pub fn locate(
    bpe: &Bpe,
    unknown_id: Option<u32>,
    text: &str,
    mut at: usize,
    ids: &[u32],
) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    ids.iter().enumerate().map(move |(index, &id)| {
        let token = bpe.token(id).unwrap_or_default();
        if Some(id) == unknown_id {
            let (start, next) = (at, ids.get(index + 1).and_then(|&next| bpe.token(next)));
            let resumes = |&at: &usize| next.is_some_and(|next| bytes[at..].starts_with(next));
            at = (start + 1..bytes.len()).find(resumes).unwrap_or(bytes.len());
            return start..at;
        }
        // The model drops a byte that has no token, even from the middle of another token. So skip
        // the bytes that do not match.
        let mut start = None;
        for byte in token {
            at += bytes[at..].iter().take_while(|&other| other != byte).count();
            start.get_or_insert(at);
            at = bytes.len().min(at + 1);
        }
        start.unwrap_or(at)..at
    })
}

/// Turns ranges of bytes into the characters that they touch. An empty range, such as that of a
/// dummy prefix, takes the character after it.
pub fn to_chars(text: &str, ranges: &mut [Range<usize>]) {
    let index = (!text.is_ascii()).then(|| CharIndex::new(text));
    let chars_before = |at: usize| {
        let at = at.min(text.len());
        index.as_ref().map_or(at, |index| index.chars_before(at))
    };
    for range in ranges {
        let start = chars_before(range.start + 1).saturating_sub(1);
        *range = start..chars_before(range.end.max(range.start + 1));
    }
}

/// For each eight bytes of a text: the number of characters before them, and a word with a 1 in
/// each byte that starts a character.
struct CharIndex(Vec<(usize, u64)>);

impl CharIndex {
    const ONES: u64 = u64::from_le_bytes([1; 8]);

    fn new(text: &str) -> Self {
        let (words, rest) = text.as_bytes().as_chunks();
        let mut last = [0; 8];
        last[..rest.len()].copy_from_slice(rest);
        let mut char_count = 0;
        let entry = |&word: &[u8; 8]| {
            let word = u64::from_le_bytes(word);
            let entry = (char_count, (!word >> 7 | word >> 6) & Self::ONES);
            char_count += Self::sum(entry.1);
            entry
        };
        Self(words.iter().chain([&last]).map(entry).collect())
    }

    /// How many characters start before a byte offset.
    #[inline]
    fn chars_before(&self, at: usize) -> usize {
        let (before, starts) = self.0[at / 8];
        before + Self::sum(starts & !(!0 << (8 * (at % 8))))
    }

    #[inline]
    fn sum(bytes: u64) -> usize {
        (bytes.wrapping_mul(Self::ONES) >> 56) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_counts_the_characters_that_start_before_each_byte() {
        let rng = &mut fastrand::Rng::with_seed(0);
        for len in 0..200 {
            let text: String =
                (0..len).filter_map(|_| rng.choice(['a', 'é', '中', '😀'])).collect();
            let index = CharIndex::new(&text);
            for at in 0..=text.len() {
                let expected = text.char_indices().filter(|&(start, _)| start < at).count();
                assert_eq!(index.chars_before(at), expected);
            }
        }
    }
}
