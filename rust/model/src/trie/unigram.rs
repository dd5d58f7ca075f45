//! Unigram, with a cache of solved [segments](super::segments), which repeat far more often than
//! words do.
//!
//! When two paths nearly tie, floating-point rounding decides between them. So a segment's tokens
//! can depend on the sum of the scores before it. A cached segment is reused only if its best path
//! wins by more than the floating-point error.

use bytemuck::{Pod, Zeroable, cast};
use omnitok_error::interrupt;

use super::lattice::{Lattice, MAX_LEAD_CHARS};
use super::segments::{BATCH, for_each_batch};
use crate::hardware::{Pages, chunk_at, ones, prefetch};
use crate::hash::{SPREAD, fold};
use crate::model::NONE;
use crate::tables::{Method, Tables};

/// The cache's two sizes, in entries. It starts small, so that a first count touches little memory.
/// After solving as many segments as it has entries, it grows to two huge pages.
const SIZES: [usize; 2] = if cfg!(test) { [2, 8] } else { [1 << 9, 1 << 16] };

/// The longest segment that is cached.
const KEY_BYTES: usize = MAX_LEAD_CHARS;

/// The bytes between two checks for an interrupt.
const CHECKED_BYTES: usize = 1 << 16;

/// How a library adds up scores.
pub trait Scoring {
    /// The gap between 1 and the next floating-point number.
    const EPSILON: f64;
    /// Once a sum is larger than this, the library restarts it from zero.
    const MAX_SUM: f64;
    /// Whether each word, which starts with a space, is solved on its own.
    const BY_WORD: bool;

    fn add(sum: f64, score: f64) -> f64;
}

/// Hugging Face's library.
struct Tokenizers;

impl Scoring for Tokenizers {
    const EPSILON: f64 = f64::EPSILON;
    const MAX_SUM: f64 = f64::INFINITY;
    const BY_WORD: bool = true;

    #[inline(always)]
    fn add(sum: f64, score: f64) -> f64 {
        sum + score
    }
}

struct SentencePiece;

impl Scoring for SentencePiece {
    const EPSILON: f64 = f32::EPSILON as f64;
    const MAX_SUM: f64 = 100_000.0;
    const BY_WORD: bool = false;

    #[inline(always)]
    fn add(sum: f64, score: f64) -> f64 {
        (sum as f32 + score as f32).into()
    }
}

/// A segment's bytes inverted, then zeros. UTF-8 has no 0xFF, so the zeros give its length.
type Key = [u64; KEY_BYTES / 8];

/// A solved segment, in one cache line.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Entry {
    key: Key,
    /// The smallest margin by which its best path would win with no rounding.
    lead: f32,
    len: u32,
    tokens: [u32; 6],
}

/// One thread's cache and buffers.
#[derive(Default)]
pub struct Unigram {
    small_cache: Vec<Entry>,
    large_cache: Option<Pages<Entry>>,
    solved_count: usize,
    /// Solves the segments that the cache lacks.
    lattice: Lattice,
    /// Solves a cached segment again, when its margin is too small for the cached tokens to be
    /// reused.
    spare_lattice: Lattice,
    tokens: Vec<u32>,
    sum: f64,
    /// Where the ids of the present word or piece begin.
    first_id: usize,
}

impl Unigram {
    /// Appends the ids of the pieces between `bounds`, each followed by [`NONE`]. After an
    /// interrupt some are missing.
    #[inline(always)]
    pub fn encode(&mut self, tables: &Tables, text: &str, bounds: &[usize], ids: &mut Vec<u32>) {
        let Method::Unigram { by_word, widest_score: widest } = tables.method else {
            unreachable!("only a Unigram model has scores");
        };
        (self.sum, self.first_id) = (0.0, ids.len());
        let mut checked = 0;
        for_each_batch(
            tables,
            by_word,
            text,
            bounds,
            #[inline(always)]
            |segments| {
                let end = segments[segments.len() - 1];
                if end - checked > CHECKED_BYTES {
                    checked = end;
                    interrupt::check().ok()?;
                }
                match by_word {
                    true => self.encode_batch::<Tokenizers>(tables, widest, text, segments, ids),
                    false => {
                        self.encode_batch::<SentencePiece>(tables, widest, text, segments, ids)
                    }
                }
            },
        );
        self.lattice.clear();
        if self.tokens.capacity() > CHECKED_BYTES {
            self.tokens = Vec::new();
        }
    }

