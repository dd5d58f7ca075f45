//! Merging a piece of any length, a window at a time.
//!
//! A row of tokens is the encoding of its text exactly when each two neighbours are the
//! encoding of theirs. So we may merge again from the start of a recent token to some way
//! ahead: if that token comes out again, it still agrees with the one before it, and the whole
//! row is right. If it does not, we go back further.

use omnitok_error::interrupt;

use super::{HeapMerger, ShortMerger};
use crate::model::NONE;
use crate::tables::Tables;

/// How many tokens are first merged again. Text ahead seldom reaches back past the last two.
const OVERLAP: usize = 3;

/// The symbols between two checks for an interrupt.
const CHECKED_SYMBOLS: usize = 1 << 16;

/// Buffers that are reused from one window to the next.
#[derive(Default)]
pub struct LongMerger {
    short: ShortMerger<64>,
    heap: HeapMerger,
    /// The last window's symbols and its tokens. In a run, one window is like the next.
    symbols: Vec<u32>,
    tokens: Vec<(usize, u32)>,
}

impl LongMerger {
    /// The tokens that `symbols` merge into, or only the first of them after an interrupt.
    #[inline(always)]
    pub fn merge(&mut self, tables: &Tables, symbols: &[u32]) -> Vec<u32> {
        // Room that is never used costs nothing, and growing would copy.
        let mut ids = Vec::with_capacity(symbols.len());
        let mut starts: Vec<u32> = Vec::with_capacity(symbols.len());
        let (mut done, mut overlap) = (0, OVERLAP);
        let mut next_check = CHECKED_SYMBOLS;
        while done < symbols.len() {
            if done > next_check {
                if interrupt::check().is_err() {
                    break;
                }
                next_check = done + CHECKED_SYMBOLS;
            }
            let kept = starts.len().saturating_sub(overlap);
            let start = starts.get(kept).map_or(0, |&start| start as usize);
            // Going as far ahead as back keeps the total cost in proportion to the length.
            let end =
                symbols.len().min(start + ShortMerger::<64>::CAPACITY.max(2 * (done - start)));
            self.merge_window(tables, &symbols[start..end]);
            if kept > 0 && self.tokens[0].1 != ids[kept] {
                overlap *= 2;
                continue;
            }
            starts.truncate(kept);
            starts.extend(self.tokens.iter().map(|&(at, _)| (start + at) as u32));
            ids.truncate(kept);
            ids.extend(self.tokens.iter().map(|&(_, id)| id));
            (done, overlap) = (end, OVERLAP);
        }
        ids
    }

    #[inline(always)]
    fn merge_window(&mut self, tables: &Tables, symbols: &[u32]) {
        if self.symbols == symbols {
            return;
        }
        symbols.clone_into(&mut self.symbols);
        self.tokens.clear();
        if self.short.add(tables, symbols, 0) {
            self.tokens.extend(self.short.run(tables)[0].tokens());
        } else {
            self.tokens.extend(self.heap.merge(symbols, &|left, right| {
                let id = tables.merged(left, right);
                (id != NONE).then(|| (tables.rank(id), id))
            }));
        }
    }
}
