//! The layout of a compiled model: a header, then flat integer arrays that are used in place.

use std::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};

use crate::hardware::prefetch;
use crate::hash::fold;
use crate::key::{Entry, Key};
use crate::model::{Error, ID_BITS, NONE};
use crate::perfect_hash::PerfectHash;
use crate::whole_char::WholeChar;

#[cfg(target_endian = "big")]
compile_error!("compiled tables are little-endian");

const SECTION_COUNT: usize = 13;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Header {
    piece_seed: u64,
    pair_seed: u64,
    method: [u32; 3],
    unknown_id: u32,
    section_bytes: [u64; SECTION_COUNT],
}

/// How a piece becomes tokens.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    MergeBytes,
    MergeChars,
    WordPiece {
        continuing_root: u32,
        max_word_chars: u32,
    },
    /// As `tokenizers` runs it if `by_word`, and otherwise as SentencePiece does.
    Unigram {
        by_word: bool,
        widest_score: f32,
    },
    Tiling,
}

/// A compiled model on the heap, aligned as [`Bpe::new`](crate::Bpe::new) needs it.
pub struct Compiled(Vec<u64>);

impl AsRef<[u8]> for Compiled {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// A view of a compiled model.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    /// Token `id` is `token_bytes[token_bounds[id]..token_bounds[id + 1]]`.
    pub token_bounds: &'a [u32],
    pub token_bytes: &'a [u8],
    /// The tokens that a whole piece can be, by its key.
    pub pieces: PerfectHash<'a, Entry>,
    /// The merges, as [`pair_entry`] packs them.
    pub pairs: PerfectHash<'a, u64>,
    /// The rank of the merge that makes each token. Empty where ids are in that order already;
    /// otherwise it ends with an extra [`NONE`].
    pub ranks: &'a [u32],
    /// The token for each byte, or [`NONE`].
    pub byte_ids: &'a [u32; 256],
    /// The symbol of each ASCII character that has just one. All else is [`NONE`].
    pub ascii_ids: &'a [u32; 256],
    /// For each pair of ASCII bytes, the token that they merge into. These first merges are the
    /// commonest, and this table spares them a hash.
    pub byte_pairs: &'a [u32; 1 << 14],
    /// Where merging may start from a whole character. Empty in a trie.
    pub whole_chars: &'a [WholeChar],
    /// Unigram's score for each token, then for an unknown character, and then minus infinity.
    pub scores: &'a [f64],
    /// For Unigram, a hashed set of the pairs of characters that are adjacent in some token.
    pub neighbours: &'a [u64],
    pub method: Method,
    pub unknown_id: u32,
}

impl<'a> Tables<'a> {
    /// Lays the tables out in one block.
    pub fn write(&self) -> Compiled {
        use bytemuck::cast_slice;
        let sections: [&[u8]; SECTION_COUNT] = [
            cast_slice(self.token_bounds),
            self.token_bytes,
            cast_slice(self.pieces.buckets),
            cast_slice(self.pieces.slots),
            cast_slice(self.pairs.buckets),
            cast_slice(self.pairs.slots),
            cast_slice(self.ranks),
            cast_slice(self.byte_ids),
            cast_slice(self.byte_pairs),
            cast_slice(self.whole_chars),
            cast_slice(self.scores),
            cast_slice(self.ascii_ids),
            cast_slice(self.neighbours),
        ];
        let header = Header {
            piece_seed: self.pieces.seed,
            pair_seed: self.pairs.seed,
            method: match self.method {
                Method::MergeBytes => [0, 0, 0],
                Method::MergeChars => [1, 0, 0],
                Method::WordPiece { continuing_root, max_word_chars } => {
                    [2, continuing_root, max_word_chars]
                }
                Method::Unigram { by_word, widest_score } => {
                    [3, by_word.into(), widest_score.to_bits()]
                }
                Method::Tiling => [4, 0, 0],
            },
            unknown_id: self.unknown_id,
            section_bytes: sections.map(|section| section.len() as u64),
        };
        let mut words = Vec::new();
        for section in [bytemuck::bytes_of(&header)].into_iter().chain(sections) {
            let start = words.len();
            words.resize(start + section.len().div_ceil(8), 0u64);
            bytemuck::cast_slice_mut(&mut words[start..])[..section.len()].copy_from_slice(section);
        }
        Compiled(words)
    }

    /// Finds the tables in a block, reading only its header.
    pub fn read(block: &'a [u8]) -> Result<Self, Error> {
        let mut rest = block;
        let header = take::<Header>(&mut rest, size_of::<Header>() as u64)?[0];
        let sizes = header.section_bytes;
        Ok(Self {
            token_bounds: take(&mut rest, sizes[0])?,
            token_bytes: take(&mut rest, sizes[1])?,
            pieces: PerfectHash {
                seed: header.piece_seed,
                buckets: take(&mut rest, sizes[2])?,
                slots: take(&mut rest, sizes[3])?,
            },
            pairs: PerfectHash {
                seed: header.pair_seed,
                buckets: take(&mut rest, sizes[4])?,
                slots: take(&mut rest, sizes[5])?,
            },
            ranks: take(&mut rest, sizes[6])?,
            byte_ids: take(&mut rest, sizes[7])?.try_into().map_err(|_| Error::BadTables)?,
            byte_pairs: take(&mut rest, sizes[8])?.try_into().map_err(|_| Error::BadTables)?,
            whole_chars: take(&mut rest, sizes[9])?,
            scores: take(&mut rest, sizes[10])?,
            ascii_ids: take(&mut rest, sizes[11])?.try_into().map_err(|_| Error::BadTables)?,
            neighbours: take(&mut rest, sizes[12])?,
            method: match header.method {
                [0, ..] => Method::MergeBytes,
                [1, ..] => Method::MergeChars,
                [2, continuing_root, max_word_chars] => {
                    Method::WordPiece { continuing_root, max_word_chars }
                }
                [3, by_word, widest] => {
                    Method::Unigram { by_word: by_word != 0, widest_score: f32::from_bits(widest) }
                }
                [4, ..] => Method::Tiling,
                _ => return Err(Error::BadTables),
            },
            unknown_id: header.unknown_id,
        })
    }

