//! Lets merging start from a character's token, and not from its bytes, where that provably gives
//! the same result. This saves most of the merges in text that is not ASCII.
//!
//! Two things could change the result. First, a merge might join one of the character's bytes to a
//! neighbour before the character is complete. Only a merge of an earlier rank can do that, so for
//! each character the table records the neighbouring bytes for which such a merge exists. Second, a
//! merge might use the character's token before its turn. So a character is left out of the table
//! unless every merge that uses its token ranks after the merges that make it.

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;

use crate::compile::Pairs;
use crate::model::NONE;

/// The token of a character below U+10000, and the neighbours that might break it up.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct WholeChar {
    id: u32,
    /// The bytes that might break it up, as a set of [`bit`]s: those before it, and those after it.
    conflicts: [u16; 2],
}

/// The bit for a neighbouring byte. Several bytes share each bit, which can only make a safe place
/// look unsafe. ASCII has a bit to itself, since a space before a character is the commonest
/// conflict.
#[inline(always)]
fn bit(neighbour: u8) -> u16 {
    static BITS: [u16; 256] = {
        let (mut bits, mut byte) = ([1; 256], 0x80);
        while byte < 256 {
            bits[byte] = 2 << (byte % 15);
            byte += 1;
        }
        bits
    };
    BITS[usize::from(neighbour)]
}

impl WholeChar {
    const NEVER: Self = Self { id: NONE, conflicts: [u16::MAX; 2] };

    /// The character's token, if it is sure to form between these two bytes.
    #[inline(always)]
    pub fn between(self, before: u8, after: u8) -> Option<u32> {
        (self.conflicts[0] & bit(before) | self.conflicts[1] & bit(after) == 0).then_some(self.id)
    }
}

/// An entry for each code point, for a model whose merges start from characters in any case.
pub fn alphabet<'a>(ids: impl Iterator<Item = (&'a [u8], u32)>) -> Vec<WholeChar> {
    let mut table = vec![WholeChar::NEVER; 1 << 16];
    for (token, id) in ids {
        if let Some(code_point) = only_char(token) {
            table[code_point] = WholeChar { id, conflicts: [0; 2] };
        }
    }
    table
}

/// The code point of a token that is one character below U+10000.
fn only_char(token: &[u8]) -> Option<usize> {
    if token.len() > 3 {
        return None;
    }
    let mut chars = str::from_utf8(token).ok()?.chars();
    chars.next().filter(|_| chars.next().is_none()).map(|c| c as usize)
}

/// An entry for each code point, for a model whose merges start from bytes.
pub fn table(tokens: &[Vec<u8>], pairs: &Pairs) -> Vec<WholeChar> {
    let made: HashMap<u32, (u32, [u32; 2])> =
        pairs.iter().map(|(&(left, right), &(rank, id))| (id, (rank, [left, right]))).collect();
    let mut first_uses: HashMap<u32, u32> = HashMap::default();
    for (rank, part) in made.values().flat_map(|&(rank, parts)| parts.map(|part| (rank, part))) {
        first_uses.entry(part).and_modify(|first| *first = rank.min(*first)).or_insert(rank);
    }
    // The highest rank among the merges that make a token of up to three bytes.
    let done_by = |id: u32| {
        let (rank, parts) = made[&id];
        parts.iter().filter_map(|part| made.get(part)).fold(rank, |a, &(b, _)| a.max(b))
    };

    // For each fragment of a character and each side, the merges that join it to a neighbour: their
    // rank, and the neighbouring byte.
    let mut takers: HashMap<(u32, usize), Vec<(u32, u8)>> = HashMap::default();
    for &(rank, [left, right]) in made.values() {
        let (left_bytes, right_bytes) = (&tokens[left as usize], &tokens[right as usize]);
        let (before, after) = (left_bytes[left_bytes.len() - 1], right_bytes[0]);
        let is_between_chars = !matches!(after, 0x80..0xC0);
        for (side, part, bytes, neighbour) in
            [(0, right, right_bytes, before), (1, left, left_bytes, after)]
        {
            if is_between_chars && bytes.len() < 3 && str::from_utf8(bytes).is_err() {
                takers.entry((part, side)).or_default().push((rank, neighbour));
            }
        }
    }

    let mut table = vec![WholeChar::NEVER; 1 << 16];
    for &id in made.keys() {
        let Some(code_point) = only_char(&tokens[id as usize]) else { continue };
        if first_uses.get(&id).is_some_and(|&first| first <= done_by(id)) {
            continue;
        }
        let conflicts = [0, 1].map(|side| {
            // Follow the character's parts down this side. Each part can be taken by a neighbour
            // until its own merge happens.
            let (mut whole, mut conflicts) = (id, 0);
            while let Some(&(_, parts)) = made.get(&whole) {
                let rank = done_by(whole);
                whole = parts[side];
                let rivals = takers.get(&(whole, side)).into_iter().flatten();
                conflicts |= rivals
                    .filter(|rival| rival.0 <= rank)
                    .fold(0, |bits, rival| bits | bit(rival.1));
            }
            conflicts
        });
        table[code_point] = WholeChar { id, conflicts };
    }
    table
}
