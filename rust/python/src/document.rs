//! The count that follows edits.

use pyo3::prelude::*;

#[pyclass(module = "omnitok._native")]
pub struct Document(omnitok::Document);

impl Document {
    pub fn new(
        _tokenizer: &omnitok::Tokenizer,
        _text: &Bound<PyAny>,
        _options: omnitok::Options,
    ) -> PyResult<Self> {
        Ok(Self(omnitok::Document))
    }
}
