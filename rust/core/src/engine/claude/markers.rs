//! Converts normalized text to the marked text that is tiled with tokens, and back.
//!
//! A word lies between [`START`] and [`END`], and punctuation takes them on the sides where it has a
//! space. An end followed by a start stands for the one space between them, so `Hi, you` becomes
//! `⟨shift⟩⟨bow⟩hi⟨eow⟩,⟨eow⟩⟨bow⟩you⟨eow⟩`. Normalizing drops controls, so they serve as markers.

use std::ops::Range;

use omnitok_split::claude::{Kind, is_also_symbol};

pub const START: char = '\x01';
pub const END: char = '\x02';
/// Before the start of a word whose first letter alone was a capital.
pub const SHIFT: char = '\x03';
/// Before the start of a word that was all capitals.
pub const CAPS: char = '\x04';
/// The space that a message puts before a text that opens with a quoted word.
const FRAME_SPACE: char = '\x05';

/// How token strings show the markers.
pub const NAMES: [(char, &str); 5] = [
    (START, "⟨bow⟩"),
    (END, "⟨eow⟩"),
    (SHIFT, "⟨shift⟩"),
    (CAPS, "⟨caps⟩"),
    (FRAME_SPACE, "⟨space⟩"),
];

/// The fewest letters of a word that takes [`CAPS`].
const MIN_CAPS_CHARS: usize = 4;

/// After an apostrophe, these words get no [`START`] marker.
const CONTRACTIONS: [&str; 7] = ["s", "t", "d", "m", "ll", "re", "ve"];

/// What comes before a stretch of text.
#[derive(Clone, Copy, PartialEq)]
pub enum Before {
    /// A boundary between pieces. If the stretch starts with a space, that follows a word.
    Piece,
    /// Nothing: the start of a message, from Claude 4.8 on.
    Nothing,
    /// The start of a message in earlier models, which acts as a space.
    Frame {
        /// Whether the text had a space there before it was normalized. They count as one.
        has_space: bool,
    },
}

/// How a stretch of text is marked.
#[derive(Clone, Copy)]
pub struct Marking {
    pub before: Before,
    /// True if this stretch ends the input. Otherwise a trailing space belongs to the next word.
    pub ends_text: bool,
    /// Whether the vocabulary has [`CAPS`].
    pub has_caps: bool,
}

impl Marking {
    /// Visits each character of the marked text, with the bytes of `text` that it stands for. A
    /// space that is not written belongs to the marker after it.
    pub fn mark(self, text: &str, mut visit: impl FnMut(char, Range<usize>)) {
        let in_frame = matches!(self.before, Before::Frame { .. });
        let drops_space = self.before == Before::Frame { has_space: true } && is_one_space(text);
        // The bytes from `written` up to `at` are a space that a start marker may replace.
        let (mut written, mut at) = (0, usize::from(drops_space));
        let (mut is_first, mut follows_space) = (true, in_frame);
        let mut follows_end = self.before == Before::Piece;
        let (mut follows_border, mut may_contract) = (false, false);

        while let Some(run) = Run::first(&text[at..]) {
            let (end, is_word) = (at + run.text.len(), run.kind.is_in_words());
            let opens_word = run.text == "'" && text[end..].starts_with(is_in_words);
            let starts = match is_word {
                true => !(may_contract && CONTRACTIONS.contains(&run.text)),
                false => run.has_left_border && follows_space && !opens_word,
            };
            if !starts && is_first && in_frame && !run.text.starts_with(' ') {
                visit(if opens_word { FRAME_SPACE } else { START }, written..at);
            } else if !starts && written < at {
                visit(' ', written..at);
            }

            let case = if is_word { self.case_marker(run.text) } else { None };
            for marker in case.into_iter().chain(starts.then_some(START)) {
                visit(marker, written..at);
                written = at;
            }
            if run.text == " " && follows_end {
                written = at;
            } else {
                for (offset, c) in run.text.char_indices() {
                    let source = at + offset..at + offset + c.len_utf8();
                    visit(if case.is_some() { small(c) } else { c }, source);
                }
                written = end;
            }
            follows_end = is_word || run.has_right_border && is_one_space(&text[end..]);
            if follows_end {
                visit(END, end..end);
            }

            may_contract = opens_word && !follows_border;
            (follows_border, follows_space) = (run.has_right_border, run.text.ends_with(' '));
            (is_first, at) = (false, end);
        }
        if self.ends_text && is_first && in_frame {
            visit(START, written..at);
        } else if self.ends_text && written < at {
            visit(' ', written..at);
        }
    }

