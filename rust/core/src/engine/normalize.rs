//! Rewrites text before it is split, and remembers where each change came from.
//! Text that needs no change is not copied.

use std::iter;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bstr::ByteSlice;
use unicode_normalization_alignments::char::canonical_combining_class;
use unicode_normalization_alignments::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::added::AddedTokens;
use super::charsmap;
use crate::spec::{METASPACE, Normalizer, Stage};

pub struct Normalized<'a> {
    source: &'a str,
    /// Empty while there are no edits.
    text: String,
    edits: Vec<Edit>,
}

/// The bytes `old` of the source became the bytes `new`.
struct Edit {
    old: Range<usize>,
    new: Range<usize>,
}

/// The bytes that SentencePiece's normalizer leaves alone if ASCII follows.
pub type PlainBytes = [bool; 256];

impl Normalizer {
    pub fn plain_bytes(&self, added: &AddedTokens) -> PlainBytes {
        let mut plain = [false; _];
        if let Self::SentencePiece { charsmap, .. } = self
            && !self.is_local()
        {
            for byte in (0..0x80).filter(|&byte| !added.may_start_with(byte, Stage::Normalized)) {
                plain[usize::from(byte)] = !charsmap::may_match_ascii(&charsmap.0, byte);
            }
        }
        plain
    }

    /// Text that `continues` other text gets no dummy prefix.
    #[inline]
    pub fn apply<'a>(
        &self,
        text: &'a str,
        continues: bool,
        added: &AddedTokens,
        plain: &PlainBytes,
    ) -> Normalized<'a> {
        let mut normalized = Normalized::unchanged(text);
        match self {
            Self::None => return normalized,
            Self::Nfc => normalized.compose(),
            Self::Lowercase => normalized.compose_and_lower(),
            Self::SentencePiece { charsmap, collapses_spaces, dummy_prefix } => {
                if *dummy_prefix && !continues {
                    normalized.replace(0..0, " ");
                }
                if self.is_local() {
                    normalized.replace_metaspaces();
                } else {
                    return normalized.map_chars(&charsmap.0, *collapses_spaces, added, plain);
                }
            }
        }
        normalized.finish()
    }

    /// True if a quick look shows that the text stays as it is.
    #[inline]
    pub fn surely_keeps(&self, text: &str) -> bool {
        match self {
            Self::None => true,
            Self::Nfc => text.is_ascii(),
            Self::Lowercase => false,
            Self::SentencePiece { dummy_prefix, .. } => {
                !dummy_prefix && self.is_local() && text.is_ascii()
            }
        }
    }

    pub fn collapses_spaces(&self) -> bool {
        matches!(self, Self::SentencePiece { collapses_spaces: true, .. })
    }

    /// Whether [`stable`](Self::stable) can ever tell what becomes of a character.
    pub fn is_local(&self) -> bool {
        match self {
            Self::None | Self::Nfc | Self::Lowercase => true,
            Self::SentencePiece { charsmap, collapses_spaces, .. } => {
                charsmap.0.is_empty() && !collapses_spaces
            }
        }
    }

    /// What `c` becomes, unless that depends on what comes before it. It may still take an
    /// accent from what follows, which leaves a letter a letter and a symbol a symbol.
    pub fn stable(&self, c: char) -> Option<char> {
        match self {
            Self::None => Some(c),
            Self::Nfc => is_composed_starter(c).then_some(c),
            Self::Lowercase => c.to_lowercase().next().filter(|_| is_composed_starter(c)),
            Self::SentencePiece { .. } => {
                self.is_local().then_some(if c == METASPACE { ' ' } else { c })
            }
        }
    }
}

impl<'a> Normalized<'a> {
    pub fn unchanged(source: &'a str) -> Self {
        Self { source, text: String::new(), edits: Vec::new() }
    }

    pub fn is_unchanged(&self) -> bool {
        self.edits.is_empty()
    }

    pub fn text(&self) -> &str {
        if self.edits.is_empty() { self.source } else { &self.text }
    }

    /// The bytes of the source that became the byte at `at`.
    pub fn source_of(&self, at: usize) -> Range<usize> {
        let earlier = &self.edits[..self.edits.partition_point(|edit| edit.new.start <= at)];
        let start = match earlier.last() {
            Some(edit) if at < edit.new.end => return edit.old.clone(),
            Some(edit) => at - edit.new.end + edit.old.end,
            None => at,
        };
        start..start + 1
    }

