//! Decoding ids as they arrive.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

use crate::errors::to_python;

/// Decodes ids as they arrive.
///
/// >>> decoder = from_pretrained("gpt-4").stream_decoder()
#[pyclass(frozen, module = "omnitok._native")]
pub struct StreamDecoder(
    // The lock is for Python without the GIL, where threads may share a decoder.
    Mutex<omnitok::StreamDecoder>,
);

impl StreamDecoder {
    pub fn new(decoder: omnitok::StreamDecoder) -> Self {
        Self(Mutex::new(decoder))
    }

    fn lock(&self, py: Python) -> MutexGuard<'_, omnitok::StreamDecoder> {
        self.0.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl StreamDecoder {
    /// Add a token, and return the text that it completes.
    ///
    /// >>> [decoder.push(id) for id in [11410, 99, 222]]
    /// [' ', '', '🦀']
    ///
    /// Raises `ValueError` if the id is not in the vocabulary, and leaves the decoder unchanged.
    fn push(&self, id: &Bound<PyAny>) -> PyResult<String> {
        let py = id.py();
        match id.extract::<u32>() {
            Ok(id) => self.lock(py).push(id).map_err(to_python),
            Err(error) if error.is_instance_of::<PyTypeError>(py) => Err(error),
            Err(_) => {
                let id = id.to_string();
                Err(to_python(self.lock(py).tokenizer().unknown_id(id)))
            }
        }
    }

    /// Return the rest of the text, with U+FFFD for a character that was never finished.
    ///
    /// >>> decoder.push(11410), decoder.finish()
    /// (' ', '�')
    fn finish(&self, py: Python) -> PyResult<String> {
        self.lock(py).finish().map_err(to_python)
    }
}
