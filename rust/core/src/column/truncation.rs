//! Which tokens of a text, or of a pair, go into a row. The rules are those of `tokenizers`.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::spec::inputs::Truncation;

/// Returns how many tokens each text of a pair may keep, so that together they have at most `room`.
pub fn share(rule: Truncation, [first, second]: [usize; 2], room: usize) -> Result<[usize; 2]> {
    if first + second <= room {
        return Ok([first, second]);
    }
    let beside = |kept: usize, which: &str| match room.saturating_sub(kept) {
        0 => Err(Error::Argument(format!(
            "this rule never truncates the {which} text of a pair, whose {kept} tokens leave no \
             room for the other; shorten it, raise max_tokens, or pass another rule as truncate"
        ))),
        left => Ok(left),
    };
    Ok(match rule {
        Truncation::OnlyFirst => [beside(second, "second")?, second],
        Truncation::OnlySecond => [first, beside(first, "first")?],
        Truncation::LongestFirst => {
            let shorter = first.min(second).min(room / 2);
            if first > second { [room - shorter, shorter] } else { [shorter, room - shorter] }
        }
    })
}

/// The parts of a text's tokens that become rows. Without a stride there is only one.
pub struct Windows {
    tokens: Range<usize>,
    width: usize,
    step: usize,
    from_end: bool,
    pub count: usize,
}

impl Windows {
    pub fn new(
        tokens: Range<usize>,
        width: usize,
        stride: Option<usize>,
        from_end: bool,
    ) -> Result<Self> {
        let Some(stride) = stride.filter(|_| tokens.len() > width) else {
            return Ok(Self { tokens, width, step: 0, from_end, count: 1 });
        };
        if stride >= width {
            return Err(Error::Argument(format!(
                "stride ({stride}) must be less than the {width} tokens that a row has for this \
                 text; lower it, or raise max_tokens"
            )));
        }
        let step = width - stride;
        let count = 1 + (tokens.len() - width).div_ceil(step);
        Ok(Self { tokens, width, step, from_end, count })
    }

    pub fn get(&self, index: usize) -> Range<usize> {
        let near = index * self.step;
        let far = self.tokens.len().min(near.saturating_add(self.width));
        match self.from_end {
            true => self.tokens.end - far..self.tokens.end - near,
            false => self.tokens.start + near..self.tokens.start + far,
        }
    }
}

/// Returns every pair of two texts' windows, in the order of `tokenizers`: both first windows, then
/// each later window of the first text with every window of the second, and then the rest.
pub fn combinations(first: usize, second: usize) -> impl Iterator<Item = (usize, usize)> {
    let later = (1..first).flat_map(move |a| (0..second).map(move |b| (a, b)));
    [(0, 0)].into_iter().chain(later).chain((1..second).map(|b| (0, b)))
}
