//! A list's items, reached in place.
//!
//! The stable ABI has a call for each item and another for each reference, which cost half as much
//! as encoding. It does not promise how a list is laid out, so only the versions that the
//! tests run on go without the calls, and only if their layout passes a check when the module loads.
#![allow(unsafe_code)]

use std::sync::{Mutex, OnceLock};

use omnitok_model::{Pages, prefetch};
use pyo3::exceptions::PyMemoryError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

/// The last version that `tests/test_install.py` runs on. A later one may count references otherwise.
const NEWEST_PYTHON: (u8, u8) = (3, 15);

/// Higher ids are too rare to keep an object for.
const SHARED_IDS: usize = 1 << 20;

/// Offsets below this have an object that stays for good, which comes to 2.6 MB.
const SHARED_OFFSETS: usize = 1 << 16;

/// A longer list is mostly on pages that the process has not touched yet.
#[cfg(target_os = "linux")]
const FRESH_ITEMS: usize = 1 << 16;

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
        let version = py.version_info();
        // A free-threaded build has larger objects.
        if !omnitok_split::simd_is_on()
            || (version.major, version.minor) > NEWEST_PYTHON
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
            && let Some(ints) = Pages::zeroed(SHARED_IDS, 0)
        {
            let immortal_bit = u64::from(version >= (3, 12)) << 31;
            let _ = LAYOUT.set(Self { immortal_bit, ints: Mutex::new(ints) });
        }
        Ok(())
    }

    pub fn get() -> Option<&'static Self> {
        LAYOUT.get()
    }

    /// Appends ids to a list, unless one is too high or the table is in use.
    pub fn extend(&self, list: &Bound<PyList>, ids: &[u32]) -> Option<PyResult<()>> {
        let py = list.py();
        let all_bits = ids.iter().fold(0, |bits, &id| bits | id);
        let mut ints = self.ints.try_lock().ok().filter(|_| (all_bits as usize) < SHARED_IDS)?;
        let ints = &mut ints[..SHARED_IDS];
        for &id in ids.iter().take(LOOKAHEAD) {
            prefetch(ints[id as usize % SHARED_IDS] as *const u64);
        }
        // SAFETY: `self` proves the layout. No Python code runs below, so nothing else has the list.
        let list = unsafe { &mut *list.as_ptr().cast::<List>() };
        let len = list.len + ids.len();
        if len > list.capacity {
            let capacity = len + list.len / 4;
            // SAFETY: a list's items are null or from this allocator.
            let items =
                unsafe { ffi::PyMem_Realloc(list.items.cast(), capacity * size_of::<usize>()) };
            if items.is_null() {
                return Some(Err(PyMemoryError::new_err("there is no memory for the list of ids")));
            }
            (list.items, list.capacity) = (items.cast(), capacity);
        }
        let items = list.items.wrapping_add(list.len);
        #[cfg(target_os = "linux")]
        if len > FRESH_ITEMS {
            prefault(items.addr(), ids.len() * size_of::<usize>());
        }
        for (at, &id) in ids.iter().enumerate() {
            // Neither an id's place in the table nor its object is often in the processor's cache.
            if let Some(&[soon, .., later]) = ids.get(at + LOOKAHEAD..at + 2 * LOOKAHEAD) {
                prefetch(&ints[later as usize % SHARED_IDS]);
                prefetch(ints[soon as usize % SHARED_IDS] as *const u64);
            }
            let address = &mut ints[id as usize % SHARED_IDS];
            if *address == 0 {
                // SAFETY: the call returns a new object, or null with an error.
                *address = unsafe { ffi::PyLong_FromSize_t(id as usize) } as usize;
                if *address == 0 {
                    list.len += at;
                    return Some(Err(PyErr::fetch(py)));
                }
            }
            // SAFETY: the table keeps the object alive, `self` proves where its count is, and the
            // GIL guards that. The list has a place for each id.
            unsafe {
                let count = *address as *mut u64;
                *count += u64::from(*count & self.immortal_bit == 0);
                *items.add(at) = count.cast();
            }
        }
        list.len = len;
        Some(Ok(()))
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

/// Gets the pages that are about to be written in one call, at half the cost of a fault for each.
#[cfg(target_os = "linux")]
fn prefault(address: usize, byte_count: usize) {
    // SAFETY: this advice changes no contents, and a kernel that lacks it only refuses.
    unsafe { libc::madvise((address & !0xFFF) as *mut _, byte_count, libc::MADV_POPULATE_WRITE) };
}

/// Runs `work`, which makes many lists and runs no Python code, with the cycle collector paused.
/// The collector would otherwise walk the earlier lists again and again.
pub fn without_collecting<R>(_py: Python, work: impl FnOnce() -> R) -> R {
    struct Resume;
    impl Drop for Resume {
        fn drop(&mut self) {
            // SAFETY: the thread is still attached.
            unsafe { ffi::PyGC_Enable() };
        }
    }
    // SAFETY: the thread is attached. With a `Layout` there is a GIL, so no other thread notices.
    let was_enabled = Layout::get().is_some() && unsafe { ffi::PyGC_Disable() } == 1;
    let _resume = was_enabled.then(|| Resume);
    work()
}

/// A list of tuples of two ints. Where one pair ends and the next starts, they share the int.
pub fn of_pairs<'py>(py: Python<'py>, pairs: &[(usize, usize)]) -> PyResult<Bound<'py, PyList>> {
    // SAFETY: each of the calls that this is given returns a new object, or null with an error.
    let owned = |object| unsafe { Bound::from_owned_ptr_or_err(py, object) };
    // SAFETY: the GIL is held.
    let new_int = |value| owned(unsafe { ffi::PyLong_FromSize_t(value) });
    let list = PyList::empty(py);
    let append = |start: &Py<PyAny>, end: &Py<PyAny>| {
        // SAFETY: both items are live objects.
        let pair = owned(unsafe { ffi::PyTuple_Pack(2, start.as_ptr(), end.as_ptr()) })?;
        // SAFETY: a tuple of ints is in no cycle. The collector would find that out at more cost.
        unsafe { ffi::PyObject_GC_UnTrack(pair.as_ptr().cast()) };
        list.append(pair)
    };

    // Most texts are short, and the same few offsets serve them all.
    static SMALL_INTS: Mutex<Vec<Py<PyAny>>> = Mutex::new(Vec::new());
    let mut rest = pairs;
    if let Ok(mut ints) = SMALL_INTS.try_lock() {
        while let [(start, end), later @ ..] = rest
            && *start.max(end) < SHARED_OFFSETS
        {
            for value in ints.len()..=*start.max(end) {
                ints.push(new_int(value)?.unbind());
            }
            append(&ints[*start], &ints[*end])?;
            rest = later;
        }
    }
    let mut last = (0, new_int(0)?);
    for (index, &(start, end)) in rest.iter().enumerate() {
        if index % (1 << 16) == (1 << 16) - 1 {
            py.check_signals()?;
        }
        let first = if start == last.0 { last.1 } else { new_int(start)? };
        last = (end, new_int(end)?);
        append(first.as_unbound(), last.1.as_unbound())?;
    }
    Ok(list)
}
