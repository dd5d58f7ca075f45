//! SentencePiece's Unigram model: the likeliest way to spell a text.
//!
//! Scores are summed in `f32` from the start of the text, as SentencePiece sums them. Rounding
//! then settles near ties, so a word's tokens can depend on all before it and no cut is safe.

use omnitok_model::Bpe;

use crate::spec::Unigram;

const UNKNOWN: u32 = u32::MAX;

/// Past this sum, SentencePiece counts from zero again to keep its precision.
const MAX_SUM: f32 = 100_000.0;

/// The last token of the best way to some position.
#[derive(Clone, Copy, Default)]
struct Step {
    score: f32,
    id: u32,
    /// Zero while no way is known.
    len: u32,
}

impl Unigram {
    /// Visits each token's text and id, which is `None` for a character without a token.
    pub fn spell(
        &self,
        bpe: &Bpe,
        text: &str,
        words_are_apart: bool,
        mut visit: impl FnMut(&str, Option<u32>),
    ) {
        let scores = self.scores.0.as_chunks().0;
        let mut best = vec![Step::default(); text.len() + 1];
        for (start, _) in text.char_indices() {
            let sum = best[start].score;
            if sum.abs() > MAX_SUM {
                let reached = best[start..].iter_mut().take(4 * self.max_token_chars + 4);
                reached.for_each(|step| step.score -= sum);
            }
            let so_far = best[start].score;
            let mut offer = |len: usize, id, score: f32| {
                let (step, score) = (&mut best[start + len], so_far + score);
                if step.len == 0 || score > step.score {
                    *step = Step { score, id, len: len as u32 };
                }
            };
            let mut previous = ' ';
            for (at, c) in text[start..].char_indices().take(self.max_token_chars.max(1)) {
                if words_are_apart && c == ' ' && previous != ' ' {
                    break;
                }
                previous = c;
                let len = at + c.len_utf8();
                match bpe.whole_piece(&text.as_bytes()[start..start + len]) {
                    Some(id) => offer(len, id, f32::from_le_bytes(scores[id as usize])),
                    None if at == 0 => offer(len, UNKNOWN, self.unknown_score),
                    None => {}
                }
            }
        }

        let back = |&end: &usize| Some(end - best[end].len as usize).filter(|_| end > 0);
        let ends: Vec<usize> = std::iter::successors(Some(text.len()), back).collect();
        for both in ends.windows(2).rev() {
            visit(&text[both[1]..both[0]], Some(best[both[0]].id).filter(|&id| id != UNKNOWN));
        }
    }
}
