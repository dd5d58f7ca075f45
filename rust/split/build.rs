//! Writes the table of character classes. It comes from `regex-syntax`, as tiktoken's classes
//! do, and not from `char`'s methods, whose Unicode version follows the compiler.

use std::path::Path;

use regex_syntax::hir::{Class, HirKind};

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

fn main() {
    let mut classes = vec!["Other"; 0x11_0000];
    for (name, set) in CLASSES.into_iter().rev() {
        let parsed = regex_syntax::parse(set).expect("a valid set");
        let HirKind::Class(Class::Unicode(set)) = parsed.kind() else { panic!("{name} is no set") };
        for range in set.ranges() {
            classes[range.start() as usize..=range.end() as usize].fill(name);
        }
    }

    let mut pages: Vec<&[&str]> = Vec::new();
    let mut page_numbers = Vec::new();
    for page in classes.chunks(256) {
        let known = pages.iter().position(|&known| known == page);
        page_numbers.push(known.unwrap_or(pages.len()));
        pages.extend(known.is_none().then_some(page));
    }
    let source = format!(
        "static PAGE_NUMBERS: [u8; 0x1100] = {page_numbers:?};\n\
         static PAGES: [[Class; 256]; {}] = {{ use Class::*; {} }};\n",
        pages.len(),
        format!("{pages:?}").replace('"', ""),
    );
    let out_dir = std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    std::fs::write(Path::new(&out_dir).join("classes.rs"), source).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed=build.rs");
}
