//! Tokens that are matched as they stand in the text, before it is split.
//!
//! The rules are those of `tokenizers`. Tokens are looked up in a sorted list and not by an
//! automaton, which would take longer to build for Llama 4's 2,048 than all the rest of a load.

use std::ops::Range;

use bstr::ByteSlice;
use fancy_regex::Regex;
use once_cell::race::OnceBox;

use super::DigitRun;
use crate::spec::{AddedToken, Stage};

pub struct AddedTokens {
    /// In order of id. Where two share an id, the one that was listed first decodes.
    tokens: Vec<AddedToken>,
    ids: Bits,
    raw: Index,
    normalized: Index,
    /// Each two bytes that must stay side by side, by [`pair`].
    bonds: Bits,
    strips: bool,
    are_all_special: bool,
}

/// The tokens of one stage.
struct Index {
    /// Positions in `tokens`, in order of text.
    sorted: Vec<usize>,
    first_bytes: Vec<u8>,
    /// The two bytes that a match may start with, by [`pair`].
    openings: Bits,
}

impl AddedTokens {
    /// With `restarts`, text after a token is not encoded as it would be after other text.
    pub fn new(mut tokens: Vec<AddedToken>, restarts: bool) -> Self {
        tokens.sort_by_key(|token| token.id);
        let mut bonds = Bits::default();
        for token in tokens.iter().filter(|token| token.stage != Stage::Never) {
            let bytes = token.text.as_bytes();
            let (Some(&first), Some(&last)) = (bytes.first(), bytes.last()) else { continue };
            bonds.extend(bytes.windows(2).map(|both| pair(both[0], both[1])));
            if restarts || token.rstrip || token.single_word {
                bonds.extend((0..=u8::MAX).map(|any| pair(last, any)));
            }
            if token.single_word {
                bonds.extend((0..=u8::MAX).map(|any| pair(any, first)));
            }
        }
        let mut ids = Bits::default();
        ids.extend(tokens.iter().map(|token| token.id as usize));
        Self {
            ids,
            raw: Index::new(&tokens, Stage::Raw),
            normalized: Index::new(&tokens, Stage::Normalized),
            bonds,
            strips: tokens.iter().any(|token| token.lstrip || token.rstrip),
            are_all_special: tokens.iter().all(|token| token.special),
            tokens,
        }
    }

    pub fn all(&self) -> &[AddedToken] {
        &self.tokens
    }

    #[inline]
    pub fn has_id(&self, id: u32) -> bool {
        self.ids.contains(id as usize)
    }

    #[inline]
    pub fn by_id(&self, id: u32) -> Option<&AddedToken> {
        let position = || self.tokens.partition_point(|token| token.id < id);
        self.has_id(id).then(|| &self.tokens[position()])
    }

    pub fn by_text(&self, text: &[u8]) -> Option<&AddedToken> {
        self.tokens.iter().find(|token| token.text.as_bytes() == text)
    }

    /// Visits the stretches of `text` in order: the tokens of `stage`, each with its id, and the
    /// text between them, which is never empty.
    #[inline]
    pub fn split<E>(
        &self,
        text: &str,
        stage: Stage,
        parse_special: bool,
        mut visit: impl FnMut(Range<usize>, Option<u32>) -> Result<(), E>,
    ) -> Result<(), E> {
        let may_match = parse_special || !self.are_all_special;
        let (mut visited, mut searched) = (0, 0);
        while may_match
            && let Some((mut start, token)) = self.find(text.as_bytes(), searched, stage)
        {
            let mut end = start + token.text.len();
            searched = end;
            if token.special && !parse_special
                || token.single_word
                    && (text[..start].ends_with(is_word) || text[end..].starts_with(is_word))
            {
                continue;
            }
            if token.lstrip {
                let floor = visited.min(start);
                start = floor + text[floor..start].trim_end().len();
            }
            if token.rstrip {
                end = text.len() - text[end.max(visited)..].trim_start().len();
            }
            if visited < start {
                visit(visited..start, None)?;
            }
            visit(start..end, Some(token.id))?;
            visited = end;
        }
        if visited < text.len() { visit(visited..text.len(), None) } else { Ok(()) }
    }

