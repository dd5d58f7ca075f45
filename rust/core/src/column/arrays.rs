//! Writes a batch's rows as the padded arrays of transformers, into memory that the caller owns.

use std::ops::Range;

use super::InputOptions;
use crate::error::{Error, Result};
use crate::spec::inputs::{Slot, Template, TrimOffsets};
use crate::tokenizer::{Tokenizer, Vocab};

/// The tokens of some neighbouring texts, and the rows that are made of them.
#[derive(Default)]
pub struct Group {
    pub ids: Vec<u32>,
    /// Each id's characters, if they were asked for.
    pub offsets: Vec<Range<usize>>,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// The index of its text in the batch.
    pub sample: usize,
    /// Where the tokens of its two texts are in the group.
    pub texts: [Range<usize>; 2],
}

/// A batch for a model; see [`Tokenizer::model_inputs`].
pub struct ModelInputs<'a> {
    tokenizer: &'a Tokenizer,
    template: Template,
    groups: Vec<Group>,
    options: InputOptions,
    width: usize,
    pad_id: u32,
}

/// Writes an array that starts as zeros.
type Fill<'a> = &'a (dyn Fn(&mut [i64]) + Sync);

/// A stretch of a row.
enum Cells<'a> {
    Padding,
    Special(u32),
    Text(&'a Group, Range<usize>),
}

impl<'a> ModelInputs<'a> {
    pub(super) fn new(
        tokenizer: &'a Tokenizer,
        template: Template,
        groups: Vec<Group>,
        least_width: usize,
        options: InputOptions,
    ) -> Result<Self> {
        let mut inputs = Self { tokenizer, template, groups, options, width: 0, pad_id: 0 };
        let lengths = || inputs.rows().map(|(_, row)| inputs.length(row));
        let width = lengths().fold(least_width, usize::max);
        if lengths().any(|length| length < width) {
            let (vocab, info) = (tokenizer.vocab(), tokenizer.info());
            let pad_id = vocab.pad_id().or(info.inputs.pad_id).or_else(|| vocab.eos_id());
            inputs.pad_id = pad_id.ok_or_else(|| {
                Error::Unsupported(format!(
                    "{:?} has no padding token and no EOS; use encode_column, and pad the rows",
                    info.name
                ))
            })?;
        }
        Ok(Self { width, ..inputs })
    }

    /// Hands `take` each array's name and shape, and the function that writes it over zeros.
    pub fn for_each_array<E>(
        &self,
        mut take: impl FnMut(&str, &[usize], Fill) -> Result<(), E>,
    ) -> Result<(), E> {
        let (height, width) = (self.groups.iter().map(|group| group.rows.len()).sum(), self.width);
        take("input_ids", &[height, width], &|array| {
            self.write(array, 1, |cells, _, out| match cells {
                Cells::Padding => out.fill(self.pad_id.into()),
                Cells::Special(id) => out.fill(id.into()),
                Cells::Text(group, tokens) => {
                    out.iter_mut().zip(&group.ids[tokens]).for_each(|(out, &id)| *out = id.into());
                }
            })
        })?;
        if self.takes_type_ids() {
            take("token_type_ids", &[height, width], &|array| {
                // Pages that stay untouched cost nothing.
                self.write(array, 1, |_, type_id, out| {
                    if type_id != 0 {
                        out.fill(type_id.into());
                    }
                })
            })?;
        }
        take("attention_mask", &[height, width], &|array| {
            self.write(array, 1, |cells, _, out| {
                if !matches!(cells, Cells::Padding) {
                    out.fill(1);
                }
            })
        })?;
        if self.options.offsets {
            take("offset_mapping", &[height, width, 2], &|array| self.write_offsets(array))?;
        }
        if self.options.stride.is_some() {
            take("overflow_to_sample_mapping", &[height], &|array| {
                array
                    .iter_mut()
                    .zip(self.rows())
                    .for_each(|(out, (_, row))| *out = row.sample as i64);
            })?;
        }
        Ok(())
    }

    /// Many a `tokenizer.json` gives a pair type ids, but only BERT's family reads them.
    fn takes_type_ids(&self) -> bool {
        self.tokenizer.info().inputs.takes_type_ids.unwrap_or_else(|| {
            self.tokenizer.vocab().id("[SEP]").is_some()
                && self.tokenizer.pair_template().iter().any(|&(_, type_id)| type_id != 0)
        })
    }

    fn write_offsets(&self, array: &mut [i64]) {
        let (vocab, trim) = (self.tokenizer.vocab(), self.tokenizer.info().inputs.trim_offsets);
        self.write(array, 2, |cells, _, out| {
            let Cells::Text(group, tokens) = cells else { return };
            for (index, out) in tokens.clone().zip(out.as_chunks_mut().0) {
                let mut chars = group.offsets[index].clone();
                if let Some(trim) = trim {
                    chars = trimmed(&vocab, group.ids[index], chars, index == tokens.start, trim);
                }
                *out = [chars.start as i64, chars.end as i64];
            }
        });
    }

    /// Hands `write` each stretch of each row, with its type id and its part of the array, in which
    /// a token has `depth` numbers.
    fn write(&self, mut array: &mut [i64], depth: usize, write: impl Fn(Cells, u32, &mut [i64])) {
        let format = &self.tokenizer.info().inputs;
        let mut next = |cells, type_id, count: usize| {
            let out = array.split_off_mut(..count * depth).expect("the array has the given shape");
            write(cells, type_id, out);
        };
        for (group, row) in self.rows() {
            let padding = self.width - self.length(row);
            let left = if format.pads_left { padding } else { 0 };
            next(Cells::Padding, format.pad_type_id, left);
            for &(slot, type_id) in &self.template {
                match slot {
                    Slot::Special(id) => next(Cells::Special(id), type_id, 1),
                    Slot::Text(text) => {
                        let tokens = &row.texts[text];
                        next(Cells::Text(group, tokens.clone()), type_id, tokens.len());
                    }
                }
            }
            next(Cells::Padding, format.pad_type_id, padding - left);
        }
    }

    fn rows(&self) -> impl Iterator<Item = (&Group, &Row)> {
        self.groups.iter().flat_map(|group| group.rows.iter().map(move |row| (group, row)))
    }

    fn length(&self, row: &Row) -> usize {
        let length = |&(slot, _): &(Slot, u32)| match slot {
            Slot::Special(_) => 1,
            Slot::Text(text) => row.texts[text].len(),
        };
        self.template.iter().map(length).sum()
    }
}

/// Returns a token's characters without the spaces at its ends, as `tokenizers` trims them.
fn trimmed(
    vocab: &Vocab,
    id: u32,
    chars: Range<usize>,
    is_first: bool,
    trim: TrimOffsets,
) -> Range<usize> {
    let token = vocab.token_bytes(id).unwrap_or_default();
    let mut leading = token.iter().take_while(|&&byte| byte == b' ').count();
    let mut trailing = token.iter().rev().take_while(|&&byte| byte == b' ').count();
    // A token such as RoBERTa's `<mask>` takes in the whitespace beside it.
    if let Some(added) = vocab.engine.added().by_id(id) {
        let taken = chars.len().saturating_sub(added.text.chars().count());
        *(if added.lstrip { &mut leading } else { &mut trailing }) += taken;
    }
    let is_prefix_space = trim.has_prefix_space && leading == 1 && (is_first || chars.start == 0);
    let start = if is_prefix_space { chars.start } else { chars.end.min(chars.start + leading) };
    start..chars.end.checked_sub(trailing).map_or(chars.end, |end| end.max(start))
}
