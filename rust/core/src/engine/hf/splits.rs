//! Runs the crate's pre-tokenizers, with our [`Regex`] and its work limit in each `Split`.

use std::cell::RefCell;
use std::collections::HashMap;

use tokenizers::pattern::{Invert, Pattern};
use tokenizers::pre_tokenizers::split::{Split, SplitPattern};
use tokenizers::{Offsets, PreTokenizedString, PreTokenizer, PreTokenizerWrapper};

use crate::engine::regex::{Regex, WorkLimit};
use crate::error::{Result, interrupt};
use crate::spec::Dialect;

/// The regexes of the `Split` stages, by their patterns.
pub struct Splits(HashMap<String, Regex>);

impl Splits {
    pub fn new(pre_tokenizer: Option<&PreTokenizerWrapper>) -> Result<Self> {
        let stages = pre_tokenizer.into_iter().flat_map(flatten);
        let compile = |(_, pattern): (_, &String)| {
            Ok((pattern.clone(), Regex::new(pattern, Dialect::Oniguruma)?))
        };
        stages.filter_map(as_regex_split).map(compile).collect::<Result<_>>().map(Self)
    }

    pub fn pre_tokenize(
        &self,
        pre_tokenizer: &PreTokenizerWrapper,
        text: &mut PreTokenizedString,
    ) -> tokenizers::Result<()> {
        let limit = &RefCell::new(WorkLimit::new());
        for stage in flatten(pre_tokenizer) {
            interrupt::check()?;
            let Some((split, pattern)) = as_regex_split(stage) else {
                stage.pre_tokenize(text)?;
                continue;
            };
            let regex = Limited { regex: &self.0[pattern], limit };
            text.split(|_, part| match split.invert {
                true => part.split(Invert(regex), split.behavior),
                false => part.split(regex, split.behavior),
            })?;
        }
        Ok(())
    }
}

fn flatten(stage: &PreTokenizerWrapper) -> Vec<&PreTokenizerWrapper> {
    match stage {
        PreTokenizerWrapper::Sequence(stages) => stages.as_ref().iter().flat_map(flatten).collect(),
        _ => vec![stage],
    }
}

fn as_regex_split(stage: &PreTokenizerWrapper) -> Option<(&Split, &String)> {
    match stage {
        PreTokenizerWrapper::Split(split @ Split { pattern: SplitPattern::Regex(pattern), .. }) => {
            Some((split, pattern))
        }
        _ => None,
    }
}

#[derive(Clone, Copy)]
struct Limited<'a> {
    regex: &'a Regex,
    limit: &'a RefCell<WorkLimit>,
}

impl Pattern for Limited<'_> {
    /// Covers the text with ranges, each with whether it is a match.
    fn find_matches(&self, text: &str) -> tokenizers::Result<Vec<(Offsets, bool)>> {
        if text.is_empty() {
            return Ok(vec![((0, 0), false)]);
        }
        let (mut ranges, mut done) = (Vec::new(), 0);
        self.regex.for_each_match(text, &mut self.limit.borrow_mut(), |found, _| {
            ranges.extend((done < found.start).then_some(((done, found.start), false)));
            ranges.push(((found.start, found.end), true));
            done = found.end;
            Ok(())
        })?;
        ranges.extend((done < text.len()).then_some(((done, text.len()), false)));
        Ok(ranges)
    }
}
