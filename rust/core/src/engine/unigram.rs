//! SentencePiece's Unigram model: the sequence of tokens with the highest score.
//!
//! Scores are summed in `f32` from the start of the text, as SentencePiece sums them. Rounding
//! then settles near ties, so a word's tokens can depend on all before it and no cut is safe. A
//! word is cached only if its best tokens lead by more than rounding can make up.

use foldhash::HashMap;
use omnitok_model::Bpe;

use super::pool::Pool;
use crate::error::{Result, interrupt};
use crate::spec::Unigram;

const UNKNOWN: u32 = u32::MAX;

/// Past this sum, SentencePiece counts from zero again to keep its precision.
const MAX_SUM: f32 = 100_000.0;

/// The most that an addition is rounded by, for a sum below 2¹⁷.
const MAX_ROUNDING: f32 = 1.0 / 256.0;

/// A full cache is cleared. It then has about 10 MB.
const MAX_CACHED_WORDS: usize = if cfg!(test) { 8 } else { 1 << 17 };
const MAX_CACHED_BYTES: usize = 96;

/// The bytes between two checks for an interrupt.
const CHECKED_BYTES: usize = 1 << 16;

pub struct UnigramEncoder {
    model: Unigram,
    workspaces: Pool<Workspace>,
}

#[derive(Default)]
struct Workspace {
    cache: HashMap<Box<str>, Box<[Token]>>,
    /// The most that a token changes a sum by.
    widest_score: f32,
    lattice: Vec<Step>,
    tokens: Vec<Token>,
}

#[derive(Clone, Copy, Default)]
struct Token {
    id: u32,
    len: u32,
}

/// The best way to some position.
#[derive(Clone, Copy)]
struct Step {
    score: f32,
    /// The score of the best way that ends in another token.
    runner_up: f32,
    /// Its `len` is zero while no way is known.
    last: Token,
}

impl UnigramEncoder {
    pub fn new(model: Unigram) -> Self {
        Self { model, workspaces: Pool::new() }
    }

    /// Visits each token's text and id, which is `None` for a character without a token. Unless
    /// `words_are_apart`, the text is one lattice, which is also the reference for the cache.
    pub fn encode(
        &self,
        vocab: &Bpe,
        text: &str,
        words_are_apart: bool,
        mut visit: impl FnMut(&str, Option<u32>),
    ) -> Result<()> {
        let new_workspace = || {
            let scores = (0..self.model.scores.0.len() as u32 / 4).chain([UNKNOWN]);
            let widest = scores.map(|id| self.score(id).abs()).max_by(f32::total_cmp);
            Workspace { widest_score: widest.unwrap_or_default(), ..Workspace::default() }
        };
        self.workspaces.with(new_workspace, |workspace| {
            let (mut rest, mut sum, mut unchecked) = (text, 0.0, 0);
            while !rest.is_empty() {
                let word;
                (word, rest) =
                    rest.split_at(if words_are_apart { word_len(rest) } else { rest.len() });
                let mut left = word;
                self.encode_word(vocab, word, &mut sum, workspace, |Token { id, len }| {
                    let token;
                    (token, left) = left.split_at(len as usize);
                    visit(token, Some(id).filter(|&id| id != UNKNOWN));
                })?;
                unchecked += word.len();
                if unchecked > CHECKED_BYTES {
                    unchecked = 0;
                    interrupt::check()?;
                    (workspace.lattice, workspace.tokens) = Default::default();
                }
            }
            Ok(())
        })
    }

    #[inline]
    fn encode_word(
        &self,
        vocab: &Bpe,
        word: &str,
        sum: &mut f32,
        workspace: &mut Workspace,
        mut visit: impl FnMut(Token),
    ) -> Result<()> {
        let stays_in_range = sum.abs() + word.len() as f32 * workspace.widest_score <= MAX_SUM;
        let may_cache = stays_in_range && word.len() <= MAX_CACHED_BYTES;
        if may_cache && let Some(tokens) = workspace.cache.get(word) {
            for &token in tokens {
                *sum += self.score(token.id);
                visit(token);
            }
            return Ok(());
        }
        let lead = self.viterbi(vocab, word, sum, workspace)?;
        // Both the best way and its rival may be off, both now and when the word comes again.
        if may_cache && lead > 4.0 * MAX_ROUNDING * word.chars().count() as f32 {
            if workspace.cache.len() == MAX_CACHED_WORDS {
                workspace.cache.clear();
            }
            workspace.cache.insert(word.into(), workspace.tokens[..].into());
        }
        workspace.tokens.iter().copied().for_each(visit);
        Ok(())
    }

