//! After each edit, a document answers as a fresh encode of its text does.
//!
//! An input is a model's number, its options, and then edits. Each edit is the start and the length
//! of a range, and the text that replaces it, up to [`END`].

use std::sync::LazyLock;

use omnitok::{Document, LoadOptions, Options, Tokenizer};

use crate::files::Folder;
use crate::seeds::{self, TEXTS};

const END: u8 = 0xFE;

static TOKENIZERS: LazyLock<Vec<Tokenizer>> = LazyLock::new(|| {
    let built_in = ["o200k_base", "cl100k_base", "gpt2"]
        .map(|name| omnitok::from_pretrained(name, &LoadOptions::default()).unwrap());
    let small = |seed: Vec<u8>| Folder::unpack(&seed).unwrap().load().unwrap();
    built_in.into_iter().chain(seeds::models().into_iter().map(small)).collect()
});

pub fn seeds() -> Vec<Vec<u8>> {
    let seed = |model: u8| {
        let edits = TEXTS.map(|text| [&[model + 7, model % 3], text.as_bytes(), &[END]].concat());
        [vec![model, model % 4], edits.concat()].concat()
    };
    (0..TOKENIZERS.len() as u8).map(seed).collect()
}

pub fn check(input: &[u8]) -> bool {
    let &[model, flags, ref edits @ ..] = input else { return false };
    let tokenizer = &TOKENIZERS[usize::from(model) % TOKENIZERS.len()];
    let options = Options { parse_special: flags & 1 == 0, add_special_tokens: flags & 2 != 0 };
    let (mut document, mut plain) = (Document::new(tokenizer.clone(), options), Vec::new());
    for edit in edits.split(|&byte| byte == END) {
        let &[start, len, ref text @ ..] = edit else { continue };
        let start = usize::from(start) % (plain.len() + 1);
        let range = start..plain.len().min(start + usize::from(len));
        let alone = tokenizer.count(plain[range.clone()].into(), options).unwrap();
        assert_eq!(document.count(range.clone()).unwrap(), alone);

        document.replace(range.clone(), text.into()).unwrap();
        plain.splice(range, text.iter().copied());
        let fresh = tokenizer.encode(plain[..].into(), options).unwrap();
        assert_eq!(document.num_tokens(), fresh.tokens.len());
        assert_eq!(document.num_chars(), fresh.num_chars);
    }
    assert_eq!(document.text(), String::from_utf8_lossy(&plain));

    let unmarked = Options { add_special_tokens: false, ..options };
    let tokens = document.tokens(0..plain.len()).unwrap();
    let ids: Vec<u32> = tokens.iter().map(|&(id, _)| id).collect();
    assert_eq!(ids, tokenizer.encode(plain[..].into(), unmarked).unwrap().tokens);
    assert!(document.budget_end(ids.len() / 2).unwrap() <= plain.len());
    true
}
