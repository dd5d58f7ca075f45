//! Tiny models of each format.
//!
//! Most need a token for each byte. Spelled out, those would draw nearly every mutation, so a seed
//! has an abbreviation such as `$ranks` in their place.

mod gguf;
mod json;
mod sentencepiece;

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use omnitok_split::Pattern;

pub use self::gguf::gguf;
pub use self::json::json;
pub use self::sentencepiece::sentencepiece;
use crate::files::pack;

/// Something of every class of character, and the seeds' own tokens.
pub const TEXTS: [&str; 3] = [
    "<s>ab abb  a\tb<mask> AB.\r\n\n 1234 we'RE <|endoftext|>",
    " e\u{301}\u{C9} \u{4E2D}\u{306E}\u{3002}\u{1F600}\u{2581}a\u{A0}\u{1C5}\u{BD} [CLS] ab, b",
    "ba </s> <u> /\n/a's \u{3000}\u{2B0}\u{17F} \u{663}\u{200D}\u{11DE0}\u{85}x  ",
];

/// The tokens after the bytes in a model of ranks.
const MERGED: [&str; 4] = ["ab", "abb", " a", "  "];

pub fn ranks() -> Vec<Vec<u8>> {
    let line = |(token, rank)| format!("{} {rank}\n", base64(token));
    let lines: String = MERGED.into_iter().zip(256..).map(line).collect();
    let file = format!("$ranks{lines}");
    let utf16 = [0xFEFF]
        .into_iter()
        .chain(String::from_utf8_lossy(&expand(file.as_bytes())).encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<u8>>();
    let known = ("pattern", Pattern::Qwen2.regexes()[0].as_bytes());
    let special = ("special_tokens", &br#"[["<s>",260],["<|endoftext|>",263]]"#[..]);
    let added = ("added_tokens.json", &br#"{"<s>":260}"#[..]);
    vec![
        pack(TEXTS[0], &[("model", file.as_bytes()), known, special]),
        pack(TEXTS[1], &[("model", file.as_bytes()), ("pattern", b" ?[a-z]+|[ ]+(?!a)|."), added]),
        pack(TEXTS[2], &[("model", file.replace('\n', "\r\n").as_bytes()), ("pattern", b"[^ ]+")]),
        pack(TEXTS[0], &[("model", &utf16), known]),
    ]
}

/// The seeds of all formats.
pub fn models() -> Vec<Vec<u8>> {
    [ranks(), sentencepiece(), gguf(), json()].concat()
}

/// A file with its abbreviations spelled out.
pub fn expand(file: &[u8]) -> Vec<u8> {
    static ABBREVIATIONS: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
        let ranks = each_byte("", |byte| format!("{} {byte}\n", base64([byte])));
        let others = [json::abbreviations(), sentencepiece::abbreviations(), gguf::abbreviations()];
        [vec![("$ranks", ranks)], others.concat()].concat()
    });
    ABBREVIATIONS.iter().fold(file.to_vec(), |file, (short, long)| file.replacen(short, long, 1))
}

fn each_byte<T: AsRef<[u8]>>(separator: &str, entry: impl Fn(u8) -> T) -> Vec<u8> {
    bstr::join(separator, (0..=u8::MAX).map(entry))
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// How GPT-2 spells a byte.
fn byte_char(byte: u8) -> String {
    let prints = |byte: u8| matches!(byte, 0x21..=0x7E | 0xA1..=0xAC | 0xAE..);
    let moved = || char::from_u32(0x100 + (0..byte).filter(|&it| !prints(it)).count() as u32);
    if prints(byte) { char::from(byte) } else { moved().unwrap() }.into()
}

fn byte_token(byte: u8) -> String {
    format!("<0x{byte:02X}>")
}

/// SentencePiece's compiled replacements, which turn a tab into a space.
fn charsmap(unit_count: usize) -> Vec<u8> {
    let mut units = vec![0; unit_count];
    (units[9], units[1]) = (8 << 10 | 1 << 8 | 9, 1 << 31);
    let words = [4 * unit_count as u32].into_iter().chain(units);
    words.flat_map(u32::to_le_bytes).chain(*b" \0").collect()
}
