//! The splitters find the pieces that their regexes do, and a safe cut changes none.
//!
//! An input is a pattern's number, and then text.

use std::sync::LazyLock;

use fancy_regex::Regex;
use omnitok_split::{Pattern, Pieces};

use crate::seeds::TEXTS;

static REGEXES: LazyLock<Vec<Vec<Regex>>> = LazyLock::new(|| {
    let compile = |source: &&str| Regex::new(source).unwrap();
    Pattern::ALL.map(|pattern| pattern.regexes().iter().map(compile).collect()).into()
});

pub fn seeds() -> Vec<Vec<u8>> {
    let with_each = |number| TEXTS.map(|text| [&[number], text.repeat(3).as_bytes()].concat());
    (0..Pattern::ALL.len() as u8).flat_map(with_each).collect()
}

pub fn check(input: &[u8]) -> bool {
    let Some((&number, bytes)) = input.split_first() else { return false };
    let index = usize::from(number) % Pattern::ALL.len();
    let (pattern, text) = (Pattern::ALL[index], &*String::from_utf8_lossy(bytes));
    let expected = by_regexes(&REGEXES[index], text);
    assert_eq!(by_splitter(pattern, text), expected, "{pattern:?}");

    let (mut between_cuts, mut start) = (Vec::new(), 0);
    for (before, (at, after)) in text.chars().zip(text.char_indices().skip(1)) {
        if pattern.can_cut(before, after) {
            between_cuts.extend(by_splitter(pattern, &text[start..at]));
            start = at;
        }
    }
    between_cuts.extend(by_splitter(pattern, &text[start..]));
    assert_eq!(between_cuts, expected, "{pattern:?} has a cut that is not safe");
    true
}

fn by_splitter(pattern: Pattern, text: &str) -> Vec<&str> {
    let (mut pieces, mut batches) = (Vec::new(), Pieces::new(pattern, text));
    while let Some(bounds) = batches.next_batch() {
        pieces.extend(bounds.windows(2).map(|piece| &text[piece[0]..piece[1]]));
    }
    pieces
}

fn by_regexes<'a>(regexes: &[Regex], text: &'a str) -> Vec<&'a str> {
    let mut pieces = Vec::from_iter(Some(text).filter(|text| !text.is_empty()));
    for regex in regexes {
        for piece in std::mem::take(&mut pieces) {
            let mut done = 0;
            for found in regex.find_iter(piece).map(Result::unwrap) {
                pieces.extend([&piece[done..found.start()], found.as_str()]);
                done = found.end();
            }
            pieces.push(&piece[done..]);
        }
        pieces.retain(|piece| !piece.is_empty());
    }
    pieces
}
