//! The `Buffer` class, which the language server keeps for each open file.

use pyo3::prelude::*;

use omnitok::{Position, Unit};

use crate::document::Document;
use crate::errors::to_python;
use crate::text::Input;

/// A start and an end.
type Span = (Position, Position);

/// A file that is open in an editor. Only one thread may use it at a time.
#[pyclass(module = "omnitok._native")]
pub struct Buffer(omnitok::Buffer);

#[pymethods]
impl Buffer {
    /// Makes an empty buffer with the model and options of `like`, and columns in `encoding`.
    #[new]
    fn new(py: Python, like: &Document, encoding: &str) -> PyResult<Self> {
        let unit: Unit = encoding.parse().map_err(to_python)?;
        like.with_core(py, |document| Self(omnitok::Buffer::new(document, unit)))
    }

    #[getter]
    fn num_tokens(&self) -> usize {
        self.0.document().num_tokens()
    }

    /// The text as the editor has it.
    #[getter]
    fn text(&self) -> String {
        self.0.text()
    }

    /// Replaces a range with `text`.
    fn replace(&mut self, start: Position, end: Position, text: &Bound<PyAny>) -> PyResult<()> {
        self.0.replace(start..end, &Input::new(text)?.text().repaired()).map_err(to_python)
    }

    /// Counts a range as a text of its own.
    fn count(&self, start: Position, end: Position) -> PyResult<usize> {
        self.0.document().count(self.0.offset(start)..self.0.offset(end)).map_err(to_python)
    }

    /// Returns the id, the text and the span of each token that covers the character at a position.
    fn tokens_at(&self, position: Position) -> PyResult<Vec<(u32, String, Span)>> {
        let (buffer, document) = (&self.0, self.0.document());
        let tokens = document.tokens_at(buffer.offset(position)).map_err(to_python)?.into_iter();
        let span = |start, end| (buffer.position(start), buffer.position(end));
        Ok(tokens
            .map(|(id, at)| (id, document.slice(at.clone()), span(at.start, at.end)))
            .collect())
    }

    /// Returns the span from where `max_tokens` tokens run out to the end of that line.
    fn budget_end(&self, max_tokens: usize) -> PyResult<Span> {
        let offset = self.0.document().budget_end(max_tokens).map_err(to_python)?;
        Ok((self.0.position(offset), self.0.line_end(offset)))
    }

    /// For each Markdown heading from the line `first` up to the line `end`, returns the end of its
    /// first line and the count of its section.
    fn sections(&mut self, first: usize, end: usize) -> PyResult<Vec<(Position, usize)>> {
        let sections = self.0.sections(first..end).map_err(to_python)?.into_iter();
        Ok(sections.map(|it| (self.0.line_end(it.bytes.start), it.num_tokens)).collect())
    }
}
