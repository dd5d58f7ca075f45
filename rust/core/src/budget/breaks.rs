//! Finds where a reader would break prose.
//!
//! A line keeps its line break. A space goes with the word after it, as it does in a token.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::cut::{char_start, is_between_graphemes};

/// How far to read past a chunk's longest possible end, to recognize sentences and wrapped lines.
const LOOKAHEAD_BYTES: usize = 256;

/// Finding sentences is slow, so the first search covers only this many bytes before the limit.
const NEAR_BYTES: usize = 256;

/// Returns the best place to end a chunk whose new text is at most `text[bytes]`. That is the last
/// end of a paragraph, or else of a line, a sentence or a word. In hard-wrapped text, a sentence is
/// preferred to a line. The text before that place is never only whitespace.
pub fn best(text: &str, bytes: Range<usize>) -> Option<usize> {
    let window = text[bytes.clone()].trim_ascii_start();
    let start = bytes.end - window.len();
    let line_ends = || window.rmatch_indices('\n').map(|(at, _)| start + at + 1);
    if let Some(paragraph) = line_ends().find(|&at| ends_paragraph(&text[start..at - 1])) {
        return Some(paragraph);
    }

    let seen = &text[start..char_start(text, bytes.end + LOOKAHEAD_BYTES)];
    let line = line_ends().next();
    let char_ends = || window.char_indices().rev().map(|(at, c)| start + at + c.len_utf8());
    let is_word_end = |&at: &usize| ends_word(&text[..at], &text[at..]);
    line.filter(|_| !is_hard_wrapped(seen))
        .or_else(|| last_sentence_end(seen, window.len()).map(|at| start + at))
        .or(line)
        .or_else(|| char_ends().find(|at| is_word_end(at) && is_between_graphemes(text, *at)))
}

fn ends_paragraph(before_line_break: &str) -> bool {
    before_line_break.trim_end_matches([' ', '\t', '\r']).ends_with('\n')
}

/// Whether a third or more of the first paragraph's line breaks fall between two words of a
/// sentence. The lines of a log, a list or a table seldom do.
fn is_hard_wrapped(text: &str) -> bool {
    let lines = || text.lines().map(str::trim_ascii).take_while(|line| !line.is_empty());
    let (mut break_count, mut wrap_count) = (0, 0);
    for (line, next) in lines().zip(lines().skip(1)) {
        let stops_short = line.ends_with(|c: char| c.is_alphabetic() || ",，、،".contains(c));
        let unquoted = next.trim_start_matches(['>', ' ']);
        let goes_on = unquoted.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase());
        break_count += 1;
        wrap_count += usize::from(stops_short && goes_on);
    }
    3 * wrap_count >= break_count
}

/// Returns the last end of a sentence, by Unicode's rules, that is at most `limit` bytes in.
fn last_sentence_end(text: &str, limit: usize) -> Option<usize> {
    let near = char_start(text, limit.saturating_sub(NEAR_BYTES));
    let last_after = |start: usize| {
        // Unicode ends a sentence at every line break, so line breaks are replaced by spaces.
        let unwrapped = text[start..].replace(['\n', '\r'], " ");
        let starts = unwrapped.split_sentence_bound_indices().map(|(at, _)| start + at);
        // A full stop is judged by the letter before it, which a search from mid-text may not see.
        let starts = starts.filter(|&at| at > start + usize::from(start > 0));
        let ends = starts.filter(|&at| !is_inside_address(text, at)).map(|at| {
            let end = text[..at].trim_ascii_end().len();
            let line_end = text[end..at].rfind('\n').map(|gap| end + gap + 1);
            line_end.filter(|&at| at <= limit).unwrap_or(end)
        });
        ends.take_while(|&at| at <= limit).filter(|&at| is_between_graphemes(text, at)).last()
    };
    last_after(near).or_else(|| (near > 0).then(|| last_after(0))?)
}

/// Whether `at` is inside a URL or the like. Unicode ends a sentence at its `?`, or in `a!=b`.
fn is_inside_address(text: &str, at: usize) -> bool {
    text.as_bytes()[at - 1..=at].iter().all(u8::is_ascii_graphic)
}

fn ends_word(before: &str, after: &str) -> bool {
    let is_space = |c: char| c.is_ascii_whitespace();
    before.ends_with(['，', '、']) || !before.ends_with(is_space) && after.starts_with(is_space)
}
