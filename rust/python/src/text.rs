//! Python's `str` and `bytes` as the core's text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Mutex;

use omnitok::{Error, Sliceable, Text, interrupt, memory};
use pyo3::exceptions::{PyTypeError, PyUnicodeEncodeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PySlice, PyString};

use crate::errors::{to_python, wants_to_stop};
use crate::strings::Chars;
use crate::surrogates;

/// Below this, releasing the GIL and winning it back could cost more than the work.
const LONG_TEXT_BYTES: usize = 8 << 10;

/// Python keeps the UTF-8 form that it lends for as long as the `str` lives. For a longer one that
/// is not ASCII we make our own, whose memory serves again for the next text.
const LENT_STR_CHARS: usize = 256;

/// A longer one still is converted in slices, where that is possible.
const LONG_STR_CHARS: usize = 1 << 18;

/// From this length on, a text is converted and encoded a share at a time.
const VERY_LONG_CHARS: usize = 1 << 20;

/// An argument that is text.
pub enum Input<'a> {
    Borrowed(Text<'a>),
    Converted(String),
    /// What Python's own encoder made of a `str`.
    Encoded(PyBackedBytes),
    /// A `str` with surrogates, read as tiktoken reads it: a pair is the character that it
    /// stands for in UTF-16, and a lone one is U+FFFD.
    Repaired {
        text: String,
        code_points: Vec<u32>,
    },
}

impl<'a> Input<'a> {
    #[inline]
    pub fn new(object: &'a Bound<PyAny>) -> PyResult<Self> {
        let in_place = chars(object).and_then(|chars| match chars {
            Chars::Ascii(text) => Some(Self::Borrowed(text.into())),
            _ => chars.to_utf8(0..chars.len()).map(Self::Converted),
        });
        in_place.map_or_else(|| Self::through_abi(object), Ok)
    }

    fn through_abi(object: &'a Bound<PyAny>) -> PyResult<Self> {
        if let Ok(string) = object.cast::<PyString>() {
            let input = match is_wide_beyond(object, LENT_STR_CHARS)? {
                true => string.encode_utf8().map(|bytes| Self::Encoded(bytes.into())),
                false => string.to_str().map(|text| Self::Borrowed(text.into())),
            };
            return match input {
                Err(error) if error.is_instance_of::<PyUnicodeEncodeError>(object.py()) => {
                    Self::repair(string)
                }
                input => input,
            };
        }
        match object.cast::<PyBytes>() {
            Ok(bytes) => Ok(Self::Borrowed(bytes.as_bytes().into())),
            Err(_) => {
                let name = object.get_type().name()?;
                Err(PyTypeError::new_err(format!("text must be str or bytes, not {name}")))
            }
        }
    }

    fn repair(string: &Bound<PyString>) -> PyResult<Self> {
        memory::ensure(16 * string.len()?, "repairing the text").map_err(to_python)?;
        let bytes = string.call_method1("encode", ("utf-32-le", "surrogatepass"))?;
        let words = bytes.cast::<PyBytes>()?.as_bytes().as_chunks().0;
        let code_points: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
        Ok(Self::Repaired { text: surrogates::repair(&code_points), code_points })
    }

    pub fn text(&self) -> Text<'_> {
        match self {
            Self::Borrowed(text) => *text,
            Self::Encoded(bytes) => Text::Bytes(bytes),
            Self::Converted(text) | Self::Repaired { text, .. } => text.as_str().into(),
        }
    }

    pub fn byte_count(&self) -> usize {
        self.text().as_bytes().len()
    }

    /// The core's number of characters as Python counts them, for which a pair is two.
    pub fn char_count(&self, core_count: usize) -> usize {
        match self {
            Self::Repaired { code_points, .. } => code_points.len(),
            _ => core_count,
        }
    }

    /// The core's offsets as indexes into the `str`.
    pub fn offsets(&self, offsets: Vec<Range<usize>>) -> Vec<(usize, usize)> {
        let Self::Repaired { code_points, .. } = self else {
            return offsets.into_iter().map(|range| (range.start, range.end)).collect();
        };
        let splits_pair = |at: usize| {
            at > 0 && matches!(code_points[at - 1..], [0xD800..0xDC00, 0xDC00..0xE000, ..])
        };
        let indexes: Vec<usize> = (0..=code_points.len()).filter(|&at| !splits_pair(at)).collect();
        offsets.into_iter().map(|range| (indexes[range.start], indexes[range.end])).collect()
    }
}

