//! Gives a trimmed request back to Lua.

use mlua::prelude::*;
use omnitok::{Chats, Json, Patch, Result, TrimOptions};

use crate::request;

/// A Lua number holds every whole number up to this one exactly.
const MAX_EXACT: u64 = 1 << 53;

/// A trimmed request, which becomes a table or JSON text.
pub struct Trimmed {
    given: LuaValue,
    body: Json,
    patch: Patch,
    /// Makes the values that Lua has no literal for: `null`, `empty_object()` and
    /// `long_integer(digits)`. Without it, the result is JSON text.
    values: Option<LuaTable>,
}

pub fn trim(
    chats: &Chats,
    given: LuaValue,
    max_tokens: usize,
    options: TrimOptions,
    values: Option<LuaTable>,
) -> Result<Trimmed> {
    let body = request::given(given.clone())?;
    let patch = chats.counter().trim(&body, max_tokens, options)?;
    Ok(Trimmed { given, body, patch, values })
}

impl IntoLua for Trimmed {
    fn into_lua(self, lua: &Lua) -> LuaResult<LuaValue> {
        match (&self.values, &self.given) {
            (None, _) => self.patch.applied_to(&self.body).to_string().into_lua(lua),
            (Some(values), LuaValue::Table(_)) => changed(lua, self.given, &self.patch, values),
            (Some(values), _) => to_lua(lua, &self.patch.applied_to(&self.body), values),
        }
    }
}

/// Returns a patched copy of a value. The unchanged parts are shared with the original.
fn changed(lua: &Lua, value: LuaValue, patch: &Patch, values: &LuaTable) -> LuaResult<LuaValue> {
    let inner = |patch: Option<&Patch>, value| match patch {
        None => Ok(value),
        Some(patch) => changed(lua, value, patch, values),
    };
    let copy = lua.create_table()?;
    match patch {
        Patch::Remove => return Ok(LuaNil),
        Patch::Set(new) => return to_lua(lua, new, values),
        Patch::Fields(patches) => {
            LuaTable::from_lua(value, lua)?.for_each(|key: LuaString, it| {
                let patch = patches.get(&key.to_string_lossy());
                copy.raw_set(key, inner(patch, it)?)
            })?
        }
        Patch::Items(patches) => {
            for (index, item) in LuaTable::from_lua(value, lua)?.sequence_values().enumerate() {
                // Pushing nil adds nothing.
                copy.raw_push(inner(patches.get(&index), item?)?)?;
            }
        }
    }
    copy.into_lua(lua)
}

/// Converts a value as `vim.json.decode` would, except that no whole number is rounded.
fn to_lua(lua: &Lua, json: &Json, values: &LuaTable) -> LuaResult<LuaValue> {
    match json {
        Json::Null | Json::Foreign(_) => values.get("null"),
        Json::Bool(value) => value.into_lua(lua),
        Json::Number(number) => match number.as_i128() {
            Some(whole) if whole.unsigned_abs() > MAX_EXACT.into() => {
                values.call_function("long_integer", whole.to_string())
            }
            _ => number.as_f64().into_lua(lua),
        },
        Json::String(text) => text.as_str().into_lua(lua),
        Json::Array(items) => {
            let list = lua.create_table()?;
            items.iter().try_for_each(|item| list.raw_push(to_lua(lua, item, values)?))?;
            list.into_lua(lua)
        }
        Json::Object(fields) if fields.is_empty() => values.call_function("empty_object", ()),
        Json::Object(fields) => {
            let object = lua.create_table()?;
            for (key, value) in fields {
                object.raw_set(key.as_str(), to_lua(lua, value, values)?)?;
            }
            object.into_lua(lua)
        }
    }
}
