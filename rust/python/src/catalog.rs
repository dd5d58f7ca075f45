//! The models that are known by name.

use omnitok::CATALOG;
use pyo3::prelude::*;

/// A dict in Python.
#[derive(IntoPyObject)]
pub struct Entry {
    encoding: &'static str,
    exact: bool,
    context_window: Option<u64>,
}

/// Each name that the catalog lists, in alphabetical order.
#[pyfunction]
pub fn catalog_names() -> Vec<&'static str> {
    CATALOG.names().into_iter().collect()
}

/// What the catalog has for a name that loads with no option.
#[pyfunction]
pub fn catalog_entry(name: &str) -> Option<Entry> {
    let entry = CATALOG.find(name).filter(|entry| !entry.is_newer)?;
    Some(Entry {
        encoding: entry.encoding,
        exact: entry.exact,
        context_window: entry.context_window,
    })
}

/// The maker's own name for a model that loads with no option.
#[pyfunction]
pub fn catalog_model(name: &str) -> Option<String> {
    CATALOG.find(name).filter(|entry| !entry.is_newer).map(|entry| entry.model)
}