    /// Encodes the segments between `bounds`, where an empty segment ends a piece. `widest_score`
    /// is the most by which one token changes a sum.
    #[inline(always)]
    fn encode_batch<S: Scoring>(
        &mut self,
        tables: &Tables,
        widest_score: f32,
        text: &str,
        bounds: &[usize],
        ids: &mut Vec<u32>,
    ) -> Option<()> {
        if self.large_cache.is_none() && self.solved_count > SIZES[0] {
            (self.large_cache, self.solved_count) = (Pages::zeroed(SIZES[1], 0), 0);
        }
        self.small_cache.resize(SIZES[0], Entry::zeroed());
        let cache = self.large_cache.as_deref_mut().unwrap_or(&mut self.small_cache);

        let (mut keys, mut slots, mut misses) = ([Key::default(); BATCH], [0; BATCH], 0);
        for (both, at) in bounds.windows(2).zip(0..BATCH) {
            keys[at] = key(text.as_bytes(), both[0], both[1]);
            slots[at] = hash(keys[at]) & (cache.len() - 1);
            prefetch(&cache[slots[at]]);
        }
        for (both, at) in bounds.windows(2).zip(0..BATCH) {
            let is_missing = (cache[slots[at]].key != keys[at]) | (both[1] - both[0] > KEY_BYTES);
            misses |= u64::from(is_missing & (both[0] < both[1])) << at;
        }
        self.lattice.clear();
        ones(misses).for_each(|at| self.lattice.add(&text[bounds[at]..bounds[at + 1]]));
        self.solved_count += misses.count_ones() as usize;

        let mut sum = self.sum;
        for (both, at) in bounds.windows(2).zip(0..BATCH) {
            let (entry, len) = (&mut cache[slots[at]], both[1] - both[0]);
            if len == 0 {
                ids.push(NONE);
                sum = 0.0;
                continue;
            } else if S::BY_WORD && text.as_bytes()[both[0]] == b' ' {
                (sum, self.first_id) = (0.0, ids.len());
            }
            // Each addition on the best path, and on its rival, may be off by half a unit in the
            // last place.
            let reach = sum.abs() + len as f64 * f64::from(widest_score);
            let rounding = len as f64 * reach * S::EPSILON;
            let may_cache = len <= KEY_BYTES && reach <= S::MAX_SUM;
            let is_miss = misses >> at & 1 == 1;
            if !is_miss && may_cache && entry.key == keys[at] && f64::from(entry.lead) > rounding {
                for &token in &entry.tokens[..entry.len as usize] {
                    sum = S::add(sum, tables.scores[token.min(tables.root()) as usize]);
                    write(tables, token, self.first_id, ids);
                }
                continue;
            }
            let lattice = if is_miss {
                &mut self.lattice
            } else {
                self.spare_lattice.clear();
                self.spare_lattice.add(&text[both[0]..both[1]]);
                &mut self.spare_lattice
            };
            let lead = lattice.solve::<S>(tables, &mut sum, &mut self.tokens)?;
            self.tokens.iter().for_each(|&token| write(tables, token, self.first_id, ids));
            if may_cache && let Some(room) = entry.tokens.get_mut(..self.tokens.len()) {
                room.copy_from_slice(&self.tokens);
                (entry.key, entry.len) = (keys[at], room.len() as u32);
                entry.lead = ((lead - rounding) as f32).next_down();
            }
        }
        self.sum = sum;
        Some(())
    }
}

/// Appends a token. An unknown character is spelled in bytes if the model has byte tokens.
/// Otherwise it becomes the unknown token, and joins an unknown token right before it in the same
/// word, which starts at `first_id`.
#[inline(always)]
fn write(tables: &Tables, token: u32, first_id: usize, ids: &mut Vec<u32>) {
    if token < tables.root() && token != tables.unknown_id {
        ids.push(token);
    } else if tables.unknown_id == NONE {
        let c = char::from_u32(token - tables.root()).unwrap_or_default();
        let id = |byte| tables.byte_ids[usize::from(byte)];
        ids.extend(c.encode_utf8(&mut [0; 4]).bytes().map(id).filter(|&id| id != NONE));
    } else if ids[first_id..].last() != Some(&tables.unknown_id) {
        ids.push(tables.unknown_id);
    }
}

