//! Split patterns that we have no scanner for.
//!
//! Most run on a lazy DFA. The others run on the backtracking engine of the library that owns the
//! format. Either way, one [`WorkLimit`] covers the whole text.

mod dfa;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::ops::Range;
use std::time::{Duration, Instant};

use onig::{MatchParam, Region, SearchOptions};

use crate::error::{Error, Result, interrupt};
use crate::spec::Dialect;
use dfa::Dfa;

pub enum Regex {
    Dfa(Box<Dfa>),
    Tiktoken(Box<fancy_regex::Regex>),
    Oniguruma(onig::Regex),
}

impl Regex {
    pub fn new(pattern: &str, dialect: Dialect) -> Result<Self> {
        Dfa::new(pattern)
            .map_or_else(|| Self::backtracking(pattern, dialect), |dfa| Ok(Self::Dfa(dfa.into())))
    }

    fn backtracking(pattern: &str, dialect: Dialect) -> Result<Self> {
        let invalid = |error: &dyn Display| {
            Error::Format(format!("its split pattern is not a valid regex: {error}"))
        };
        Ok(match dialect {
            Dialect::Tiktoken => {
                Self::Tiktoken(fancy_regex::Regex::new(pattern).map_err(|e| invalid(&e))?.into())
            }
            Dialect::Oniguruma => {
                Self::Oniguruma(onig::Regex::new(pattern).map_err(|e| invalid(&e))?)
            }
        })
    }

    /// Visits the matches in order. `visit` gets the limit too, for a regex of its own.
    pub fn for_each_match(
        &self,
        text: &str,
        limit: &mut WorkLimit,
        mut visit: impl FnMut(Range<usize>, &mut WorkLimit) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Dfa(dfa) => dfa.for_each_match(text, limit, visit),
            Self::Tiktoken(regex) => {
                let mut done = 0;
                regex.find_iter(text).try_for_each(|found| {
                    let found = found.map_err(gave_up)?.range();
                    limit.check(found.end - std::mem::replace(&mut done, found.end))?;
                    visit(found, limit)
                })
            }
            Self::Oniguruma(regex) => each_oniguruma_match(regex, text, limit, visit),
        }
    }
}

/// Tries each position separately, since Oniguruma bounds the work at one position but not in a
/// whole search.
fn each_oniguruma_match(
    regex: &onig::Regex,
    text: &str,
    limit: &mut WorkLimit,
    mut visit: impl FnMut(Range<usize>, &mut WorkLimit) -> Result<()>,
) -> Result<()> {
    let (mut at, mut last_end, mut region) = (0, None, Region::new());
    while at <= text.len() {
        let (options, settings) = (SearchOptions::SEARCH_OPTION_NONE, MatchParam::default());
        let outcome = regex.match_with_param(text, at, options, Some(&mut region), settings);
        let found = outcome.map_err(gave_up)?.and_then(|_| region.pos(0));
        // No empty match directly follows another match.
        let found = found.filter(|&(start, end)| start < end || last_end != Some(end));
        if let Some((start, end)) = found {
            visit(start..end, limit)?;
            last_end = Some(end);
        }
        let next_char = || at + text[at..].chars().next().map_or(1, char::len_utf8);
        let next = found.map(|(_, end)| end).filter(|&end| end > at).unwrap_or_else(next_char);
        limit.check(next - std::mem::replace(&mut at, next))?;
    }
    Ok(())
}

/// The time that split patterns may take for one text. It grows with each byte that they split.
pub struct WorkLimit {
    time_left: Duration,
    last_check: Instant,
}

impl WorkLimit {
    const AT_FIRST: Duration = Duration::from_millis(500);
    /// About eighty times what Oniguruma takes for a published pattern.
    const PER_BYTE: Duration = Duration::from_micros(20);
    /// Caps the time charged for each check, so that Ctrl-Z does not use up the limit.
    const LONGEST_STEP: Duration = Duration::from_millis(100);

    pub fn new() -> Self {
        Self { time_left: Self::AT_FIRST, last_check: Instant::now() }
    }

    /// Charges the time since the last check, in which `byte_count` bytes were split.
    fn check(&mut self, byte_count: usize) -> Result<()> {
        let now = Instant::now();
        let spent = (now - std::mem::replace(&mut self.last_check, now)).min(Self::LONGEST_STEP);
        let earned = Self::PER_BYTE * u32::try_from(byte_count).unwrap_or(u32::MAX);
        let left = (self.time_left + earned).checked_sub(spent);
        self.time_left = left.ok_or_else(|| gave_up("it takes too long"))?;
        interrupt::check()
    }
}

fn gave_up(cause: impl Display) -> Error {
    Error::Limit(format!(
        "the model's split pattern gave up on this text ({cause}); check the pattern for \
         backtracking, or encode the text in shorter parts"
    ))
}