    /// The marker that lets a word be written in small letters. `WiFi` and `USA` have none.
    fn case_marker(self, word: &str) -> Option<char> {
        let is_capital = |c| Kind::of(c) == Kind::Capital;
        let mut chars = word.chars();
        let first = chars.next()?;
        if Kind::of(first) == Kind::Letter || first == 'İ' || word.contains('ẞ') {
            return None;
        }
        let is_all_capitals = word.chars().all(|c| Kind::of(c) != Kind::Letter && c != 'İ')
            && word.chars().any(is_capital)
            && word.chars().nth(MIN_CAPS_CHARS - 1).is_some();
        if self.has_caps && is_all_capitals {
            return Some(CAPS);
        }
        (is_capital(first) && !chars.any(|c| is_capital(c) && c != 'İ')).then_some(SHIFT)
    }
}

/// Neighbouring characters that take markers together.
struct Run<'a> {
    text: &'a str,
    /// The kind of its first character.
    kind: Kind,
    /// Whether it takes a start after a space, although it is no word.
    has_left_border: bool,
    /// Whether it takes an end before a single space, and keeps a contraction from following.
    has_right_border: bool,
}

impl<'a> Run<'a> {
    fn first(text: &'a str) -> Option<Self> {
        let first = text.chars().next()?;
        let kind = Kind::of(first);
        let text = &text[..text.find(|c| !continues(kind, Kind::of(c))).unwrap_or(text.len())];
        let last = text.chars().next_back()?;
        let (has_left_border, has_right_border) = match kind {
            Kind::Blank => (false, false),
            Kind::Capital | Kind::Letter | Kind::Letterlike => (false, is_also_symbol(last)),
            Kind::Punctuation | Kind::Symbol => (true, true),
            Kind::Digit => (!first.is_ascii(), !last.is_ascii()),
            Kind::Decimal | Kind::Number if text.chars().all(|c| Kind::of(c) == kind) => {
                (true, true)
            }
            _ => (kind == Kind::Selector, Kind::of(last) == Kind::Selector),
        };
        Some(Self { text, kind, has_left_border, has_right_border })
    }
}

/// Whether a run that starts with one kind of character goes on with another.
fn continues(first: Kind, next: Kind) -> bool {
    match first {
        Kind::Blank | Kind::Digit | Kind::Punctuation => next == first,
        Kind::Capital | Kind::Letter | Kind::Letterlike => next.is_in_words(),
        Kind::Symbol => matches!(next, Kind::Symbol | Kind::Selector),
        Kind::Decimal | Kind::Number => {
            matches!(next, Kind::Decimal | Kind::Number | Kind::Selector)
        }
        Kind::Ideograph | Kind::Selector => matches!(next, Kind::Ideograph | Kind::Selector),
    }
}

fn is_in_words(c: char) -> bool {
    Kind::of(c).is_in_words()
}

fn is_one_space(text: &str) -> bool {
    text.starts_with(' ') && !text.starts_with("  ")
}

/// Returns a letter as it is written in a word that has a case marker.
pub fn small(c: char) -> char {
    match c {
        // Claude knows no small form of these.
        'İ' | 'ϴ' => c,
        _ => c.to_lowercase().next().unwrap_or(c),
    }
}

fn capital(c: char) -> char {
    Some(c.to_uppercase()).filter(|all| all.len() == 1).and_then(|mut all| all.next()).unwrap_or(c)
}

/// The text that marked text stands for. Bytes that are not UTF-8 stay as they are.
pub fn unmark(marked: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(marked.len());
    let (mut follows_end, mut case) = (false, None);
    for chunk in marked.utf8_chunks() {
        for c in chunk.valid().chars() {
            if follows_end && matches!(c, START | SHIFT | CAPS) {
                text.push(b' ');
            }
            follows_end = c == END;
            match c {
                START | FRAME_SPACE => {}
                END => case = None,
                SHIFT | CAPS => case = Some(c),
                _ => {
                    let c = if case.is_some() { capital(c) } else { c };
                    text.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
                    case = case.filter(|&marker| marker == CAPS);
                }
            }
        }
        text.extend_from_slice(chunk.invalid());
        follows_end &= chunk.invalid().is_empty();
    }
    text
}
