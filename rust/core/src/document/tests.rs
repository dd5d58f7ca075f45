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
        let Document { tokenizer, options, tree, .. } = document;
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

/// Markdown, between commas. Edits cut it anywhere.
const MARKDOWN: &[u8] = b"# A\n,## B\n,\n### C\n,text\n,===\n,---\n,\n,\n,```\n,~~~\n,<!--,-->\n,\
    <pre>\n,</pre>\n,> ,- ,    ,#,[a]: b\n,| a |\n|---|\n,\r\n,\r,\xEF\xBB\xBF,\xFF";

fn with_text(text: &[u8]) -> Document {
    let mut document = empty("gpt-4o", Options::default());
    document.replace(0..0, Text::Bytes(text)).unwrap();
    document
}

#[test]
fn sections_start_at_the_outermost_headings() {
    let table: [(&str, &[&str]); 9] = [
        ("# A\na\n## B\nb\n# C", &["# A\na\n## B\nb\n", "## B\nb\n", "# C"]),
        ("a\n\n  Two\nlines\n---\nb", &["  Two\nlines\n---\nb"]),
        ("\u{FEFF}---\n# comment\na: b\n---\n# A\n", &["# A\n"]),
        ("---\na: b\n---\n\n---\n# A\n---\n", &["# A\n---\n"]),
        ("---\n\n# A\n\n---\n", &["# A\n\n---\n"]),
        ("```\n# code\n```\n\n    # code\n#hashtag\n", &[]),
        ("<pre>\n\n# code\n</pre>\n<!--\n\n# hidden\n-->\n", &[]),
        ("- item\n\n  # in a list\n\n> # in a quote\n", &[]),
        ("<!-- never closed\n\n# A\n", &[]),
    ];
    for (text, expected) in table {
        let mut document = with_text(text.as_bytes());
        let sections = document.sections(0..text.len()).unwrap();
        let texts: Vec<&str> = sections.iter().map(|it| &text[it.bytes.clone()]).collect();
        assert_eq!(texts, expected, "{text:?}");
        for (section, text) in sections.iter().zip(texts) {
            assert_eq!(section.num_tokens, document.count_text(text.into()).unwrap());
        }
    }
}

#[test]
fn sections_after_edits_are_those_of_a_fresh_document() {
    let rng = &mut Rng::with_seed(4);
    let parts: Vec<&[u8]> = MARKDOWN.split(|&byte| byte == b',').collect();
    let (mut document, mut plain) = (with_text(b""), Vec::new());
    for _ in 0..3000 {
        let before = plain.clone();
        for _ in 0..rng.choice([1, 1, 1, 3]).unwrap() {
            let max_len = if plain.len() > 400 { 200 } else { rng.usize(..5) };
            let range = match rng.usize(..20) {
                0 => 0..plain.len().min(max_len),
                _ => random_range(rng, plain.len(), max_len),
            };
            // The later parts hide headings, so they are drawn less often.
            let mut part = || {
                let limit = rng.usize(1..=parts.len()).max(rng.usize(..=parts.len()));
                parts[rng.usize(..limit)]
            };
            let text = [part(), part()].concat();
            document.replace(range.clone(), Text::Bytes(&text)).unwrap();
            plain.splice(range, text);
        }
        let range = rng.usize(..=plain.len() / 9)..plain.len();
        assert_eq!(
            document.sections(range.clone()).unwrap(),
            with_text(&plain).sections(range).unwrap(),
            "from {:?} to {:?}",
            bstr::BStr::new(&before),
            bstr::BStr::new(&plain),
        );
    }
}

/// Returns the position of a byte offset in an editor's text, by a scan.
fn scanned_position(text: &str, byte_offset: usize, unit: Unit) -> Position {
    let before = text[..byte_offset].replace("\r\n", "\n");
    let line = before.rsplit(['\n', '\r']).next().unwrap();
    let column = match unit {
        Unit::Utf16 => line.encode_utf16().count(),
        Unit::Utf32 => line.chars().count(),
        _ => line.len(),
    };
    (before.matches(['\n', '\r']).count(), column)
}

#[test]
fn a_buffer_follows_an_editors_text() {
    let rng = &mut Rng::with_seed(4);
    let parts = ["word", " ", "\n", "\r", "\r\n", "\u{FEFF}", "😀", "é", "中", "\u{2028}", "", ""];
    let counted = |text: &str| text.strip_prefix('\u{FEFF}').unwrap_or(text).replace("\r\n", "\n");
    for unit in [Unit::Utf8, Unit::Utf16, Unit::Utf32] {
        let (mut buffer, mut text) = (Buffer::new(&with_text(b""), unit), String::new());
        for _ in 0..1000 {
            let is_in_crlf = |at: usize| text[..at].ends_with('\r') && text[at..].starts_with('\n');
            let is_place = |&at: &usize| text.is_char_boundary(at) && !is_in_crlf(at);
            let places: Vec<usize> = (0..=text.len()).filter(is_place).collect();
            let range = random_range(rng, places.len() - 1, 2 + places.len() / 12);
            let (start, end) = (places[range.start], places[range.end]);
            let [from, to] = [start, end].map(|at| scanned_position(&text, at, unit));
            assert_eq!(buffer.offset(from), counted(&text[..start]).len());
            assert!(start == 0 || buffer.position(buffer.offset(from)) == from);

            let new = [(); 2].map(|()| rng.choice(parts).unwrap()).concat();
            buffer.replace(from..to, &new).unwrap();
            text.replace_range(start..end, &new);
            assert_eq!((buffer.text(), buffer.document().text()), (text.clone(), counted(&text)));
        }
    }
}

#[test]
fn a_position_past_an_end_or_inside_a_character_is_moved_back() {
    let mut buffer = Buffer::new(&with_text(b""), Unit::Utf16);
    buffer.replace((0, 0)..(0, 0), "a😀\r\nb").unwrap();
    let positions = [(0, 2), (0, 99), (1, usize::MAX), (2, 0), (usize::MAX, 0)];
    assert_eq!(positions.map(|it| buffer.offset(it)), [1, 5, 7, 7, 7]);
    assert_eq!(buffer.line_end(0), (0, 3));
    assert!(buffer.replace((3, 0)..(3, 0), "x").is_err());
    assert!(buffer.replace((0, 1)..(0, 0), "x").is_err());
}
