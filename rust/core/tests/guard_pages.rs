//! Text that touches a page which cannot be read: one load past either of its ends is a crash.
//!
//! It runs on the built-in models, and on the paths in `OMNITOK_TEST_MODELS`.
#![cfg(unix)]
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use memmap2::MmapMut;
use omnitok::{LoadOptions, Options, Text, Tokenizer};

/// A multiple of every system's page.
const PAGE: usize = 64 << 10;
const PROT_NONE: c_int = 0;

/// Cut to each length, these end in each kind of piece, and in the middle of a character.
const UNITS: [&str; 12] = [
    "It's 12345 Words, I'LL say.\r\n\n    x_y(z); ",
    "a",
    "Ab",
    " ",
    "\n ",
    "7",
    "-",
    "'re",
    "naïve e\u{301} слово ",
    "中文",
    "😀",
    "<|endoftext|></s>[SEP]",
];

unsafe extern "C" {
    fn mprotect(address: *mut c_void, len: usize, protection: c_int) -> c_int;
}

/// One page between two that cannot be read.
struct Fenced(MmapMut);

impl Fenced {
    fn new() -> Self {
        let mut map = MmapMut::map_anon(3 * PAGE).unwrap();
        for fence in [0, 2 * PAGE] {
            // SAFETY: the range is whole pages of the map, which nothing of ours reads.
            let status = unsafe { mprotect(map.as_mut_ptr().add(fence).cast(), PAGE, PROT_NONE) };
            assert_eq!(status, 0);
        }
        Self(map)
    }

    fn copy(&mut self, bytes: &[u8], byte_offset: usize) -> &[u8] {
        let place = &mut self.0[PAGE..2 * PAGE][byte_offset..][..bytes.len()];
        place.copy_from_slice(bytes);
        place
    }
}

fn models() -> Vec<String> {
    let paths = std::env::var("OMNITOK_TEST_MODELS").unwrap_or_default();
    let paths = paths.split_terminator(':');
    ["gpt-4o", "gpt-4", "gpt2"].into_iter().chain(paths).map(String::from).collect()
}

fn ids_and_count(tokenizer: &Tokenizer, bytes: &[u8]) -> (Vec<u32>, usize) {
    let (text, options) = (Text::Bytes(bytes), Options::default());
    (tokenizer.encode(text, options).unwrap().tokens, tokenizer.count(text, options).unwrap())
}

#[test]
fn nothing_is_read_before_or_after_the_text() {
    let mut fenced = Fenced::new();
    for model in models() {
        let tokenizer = omnitok::from_pretrained(&model, &LoadOptions::default()).unwrap();
        for unit in UNITS {
            for length in (0..=140).chain([255, 256, 257, 4095, 4096]) {
                // On the heap, valgrind sees a load past the ends of this too.
                let bytes: Box<[u8]> = unit.bytes().cycle().take(length).collect();
                // A piece is new to the caches only once, so each end takes turns to go first.
                let mut places = [0, PAGE - length];
                places.rotate_left(usize::from(length % 3 != 0));
                let found = places.map(|at| ids_and_count(&tokenizer, fenced.copy(&bytes, at)));
                let expected = ids_and_count(&tokenizer, &bytes);
                assert!(found.iter().all(|it| *it == expected), "{model}: {unit:?} to {length}");
                tokenizer.decode(&expected.0, false).unwrap();
            }
        }
    }
}
