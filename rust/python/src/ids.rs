//! Ids on their way to and from Python.

use std::sync::Mutex;

use omnitok_bpe::prefetch;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyList, PyString};

use crate::errors::to_python;

/// Higher ids are too rare to keep an object for.
const MAX_SHARED_ID: usize = 1 << 20;

/// How many ids ahead their objects are prefetched.
const LOOKAHEAD: usize = 24;

/// The `int` for each id that has been returned. Making them afresh costs as much as encoding.
static INTS: Mutex<Vec<Option<Py<PyInt>>>> = Mutex::new(Vec::new());

pub fn to_list<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    // Never wait: a finalizer that the list's allocation runs may itself encode.
    let Ok(mut ints) = INTS.try_lock() else { return PyList::new(py, ids) };
    let ints = &mut *ints;
    let int = |(at, &id): (usize, &u32)| {
        // An id's place in the table and its object are seldom in the processor's cache.
        if let Some(&[soon, .., later]) = ids.get(at + LOOKAHEAD..at + 2 * LOOKAHEAD) {
            prefetch(ints.as_ptr().wrapping_add(later as usize));
            if let Some(Some(int)) = ints.get(soon as usize) {
                prefetch(int.as_ptr());
            }
        }
        match ints.get(id as usize) {
            Some(Some(int)) => int.bind(py).clone(),
            _ => share(py, ints, id),
        }
    };
    PyList::new(py, ids.iter().enumerate().map(int))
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
    if let Ok(list) = ids.cast::<PyList>() {
        let mut extracted = Vec::with_capacity(list.len());
        for item in list {
            extracted.push(id(item)?);
        }
        return Ok(extracted);
    }
    match ids.try_iter() {
        Ok(items) if !ids.is_instance_of::<PyString>() && !ids.is_instance_of::<PyBytes>() => {
            items.map(|item| id(item?)).collect()
        }
        _ => Err(wrong_type(ids, "")),
    }
}
