//! Encodes one very long text, for a caller that has to convert the text and the ids.
//!
//! Each thread converts the share of the text that it encodes, and the calling thread takes the
//! ids while the others go on. So neither the whole text nor all the ids are held twice.

use std::ops::Range;

use super::{Options, Tokenizer};
use crate::engine::TokenSink;
use crate::error::Result;
use crate::parallel;
use crate::text::Sliceable;

/// A share's length. Converting it may have to wait for an interpreter, so shares are large.
const SHARE_UNITS: usize = if cfg!(test) { 20 } else { 400 << 10 };

/// How far to search for a safe cut. If there is none, the share runs on into the next.
const SEARCHED_UNITS: usize = if cfg!(test) { 8 } else { super::SEARCHED_BYTES };

/// The most units that a character has.
const CHAR_UNITS: usize = 4;

impl Tokenizer {
    /// Hands `deliver` the text's ids, in order and some at a time.
    pub fn encode_long(
        &self,
        text: &(impl Sliceable + Sync),
        options: Options,
        mut deliver: impl FnMut(&[u32]) -> Result<()>,
    ) -> Result<()> {
        let (before, after) = self.framing(options);
        deliver(before)?;
        self.run_long(text, options, TokenSink::for_ids, |sink| deliver(&sink.into_ids()))?;
        deliver(after)
    }

    /// The text's number of tokens.
    pub fn count_long(&self, text: &(impl Sliceable + Sync), options: Options) -> Result<usize> {
        let (before, after) = self.framing(options);
        let mut count = before.len() + after.len();
        let add = |sink: TokenSink| {
            count += sink.count();
            Ok(())
        };
        self.run_long(text, options, |_| TokenSink::Count(0), add)?;
        Ok(count)
    }

    fn run_long(
        &self,
        text: &(impl Sliceable + Sync),
        options: Options,
        new_sink: fn(usize) -> TokenSink,
        mut deliver: impl FnMut(TokenSink) -> Result<()>,
    ) -> Result<()> {
        let run = |share: &Range<usize>| {
            let part = text.slice(share.clone())?;
            let mut sink = new_sink(part.len());
            self.run_part(&part, share.start > 0, options.parse_special, &mut sink).map(|()| sink)
        };
        parallel::for_each(&self.shares(text)?, Range::len, run, |results| {
            results.into_iter().try_for_each(|sink| deliver(sink?))
        })
    }

    /// The text as ranges between safe cuts.
    fn shares(&self, text: &impl Sliceable) -> Result<Vec<Range<usize>>> {
        let (len, mut shares, mut start) = (text.unit_count(), Vec::new(), 0);
        let last =
            if self.has_safe_cuts() { len.saturating_sub(SEARCHED_UNITS + CHAR_UNITS) } else { 0 };
        for first in (SHARE_UNITS..last).step_by(SHARE_UNITS) {
            for at in first..first + SEARCHED_UNITS {
                let before = text.slice(at - CHAR_UNITS..at)?.chars().next_back();
                let after = text.slice(at..at + CHAR_UNITS)?.chars().next();
                // U+FFFD may be half of a character.
                if let (Some(before), Some(after)) = (before, after)
                    && ![before, after].contains(&char::REPLACEMENT_CHARACTER)
                    && self.engine.can_cut(before, after)
                {
                    shares.push(std::mem::replace(&mut start, at)..at);
                    break;
                }
            }
        }
        shares.push(start..len);
        Ok(shares)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Text;
    use crate::{LoadOptions, from_pretrained};

    #[test]
    fn shares_give_the_ids_of_the_whole() {
        let parts: [&[u8]; 9] = [
            b"word",
            b" ",
            b"\n",
            b"12",
            b"-",
            b"<|endoftext|>",
            b"\xE4\xB8\xAD",
            b"\xF0\x9F",
            b"\x80",
        ];
        let tokenizer = from_pretrained("gpt-4o", &LoadOptions::default()).unwrap();
        let (rng, options) = (&mut fastrand::Rng::with_seed(0), Options::default());
        for len in 0..400 {
            let bytes: Vec<u8> =
                (0..len).flat_map(|_| rng.choice(parts).unwrap().to_vec()).collect();
            let (text, mut ids) = (Text::Bytes(&bytes), Vec::<u32>::new());
            let keep = |some: &[u32]| {
                ids.extend(some);
                Ok(())
            };
            tokenizer.encode_long(&text, options, keep).unwrap();
            assert_eq!(ids, tokenizer.encode(text, options).unwrap().tokens);
            assert_eq!(tokenizer.count_long(&text, options).unwrap(), ids.len());
        }
    }
}