    /// The root of the trie, which is also the number of ids.
    #[inline(always)]
    pub fn root(&self) -> u32 {
        (self.token_bounds.len() as u32).saturating_sub(1)
    }

    /// Whether merging starts from bytes, and each has a token.
    pub fn starts_from_every_byte(&self) -> bool {
        self.method == Method::MergeBytes && !self.byte_ids.contains(&NONE)
    }

    /// A token's bytes: empty for a gap or an id out of range.
    #[inline(always)]
    pub fn token(&self, id: u32) -> &'a [u8] {
        match self.token_bounds.get(id as usize..) {
            Some(&[start, end, ..]) => &self.token_bytes[start as usize..end as usize],
            _ => &[],
        }
    }

    /// The token that `piece` is, if it is just one.
    #[inline(always)]
    pub fn whole_piece(&self, piece: &[u8]) -> Option<u32> {
        let key = Key::new(piece, self.pieces.seed);
        // Bytes that are not UTF-8 may share even a short key.
        Some(self.token_with_key(key, || piece)).filter(|&id| id != NONE && self.token(id) == piece)
    }

    /// The token that the piece with this key is, or [`NONE`].
    #[inline(always)]
    pub fn token_with_key<'p>(&self, key: Key, piece: impl FnOnce() -> &'p [u8]) -> u32 {
        let entry = self.pieces.slot(key.hash(self.pieces.seed));
        let id = select_unpredictable(entry.key.equals(key), entry.value, NONE);
        if key.is_short() || id == NONE || self.token(id) == piece() { id } else { NONE }
    }

    /// The token that two neighbours merge into, or [`NONE`].
    #[inline(always)]
    pub fn merged(&self, left: u32, right: u32) -> u32 {
        let key = pair_key(left, right);
        unpack(*self.pairs.slot(pair_hash(key, self.pairs.seed)), key)
    }

    /// Starts the lookup of [`merged`](Self::merged) in three steps, each of which prefetches what
    /// the next one reads.
    #[inline(always)]
    pub fn pair(&self, left: u32, right: u32) -> Pair {
        let key = pair_key(left, right);
        let index = self.pairs.bucket_index(pair_hash(key, self.pairs.seed));
        prefetch(self.pairs.buckets.as_ptr().wrapping_add(index));
        Pair { key, index: index as u32 }
    }

    /// The second step, which finds the pair's slot.
    #[inline(always)]
    pub fn locate(&self, pair: &mut Pair) {
        let hash = pair_hash(pair.key, self.pairs.seed);
        let index = self.pairs.slot_index(pair.index as usize, hash);
        prefetch(self.pairs.slots.as_ptr().wrapping_add(index));
        pair.index = index as u32;
    }

    /// The third step, which reads the merged token or [`NONE`] from the slot.
    #[inline(always)]
    pub fn result(&self, pair: Pair) -> u32 {
        unpack(self.pairs.slots[pair.index as usize], pair.key)
    }

    /// The rank of the merge that makes `id`; [`NONE`] for [`NONE`].
    #[inline(always)]
    pub fn rank(&self, id: u32) -> u32 {
        match self.ranks.len() {
            0 => id,
            len => self.ranks[select_unpredictable(id == NONE, len - 1, id as usize)],
        }
    }
}

/// Two neighbours that are being looked up.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct Pair {
    key: u64,
    /// The index of their bucket after the first step, and of their slot after the second.
    index: u32,
}

/// Takes the next section off the front of `rest`.
fn take<'a, T: Pod>(rest: &mut &'a [u8], byte_count: u64) -> Result<&'a [T], Error> {
    let byte_count = usize::try_from(byte_count).map_err(|_| Error::BadTables)?;
    let section = rest.get(..byte_count).ok_or(Error::BadTables)?;
    *rest = rest.get(byte_count.next_multiple_of(8)..).ok_or(Error::BadTables)?;
    bytemuck::try_cast_slice(section).map_err(|_| Error::BadTables)
}

/// Packs two adjacent ids into the high bits. A table entry keeps the merged id in the low bits.
#[inline(always)]
pub fn pair_key(left: u32, right: u32) -> u64 {
    (u64::from(left) << ID_BITS | u64::from(right)) << ID_BITS
}

#[inline(always)]
pub fn pair_hash(key: u64, seed: u64) -> u64 {
    fold(key, seed)
}

/// The id in an entry, if that has this key. Otherwise [`NONE`].
#[inline(always)]
fn unpack(entry: u64, key: u64) -> u32 {
    select_unpredictable(entry ^ key < NONE.into(), (entry ^ key) as u32, NONE)
}
