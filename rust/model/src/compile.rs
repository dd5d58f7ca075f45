//! Turns a [`Model`] into tables.
//!
//! Many pairs may spell one token, but only one of them ever makes it. The merges inside a stretch
//! of text happen in the same order whatever surrounds it, until a merge crosses its edge. So a
//! token is always made by the last merge in the encoding of its own bytes, and only that pair is
//! kept. This shrinks the table, and reduces all three kinds of [`Merges`] to one.

use foldhash::{HashMap, HashMapExt, HashSet};

use crate::key::{Entry, Key};
use crate::merge::HeapMerger;
use crate::model::{Alphabet, Error, MAX_TOKENS, Merges, Model, NONE};
use crate::perfect_hash::{self, Built};
use crate::tables::{Compiled, Method, Tables, pair_hash, pair_key};
use crate::whole_char;

type Ids<'a> = HashMap<&'a [u8], u32>;

/// For each pair that is kept: the rank of its merge, and the token that it makes.
pub type Pairs = HashMap<(u32, u32), (u32, u32)>;

impl Model {
    /// Checks the model and builds its tables. The same model always gives the same bytes.
    pub fn compile(&self) -> Result<Compiled, Error> {
        let token_bounds = token_bounds(&self.tokens)?;
        let ids = self.ids()?;
        let (pairs, reachable) = self.pairs(&ids)?;
        let mut whole = if self.whole_pieces { ids.values().copied().collect() } else { reachable };
        // Sorting by id visits the tokens in the order in which they lie in memory.
        whole.sort_unstable();
        let piece_table = perfect_hash::build(Entry::default(), |seed| {
            // A piece is valid UTF-8, so it can never equal a token that holds the byte 0xFF.
            let tokens = whole.iter().map(|&id| (&self.tokens[id as usize], id));
            let entry = |(token, id): (&Vec<u8>, u32)| {
                let key = Key::new(token, seed);
                (key.hash(seed), Entry { key, value: id })
            };
            tokens.filter(|(token, _)| !token.contains(&0xFF)).map(entry).collect()
        })?;
        let pair_table =
            pair_table(|| pairs.iter().map(|(&(left, right), &(_, id))| (left, right, id)))?;

        let (byte_ids, unknown_id) = self.fallbacks(&ids);
        let ascii_ids = std::array::from_fn(|byte| {
            let id = ids.get(&[byte as u8][..]).copied().unwrap_or(byte_ids[byte]);
            if byte < 0x80 { id } else { NONE }
        });
        let byte_pairs: Vec<u32> = (0..1 << 14)
            .map(|both| (ascii_ids[both & 0x7F], ascii_ids[both >> 7]))
            .map(|pair| pairs.get(&pair).map_or(NONE, |&(_, id)| id))
            .collect();

        let tables = Tables {
            token_bounds: &token_bounds,
            token_bytes: &self.tokens.concat(),
            pieces: piece_table.view(),
            pairs: pair_table.view(),
            ranks: &rank_table(&pairs, self.tokens.len()),
            byte_ids: &byte_ids,
            ascii_ids: &ascii_ids,
            byte_pairs: byte_pairs[..].try_into().expect("one entry for each two bytes"),
            scores: &[],
            neighbours: &[],
            method: match self.alphabet {
                Alphabet::Bytes => Method::MergeBytes,
                Alphabet::Chars { .. } => Method::MergeChars,
            },
            whole_chars: &match self.alphabet {
                Alphabet::Bytes => whole_char::table(&self.tokens, &pairs),
                Alphabet::Chars { .. } => {
                    whole_char::alphabet(ids.iter().map(|(&token, &id)| (token, id)))
                }
            },
            unknown_id,
        };
        Ok(tables.write())
    }

    /// The token for each byte, and the unknown token. Any of them may be [`NONE`].
    pub(crate) fn fallbacks(&self, ids: &Ids) -> ([u32; 256], u32) {
        match &self.alphabet {
            Alphabet::Bytes => {
                let id = |byte| ids.get(&[byte as u8][..]).copied().unwrap_or(NONE);
                (std::array::from_fn(id), NONE)
            }
            Alphabet::Chars { byte_ids, unknown_id } => {
                (byte_ids.as_deref().copied().unwrap_or([NONE; 256]), unknown_id.unwrap_or(NONE))
            }
        }
    }

