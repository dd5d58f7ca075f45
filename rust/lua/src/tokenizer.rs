//! A loaded model, and loading one.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::Arc;

use mlua::prelude::*;
use omnitok::{Chats, FetchOptions, LoadOptions, Options, Overrides, Text};

use crate::decoder::{self, StreamDecoder};
use crate::document::Document;
use crate::failure::answer;
use crate::files;
use crate::job::Job;
use crate::last_piece::LastPiece;
use crate::{preview, request};

pub struct Tokenizer(pub omnitok::Tokenizer, OnceCell<Arc<Chats>>);

/// Starts loading a model. No progress is shown, since the terminal is the editor's.
pub fn load(_: &Lua, (name, options): (LuaString, LuaTable)) -> LuaResult<Job> {
    let string = |key| -> LuaResult<_> {
        Ok(options.get::<Option<LuaString>>(key)?.map(|value| value.to_string_lossy()))
    };
    let special_tokens = options.get::<Option<LuaTable>>("special_tokens")?.map(|tokens| {
        let pairs = tokens.pairs::<LuaString, u32>();
        let pairs = pairs.map(|pair| pair.map(|(text, id)| (text.to_string_lossy(), id)));
        let mut pairs = pairs.collect::<LuaResult<Vec<_>>>()?;
        // A Lua table's order changes from run to run.
        pairs.sort();
        LuaResult::Ok(pairs)
    });
    let options = LoadOptions {
        fetch: FetchOptions {
            revision: string("revision")?,
            download_dir: string("download_dir")?.map(Into::into),
            refresh: options.get("refresh")?,
            ..FetchOptions::default()
        },
        mode: string("mode")?,
        estimate: options.get("estimate")?,
        overrides: Overrides {
            pattern: string("pattern")?,
            special_tokens: special_tokens.transpose()?,
        },
    };
    let name = name.to_string_lossy();
    Ok(Job::spawn(move || {
        omnitok::from_pretrained(&name, &options).map(|it| Tokenizer(it, OnceCell::new()))
    }))
}

impl Tokenizer {
    /// The model's chats, which keep its compiled templates.
    pub fn chats(&self) -> &Arc<Chats> {
        self.1.get_or_init(|| Arc::new(Chats::new(&self.0)))
    }

    fn options(&self, Flags(parse_special, add_special_tokens): Flags) -> Options {
        self.0.options(parse_special, add_special_tokens)
    }
}

