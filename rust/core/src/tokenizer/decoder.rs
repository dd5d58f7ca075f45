//! Decodes ids as they arrive.
//!
//! In every model, a token's text depends at most on the token before it: a space may be dropped at
//! the start, or put between words. So the decoder decodes each token after the previous one, and
//! takes the bytes that it adds. It returns those bytes as soon as they form whole characters.

use std::mem;

use super::{Tokenizer, Vocab};
use crate::error::Result;
use crate::spec::byte_token;
use crate::text::Text;

const REPLACEMENT: &[u8] = "\u{FFFD}".as_bytes();

/// The most bytes, and so tokens, that an unfinished character has.
const UNFINISHED_BYTES: usize = 3;

/// Takes ids one at a time, and returns the text that each completes. See
/// [`Tokenizer::stream_decoder`].
pub struct StreamDecoder {
    tokenizer: Tokenizer,
    vocab: Vocab,
    skip_special_tokens: bool,
    /// The `tokenizers` crate decodes a run of byte tokens as a whole, and replaces all of it if
    /// one character is broken. So on that engine, a run is held until it ends.
    holds_byte_tokens: bool,
    /// The ids that were decoded last, followed by the ids that are being held.
    ids: Vec<u32>,
    decoded_count: usize,
    /// The first bytes of a character that is not complete yet.
    unfinished: Vec<u8>,
}

impl Tokenizer {
    /// Starts decoding the ids that follow `prompt`. The prompt's own text is not returned.
    pub fn stream_decoder(
        &self,
        prompt: &[u32],
        skip_special_tokens: bool,
    ) -> Result<StreamDecoder> {
        let mut decoder = StreamDecoder {
            tokenizer: self.clone(),
            vocab: self.vocab(),
            skip_special_tokens,
            holds_byte_tokens: self.engine_name() == "tokenizers",
            ids: Vec::new(),
            decoded_count: 0,
            unfinished: Vec::new(),
        };
        decoder.pass_over(prompt)?;
        Ok(decoder)
    }
}

impl StreamDecoder {
    /// The text that this token completes. An unknown id changes nothing.
    pub fn push(&mut self, id: u32) -> Result<String> {
        let added = || self.vocab.engine.added().by_id(id);
        if self.skip_special_tokens && added().is_some_and(|token| token.special) {
            return Ok(String::new());
        }
        let others_wait = self.ids.len() > self.decoded_count;
        self.ids.push(id);
        if self.waits(id) || self.vocab.engine.decodes_with_next(id, others_wait) {
            return Ok(String::new());
        }
        self.decode_waiting().inspect_err(|_| {
            self.ids.pop();
        })
    }

    /// The rest of the text, with U+FFFD for a character that was never finished.
    pub fn finish(&mut self) -> Result<String> {
        let text = self.decode_waiting()?;
        Ok(text + &Text::Bytes(&mem::take(&mut self.unfinished)).repaired())
    }

    /// The tokenizer that made it.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// Reads a prompt, and holds only the byte tokens of a character that it leaves unfinished.
    fn pass_over(&mut self, prompt: &[u32]) -> Result<()> {
        let waiting = prompt.iter().rev().take(UNFINISHED_BYTES).take_while(|&&id| self.waits(id));
        let mut end = prompt.len();
        for whole in (prompt.len() - waiting.count()..=prompt.len()).rev() {
            if !self.decode(&prompt[..whole])?.ends_with(REPLACEMENT) {
                end = whole;
                break;
            }
        }
        self.ids.extend(&prompt[..end]);
        self.decode_waiting()?;
        self.ids.extend(&prompt[end..]);
        Ok(())
    }

    fn waits(&self, id: u32) -> bool {
        self.holds_byte_tokens && self.vocab.token(id).is_some_and(|t| byte_token(&t).is_some())
    }

    fn decode_waiting(&mut self) -> Result<String> {
        let (decoded, waiting) = self.ids.split_at(self.decoded_count);
        if waiting.is_empty() {
            return Ok(String::new());
        }
        let (before, mut bytes) = (self.decode(decoded)?, self.decode(&self.ids)?);
        if bytes.starts_with(&before) {
            bytes.drain(..before.len());
        } else {
            bytes = self.decode(waiting)?;
        }
        self.ids.drain(..self.decoded_count);
        self.decoded_count = self.ids.len();
        Ok(self.whole_chars(bytes))
    }

    fn whole_chars(&mut self, mut bytes: Vec<u8>) -> String {
        if !self.unfinished.is_empty() {
            bytes.splice(..0, self.unfinished.drain(..));
        }
        String::from_utf8(bytes).unwrap_or_else(|error| {
            let bytes = error.as_bytes();
            let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
            if str::from_utf8(last).is_err_and(|error| error.error_len().is_none()) {
                self.unfinished.extend(last);
            }
            String::from_utf8_lossy(&bytes[..bytes.len() - self.unfinished.len()]).into_owned()
        })
    }

    fn decode(&self, ids: &[u32]) -> Result<Vec<u8>> {
        self.tokenizer.decode_bytes(ids, self.skip_special_tokens)
    }
}
