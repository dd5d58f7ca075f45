//! Our own engine: added tokens are matched first, the text between them is split into pieces,
//! and each piece is merged into tokens.

mod added;
mod tally;

use std::ops::Range;
use std::sync::Arc;

use omnitok_bpe::{Bpe, Encoder};
use omnitok_split::{Pattern, Pieces};

pub use added::AddedToken;
pub use tally::Tally;

use crate::error::{Error, Result};
use added::AddedTokens;

pub struct Engine {
    added: AddedTokens,
    pattern: Pattern,
    bpe: Arc<Bpe>,
}

impl Engine {
    pub fn new(bpe: Arc<Bpe>, pattern: Pattern, added: Vec<AddedToken>) -> Result<Self> {
        Ok(Self { added: AddedTokens::new(added)?, pattern, bpe })
    }

    /// Adds the tokens of `text` to `tally`.
    pub fn run(&self, text: &str, parse_special: bool, tally: &mut Tally) -> Result<()> {
        self.bpe.with_encoder(|encoder| {
            let mut start = 0;
            for (found, id) in self.added.find(text, parse_special) {
                self.run_ordinary(encoder, &text[start..found.start], tally)?;
                tally.push(id);
                start = found.end;
            }
            self.run_ordinary(encoder, &text[start..], tally)
        })
    }

    fn run_ordinary(&self, encoder: &mut Encoder, text: &str, tally: &mut Tally) -> Result<()> {
        let mut pieces = Pieces::new(self.pattern, text);
        while let Some(bounds) = pieces.next_batch() {
            if bounds[bounds.len() - 1] - bounds[0] > Encoder::MAX_SPAN_BYTES {
                return Err(Error::Limit(
                    "the text has unbroken runs of more than 2 GiB together; encode it in parts"
                        .into(),
                ));
            }
            tally.add_pieces(encoder, text, bounds);
        }
        Ok(())
    }

    /// Whether text may be cut between these two characters, whatever surrounds them.
    pub fn can_cut(&self, before: char, after: char) -> bool {
        self.pattern.can_cut(before, after) && self.added.can_cut(before, after)
    }

    /// Each token's characters.
    pub fn offsets(&self, text: &str, parse_special: bool) -> Result<Vec<Range<usize>>> {
        let mut tally = Tally::Ids(Vec::new());
        self.run(text, parse_special, &mut tally)?;
        // Two added tokens may share an id, so their lengths are taken from the text.
        let mut added = self.added.find(text, parse_special).peekable();
        let (mut byte_offset, mut char_offset) = (0, 0);
        let offsets = tally.into_ids().into_iter().map(|id| {
            let end = match added.next_if(|(found, _)| found.start == byte_offset) {
                Some((found, _)) => found.end,
                None => byte_offset + self.bpe.token(id).map_or(0, <[u8]>::len),
            };
            let start = char_offset - usize::from(!text.is_char_boundary(byte_offset));
            char_offset += (byte_offset..end).filter(|&at| text.is_char_boundary(at)).count();
            byte_offset = end;
            start..char_offset
        });
        Ok(offsets.collect())
    }

    /// The bytes of the ids, or the first id that is unknown.
    pub fn decode(&self, ids: &[u32], skip_special_tokens: bool) -> Result<Vec<u8>, u32> {
        let mut bytes = Vec::with_capacity(ids.len() * 5);
        for &id in ids {
            if let Some(token) = self.bpe.token(id) {
                bytes.extend_from_slice(token);
                continue;
            }
            let added = self.added.by_id(id).ok_or(id)?;
            if !(added.special && skip_special_tokens) {
                bytes.extend_from_slice(added.text.as_bytes());
            }
        }
        Ok(bytes)
    }
}
