//! The patterns, one piece at a time: the reference implementation of `masks`.
//!
//! Each function takes the text from a piece's start on, and returns a length in bytes, with
//! `None` where its branch of the regex does not match.

use crate::class::{Class, is_cjk};
use crate::pattern::Pattern;

/// The length of the first piece of `text`, which is not empty.
pub fn piece_len(pattern: Pattern, text: &str) -> usize {
    let found = match pattern {
        Pattern::Gpt2 | Pattern::SmolLm => gpt2(pattern, text),
        Pattern::Cl100k | Pattern::Llama3 | Pattern::Qwen2 | Pattern::Qwen35 => {
            llama(pattern, text)
        }
        Pattern::O200k | Pattern::Tekken => o200k(pattern, text),
        Pattern::DeepSeek => deepseek(text),
        Pattern::Blanks | Pattern::BlanksAndPunctuation => return blanks(pattern, text),
        Pattern::Gemma => return gemma(text),
        Pattern::Words | Pattern::Scripts => {
            let mut neighbours = text.chars().zip(text.char_indices().skip(1));
            let cut = neighbours.find(|&(before, (_, after))| pattern.can_cut(before, after));
            return cut.map_or(text.len(), |(_, (at, _))| at);
        }
    };
    found.unwrap_or_else(|| whitespace(pattern, text))
}

/// `'s|'t|'re|'ve|'m|'ll|'d`, in any case except for GPT-2.
pub fn contraction(pattern: Pattern, text: &str) -> Option<usize> {
    let fold: fn(&u8) -> u8 = match pattern {
        Pattern::Gpt2 | Pattern::SmolLm => |&byte| byte,
        Pattern::Tekken => return None,
        // U+017F, the long s, is the one character beyond ASCII that folds into these.
        _ if text.starts_with("'\u{17F}") => return Some(3),
        _ => u8::to_ascii_lowercase,
    };
    match std::array::from_fn(|at| text.as_bytes().get(at).map_or(0, fold)) {
        [b'\'', b's' | b't' | b'm' | b'd', _] => Some(2),
        [b'\'', b'r' | b'v', b'e'] | [b'\'', b'l', b'l'] => Some(3),
        _ => None,
    }
}

fn gpt2(pattern: Pattern, text: &str) -> Option<usize> {
    let numbers = || match pattern {
        Pattern::Gpt2 => after_space(pattern, text, |class| class == Class::Number),
        _ => digits(pattern, text),
    };
    contraction(pattern, text)
        .or_else(|| after_space(pattern, text, Class::is_letter))
        .or_else(numbers)
        .or_else(|| after_space(pattern, text, Class::is_punctuation))
}

fn llama(pattern: Pattern, text: &str) -> Option<usize> {
    let is_letter =
        if pattern == Pattern::Qwen35 { Class::is_letter_or_mark } else { Class::is_letter };
    let punctuation =
        || after_space(pattern, text, |class| class.is_punctuation() && !is_letter(class));
    contraction(pattern, text)
        .or_else(|| {
            word_start(text, is_letter).map(|start| end_of(pattern, text, start, is_letter))
        })
        .or_else(|| digits(pattern, text))
        .or_else(|| punctuation().map(|end| end + run_of(&text[end..], is_newline)))
}

fn o200k(pattern: Pattern, text: &str) -> Option<usize> {
    if let Some(start) = word_start(text, Class::is_letter_or_mark) {
        // Caseless letters and marks count as both cases. A word is capitals and then small
        // letters; it ends in a capital only if it has nothing else.
        let capitals = end_of(pattern, text, start, |c| c.is_letter_or_mark() && c != Class::Lower);
        let small = end_of(pattern, text, capitals, |c| c.is_letter_or_mark() && c != Class::Upper);
        let word = text[start..small].trim_end_matches(|c| Class::of(c) == Class::Upper);
        let end = if word.is_empty() { capitals } else { start + word.len() };
        return Some(end + contraction(pattern, &text[end..]).unwrap_or(0));
    }
    digits(pattern, text).or_else(|| {
        let end = after_space(pattern, text, Class::is_punctuation)?;
        Some(end + run_of(&text[end..], |c| is_newline(c) || c == '/'))
    })
}

