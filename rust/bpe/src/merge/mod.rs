//! Merging a piece that no table or cache could answer.
//!
//! All three mergers give the same tokens: [`Lane`] for short pieces, [`HeapMerger`] for any,
//! and [`LongMerger`], which slides the other two along a piece to keep its cost linear.

mod heap;
mod lane;
mod long;

pub use heap::HeapMerger;
pub use lane::Lane;
pub use long::LongMerger;

use crate::model::NONE;
use crate::tables::Tables;

/// Replaces `symbols` with the tokens of `piece` before any merge.
#[inline(always)]
pub fn spell(tables: &Tables, piece: &[u8], symbols: &mut Vec<u32>) {
    let byte_id = |&byte: &u8| Some(tables.byte_ids[usize::from(byte)]).filter(|&id| id != NONE);
    symbols.clear();
    if !tables.starts_from_chars {
        return symbols.extend(piece.iter().filter_map(byte_id));
    }
    let continues_char = |_: &u8, &byte: &u8| byte & 0xC0 == 0x80;
    for symbol in piece.chunk_by(continues_char) {
        if let Some(id) = tables.whole_piece(symbol) {
            symbols.push(id);
        } else if byte_id(&symbol[0]).is_some() {
            symbols.extend(symbol.iter().filter_map(byte_id));
        } else if tables.unknown_id != NONE && symbols.last() != Some(&tables.unknown_id) {
            symbols.push(tables.unknown_id);
        }
    }
}
