//! From a raw piece to its words, as the `tokenizers` crate normalizes and splits it.
//!
//! The crate is slow, but what it makes of a character seldom depends on the neighbours. So it is
//! asked once for each character, and for a whole piece only where they might matter.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::race::OnceBox;
use serde_json::Value;
use unicode_normalization_alignments::char::canonical_combining_class;
use unicode_segmentation::UnicodeSegmentation;

use super::Kind;
use crate::engine::hf::TextStages;
use crate::error::Result;
use crate::spec::METASPACE;

const PAGE: usize = 256;

/// What each character becomes, or `None` if that depends on its neighbours.
type Page = [OnceBox<Option<Box<str>>>; PAGE];

pub struct Normalizer {
    stages: TextStages,
    is_unigram: bool,
    /// Whether only U+0020 parts words, and not all whitespace.
    keeps_spaces: bool,
    /// For the characters below U+10000, which bounds the memory.
    pages: Vec<OnceBox<Page>>,
    /// A bit for each of them that is known to stay as it is, inside a word.
    plain: Vec<AtomicU64>,
}

impl Normalizer {
    pub fn new(kind: &Kind, normalizer: &Value) -> Result<Self> {
        let pages = (0..PAGE).map(|_| OnceBox::new()).collect();
        Ok(Self {
            stages: TextStages::new(normalizer)?,
            is_unigram: matches!(kind, Kind::Unigram { .. }),
            keeps_spaces: matches!(kind, Kind::Unigram { keeps_spaces: true }),
            pages,
            plain: (0..PAGE * PAGE / 64).map(|_| AtomicU64::new(0)).collect(),
        })
    }

    /// Appends the words of `piece`: for WordPiece with spaces between them,
    /// and for Unigram with one before each.
    pub fn apply(&self, piece: &str, words: &mut String) {
        let word = piece.strip_prefix(' ').unwrap_or(piece);
        if self.is_unigram && !word.is_empty() && word.chars().all(|c| self.is_plain(c)) {
            return words.extend([" ", word]);
        }
        let (start, mut is_between_words) = (words.len(), self.is_unigram);
        let by_chars = piece.chars().try_for_each(|c| {
            if !is_between_words && self.is_plain(c) {
                words.push(c);
            } else {
                self.append(self.of_char(c)?, &mut is_between_words, words);
            }
            Some(())
        });
        if by_chars.is_none() {
            words.truncate(start);
            self.append(&self.of_text(piece), &mut true, words);
        }
    }

    /// What [`apply`](Self::apply) writes, and for each of its bytes the range of `piece` that it
    /// came from.
    pub fn apply_aligned(&self, piece: &str) -> (String, Vec<Range<usize>>) {
        let (mut words, mut origins) =
            (String::with_capacity(piece.len() + 8), Vec::with_capacity(piece.len() + 8));
        let mut is_between_words = true;
        let mut append = |normalized: &str, origin: Range<usize>| {
            self.append(normalized, &mut is_between_words, &mut words);
            origins.resize(words.len(), origin);
        };
        if piece.chars().all(|c| self.of_char(c).is_some()) {
            for (at, c) in piece.char_indices() {
                append(self.of_char(c).unwrap_or_default(), at..at + c.len_utf8());
            }
        } else if self.is_unigram {
            for (at, grapheme) in piece.grapheme_indices(true) {
                for (c, Range { start, end }) in self.stages.normalize_aligned(grapheme) {
                    append(c.encode_utf8(&mut [0; 4]), at + start..at + end);
                }
            }
        } else {
            for (c, origin) in self.stages.normalize_aligned(piece) {
                append(&self.with_word_breaks(c.into()), origin);
            }
        }
        (words, origins)
    }

    /// Whether a word ends between two characters, whatever surrounds them.
    pub fn parts_words(&self, before: char, after: char) -> bool {
        !self.is_unigram
            && self.of_char(before).zip(self.of_char(after)).is_some_and(|(before, after)| {
                !before.is_empty() && after.starts_with(' ')
                    || before.ends_with(' ') && !after.is_empty()
            })
    }

    /// Whether a character leaves something other than a space last, whatever comes before it.
    pub fn ends_word(&self, c: char) -> bool {
        self.of_char(c).is_some_and(|normalized| normalized.ends_with(|c| c != ' '))
    }

    /// Whether a text does so once it is normalized.
    pub fn ends_with_space(&self, text: &str) -> bool {
        let start = text.rfind(|c| self.of_char(c).is_some_and(|own| !own.is_empty()));
        let tail = &text[start.unwrap_or(0)..];
        match tail.parse().ok().and_then(|only| self.of_char(only)) {
            Some(normalized) => normalized.ends_with(' '),
            None => self.of_text(tail).ends_with(' '),
        }
    }

    /// What one of BERT's characters becomes, with spaces around punctuation.
    pub fn of_any_char(&self, c: char) -> Cow<'_, str> {
        self.of_char(c).map_or_else(|| self.of_text(c.encode_utf8(&mut [0; 4])).into(), Cow::from)
    }

    #[inline(always)]
    fn append(&self, normalized: &str, is_between_words: &mut bool, words: &mut String) {
        for c in normalized.chars() {
            if !self.is_unigram {
                words.push(c);
            } else if c == ' ' || !self.keeps_spaces && c.is_whitespace() {
                *is_between_words = true;
            } else {
                if std::mem::take(is_between_words) && c != METASPACE {
                    words.push(' ');
                }
                words.push(if c == METASPACE { ' ' } else { c });
            }
        }
    }

    #[inline(always)]
    fn is_plain(&self, c: char) -> bool {
        self.plain
            .get(c as usize / 64)
            .is_some_and(|word| word.load(Relaxed) >> (c as usize % 64) & 1 == 1)
    }

    #[inline(always)]
    fn of_char(&self, c: char) -> Option<&str> {
        let page = self
            .pages
            .get(c as usize / PAGE)?
            .get_or_init(|| Box::new([const { OnceBox::new() }; PAGE]));
        page[c as usize % PAGE].get_or_init(|| Box::new(self.of_lone_char(c))).as_deref()
    }

    fn of_lone_char(&self, c: char) -> Option<Box<str>> {
        let normalized = self.of_text(c.encode_utf8(&mut [0; 4]));
        let heeds_neighbours = if self.is_unigram {
            // SentencePiece's table is applied to a grapheme at a time.
            format!("a{c}{c}\n{c}a").graphemes(true).count() < 6
        } else {
            // Decomposition puts marks in order.
            normalized.chars().any(|c| canonical_combining_class(c) != 0)
        };
        if !heeds_neighbours && normalized.chars().eq([c]) && !c.is_whitespace() && c != METASPACE {
            self.plain[c as usize / 64].fetch_or(1 << (c as usize % 64), Relaxed);
        }
        (!heeds_neighbours).then(|| normalized.into())
    }

    fn of_text(&self, text: &str) -> String {
        self.with_word_breaks(self.stages.normalize(text))
    }

    fn with_word_breaks(&self, normalized: String) -> String {
        if self.is_unigram {
            return normalized;
        }
        // The letters at the ends show whether the text would join a word there.
        let words = TextStages::bert_words(&format!("a{normalized}a")).join(" ");
        words[1..words.len() - 1].to_owned()
    }
}
