//! What a piece encodes to, in 32 bits.

use bytemuck::{Pod, Zeroable};

use crate::hardware::{bits_where, ones};

const PLACE_BITS: u32 = 24;

/// The top byte is the number of tokens less one. So the answer for one token is just its id. For
/// several, the other bits say where they lie on the [`Shelf`].
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
pub struct Answer(pub u32);

impl Answer {
    /// Stands in for the answer to a piece that the cache did not have at hand.
    pub const MISSING: Self = Self(u32::MAX);

    /// Top bytes that are no count.
    const SPILLED: i32 = -2;
    const PENDING: i32 = -3;

    const MAX_TOKENS: usize = if cfg!(test) { 12 } else { i8::MAX as usize + 1 };

    /// Stands in for the answer to the batch's new piece of this number.
    #[inline(always)]
    pub fn pending(number: usize) -> Self {
        Self::new(Self::PENDING, number)
    }

    #[inline(always)]
    pub fn is_pending(self) -> bool {
        self.top() == Self::PENDING
    }

    /// Whether it lasts only for this batch.
    #[inline(always)]
    pub fn is_spilled(self) -> bool {
        self.top() == Self::SPILLED
    }

    #[inline(always)]
    pub fn place(self) -> usize {
        self.0 as usize % (1 << PLACE_BITS)
    }

    #[inline(always)]
    const fn new(top: i32, place: usize) -> Self {
        Self((top as u32) << PLACE_BITS | place as u32)
    }

    #[inline(always)]
    fn top(self) -> i32 {
        self.0 as i32 >> PLACE_BITS
    }
}

/// The ids of the answers that have several.
#[derive(Default)]
pub struct Shelf {
    pub ids: Vec<u32>,
    /// Those of answers that are too long to count in a byte.
    spills: Vec<Vec<u32>>,
}

impl Shelf {
    /// Answers that [`write`](Self::write) may read past the last.
    pub const SLACK: usize = 32;

    /// Makes an answer of the ids that were appended since `start`.
    #[inline(always)]
    pub fn answer_from(&mut self, start: usize) -> Answer {
        match self.ids.len() - start {
            1 => Answer(self.ids.pop().expect("there is one")),
            count @ ..=Answer::MAX_TOKENS => Answer::new(count as i32 - 1, start),
            _ => {
                let ids = self.ids.split_off(start);
                self.spill(ids)
            }
        }
    }

    /// Makes an answer of ids that may be very many, without copying them.
    pub fn answer_of(&mut self, ids: Vec<u32>) -> Answer {
        if ids.len() > Answer::MAX_TOKENS {
            return self.spill(ids);
        }
        let start = self.ids.len();
        self.ids.extend(ids);
        self.answer_from(start)
    }

    fn spill(&mut self, ids: Vec<u32>) -> Answer {
        self.spills.push(ids);
        Answer::new(Answer::SPILLED, self.spills.len() - 1)
    }

    pub fn forget_spills(&mut self) {
        self.spills.clear();
    }

    /// How many tokens the answers have.
    #[inline(always)]
    pub fn count(&self, answers: &[Answer]) -> usize {
        if self.spills.is_empty() {
            return answers.iter().map(|answer| answer.top() + 1).sum::<i32>() as usize;
        }
        let count = |answer: &Answer| match answer.is_spilled() {
            true => self.spills[answer.place()].len(),
            false => (answer.top() + 1) as usize,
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
            let others = bits_where(group, end - first, |answer| answer.top() != 0);
            for index in ones(others).map(|offset| first + offset) {
                copy_run(&mut out[at..], done);
                (at, done) = (at + index - done, index + 1);
                let (answer, count) = (answers[index], (answers[index].top() + 1) as usize);
                at += match self.ids.get(answer.place()..answer.place() + FEW) {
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
            false => &self.ids[answer.place()..][..(answer.top() + 1) as usize],
        }
    }
}
