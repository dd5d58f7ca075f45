//! From texts, or pairs of them, to the rows that a model takes.

use std::ops::Range;
use std::str::FromStr;

use super::arrays::{Group, ModelInputs, Row};
use super::truncation::{self, Windows};
use super::{byte_count, for_each_group};
use crate::engine::{Part, TokenSink};
use crate::error::{Error, Result, memory};
use crate::spec::inputs::{Slot, Template, bert_pair, roberta_pair};
use crate::text::Text;
use crate::tokenizer::{Options, Tokenizer};

/// A little more than a token of English has, so that the first excerpt is mostly enough.
const BYTES_PER_TOKEN: usize = 6;

/// How wide the rows are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pad {
    /// As the longest of them.
    Longest,
    /// As `max_tokens`.
    Max,
}

impl FromStr for Pad {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "longest" => Ok(Self::Longest),
            "max" => Ok(Self::Max),
            _ => Err(Error::Argument(format!("pad must be 'longest' or 'max', not {name:?}"))),
        }
    }
}

/// The options of [`Tokenizer::model_inputs`].
#[derive(Debug, Clone, Copy)]
pub struct InputOptions {
    /// The most tokens in a row, special ones included. `None` is the context window.
    pub max_tokens: Option<usize>,
    /// How wide the rows are.
    pub pad: Pad,
    /// Keep what does not fit as more rows, each of which repeats this many tokens.
    pub stride: Option<usize>,
    /// Whether to find each token's characters.
    pub offsets: bool,
    /// As in [`Options`].
    pub parse_special: bool,
}

impl Tokenizer {
    /// The texts, or the pairs, as a batch that is framed, truncated and padded for the model.
    pub fn model_inputs(
        &self,
        texts: &[Option<Text>],
        pairs: Option<&[Option<Text>]>,
        options: InputOptions,
    ) -> Result<ModelInputs<'_>> {
        check_rows(texts, pairs)?;
        let window = self.info().context_window.and_then(|window| window.try_into().ok());
        let max_tokens = options.max_tokens.or(window);
        let least_width = match options.pad {
            Pad::Longest => 0,
            Pad::Max => max_tokens.ok_or_else(|| {
                Error::Argument("pad='max' needs max_tokens: the context window is unknown".into())
            })?,
        };
        let template = if pairs.is_some() { self.pair_template() } else { self.single_template() };
        let special_count = self.check_template(&template, pairs.is_some())?;
        let room = max_tokens.unwrap_or(usize::MAX).checked_sub(special_count).ok_or_else(|| {
            Error::Argument(format!(
                "max_tokens is less than the {special_count} special tokens of each row; raise it"
            ))
        })?;

