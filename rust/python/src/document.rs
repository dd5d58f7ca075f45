//! The `Document` class. Python's positions are characters, and the core's are bytes.

use std::ops::Range;

use omnitok::memory;
use pyo3::exceptions::{PyIndexError, PyOverflowError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::errors::to_python;
use crate::lock::Lock;
use crate::surrogates::{self, Surrogates};
use crate::text::{Input, detach_if_long};

/// A text that keeps its count up to date as it is edited. Positions are indexes into `text`.
///
/// >>> document = from_pretrained("gpt-4o").document("Hello, world!")
#[pyclass(frozen, module = "omnitok._native")]
pub struct Document(Lock<State>);

struct State {
    document: omnitok::Document,
    surrogates: Surrogates,
}

impl Document {
    pub fn new(
        tokenizer: &omnitok::Tokenizer,
        text: &Bound<PyAny>,
        options: omnitok::Options,
    ) -> PyResult<Self> {
        let document = omnitok::Document::new(tokenizer.clone(), options);
        let document = Self(Lock::new(State { document, surrogates: Surrogates::default() }));
        document.replace(Index(Some(0)), Index(Some(0)), text)?;
        Ok(document)
    }

    /// Lends the core's document to `work`.
    pub fn with_core<R>(
        &self,
        py: Python,
        work: impl FnOnce(&omnitok::Document) -> R,
    ) -> PyResult<R> {
        self.0.with(py, |state| Ok(work(&state.document)))
    }

    /// Runs `work`, without the GIL if it may take long.
    fn run<R: Send>(
        &self,
        py: Python,
        new_byte_count: usize,
        work: impl FnOnce(&mut State) -> PyResult<R> + Send,
    ) -> PyResult<R> {
        self.0.with(py, |state| {
            detach_if_long(py, state.document.longest_chunk_bytes() + new_byte_count, || {
                work(state)
            })
        })
    }
}

#[pymethods]
impl Document {
    #[getter]
    fn num_tokens(&self, py: Python) -> PyResult<usize> {
        self.0.with(py, |state| Ok(state.document.num_tokens()))
    }

    #[getter]
    fn num_chars(&self, py: Python) -> PyResult<usize> {
        self.0.with(py, |state| Ok(state.num_chars()))
    }

    #[getter]
    fn text<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.0.with(py, |state| {
            let has_pairs = state.surrogates.pair_count() > 0;
            memory::ensure(state.num_chars() * if has_pairs { 16 } else { 4 }, "the text")
                .map_err(to_python)?;
            let text = state.document.text();
            if !has_pairs {
                return Ok(PyString::from_bytes(py, text.as_bytes())?.into_any());
            }
            let code_points = state.surrogates.restore(&text);
            let bytes: Vec<u8> = code_points.into_iter().flat_map(u32::to_le_bytes).collect();
            PyBytes::new(py, &bytes).call_method1("decode", ("utf-32-le", "surrogatepass"))
        })
    }

    /// Replace the characters from `start` up to `end` with `text`.
    ///
    /// >>> document.replace(7, 12, "wide world")
    /// >>> document.text, document.num_tokens
    /// ('Hello, wide world!', 5)
    ///
    /// Raises `ValueError` if the range is not within the document.
    fn replace(&self, start: Index, end: Index, text: &Bound<PyAny>) -> PyResult<()> {
        let input = Input::new(text)?;
        self.run(text.py(), input.byte_count(), |state| {
            state.replace(state.range(start, end)?, &input).map_err(to_python)
        })
    }

    /// Count the characters from `start` up to `end`, encoded as a text of their own.
    ///
    /// >>> document.count(0, 6)
    /// 2
    ///
    /// Raises `ValueError` if the range is not within the document.
    fn count(&self, py: Python, start: Index, end: Index) -> PyResult<usize> {
        self.run(py, 0, |state| state.count(state.range(start, end)?).map_err(to_python))
    }

    /// Find the `(start, end)` of the token with this index, in characters.
    ///
    /// >>> document.token_span(2)
    /// (6, 12)
    ///
    /// Raises `IndexError` if there is no such token.
    fn token_span(&self, py: Python, index: Index) -> PyResult<Span> {
        self.run(py, 0, |state| {
            let document = &state.document;
            let span = document.token_span(index.0.unwrap_or(usize::MAX)).map_err(to_python)?;
            let span = span.ok_or_else(|| {
                let count = document.num_tokens();
                PyIndexError::new_err(format!("a token's index must have 0 <= index < {count}"))
            })?;
            Ok((state.index(span.start), state.index(span.end)))
        })
    }
}

/// A start and an end, in characters.
type Span = (usize, usize);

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

impl State {
    fn num_chars(&self) -> usize {
        self.document.num_chars() + self.surrogates.pair_count()
    }

    fn range(&self, start: Index, end: Index) -> PyResult<Range<usize>> {
        let len = self.num_chars();
        match start.0.zip(end.0).filter(|&(start, end)| start <= end && end <= len) {
            Some((start, end)) => Ok(start..end),
            None => Err(PyValueError::new_err(format!(
                "a range of the document must have 0 <= start <= end <= {len}"
            ))),
        }
    }

    fn index(&self, byte_offset: usize) -> usize {
        self.surrogates.to_python(self.document.byte_to_char(byte_offset))
    }

    fn bytes(&self, range: &Range<usize>) -> Range<usize> {
        let byte_offset = |index| self.document.char_to_byte(self.surrogates.to_core(index));
        byte_offset(range.start)..byte_offset(range.end)
    }

    fn replace(&mut self, range: Range<usize>, input: &Input) -> omnitok::Result<()> {
        let (high, low) = (self.surrogates.before(range.start), self.surrogates.after(range.end));
        if high.or(low).is_none() && !matches!(input, Input::Repaired { .. }) {
            let kept = self.document.num_chars() + self.surrogates.to_core(range.start)
                - self.surrogates.to_core(range.end);
            self.document.replace(self.bytes(&range), input.text())?;
            self.surrogates.replace(range, self.document.num_chars().saturating_sub(kept), &[]);
            return Ok(());
        }
        // The edit may split a pair or make one, so the halves beside it are written again.
        let range = range.start - high.iter().len()..range.end + low.iter().len();
        let mut code_points = Vec::from_iter(high);
        match input {
            Input::Repaired { code_points: given, .. } => code_points.extend(given),
            _ => code_points.extend(input.text().repaired().chars().map(u32::from)),
        }
        code_points.extend(low);
        self.document.replace(self.bytes(&range), (&*surrogates::repair(&code_points)).into())?;
        self.surrogates.replace(range, code_points.len(), &code_points);
        Ok(())
    }

    fn count(&self, range: Range<usize>) -> omnitok::Result<usize> {
        if self.surrogates.splits_pair(range.start) || self.surrogates.splits_pair(range.end) {
            let text = surrogates::repair(&self.surrogates.restore(&self.document.text())[range]);
            return self.document.count_text(text.as_str().into());
        }
        self.document.count(self.bytes(&range))
    }
}
