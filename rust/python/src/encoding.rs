//! `Encoding`, and the base class that gives `omnitok.Tokenizer` its two commonest methods. On a
//! short text, a Python frame and a Python object would be a fifth of the call.
//!
//! `_fallback/encoding.py` has the same two classes in Python, and a test holds these to those.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList, PyType};

use crate::tokenizer::Tokenizer;

/// A text's ids and its two counts. It unpacks into `tokens, num_tokens, num_chars`.
#[pyclass(module = "omnitok.encoding", subclass, get_all, set_all)]
pub struct Encoding {
    pub tokens: Py<PyList>,
    pub num_chars: usize,
}

#[pymethods]
impl Encoding {
    #[new]
    fn new(tokens: Py<PyList>, num_chars: usize) -> Self {
        Self { tokens, num_chars }
    }

    #[getter]
    fn num_tokens(&self, py: Python) -> usize {
        self.tokens.bind(py).len()
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        (&self.tokens, self.num_tokens(py), self.num_chars).into_pyobject(py)?.try_iter()
    }

    // tiktoken's users write len(enc.encode(text)), and 3 would look like an answer.
    fn __len__(&self) -> PyResult<usize> {
        let advice = "use its num_tokens, or Tokenizer.count(text)";
        Err(PyTypeError::new_err(format!("an Encoding has no len(): {advice}")))
    }

    fn __bool__(&self, py: Python) -> bool {
        self.num_tokens(py) > 0
    }

    fn __eq__(&self, py: Python, other: &Self) -> PyResult<bool> {
        Ok(self.num_chars == other.num_chars && self.tokens.bind(py).eq(&other.tokens)?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (Py<PyList>, usize)) {
        (py.get_type::<Self>(), (self.tokens.clone_ref(py), self.num_chars))
    }

    fn __repr__(&self, py: Python) -> String {
        let (tokens, num_tokens) = (self.tokens.bind(py), self.num_tokens(py));
        format!("Encoding(tokens={tokens}, num_tokens={num_tokens}, num_chars={})", self.num_chars)
    }
}

/// Holds a native backend. Any other backend is called through the subclass's `_backend`.
#[pyclass(module = "omnitok._native", subclass, frozen)]
pub struct BaseTokenizer(Option<Tokenizer>);

#[pymethods]
impl BaseTokenizer {
    #[new]
    fn new(backend: &Bound<PyAny>) -> Self {
        Self(backend.cast::<Tokenizer>().ok().map(|native| Tokenizer(native.get().0.clone())))
    }

    /// Encode a text. The result unpacks into `tokens`, `num_tokens` and `num_chars`.
    ///
    /// >>> tok.encode("Hello, world!")
    /// Encoding(tokens=[13225, 11, 2375, 0], num_tokens=4, num_chars=13)
    ///
    /// Raises:
    ///     TypeError: `text` is neither `str` nor `bytes`.
    #[pyo3(signature = (text, *, parse_special = None, add_special_tokens = false))]
    #[allow(clippy::doc_lazy_continuation, reason = "it is a Python docstring")]
    fn encode(
        slf: &Bound<Self>,
        text: &Bound<PyAny>,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<Encoding> {
        let arguments = (text, parse_special, add_special_tokens);
        let (tokens, num_chars) = match &slf.get().0 {
            Some(native) => native.encode(text, parse_special, add_special_tokens)?,
            None => backend(slf)?.call_method1("encode", arguments)?.extract()?,
        };
        Ok(Encoding { tokens, num_chars })
    }

    /// Count a text's tokens. This is faster than `encode`, since it builds no list.
    ///
    /// >>> tok.count("Hello, world!")
    /// 4
    ///
    /// Raises:
    ///     TypeError: `text` is neither `str` nor `bytes`.
    #[pyo3(signature = (text, *, parse_special = None, add_special_tokens = false))]
    #[allow(clippy::doc_lazy_continuation, reason = "it is a Python docstring")]
    fn count(
        slf: &Bound<Self>,
        text: &Bound<PyAny>,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<usize> {
        let arguments = (text, parse_special, add_special_tokens);
        match &slf.get().0 {
            Some(native) => native.count(text, parse_special, add_special_tokens),
            None => backend(slf)?.call_method1("count", arguments)?.extract(),
        }
    }
}

fn backend<'py>(tokenizer: &Bound<'py, BaseTokenizer>) -> PyResult<Bound<'py, PyAny>> {
    tokenizer.getattr(intern!(tokenizer.py(), "_backend"))
}
