//! SentencePiece's compiled replacements: the size of a double-array trie, the trie, and then
//! the texts that its leaves point to, each ended by a zero byte.

use bstr::ByteSlice;

/// The length of the longest start of `text` that is to be replaced, and its replacement.
/// A damaged map finds nothing.
#[inline]
pub fn longest_match<'a>(charsmap: &'a [u8], text: &str) -> Option<(usize, &'a str)> {
    let (trie, replacements) = Trie::new(charsmap)?;
    let (mut node, mut longest) = (trie.root()?, None);
    for (at, byte) in text.bytes().enumerate() {
        let Some((next, is_match)) = trie.step(node, byte) else { break };
        node = next;
        if is_match && text.is_char_boundary(at + 1) {
            longest = Some((at + 1, trie.unit(node)? & !(1 << 31)));
        }
    }
    let (len, start) = longest?;
    let replacement = replacements.get(start as usize..)?;
    Some((len, str::from_utf8(&replacement[..replacement.find_byte(0)?]).ok()?))
}

/// Whether a match may start with `first` where ASCII follows it.
pub fn may_match_ascii(charsmap: &[u8], first: u8) -> bool {
    let Some((trie, _)) = Trie::new(charsmap) else { return false };
    trie.root().and_then(|root| trie.step(root, first)).is_some_and(|(node, is_match)| {
        is_match || (0..0x80).any(|second| trie.step(node, second).is_some())
    })
}

struct Trie<'a>(&'a [[u8; 4]]);

impl<'a> Trie<'a> {
    /// The trie, and the texts after it.
    fn new(charsmap: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (size, rest) = charsmap.split_first_chunk()?;
        let (units, replacements) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
        Some((Self(units.as_chunks().0), replacements))
    }

    fn root(&self) -> Option<u32> {
        self.unit(0).map(children)
    }

    /// The node after `byte`, and whether a match ends there.
    fn step(&self, node: u32, byte: u8) -> Option<(u32, bool)> {
        let place = node ^ u32::from(byte);
        let unit = self.unit(place).filter(|unit| unit & (1 << 31 | 0xFF) == u32::from(byte))?;
        Some((place ^ children(unit), unit & 1 << 8 != 0))
    }

    fn unit(&self, place: u32) -> Option<u32> {
        self.0.get(place as usize).copied().map(u32::from_le_bytes)
    }
}

fn children(unit: u32) -> u32 {
    (unit >> 10) << ((unit & 1 << 9) >> 6)
}
