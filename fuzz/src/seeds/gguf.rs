//! GGUFs with a vocabulary of each kind, and no tensors.

use super::sentencepiece::PIECES;
use super::{TEXTS, byte_char, byte_token, charsmap, each_byte};
use crate::files::pack;

const BYTE: u32 = 0;
const FLOAT: u32 = 6;
const STRING: u32 = 8;
const ARRAY: u32 = 9;

/// A key under `tokenizer.ggml`, and its type and value.
type Entry = (&'static str, Vec<u8>);

pub fn gguf() -> Vec<Vec<u8>> {
    let byte = |value: u8| [&BYTE.to_le_bytes()[..], &[value]].concat();
    let merges = |lines: [&str; 2]| ("merges", array(STRING, 2, &lines.map(string).concat()));
    let byte_level = [("ab", 1), ("\u{120}ab", 1), ("<s>", 3), ("<u>", 4), ("<mask>", 5)];
    let words = [("[UNK]", 3), ("[CLS]", 3), ("\u{2581}a", 1), ("b", 1), ("\u{2581}.", 1)];
    let gpt2 = |pre| {
        let others = [("pre", text(pre)), merges(["a b", "\u{120} ab"]), ("bos_token_id", byte(2))];
        file("gpt2", &byte_level, "$gguf_chars", &others)
    };
    let charsmap = ("precompiled_charsmap", array(BYTE, charsmap(16).len(), &charsmap(16)));
    let nested = ("unused", array(ARRAY, 1, &array(BYTE, 1, &[7])[4..]));
    let files = [
        gpt2("llama3"),
        gpt2("bloom"),
        file("llama", &PIECES, "$gguf_bytes", &[("add_eos_token", byte(1)), nested]),
        file("llama", &PIECES, "", &[("add_space_prefix", byte(0))]),
        file("gemma4", &PIECES, "$gguf_bytes", &[merges(["a b", "\u{2581} ab"])]),
        file("t5", &PIECES, "", &[charsmap, ("remove_extra_whitespaces", byte(1))]),
        file("bert", &words, "", &[("unknown_token_id", byte(0)), ("cls_token_id", byte(1))]),
    ];
    files
        .iter()
        .zip(TEXTS.iter().cycle())
        .map(|(file, text)| pack(text, &[("model", file)]))
        .collect()
}

pub fn abbreviations() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("$gguf_chars", each_byte("", |byte| string(&byte_char(byte)))),
        ("$gguf_bytes", each_byte("", |byte| string(&byte_token(byte)))),
        ("$normal", vec![1; 256]),
        ("$fallback", vec![6; 256]),
        ("$scores", vec![0; 4 * 256]),
    ]
}

/// `bytes` is the abbreviation for a token of each byte, or empty.
fn file(model: &str, tokens: &[(&str, u8)], bytes: &str, others: &[Entry]) -> Vec<u8> {
    let (count, more_types, more_scores) = match bytes {
        "" => (tokens.len(), "", ""),
        "$gguf_chars" => (tokens.len() + 256, "$normal", "$scores"),
        _ => (tokens.len() + 256, "$fallback", "$scores"),
    };
    let texts = tokens.iter().flat_map(|(text, _)| string(text)).chain(bytes.bytes());
    let types = tokens.iter().map(|&(_, kind)| kind).chain(more_types.bytes());
    let scores = (0..tokens.len()).flat_map(|id| (-(id as f32)).to_le_bytes());
    let entries = [
        ("model", text(model)),
        ("tokens", array(STRING, count, &Vec::from_iter(texts))),
        ("token_type", array(BYTE, count, &Vec::from_iter(types))),
        ("scores", array(FLOAT, count, &Vec::from_iter(scores.chain(more_scores.bytes())))),
    ];
    let key_count = (entries.len() + others.len()) as u64;
    let mut file = [&b"GGUF\x03\0\0\0"[..], &[0; 8], &key_count.to_le_bytes()].concat();
    for (key, value) in entries.iter().chain(others) {
        file.extend(string(&format!("tokenizer.ggml.{key}")));
        file.extend(value);
    }
    file
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

fn text(text: &str) -> Vec<u8> {
    [&STRING.to_le_bytes()[..], &string(text)].concat()
}

fn array(kind: u32, count: usize, items: &[u8]) -> Vec<u8> {
    [&ARRAY.to_le_bytes()[..], &kind.to_le_bytes(), &(count as u64).to_le_bytes(), items].concat()
}
