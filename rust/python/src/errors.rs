//! The one place where the core's errors become Python's.

use std::cell::Cell;

use omnitok::Error;
use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError, PyValueError};
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(omnitok.errors, DownloadError);
import_exception!(omnitok.errors, FormatError);
import_exception!(omnitok.errors, LimitError);
import_exception!(omnitok.errors, ModelNotFoundError);
import_exception!(omnitok.errors, OutOfMemoryError);
import_exception!(omnitok.errors, UnsupportedError);

thread_local! {
    /// What Python raised in the middle of a call into the core.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Keeps an exception for [`to_python`], and gives the core an error that ends its call.
pub fn to_core(error: PyErr) -> Error {
    RAISED.set(Some(error));
    Error::Interrupted
}

/// Runs Python's signal handlers, and tells whether one raised.
pub fn wants_to_stop() -> bool {
    let raised = RAISED.take().or_else(|| Python::try_attach(|py| py.check_signals().err())?);
    raised.map(to_core).is_some()
}

/// Fails with any exception that Python raised, for a call that may have carried on after it.
pub fn raised() -> PyResult<()> {
    RAISED.take().map_or(Ok(()), Err)
}

pub fn to_python(error: Error) -> PyErr {
    if let Err(raised) = raised() {
        return raised;
    }
    let message = error.to_string();
    match error {
        Error::ModelNotFound(_) => ModelNotFoundError::new_err(message),
        Error::Unsupported(_) => UnsupportedError::new_err(message),
        Error::Type(_) => PyTypeError::new_err(message),
        Error::Limit(_) => LimitError::new_err(message),
        Error::Memory(_) => OutOfMemoryError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(message),
        Error::Format(_) => FormatError::new_err(message),
        Error::Download(_) => DownloadError::new_err(message),
        Error::Argument(_) | Error::UnknownId { .. } => PyValueError::new_err(message),
    }
}