/// The key of `text[start..end]`, or of as much as fits.
#[inline(always)]
fn key(text: &[u8], start: usize, end: usize) -> Key {
    static MASKS: [[u8; KEY_BYTES]; 2] = [[0xFF; _], [0; _]];
    let len = (end - start).min(KEY_BYTES);
    let mask: Key =
        bytemuck::pod_read_unaligned(&MASKS.as_flattened()[KEY_BYTES - len..][..KEY_BYTES]);
    let words: Key = cast(chunk_at(text, start).copied().unwrap_or_else(|| {
        let mut padded = [0; KEY_BYTES];
        padded[..len].copy_from_slice(&text[start..start + len]);
        padded
    }));
    std::array::from_fn(|at| !words[at] & mask[at])
}

#[inline(always)]
fn hash(key: Key) -> usize {
    fold(key[0] ^ key[2].rotate_left(29), key[1] ^ key[3].rotate_left(29) ^ SPREAD) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Alphabet, Division, Model, TrieModel};

    const TOKENS: [&str; 12] =
        ["?", " ", "a", "b", " a", "aa", "ab", "ba", " b", "aab", "b b", "éa"];

    /// The textbook algorithm, on the whole text or on each whole word.
    fn reference<S: Scoring>(scores: &[f64], unknown_score: f64, text: &str) -> Vec<u32> {
        if S::BY_WORD
            && let Some((at, _)) = text.match_indices(' ').find(|&(at, _)| at > 0)
        {
            let words = [&text[..at], &text[at..]];
            return words.map(|word| reference::<S>(scores, unknown_score, word)).concat();
        }
        let mut paths = vec![(f64::NEG_INFINITY, 0, 0); text.len() + 1];
        paths[0].0 = 0.0;
        for (start, c) in text.char_indices() {
            let so_far = paths[start].0;
            if so_far.abs() > S::MAX_SUM {
                paths[start..].iter_mut().take(8).for_each(|path| path.0 = S::add(path.0, -so_far));
            }
            let known = (1..TOKENS.len()).filter(|&id| text[start..].starts_with(TOKENS[id]));
            let known = known.map(|id| (id, TOKENS[id].len(), scores[id]));
            for (id, len, score) in known.chain((!c.is_ascii()).then_some((0, 2, unknown_score))) {
                let score = S::add(paths[start].0, score);
                if score > paths[start + len].0 {
                    paths[start + len] = (score, id as u32, len);
                }
            }
        }
        let (mut ids, mut end) = (Vec::new(), text.len());
        while end > 0 {
            ids.push(paths[end].1);
            end -= paths[end].2;
        }
        ids.dedup_by(|a, b| (*a, *b) == (0, 0));
        ids.into_iter().rev().collect()
    }

    /// Scores that nearly tie, on texts long enough for the sum to start again several times.
    #[test]
    fn cached_segments_get_the_tokens_of_one_lattice() {
        for seed in 0..20 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let noise = [1e-14, 0.004, 0.05, 5.0][seed as usize % 4];
            let scores = TOKENS.map(|token| -9.1 * token.len() as f64 + noise * rng.f64());
            let chars: Vec<char> = "aaabb  é".chars().collect();
            let text: String = (0..40_000).map(|_| chars[rng.usize(..chars.len())]).collect();
            let encode = |compiled, text: &str| {
                let (bpe, mut ids) = (crate::Bpe::new(compiled).unwrap(), Vec::new());
                bpe.with_encoder(|encoder| encoder.encode_whole(text, &mut ids)).unwrap();
                ids
            };

            let model = Model {
                alphabet: Alphabet::Chars { byte_ids: None, unknown_id: Some(0) },
                ..Model::from_ranks(TOKENS.map(Vec::from).into())
            };
            let compiled = model.compile_unigram(&scores.map(|score| score as f32), -40.0, 3);
            let expected = reference::<SentencePiece>(&scores, -40.0, &text);
            assert!(encode(compiled.unwrap(), &text) == expected, "seed {seed}");

            let division = Division::Unigram { scores: scores.into() };
            let model =
                TrieModel { tokens: TOKENS.map(String::from).into(), unknown_id: 0, division };
            let unknown_score = scores.into_iter().fold(0.0, f64::min) - 10.0;
            let text: String = text.chars().take(3000).collect();
            let expected = reference::<Tokenizers>(&scores, unknown_score, &text);
            assert!(encode(model.compile().unwrap(), &text) == expected, "seed {seed}");
        }
    }
}
