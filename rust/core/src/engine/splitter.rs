//! Splits text into pieces, with a SIMD scanner if the pattern is a known one, and otherwise with a
//! regex.

use std::ops::Range;

use omnitok_split::{Pattern, Pieces};

use super::clip::ClipWords;
use super::regex::{Regex, WorkLimit};
use crate::error::Result;
use crate::spec::{Dialect, Split};

/// How many pieces a regex collects before it hands them on.
const BATCH: usize = 256;

pub enum Splitter {
    Scanner(Pattern),
    /// [`Pattern::Words`], but not after one of these characters.
    GluedWords(Vec<char>),
    /// CLIP's pieces are not slices of the text, so this splitter encodes them itself.
    Clip(ClipWords),
    /// The matches are the pieces, and the rest is dropped, as in tiktoken.
    Matches(Regex),
    /// What lies between the matches is a piece too, as in `tokenizers`.
    Isolated(Vec<Regex>),
}

impl Splitter {
    pub fn new(split: Split) -> Result<Self> {
        let (dialect, regexes) = match split {
            Split::Scripts => return Ok(Self::Scanner(Pattern::Scripts)),
            Split::Words { glued } if glued.is_empty() => return Ok(Self::Scanner(Pattern::Words)),
            Split::Words { glued } => return Ok(Self::GluedWords(glued)),
            Split::Clip { knows_special_tokens } => {
                return Ok(Self::Clip(ClipWords { knows_special_tokens }));
            }
            Split::Regexes(dialect, regexes) => (dialect, regexes),
        };
        // The two dialects read a possessive quantifier differently.
        let is_portable = |regex: &String| !regex.contains("++");
        let scanner = Pattern::recognize(&regexes)
            .filter(|_| dialect == Dialect::Tiktoken || regexes.iter().all(is_portable));
        match (scanner, dialect, &regexes[..]) {
            (Some(pattern), ..) => Ok(Self::Scanner(pattern)),
            (None, Dialect::Tiktoken, [regex]) => Ok(Self::Matches(Regex::new(regex, dialect)?)),
            _ => {
                let regexes = regexes.iter().map(|regex| Regex::new(regex, Dialect::Oniguruma));
                regexes.collect::<Result<_>>().map(Self::Isolated)
            }
        }
    }

    /// Calls `visit` with batches of ascending byte offsets, in which each two adjacent offsets
    /// enclose a piece. The first use of a regex starts the `limit`, which the caller keeps for the
    /// rest of its text.
    #[inline]
    pub fn split(
        &self,
        text: &str,
        limit: &mut Option<WorkLimit>,
        mut visit: impl FnMut(&[usize]) -> Result<()>,
    ) -> Result<()> {
        let Self::Scanner(pattern) = self else {
            return self.split_slowly(text, limit, &mut visit);
        };
        let mut pieces = Pieces::new(*pattern, text);
        while let Some(bounds) = pieces.next_batch() {
            visit(bounds)?;
        }
        Ok(())
    }

    fn split_slowly(
        &self,
        text: &str,
        limit: &mut Option<WorkLimit>,
        visit: &mut dyn FnMut(&[usize]) -> Result<()>,
    ) -> Result<()> {
        let mut batch = Batch { bounds: Vec::with_capacity(BATCH + 1), visit };
        match self {
            Self::Scanner(_) | Self::Clip(_) => unreachable!("these make their own batches"),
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
            Self::Matches(regex) => {
                regex.for_each_match(
                    text,
                    limit.get_or_insert_with(WorkLimit::new),
                    |found, _| batch.push(found),
                )?;
            }
            Self::Isolated(regexes) => {
                isolate(
                    regexes,
                    text,
                    0..text.len(),
                    limit.get_or_insert_with(WorkLimit::new),
                    &mut batch,
                )?;
            }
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
            Self::Clip(_) => !before.is_whitespace() && after.is_whitespace(),
            Self::Matches(_) | Self::Isolated(_) => false,
        }
    }

    pub fn has_safe_cuts(&self) -> bool {
        matches!(self, Self::Scanner(_) | Self::GluedWords(_) | Self::Clip(_))
    }

    /// Whether the model itself does not split, so that its tokens alone decide where to cut.
    pub fn is_only_for_speed(&self) -> bool {
        matches!(
            self,
            Self::Scanner(Pattern::Words | Pattern::Scripts | Pattern::Gemma) | Self::GluedWords(_)
        )
    }

    /// Whether a run of digits is split into groups of three, from its start.
    pub fn groups_three_digits(&self) -> bool {
        matches!(self, Self::Scanner(pattern) if pattern.max_digits() == 3)
    }
}

/// Splits `piece` around the matches of the first regex, and each result by the others.
fn isolate(
    regexes: &[Regex],
    text: &str,
    piece: Range<usize>,
    limit: &mut WorkLimit,
    batch: &mut Batch,
) -> Result<()> {
    let Some((regex, others)) = regexes.split_first().filter(|_| !piece.is_empty()) else {
        return batch.push(piece);
    };
    let mut done = piece.start;
    regex.for_each_match(&text[piece.clone()], limit, |found, limit| {
        isolate(others, text, done..piece.start + found.start, limit, batch)?;
        done = piece.start + found.end;
        isolate(others, text, piece.start + found.start..done, limit, batch)
    })?;
    isolate(others, text, done..piece.end, limit, batch)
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
