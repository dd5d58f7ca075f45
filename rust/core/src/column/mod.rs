//! Many texts at once, with flat arrays for results. A row is a text, or `None` for a null.

mod inputs;
mod options;
mod rows;
mod truncation;

use std::ops::Range;

pub use options::{InputOptions, Pad, Padding, Side};
pub use rows::{Field, ModelInputs};

pub use crate::spec::inputs::Truncation;

use crate::engine::{Part, TokenSink};
use crate::error::{Error, Result, interrupt, memory};
use crate::parallel;
use crate::text::Text;
use crate::tokenizer::{Options, Tokenizer};

/// The ids of many rows, laid out as Arrow's `large_list`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IdColumn {
    /// The ids of all rows, in order.
    pub ids: Vec<u32>,
    /// Row `i` is `ids[offsets[i]..offsets[i + 1]]`.
    pub offsets: Vec<i64>,
}

impl Tokenizer {
    /// Each row's number of tokens, which is 0 for a null.
    pub fn count_column(&self, rows: &[Option<Text>], options: Options) -> Result<Vec<u32>> {
        let count = |row: &Option<Text>| {
            let count = row.map_or(Ok(0), |text| self.count(text, options))?;
            u32::try_from(count).map_err(|_| {
                Error::Limit(format!("a row has {count} tokens, too many for uint32; split it"))
            })
        };
        let mut counts = Vec::new();
        for_each_group(
            rows.len(),
            |index| byte_count(rows[index]),
            |group| rows[group].iter().map(count).collect::<Result<Vec<_>>>(),
            |found| append(&mut counts, found.into_iter()),
        )?;
        Ok(counts)
    }

    /// Encodes each row. A null has no ids. With `eos`, each row that is not null ends in that id,
    /// which is not repeated if the options have already added it.
    pub fn encode_column(
        &self,
        rows: &[Option<Text>],
        options: Options,
        eos: Option<u32>,
    ) -> Result<IdColumn> {
        let (before, after) = self.framing(options);
        let eos = eos.filter(|eos| after.last() != Some(eos));
        let room_for = |rows: &[Option<Text>]| {
            TokenSink::for_ids(rows.iter().map(|&row| byte_count(row) + 3).sum())
        };
        let encode = |group: Range<usize>| {
            let (mut sink, mut ends) = (room_for(&rows[group.clone()]), Vec::new());
            for row in &rows[group] {
                if let Some(text) = row {
                    let (text, parse_special) = (&*text.repaired(), options.parse_special);
                    sink.extend(before)?;
                    self.run_shared(Part { text, continued: false, parse_special }, &mut sink)?;
                    sink.extend(after)?;
                    sink.extend(eos.as_slice())?;
                }
                ends.push(sink.count());
            }
            Ok((sink.into_ids(), ends))
        };
        let mut column = IdColumn { ids: room_for(rows).into_ids(), offsets: vec![0] };
        let gather = |(ids, ends): (Vec<u32>, Vec<usize>)| {
            let start = column.ids.len();
            append(&mut column.offsets, ends.iter().map(|end| (start + end) as i64))?;
            append(&mut column.ids, ids.into_iter())
        };
        for_each_group(rows.len(), |index| byte_count(rows[index]), encode, gather)?;
        Ok(column)
    }
}

/// Runs `work` on groups of neighbouring rows, on all cores, and hands `gather` the results in order.
fn for_each_group<R: Send>(
    row_count: usize,
    byte_count: impl Fn(usize) -> usize,
    work: impl Fn(Range<usize>) -> Result<R> + Sync,
    mut gather: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    parallel::for_each_share(row_count, byte_count, work, |results| {
        results.into_iter().try_for_each(|result| gather(result?))?;
        interrupt::check()
    })
}

fn byte_count(row: Option<Text>) -> usize {
    row.map_or(0, |text| text.as_bytes().len())
}

fn append<T>(all: &mut Vec<T>, more: impl ExactSizeIterator<Item = T>) -> Result<()> {
    memory::reserve(all, more.len(), "the column")?;
    all.extend(more);
    Ok(())
}
