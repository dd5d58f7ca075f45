//! WordPiece: the longest token first, then the longest that continues the word, and so on.

use crate::model::NONE;
use crate::tables::Tables;

#[inline(always)]
pub fn divide(
    tables: &Tables,
    word: &str,
    continuing_root: u32,
    max_chars: u32,
    ids: &mut Vec<u32>,
) {
    let first = ids.len();
    let is_too_long =
        word.len() > max_chars as usize && word.chars().nth(max_chars as usize).is_some();
    let (mut root, mut rest) = (tables.root(), word);
    while !is_too_long && let Some((id, after)) = longest(tables, root, rest) {
        ids.push(id);
        (root, rest) = (continuing_root, after);
    }
    if !rest.is_empty() {
        ids.truncate(first);
        ids.push(tables.unknown_id);
    }
}

/// The longest token below `node` that `text` starts with, and the text after it.
#[inline(always)]
fn longest<'a>(tables: &Tables, mut node: u32, text: &'a str) -> Option<(u32, &'a str)> {
    let (mut chars, mut found) = (text.chars(), None);
    while node != NONE
        && let Some(c) = chars.next()
    {
        node = tables.merged(node, c.into());
        if node < tables.root() {
            found = Some((node, chars.as_str()));
        }
    }
    found
}
