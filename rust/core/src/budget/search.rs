//! Finds the longest start or end of a text that fits, in few counts.
//!
//! Part of a word often has more tokens than all of it, so the ends of words are tried before
//! the places between them.

use super::excerpt::Side;
use crate::error::Result;

/// The first guess at a token's length.
const BYTES_PER_TOKEN: usize = 4;

/// How far a guess is moved to meet the end of a word.
const WORD_BYTES: usize = 32;

/// After this many counts, interpolating is not working, so every second guess bisects.
const TRUSTED_GUESSES: u32 = 6;

/// A length in bytes, and its number of tokens.
#[derive(Clone, Copy, Default)]
struct Probe {
    length: usize,
    token_count: usize,
}

pub struct Search<'a> {
    pub text: &'a str,
    pub side: Side,
    pub max_tokens: usize,
    /// Whether to leave tokens unused rather than take part of a word.
    pub whole_words: bool,
}

impl Search<'_> {
    /// Returns the byte length of the longest part that fits. `count` gives a length's tokens.
    pub fn longest(&self, mut count: impl FnMut(usize) -> Result<usize>) -> Result<usize> {
        let (mut fitting, mut over) = (Probe::default(), None::<Probe>);
        for round in 0.. {
            let limit = over.map_or(self.text.len() + 1, |over| over.length);
            let guess = self.guess(fitting, over, round).min(limit - 1);
            let Some(length) = self.place_near(guess, fitting.length, limit) else { break };
            let probe = Probe { length, token_count: count(length)? };
            if probe.token_count > self.max_tokens {
                over = Some(probe);
            } else {
                fitting = probe;
            }
            if probe.token_count == self.max_tokens && self.is_word_end(length) {
                break;
            }
        }
        Ok(fitting.length)
    }

    fn guess(&self, fitting: Probe, over: Option<Probe>, round: u32) -> usize {
        // Aim half a token past the budget, at the middle of the lengths that fill it exactly.
        let half_tokens = 2 * (self.max_tokens - fitting.token_count) + 1;
        let scaled = |bytes: usize, tokens: usize| bytes.saturating_mul(half_tokens) / (2 * tokens);
        let step = match over {
            None if round == 0 => scaled(BYTES_PER_TOKEN, 1),
            None => {
                let step = scaled(fitting.length, fitting.token_count.max(1)).max(1);
                step.saturating_mul(2usize.saturating_pow(round - 1)).min(2 * fitting.length)
            }
            Some(over) if round >= TRUSTED_GUESSES && round.is_multiple_of(2) => {
                (over.length - fitting.length) / 2
            }
            Some(over) => {
                scaled(over.length - fitting.length, over.token_count - fitting.token_count)
            }
        };
        fitting.length + step.max(1)
    }

    /// The best length to try that is above `low` and below `limit`.
    fn place_near(&self, guess: usize, low: usize, limit: usize) -> Option<usize> {
        let nearby = || {
            let lengths = (0..=WORD_BYTES).flat_map(|gap| [guess + gap, guess.saturating_sub(gap)]);
            lengths.filter(|&length| low < length && length < limit)
        };
        let is_one_word = low > 0 && self.is_word_end(low) && limit - low <= WORD_BYTES;
        match nearby().find(|&length| self.is_word_end(length)) {
            None if self.whole_words && is_one_word => None,
            None => nearby().find(|&length| self.text.is_char_boundary(self.byte_offset(length))),
            found => found,
        }
    }

    pub fn is_word_end(&self, length: usize) -> bool {
        let is_gap = |byte: u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && byte != b'\'';
        let (bytes, at) = (self.text.as_bytes(), self.byte_offset(length));
        at == 0 || at == bytes.len() || !is_gap(bytes[at - 1]) && is_gap(bytes[at])
    }

    fn byte_offset(&self, length: usize) -> usize {
        match self.side {
            Side::Start => length,
            Side::End => self.text.len() - length,
        }
    }
}
