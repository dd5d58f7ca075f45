//! The stream decoder, which turns ids into text as they arrive.

use mlua::prelude::*;

use crate::failure::answer;

/// Lua's numbers as ids.
pub fn ids(tokenizer: &omnitok::Tokenizer, numbers: &[f64]) -> omnitok::Result<Vec<u32>> {
    numbers.iter().map(|&number| id(tokenizer, number)).collect()
}

fn id(tokenizer: &omnitok::Tokenizer, number: f64) -> omnitok::Result<u32> {
    match f64::from(number as u32) == number {
        true => Ok(number as u32),
        false => Err(tokenizer.unknown_id(number)),
    }
}

pub struct StreamDecoder(pub omnitok::StreamDecoder);

impl LuaUserData for StreamDecoder {
    fn add_methods<M: LuaUserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("push", |lua, this, number: f64| {
            answer(lua, || this.0.push(id(this.0.tokenizer(), number)?))
        });
        methods.add_method_mut("finish", |lua, this, ()| answer(lua, || this.0.finish()));
    }
}
