//! What Claude does to text first, and cannot undo: NFC, dropping controls and private-use
//! characters, and folding unusual spaces and, in some models, curly quotes.

use std::borrow::Cow;
use std::iter;
use std::ops::Range;

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// The normalized text, which is copied only if it has more than printable ASCII.
pub fn normalize(text: &str, folds_quotes: bool) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\n')) {
        return text.into();
    }
    let mut normalized = String::with_capacity(text.len());
    for_each_char(text, folds_quotes, |c, _| normalized.push(c));
    normalized.into()
}

/// Visits each character of the normalized text, with the bytes of `text` that it came from.
pub fn for_each_char(text: &str, folds_quotes: bool, mut visit: impl FnMut(char, Range<usize>)) {
    const NIKHAHIT: char = '\u{E4D}';
    // Thai's SARA AM is composed from its two parts, although NFC leaves them apart.
    let mut nikhahit: Option<Range<usize>> = None;
    compose(text, |c, source| {
        if c.is_control() && !matches!(c, '\0' | '\t' | '\n') {
            return;
        }
        match nikhahit.take() {
            Some(first) if c == '\u{E32}' => return visit('\u{E33}', first.start..source.end),
            Some(first) => visit(NIKHAHIT, first),
            None => {}
        }
        match c {
            NIKHAHIT => nikhahit = Some(source),
            '\u{E000}'..='\u{F8FF}' => {}
            '‘' | '’' if folds_quotes => visit('\'', source),
            '“' | '”' if folds_quotes => visit('"', source),
            '\t' | '\n' | '\u{3000}' => visit(c, source),
            _ if c == '\0' || c.is_whitespace() => visit(' ', source),
            _ => visit(c, source),
        }
    });
    if let Some(last) = nikhahit {
        visit(NIKHAHIT, last);
    }
}

/// Visits the characters of the text's NFC. If NFC changes a character and its marks, each
/// resulting character gets the byte range of that whole cluster.
fn compose(text: &str, mut visit: impl FnMut(char, Range<usize>)) {
    let mut start = 0;
    let starts = text.char_indices().skip(1).filter(|&(_, c)| is_starter(c)).map(|(at, _)| at);
    for end in starts.chain([text.len()]) {
        let cluster = &text[start..end];
        if is_nfc_quick(cluster.chars()) == IsNormalized::Yes || cluster.nfc().eq(cluster.chars()) {
            for (at, c) in cluster.char_indices() {
                visit(c, start + at..start + at + c.len_utf8());
            }
        } else {
            cluster.nfc().for_each(|c| visit(c, start..end));
        }
        start = end;
    }
}

/// Whether NFC joins `c` to nothing before it, and moves nothing past it.
fn is_starter(c: char) -> bool {
    c < '\u{300}'
        || canonical_combining_class(c) == 0 && is_nfc_quick(iter::once(c)) == IsNormalized::Yes
}
