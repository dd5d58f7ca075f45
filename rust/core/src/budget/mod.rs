//! Makes text fit a number of tokens.
//!
//! A text's first ids can differ from the ids of its start encoded alone, so nothing here slices
//! ids. Every text that is returned has been counted on its own.

mod breaks;
mod chunk;
mod code;
mod cut;
mod excerpt;
mod markdown;
mod prefix_counter;
mod search;
#[cfg(test)]
mod tests;
mod truncate;

pub use chunk::{Chunk, TextFormat};
pub use truncate::Keep;

use crate::error::{Error, Result};
use crate::tokenizer::{Options, Tokenizer};

/// A number of tokens, and how they are counted.
#[derive(Clone, Copy)]
struct Budget<'a> {
    tokenizer: &'a Tokenizer,
    max_tokens: usize,
    options: Options,
}

impl Budget<'_> {
    fn count(&self, text: &str) -> Result<usize> {
        self.tokenizer.count(text.into(), self.options)
    }

    fn framing_count(&self) -> usize {
        let (before, after) = self.tokenizer.framing(self.options);
        before.len() + after.len()
    }

    /// Returns the number of tokens that are left for text after BOS and EOS.
    fn room(&self) -> Result<usize> {
        let (max_tokens, framing_count) = (self.max_tokens, self.framing_count());
        max_tokens.checked_sub(framing_count).ok_or_else(|| {
            Error::Argument(format!(
                "max_tokens is {max_tokens}, but the model's special tokens alone take \
                 {framing_count}; raise it, or leave add_special_tokens off"
            ))
        })
    }
}
