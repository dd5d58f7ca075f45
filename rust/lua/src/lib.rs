//! `omnitok.native`, the LuaJIT module behind `require("omnitok")`.
//!
//! Only the plugin's own Lua calls it, and only that of the same version. So when the Lua comes to
//! need something new from here, the version must rise: see `docs/extending.md`.

mod catalog;
mod decoder;
mod document;
mod failure;
mod job;
mod last_piece;
mod tokenizer;

use mlua::prelude::*;

use crate::job::Job;

#[mlua::lua_module]
fn omnitok_native(lua: &Lua) -> LuaResult<LuaTable> {
    failure::silence_panics();
    let module = lua.create_table()?;
    module.set("version", env!("CARGO_PKG_VERSION"))?;
    module.set("models", lua.create_function(catalog::models)?)?;
    module.set("load", lua.create_function(tokenizer::load)?)?;
    module.set("panicking_job", lua.create_function(panicking_job)?)?;
    Ok(module)
}

/// Stands in for a bug, so that the tests can see the editor outlive one.
fn panicking_job(_: &Lua, in_background: bool) -> LuaResult<Job> {
    let work = || -> omnitok::Result<()> { panic!("on request") };
    Ok(if in_background { Job::spawn(work) } else { Job::now(work) })
}
