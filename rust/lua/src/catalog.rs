//! The models that are known by name.

use mlua::prelude::*;
use omnitok::CATALOG;

/// `{ name, exact, context_window }` for each name that the catalog lists, in alphabetical order.
pub fn models(lua: &Lua, (): ()) -> LuaResult<Vec<LuaTable>> {
    let entries = CATALOG.names().into_iter().filter_map(|name| Some((name, CATALOG.find(name)?)));
    entries
        .map(|(name, entry)| {
            let model = lua.create_table()?;
            model.set("name", name)?;
            model.set("exact", entry.exact)?;
            model.set("context_window", entry.context_window)?;
            Ok(model)
        })
        .collect()
}
