//! A list's items, reached in place.
//!
//! The stable ABI has a call for each item and another for each reference, which cost half as much
//! as encoding. It does not promise how a list is laid out, so that is tested when the module
//! loads, and an interpreter that differs gets the calls.
#![allow(unsafe_code)]

use std::sync::{Mutex, OnceLock};

use omnitok_model::{Pages, prefetch};
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

/// Higher ids are too rare to keep an object for.
const SHARED_IDS: usize = 1 << 20;

/// How many ids ahead their objects are prefetched.
const LOOKAHEAD: usize = 24;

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
    /// The address of the `int` for each id that has been returned, which stays for good. Making
    /// them afresh costs as much as encoding.
    ints: Mutex<Pages<usize>>,
}

static LAYOUT: OnceLock<Layout> = OnceLock::new();

impl Layout {
    /// Tests this interpreter's lists, unless `OMNITOK_SIMD=off` asks for portable code.
    pub fn detect(py: Python) -> PyResult<()> {
        let item = PyList::empty(py);
        let list = PyList::new(py, [&item; 3])?;
        let size: usize = list.get_type().getattr("__basicsize__")?.extract()?;
        if !omnitok_split::simd_is_on()
            || size != size_of::<List>()
            || size_of::<usize>() != size_of::<u64>()
        {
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
            let immortal_bit = u64::from(py.version_info() >= (3, 12)) << 31;
            let _ =
                LAYOUT.set(Self { immortal_bit, ints: Mutex::new(Pages::zeroed(SHARED_IDS, 0)) });
        }
        Ok(())
    }

    pub fn get() -> Option<&'static Self> {
        LAYOUT.get()
    }

    /// The list of these ids, unless one is too high or the table is in use. That is never waited
    /// for: a finalizer that the list's allocation runs may itself encode.
    pub fn build<'py>(&self, py: Python<'py>, ids: &[u32]) -> Option<PyResult<Bound<'py, PyList>>> {
        let all_bits = ids.iter().fold(0, |bits, &id| bits | id);
        let mut ints = self.ints.try_lock().ok().filter(|_| (all_bits as usize) < SHARED_IDS)?;
        let ints = &mut ints[..SHARED_IDS];
        for &id in ids.iter().take(LOOKAHEAD) {
            prefetch(ints[id as usize % SHARED_IDS] as *const u64);
        }
        // SAFETY: the call returns a new list, or null with an error.
        let list: Bound<PyList> = unsafe {
            match Bound::from_owned_ptr_or_err(py, ffi::PyList_New(ids.len() as isize)) {
                Ok(list) => list.cast_into_unchecked(),
                Err(error) => return Some(Err(error)),
            }
        };
        // SAFETY: `self` proves the layout. Nothing else knows of the list, so its items stay put.
        let items = unsafe { (*list.as_ptr().cast::<List>()).items };
        for (at, &id) in ids.iter().enumerate() {
            // Neither an id's place in the table nor its object is often in the processor's cache.
            if let Some(&[soon, .., later]) = ids.get(at + LOOKAHEAD..at + 2 * LOOKAHEAD) {
                prefetch(&ints[later as usize % SHARED_IDS]);
                prefetch(ints[soon as usize % SHARED_IDS] as *const u64);
            }
            let address = &mut ints[id as usize % SHARED_IDS];
            if *address == 0 {
                *address = PyInt::new(py, id).into_ptr() as usize;
            }
            // SAFETY: the table keeps the object alive, `self` proves where its count is, and the
            // GIL guards that. The list has a place for each id.
            unsafe {
                let count = *address as *mut u64;
                *count += u64::from(*count & self.immortal_bit == 0);
                *items.add(at) = count.cast();
            }
        }
        Some(Ok(list))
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
