//! Starting from a character's token, not from its bytes, where that provably changes nothing.
//! It spares most of the merges in text that is not ASCII.
//!
//! If every merge ranks after those that make its parts, merges happen in order of rank. A
//! character's bytes then become its token unless some merge of an earlier rank first joins a
//! part of it to a neighbour. For each character we record beside which bytes such a merge exists.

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
    threats: [u16; 2],
}

/// Neighbours share bits, which can only make a safe place look unsafe. ASCII has its own,
/// since a space before a character is the commonest threat.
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
    const NEVER: Self = Self { id: NONE, threats: [u16::MAX; 2] };

    /// The character's token, if it is sure to form between these two bytes.
    #[inline(always)]
    pub fn between(self, before: u8, after: u8) -> Option<u32> {
        (self.threats[0] & bit(before) | self.threats[1] & bit(after) == 0).then_some(self.id)
    }
}

/// An entry for each code point, for a model whose merges start from characters in any case.
pub fn alphabet<'a>(ids: impl Iterator<Item = (&'a [u8], u32)>) -> Vec<WholeChar> {
    let mut table = vec![WholeChar::NEVER; 1 << 16];
    for (token, id) in ids {
        if let Some(code_point) = only_char(token) {
            table[code_point] = WholeChar { id, threats: [0; 2] };
        }
    }
    table
}

/// The code point of a token that is one character below U+10000.
fn only_char(token: &[u8]) -> Option<usize> {
    let mut chars = str::from_utf8(token).ok()?.chars();
    chars.next().filter(|&c| c < '\u{10000}' && chars.next().is_none()).map(|c| c as usize)
}

/// An entry for each code point, or none if the merges are not in order.
pub fn table(tokens: &[Vec<u8>], pairs: &Pairs) -> Vec<WholeChar> {
    let made: HashMap<u32, (u32, [u32; 2])> =
        pairs.iter().map(|(&(left, right), &(rank, id))| (id, (rank, [left, right]))).collect();
    let precedes = |part: &u32, rank| made.get(part).is_none_or(|&(earlier, _)| earlier < rank);
    if !made.values().all(|(rank, parts)| parts.iter().all(|part| precedes(part, *rank))) {
        return Vec::new();
    }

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
        let threats = [0, 1].map(|side| {
            // Down the character's edge, each part is at risk until its own merge comes.
            let (mut whole, mut threats) = (id, 0);
            while let Some(&(rank, parts)) = made.get(&whole) {
                whole = parts[side];
                let rivals = takers.get(&(whole, side)).into_iter().flatten();
                threats |= rivals
                    .filter(|rival| rival.0 <= rank)
                    .fold(0, |bits, rival| bits | bit(rival.1));
            }
            threats
        });
        table[code_point] = WholeChar { id, threats };
    }
    table
}