/// DeepSeek splits off numbers and runs of CJK first, so no piece crosses their edges.
fn deepseek(text: &str) -> Option<usize> {
    let (in_cjk, first) = (text.starts_with(is_cjk), text.chars().next()?);
    let run = |start: usize, test: fn(Class) -> bool| {
        start + run_of(&text[start..], |c| is_cjk(c) == in_cjk && test(Class::of(c)))
    };
    let prefixed = |start, test| Some(run(start, test)).filter(|&end| end > start);
    let is_symbol = |class| class == Class::Symbol;
    let symbols = |end: usize| end + run_of(&text[end..], |c| is_newline(c) && !in_cjk);
    match Class::of(first) {
        Class::Number => digits(Pattern::DeepSeek, text),
        Class::Symbol
            if first.is_ascii() && text[1..].starts_with(|c: char| c.is_ascii_alphabetic()) =>
        {
            Some(1 + run_of(&text[1..], |c| c.is_ascii_alphabetic()))
        }
        Class::Symbol => Some(symbols(run(0, is_symbol))),
        Class::Newline => None,
        Class::Space => {
            prefixed(1, Class::is_letter_or_mark).or_else(|| prefixed(1, is_symbol).map(symbols))
        }
        Class::Blank => prefixed(first.len_utf8(), Class::is_letter_or_mark),
        Class::Other => prefixed(first.len_utf8(), Class::is_letter_or_mark).or_else(|| {
            // Nothing matches these, so they are one piece, less the last if a word takes it.
            let end = run(0, |class| class == Class::Other);
            let word_follows = prefixed(end, Class::is_letter_or_mark).is_some();
            Some(if word_follows { last_char_start(&text[..end]) } else { end })
        }),
        _ => Some(run(0, Class::is_letter_or_mark)),
    }
}

fn gemma(text: &str) -> usize {
    const LONGEST_RUN: usize = 31;
    let bytes = text.as_bytes();
    if let [b' ', b' ', ..] | [b'\t' | b'\n', ..] | [b' '] | [b' ', b'\t' | b'\n', ..] = bytes {
        return bytes.iter().take(LONGEST_RUN).take_while(|&&byte| byte == bytes[0]).count();
    }
    let mut neighbours = text.chars().zip(text.char_indices().skip(1));
    let cut = neighbours.find(|&(before, (at, after))| match (before, after) {
        ('>', ' ') => !text[at..].starts_with(" <"),
        _ => Pattern::Gemma.can_cut(before, after),
    });
    cut.map_or(text.len(), |(_, (at, _))| at)
}

fn blanks(pattern: Pattern, text: &str) -> usize {
    let start = usize::from(text.starts_with(' '));
    let kind = pattern.ascii_kind(text[start..].chars().next().unwrap_or(' '));
    let end = start + run_of(&text[start..], |c| pattern.ascii_kind(c) == kind);
    // A last space belongs to what follows it.
    end - usize::from(end < text.len() && text[..end].ends_with(' '))
}

/// `\s*[\r\n]+|\s+(?!\S)|\s+`, without the first branch for GPT-2.
fn whitespace(pattern: Pattern, text: &str) -> usize {
    let end = end_of(pattern, text, 0, Class::is_whitespace);
    let is_last = text[end..].chars().next().is_none_or(|next| match pattern {
        Pattern::SmolLm => pattern.class_of(next) == Class::Number,
        Pattern::DeepSeek => Class::of(next) == Class::Number || is_cjk(next),
        _ => false,
    });
    let newlines_end = match pattern {
        Pattern::Gpt2 | Pattern::SmolLm => None,
        Pattern::Cl100k if is_last => None,
        _ => text[..end].rfind(is_newline).map(|at| at + 1),
    };
    let last = last_char_start(&text[..end]);
    newlines_end.unwrap_or(if is_last || last == 0 { end } else { last })
}

/// `\p{N}{1,max}`
fn digits(pattern: Pattern, text: &str) -> Option<usize> {
    let digits = text
        .chars()
        .take(pattern.max_digits())
        .take_while(|&c| pattern.class_of(c) == Class::Number);
    Some(digits.map(char::len_utf8).sum()).filter(|&len| len > 0)
}

/// Where the letters begin after `[^\r\n\p{L}\p{N}]?`, if any do.
fn word_start(text: &str, is_letter: fn(Class) -> bool) -> Option<usize> {
    let mut chars = text.chars();
    let first = chars.next()?;
    match Class::of(first) {
        class if is_letter(class) => Some(0),
        Class::Newline | Class::Number => None,
        _ => is_letter(Class::of(chars.next()?)).then_some(first.len_utf8()),
    }
}

/// ` ?X+`
fn after_space(pattern: Pattern, text: &str, test: impl Fn(Class) -> bool) -> Option<usize> {
    let start = usize::from(text.starts_with(' '));
    Some(end_of(pattern, text, start, test)).filter(|&end| end > start)
}

/// Where the run of characters that pass `test` ends, from `start` on.
fn end_of(pattern: Pattern, text: &str, start: usize, test: impl Fn(Class) -> bool) -> usize {
    start + run_of(&text[start..], |c| test(pattern.class_of(c)))
}

fn run_of(text: &str, test: impl Fn(char) -> bool) -> usize {
    let mut last = None;
    text.find(|c| last.replace(c) != Some(c) && !test(c)).unwrap_or(text.len())
}

fn last_char_start(text: &str) -> usize {
    text.char_indices().next_back().map_or(0, |(start, _)| start)
}

fn is_newline(c: char) -> bool {
    matches!(c, '\r' | '\n')
}
