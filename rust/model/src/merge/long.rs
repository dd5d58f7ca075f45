//! Merges a piece of any length, a window at a time.
//!
//! A row of tokens is the encoding of its text exactly when every two adjacent tokens are the
//! encoding of their own text. So each window starts at a recent token and reaches some way ahead.
//! If merging the window gives that token again, it still agrees with the token before it, and the
//! whole row is right. If not, the window starts further back.

use bytemuck::{Pod, cast_slice};
use omnitok_error::interrupt;

use super::{HeapMerger, ShortMerger, from_whole_chars};
use crate::model::NONE;
use crate::tables::Tables;

/// How many tokens a window first repeats. New text seldom changes more than the last two.
const OVERLAP: usize = 3;

/// The symbols or bytes between two checks for an interrupt.
const CHECKED_UNITS: usize = 1 << 16;

/// Buffers that are reused from one window to the next. After an interrupt, a merge returns only
/// the piece's first tokens.
#[derive(Default)]
pub struct LongMerger {
    short: ShortMerger<64>,
    heap: HeapMerger,
    /// The last window, its symbols and its tokens. In a repeating run, the next window is often
    /// the same.
    window: Vec<u8>,
    symbols: Vec<u32>,
    tokens: Vec<u32>,
}

impl LongMerger {
    /// The tokens that `symbols` merge into.
    #[inline(always)]
    pub fn merge(&mut self, tables: &Tables, symbols: &[u32]) -> Vec<u32> {
        // A token spans as many symbols as it takes to make up its bytes. A fallback is one symbol.
        let span = |id, before: &[u32]| {
            let mut lacking = tables.token(id).len();
            let is_last = |&symbol: &u32| {
                lacking = lacking.saturating_sub(tables.token(symbol).len());
                lacking == 0
            };
            before.iter().rev().position(is_last).map_or(before.len(), |more| more + 1)
        };
        self.slide(tables, symbols, |window, symbols| symbols.extend(window), span)
    }

    /// Like [`merge`](Self::merge), for a model that has a token for every byte. The symbols are
    /// made a window at a time.
    #[inline(always)]
    pub fn merge_bytes(&mut self, tables: &Tables, piece: &[u8]) -> Vec<u32> {
        let to_symbols =
            |window: &[u8], symbols: &mut _| _ = from_whole_chars(tables, window, symbols);
        self.slide(tables, piece, to_symbols, |id, _| tables.token(id).len())
    }

    /// Merges `units`, which are symbols or bytes. `span` returns how many units a token covers,
    /// given its id and all the units up to its end.
    #[inline(always)]
    fn slide<Unit: Pod>(
        &mut self,
        tables: &Tables,
        units: &[Unit],
        to_symbols: impl Fn(&[Unit], &mut Vec<u32>),
        span: impl Fn(u32, &[Unit]) -> usize,
    ) -> Vec<u32> {
        // Reserve for the worst case: unused capacity costs nothing, and growing would copy.
        let mut ids = Vec::with_capacity(units.len());
        let (mut done, mut overlap, mut next_check) = (0, OVERLAP, CHECKED_UNITS);
        self.window.clear();
        while done < units.len() {
            if done > next_check {
                if interrupt::check().is_err() {
                    break;
                }
                next_check = done + CHECKED_UNITS;
            }
            let kept = ids.len().saturating_sub(overlap);
            let start = ids[kept..].iter().rfold(done, |end, &id| end - span(id, &units[..end]));
            // The window reaches as far ahead as it went back, which keeps the total cost linear.
            let end = units.len().min(start + ShortMerger::<64>::CAPACITY.max(2 * (done - start)));
            if self.window != cast_slice::<_, u8>(&units[start..end]) {
                cast_slice(&units[start..end]).clone_into(&mut self.window);
                self.symbols.clear();
                to_symbols(&units[start..end], &mut self.symbols);
                self.merge_window(tables);
            }
            if kept > 0 && self.tokens[0] != ids[kept] {
                overlap *= 2;
                continue;
            }
            ids.truncate(kept);
            ids.extend(&self.tokens);
            (done, overlap) = (end, OVERLAP);
        }
        ids
    }

    #[inline(always)]
    fn merge_window(&mut self, tables: &Tables) {
        self.tokens.clear();
        if self.short.add(tables, &self.symbols, 0) {
            self.tokens.extend(self.short.run(tables)[0].tokens());
        } else {
            let rule = |left, right| {
                let id = tables.merged(left, right);
                (id != NONE).then(|| (tables.rank(id), id))
            };
            self.tokens.extend(self.heap.merge(&self.symbols, &rule));
        }
    }
}
