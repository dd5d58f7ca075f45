//! A list's items, reached in place. This is the crate's only `unsafe` module.
//!
//! The stable ABI has a call for each item and another for each reference, which cost half as much
//! as encoding. It does not promise how a list is laid out, so that is tested when the module
//! loads, and an interpreter that differs gets the calls.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

/// A list in 64-bit CPython with the GIL. Every object there starts with the first two fields.
#[repr(C)]
struct List {
    reference_count: u64,
    class: *mut ffi::PyTypeObject,
    len: usize,
    items: *mut *mut PyObject,
    capacity: usize,
}

/// Proof that lists are laid out as [`List`].
pub struct Layout {
    /// Set in the count of an object that is never freed, whose count must not change.
    immortal_bit: u64,
}

static LAYOUT: OnceLock<Layout> = OnceLock::new();

impl Layout {
    /// Tests this interpreter's lists, unless `OMNITOK_SIMD=off` asks for the plain twins.
    pub fn detect(py: Python) -> PyResult<()> {
        let item = PyList::empty(py);
        let list = PyList::new(py, [&item; 3])?;
        let size: usize = list.get_type().getattr("__basicsize__")?.extract()?;
        let is_off = std::env::var_os("OMNITOK_SIMD").is_some_and(|value| value == "off");
        if is_off || size != size_of::<List>() || size_of::<usize>() != size_of::<u64>() {
            return Ok(());
        }
        // SAFETY: both objects have the size of a `List`, in which any bits are valid.
        let (outer, inner) =
            unsafe { (&*list.as_ptr().cast::<List>(), &*item.as_ptr().cast::<List>()) };
        if outer.class == list.get_type_ptr()
            && (outer.len, outer.capacity, inner.len, inner.capacity) == (3, 3, 0, 0)
            && inner.reference_count as u32 == 4
            // SAFETY: all the other fields are accounted for, so this one leads to the items.
            && unsafe { *outer.items.add(2) } == item.as_ptr()
        {
            let _ =
                LAYOUT.set(Self { immortal_bit: u64::from(py.version_info() >= (3, 12)) << 31 });
        }
        Ok(())
    }

    pub fn get() -> Option<&'static Self> {
        LAYOUT.get()
    }

    /// A list with an item for each id: the one in `ints`, or else the one that `make` gives.
    pub fn build<'py>(
        &self,
        py: Python<'py>,
        ids: &[u32],
        ints: &mut Vec<Option<Py<PyInt>>>,
        make: impl Fn(&mut Vec<Option<Py<PyInt>>>, u32) -> Bound<'py, PyInt>,
    ) -> PyResult<Bound<'py, PyList>> {
        // SAFETY: the call returns a new list, or null with an error.
        let list: Bound<PyList> = unsafe {
            Bound::from_owned_ptr_or_err(py, ffi::PyList_New(ids.len() as isize))?
                .cast_into_unchecked()
        };
        // SAFETY: `self` proves the layout. Nothing else knows of the list, so its items stay put.
        let items = unsafe { (*list.as_ptr().cast::<List>()).items };
        for (at, &id) in ids.iter().enumerate() {
            let item = match ints.get(id as usize) {
                Some(Some(int)) => {
                    let count = int.as_ptr().cast::<u64>();
                    // SAFETY: `self` proves where the count is, and the GIL guards it.
                    unsafe { *count += u64::from(*count & self.immortal_bit == 0) };
                    int.as_ptr()
                }
                _ => make(ints, id).into_ptr(),
            };
            // SAFETY: the list has a place for each id, and takes over the reference.
            unsafe { *items.add(at) = item };
        }
        Ok(list)
    }

    /// The ids in a list, if all its items are of class `int` and fit.
    pub fn read(&self, list: &Bound<PyList>) -> Option<Vec<u32>> {
        let int_class = list.py().get_type::<PyInt>().as_type_ptr();
        // SAFETY: `self` proves the layout. No Python code runs below, so the list stays as it is.
        let List { len, items, .. } = unsafe { list.as_ptr().cast::<List>().read() };
        let mut ids = vec![0; len];
        for (at, id) in ids.iter_mut().enumerate() {
            // SAFETY: the item exists. For an `int` the call cannot fail: too large a one is -1.
            let value = unsafe {
                let item = *items.add(at);
                (ffi::Py_TYPE(item) == int_class)
                    .then(|| ffi::PyLong_AsLongAndOverflow(item, &mut 0))?
            };
            *id = value.try_into().ok()?;
        }
        Some(ids)
    }
}
