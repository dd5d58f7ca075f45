//! The `Document` class. Python's positions are characters, and the core's are bytes.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::{PyIndexError, PyOverflowError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

use crate::errors::to_python;
use crate::text::{Input, detach_if_long};

/// A text whose count follows edits. Positions are indexes into `text`.
#[pyclass(frozen, module = "omnitok._native")]
pub struct Document(Mutex<omnitok::Document>);

impl Document {
    pub fn new(
        tokenizer: &omnitok::Tokenizer,
        text: &Bound<PyAny>,
        options: omnitok::Options,
    ) -> PyResult<Self> {
        let document = Self(Mutex::new(omnitok::Document::new(tokenizer.clone(), options)));
        document.replace(Index(Some(0)), Index(Some(0)), text)?;
        Ok(document)
    }

    fn lock(&self, py: Python) -> MutexGuard<'_, omnitok::Document> {
        self.0.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work`, without the GIL if it may take long.
    fn run<R: Send>(
        &self,
        py: Python,
        new_byte_count: usize,
        work: impl FnOnce(&mut omnitok::Document) -> PyResult<R> + Send,
    ) -> PyResult<R> {
        let document = &mut *self.lock(py);
        detach_if_long(py, document.longest_chunk_bytes() + new_byte_count, || work(document))
    }
}

#[pymethods]
impl Document {
    #[getter]
    fn num_tokens(&self, py: Python) -> usize {
        self.lock(py).num_tokens()
    }

    #[getter]
    fn num_chars(&self, py: Python) -> usize {
        self.lock(py).num_chars()
    }

    #[getter]
    fn text(&self, py: Python) -> String {
        self.lock(py).text()
    }

    /// Puts `text` in the place of the characters from `start` up to `end`.
    fn replace(&self, start: Index, end: Index, text: &Bound<PyAny>) -> PyResult<()> {
        let input = Input::new(text)?;
        self.run(text.py(), input.byte_count(), |document| {
            document.replace(byte_range(document, start, end)?, input.text()).map_err(to_python)
        })
    }

    /// The number of tokens of the characters from `start` up to `end`, encoded on their own.
    fn count(&self, py: Python, start: Index, end: Index) -> PyResult<usize> {
        self.run(py, 0, |document| {
            document.count(byte_range(document, start, end)?).map_err(to_python)
        })
    }

    /// The `(start, end)` of the token with this index, in characters.
    fn token_span(&self, py: Python, index: Index) -> PyResult<(usize, usize)> {
        self.run(py, 0, |document| {
            let span = document.token_span(index.0.unwrap_or(usize::MAX)).map_err(to_python)?;
            let span = span.ok_or_else(|| {
                let count = document.num_tokens();
                PyIndexError::new_err(format!("a token's index must have 0 <= index < {count}"))
            })?;
            Ok((document.byte_to_char(span.start), document.byte_to_char(span.end)))
        })
    }
}

/// Any integer; `None` if it is negative or huge, and so out of every range.
struct Index(Option<usize>);

impl FromPyObject<'_, '_> for Index {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        match object.extract() {
            Err(error) if PyErr::is_instance_of::<PyOverflowError>(&error, object.py()) => {
                Ok(Self(None))
            }
            index => index.map(Some).map(Self),
        }
    }
}

fn byte_range(document: &omnitok::Document, start: Index, end: Index) -> PyResult<Range<usize>> {
    let len = document.num_chars();
    match start.0.zip(end.0).filter(|&(start, end)| start <= end && end <= len) {
        Some((start, end)) => Ok(document.char_to_byte(start)..document.char_to_byte(end)),
        None => Err(PyValueError::new_err(format!(
            "a range of the document must have 0 <= start <= end <= {len}"
        ))),
    }
}
