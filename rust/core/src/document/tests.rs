//! Edits are mirrored on plain bytes, and every answer is compared with a fresh encode of those.

use fastrand::Rng;

use super::*;
use crate::{LoadOptions, from_pretrained};

/// Parts of text, between commas. The last few are broken characters, which edits may complete.
const PARTS: &[u8] = b"word,A, ,  ,\n,\n,12,'s,;,/,<|endoftext|>,<|,|>,\xE4\xB8\xAD,\
    \xF0\x9F\x98\x80,\xCC\x81,\xE4\xB8,\xF0,\x80,\xFF";

fn empty(name: &str, options: Options) -> Document {
    Document::new(from_pretrained(name, &LoadOptions::default()).unwrap(), options)
}

fn random_text(rng: &mut Rng, max_parts: usize) -> Vec<u8> {
    let parts: Vec<&[u8]> = PARTS.split(|&byte| byte == b',').collect();
    (0..rng.usize(..=max_parts)).flat_map(|_| rng.choice(&parts).unwrap().to_vec()).collect()
}

fn random_range(rng: &mut Rng, len: usize, max_len: usize) -> Range<usize> {
    let start = rng.usize(..=len);
    start..len.min(start + rng.usize(..=max_len))
}

fn after_each_edit(check: impl Fn(&Document, &[u8], &mut Rng)) {
    let rng = &mut Rng::with_seed(4);
    for (name, parse_special) in [("o200k_base", true), ("cl100k_base", false), ("gpt2", true)] {
        let mut document = empty(name, Options { parse_special, ..Options::default() });
        let mut plain = Vec::new();
        for _ in 0..2000 {
            let (max_len, max_parts) = rng.choice([(3, 1), (3, 1), (900, 2), (9, 90)]).unwrap();
            let range = match rng.usize(..200) {
                0 => 0..plain.len(),
                _ => random_range(rng, plain.len(), max_len),
            };
            let text = random_text(rng, max_parts);
            document.replace(range.clone(), Text::Bytes(&text)).unwrap();
            plain.splice(range, text);
            check(&document, &plain, rng);
        }
    }
}

#[test]
fn the_counts_are_those_of_a_fresh_encode() {
    after_each_edit(|document, plain, rng| {
        let Document { tokenizer, options, tree } = document;
        tree.checked_depth();
        let fresh = tokenizer.encode(plain.into(), *options).unwrap();
        assert_eq!(document.text(), String::from_utf8_lossy(plain));
        assert_eq!(document.num_tokens(), fresh.tokens.len());
        assert_eq!(document.num_chars(), fresh.num_chars);

        let range = random_range(rng, plain.len(), 99);
        let alone = tokenizer.count(plain[range.clone()].into(), *options).unwrap();
        assert_eq!(document.count(range).unwrap(), alone);
    });
}

#[test]
fn the_tokens_lie_where_a_fresh_encode_puts_them() {
    after_each_edit(|document, plain, rng| {
        let Document { tokenizer, options, .. } = document;
        let (ids, spans): (Vec<_>, Vec<_>) =
            document.tokens(0..plain.len()).unwrap().into_iter().unzip();
        assert_eq!(ids, tokenizer.encode(plain.into(), *options).unwrap().tokens);

        let index = rng.usize(..=ids.len());
        let span = document.token_span(index).unwrap();
        assert_eq!(span.as_ref(), spans.get(index));
        let chars = span.map(|at| document.byte_to_char(at.start)..document.byte_to_char(at.end));
        assert_eq!(chars.as_ref(), tokenizer.offsets(plain.into(), *options).unwrap().get(index));
    });
}

#[test]
fn positions_are_those_of_a_scan() {
    after_each_edit(|document, plain, rng| {
        let at = rng.usize(..=plain.len());
        let line = document.byte_to_line(at);
        assert_eq!(line, plain[..at].split(|&byte| byte == b'\n').count() - 1);
        let line_start = plain[..at].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        assert_eq!(document.line_to_byte(line), line_start);
        assert_eq!(document.line_to_byte(usize::MAX), plain.len());

        let index = rng.usize(..=document.num_chars());
        let before = String::from_utf8_lossy(&plain[..document.char_to_byte(index)]);
        assert_eq!(before, document.text().chars().take(index).collect::<String>());
    });
}

#[test]
fn typing_keeps_chunks_short_and_the_tree_shallow() {
    let mut document = empty("gpt-4o", Options::default());
    for (at, byte) in "some words ".repeat(1000).bytes().enumerate() {
        document.replace(at..at, Text::Bytes(&[byte])).unwrap();
    }
    assert!(document.longest_chunk_bytes() < 20);
    assert!(document.tree.checked_depth() <= 11);
    while document.num_bytes() > 20 {
        document.replace(9..10, "".into()).unwrap();
    }
    assert!(document.tree.checked_depth() <= 2);
}

#[test]
fn a_bad_range_changes_nothing() {
    let mut document = empty("gpt-4o", Options::default());
    document.replace(0..0, "abc".into()).unwrap();
    for (start, end) in [(2, 1), (0, 4), (usize::MAX, usize::MAX)] {
        assert!(matches!(document.replace(start..end, "x".into()), Err(Error::Argument(_))));
        assert!(document.count(start..end).is_err() && document.tokens(start..end).is_err());
    }
    assert_eq!(document.text(), "abc");
}
