//! Cuts text into segments that Unigram can solve one after another.
//!
//! If two adjacent characters are never adjacent in any token, every path through the lattice has a
//! boundary between them. A segment ends there.

use crate::hash::SPREAD;
use crate::tables::Tables;

/// The most segments in a batch.
pub const BATCH: usize = 64;

const NEIGHBOUR_BITS: usize = 1 << 21;

/// Builds a hashed set of the pairs of characters that are adjacent in some token. A collision is
/// harmless: it only makes a segment longer.
pub fn neighbours<'a>(tokens: impl Iterator<Item = &'a str>) -> Vec<u64> {
    let mut words = vec![0; NEIGHBOUR_BITS / 64];
    for (before, after) in tokens.flat_map(|token| token.chars().zip(token.chars().skip(1))) {
        let bit = neighbour_bit(before, after);
        words[bit / 64] |= 1 << (bit % 64);
    }
    words
}

/// The bit for a pair of characters. Pairs with the same first character share a few cache lines.
#[inline(always)]
fn neighbour_bit(before: char, after: char) -> usize {
    ((u64::from(before).wrapping_mul(SPREAD) >> 40) as usize ^ after as usize) % NEIGHBOUR_BITS
}

/// Cuts the pieces into segments, and calls `visit` with the bounds of each batch of them until it
/// returns `None`. An empty segment marks the end of each piece. If `by_word` is true, each space
/// starts a segment.
#[inline(always)]
pub fn for_each_batch(
    tables: &Tables,
    by_word: bool,
    text: &str,
    pieces: &[usize],
    mut visit: impl FnMut(&[usize]) -> Option<()>,
) -> Option<()> {
    let words = &tables.neighbours[..NEIGHBOUR_BITS / 64];
    let (mut bounds, mut len) = ([pieces[0]; BATCH + 1], 1);
    let mut pieces = pieces.windows(2);
    // The current piece: its start, its remaining characters and the last character that was read.
    let mut piece = None;
    loop {
        while len < BATCH {
            let Some((start, chars, before)) = &mut piece else {
                let Some(&[start, end]) = pieces.next() else { break };
                let mut chars = text[start..end].char_indices();
                match chars.next() {
                    Some((_, first)) => piece = Some((start, chars, first)),
                    None => (bounds[len], len) = (end, len + 1),
                }
                continue;
            };
            while len < BATCH
                && let Some((at, after)) = chars.next()
            {
                let bit = neighbour_bit(std::mem::replace(before, after), after);
                bounds[len] = *start + at;
                len += usize::from(
                    (words[bit / 64] >> (bit % 64) & 1 == 0) | by_word & (after == ' '),
                );
            }
            if len < BATCH {
                bounds[len..len + 2].fill(*start + chars.offset());
                (len, piece) = (len + 2, None);
            }
        }
        if len == 1 {
            return Some(());
        }
        visit(&bounds[..len])?;
        (bounds[0], len) = (bounds[len - 1], 1);
    }
}
