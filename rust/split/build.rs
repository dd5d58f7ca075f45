//! Writes the tables of character classes. They come from `regex-syntax`, as tiktoken's classes
//! do, and not from `char`'s methods, whose Unicode version follows the compiler.

use std::path::Path;

use regex_syntax::hir::{Class, HirKind};
use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, is_nfc_quick};

/// The first set that holds a character names its class.
const CLASSES: [(&str, &str); 9] = [
    ("Upper", r"[\p{Lu}\p{Lt}]"),
    ("Lower", r"\p{Ll}"),
    ("Caseless", r"[\p{Lm}\p{Lo}]"),
    ("Mark", r"\p{M}"),
    ("Number", r"\p{N}"),
    ("Newline", r"[\r\n]"),
    ("Blank", r"[\s&&[^ ]]"),
    ("Space", r"\s"),
    ("Symbol", r"[\p{P}\p{S}]"),
];

/// The same for `claude::Kind`. The lists are what ctok measured; no Unicode property gives them.
const CLAUDE_KINDS: [(&str, &str); 15] = [
    ("Ideograph", r"[\x{10000}-\x{10FFFF}\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}가-힣]"),
    ("Ideograph", r"[\x{F900}-\x{FAFF}&&\p{Age=15.1}]"),
    ("Ideograph", r"[々〆〱-〵〻〼〄〒〓〠〶〷〾〿[\x{3001}-\x{303F}&&\p{P}]]"),
    ("Blank", r"[\t\n\p{Z}]"),
    ("Digit", r"[0-9\x{660}-\x{669}\x{6F0}-\x{6F9}]"),
    ("Punctuation", r"[[:punct:]—»«•°„–−£§€…√→（№†└│\x{F0D}·─═█]"),
    ("Selector", r"[\x{FE00}-\x{FE0F}]"),
    // Of Unicode 16's letters, Claude is known to have U+1C89, U+1C8A and U+A7CB.
    ("Capital", r"[\p{Uppercase}&&\p{CWL}&&[\p{Age=15.1}\x{1C89}\x{A7CB}]--ϴ]"),
    ("Letter", r"[[\p{L}\p{M}]&&\p{Alphabetic}&&[\p{Age=15.1}\x{1C8A}]]"),
    ("Letter", r"[ⅰ-ⅿⓐ-ⓩ]"),
    ("Letterlike", r"[\x{16EE}-\x{16F0}\x{2180}-\x{2188}\x{A6E6}-\x{A6EF}]"),
    // The alphabetic marks that are newer than Unicode 15.1.
    ("Letterlike", r"[\x{5C8}\x{5C9}\x{897}]"),
    ("Decimal", r"\p{Nd}"),
    ("Number", r"\p{No}"),
    ("Symbol", r"[\p{P}\p{S}\p{M}\p{Cf}\P{Age=15.1}\p{Noncharacter_Code_Point}]"),
];

fn main() {
    write("classes.rs", &table("", "Class", &classify(&CLASSES, "Other")));
    let kinds = classify(&CLAUDE_KINDS, "Ideograph");
    let side = |(point, kind)| char::from_u32(point).map_or("Unknown", |c| claude_side(c, kind));
    let sides: Vec<_> = (0..).zip(kinds.iter().copied()).map(side).collect();
    write("claude.rs", &(table("KIND_", "Kind", &kinds) + &table("SIDE_", "Side", &sides)));
    println!("cargo::rerun-if-changed=build.rs");
}

/// The class of each code point.
fn classify<'a>(sets: &[(&'a str, &str)], default: &'a str) -> Vec<&'a str> {
    let mut classes = vec![default; 0x11_0000];
    for &(name, set) in sets.iter().rev() {
        let parsed = regex_syntax::parse(set).expect("a valid set");
        let HirKind::Class(Class::Unicode(set)) = parsed.kind() else { panic!("{name} is no set") };
        for range in set.ranges() {
            classes[range.start() as usize..=range.end() as usize].fill(name);
        }
    }
    classes
}

/// The `claude::Side` of a character of this kind.
fn claude_side(c: char, kind: &str) -> &'static str {
    let is_stable =
        canonical_combining_class(c) == 0 && is_nfc_quick([c].into_iter()) == IsNormalized::Yes;
    match (c, kind) {
        (' ', _) => "Space",
        ('\t' | '\n', _) => "Line",
        ('0'..='9', _) => "Digit",
        ('\'' | '‘' | '’', _) => "Apostrophe",
        // Private use is dropped, and Hangul's consonants may compose into syllables.
        ('\u{E000}'..='\u{F8FF}' | 'ᄀ'..='ᄒ', _) => "Unknown",
        // As in `claude::is_also_symbol`.
        (
            'Ⓐ'..='ⓩ' | '\u{5C8}' | '\u{5C9}' | '\u{897}' | '\u{1C89}' | '\u{1C8A}' | '\u{A7CB}',
            _,
        ) => "Unknown",
        _ if c.is_control() || !is_stable => "Unknown",
        (_, "Capital" | "Letter" | "Letterlike") => "Word",
        (_, "Punctuation" | "Symbol") => "Punctuation",
        (_, "Ideograph") => "Ideograph",
        _ => "Unknown",
    }
}

/// The source of a table in two levels, which has each distinct page of 256 classes once.
fn table(prefix: &str, class_type: &str, classes: &[&str]) -> String {
    let mut pages: Vec<&[&str]> = Vec::new();
    let mut page_numbers = Vec::new();
    for page in classes.chunks(256) {
        let known = pages.iter().position(|&known| known == page);
        page_numbers.push(known.unwrap_or(pages.len()));
        pages.extend(known.is_none().then_some(page));
    }
    format!(
        "static {prefix}PAGE_NUMBERS: [u8; 0x1100] = {page_numbers:?};\n\
         static {prefix}PAGES: [[{class_type}; 256]; {}] = {{ use {class_type}::*; {} }};\n",
        pages.len(),
        format!("{pages:?}").replace('"', ""),
    )
}

fn write(file: &str, source: &str) {
    let out_dir = std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    std::fs::write(Path::new(&out_dir).join(file), source).expect("OUT_DIR is writable");
}
