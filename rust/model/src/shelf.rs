//! Where the cache keeps what does not fit in its entries: rows of ids, and long pieces.

use crate::answer::Answer;
use crate::hardware::{Pages, bits_where, ones, prefetch};

/// The first word that is used: 64 kB below the huge pages, so that a short text takes little memory.
const START: usize = if cfg!(test) { 0 } else { Pages::<u32>::HUGE - (16 << 10) };

/// The words in all, with 12 MB on huge pages.
const END: usize = if cfg!(test) { 600 } else { 7 * Pages::<u32>::HUGE };

/// Things are only added to it, until it is cleared.
pub struct Shelf {
    words: Pages<u32>,
    len: usize,
    /// The ids of this batch's answers that are too long, or found no room.
    spills: Vec<Vec<u32>>,
}

impl Shelf {
    /// Answers that [`write`](Self::write) may read past the last.
    pub const SLACK: usize = 32;

    pub fn new() -> Self {
        Self { words: Pages::zeroed(END, Pages::<u32>::HUGE), len: START, spills: Vec::new() }
    }

    /// Makes an answer of some ids.
    #[inline(always)]
    pub fn add(&mut self, mut ids: impl ExactSizeIterator<Item = u32>) -> Answer {
        let (count, place) = (ids.len(), self.len);
        if count == 1 {
            return Answer(ids.next().expect("there is one"));
        }
        if count > Answer::MAX_TOKENS || place + count > END {
            return self.add_vec(ids.collect());
        }
        self.words[place..][..count].iter_mut().zip(ids).for_each(|(word, id)| *word = id);
        self.len += count;
        Answer::shelved(count, place)
    }

    /// The same for ids that may be very many, which are then not copied.
    pub fn add_vec(&mut self, ids: Vec<u32>) -> Answer {
        if ids.len() <= Answer::MAX_TOKENS && self.len + ids.len() <= END {
            return self.add(ids.into_iter());
        }
        self.spills.push(ids);
        Answer::spilled(self.spills.len() - 1)
    }

    /// The place that the next piece would get, if there is room for this one.
    #[inline(always)]
    pub fn place_for(&self, piece: &[u8]) -> Option<u32> {
        (self.len + 1 + piece.len().div_ceil(4) <= END).then_some(self.len as u32)
    }

    /// Keeps a long piece behind its answer, at the place that was found for it.
    #[inline(always)]
    pub fn add_piece(&mut self, piece: &[u8], answer: Answer) {
        let words = &mut self.words[self.len..];
        words[0] = answer.0;
        bytemuck::cast_slice_mut(&mut words[1..])[..piece.len()].copy_from_slice(piece);
        self.len += 1 + piece.len().div_ceil(4);
    }

    /// The answer at a place, if it is for this piece. The piece there is as long.
    #[inline(always)]
    pub fn answer_for(&self, piece: &[u8], place: u32) -> Option<Answer> {
        let (&answer, rest) = self.words[place as usize..].split_first()?;
        bytemuck::cast_slice(rest).starts_with(piece).then_some(Answer(answer))
    }

    #[inline(always)]
    pub fn prefetch(&self, place: u32) {
        prefetch(&self.words[self.len.saturating_sub(1).min(place as usize)]);
    }

    #[inline(always)]
    pub fn word(&mut self, place: u32) -> Option<&mut u32> {
        self.words.get_mut(place as usize)
    }

    /// Ends a batch. Returns true if it was nearly full, and has been cleared.
    #[inline(always)]
    pub fn clear_if_full(&mut self) -> bool {
        self.spills.clear();
        let is_full = self.len > END - END / 64;
        if is_full {
            self.len = START;
        }
        is_full
    }

    /// How many tokens the answers have.
    #[inline(always)]
    pub fn count(&self, answers: &[Answer]) -> usize {
        if self.spills.is_empty() {
            return answers.iter().map(|answer| answer.token_count()).sum::<u32>() as usize;
        }
        let count = |answer: &Answer| match answer.is_spilled() {
            true => self.spills[answer.place()].len(),
            false => answer.token_count() as usize,
        };
        answers.iter().map(count).sum()
    }

    /// Appends the `token_count` ids of the first `len` answers.
    ///
    /// Most answers are their own id, so the runs between the others are copied as they are.
    /// Each copy has a fixed size, and the next one overwrites what was too much.
    #[inline(always)]
    pub fn write(&self, answers: &[Answer], len: usize, token_count: usize, ids: &mut Vec<u32>) {
        const FEW: usize = 8;
        let mut at = ids.len();
        ids.resize(at + token_count + Self::SLACK, 0);
        let out = &mut ids[..];
        let copy_run = |out: &mut [u32], from: usize| {
            let run: &[Answer; Self::SLACK] = answers[from..].first_chunk().expect("the slack");
            out[..Self::SLACK].copy_from_slice(bytemuck::cast_slice(run));
        };
        for first in (0..len).step_by(Self::SLACK) {
            let group = answers[first..].first_chunk().expect("the slack");
            let (mut done, end) = (first, len.min(first + Self::SLACK));
            let others = bits_where(group, end - first, |answer| answer.token_count() != 1);
            for index in ones(others).map(|offset| first + offset) {
                copy_run(&mut out[at..], done);
                (at, done) = (at + index - done, index + 1);
                let (answer, count) = (answers[index], answers[index].token_count() as usize);
                at += match self.words.get(answer.place()..answer.place() + FEW) {
                    Some(few) if count <= FEW => {
                        out[at..at + FEW].copy_from_slice(few);
                        count
                    }
                    _ => {
                        let many = self.ids_of(answer);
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

    fn ids_of(&self, answer: Answer) -> &[u32] {
        match answer.is_spilled() {
            true => &self.spills[answer.place()],
            false => &self.words[answer.place()..][..answer.token_count() as usize],
        }
    }
}
