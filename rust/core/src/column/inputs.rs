//! Turns texts, or pairs of texts, into the rows that a model takes.

use std::ops::Range;

use super::options::{InputOptions, Pad, Side};
use super::rows::{Group, ModelInputs, Row};
use super::truncation::{self, Windows};
use super::{byte_count, for_each_group};
use crate::engine::{Part, TokenSink};
use crate::error::{Error, Result, memory};
use crate::spec::inputs::{Slot, Template, Truncation, bert_pair, roberta_pair};
use crate::text::Text;
use crate::tokenizer::{Options, Tokenizer};

/// Slightly more than the length of an English token, so that the first excerpt usually suffices.
const BYTES_PER_TOKEN: usize = 5;

impl Tokenizer {
    /// Makes the rows that the model takes from texts, or from pairs of texts. Each row has the
    /// model's special tokens, and is truncated and padded as the options say.
    pub fn model_inputs(
        &self,
        texts: &[Option<Text>],
        pairs: Option<&[Option<Text>]>,
        mut options: InputOptions,
    ) -> Result<ModelInputs> {
        check_rows(texts, pairs)?;
        if pairs.is_none() && options.truncate == Some(Truncation::OnlySecond) {
            return Err(Error::Argument("truncate='only_second' needs pairs".into()));
        }
        let window = self.info().context_window.and_then(|window| window.try_into().ok());
        let max_tokens = options.max_tokens.or(window);
        if options.padding.width == Pad::Max {
            options.padding.width = Pad::To(max_tokens.ok_or_else(|| {
                Error::Argument("pad='max' needs max_tokens: the context window is unknown".into())
            })?);
        }
        let mut template =
            if pairs.is_some() { self.pair_template() } else { self.single_template() };
        template
            .retain(|(slot, _)| options.text.add_special_tokens || matches!(slot, Slot::Text(_)));
        let special_count = self.check_template(&template, pairs.is_some())?;
        let room = max_tokens.unwrap_or(usize::MAX).checked_sub(special_count).ok_or_else(|| {
            Error::Argument(format!(
                "max_tokens is less than the {special_count} special tokens of each row; raise it \
                 to at least {special_count}"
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
        ModelInputs::new(self.clone(), template, groups, options)
    }

    /// Adds the rows of one text or pair. Each row holds at most `room` tokens of the text.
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
        let from_end =
            options.truncate_side.map_or(format.truncates_left, |side| side == Side::Left);
        // Dividing the room between a pair needs the full lengths of both texts.
        let needs_all = second.is_some() || options.stride.is_some() || from_end;
        let enough = if needs_all { usize::MAX } else { room.saturating_add(1) };
        let first = self.add_tokens(group, first, enough, options)?;
        let second =
            second.map(|text| self.add_tokens(group, text, enough, options)).transpose()?;
        let lengths = [first.len(), second.as_ref().map_or(0, Range::len)];
        if lengths[0] + lengths[1] > room && options.max_tokens.or(options.stride).is_none() {
            return Err(Error::Limit(format!(
                "row {sample} is longer than the {} tokens that {:?} takes; pass max_tokens to \
                 truncate it, or stride to keep the rest as more rows",
                self.info().context_window.unwrap_or_default(),
                self.info().name
            )));
        }
        let widths = match second {
            Some(_) => {
                truncation::share(options.truncate.unwrap_or(format.truncation), lengths, room)?
            }
            None => [room, 0],
        };
        let first = Windows::new(first, widths[0], options.stride, from_end)?;
        let second = Windows::new(second.unwrap_or(0..0), widths[1], options.stride, from_end)?;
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
        enough: usize,
        InputOptions { offsets, text: Options { parse_special, .. }, .. }: InputOptions,
    ) -> Result<Range<usize>> {
        let (text, start) = (&*text.repaired(), group.ids.len());
        let enough = if self.has_safe_cuts() { enough } else { usize::MAX };
        let (mut sink, mut end) = (TokenSink::Ids(std::mem::take(&mut group.ids)), 0);
        while end < text.len() && sink.count() - start < enough {
            let missing = enough - (sink.count() - start);
            let reach = end.saturating_add(missing.saturating_mul(BYTES_PER_TOKEN));
            let cut = (reach..text.len()).find(|&at| self.can_cut(text.as_bytes(), at));
            let cut = cut.unwrap_or(text.len());
            let part = Part { text: &text[end..cut], continued: end > 0, parse_special };
            self.run_shared(part, &mut sink)?;
            end = cut;
        }
        group.ids = sink.into_ids();
        if offsets && u32::try_from(end).is_err() {
            return Err(Error::Limit("a text with offsets must be under 4 GiB; split it".into()));
        }
        if offsets {
            let found = self.part_offsets(&text[..end], false, parse_special)?;
            memory::reserve(&mut group.offsets, found.len(), "the offsets")?;
            group.offsets.extend(found);
            group.offsets.resize(group.ids.len(), 0..0);
        }
        Ok(start..group.ids.len())
    }

    fn single_template(&self) -> Template {
        self.info().inputs.single.clone().unwrap_or_else(|| self.framed(0).collect())
    }

    /// Returns a pair's template. If no file states one, the special tokens tell the model's family.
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

    /// Checks that a template uses each text once, and returns its number of special tokens.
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
