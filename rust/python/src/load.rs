//! Loading by name, or from memory.

use std::path::PathBuf;

use omnitok::{FetchOptions, LoadOptions, Overrides};
use pyo3::prelude::*;

use crate::errors::{self, to_python, wants_to_stop};
use crate::tokenizer::Tokenizer;

#[pyfunction]
#[pyo3(signature = (
    name, *, is_path=false, mode=None, revision=None, download_dir=None, refresh=false,
    estimate=false, pattern=None, special_tokens=None,
))]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn load(
    py: Python,
    name: &str,
    is_path: bool,
    mode: Option<String>,
    revision: Option<String>,
    download_dir: Option<PathBuf>,
    refresh: bool,
    estimate: bool,
    pattern: Option<String>,
    special_tokens: Option<Vec<(String, u32)>>,
) -> PyResult<Tokenizer> {
    let (progress, interrupted) = (true, Some(wants_to_stop as fn() -> bool));
    let fetch = FetchOptions { is_path, revision, download_dir, refresh, progress, interrupted };
    let options =
        LoadOptions { fetch, mode, estimate, overrides: Overrides { pattern, special_tokens } };
    let loaded = py.detach(|| omnitok::from_pretrained(name, &options));
    errors::raised()?;
    loaded.map(Tokenizer).map_err(to_python)
}

#[pyfunction]
#[pyo3(signature = (name, content, *, pattern=None, special_tokens=None))]
pub fn load_from_memory(
    py: Python,
    name: &str,
    content: &[u8],
    pattern: Option<String>,
    special_tokens: Option<Vec<(String, u32)>>,
) -> PyResult<Tokenizer> {
    let overrides = Overrides { pattern, special_tokens };
    py.detach(|| omnitok::from_memory(name, content, overrides)).map(Tokenizer).map_err(to_python)
}
