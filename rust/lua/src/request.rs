//! A request's body from Lua, and its count back.

use std::rc::Rc;

use mlua::prelude::*;
use omnitok::{Chats, Json, Opened, RequestCount, RequestOptions, Result};

pub fn count(chats: &Chats, body: LuaValue, skip_unknown: bool) -> Result<Count> {
    let options = RequestOptions { skip_unknown, ..RequestOptions::default() };
    chats.counter().count(&json(body)?, options).map(Count)
}

/// Reads the body that an SDK would send, given this table or this JSON text.
pub fn json(body: LuaValue) -> Result<Json> {
    given(body).map(Json::with_extra_body)
}

/// Reads a body from JSON text, or copies it from a table.
pub fn given(body: LuaValue) -> Result<Json> {
    match body {
        LuaValue::String(text) => Json::parse(&text.as_bytes()),
        table => Json::copy(Held::new(table), open),
    }
}

/// A value that waits to be copied. Rust can hold only a few thousand of LuaJIT's strings and
/// tables at once, and a long history has more. So a nested table is held as its parent and its
/// key.
enum Held {
    Scalar(Json),
    Table(LuaTable),
    Field(Rc<LuaTable>, Key),
}

enum Key {
    Index(usize),
    Name(Vec<u8>),
}

impl Held {
    fn new(value: LuaValue) -> Self {
        Self::Scalar(match value {
            LuaValue::Table(table) => return Self::Table(table),
            LuaValue::String(text) => text.to_string_lossy().into(),
            LuaValue::Boolean(value) => Json::Bool(value),
            LuaValue::Integer(number) => Json::from_i64(number),
            LuaValue::Number(number) => Json::from_f64(number),
            // `vim.NIL` is the only userdata that JSON has a use for.
            LuaValue::Nil | LuaValue::UserData(_) | LuaValue::LightUserData(_) => Json::Null,
            other => Json::Foreign(other.type_name().into()),
        })
    }
}

fn open(held: Held) -> Opened<Held> {
    let opened = match held {
        Held::Scalar(json) => Ok(Opened::Scalar(json)),
        Held::Table(table) => open_table(table),
        Held::Field(table, Key::Index(index)) => table.raw_get(index).map(Held::new).map(open),
        Held::Field(table, Key::Name(name)) => {
            table.raw_get(mlua::BString::from(name)).map(Held::new).map(open)
        }
    };
    opened.unwrap_or_else(|_| {
        Opened::Scalar(Json::Foreign("table that is neither a list nor an object".into()))
    })
}

/// Opens a table as a list or an object, by the rules of `vim.json`. The keys are sorted, since a
/// table's order changes from run to run.
fn open_table(table: LuaTable) -> LuaResult<Opened<Held>> {
    let (mut names, mut key_count, len) = (Vec::new(), 0, table.raw_len());
    table.for_each(|key: LuaValue, _: LuaValue| {
        names.extend(key.as_string().map(|name| name.as_bytes().to_vec()));
        key_count += 1;
        Ok(())
    })?;
    // `vim.empty_dict()` is an empty table with a metatable.
    let is_list = key_count == len && names.is_empty() && (len > 0 || table.metatable().is_none());
    let table = Rc::new(table);
    let field = |key| Held::Field(table.clone(), key);
    if is_list {
        return Ok(Opened::Array((1..=len).map(Key::Index).map(field).collect()));
    }
    if names.len() < key_count {
        return Err(LuaError::runtime("neither a list nor an object"));
    }
    names.sort();
    let fields =
        names.into_iter().map(|it| (String::from_utf8_lossy(&it).into(), field(Key::Name(it))));
    Ok(Opened::Object(fields.collect()))
}

pub struct Count(pub RequestCount);

impl IntoLua for Count {
    fn into_lua(self, lua: &Lua) -> LuaResult<LuaValue> {
        let groups = lua.create_table()?;
        for group in self.0.groups() {
            let table = lua.create_table_from([("kind", group.kind), ("name", group.name)])?;
            table.raw_set("num_tokens", group.num_tokens)?;
            table.raw_set("num_parts", group.num_parts)?;
            groups.raw_push(table)?;
        }
        let RequestCount { total, exact, parts, skipped } = self.0;
        let (count, listed) = (lua.create_table()?, lua.create_table()?);
        for part in parts {
            let texts = [("kind", part.kind.name()), ("path", &part.path), ("name", &part.name)];
            let table = lua.create_table_from(texts)?;
            table.raw_set("num_tokens", part.num_tokens)?;
            listed.raw_push(table)?;
        }
        count.raw_set("total", total)?;
        count.raw_set("exact", exact)?;
        count.raw_set("parts", listed)?;
        count.raw_set("groups", groups)?;
        count.raw_set("skipped", skipped)?;
        count.into_lua(lua)
    }
}
