//! `omnitok.native`, the LuaJIT module behind `require("omnitok")`.
//!
//! Nothing here raises for a user's mistake: mlua's errors are userdata with a traceback.
//! Failure is `nil` and a message, which the Lua side raises as an ordinary error.

use mlua::prelude::*;
use omnitok::{LoadOptions, Options};

struct Tokenizer(omnitok::Tokenizer);

impl LuaUserData for Tokenizer {
    fn add_fields<F: LuaUserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("exact", |_, this| Ok(this.0.is_exact()));
    }

    fn add_methods<M: LuaUserDataMethods<Self>>(methods: &mut M) {
        methods.add_method(
            "encode",
            |lua, this, (text, parse_special, add_special_tokens): (LuaString, _, _)| {
                let options = Options { parse_special, add_special_tokens };
                let encoding = this.0.encode((*text.as_bytes()).into(), options);
                answer(lua, encoding.map(|encoding| (encoding.tokens, encoding.num_chars)))
            },
        );
        methods.add_method(
            "count",
            |lua, this, (text, parse_special, add_special_tokens): (LuaString, _, _)| {
                let options = Options { parse_special, add_special_tokens };
                answer(lua, this.0.count((*text.as_bytes()).into(), options))
            },
        );
        methods.add_method("decode", |lua, this, (numbers, skip_special_tokens): (Vec<f64>, _)| {
            let id = |number: f64| match f64::from(number as u32) == number {
                true => Ok(number as u32),
                false => Err(this.0.unknown_id(number)),
            };
            let ids: omnitok::Result<Vec<u32>> = numbers.into_iter().map(id).collect();
            answer(lua, ids.and_then(|ids| this.0.decode(&ids, skip_special_tokens)))
        });
    }
}

/// The one place where the core's errors become Lua's.
fn answer(lua: &Lua, result: omnitok::Result<impl IntoLuaMulti>) -> LuaResult<LuaMultiValue> {
    match result {
        Ok(values) => values.into_lua_multi(lua),
        Err(error) => (LuaNil, error.to_string()).into_lua_multi(lua),
    }
}

#[mlua::lua_module]
fn omnitok_native(lua: &Lua) -> LuaResult<LuaTable> {
    let from_pretrained = |lua: &Lua, (name, estimate): (LuaString, bool)| {
        let loaded = omnitok::from_pretrained(
            &name.to_string_lossy(),
            &LoadOptions { estimate, ..LoadOptions::default() },
        );
        answer(lua, loaded.map(Tokenizer))
    };
    lua.create_table_from([("from_pretrained", lua.create_function(from_pretrained)?)])
}
