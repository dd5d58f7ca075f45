//! A model's tokens.

use std::borrow::Cow;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyString};

/// A model's tokens. Its length is one more than the highest id.
///
/// >>> vocab = from_pretrained("gpt2").vocab
#[pyclass(frozen, module = "omnitok._native")]
pub struct Vocab(omnitok::Vocab);

impl Vocab {
    pub fn new(tokenizer: omnitok::Tokenizer) -> Self {
        Self(tokenizer.vocab())
    }

    fn in_range(&self, id: &Bound<PyAny>) -> PyResult<u32> {
        let id_count = self.0.id_count();
        match id.extract::<u32>() {
            Ok(id) if (id as usize) < id_count => Ok(id),
            Err(error) if error.is_instance_of::<PyTypeError>(id.py()) => Err(error),
            _ => Err(PyValueError::new_err(format!(
                "there is no id {id}; this vocabulary's ids are 0 or more, and below {id_count}"
            ))),
        }
    }
}

#[pymethods]
impl Vocab {
    fn __len__(&self) -> usize {
        self.0.id_count()
    }

    /// Return the bytes that a token stands for in running text, or `b""` for an unused id.
    ///
    /// >>> vocab.token_bytes(995)
    /// b' world'
    ///
    /// Raises `ValueError` if the id is out of range.
    fn token_bytes(&self, id: &Bound<PyAny>) -> PyResult<Cow<'_, [u8]>> {
        Ok(self.0.token_bytes(self.in_range(id)?).unwrap_or_default())
    }

    /// Return a token as the model's files spell it, or `""` for an unused id.
    ///
    /// >>> vocab.token(995)
    /// 'Ġworld'
    ///
    /// Raises `ValueError` if the id is out of range.
    fn token(&self, id: &Bound<PyAny>) -> PyResult<String> {
        Ok(self.0.token(self.in_range(id)?).unwrap_or_default())
    }

    /// Find the id of a token's spelling or of its bytes. Returns `None` if there is no such token.
    ///
    /// >>> vocab.id("Ġworld"), vocab.id(b" world")
    /// (995, 995)
    fn id(&self, token: &Bound<PyAny>) -> PyResult<Option<u32>> {
        if let Ok(bytes) = token.cast::<PyBytes>() {
            return Ok(self.0.id_of_bytes(bytes.as_bytes()));
        }
        // No token has a lone surrogate.
        Ok(token.cast::<PyString>()?.to_str().ok().and_then(|token| self.0.id(token)))
    }

    /// The tokens that are matched before text is split, and all special ones.
    #[getter]
    fn added<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.added().into_py_dict(py)
    }

    /// The added tokens that are ordinary text without `parse_special`.
    #[getter]
    fn special<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.special().into_py_dict(py)
    }

    #[getter]
    fn bos_id(&self) -> Option<u32> {
        self.0.bos_id()
    }

    #[getter]
    fn eos_id(&self) -> Option<u32> {
        self.0.eos_id()
    }

    #[getter]
    fn pad_id(&self) -> Option<u32> {
        self.0.pad_id()
    }

    #[getter]
    fn unk_id(&self) -> Option<u32> {
        self.0.unk_id()
    }
}
