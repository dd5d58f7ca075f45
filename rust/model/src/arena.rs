//! The piece cache's arena, for what does not fit in an entry: lists of ids, and long pieces.

use crate::hardware::{Pages, bits_where, ones, prefetch};
use crate::packed::PackedIds;

/// The first word in use. Starting 64 kB below the huge pages lets a short text use little memory.
const START: usize = if cfg!(test) { 0 } else { Pages::<u32>::HUGE - (16 << 10) };

/// The arena's size in words. The last 12 MB are on huge pages.
const END: usize = if cfg!(test) { 600 } else { 7 * Pages::<u32>::HUGE };

/// A bump allocator of 32-bit words, which is cleared whole when it fills up.
pub struct Arena {
    words: Pages<u32>,
    len: usize,
    /// The lists of ids in this batch that are too long for the arena, or found it full.
    spills: Vec<Vec<u32>>,
}

impl Arena {
    /// How many values [`write`](Self::write) may read past the last.
    pub const SLACK: usize = 32;

    pub fn new() -> Option<Self> {
        Some(Self {
            words: Pages::zeroed(END, Pages::<u32>::HUGE)?,
            len: START,
            spills: Vec::new(),
        })
    }

    /// Packs a piece's ids, and stores them if there are several.
    #[inline(always)]
    pub fn add(&mut self, mut ids: impl ExactSizeIterator<Item = u32>) -> PackedIds {
        let (count, offset) = (ids.len(), self.len);
        if count == 1 {
            return PackedIds(ids.next().expect("there is one"));
        }
        if count > PackedIds::MAX_TOKENS || offset + count > END {
            return self.add_vec(ids.collect());
        }
        self.words[offset..][..count].iter_mut().zip(ids).for_each(|(word, id)| *word = id);
        self.len += count;
        PackedIds::in_arena(count, offset)
    }

    /// Like [`add`](Self::add), but a list that does not fit is kept as it is and not copied.
    pub fn add_vec(&mut self, ids: Vec<u32>) -> PackedIds {
        if ids.len() <= PackedIds::MAX_TOKENS && self.len + ids.len() <= END {
            return self.add(ids.into_iter());
        }
        self.spills.push(ids);
        PackedIds::spilled(self.spills.len() - 1)
    }

    /// The offset at which `piece` would be stored, or `None` if there is no room for it.
    #[inline(always)]
    pub fn offset_for(&self, piece: &[u8]) -> Option<u32> {
        (self.len + 1 + piece.len().div_ceil(4) <= END).then_some(self.len as u32)
    }

    /// Stores a long piece after its packed ids, at the offset that `offset_for` gave.
    #[inline(always)]
    pub fn add_piece(&mut self, piece: &[u8], piece_ids: PackedIds) {
        let words = &mut self.words[self.len..];
        words[0] = piece_ids.0;
        bytemuck::cast_slice_mut(&mut words[1..])[..piece.len()].copy_from_slice(piece);
        self.len += 1 + piece.len().div_ceil(4);
    }

    /// The packed ids at `offset`, if the piece stored there is `piece`. The caller has already
    /// compared their lengths.
    #[inline(always)]
    pub fn ids_for(&self, piece: &[u8], offset: u32) -> Option<PackedIds> {
        let (&piece_ids, rest) = self.words[offset as usize..].split_first()?;
        bytemuck::cast_slice(rest).starts_with(piece).then_some(PackedIds(piece_ids))
    }

    #[inline(always)]
    pub fn prefetch(&self, offset: u32) {
        prefetch(&self.words[self.len.saturating_sub(1).min(offset as usize)]);
    }

    #[inline(always)]
    pub fn word(&mut self, offset: u32) -> Option<&mut u32> {
        self.words.get_mut(offset as usize)
    }

    /// Ends a batch, and clears the arena if it is nearly full. Returns whether it did.
    #[inline(always)]
    pub fn clear_if_full(&mut self) -> bool {
        self.spills.clear();
        let is_full = self.len > END - END / 64;
        if is_full {
            self.len = START;
        }
        is_full
    }

    /// Counts the tokens of these pieces.
    #[inline(always)]
    pub fn count(&self, packed: &[PackedIds]) -> usize {
        if self.spills.is_empty() {
            return packed.iter().map(|piece_ids| piece_ids.token_count()).sum::<u32>() as usize;
        }
        let count = |piece_ids: &PackedIds| match piece_ids.is_spilled() {
            true => self.spills[piece_ids.offset()].len(),
            false => piece_ids.token_count() as usize,
        };
        packed.iter().map(count).sum()
    }

    /// Takes the list of ids, without copying it, if the batch is a single piece whose ids spilled.
    pub fn take_spill(&mut self, packed: &[PackedIds]) -> Option<Vec<u32>> {
        self.spills.pop_if(|_| matches!(packed, [only] if only.is_spilled()))
    }

    /// Appends the `token_count` ids of the first `len` pieces.
    ///
    /// Most pieces are one token and pack to their own id, so runs of them are copied as they are.
    /// Each copy has a fixed size, and the next copy overwrites the excess.
    #[inline(always)]
    pub fn write(&self, packed: &[PackedIds], len: usize, token_count: usize, ids: &mut Vec<u32>) {
        const FEW: usize = 8;
        let mut at = ids.len();
        ids.resize(at + token_count + Self::SLACK, 0);
        let out = &mut ids[..];
        let copy_run = |out: &mut [u32], from: usize| {
            let run: &[PackedIds; Self::SLACK] = packed[from..].first_chunk().expect("the slack");
            out[..Self::SLACK].copy_from_slice(bytemuck::cast_slice(run));
        };
        for first in (0..len).step_by(Self::SLACK) {
            let group = packed[first..].first_chunk().expect("the slack");
            let (mut done, end) = (first, len.min(first + Self::SLACK));
            let others = bits_where(group, end - first, |piece_ids| piece_ids.token_count() != 1);
            for index in ones(others).map(|offset| first + offset) {
                copy_run(&mut out[at..], done);
                (at, done) = (at + index - done, index + 1);
                let (piece_ids, count) = (packed[index], packed[index].token_count() as usize);
                at += match self.words.get(piece_ids.offset()..piece_ids.offset() + FEW) {
                    Some(few) if count <= FEW => {
                        out[at..at + FEW].copy_from_slice(few);
                        count
                    }
                    _ => {
                        let many = self.ids_of(piece_ids);
                        out[at..at + many.len()].copy_from_slice(many);
                        many.len()
                    }
                };
            }
            copy_run(&mut out[at..], done);
            at += end - done;
        }
        ids.truncate(at);
    }

    fn ids_of(&self, piece_ids: PackedIds) -> &[u32] {
        match piece_ids.is_spilled() {
            true => &self.spills[piece_ids.offset()],
            false => &self.words[piece_ids.offset()..][..piece_ids.token_count() as usize],
        }
    }
}
