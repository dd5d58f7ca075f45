//! Merging a piece of any length, a window at a time.
//!
//! A row of tokens is the encoding of its text exactly when each two neighbours are the
//! encoding of theirs. So we may merge again from the start of a recent token to some way
//! ahead: if that token comes out again, it still agrees with the one before it, and the whole
//! row is right. If it does not, we go back further.

use bytemuck::{Pod, cast_slice};
use omnitok_error::interrupt;

use super::{HeapMerger, ShortMerger, from_whole_chars};
use crate::model::NONE;
use crate::tables::Tables;

/// How many tokens are first merged again. Text ahead seldom reaches back past the last two.
const OVERLAP: usize = 3;

/// The symbols or bytes between two checks for an interrupt.
const CHECKED_UNITS: usize = 1 << 16;

/// Buffers that are reused from one window to the next. After an interrupt, only a piece's first
/// tokens come out.
#[derive(Default)]
pub struct LongMerger {
    short: ShortMerger<64>,
    heap: HeapMerger,
    /// The last window, its symbols and its tokens. In a run, one window is like the next.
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

    /// The same for bytes that each have a token, whose symbols are made a window at a time.
    #[inline(always)]
    pub fn merge_bytes(&mut self, tables: &Tables, piece: &[u8]) -> Vec<u32> {
        let to_symbols =
            |window: &[u8], symbols: &mut _| _ = from_whole_chars(tables, window, symbols);
        self.slide(tables, piece, to_symbols, |id, _| tables.token(id).len())
    }

    /// `span` tells how many units a token has, given all those up to its end.
    #[inline(always)]
    fn slide<Unit: Pod>(
        &mut self,
        tables: &Tables,
        units: &[Unit],
        to_symbols: impl Fn(&[Unit], &mut Vec<u32>),
        span: impl Fn(u32, &[Unit]) -> usize,
    ) -> Vec<u32> {
        // Room that is never used costs nothing, and growing would copy.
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
            // Going as far ahead as back keeps the total cost in proportion to the length.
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
