//! `omnitok.native`, the LuaJIT module behind `require("omnitok")`.
//!
//! Only the plugin's own Lua calls it, and that refuses a library which was built from other
//! sources than its own. So a change here needs a release: see `docs/extending.md`.

mod catalog;
mod decoder;
mod document;
mod failure;
mod files;
mod finalizer;
mod instructions;
mod job;
mod last_piece;
mod preview;
mod request;
mod stamp;
mod tokenizer;
mod trim;

use std::path::PathBuf;

use mlua::prelude::*;
use omnitok_input::{Input, ReadOptions, Reader};

use crate::job::Job;

#[mlua::lua_module]
fn omnitok_native(lua: &Lua) -> LuaResult<LuaTable> {
    failure::silence_panics();
    // mlua keeps a pointer to the Lua thread that opens the library, and reads it whenever it
    // raises an error. That thread may be a coroutine, so the collector must never free it.
    lua.set_named_registry_value("omnitok.opening_thread", lua.current_thread())?;
    finalizer::mend(lua, &lua.create_userdata(Job::now(|| Ok(())))?)?;
    let module = lua.create_table()?;
    module.set("version", env!("CARGO_PKG_VERSION"))?;
    module.set("is_built_from", lua.create_function(is_built_from)?)?;
    module.set("models", lua.create_function(catalog::models)?)?;
    module.set("instructions", lua.create_function(instructions::start)?)?;
    module.set("load", lua.create_function(tokenizer::load)?)?;
    let o200k_pattern = |_: &Lua, ()| Ok(omnitok::CATALOG.patterns["o200k"].as_str());
    module.set("o200k_pattern", lua.create_function(o200k_pattern)?)?;
    module.set("parse_amount", lua.create_function(parse_amount)?)?;
    module.set("is_built_in", lua.create_function(preview::is_built_in)?)?;
    module.set("request_model", lua.create_function(preview::request_model)?)?;
    module.set("shown_name", lua.create_function(shown_name)?)?;
    module.set("read_file", lua.create_function(read_file)?)?;
    module.set("panicking_job", lua.create_function(panicking_job)?)?;
    Ok(module)
}

/// Whether the sources in a folder are this library's. A package that leaves them out passes.
fn is_built_from(_: &Lua, folder: PathBuf) -> LuaResult<bool> {
    Ok(stamp::of(&folder).map_or(true, |stamp| stamp == env!("OMNITOK_STAMP")))
}

fn parse_amount(_: &Lua, text: LuaString) -> LuaResult<Option<u64>> {
    Ok(omnitok_input::parse_amount(&text.to_string_lossy()))
}

fn shown_name(_: &Lua, name: LuaString) -> LuaResult<String> {
    Ok(omnitok::shown_name(&name.to_string_lossy()))
}

/// Gives a file's text, as `count_files` reads it.
fn read_file(_: &Lua, (path, max_mib): (PathBuf, u64)) -> LuaResult<Job> {
    let options = ReadOptions { max_bytes: Some(max_mib << 20), ..ReadOptions::default() };
    Ok(Job::spawn(move || {
        let reader = Reader::open(&Input { path, is_named: true }, &options)?;
        reader.map(|mut reader| reader.read_to_end()).transpose()
    }))
}

/// Stands in for a bug, so that the tests can see the editor outlive one.
fn panicking_job(_: &Lua, in_background: bool) -> LuaResult<Job> {
    let work = || -> omnitok::Result<()> { panic!("on request") };
    Ok(if in_background { Job::spawn(work) } else { Job::now(work) })
}
