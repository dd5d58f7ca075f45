//! What coding agents load in a folder, for `:Omnitok instructions`.

use std::path::PathBuf;

use mlua::prelude::*;
use omnitok::{LoadOptions, from_pretrained};
use omnitok_input::instructions::{self, Instructions, NamedModel, total};

use crate::job::Job;

/// Starts counting. The options are the names of an `agent` and of a `model`.
pub fn start(_: &Lua, (folder, options): (PathBuf, LuaTable)) -> LuaResult<Job> {
    let (agent, name): (Option<String>, Option<String>) =
        (options.get("agent")?, options.get("model")?);
    Ok(Job::spawn(move || {
        let load = |name| from_pretrained(name, &LoadOptions::default());
        let tokenizer = name.as_deref().map(load).transpose()?;
        let model = name.zip(tokenizer.as_ref()).map(|(name, it)| NamedModel::native(name, it));
        let agent = agent.as_deref().map(str::parse).transpose()?;
        let reports = instructions::count_instructions(&folder, agent, model.as_ref())?;
        Ok(reports.into_iter().map(Report).collect::<Vec<_>>())
    }))
}

struct Report(Instructions);

impl IntoLua for Report {
    fn into_lua(self, lua: &Lua) -> LuaResult<LuaValue> {
        let Instructions { agent, model, context_window, exact, always, on_demand, problems } =
            self.0;
        let names = [("agent", agent.name()), ("title", agent.title()), ("model", &model)];
        let report = lua.create_table_from(names)?;
        report.set("exact", exact)?;
        report.set("context_window", context_window)?;
        report.set("num_tokens", total(&always))?;
        report.set("on_demand_tokens", total(&on_demand))?;

        let (files, always_count) = (lua.create_table()?, always.len());
        for (index, file) in always.into_iter().chain(on_demand).enumerate() {
            let flags = [("always", index < always_count), ("exact", file.exact)];
            let table = lua.create_table_from(flags)?;
            table.set("path", file.path)?;
            table.set("num_tokens", file.num_tokens)?;
            table.set("note", Some(file.note).filter(|note| !note.is_empty()))?;
            files.push(table)?;
        }
        report.set("files", files)?;

        let list = lua.create_table()?;
        for problem in problems {
            let table = lua.create_table_from([("message", problem.message)])?;
            table.set("path", problem.path)?;
            table.set("line", problem.line)?;
            list.push(table)?;
        }
        report.set("problems", list)?;
        Ok(LuaValue::Table(report))
    }
}