    /// NFC, of only the stretches that it might change.
    fn compose(&mut self) {
        let (source, mut at) = (self.source, 0);
        while let Some(ascii_len) = source.as_bytes()[at..].find_non_ascii_byte() {
            at += ascii_len;
            let rest = &source[at..];
            at +=
                rest.find(|c: char| c.is_ascii() || !is_composed_starter(c)).unwrap_or(rest.len());
            let rest = &source[at..];
            let end = at + rest.find(is_composed_starter).unwrap_or(rest.len());
            if end > at {
                let start = source[..at].char_indices().next_back().map_or(0, |(start, _)| start);
                let composed = || source[start..end].nfc().map(|(c, _)| c);
                if !composed().eq(source[start..end].chars()) {
                    self.replace(start..end, &composed().collect::<String>());
                }
            }
            at = end;
        }
    }

    fn compose_and_lower(&mut self) {
        let (source, mut start, mut new) = (self.source, 0, String::new());
        let starters =
            source.char_indices().filter(|&(_, c)| c.is_ascii() || is_composed_starter(c));
        for end in starters.map(|(at, _)| at).chain([source.len()]) {
            let old = &source[start..end];
            if old.len() > 1 || old.bytes().any(|byte| byte.is_ascii_uppercase()) {
                new.clear();
                new.extend(old.nfc().flat_map(|(c, _)| c.to_lowercase()));
                if new != old {
                    self.replace(start..end, &new);
                }
            }
            start = end;
        }
    }

    fn replace_metaspaces(&mut self) {
        for start in self.source.as_bytes().find_iter("\u{2581}") {
            self.replace(start..start + METASPACE.len_utf8(), " ");
        }
    }

    /// SentencePiece's whole normalizer. It leaves the model's own symbols as they are.
    fn map_chars(
        mut self,
        charsmap: &[u8],
        collapses_spaces: bool,
        added: &AddedTokens,
        plain: &PlainBytes,
    ) -> Self {
        let (source, mut at, mut drops_space) = (self.source, 0, collapses_spaces);
        loop {
            for both in source.as_bytes()[at..].windows(2) {
                let is_space = both[0] == b' ';
                if !plain[usize::from(both[0])] | !both[1].is_ascii() | is_space & drops_space {
                    break;
                }
                (at, drops_space) = (at + 1, is_space & collapses_spaces);
            }
            let rest = &source[at..];
            let Some(c) = rest.chars().next() else { break };
            let found = match added.at_start(rest.as_bytes(), Stage::Normalized) {
                Some(symbol) => Some((symbol.text.len(), &*symbol.text)),
                None => charsmap::longest_match(charsmap, rest),
            };
            if found.is_none() && c != ' ' && c != METASPACE {
                (at, drops_space) = (at + c.len_utf8(), false);
                continue;
            }
            let (len, mut new) = found.unwrap_or((c.len_utf8(), &rest[..c.len_utf8()]));
            if drops_space {
                new = new.trim_start_matches(' ');
            }
            if !new.is_empty() {
                drops_space = collapses_spaces && new.ends_with(' ');
            }
            if new.chars().any(|c| c == METASPACE) {
                self.replace(at..at + len, &new.replace(METASPACE, " "));
            } else if new != &rest[..len] {
                self.replace(at..at + len, new);
            }
            at += len;
        }
        if collapses_spaces {
            self.replace(at..at, "");
            self.text.truncate(self.text.trim_end_matches(' ').len());
        }
        self.finish()
    }

    /// Replaces bytes that lie after those of every earlier edit.
    fn replace(&mut self, old: Range<usize>, new: &str) {
        match self.edits.last_mut() {
            None => self.text.reserve(self.source.len() + new.len()),
            Some(last) if new.is_empty() && last.new.is_empty() && last.old.end == old.start => {
                last.old.end = old.end;
                return;
            }
            Some(_) => {}
        }
        let copied = self.edits.last().map_or(0, |edit| edit.old.end);
        self.text.extend(iter::once(&self.source[copied..old.start]).chain([new]));
        self.edits.push(Edit { old, new: self.text.len() - new.len()..self.text.len() });
    }

    fn finish(mut self) -> Self {
        if let Some(last) = self.edits.last() {
            self.text.push_str(&self.source[last.old.end..]);
        }
        self
    }
}

/// Whether NFC leaves `c` alone, and joins it to nothing before it.
#[inline]
fn is_composed_starter(c: char) -> bool {
    /// A bit for each character below U+10000 for which that has been looked up, and is so.
    static KNOWN: [AtomicU64; 1 << 10] = [const { AtomicU64::new(0) }; _];
    let (word, bit) = (KNOWN.get(c as usize / 64), 1 << (c as usize % 64));
    if word.is_some_and(|word| word.load(Relaxed) & bit != 0) {
        return true;
    }
    let is_so =
        canonical_combining_class(c) == 0 && is_nfc_quick(iter::once(c)) == IsNormalized::Yes;
    if let Some(word) = word.filter(|_| is_so) {
        word.fetch_or(bit, Relaxed);
    }
    is_so
}