        let second = |index: usize| pairs.and_then(|pairs| pairs[index]);
        let encode = |samples: Range<usize>| {
            let mut group = Group::default();
            for sample in samples {
                let first = texts[sample].unwrap_or(Text::Str(""));
                self.add_rows(&mut group, sample, first, second(sample), room, options)?;
            }
            Ok(group)
        };
        let mut groups = Vec::new();
        let gather = |group| {
            groups.push(group);
            Ok(())
        };
        let size = |index: usize| byte_count(texts[index]) + byte_count(second(index));
        for_each_group(texts.len(), size, encode, gather)?;
        ModelInputs::new(self, template, groups, least_width, options)
    }

    fn add_rows(
        &self,
        group: &mut Group,
        sample: usize,
        first: Text,
        second: Option<Text>,
        room: usize,
        options: InputOptions,
    ) -> Result<()> {
        let format = &self.info().inputs;
        // A pair is shared out by the full lengths of its texts.
        let needs_all = second.is_some() || options.stride.is_some() || format.truncates_left;
        let first = self.add_tokens(group, first, (!needs_all).then_some(room), options)?;
        let (second, widths) = match second {
            Some(second) => {
                let second = self.add_tokens(group, second, None, options)?;
                let lengths = [first.len(), second.len()];
                (second, truncation::share(format.truncation, lengths, room)?)
            }
            None => (0..0, [room, 0]),
        };
        let first = Windows::new(first, widths[0], options.stride, format.truncates_left)?;
        let second = Windows::new(second, widths[1], options.stride, format.truncates_left)?;
        memory::reserve(&mut group.rows, first.count.saturating_mul(second.count), "the rows")?;
        let windows = truncation::combinations(first.count, second.count);
        group
            .rows
            .extend(windows.map(|(a, b)| Row { sample, texts: [first.get(a), second.get(b)] }));
        Ok(())
    }

    /// Adds a text's tokens to the group, or at least `enough` of them, and returns where they are.
    fn add_tokens(
        &self,
        group: &mut Group,
        text: Text,
        enough: Option<usize>,
        InputOptions { offsets, parse_special, .. }: InputOptions,
    ) -> Result<Range<usize>> {
        let (text, start) = (&*text.repaired(), group.ids.len());
        let enough = enough.filter(|_| self.has_safe_cuts()).unwrap_or(usize::MAX);
        let (mut sink, mut end) = (TokenSink::Ids(std::mem::take(&mut group.ids)), 0);
        while end < text.len() && sink.count() - start < enough {
            let reach = end.saturating_add(enough.saturating_mul(BYTES_PER_TOKEN));
            let cut = (reach..text.len()).find(|&at| self.can_cut(text.as_bytes(), at));
            let cut = cut.unwrap_or(text.len());
            let part = Part { text: &text[end..cut], continued: end > 0, parse_special };
            self.run_shared(part, &mut sink)?;
            end = cut;
        }
        group.ids = sink.into_ids();
        if offsets {
            group.offsets.extend(self.part_offsets(&text[..end], false, parse_special)?);
            group.offsets.resize(group.ids.len(), 0..0);
        }
        Ok(start..group.ids.len())
    }

    fn single_template(&self) -> Template {
        self.info().inputs.single.clone().unwrap_or_else(|| self.framed(0).collect())
    }

    /// Where no file states it, the special tokens tell the model's family.
    pub(super) fn pair_template(&self) -> Template {
        self.info().inputs.pair.clone().unwrap_or_else(|| {
            let (vocab, framing) = (self.vocab(), &self.info().framing);
            match (&framing.before[..], &framing.after[..]) {
                (&[cls], &[sep]) if vocab.id("[SEP]") == Some(sep) => bert_pair(cls, sep),
                (&[cls], &[sep]) if vocab.id("<mask>").is_some() => roberta_pair(cls, sep),
                _ => self.framed(0).chain(self.framed(1)).collect(),
            }
        })
    }

    fn framed(&self, text: usize) -> impl Iterator<Item = (Slot, u32)> {
        let (before, after) =
            self.framing(Options { add_special_tokens: true, ..Options::default() });
        let [before, after] = [before, after].map(|ids| ids.iter().copied().map(Slot::Special));
        before.chain([Slot::Text(text)]).chain(after).map(move |slot| (slot, text as u32))
    }

    /// Returns a template's number of special tokens, if it has each text once.
    fn check_template(&self, template: &Template, is_pair: bool) -> Result<usize> {
        let uses = |text| template.iter().filter(|(slot, _)| *slot == Slot::Text(text)).count();
        if (uses(0), uses(1)) == (1, is_pair.into()) {
            return Ok(template.len() - 1 - uses(1));
        }
        Err(Error::Unsupported(format!(
            "the post_processor of {:?} does not frame {}; correct its tokenizer.json",
            self.info().name,
            if is_pair { "a pair" } else { "one text" }
        )))
    }
}

fn check_rows(texts: &[Option<Text>], pairs: Option<&[Option<Text>]>) -> Result<()> {
    if let Some(pairs) = pairs.filter(|pairs| pairs.len() != texts.len()) {
        return Err(Error::Argument(format!(
            "texts has {} rows and pairs has {}; give one of each for every row",
            texts.len(),
            pairs.len()
        )));
    }
    for (name, rows) in [("texts", texts), ("pairs", pairs.unwrap_or_default())] {
        if let Some(index) = rows.iter().position(Option::is_none) {
            return Err(Error::Argument(format!(
                "{name}[{index}] is null, which a model cannot take; drop or fill such rows"
            )));
        }
    }
    Ok(())
}
