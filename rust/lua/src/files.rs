//! Counting the files in and under some paths, for `:Omnitok files`.

use std::collections::HashSet;
use std::path::PathBuf;

use mlua::prelude::*;
use omnitok::{Options, Tokenizer};
use omnitok_input::{Entry, Filter, Walk, cause, read_text};

/// What Lua calls `omnitok.FileCounts`.
#[derive(Default)]
pub struct FileCounts {
    /// Each file's path and count, and whether its encoding is a guess.
    files: Vec<(PathBuf, usize, bool)>,
    problems: Vec<String>,
    binary_count: usize,
}

/// Counts each file once, on this thread alone, so that the editor keeps a core.
pub fn count(
    tokenizer: &Tokenizer,
    paths: &[PathBuf],
    max_mib: u64,
    options: Options,
) -> FileCounts {
    let (filter, mut seen, mut result) = (Filter::default(), HashSet::new(), FileCounts::default());
    let entries = paths.iter().flat_map(|path| match path.is_dir() {
        true => Walk::new(path, &filter, true).collect(),
        false => vec![Entry::File(path.clone())],
    });
    for entry in entries {
        let (path, text) = match entry {
            Entry::File(path) if seen.insert(path.clone()) => {
                let text = read_text(&path, max_mib << 20);
                (path, text)
            }
            Entry::File(_) | Entry::Link => continue,
            Entry::Unreadable(path, error) => (path, Err(error)),
        };
        match text {
            Ok(None) => result.binary_count += 1,
            Ok(Some(file)) => match tokenizer.count(file.text[..].into(), options) {
                Ok(count) => result.files.push((path, count, file.is_guessed)),
                Err(error) => result.problems.push(format!("{}: {error}", path.display())),
            },
            Err(error) => result.problems.push(format!("{}: {}", path.display(), cause(&error))),
        }
    }
    result
}

impl IntoLua for FileCounts {
    fn into_lua(self, lua: &Lua) -> LuaResult<LuaValue> {
        let (counts, estimated) = (lua.create_table()?, lua.create_table()?);
        for (path, count, is_guessed) in self.files {
            if is_guessed {
                estimated.set(&*path, true)?;
            }
            counts.set(path, count)?;
        }
        let table = lua.create_table_from([("counts", counts), ("estimated", estimated)])?;
        table.set("problems", self.problems)?;
        table.set("binary_count", self.binary_count)?;
        Ok(LuaValue::Table(table))
    }
}
