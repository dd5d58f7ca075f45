//! The one place where the core's errors, and its panics, become Lua's.
//!
//! Failure is `nil` and a message, which the Lua side raises as an ordinary error. mlua's own
//! errors are userdata with a traceback, so nothing here raises for a user's mistake.

use std::panic::{self, AssertUnwindSafe};

use mlua::prelude::*;

use crate::finalizer;

/// Does `work`, and gives Lua its results or its failure.
pub fn answer<R: IntoLuaMulti>(
    lua: &Lua,
    work: impl FnOnce() -> omnitok::Result<R>,
) -> LuaResult<LuaMultiValue> {
    attempt(work).into_lua_multi(lua)
}

/// Does `work`, on any thread. A failure is its message.
pub fn attempt<R>(work: impl FnOnce() -> omnitok::Result<R>) -> Attempt<R> {
    Attempt(match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let cause = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
            let cause = cause.lines().next().unwrap_or_default();
            Err(format!("its library has a bug ({cause}); please report it"))
        }
    })
}

/// Wraps a result for Lua. mlua converts a plain `Result` only if it holds a single value.
pub struct Attempt<R>(pub Result<R, String>);

impl<R: IntoLuaMulti> IntoLuaMulti for Attempt<R> {
    fn into_lua_multi(self, lua: &Lua) -> LuaResult<LuaMultiValue> {
        let values = match self.0 {
            Ok(values) => values.into_lua_multi(lua)?,
            Err(message) => return (LuaNil, message).into_lua_multi(lua),
        };
        // Every object but a job reaches Lua through here.
        for object in values.iter().filter_map(LuaValue::as_userdata) {
            finalizer::mend(lua, object)?;
        }
        Ok(values)
    }
}

/// Keeps a panic from printing over the editor's screen. The hook is this library's alone, since
/// each one has its own copy of `std`.
pub fn silence_panics() {
    panic::set_hook(Box::new(|_| {}));
}
