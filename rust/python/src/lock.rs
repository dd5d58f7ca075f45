//! A lock that fails where a mutex would wait for ever: in a child that was forked while another
//! thread held it, and in a signal handler that interrupts its holder.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, PoisonError};

use omnitok::Error;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::IntoPyDict;

use crate::errors::to_python;

pub struct Lock<T> {
    value: Mutex<T>,
    /// The threads that hold the mutex or wait for it: their process in the high 32 bits, and their
    /// number in the low 32.
    users: AtomicU64,
}

/// The number of forks between the first process and this one. It replaces the process id, whose
/// system call would make an edit a third slower.
static FORK_COUNT: AtomicU64 = AtomicU64::new(0);

/// Asks Python to report each fork, on systems that can fork.
pub fn count_forks(py: Python) -> PyResult<()> {
    #[pyfunction]
    fn after_fork() {
        FORK_COUNT.fetch_add(1, SeqCst);
    }
    if let Some(register) = py.import("os")?.getattr_opt("register_at_fork")? {
        let hooks = [("after_in_child", wrap_pyfunction!(after_fork, py)?)].into_py_dict(py)?;
        register.call((), Some(&hooks))?;
    }
    Ok(())
}

thread_local! {
    /// The address of the lock that this thread holds.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

impl<T> Lock<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), users: AtomicU64::new(0) }
    }

    /// Runs `work` on the value, once no other thread is using it.
    pub fn with<R>(&self, py: Python, work: impl FnOnce(&mut T) -> PyResult<R>) -> PyResult<R> {
        let refusal = |cause: &str| to_python(Error::Unsupported(cause.into()));
        let address = std::ptr::from_ref(self).addr();
        if HELD.get() == address {
            return Err(refusal(
                "a signal handler cannot use the document whose call it interrupts",
            ));
        }
        let process = FORK_COUNT.load(SeqCst) << 32;
        let join = |users: u64| match users as u32 {
            0 => Some(process + 1),
            count => (users - u64::from(count) == process).then_some(users + 1),
        };
        self.users.fetch_update(SeqCst, SeqCst, join).map_err(|_| {
            refusal(
                "another thread was using this document when the process forked, so it may be \
                 half edited here; make a new one in the child",
            )
        })?;
        let _leave = Leave { users: &self.users, held_before: HELD.replace(address) };
        work(&mut self.value.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner))
    }
}

struct Leave<'a> {
    users: &'a AtomicU64,
    held_before: usize,
}

impl Drop for Leave<'_> {
    fn drop(&mut self) {
        self.users.fetch_sub(1, SeqCst);
        HELD.set(self.held_before);
    }
}
