//! Converts ids to and from Python's lists and arrays.

use omnitok::memory;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use crate::errors::to_python;
use crate::lists::Layout;

pub fn to_list<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    let list = PyList::empty(py);
    extend(&list, ids)?;
    Ok(list)
}

/// Appends ids to a list that no Python code has seen yet.
pub fn extend(list: &Bound<PyList>, ids: &[u32]) -> PyResult<()> {
    if let Some(done) = Layout::get().and_then(|layout| layout.extend(list, ids)) {
        return done;
    }
    memory::ensure(48 * ids.len(), "the list of ids").map_err(to_python)?;
    list.set_slice(list.len(), list.len(), PyList::new(list.py(), ids)?.as_any())
}

/// An `array.array` of unsigned 32-bit integers.
pub fn to_array<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyAny>> {
    memory::ensure(2 * size_of_val(ids), "the array of ids").map_err(to_python)?;
    let bytes = PyBytes::new(py, bytemuck::cast_slice(ids));
    py.import("array")?.getattr("array")?.call1(("I", bytes))
}

/// The ids in any iterable of integers.
pub fn extract(tokenizer: &omnitok::Tokenizer, ids: &Bound<PyAny>) -> PyResult<Vec<u32>> {
    let wrong_type = |what: &Bound<PyAny>, place: &str| match what.get_type().name() {
        Ok(_) if ids.hasattr("tokens").unwrap_or(false) => PyTypeError::new_err(
            "ids must be an iterable of int, not an Encoding: pass its .tokens",
        ),
        Ok(name) => {
            PyTypeError::new_err(format!("ids must be an iterable of int, not {place}{name}"))
        }
        Err(error) => error,
    };
    let id = |item: Bound<PyAny>| {
        item.extract::<u32>().map_err(|error| match error.is_instance_of::<PyTypeError>(ids.py()) {
            true => wrong_type(&item, "of "),
            false => to_python(tokenizer.unknown_id(&item)),
        })
    };
    memory::ensure(8 * ids.cast::<PyList>().map_or(0, |list| list.len()), "the ids")
        .map_err(to_python)?;
    if let (Ok(list), Some(layout)) = (ids.cast_exact::<PyList>(), Layout::get())
        && let Some(ids) = layout.read(list)
    {
        return Ok(ids);
    }
    match ids.try_iter() {
        Ok(items) if !ids.is_instance_of::<PyString>() && !ids.is_instance_of::<PyBytes>() => {
            items.map(|item| id(item?)).collect()
        }
        _ => Err(wrong_type(ids, "")),
    }
}
