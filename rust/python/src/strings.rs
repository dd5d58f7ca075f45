//! A `str`'s characters, read in place.
//!
//! The stable ABI can only copy them, one at a time and under the GIL. It does not promise how a
//! `str` is laid out, so this is used only where `lists` trusts the interpreter, and only if
//! strings of each width pass a check when the module loads.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice::from_raw_parts;
use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::{lists, utf8};

/// How every `str` starts in 64-bit CPython with the GIL.
#[repr(C)]
struct Header {
    object: [usize; 2],
    char_count: usize,
    hash: isize,
    /// From the lowest bit: two for interning, three for the bytes in a character, one that says
    /// that the characters follow the header, and one that says that they are ASCII.
    state: u8,
}

/// The bytes before the characters of a `str` that is ASCII, and of one that is not.
#[derive(Clone, Copy)]
struct Layout {
    ascii: usize,
    wide: usize,
}

static LAYOUT: OnceLock<Layout> = OnceLock::new();

/// The characters of a `str`. They never change, so they may be read without the GIL.
#[derive(Clone, Copy, PartialEq)]
pub enum Chars<'a> {
    Ascii(&'a str),
    Latin1(&'a [u8]),
    Ucs2(&'a [u16]),
    Ucs4(&'a [u32]),
}

/// Tests this interpreter's strings. [`lists::Layout::detect`] must have run.
pub fn detect(py: Python) -> PyResult<()> {
    let samples = [
        ("abc", 1, Chars::Ascii("abc")),
        ("aéc", 1, Chars::Latin1(&[0x61, 0xE9, 0x63])),
        ("a中c", 2, Chars::Ucs2(&[0x61, 0x4E2D, 0x63])),
        ("a😀c", 4, Chars::Ucs4(&[0x61, 0x1_F600, 0x63])),
    ];
    let (mut header_sizes, mut is_as_expected) = (Vec::new(), lists::Layout::get().is_some());
    for (text, width, chars) in samples {
        let string = PyString::new(py, text);
        let size: usize = string.call_method0("__sizeof__")?.extract()?;
        // Three characters and a zero follow the header.
        let header_size = size.saturating_sub(4 * width);
        let layout = Layout { ascii: header_size, wide: header_size };
        is_as_expected = is_as_expected && header_size >= size_of::<Header>() && {
            // SAFETY: the object is large enough for a `Header`, in which any bits are valid.
            let header = unsafe { &*string.as_ptr().cast::<Header>() };
            let state = width as u8 | 0b1000 | u8::from(text.is_ascii()) << 4;
            // With this length and this width, all that `chars` reads is within the object.
            (header.char_count, header.state >> 2 & 0x1F) == (3, state)
                && layout.chars(&string) == Some(chars)
        };
        header_sizes.push(header_size);
    }
    if let [ascii, wide, ref others @ ..] = header_sizes[..]
        && is_as_expected
        && others.iter().all(|&size| size == wide)
    {
        let _ = LAYOUT.set(Layout { ascii, wide });
    }
    Ok(())
}

impl Layout {
    #[inline]
    fn chars<'a>(self, string: &'a Bound<PyString>) -> Option<Chars<'a>> {
        let object = string.as_ptr().cast::<u8>();
        // SAFETY: `self` proves the layout, and the borrow keeps the `str` alive.
        unsafe {
            let Header { char_count, state, .. } = &*object.cast();
            let (ascii, wide) = (object.add(self.ascii), object.wrapping_add(self.wide));
            Some(match state >> 2 & 0x1F {
                0b11_001 => {
                    Chars::Ascii(str::from_utf8_unchecked(from_raw_parts(ascii, *char_count)))
                }
                0b01_001 => Chars::Latin1(from_raw_parts(wide, *char_count)),
                0b01_010 => Chars::Ucs2(from_raw_parts(wide.cast(), *char_count)),
                0b01_100 => Chars::Ucs4(from_raw_parts(wide.cast(), *char_count)),
                // An instance of a subclass keeps its characters elsewhere.
                _ => return None,
            })
        }
    }
}

impl<'a> Chars<'a> {
    /// Returns `None` if they can only be had through the stable ABI.
    #[inline]
    pub fn of(string: &'a Bound<PyString>) -> Option<Self> {
        LAYOUT.get()?.chars(string)
    }

    pub fn len(self) -> usize {
        match self {
            Self::Ascii(text) => text.len(),
            Self::Latin1(units) => units.len(),
            Self::Ucs2(units) => units.len(),
            Self::Ucs4(units) => units.len(),
        }
    }

    /// Converts a range of them. Returns `None` if it holds a surrogate, or there is no memory.
    pub fn to_utf8(self, range: Range<usize>) -> Option<String> {
        match self {
            Self::Ascii(text) => utf8::convert(&text.as_bytes()[range]),
            Self::Latin1(units) => utf8::convert(&units[range]),
            Self::Ucs2(units) => utf8::convert(&units[range]),
            Self::Ucs4(units) => utf8::convert(&units[range]),
        }
    }
}
