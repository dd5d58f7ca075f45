//! A model's tokens.

use pyo3::prelude::*;

#[pyclass(frozen, module = "omnitok._native")]
pub struct Vocab(omnitok::Tokenizer);

impl Vocab {
    pub fn new(tokenizer: omnitok::Tokenizer) -> Self {
        Self(tokenizer)
    }
}
