//! The crate's regex engine, for the split patterns of a `tokenizer.json` that we do not scan for.

use std::ops::Range;

use tokenizers::utils::SysRegex;

use super::guarded;
use crate::engine::splitter::{bad_regex, regex_gave_up};
use crate::error::Result;

pub struct Oniguruma(SysRegex);

impl Oniguruma {
    pub fn new(regex: &str) -> Result<Self> {
        SysRegex::new(regex).map(Self).map_err(bad_regex)
    }

    pub fn for_each_match(
        &self,
        text: &str,
        mut visit: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let search = || Ok(self.0.find_iter(text).try_for_each(|(start, end)| visit(start..end)));
        guarded(search).map_err(regex_gave_up)?
    }
}
