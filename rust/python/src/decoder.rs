//! Decoding ids as they arrive.

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

use crate::errors::to_python;

/// Decodes ids as they arrive. Its lock is for Python without the GIL, where threads may share it.
#[pyclass(frozen, module = "omnitok._native")]
pub struct StreamDecoder(Mutex<omnitok::StreamDecoder>);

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
    /// The text that this token completes.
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

    /// The rest of the text, with U+FFFD for a character that was never finished.
    fn finish(&self, py: Python) -> PyResult<String> {
        self.lock(py).finish().map_err(to_python)
    }
}
