//! Ids on their way to and from Python.

use std::sync::Mutex;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyList, PyString};

use crate::errors::to_python;
use crate::lists::Layout;

/// Higher ids are too rare to keep an object for.
const MAX_SHARED_ID: usize = 1 << 20;

/// The `int` for each id that has been returned. Making them afresh costs as much as encoding.
static INTS: Mutex<Vec<Option<Py<PyInt>>>> = Mutex::new(Vec::new());

pub fn to_list<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    // Never wait: a finalizer that the list's allocation runs may itself encode.
    let Ok(mut ints) = INTS.try_lock() else { return PyList::new(py, ids) };
    if let Some(layout) = Layout::get() {
        return layout.build(py, ids, &mut ints, |ints, id| share(py, ints, id));
    }
    let int = |&id: &u32| match ints.get(id as usize) {
        Some(Some(int)) => int.bind(py).clone(),
        _ => share(py, &mut ints, id),
    };
    PyList::new(py, ids.iter().map(int))
}

#[cold]
fn share<'py>(py: Python<'py>, ints: &mut Vec<Option<Py<PyInt>>>, id: u32) -> Bound<'py, PyInt> {
    let (int, index) = (PyInt::new(py, id), id as usize);
    if index < MAX_SHARED_ID {
        ints.resize_with(ints.len().max(index + 1), || None);
        ints[index] = Some(int.clone().unbind());
    }
    int
}

/// An `array.array` of unsigned 32-bit integers.
pub fn to_array<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyAny>> {
    let bytes = PyBytes::new(py, bytemuck::cast_slice(ids));
    py.import("array")?.getattr("array")?.call1(("I", bytes))
}

/// The ids in any iterable of integers.
pub fn extract(tokenizer: &omnitok::Tokenizer, ids: &Bound<PyAny>) -> PyResult<Vec<u32>> {
    let wrong_type = |what: &Bound<PyAny>, place: &str| match what.get_type().name() {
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