    /// Puts the best tokens in the workspace, and adds their scores to `sum`. Returns the least
    /// lead that any of them had.
    fn viterbi(
        &self,
        vocab: &Bpe,
        text: &str,
        sum: &mut f32,
        workspace: &mut Workspace,
    ) -> Result<f32> {
        let Workspace { lattice, tokens, .. } = workspace;
        let max_chars = self.model.max_token_chars;
        lattice.clear();
        lattice.resize(
            text.len() + 1,
            Step { score: 0.0, runner_up: f32::MIN, last: Token::default() },
        );
        lattice[0].score = *sum;
        for (count, (start, _)) in text.char_indices().enumerate() {
            if count % CHECKED_BYTES == CHECKED_BYTES - 1 {
                interrupt::check()?;
            }
            let sum = lattice[start].score;
            if sum.abs() > MAX_SUM {
                let reached = lattice[start..].iter_mut().take(4 * max_chars + 4);
                reached.for_each(|step| step.score -= sum);
            }
            let so_far = lattice[start].score;
            for (at, c) in text[start..].char_indices().take(max_chars.max(1)) {
                let len = at + c.len_utf8();
                let id = vocab.whole_piece(&text.as_bytes()[start..start + len]);
                let Some(id) = id.or((at == 0).then_some(UNKNOWN)) else { continue };
                let (step, score) = (&mut lattice[start + len], so_far + self.score(id));
                let last = Token { id, len: len as u32 };
                if step.last.len == 0 {
                    (step.score, step.last) = (score, last);
                } else if score > step.score {
                    *step = Step { score, runner_up: step.score, last };
                } else {
                    step.runner_up = step.runner_up.max(score);
                }
            }
        }

        tokens.clear();
        let (mut end, mut lead) = (text.len(), f32::MAX);
        while end > 0 {
            let Step { score, runner_up, last } = lattice[end];
            tokens.push(last);
            (end, lead) = (end - last.len as usize, lead.min(score - runner_up));
        }
        tokens.reverse();
        *sum = lattice[text.len()].score;
        Ok(lead)
    }

    #[inline]
    fn score(&self, id: u32) -> f32 {
        let score = self.model.scores.0.as_chunks().0.get(id as usize);
        score.map_or(self.model.unknown_score, |&bytes| f32::from_le_bytes(bytes))
    }
}

/// The length of the spaces that `text` starts with, and of the word after them.
fn word_len(text: &str) -> usize {
    let start = text.bytes().take_while(|&byte| byte == b' ').count();
    start + text.bytes().skip(start).take_while(|&byte| byte != b' ').count()
}

#[cfg(test)]
mod tests {
    use omnitok_model::Model;

    use super::*;
    use crate::spec::Blob;

    /// Scores that nearly tie, on texts long enough for the sum to start again several times.
    #[test]
    fn cached_words_get_the_tokens_of_one_lattice() {
        let tokens = [" ", "a", "b", " a", "aa", "ab", "ba", " b", "aab", "bb"];
        let vocab = Model::from_ranks(tokens.map(|token| token.into()).into()).compile().unwrap();
        let vocab = Bpe::new(vocab).unwrap();
        for seed in 0..20 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let noise = [0.004, 0.05, 5.0][seed as usize % 3];
            let scores = tokens.map(|token| -9.0 * token.len() as f32 + noise * rng.f32());
            let scores = Blob(scores.iter().flat_map(|score| score.to_le_bytes()).collect());
            let encoder =
                UnigramEncoder::new(Unigram { scores, unknown_score: -40.0, max_token_chars: 3 });
            let text: String = (0..40_000)
                .filter_map(|_| rng.choice("aaabb  é".chars().collect::<Vec<_>>()))
                .collect();
            let ids = |words_are_apart| {
                let mut ids = Vec::new();
                encoder.encode(&vocab, &text, words_are_apart, |_, id| ids.push(id)).unwrap();
                ids
            };
            assert!(ids(true) == ids(false), "seed {seed}");
        }
    }
}
