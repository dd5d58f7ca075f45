//! The one place where the core's errors become Python's.

use omnitok::Error;
use pyo3::exceptions::PyValueError;
use pyo3::import_exception;
use pyo3::prelude::*;

import_exception!(omnitok.errors, DownloadError);
import_exception!(omnitok.errors, FormatError);
import_exception!(omnitok.errors, LimitError);
import_exception!(omnitok.errors, ModelNotFoundError);
import_exception!(omnitok.errors, UnsupportedError);

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::ModelNotFound(_) => ModelNotFoundError::new_err(message),
        Error::Unsupported(_) => UnsupportedError::new_err(message),
        Error::Limit(_) => LimitError::new_err(message),
        Error::Format(_) => FormatError::new_err(message),
        Error::Download(_) => DownloadError::new_err(message),
        Error::Argument(_) | Error::UnknownId { .. } => PyValueError::new_err(message),
    }
}
