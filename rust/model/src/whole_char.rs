//! Starting from a character's token, not from its bytes, where that provably changes nothing.
//! It spares most of the merges in text that is not ASCII.
//!
//! While a character's own merges are under way, no merge of a later rank happens anywhere. So its
//! bytes become its token unless an earlier merge first joins a part of it to a neighbour. For each
//! character we record beside which bytes such a merge exists. And having the token from the start
//! changes nothing if every merge that takes it ranks after its own.

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;

use crate::compile::Pairs;
use crate::model::NONE;

/// The token of a character below U+10000, and the neighbours that might break it up.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct WholeChar {
    id: u32,
    /// A [`bit`] for each such byte before the character, and after it.
    conflicts: [u16; 2],
}

/// Neighbours share bits, which can only make a safe place look unsafe. ASCII has its own,
/// since a space before a character is the commonest conflict.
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
    // The latest of the merges that make a token of up to three bytes.
    let done_by = |id: u32| {
        let (rank, parts) = made[&id];
        parts.iter().filter_map(|part| made.get(part)).fold(rank, |a, &(b, _)| a.max(b))
    };

    // For each fragment and side, the merges that take it: their rank, and the byte beside it.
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
            // Down the character's edge, each part is at risk until its own merge comes.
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
