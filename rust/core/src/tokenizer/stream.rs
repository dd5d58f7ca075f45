//! Encoding text that arrives in parts, in memory that does not grow with it.
//!
//! Parts may end anywhere, even inside a character. Text is held back only from the last safe
//! cut on, so the result is always that of the whole text.

use super::{Options, Tokenizer};
use crate::engine::{MAX_PIECE_BYTES, Part, TokenSink, piece_too_long};
use crate::error::{Error, Result};
use crate::text::Text;

/// How much is copied and encoded at a time.
const WINDOW_BYTES: usize = if cfg!(test) { 7 } else { 1 << 20 };

/// The most text that is held while no safe cut is found.
const MAX_UNCUT_BYTES: usize = 1 << 30;

/// The longest UTF-8 sequence.
const CHAR_BYTES: usize = 4;

/// A text that is being encoded or counted; see [`Tokenizer::counter`].
pub struct Stream {
    tokenizer: Tokenizer,
    options: Options,
    sink: TokenSink,
    char_count: usize,
    /// The text since the last safe cut.
    pending: Vec<u8>,
}

impl Stream {
    /// `sink` has the ids that go before the text.
    pub(crate) fn new(tokenizer: Tokenizer, options: Options, sink: TokenSink) -> Self {
        Self { tokenizer, options, sink, char_count: 0, pending: Vec::new() }
    }

    /// Takes the next part of the text.
    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        if !self.tokenizer.has_safe_cuts() {
            return self.hold(bytes);
        }
        for window in bytes.chunks(WINDOW_BYTES) {
            // Earlier positions were tried, except where the character after was incomplete.
            let held = self.pending.len();
            let untried = held.saturating_sub(CHAR_BYTES - 1);
            self.hold(window)?;
            if let Some(cut) = self.tokenizer.last_cut_from(&self.pending, untried) {
                self.encode_up_to(cut)?;
            } else if (held..self.pending.len()).contains(&(MAX_PIECE_BYTES + CHAR_BYTES)) {
                self.refuse_long_piece()?;
            }
        }
        Ok(())
    }

    fn hold(&mut self, bytes: &[u8]) -> Result<()> {
        if self.pending.len() + bytes.len() > MAX_UNCUT_BYTES
            || self.pending.try_reserve(bytes.len()).is_err()
        {
            let cause = "this model needs the whole text at once, and it is too long for that";
            return Err(Error::Limit(format!("{cause}; count it in parts of less than 1 GiB")));
        }
        self.pending.extend_from_slice(bytes);
        Ok(())
    }

    /// Fails at once, and not at the end of the text, if the held text is a single piece that is
    /// too long. A run of digits has no safe cut either, but is allowed, since its pieces are
    /// short. The `tokenizers` engine cannot tell the two cases apart, so there both fail.
    fn refuse_long_piece(&self) -> Result<()> {
        if self.tokenizer.engine_name() != "omnitok" {
            return Err(piece_too_long());
        }
        self.tokenizer
            .count(Text::Str(&Text::Bytes(&self.pending).repaired()), self.options)
            .map(drop)
    }

    /// Ends the text, and gives its number of tokens and its number of characters.
    pub fn finish(self) -> Result<(usize, usize)> {
        self.into_sink().map(|(sink, char_count)| (sink.count(), char_count))
    }

    pub(crate) fn into_sink(mut self) -> Result<(TokenSink, usize)> {
        self.encode_up_to(self.pending.len())?;
        self.sink.extend(self.tokenizer.framing(self.options).1)?;
        Ok((self.sink, self.char_count))
    }

    fn encode_up_to(&mut self, cut: usize) -> Result<()> {
        let text = Text::Bytes(&self.pending[..cut]).repaired();
        let (continued, parse_special) = (self.char_count > 0, self.options.parse_special);
        self.tokenizer
            .run_shared(Part { text: &text, continued, parse_special }, &mut self.sink)?;
        self.char_count += text.chars().count();
        self.pending.drain(..cut);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::{LoadOptions, from_pretrained};

    const PARTS: &[&[u8]] = &[
        b"word",
        b"A",
        b" ",
        b"\n",
        b"12",
        b"'s",
        b";",
        b"/",
        b"<|endoftext|>",
        b"<|reserved_200013|>",
        b"<|",
        b"\xE4\xB8\xAD",
        b"\xF0\x9F\x98\x80",
        b"\xCC\x81",
        b"\xE4\xB8",
        b"\xF0",
        b"\x80",
        b"\xFF",
    ];

    fn random_text(rng: &mut Rng, parts: &[&[u8]]) -> Vec<u8> {
        (0..rng.usize(..30)).flat_map(|_| rng.choice(parts).unwrap().to_vec()).collect()
    }

    #[test]
    fn parts_that_end_anywhere_give_the_ids_of_the_whole() {
        for name in ["o200k_harmony", "cl100k_base", "gpt2"] {
            let tokenizer = from_pretrained(name, &LoadOptions::default()).unwrap();
            let rng = &mut Rng::with_seed(1);
            for _ in 0..3000 {
                let bytes = random_text(rng, PARTS);
                let options = Options { parse_special: rng.bool(), ..Options::default() };
                let whole =
                    tokenizer.encode(Text::Str(&String::from_utf8_lossy(&bytes)), options).unwrap();

                let mut stream =
                    Stream::new(tokenizer.clone(), options, TokenSink::Ids(Vec::new()));
                bytes.chunks(rng.usize(1..20)).for_each(|part| stream.push(part).unwrap());
                let (sink, char_count) = stream.into_sink().unwrap();
                assert_eq!(
                    (sink.into_ids(), char_count),
                    (whole.tokens, whole.num_chars),
                    "{bytes:?}"
                );
            }
        }
    }

    #[test]
    fn the_last_cut_is_the_one_that_trying_every_place_finds() {
        for name in ["o200k_harmony", "gpt2", "claude-sonnet-5"] {
            let tokenizer = from_pretrained(name, &LoadOptions::default()).unwrap();
            let rng = &mut Rng::with_seed(2);
            for _ in 0..3000 {
                let parts = rng.choose_multiple(PARTS.iter().copied(), 3);
                let bytes = random_text(rng, &parts);
                let start = rng.usize(..=bytes.len());
                let expected = (start..bytes.len()).rfind(|&at| tokenizer.can_cut(&bytes, at));
                assert_eq!(tokenizer.last_cut_from(&bytes, start), expected, "{bytes:?}");
            }
        }
    }

    #[test]
    fn little_is_held_back() {
        let tokenizer = from_pretrained("gpt-4o", &LoadOptions::default()).unwrap();
        for unit in ["some words ", "中文，", r#"{"k":[1,2]},"#] {
            let mut counter = tokenizer.counter(Options::default());
            counter.push(unit.repeat(1000).as_bytes()).unwrap();
            assert!(counter.pending.len() < 20, "{unit}");
        }
    }
}
