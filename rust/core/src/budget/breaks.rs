//! Where a reader would break a text.
//!
//! A line keeps its line break. A space goes with the word after it, as it does in a token.

use std::ops::Range;

use super::cut::is_between_graphemes;

/// The best place to end a chunk whose new text is at most `text[bytes]`: the last end of a
/// paragraph, else of a line, a sentence or a word. It leaves more than whitespace before it.
pub fn best(text: &str, bytes: Range<usize>) -> Option<usize> {
    let window = text[bytes.clone()].trim_ascii_start();
    let start = bytes.end - window.len();
    let line_ends = || window.rmatch_indices('\n').map(|(at, _)| start + at + 1);
    let char_ends = || window.char_indices().rev().map(|(at, c)| start + at + c.len_utf8());
    let sides = |at: usize| (&text[start..at], &text[at..]);
    let is_whole = |at: usize| is_between_graphemes(text, at);

    let paragraph = line_ends().find(|&at| ends_paragraph(&text[start..at - 1]));
    paragraph
        .or_else(|| line_ends().next())
        .or_else(|| char_ends().find(|&at| ends_sentence(sides(at)) && is_whole(at)))
        .or_else(|| char_ends().find(|&at| ends_word(sides(at)) && is_whole(at)))
}

fn ends_paragraph(before_line_break: &str) -> bool {
    before_line_break.trim_end_matches([' ', '\t', '\r']).ends_with('\n')
}

fn ends_sentence((before, after): (&str, &str)) -> bool {
    const CLOSERS: [char; 8] = ['"', '\'', ')', '”', '’', '」', '』', '）'];
    if after.starts_with(CLOSERS) {
        return false;
    }
    let unquoted = before.trim_end_matches(CLOSERS);
    unquoted.ends_with(['。', '！', '？'])
        || unquoted.ends_with(['.', '!', '?', '।', '؟']) && after.starts_with(is_space)
}

fn ends_word((before, after): (&str, &str)) -> bool {
    before.ends_with(['，', '、']) || !before.ends_with(is_space) && after.starts_with(is_space)
}

fn is_space(c: char) -> bool {
    c.is_ascii_whitespace()
}
