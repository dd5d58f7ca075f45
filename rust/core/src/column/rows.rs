//! A batch of rows for a model. It keeps each text's tokens once, and writes a row's ids, masks or
//! offsets on request, into memory that the caller owns.

use std::ops::Range;

use super::options::{InputOptions, Pad, Side};
use crate::error::{Error, Result, memory};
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

/// What a row says about each of its tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Field {
    /// The token's id.
    Ids,
    /// The token's type id, by which the model tells the two texts of a pair apart.
    TypeIds,
    /// 0 for padding, and 1 for any other token.
    AttentionMask,
    /// 1 for padding and for the special tokens around the texts, and 0 for a text's own.
    SpecialTokensMask,
    /// 1 for a token of the first text, 2 for one of the second, and 0 for any other.
    TextNumbers,
    /// Two numbers: the characters at which the token starts and ends.
    Offsets,
}

impl Field {
    /// Returns how many numbers it has for each token.
    pub fn depth(self) -> usize {
        if self == Self::Offsets { 2 } else { 1 }
    }
}

/// A batch for a model; see [`Tokenizer::model_inputs`].
pub struct ModelInputs {
    tokenizer: Tokenizer,
    template: Template,
    groups: Vec<Group>,
    /// Each row, with the index of its group.
    rows: Vec<(usize, Row)>,
    options: InputOptions,
    /// The width that shorter rows are padded to.
    width: usize,
    pad_id: u32,
}

impl ModelInputs {
    pub(super) fn new(
        tokenizer: Tokenizer,
        template: Template,
        mut groups: Vec<Group>,
        options: InputOptions,
    ) -> Result<Self> {
        let mut rows = Vec::new();
        memory::reserve(&mut rows, groups.iter().map(|group| group.rows.len()).sum(), "the rows")?;
        for (index, group) in groups.iter_mut().enumerate() {
            rows.extend(std::mem::take(&mut group.rows).into_iter().map(|row| (index, row)));
        }
        let mut inputs = Self { tokenizer, template, groups, rows, options, width: 0, pad_id: 0 };
        let lengths = || (0..inputs.row_count()).map(|row| inputs.unpadded_len(row));
        let width = match options.padding.width {
            Pad::To(width) => width,
            _ => lengths().max().unwrap_or(0),
        };
        let width = width.checked_next_multiple_of(options.padding.multiple).unwrap_or(width);
        if lengths().any(|length| length < width) {
            let (vocab, info) = (inputs.tokenizer.vocab(), inputs.tokenizer.info());
            let pad_id = options.padding.id.or_else(|| vocab.pad_id()).or(info.inputs.pad_id);
            inputs.pad_id = pad_id.or_else(|| vocab.eos_id()).ok_or_else(|| {
                Error::Unsupported(format!(
                    "{:?} has no padding token and no EOS; pass pad='none', and pad the rows",
                    info.name
                ))
            })?;
        }
        Ok(Self { width, ..inputs })
    }

    /// Returns the number of rows.
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Returns the width that shorter rows are padded to.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Returns the number of tokens in a row, with its padding.
    pub fn row_len(&self, row: usize) -> usize {
        self.unpadded_len(row).max(self.width)
    }

    /// Returns the index of the text that a row was made from.
    pub fn sample(&self, row: usize) -> usize {
        self.rows[row].1.sample
    }

    /// Returns the rows that were made from a text. Only a stride makes more than one.
    pub fn rows_of(&self, sample: usize) -> Range<usize> {
        if self.options.stride.is_none() {
            return sample..self.rows.len().min(sample + 1);
        }
        let first = |sample| self.rows.partition_point(|(_, row)| row.sample < sample);
        first(sample)..first(sample + 1)
    }

