//! `omnitok.native`, the LuaJIT module behind `require("omnitok")`.
//!
//! Nothing here raises for a user's mistake: mlua's errors are userdata with a traceback.
//! Failure is `nil` and a message, which the Lua side raises as an ordinary error.

mod decoder;
mod document;
mod job;
mod last_piece;
mod tokenizer;

use mlua::prelude::*;

/// The one place where the core's errors become Lua's.
fn answer(lua: &Lua, result: omnitok::Result<impl IntoLuaMulti>) -> LuaResult<LuaMultiValue> {
    match result {
        Ok(values) => values.into_lua_multi(lua),
        Err(error) => (LuaNil, error.to_string()).into_lua_multi(lua),
    }
}

#[mlua::lua_module]
fn omnitok_native(lua: &Lua) -> LuaResult<LuaTable> {
    let module = lua.create_table()?;
    module.set("version", env!("CARGO_PKG_VERSION"))?;
    module.set("load", lua.create_function(tokenizer::load)?)?;
    Ok(module)
}
