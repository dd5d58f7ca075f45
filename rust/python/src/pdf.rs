//! Lends the core the package's reader of PDFs.

use omnitok::{Error, PdfPage, Result};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::to_core;

/// Reads a PDF's pages with `omnitok._pdf`, whose `ValueError` says why it cannot.
pub fn read(file: &[u8]) -> Result<Vec<PdfPage>> {
    Python::attach(|py| {
        let read = || -> PyResult<Vec<((f64, f64), String)>> {
            py.import("omnitok._pdf")?.call_method1("pages", (PyBytes::new(py, file),))?.extract()
        };
        match read() {
            Ok(pages) => Ok(pages.into_iter().map(|(size, text)| PdfPage { size, text }).collect()),
            Err(error) if error.is_instance_of::<PyValueError>(py) => {
                Err(Error::Unsupported(error.value(py).to_string()))
            }
            Err(error) => Err(to_core(error)),
        }
    })
}