    /// The tokens that text can spell: all but the gaps and the fallbacks.
    pub(crate) fn ids(&self) -> Result<Ids<'_>, Error> {
        let mut fallbacks = HashSet::default();
        if let Alphabet::Chars { byte_ids, unknown_id } = &self.alphabet {
            fallbacks.extend(byte_ids.iter().flat_map(|ids| **ids).chain(*unknown_id));
        }
        if let Some(&id) = fallbacks.iter().filter(|&&id| id as usize >= self.tokens.len()).min() {
            return Err(Error::BadFallback(id));
        }
        let mut ids = Ids::with_capacity(self.tokens.len());
        for (token, id) in self.tokens.iter().zip(0..) {
            if !token.is_empty()
                && !fallbacks.contains(&id)
                && let Some(first) = ids.insert(token, id)
            {
                return Err(Error::RepeatedToken(first, id));
            }
        }
        Ok(ids)
    }

    /// The pairs worth keeping, and the tokens that their own bytes merge into.
    fn pairs(&self, ids: &Ids) -> Result<(Pairs, Vec<u32>), Error> {
        let order = Order::of(self, ids)?;
        // Take the shortest tokens first, so that all of a token's merges but the last are known
        // when its turn comes.
        let mut by_length: Vec<(&[u8], u32)> =
            ids.iter().map(|(&token, &id)| (token, id)).collect();
        by_length.sort_unstable_by_key(|&(token, id)| (token.len(), id));

        let mut pairs = Pairs::with_capacity(ids.len());
        let mut reachable = Vec::with_capacity(ids.len());
        let mut merger = HeapMerger::default();
        let (alphabet, mut symbols) = (self.symbols(ids), Vec::new());
        for (token, id) in by_length {
            symbols.clear();
            let symbol = |unit: u32| alphabet.get(&unit).copied().unwrap_or(NONE);
            match self.alphabet {
                Alphabet::Bytes => symbols.extend(token.iter().map(|&byte| symbol(byte.into()))),
                Alphabet::Chars { .. } => {
                    let Ok(text) = str::from_utf8(token) else { continue };
                    symbols.extend(text.chars().map(|c| symbol(c.into())));
                }
            }
            if symbols.contains(&NONE) {
                continue;
            }
            let mut parts =
                merger.merge(&symbols, &|left, right| pairs.get(&(left, right)).copied());
            match [parts.next(), parts.next(), parts.next()] {
                [Some(_), None, _] => reachable.push(id),
                [Some(left), Some(right), None] => {
                    if let Some(rank) = order.rank(left, right, id) {
                        pairs.insert((left, right), (rank, id));
                        reachable.push(id);
                    }
                }
                _ => {}
            }
        }
        Ok((pairs, reachable))
    }

    /// The token for each byte or code point that merging may start from.
    fn symbols(&self, ids: &Ids) -> HashMap<u32, u32> {
        let unit = |token: &[u8]| match (&self.alphabet, token) {
            (Alphabet::Bytes, &[byte]) => Some(byte.into()),
            (Alphabet::Bytes, _) | (_, [_, _, _, _, _, ..]) => None,
            _ => str::from_utf8(token).ok()?.parse::<char>().ok().map(u32::from),
        };
        ids.iter().filter_map(|(token, &id)| Some((unit(token)?, id))).collect()
    }
}

/// [`Merges`], indexed for lookups.
enum Order<'a> {
    Ids,
    /// The token that each merge makes, its two parts and its rank, sorted. `starts` tells where
    /// each token's merges are.
    Listed {
        merges: Vec<[u32; 4]>,
        starts: Vec<u32>,
    },
    Scores {
        scores: &'a [f32],
        descending: Vec<f32>,
    },
}

impl<'a> Order<'a> {
    fn of(model: &'a Model, ids: &Ids) -> Result<Self, Error> {
        match &model.merges {
            Merges::ById => Ok(Self::Ids),
            Merges::List(list) => Self::listed(list, &model.tokens, ids),
            Merges::Scores(scores) if scores.len() == model.tokens.len() => {
                let mut descending: Vec<_> =
                    scores.iter().copied().filter(|s| !s.is_nan()).collect();
                descending.sort_unstable_by(|a, b| b.total_cmp(a));
                Ok(Self::Scores { scores, descending })
            }
            Merges::Scores(scores) => {
                Err(Error::BadScores { scores: scores.len(), tokens: model.tokens.len() })
            }
        }
    }

