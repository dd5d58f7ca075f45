//! CLIP's words. Each is merged with a space after it, which is how the tables store `</w>`.

use std::convert::Infallible;
use std::ops::Range;

use omnitok_model::{Bpe, Encoder};
use omnitok_split::Class;

use super::TokenSink;
use crate::error::Result;

const SPECIAL_TOKENS: [&str; 2] = ["<|startoftext|>", "<|endoftext|>"];
const CONTRACTIONS: [&str; 7] = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d"];

/// The words that are merged together.
const BATCH: usize = 1024;

/// See [`Split::Clip`](crate::spec::Split::Clip).
pub struct ClipWords {
    pub knows_special_tokens: bool,
}

impl ClipWords {
    pub fn encode(&self, encoder: &mut Encoder, text: &str, sink: &mut TokenSink) -> Result<()> {
        let (mut marked, mut bounds) = (String::new(), vec![0]);
        self.for_each(text, |word| -> Result<()> {
            if bounds.len() > BATCH {
                sink.add_pieces(encoder, &marked, &bounds)?;
                marked.clear();
                bounds.truncate(1);
            }
            marked.extend([&text[word], " "]);
            bounds.push(marked.len());
            Ok(())
        })?;
        if marked.is_empty() { Ok(()) } else { sink.add_pieces(encoder, &marked, &bounds) }
    }

    /// Appends the bytes of each token, given all the ids of `text`.
    pub fn locate(&self, bpe: &Bpe, text: &str, ids: &[u32], ranges: &mut Vec<Range<usize>>) {
        let mut lengths = ids.iter().map(|&id| bpe.token(id).map_or(1, <[u8]>::len));
        let Ok(()) = self.for_each::<Infallible>(text, |Range { mut start, end }| {
            while start < end
                && let Some(len) = lengths.next()
            {
                ranges.push(start..end.min(start + len));
                start += len;
            }
            Ok(())
        });
    }

    /// Visits the matches of CLIP's regex, as GPT-2's then divides them.
    fn for_each<E>(
        &self,
        text: &str,
        mut visit: impl FnMut(Range<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        let is_letter = |c| Class::of(c).is_letter();
        let is_symbol = |c| {
            let class = Class::of(c);
            !(class.is_letter() || class.is_whitespace() || class == Class::Number)
        };
        let mut rest = text.trim_start();
        while let Some(first) = rest.chars().next() {
            let start = text.len() - rest.len();
            let starts =
                |words: &[&'static str]| words.iter().copied().find(|&w| rest.starts_with(w));
            let run = |is_in: &dyn Fn(char) -> bool| rest.find(|c| !is_in(c)).unwrap_or(rest.len());
            let special = starts(&SPECIAL_TOKENS).filter(|_| self.knows_special_tokens);
            let len = match special.or_else(|| starts(&CONTRACTIONS)) {
                Some(word) => word.len(),
                None if is_letter(first) => run(&is_letter),
                None if is_symbol(first) => run(&is_symbol),
                None => first.len_utf8(),
            };
            let end = start + len;
            if special.is_some() {
                [start..start + 2, start + 2..end - 2, end - 2..end]
                    .into_iter()
                    .try_for_each(&mut visit)?;
            } else {
                visit(start..end)?;
            }
            rest = rest[len..].trim_start();
        }
        Ok(())
    }
}
