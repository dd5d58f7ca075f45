//! From text to pieces: by one of the patterns that we scan for, or else by a regex.

use std::fmt::Display;
use std::ops::Range;

use omnitok_split::{Pattern, Pieces};

use super::hf::Oniguruma;
use crate::error::{Error, Result};
use crate::spec::{Dialect, Split};

/// The pieces that a regex collects before it hands them on.
const BATCH: usize = 256;

pub enum Splitter {
    Scanner(Pattern),
    /// [`Pattern::Words`], but not after one of these characters.
    GluedWords(Vec<char>),
    Tiktoken(Box<fancy_regex::Regex>),
    Oniguruma(Vec<Oniguruma>),
}

impl Splitter {
    pub fn new(split: Split) -> Result<Self> {
        let (dialect, regexes) = match split {
            Split::Scripts => return Ok(Self::Scanner(Pattern::Scripts)),
            Split::Words { glued } if glued.is_empty() => return Ok(Self::Scanner(Pattern::Words)),
            Split::Words { glued } => return Ok(Self::GluedWords(glued)),
            Split::Regexes(dialect, regexes) => (dialect, regexes),
        };
        // A possessive quantifier is where the dialects part.
        let is_portable = |regex: &String| !regex.contains("++");
        let scanner = Pattern::recognize(&regexes)
            .filter(|_| dialect == Dialect::Tiktoken || regexes.iter().all(is_portable));
        match (scanner, dialect, &regexes[..]) {
            (Some(pattern), ..) => Ok(Self::Scanner(pattern)),
            (None, Dialect::Tiktoken, [regex]) => {
                Ok(Self::Tiktoken(Box::new(fancy_regex::Regex::new(regex).map_err(bad_regex)?)))
            }
            _ => regexes
                .iter()
                .map(|regex| Oniguruma::new(regex))
                .collect::<Result<_>>()
                .map(Self::Oniguruma),
        }
    }

    /// Visits the pieces in batches of ascending byte offsets; each two neighbours enclose one.
    #[inline]
    pub fn split(&self, text: &str, mut visit: impl FnMut(&[usize]) -> Result<()>) -> Result<()> {
        let Self::Scanner(pattern) = self else { return self.split_slowly(text, &mut visit) };
        let mut pieces = Pieces::new(*pattern, text);
        while let Some(bounds) = pieces.next_batch() {
            visit(bounds)?;
        }
        Ok(())
    }

    fn split_slowly(
        &self,
        text: &str,
        visit: &mut dyn FnMut(&[usize]) -> Result<()>,
    ) -> Result<()> {
        let mut batch = Batch { bounds: Vec::with_capacity(BATCH + 1), visit };
        match self {
            Self::Scanner(_) => unreachable!("a scanner makes its own batches"),
            Self::GluedWords(glued) => {
                let (mut pieces, mut start) = (Pieces::new(Pattern::Words, text), 0);
                while let Some(bounds) = pieces.next_batch() {
                    for &end in &bounds[1..] {
                        if end == text.len() || !text[..end].ends_with(&glued[..]) {
                            batch.push(start..end)?;
                            start = end;
                        }
                    }
                }
            }
            Self::Tiktoken(regex) => {
                for found in regex.find_iter(text) {
                    batch.push(found.map_err(regex_gave_up)?.range())?;
                }
            }
            Self::Oniguruma(regexes) => isolate(regexes, text, 0..text.len(), &mut batch)?,
        }
        batch.flush()
    }

    /// Whether text has the same pieces when it is cut between these two characters.
    pub fn can_cut(&self, before: char, after: char) -> bool {
        match self {
            Self::Scanner(pattern) => pattern.can_cut(before, after),
            Self::GluedWords(glued) => {
                Pattern::Words.can_cut(before, after) && !glued.contains(&before)
            }
            Self::Tiktoken(_) | Self::Oniguruma(_) => false,
        }
    }

    pub fn has_safe_cuts(&self) -> bool {
        matches!(self, Self::Scanner(_) | Self::GluedWords(_))
    }

    /// Whether it is known that no token has a space after anything else.
    pub fn keeps_words_apart(&self) -> bool {
        matches!(self, Self::Scanner(Pattern::Words | Pattern::Scripts))
    }
}

/// Splits `piece` around the matches of the first regex, and each result by the others.
fn isolate(
    regexes: &[Oniguruma],
    text: &str,
    piece: Range<usize>,
    batch: &mut Batch,
) -> Result<()> {
    let Some((regex, others)) = regexes.split_first().filter(|_| !piece.is_empty()) else {
        return batch.push(piece);
    };
    let mut done = piece.start;
    regex.for_each_match(&text[piece.clone()], |found| {
        isolate(others, text, done..piece.start + found.start, batch)?;
        done = piece.start + found.end;
        isolate(others, text, piece.start + found.start..done, batch)
    })?;
    isolate(others, text, done..piece.end, batch)
}

struct Batch<'a> {
    bounds: Vec<usize>,
    visit: &'a mut dyn FnMut(&[usize]) -> Result<()>,
}

impl Batch<'_> {
    #[inline]
    fn push(&mut self, piece: Range<usize>) -> Result<()> {
        if piece.is_empty() {
            return Ok(());
        }
        if self.bounds.len() > BATCH || self.bounds.last() != Some(&piece.start) {
            self.flush()?;
            self.bounds.push(piece.start);
        }
        self.bounds.push(piece.end);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if !self.bounds.is_empty() {
            (self.visit)(&self.bounds)?;
            self.bounds.clear();
        }
        Ok(())
    }
}

pub fn bad_regex(error: impl Display) -> Error {
    Error::Format(format!("its split pattern is not a valid regex: {error}"))
}

pub fn regex_gave_up(error: impl Display) -> Error {
    Error::Limit(format!(
        "the model's split pattern gave up on this text ({error}); encode it in shorter parts"
    ))
}
