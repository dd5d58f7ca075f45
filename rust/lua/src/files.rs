//! Counting the files in and under some paths, for `:Omnitok files`.

use std::path::PathBuf;

use mlua::prelude::*;
use omnitok::{Options, Result, Tokenizer};
use omnitok_input::{CountOptions, FileCount, Filter, Model, ReadOptions, Selector, count_files};

/// What Lua calls `omnitok.FileCounts`.
pub struct FileCounts {
    files: Vec<(PathBuf, Result<Option<FileCount>>)>,
    problems: Vec<(PathBuf, String)>,
}

/// Counts each file once.
pub fn count(
    tokenizer: &Tokenizer,
    paths: &[PathBuf],
    max_mib: u64,
    options: Options,
) -> Result<FileCounts> {
    let selector = Selector { filter: Filter::default(), use_ignore_files: true };
    let selection = selector.select(paths, true)?;
    let reading = &ReadOptions { max_bytes: Some(max_mib << 20), ..ReadOptions::default() };
    let models = [Model::Native(tokenizer, options)];
    let options = CountOptions { reading, uses_all_cores: false };
    let counts = count_files(&selection.inputs, &models, &options, |_| Ok(()))?;
    let files = selection.inputs.into_iter().map(|input| input.path).zip(counts).collect();
    Ok(FileCounts { files, problems: selection.problems })
}

impl IntoLua for FileCounts {
    fn into_lua(mut self, lua: &Lua) -> LuaResult<LuaValue> {
        let (counts, estimated, mut binary_count) = (lua.create_table()?, lua.create_table()?, 0);
        for (path, count) in self.files {
            match count {
                Ok(Some(count)) => {
                    estimated.set(&*path, count.is_guessed.then_some(true))?;
                    counts.set(path, count.num_tokens[0])?;
                }
                Ok(None) => binary_count += 1,
                Err(error) => self.problems.push((path, error.to_string())),
            }
        }
        let problems = self.problems.iter().map(|(path, why)| format!("{}: {why}", path.display()));
        let table = lua.create_table_from([("counts", counts), ("estimated", estimated)])?;
        table.set("problems", lua.create_sequence_from(problems)?)?;
        table.set("binary_count", binary_count)?;
        Ok(LuaValue::Table(table))
    }
}
