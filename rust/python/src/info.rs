//! What is known of a model besides its vocabulary, as far as the package's own code needs it.

use std::collections::BTreeMap;

use pyo3::prelude::*;

use crate::errors::to_python;

#[pyclass(frozen, module = "omnitok._native")]
pub struct ModelInfo(pub omnitok::Tokenizer);

#[pymethods]
impl ModelInfo {
    #[getter]
    fn mode(&self) -> &str {
        &self.0.info().mode
    }

    #[getter]
    fn encoding(&self) -> Option<&str> {
        self.0.info().encoding.as_deref()
    }

    #[getter]
    fn base_vocab_size(&self) -> Option<usize> {
        self.0.info().base_vocab_size
    }

    #[getter]
    fn templates(&self) -> &BTreeMap<String, String> {
        &self.0.info().chat.templates
    }

    #[getter]
    fn named_tokens(&self) -> &BTreeMap<String, Option<String>> {
        &self.0.info().chat.named_tokens
    }

    #[getter]
    fn listed_tokens(&self) -> &[String] {
        &self.0.info().chat.listed_tokens
    }

    #[getter]
    fn deepseek_script(&self) -> Option<&str> {
        self.0.info().chat.deepseek_script.as_deref()
    }

    fn mistral_file(&self) -> PyResult<Option<Vec<u8>>> {
        self.0.mistral_file().map_err(to_python)
    }
}

/// The names of the files that are read from beside a vocabulary.
#[pyfunction]
pub fn companion_files() -> &'static [String] {
    &omnitok::CATALOG.files.companions
}

/// A model's name for messages: a URL loses its password and its query.
#[pyfunction]
pub fn shown_name(name: &str) -> String {
    omnitok::shown_name(name)
}
