//! Counts the tokens of a text's last piece, which the `tiktoken_core` drop-in has to return.

use fancy_regex::Regex;
use mlua::prelude::*;
use omnitok::{Error, Options, Result, Tokenizer};

use crate::failure::answer;

/// Counts the tokens of a text's last piece.
pub struct LastPiece {
    tokenizer: Tokenizer,
    pattern: Regex,
}

impl LastPiece {
    pub fn new(tokenizer: Tokenizer, pattern: &str) -> Result<Self> {
        let pattern = Regex::new(pattern).map_err(|error| Error::Argument(error.to_string()))?;
        Ok(Self { tokenizer, pattern })
    }

    fn count(&self, text: &[u8]) -> Result<usize> {
        let tail = String::from_utf8_lossy(&text[self.tokenizer.last_cut(text.into())..]);
        let pieces = self.pattern.find_iter(&*tail).map_while(|piece| piece.ok());
        let piece = pieces.last().map_or("", |piece| piece.as_str());
        self.tokenizer.count(piece.into(), Options { parse_special: false, ..Options::default() })
    }
}

impl LuaUserData for LastPiece {
    fn add_methods<M: LuaUserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("count", |lua, this, text: LuaString| {
            answer(lua, || this.count(&text.as_bytes()))
        });
    }
}
