//! Lets the user stop a long call, as Ctrl-C does in Python.
//!
//! A binding runs the call inside [`watch`]. Every loop that may run for long calls [`check`],
//! which now and then asks the binding. Only the calling thread is watched: other threads take
//! small shares of its work, and stop when it does.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// The time between two calls to the binding, each of which may have to wait for an interpreter's
/// lock.
pub const INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
enum State {
    Unwatched,
    Watched { wants_to_stop: fn() -> bool, last_asked: Instant },
    Interrupted,
}

thread_local! {
    static STATE: Cell<State> = const { Cell::new(State::Unwatched) };
}

/// Runs `work`. Once `wants_to_stop` returns true, every [`check`] within `work` fails.
pub fn watch<R>(wants_to_stop: fn() -> bool, work: impl FnOnce() -> R) -> R {
    struct Restore(State);
    impl Drop for Restore {
        fn drop(&mut self) {
            STATE.set(self.0);
        }
    }
    let _outer =
        Restore(STATE.replace(State::Watched { wants_to_stop, last_asked: Instant::now() }));
    work()
}

/// Fails if the user wants to stop. Most calls only read the clock.
#[inline]
pub fn check() -> Result<()> {
    match STATE.get() {
        State::Unwatched => Ok(()),
        State::Watched { last_asked, .. } if last_asked.elapsed() < INTERVAL => Ok(()),
        State::Watched { wants_to_stop, .. } => ask(wants_to_stop),
        State::Interrupted => Err(Error::Interrupted),
    }
}

#[cold]
fn ask(wants_to_stop: fn() -> bool) -> Result<()> {
    // A signal handler may make calls of its own.
    STATE.set(State::Unwatched);
    STATE.set(match wants_to_stop() {
        true => State::Interrupted,
        false => State::Watched { wants_to_stop, last_asked: Instant::now() },
    });
    check()
}
