//! Tests the plain matcher against the regexes, and the masks against the plain matcher.

use fancy_regex::Regex;
use fastrand::Rng;

use crate::vector::Simd;
use crate::{Pattern, Pieces, plain};

/// Something of every class, and every character that a pattern names. ASCII comes first.
#[rustfmt::skip]
const PARTS: &[&str] = &[
    "a", "e", "l", "s", "t", "r", "v", "m", "d", "z", "A", "S", "L", "E", "Z",
    "0", "9", " ", " ", " ", "\n", "\n", "\r", "\t", "\x0B", "'", "'",
    "/", "!", "@", "[", "`", "{", ":", "~", "\0", "\x1C", "\x7F",
    "'s", "'re", "'LL", "'ve", "> <", ">", "<",
    "é", "É", "ǅ", "ſ", "K", "ʰ", "中", "の", "한", "\u{9FA6}",
    "\u{301}", "\u{3099}", "・", "\u{3040}", "٣", "½",
    "\u{A0}", "\u{3000}", "\u{85}",
    "。", "😀", "\u{200D}", "\u{10D50}", "\u{11DE0}",
];

/// Text from a few parts only, so that rare neighbours meet, with runs that outlast a block.
fn random_text(rng: &mut Rng, max_parts: usize) -> String {
    let limit =
        if rng.bool() { PARTS.len() } else { PARTS.iter().take_while(|p| p.is_ascii()).count() };
    let palette: Vec<_> = (0..rng.usize(2..12)).map(|_| PARTS[rng.usize(..limit)]).collect();
    let mut text = String::new();
    for _ in 0..rng.usize(..max_parts) {
        let repeats = if rng.u8(..40) == 0 { rng.usize(2..80) } else { 1 };
        text.push_str(&rng.choice(&palette).unwrap().repeat(repeats));
    }
    text
}

fn by_regexes<'a>(regexes: &[Regex], text: &'a str) -> Vec<&'a str> {
    let Some((regex, later)) = regexes.split_first() else { return vec![text] };
    let mut bounds = vec![0];
    for found in regex.find_iter(text).map(Result::unwrap) {
        bounds.extend([found.start(), found.end()]);
    }
    bounds.push(text.len());
    bounds.dedup();
    bounds.windows(2).flat_map(|piece| by_regexes(later, &text[piece[0]..piece[1]])).collect()
}

fn by_plain(pattern: Pattern, mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let piece;
        (piece, text) = text.split_at(plain::piece_len(pattern, text));
        pieces.push(piece);
    }
    pieces
}

fn by_masks(pattern: Pattern, text: &str, simd: Simd) -> Vec<&str> {
    let (mut pieces, mut batches) = (Vec::new(), Pieces::with_simd(pattern, text, simd));
    while let Some(bounds) = batches.next_batch() {
        pieces.extend(bounds.windows(2).map(|piece| &text[piece[0]..piece[1]]));
    }
    pieces
}

fn assert_masks_agree(pattern: Pattern, text: &str) {
    let expected = by_plain(pattern, text);
    for simd in Simd::available() {
        assert_eq!(by_masks(pattern, text, simd), expected, "{pattern:?} with {simd:?}");
    }
}

#[test]
fn the_plain_matcher_splits_as_the_regexes_do() {
    for pattern in Pattern::ALL {
        let regexes: Vec<_> =
            pattern.regexes().iter().map(|source| Regex::new(source).unwrap()).collect();
        let rng = &mut Rng::with_seed(1);
        for _ in 0..10_000 {
            let text = random_text(rng, 16);
            assert_eq!(by_plain(pattern, &text), by_regexes(&regexes, &text), "{pattern:?}");
        }
    }
}

#[test]
fn the_masks_split_as_the_plain_matcher_does() {
    let rng = &mut Rng::with_seed(2);
    for round in 0..20_000 {
        let text = random_text(rng, if round % 100 == 0 { 2000 } else { 100 });
        Pattern::ALL.into_iter().for_each(|pattern| assert_masks_agree(pattern, &text));
    }
}

#[test]
fn every_instruction_set_agrees_at_every_offset_in_a_block() {
    let rng = &mut Rng::with_seed(3);
    let every_ascii = (0..128).map(|byte| format!("a{0}{0} {0}A", char::from(byte)));
    for text in every_ascii.chain((0..200).map(|_| random_text(rng, 12))) {
        for offset in 0..=130 {
            let text = format!("{}{text} and more.", &"x,".repeat(65)[..offset]);
            Pattern::ALL.into_iter().for_each(|pattern| assert_masks_agree(pattern, &text));
        }
    }
}

#[test]
fn the_masks_find_the_last_piece_of_a_short_text() {
    let rng = &mut Rng::with_seed(5);
    for _ in 0..50_000 {
        let text = random_text(rng, 24);
        Pattern::ALL.into_iter().for_each(|pattern| assert_masks_agree(pattern, &text));
    }
}

#[test]
fn every_instruction_set_narrows_every_character_alike() {
    let text: String = ('\0'..='\u{10100}').flat_map(|c| [c, 'a', c, c, '1']).collect();
    assert_masks_agree(Pattern::O200k, &text);
}

#[test]
fn a_safe_cut_changes_no_piece() {
    let rng = &mut Rng::with_seed(4);
    let mut cuts = 0;
    for _ in 0..10_000 {
        let text = random_text(rng, 12);
        for pattern in Pattern::ALL {
            for (before, (at, after)) in text.chars().zip(text.char_indices().skip(1)) {
                if pattern.can_cut(before, after) {
                    let halves = [by_plain(pattern, &text[..at]), by_plain(pattern, &text[at..])];
                    assert_eq!(halves.concat(), by_plain(pattern, &text), "{pattern:?} at {at}");
                    cuts += 1;
                }
            }
        }
    }
    assert!(cuts > 50_000, "only {cuts} cuts were tried");
}

#[test]
fn each_pattern_is_recognized_by_its_spelling() {
    for pattern in Pattern::ALL {
        assert_eq!(Pattern::recognize(pattern.regexes()), Some(pattern));
    }
    assert_eq!(Pattern::recognize(&[r"\w+"]), None);
}
