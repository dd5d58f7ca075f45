//! Decoding ids as they arrive.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::errors::to_python;

#[pyclass(module = "omnitok._native")]
pub struct StreamDecoder(pub omnitok::StreamDecoder);

#[pymethods]
impl StreamDecoder {
    /// The text that this token completes.
    fn push(&mut self, id: &Bound<PyAny>) -> PyResult<String> {
        match id.extract::<u32>() {
            Ok(id) => self.0.push(id).map_err(to_python),
            Err(error) if error.is_instance_of::<PyTypeError>(id.py()) => Err(error),
            Err(_) => Err(to_python(self.0.tokenizer().unknown_id(id))),
        }
    }

    /// The rest of the text, with U+FFFD for a character that was never finished.
    fn finish(&mut self) -> PyResult<String> {
        self.0.finish().map_err(to_python)
    }
}
