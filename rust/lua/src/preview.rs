//! What the plugin needs to show a request's size without making the editor wait.

use std::sync::Arc;

use mlua::prelude::*;
use omnitok::{CATALOG, Chats, Json, Request, RequestOptions};

use crate::job::Job;
use crate::request::{self, Count};

/// Counts a request on another thread. What cannot be counted is listed in `skipped`.
pub fn count(chats: Arc<Chats>, body: LuaValue) -> Job {
    let count = move |body: &Json| {
        let options = RequestOptions { skip_unknown: true, ..RequestOptions::default() };
        chats.counter().count(body, options).map(Count)
    };
    match body {
        LuaValue::String(text) => {
            let text = text.as_bytes().to_vec();
            Job::spawn(move || count(&Json::parse(&text)?.with_extra_body()))
        }
        // Only the editor's thread may read a table.
        table => {
            let body = request::json(table);
            Job::spawn(move || count(&body?))
        }
    }
}

/// Gives the model that a request's JSON names, which may be empty. Any other text is an error.
pub fn request_model(_: &Lua, text: LuaString) -> LuaResult<Job> {
    let text = text.as_bytes().to_vec();
    Ok(Job::spawn(move || {
        let body = Json::parse(&text)?;
        Request::read(&body)?;
        let Json::Object(fields) = body else { return Ok(String::new()) };
        Ok(match fields.into_iter().rfind(|(key, _)| key == "model") {
            Some((_, Json::String(name))) => name,
            _ => String::new(),
        })
    }))
}

/// Whether a model loads with no download.
pub fn is_built_in(_: &Lua, name: LuaString) -> LuaResult<bool> {
    Ok(CATALOG.find(&name.to_string_lossy()).is_some())
}
