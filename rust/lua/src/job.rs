//! Work that may run off the editor's thread.
//!
//! The thread never touches Lua, which polls it, and nothing joins it at exit. Work in libuv's
//! pool would hold up `:qa` until it had finished.

use std::thread::{self, JoinHandle};

use mlua::prelude::*;

use crate::failure::{Attempt, attempt};

/// A job gets as much stack as a main thread has, since an overflow would end the editor. Pages
/// that it never touches cost nothing.
const STACK_BYTES: usize = 8 << 20;

/// A result, waiting to be converted on the editor's thread.
type Outcome = Box<dyn FnOnce(&Lua) -> LuaResult<LuaMultiValue> + Send>;

pub struct Job {
    thread: Option<JoinHandle<Outcome>>,
    outcome: Option<Outcome>,
}

impl Job {
    /// Does the work at once, on this thread.
    pub fn now<R: IntoLuaMulti + Send + 'static>(
        work: impl FnOnce() -> omnitok::Result<R>,
    ) -> Self {
        Self { thread: None, outcome: Some(outcome(attempt(work))) }
    }

    /// Starts the work on a thread of its own.
    pub fn spawn<R: IntoLuaMulti + Send + 'static>(
        work: impl FnOnce() -> omnitok::Result<R> + Send + 'static,
    ) -> Self {
        let builder = thread::Builder::new().name("omnitok".into()).stack_size(STACK_BYTES);
        match builder.spawn(|| outcome(attempt(work))) {
            Ok(thread) => Self { thread: Some(thread), outcome: None },
            Err(error) => Self { thread: None, outcome: Some(failure(&error.to_string())) },
        }
    }

    fn wait(&mut self) {
        if let Some(thread) = self.thread.take() {
            self.outcome = Some(thread.join().unwrap_or_else(|_| failure("it panicked")));
        }
    }
}

impl LuaUserData for Job {
    fn add_methods<M: LuaUserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("is_done", |_, this, ()| {
            Ok(this.thread.as_ref().is_none_or(JoinHandle::is_finished))
        });
        methods.add_method_mut("wait", |_, this, ()| {
            this.wait();
            Ok(())
        });
        methods.add_method_mut("take", |lua, this, ()| {
            this.wait();
            this.outcome.take().unwrap_or_else(|| failure("its result was taken before"))(lua)
        });
    }
}

fn outcome(result: Attempt<impl IntoLuaMulti + Send + 'static>) -> Outcome {
    Box::new(|lua| result.into_lua_multi(lua))
}

fn failure(cause: &str) -> Outcome {
    outcome(Attempt::<()>(Err(format!("a background job failed: {cause}"))))
}
