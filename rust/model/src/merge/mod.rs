//! Merging a piece that is neither cached nor a single token.
//!
//! All three mergers give the same tokens: [`ShortMerger`] for short pieces, [`HeapMerger`] for
//! any, and [`LongMerger`], which slides the other two along a piece at linear cost.

mod heap;
mod long;
mod short;

pub use heap::HeapMerger;
pub use long::LongMerger;
pub use short::ShortMerger;

use crate::model::NONE;
use crate::tables::{Method, Tables};

/// Replaces `symbols` with the tokens that merging `piece` starts from.
#[inline(always)]
pub fn initial_symbols(tables: &Tables, piece: &str, symbols: &mut Vec<u32>) {
    symbols.clear();
    symbols.reserve(piece.len());
    if tables.method == Method::MergeChars {
        from_chars(tables, piece, symbols);
    } else if !from_whole_chars(tables, piece.as_bytes(), symbols) {
        symbols.clear();
        symbols.extend(byte_ids(tables, piece.as_bytes()));
    }
}

/// Makes a symbol for each byte, or one for a whole character where its token is sure to form.
/// Returns false if a byte has no token, because skipping the byte would create pairs that are not
/// in the text.
#[inline(always)]
fn from_whole_chars(tables: &Tables, piece: &[u8], symbols: &mut Vec<u32>) -> bool {
    let (mut rest, mut before) = (piece, 0);
    loop {
        let low = |byte: u8| usize::from(byte & 0x3F);
        let (code_point, len) = match *rest {
            [] => return !symbols.contains(&NONE),
            [a @ 0xC0..0xE0, b, ..] => (low(a) << 6 | low(b), 2),
            [a @ 0xE0..0xF0, b, c, ..] => (low(a & 0xF) << 12 | low(b) << 6 | low(c), 3),
            _ => (usize::MAX, 1),
        };
        let bytes;
        (bytes, rest) = rest.split_at(len);
        let after = rest.first().copied().unwrap_or(0);
        match tables.whole_chars.get(code_point).and_then(|whole| whole.between(before, after)) {
            Some(id) => symbols.push(id),
            None => bytes.iter().for_each(|&byte| symbols.push(tables.byte_ids[usize::from(byte)])),
        }
        before = bytes[len - 1];
    }
}

#[inline(always)]
fn from_chars(tables: &Tables, piece: &str, symbols: &mut Vec<u32>) {
    for (start, end, c) in piece.char_indices().map(|(at, c)| (at, at + c.len_utf8(), c)) {
        let symbol = &piece.as_bytes()[start..end];
        let id = match tables.whole_chars.get(c as usize) {
            Some(whole) => whole.between(0, 0),
            None => tables.whole_piece(symbol),
        };
        if let Some(id) = id {
            symbols.push(id);
        } else if tables.byte_ids[0] != NONE {
            symbols.extend(byte_ids(tables, symbol));
        } else if tables.unknown_id != NONE && symbols.last() != Some(&tables.unknown_id) {
            symbols.push(tables.unknown_id);
        }
    }
}

#[inline(always)]
fn byte_ids(tables: &Tables, bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.iter().map(|&byte| tables.byte_ids[usize::from(byte)]).filter(|&id| id != NONE)
}
