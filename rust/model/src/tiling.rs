//! Tiling, as Claude does it: of all the ways to spell some bytes in tokens, it finds one with the
//! fewest tokens.
//!
//! The tokens are in a trie like that of [`crate::trie`], but over bytes. Each single byte is a
//! token whose id is the byte. So any text has a tiling, and the first step of a walk needs no
//! lookup.

use foldhash::{HashMap, HashMapExt};
use omnitok_error::interrupt;

use crate::compile::{pair_table, token_bounds};
use crate::key::Entry;
use crate::model::{Error, MAX_TOKENS, NONE};
use crate::perfect_hash;
use crate::tables::{Compiled, Method, Tables};

/// After a piece with more bytes than this, the buffer is freed.
const KEPT_BYTES: usize = 1 << 16;

/// A vocabulary whose text is tiled.
#[derive(Debug, Clone)]
pub struct TilingModel {
    /// The tokens of several bytes, whose ids start at 256.
    pub tokens: Vec<Vec<u8>>,
}

impl TilingModel {
    /// Checks the model and builds its tables.
    pub fn compile(&self) -> Result<Compiled, Error> {
        let bytes = (0..=u8::MAX).map(|byte| vec![byte]);
        let tokens: Vec<Vec<u8>> = bytes.chain(self.tokens.iter().cloned()).collect();
        let nodes = nodes(&tokens)?;
        let pairs = pair_table(|| {
            nodes.iter().filter_map(|(prefix, &node)| {
                let (&last, parent) = prefix.split_last()?;
                Some((*nodes.get(parent)?, last.into(), node))
            })
        })?;
        let no_pieces = perfect_hash::build(Entry::default(), |_| Vec::new())?;
        let tables = Tables {
            method: Method::Tiling,
            token_bounds: &token_bounds(&tokens)?,
            token_bytes: &tokens.concat(),
            pieces: no_pieces.view(),
            pairs: pairs.view(),
            ranks: &[],
            scores: &[],
            neighbours: &[],
            byte_ids: &[NONE; _],
            ascii_ids: &[NONE; _],
            byte_pairs: &[NONE; _],
            whole_chars: &[],
            unknown_id: NONE,
        };
        Ok(tables.write())
    }
}

/// Numbers each prefix of a token. A prefix that is itself a token gets its id, and the others get
/// numbers past all the ids.
fn nodes(tokens: &[Vec<u8>]) -> Result<HashMap<&[u8], u32>, Error> {
    let mut nodes = HashMap::with_capacity(3 * tokens.len());
    for (token, id) in tokens.iter().zip(0..) {
        if let Some(first) = nodes.insert(&token[..], id) {
            return Err(Error::RepeatedToken(first, id));
        }
    }
    for prefix in tokens.iter().flat_map(|token| (1..token.len()).map(|len| &token[..len])) {
        let next = nodes.len() as u32;
        nodes.entry(prefix).or_insert(next);
    }
    if nodes.len() > MAX_TOKENS { Err(Error::TooLarge) } else { Ok(nodes) }
}

/// The token that is exactly these bytes.
#[inline(always)]
pub fn find(tables: &Tables, bytes: &[u8]) -> Option<u32> {
    let (&first, rest) = bytes.split_first()?;
    let step = |node, &byte: &u8| Some(tables.merged(node, byte.into())).filter(|&to| to != NONE);
    rest.iter().try_fold(first.into(), step).filter(|&node| node < tables.root())
}

/// The best way found to reach a place: how many tokens it has, and the last of them.
#[derive(Clone, Copy)]
struct Path {
    token_count: u32,
    id: u32,
}

/// A buffer that is reused from one piece to the next.
#[derive(Default)]
pub struct Tiler {
    /// The best path to each place, indexed by the number of bytes before it.
    paths: Vec<Path>,
}

impl Tiler {
    /// Appends the fewest ids that spell `bytes`. Of equal tilings, it takes the one whose last
    /// token is longest.
    #[inline(always)]
    pub fn tile(&mut self, tables: &Tables, bytes: &[u8], ids: &mut Vec<u32>) {
        if let Some(id) = find(tables, bytes) {
            return ids.push(id);
        }
        let paths = &mut self.paths;
        paths.clear();
        paths.resize(bytes.len() + 1, Path { token_count: u32::MAX, id: NONE });
        paths[0].token_count = 0;
        for (start, &first) in bytes.iter().enumerate() {
            if start % KEPT_BYTES == KEPT_BYTES - 1 && interrupt::check().is_err() {
                *paths = Vec::new();
                return;
            }
            let token_count = paths[start].token_count + 1;
            let (mut node, mut end) = (u32::from(first), start + 1);
            while node != NONE {
                if node < tables.root() && token_count < paths[end].token_count {
                    paths[end] = Path { token_count, id: node };
                }
                node = bytes.get(end).map_or(NONE, |&byte| tables.merged(node, byte.into()));
                end += 1;
            }
        }
        let (first, mut end) = (ids.len(), bytes.len());
        while end > 0 {
            ids.push(paths[end].id);
            end -= tables.token(paths[end].id).len();
        }
        ids[first..].reverse();
        if paths.len() > KEPT_BYTES {
            *paths = Vec::new();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fewest(tokens: &[Vec<u8>], text: &[u8]) -> usize {
        let lengths = tokens.iter().filter(|token| text.starts_with(token)).map(Vec::len);
        let rests = lengths.chain([1]).filter_map(|len| text.get(len..));
        rests.map(|rest| 1 + fewest(tokens, rest)).min().unwrap_or(0)
    }

    #[test]
    fn a_tiling_spells_its_text_and_none_is_shorter() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let mut word = |lengths| (0..rng.usize(lengths)).map(|_| rng.u8(b'a'..b'd')).collect();
        for _ in 0..50 {
            let mut tokens: Vec<Vec<u8>> = (0..20).map(|_| word(2..6)).collect();
            tokens.sort();
            tokens.dedup();
            let compiled = TilingModel { tokens: tokens.clone() }.compile().unwrap();
            let tables = Tables::read(compiled.as_ref()).unwrap();
            for text in (0..50).map(|_| word(0..14)) {
                let mut ids = Vec::new();
                Tiler::default().tile(&tables, &text, &mut ids);
                assert_eq!(
                    ids.iter().map(|&id| tables.token(id)).collect::<Vec<_>>().concat(),
                    text
                );
                assert_eq!(ids.len(), fewest(&tokens, &text));
            }
        }
    }
}