    fn listed(list: &[(u32, u32)], tokens: &[Vec<u8>], ids: &Ids) -> Result<Self, Error> {
        let token = |id: u32| tokens.get(id as usize).filter(|token| !token.is_empty());
        let mut is_spelled = vec![false; tokens.len()];
        ids.values().for_each(|&id| is_spelled[id as usize] = true);
        let (mut merges, mut joined, mut made) = (Vec::with_capacity(list.len()), Vec::new(), 0);
        for (&(left, right), rank) in list.iter().zip(0..) {
            let bad_merge = || Error::BadMerge(rank as usize);
            let parts = token(left).zip(token(right)).ok_or_else(bad_merge)?;
            joined.clone_from(parts.0);
            joined.extend_from_slice(parts.1);
            // Merges mostly come in the order of the tokens that they make, which spares a lookup.
            let is_joined = |&id: &u32| token(id) == Some(&joined) && is_spelled[id as usize];
            let expected = [made, made + 1].into_iter().find(is_joined);
            made = expected.or_else(|| ids.get(&joined[..]).copied()).ok_or_else(bad_merge)?;
            merges.push([made, left, right, rank]);
        }
        merges.sort_by_key(|merge| merge[0]);
        let mut starts = Vec::with_capacity(tokens.len() + 1);
        for (merge, index) in merges.iter().zip(0..) {
            starts.resize(merge[0] as usize + 1, index);
        }
        starts.resize(tokens.len() + 1, merges.len() as u32);
        Ok(Self::Listed { merges, starts })
    }

    /// The rank of merging `left` and `right` into `id`, if the model allows it.
    fn rank(&self, left: u32, right: u32, id: u32) -> Option<u32> {
        match self {
            Self::Ids => Some(id),
            Self::Listed { merges, starts } => {
                let own = &merges[starts[id as usize] as usize..starts[id as usize + 1] as usize];
                // A pair that is listed twice takes its later rank, as in `tokenizers`.
                own.iter().rfind(|merge| merge[1..3] == [left, right]).map(|merge| merge[3])
            }
            Self::Scores { scores, descending } => {
                Some(descending.partition_point(|&score| score > scores[id as usize]) as u32)
            }
        }
    }
}

/// Each token's rank, renumbered to fit beside an id. The table is empty if the ids can serve as
/// ranks.
fn rank_table(pairs: &Pairs, token_count: usize) -> Vec<u32> {
    let mut merges: Vec<(u32, u32)> = pairs.values().copied().collect();
    merges.sort_unstable();
    if merges.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1) {
        return Vec::new();
    }
    let mut ranks = vec![NONE; token_count + 1];
    for (equals, rank) in merges.chunk_by(|a, b| a.0 == b.0).zip(0..) {
        for &(_, id) in equals {
            ranks[id as usize] = rank;
        }
    }
    ranks
}

/// Where each token starts when they are laid end to end, and where the last one ends.
pub fn token_bounds(tokens: &[impl AsRef<[u8]>]) -> Result<Vec<u32>, Error> {
    let mut bounds = vec![0];
    for token in tokens {
        let end = bounds[bounds.len() - 1] as usize + token.as_ref().len();
        bounds.push(u32::try_from(end).map_err(|_| Error::TooLarge)?);
    }
    if tokens.len() > MAX_TOKENS { Err(Error::TooLarge) } else { Ok(bounds) }
}

/// Builds the pair table from `triples`, each of which is two adjacent tokens and the token that
/// they merge into.
pub fn pair_table<I: Iterator<Item = (u32, u32, u32)>>(
    triples: impl Fn() -> I,
) -> Result<Built<u64>, Error> {
    perfect_hash::build(u64::MAX, |seed| {
        let entry = |(left, right, made)| {
            let key = pair_key(left, right);
            (pair_hash(key, seed), key | u64::from(made))
        };
        triples().map(entry).collect()
    })
}
