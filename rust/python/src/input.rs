//! For the shell command: which files a folder yields, amounts, and where a pipe may be cut.

use std::ffi::OsString;
use std::path::PathBuf;

use omnitok_input::{Entry, Filter, Walk, cause};
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::tokenizer::Tokenizer;

/// The files, the number of links, and each path that could not be read, with the cause.
type Listing = (Vec<OsString>, usize, Vec<(OsString, String)>);

#[pyclass(frozen, module = "omnitok._native")]
pub struct Walker {
    filter: Filter,
    use_ignore_files: bool,
}

#[pymethods]
impl Walker {
    #[new]
    fn new(include: Vec<String>, exclude: Vec<String>, use_ignore_files: bool) -> PyResult<Self> {
        Ok(Self { filter: Filter::new(&include, &exclude).map_err(to_python)?, use_ignore_files })
    }

    fn walk(&self, py: Python, folder: PathBuf) -> PyResult<Listing> {
        let (mut files, mut link_count, mut failures) = Listing::default();
        for entry in Walk::new(&folder, &self.filter, self.use_ignore_files) {
            py.check_signals()?;
            match entry {
                Entry::File(path) => files.push(path.into()),
                Entry::Link => link_count += 1,
                Entry::Unreadable(path, error) => failures.push((path.into(), cause(&error))),
            }
        }
        Ok((files, link_count, failures))
    }

    fn keeps(&self, folder: PathBuf, path: PathBuf) -> bool {
        self.filter.keeps(&folder, &path)
    }
}

#[pyfunction]
pub fn parse_amount(text: &str) -> Option<u64> {
    omnitok_input::parse_amount(text)
}

/// The number of characters before the last safe cut: no later text changes their tokens.
#[pyfunction]
pub fn last_cut(tokenizer: &Tokenizer, text: &str) -> usize {
    text[..tokenizer.0.last_cut(text.into())].chars().count()
}
