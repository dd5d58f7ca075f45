//! Finds where tokens lie, once their ids are known.

use std::ops::Range;

use omnitok_model::Bpe;

/// The bytes of each token in `text`, which the ids spell from `at` on.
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
        // A byte that has no token was dropped, even from the middle of another.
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
    let starts_in = |bytes: Range<usize>| bytes.filter(|&at| text.is_char_boundary(at)).count();
    let (mut byte_offset, mut char_offset) = (0, 0);
    // How many characters start before `at`. Ranges ascend, or nearly so.
    let mut chars_before = |at: usize| {
        let at = at.min(text.len());
        char_offset = char_offset + starts_in(byte_offset..at) - starts_in(at..byte_offset);
        byte_offset = at;
        char_offset
    };
    for range in ranges {
        let start = chars_before(range.start + 1).saturating_sub(1);
        *range = start..chars_before(range.end.max(range.start + 1));
    }
}
