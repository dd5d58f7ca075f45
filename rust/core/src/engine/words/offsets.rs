//! Finds where the tokens of a piece lie in it, as the `tokenizers` crate aligns them.

use std::ops::Range;

use super::{Kind, Words};

impl Words {
    /// Appends the bytes of each of a piece's tokens, for a piece that starts at `shift`.
    #[inline]
    pub(super) fn locate(
        &self,
        piece: &str,
        shift: usize,
        ids: &[u32],
        ranges: &mut Vec<Range<usize>>,
    ) {
        // BERT's normalizer drops no printable ASCII, so a lone token reaches from one to the other.
        let word = piece.as_bytes().strip_prefix(b" ").unwrap_or(piece.as_bytes());
        if let (Kind::WordPiece { .. }, [_], [first, .., last] | [first @ last]) =
            (&self.kind, ids, word)
            && first.is_ascii_graphic() & last.is_ascii_graphic()
        {
            return ranges.push(shift + piece.len() - word.len()..shift + piece.len());
        }
        if ids.is_empty() {
            return;
        }
        let start = shift + piece.len() - word.len();
        if self.locate_ascii(word, start, ids, ranges) {
            return;
        }
        let first = ranges.len();
        if !self.locate_unnormalized(piece, shift, ids, ranges) {
            ranges.truncate(first);
            self.locate_normalized(piece, shift, ids, ranges);
        }
    }

    /// Locates WordPiece's tokens by their lengths alone, in a word of printable ASCII that has no
    /// unknown token. Such a word either has no punctuation, or is all punctuation and has a token
    /// for each mark.
    #[inline]
    fn locate_ascii(
        &self,
        word: &[u8],
        mut start: usize,
        ids: &[u32],
        ranges: &mut Vec<Range<usize>>,
    ) -> bool {
        let Kind::WordPiece { prefix, .. } = &self.kind else { return false };
        if !word.iter().all(u8::is_ascii_graphic) || ids.contains(&self.unknown_id) {
            return false;
        }
        let is_one_each = ids.len() == word.len();
        for (index, &id) in ids.iter().enumerate() {
            let marked = if index == 0 { 0 } else { prefix.len() };
            let len =
                if is_one_each { 1 } else { self.tables.token_len(id).saturating_sub(marked) };
            ranges.push(start..start + len);
            start += len;
        }
        true
    }

    /// Lets each token that starts a word cover the space before it, in a model that keeps spaces.
    /// The ranges lie in `text` from `start` on.
    pub(super) fn cover_spaces(
        &self,
        text: &str,
        start: usize,
        ids: &[u32],
        ranges: &mut [Range<usize>],
    ) {
        for (&id, range) in ids.iter().zip(ranges) {
            let token = self.token_text(id, true);
            let before = text.get(start..range.start).and_then(|text| text.chars().next_back());
            if let Some(space) = before.filter(|c| c.is_whitespace() && token.starts_with(b" ")) {
                let end = if token == b" " { range.start } else { range.end };
                *range = range.start - space.len_utf8()..end;
            }
        }
    }

    /// The quick way, which fails unless the tokens spell the piece as it stands, ASCII case aside.
    #[inline]
    fn locate_unnormalized(
        &self,
        piece: &str,
        shift: usize,
        ids: &[u32],
        ranges: &mut Vec<Range<usize>>,
    ) -> bool {
        let mut rest = piece.as_bytes().trim_ascii_start();
        let end = shift + piece.len();
        for (index, &id) in ids.iter().enumerate() {
            let token = self.token_text(id, index == 0);
            let token = token.strip_prefix(b" ").filter(|_| index == 0).unwrap_or(token);
            match rest.split_at_checked(token.len()) {
                Some((own, after)) if own.eq_ignore_ascii_case(token) && id != self.unknown_id => {
                    ranges.push(end - rest.len()..end - after.len());
                    rest = after;
                }
                _ => return false,
            }
        }
        rest.is_empty()
    }

    fn locate_normalized(
        &self,
        piece: &str,
        shift: usize,
        ids: &[u32],
        ranges: &mut Vec<Range<usize>>,
    ) {
        let (words, origins) = self.normalizer.apply_aligned(piece);
        let (bytes, is_unigram) = (words.as_bytes(), matches!(self.kind, Kind::Unigram { .. }));
        let mut end = 0;
        for (index, &id) in ids.iter().enumerate() {
            let is_space = |&at: &usize| bytes[at] == b' ';
            let gap = if is_unigram { 0 } else { (end..bytes.len()).take_while(is_space).count() };
            let start = end + gap;
            end = if id == self.unknown_id {
                // WordPiece's takes a whole word, and Unigram's all up to the next token.
                let next =
                    ids.get(index + 1).filter(|_| is_unigram).map(|&id| self.token_text(id, true));
                let resumes = |at: &usize| {
                    is_space(at) || next.is_some_and(|next| bytes[*at..].starts_with(next))
                };
                (start + 1..bytes.len()).find(resumes).unwrap_or(bytes.len())
            } else {
                bytes.len().min(start + self.token_text(id, index == 0 || gap > 0).len())
            };
            ranges.push(match origins.get(start..end) {
                Some([first, .., last] | [first @ last]) => shift + first.start..shift + last.end,
                _ => shift + piece.len()..shift + piece.len(),
            });
        }
    }

    /// A token's bytes, less the prefix that marks it as continuing a word.
    #[inline]
    fn token_text(&self, id: u32, starts_word: bool) -> &[u8] {
        let token = self.tables.token(id).unwrap_or_default();
        match &self.kind {
            Kind::WordPiece { prefix, .. } if !starts_word => {
                token.strip_prefix(prefix.as_bytes()).unwrap_or(token)
            }
            _ => token,
        }
    }
}
