//! SentencePiece's compiled replacements: the size of a double-array trie, the trie, and then
//! the texts that its leaves point to, each ended by a zero byte.

use bstr::ByteSlice;

/// The length of the longest start of `text` that is to be replaced, and its replacement.
/// A damaged map finds nothing.
pub fn longest_match<'a>(charsmap: &'a [u8], text: &str) -> Option<(usize, &'a str)> {
    let (size, rest) = charsmap.split_first_chunk()?;
    let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
    let unit = |node: u32| trie.as_chunks().0.get(node as usize).copied().map(u32::from_le_bytes);
    let children = |unit: u32| (unit >> 10) << ((unit & 1 << 9) >> 6);

    let (mut node, mut longest) = (children(unit(0)?), None);
    for (at, byte) in text.bytes().map(u32::from).enumerate() {
        node ^= byte;
        let Some(child) = unit(node).filter(|child| child & (1 << 31 | 0xFF) == byte) else {
            break;
        };
        node ^= children(child);
        if child & 1 << 8 != 0 && text.is_char_boundary(at + 1) {
            longest = Some((at + 1, unit(node)? & !(1 << 31)));
        }
    }
    let (len, start) = longest?;
    let replacement = replacements.get(start as usize..)?;
    Some((len, str::from_utf8(&replacement[..replacement.find_byte(0)?]).ok()?))
}