impl LuaUserData for Tokenizer {
    fn add_fields<F: LuaUserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("exact", |_, this| Ok(this.0.info().exact));
        fields.add_field_method_get("engine", |_, this| Ok(this.0.engine_name()));
        fields.add_field_method_get("context_window", |_, this| Ok(this.0.info().context_window));
    }

    fn add_methods<M: LuaUserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("encode", |lua, this, (text, flags): (LuaString, Flags)| {
            answer(lua, || {
                let encoding = this.0.encode(Text::Bytes(&text.as_bytes()), this.options(flags))?;
                Ok((encoding.tokens, encoding.num_chars))
            })
        });
        methods.add_method("count", |lua, this, (text, flags): (LuaString, Flags)| {
            answer(lua, || this.0.count(Text::Bytes(&text.as_bytes()), this.options(flags)))
        });
        methods.add_method("fits", |lua, this, arguments: (_, LuaString, Flags)| {
            let (max_tokens, text, flags) = arguments;
            answer(lua, || {
                this.0.fits(&Text::Bytes(&text.as_bytes()), max_tokens, this.options(flags))
            })
        });
        methods.add_method(
            "truncate",
            |lua, this, arguments: (_, LuaString, LuaString, LuaString, Flags)| {
                let (max_tokens, keep, ellipsis, text, flags) = arguments;
                answer(lua, || {
                    let (keep, ellipsis) =
                        (keep.to_string_lossy().parse()?, ellipsis.to_string_lossy());
                    this.0.truncate(
                        &Text::Bytes(&text.as_bytes()),
                        max_tokens,
                        keep,
                        &ellipsis,
                        this.options(flags),
                    )
                })
            },
        );
        methods.add_method("chunk", |lua, this, arguments: (_, _, LuaString, LuaString, Flags)| {
            let (max_tokens, overlap, format, text, flags) = arguments;
            answer(lua, || {
                let (text, format) = (text.as_bytes(), format.to_string_lossy().parse()?);
                let chunks = this.0.chunk(
                    Text::Bytes(&text),
                    max_tokens,
                    overlap,
                    format,
                    this.options(flags),
                )?;
                Ok(chunks.into_iter().map(Chunk).collect::<Vec<_>>())
            })
        });
        methods.add_method("decode", |lua, this, (numbers, skip_special): (Vec<f64>, _)| {
            answer(lua, || this.0.decode(&decoder::ids(&this.0, &numbers)?, skip_special))
        });
        methods.add_method("stream_decoder", |lua, this, (prompt, skip_special): (Vec<f64>, _)| {
            answer(lua, || {
                let prompt = decoder::ids(&this.0, &prompt)?;
                this.0.stream_decoder(&prompt, skip_special).map(StreamDecoder)
            })
        });
        methods.add_method("count_request", |lua, this, (body, skip_unknown)| {
            answer(lua, || request::count(this.chats(), body, skip_unknown))
        });
        methods.add_method("trim_request", |lua, this, arguments: (_, _, String, _, _, _)| {
            let (body, max_tokens, keep, free_at_least, skip_unknown, values) = arguments;
            answer(lua, || {
                let options =
                    omnitok::TrimOptions { keep: keep.parse()?, free_at_least, skip_unknown };
                crate::trim::trim(this.chats(), body, max_tokens, options, values)
            })
        });
        methods.add_method("count_later", |_, this, (text, flags): (LuaString, Flags)| {
            let (text, options) = (text.as_bytes().to_vec(), this.options(flags));
            let tokenizer = this.0.clone();
            Ok(Job::spawn(move || tokenizer.count(Text::Bytes(&text), options)))
        });
        methods.add_method("count_request_later", |_, this, body| {
            Ok(preview::count(this.chats().clone(), body))
        });
        methods.add_method("document", |lua, this, flags: Flags| {
            answer(lua, || Ok(Document::new(this.0.clone(), this.options(flags))))
        });
        methods.add_method("count_files", |_, this, arguments: (Vec<PathBuf>, _, Flags)| {
            let ((paths, max_mib, flags), tokenizer) = (arguments, this.0.clone());
            let options = this.options(flags);
            Ok(Job::spawn(move || files::count(&tokenizer, &paths, max_mib, options)))
        });
        methods.add_method("last_piece", |lua, this, pattern: LuaString| {
            answer(lua, || LastPiece::new(this.0.clone(), &pattern.to_string_lossy()))
        });
    }
}

/// A chunk as a table, with the positions that `string.sub` takes.
struct Chunk(omnitok::Chunk);

impl IntoLua for Chunk {
    fn into_lua(self, lua: &Lua) -> LuaResult<LuaValue> {
        let omnitok::Chunk { bytes, num_tokens, headings, .. } = self.0;
        let numbers = [("start", bytes.start + 1), ("stop", bytes.end), ("num_tokens", num_tokens)];
        let table = lua.create_table_from(numbers)?;
        table.set("headings", lua.create_sequence_from(headings.iter().map(|title| &**title))?)?;
        Ok(LuaValue::Table(table))
    }
}

/// A method's last two arguments: `parse_special` and `add_special_tokens`.
struct Flags(Option<bool>, bool);

impl FromLuaMulti for Flags {
    fn from_lua_multi(values: LuaMultiValue, lua: &Lua) -> LuaResult<Self> {
        let (parse_special, add_special_tokens) = FromLuaMulti::from_lua_multi(values, lua)?;
        Ok(Self(parse_special, add_special_tokens))
    }
}