    /// The longest token of `stage` that `text` starts with.
    pub fn at_start(&self, text: &[u8], stage: Stage) -> Option<&AddedToken> {
        let index = self.index(stage);
        if !index.openings.contains(pair(*text.first()?, text.get(1).copied().unwrap_or(0))) {
            return None;
        }
        // The longest such token is the last one that sorts before the text. If that one is no
        // prefix, the answer is within what the two have in common.
        let (mut candidates, mut text) = (&index.sorted[..], text);
        loop {
            let bytes_of = |&position: &usize| self.tokens[position].text.as_bytes();
            let last = candidates.partition_point(|c| bytes_of(c) <= text).checked_sub(1)?;
            let token = bytes_of(&candidates[last]);
            if text.starts_with(token) {
                // Of tokens with the same text, the first.
                let first = candidates[..last].partition_point(|c| bytes_of(c) < token);
                return Some(&self.tokens[candidates[first]]);
            }
            (candidates, text) = (&candidates[..last], &text[..common_len(token, text)]);
        }
    }

    /// False if [`split`](Self::split) would find no token in `text`, at either stage.
    #[inline]
    pub fn may_occur_in(&self, text: &str, parse_special: bool) -> bool {
        let occurs = |stage| {
            !self.index(stage).sorted.is_empty() && self.find(text.as_bytes(), 0, stage).is_some()
        };
        (parse_special || !self.are_all_special)
            && (occurs(Stage::Raw) || occurs(Stage::Normalized))
    }

    pub fn may_start_with(&self, byte: u8, stage: Stage) -> bool {
        self.index(stage).first_bytes.contains(&byte)
    }

    /// Whether no added token can match inside a long run of digits.
    pub fn ignore_digit_runs(&self) -> bool {
        let is_within = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        !self.tokens.iter().any(|token| token.text.len() > DigitRun::KEPT || is_within(&token.text))
    }

    /// Whether no added token can lie across these two characters, or depend on both.
    pub fn can_cut(&self, before: char, after: char) -> bool {
        let last = before.encode_utf8(&mut [0; 4]).as_bytes()[before.len_utf8() - 1];
        let first = after.encode_utf8(&mut [0; 4]).as_bytes()[0];
        !(self.bonds.contains(pair(last, first)) || self.strips && before.is_whitespace())
    }

    /// The leftmost token from `at` on, and where it starts.
    #[inline]
    fn find(&self, text: &[u8], mut at: usize, stage: Stage) -> Option<(usize, &AddedToken)> {
        let first_bytes = &self.index(stage).first_bytes;
        loop {
            at += text[at..].find_byteset(first_bytes)?;
            if let Some(token) = self.at_start(&text[at..], stage) {
                return Some((at, token));
            }
            at += 1;
        }
    }

    fn index(&self, stage: Stage) -> &Index {
        if stage == Stage::Raw { &self.raw } else { &self.normalized }
    }
}

impl Index {
    fn new(tokens: &[AddedToken], stage: Stage) -> Self {
        let is_wanted = |&at: &usize| tokens[at].stage == stage && !tokens[at].text.is_empty();
        let mut sorted: Vec<usize> = (0..tokens.len()).filter(is_wanted).collect();
        sorted.sort_by_key(|&at| &tokens[at].text);
        let (mut first_bytes, mut openings) = (Vec::new(), Bits::default());
        for text in sorted.iter().map(|&at| tokens[at].text.as_bytes()) {
            first_bytes.push(text[0]);
            let seconds = text.get(1).map_or(0..=u8::MAX, |&second| second..=second);
            openings.extend(seconds.map(|second| pair(text[0], second)));
        }
        first_bytes.dedup();
        Self { sorted, first_bytes, openings }
    }
}

/// The length of the longest common prefix.
fn common_len(a: &[u8], b: &[u8]) -> usize {
    let blocks = a.as_chunks::<64>().0.iter().zip(b.as_chunks::<64>().0);
    let start = 64 * blocks.take_while(|(a, b)| a == b).count();
    start + a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count()
}

/// `\w`
fn is_word(c: char) -> bool {
    static WORD: OnceBox<Regex> = OnceBox::new();
    let word = WORD.get_or_init(|| Box::new(Regex::new(r"\w").expect("it is valid")));
    word.is_match(&*c.encode_utf8(&mut [0; 4])).unwrap_or(false)
}

fn pair(first: u8, second: u8) -> usize {
    usize::from(first) << 8 | usize::from(second)
}

/// A set of small numbers.
#[derive(Default)]
pub struct Bits(Vec<u64>);

impl Bits {
    pub fn extend(&mut self, numbers: impl Iterator<Item = usize>) {
        for number in numbers {
            if self.0.len() <= number / 64 {
                self.0.resize(number / 64 + 1, 0);
            }
            self.0[number / 64] |= 1 << (number % 64);
        }
    }

    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.0.get(number / 64).is_some_and(|word| word >> (number % 64) & 1 == 1)
    }
}