/// Text of which the core may need little. A long `str` is converted only where it is read.
pub enum Lazy<'a> {
    Whole(Input<'a>),
    Sliced {
        string: &'a Py<PyAny>,
        char_count: usize,
        /// With these, a slice needs no GIL unless it holds a surrogate.
        chars: Option<Chars<'a>>,
        /// Held by a thread that wants the GIL for a slice, or has it.
        slicing: Mutex<()>,
    },
}

impl<'a> Lazy<'a> {
    /// The text, if it is long enough for [`omnitok::Tokenizer::encode_long`].
    #[inline]
    pub fn if_very_long(object: &'a Bound<PyAny>) -> PyResult<Option<Self>> {
        let char_count = match chars(object) {
            Some(chars) => chars.len(),
            None if object.is_instance_of::<PyString>() => object.len()?,
            None => 0,
        };
        (char_count > VERY_LONG_CHARS).then(|| Self::new(object)).transpose()
    }

    pub fn new(object: &'a Bound<PyAny>) -> PyResult<Self> {
        let is_wide =
            object.is_instance_of::<PyString>() && is_wide_beyond(object, LONG_STR_CHARS)?;
        Ok(match is_wide {
            true => Self::Sliced {
                string: object.as_unbound(),
                char_count: object.len()?,
                chars: chars(object),
                slicing: Mutex::new(()),
            },
            false => Self::Whole(Input::new(object)?),
        })
    }

    /// Lets go of the GIL for a thread that is waiting to take a slice, if one is.
    pub fn give_way(&self, py: Python) {
        if let Self::Sliced { slicing, .. } = self
            && slicing.try_lock().is_err()
        {
            py.detach(|| drop(slicing.lock()));
        }
    }
}

impl Sliceable for Lazy<'_> {
    fn unit_count(&self) -> usize {
        match self {
            Self::Whole(input) => input.byte_count(),
            Self::Sliced { char_count, .. } => *char_count,
        }
    }

    fn slice(&self, units: Range<usize>) -> omnitok::Result<Cow<'_, str>> {
        match self {
            Self::Whole(Input::Borrowed(text)) => text.slice(units),
            Self::Whole(input) => Ok(input.text().slice(units)?.into_owned().into()),
            Self::Sliced { string, chars, slicing, .. } => {
                if let Some(text) = chars.and_then(|chars| chars.to_utf8(units.clone())) {
                    return Ok(text.into());
                }
                let _turn = slicing.lock();
                let convert = |py: Python| {
                    let part = slice(string.bind(py), units.start, units.end)?;
                    let input = Input::new(&part)?;
                    memory::ensure(input.byte_count(), "the text").map_err(to_python)?;
                    Ok(input.text().repaired().into_owned().into())
                };
                Python::attach(convert).map_err(|_: PyErr| Error::Memory("the text"))
            }
        }
    }
}

/// Runs `work` on so many bytes of text, and if they are many, without the GIL and until Ctrl-C.
pub fn detach_if_long<R: Send>(
    py: Python,
    byte_count: usize,
    work: impl FnOnce() -> R + Send,
) -> R {
    if byte_count < LONG_TEXT_BYTES {
        work()
    } else {
        py.detach(|| interrupt::watch(wants_to_stop, work))
    }
}

#[inline]
fn chars<'a>(object: &'a Bound<PyAny>) -> Option<Chars<'a>> {
    Chars::of(object.cast_exact::<PyString>().ok()?)
}

/// Whether a `str` has more characters than this, and is not ASCII.
fn is_wide_beyond(string: &Bound<PyAny>, char_count: usize) -> PyResult<bool> {
    let is_ascii = intern!(string.py(), "isascii");
    Ok(string.len()? > char_count && !string.call_method0(is_ascii)?.is_truthy()?)
}

fn slice<'py>(string: &Bound<'py, PyAny>, start: usize, end: usize) -> PyResult<Bound<'py, PyAny>> {
    string.get_item(PySlice::new(string.py(), start as isize, end as isize, 1))
}