    /// Returns the fields that the model takes or the caller asked for, by transformers' names.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, Field)> {
        let fields = [
            ("input_ids", Field::Ids, true),
            ("token_type_ids", Field::TypeIds, self.takes_type_ids()),
            ("attention_mask", Field::AttentionMask, true),
            ("offset_mapping", Field::Offsets, self.options.offsets),
        ];
        fields.into_iter().filter_map(|(name, field, is_wanted)| is_wanted.then_some((name, field)))
    }

    /// Whether the model reads type ids. Many files define them, but only BERT's family uses them.
    fn takes_type_ids(&self) -> bool {
        self.tokenizer.info().inputs.takes_type_ids.unwrap_or_else(|| {
            self.tokenizer.vocab().id("[SEP]").is_some()
                && self.tokenizer.pair_template().iter().any(|&(_, type_id)| type_id != 0)
        })
    }

    /// Returns a row's numbers for a field.
    pub fn read(&self, field: Field, row: usize) -> Result<Vec<u32>> {
        let count = self.row_len(row).saturating_mul(field.depth());
        memory::ensure(count.saturating_mul(size_of::<u32>()), "a row")?;
        let mut numbers = vec![0; count];
        self.write(field, row, &mut numbers);
        Ok(numbers)
    }

    /// Writes a row's numbers for a field. `out` must be zeroed, and have exactly their length.
    pub fn write<T: From<u32> + Copy>(&self, field: Field, row: usize, mut out: &mut [T]) {
        let (format, padding) = (&self.tokenizer.info().inputs, self.options.padding);
        let pad_count = self.width.saturating_sub(self.unpadded_len(row));
        let pads_left = padding.side.map_or(format.pads_left, |side| side == Side::Left);
        let (group, row) = (&self.groups[self.rows[row].0], &self.rows[row].1);
        // `None` stands for padding.
        let mut write = |slot: Option<Slot>, type_id: u32, count: usize| {
            let out = out.split_off_mut(..count * field.depth()).expect("it has the row's length");
            let number = match (field, slot) {
                (Field::Ids, Some(Slot::Text(text))) => {
                    let ids = &group.ids[row.texts[text].clone()];
                    return out.iter_mut().zip(ids).for_each(|(out, &id)| *out = id.into());
                }
                (Field::Offsets, Some(Slot::Text(text))) => {
                    return self.write_offsets(group, row.texts[text].clone(), out);
                }
                (Field::Ids, Some(Slot::Special(id))) => id,
                (Field::Ids, None) => self.pad_id,
                (Field::TypeIds, _) => type_id,
                (Field::AttentionMask, Some(_)) => 1,
                (Field::SpecialTokensMask, None | Some(Slot::Special(_))) => 1,
                (Field::TextNumbers, Some(Slot::Text(text))) => text as u32 + 1,
                _ => 0,
            };
            // Pages of zeros that stay untouched cost nothing.
            if number != 0 {
                out.fill(number.into());
            }
        };
        let pad_type_id = padding.type_id.unwrap_or(format.pad_type_id);
        write(None, pad_type_id, if pads_left { pad_count } else { 0 });
        for &(slot, type_id) in &self.template {
            write(Some(slot), type_id, row.slot_len(slot));
        }
        write(None, pad_type_id, if pads_left { 0 } else { pad_count });
    }

    fn write_offsets<T: From<u32>>(&self, group: &Group, tokens: Range<usize>, out: &mut [T]) {
        let (vocab, trim) = (self.tokenizer.vocab(), self.tokenizer.info().inputs.trim_offsets);
        // Only a byte-level vocabulary spells a token with the spaces that are to be trimmed.
        let space = trim.and_then(|_| vocab.token_bytes(vocab.id("Ġ")?));
        let has_spaces = space.is_some_and(|space| *space == *b" ");
        for (index, out) in tokens.clone().zip(out.as_chunks_mut().0) {
            let mut chars = group.offsets[index].clone();
            let id = group.ids[index];
            if let Some(trim) = trim.filter(|_| has_spaces || vocab.engine.added().has_id(id)) {
                chars = trimmed(&vocab, id, chars, index == tokens.start, trim);
            }
            *out = [chars.start, chars.end].map(|offset| (offset as u32).into());
        }
    }

    fn unpadded_len(&self, row: usize) -> usize {
        self.template.iter().map(|&(slot, _)| self.rows[row].1.slot_len(slot)).sum()
    }
}

impl Row {
    fn slot_len(&self, slot: Slot) -> usize {
        match slot {
            Slot::Special(_) => 1,
            Slot::Text(text) => self.texts[text].len(),
        }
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
    let added = vocab.engine.added().by_id(id);
    let token = added.map(|added| added.text.as_bytes().into()).or_else(|| vocab.token_bytes(id));
    let token = token.unwrap_or_default();
    let mut leading = token.iter().take_while(|&&byte| byte == b' ').count();
    let mut trailing = token.iter().rev().take_while(|&&byte| byte == b' ').count();
    // A token such as RoBERTa's `<mask>` takes in the whitespace beside it.
    if let Some(added) = added.filter(|added| added.lstrip || added.rstrip) {
        let taken = chars.len().saturating_sub(added.text.chars().count());
        *(if added.lstrip { &mut leading } else { &mut trailing }) += taken;
    }
    let is_prefix_space = trim.has_prefix_space && leading == 1 && (is_first || chars.start == 0);
    let start = if is_prefix_space { chars.start } else { chars.end.min(chars.start + leading) };
    start..chars.end.checked_sub(trailing).map_or(chars.end, |end| end.max(start))
}
