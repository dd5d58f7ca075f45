//! Reads a chat as training files and callers hold it: a list of messages, or a row that has one.

use std::borrow::Cow;

use super::conversation::{Chat, ensure_memory, said, set};
use super::{ChatOptions, ENDINGS};
use crate::error::{Error, Result};
use crate::request::Json;

static NO_MESSAGES: Json = Json::Array(Vec::new());

impl Chat {
    /// Reads a row. The caller's options override the row's own `chat_template_kwargs`.
    pub fn of_row(row: &Json, options: &ChatOptions) -> Result<Self> {
        let mut chat = Self::read(&*messages(row)?, tools(row)?.as_deref())?;
        let own = row.get("chat_template_kwargs").map_or(&[][..], Json::fields);
        chat.add_options(&ChatOptions { template_options: own, ..*options })?;
        chat.add_options(options)?;
        Ok(chat)
    }
}

/// Writes a row as the body of a request, for a provider's rules or a server to count.
pub fn request(row: &Json, options: &ChatOptions) -> Result<Json> {
    ensure_memory(1, [row])?;
    let tools = tools(row)?.map(Cow::into_owned);
    let mut body =
        Json::object([("messages", messages(row)?.into_owned()), ("tools", tools.into())]);
    let mut variables = Vec::new();
    for (name, value) in options.template_options.iter().filter(|it| it.1 != Json::Null) {
        match ENDINGS.contains(&&**name) {
            true => set(&mut body, name, value.clone()),
            false => variables.push((name.clone(), value.clone())),
        }
    }
    if !variables.is_empty() {
        set(&mut body, "chat_template_kwargs", Json::Object(variables));
    }
    Ok(body)
}

fn messages(row: &Json) -> Result<Cow<'_, Json>> {
    let list = match row {
        Json::Object(_) => row.get("messages").or(row.get("conversations")).unwrap_or(&NO_MESSAGES),
        list => list,
    };
    let is_sharegpt = |turn: &Json| turn.get("from").is_some() && turn.get("role").is_none();
    let system = row.get("system").filter(|it| it.as_str() != Some(""));
    if system.is_none() && !list.items().iter().any(is_sharegpt) {
        return Ok(Cow::Borrowed(list));
    }
    ensure_memory(1, [row])?;
    let turns = list.items().iter().enumerate().map(|(index, turn)| match is_sharegpt(turn) {
        true => from_sharegpt(turn, index),
        false => Ok(turn.clone()),
    });
    let all = system.map(|it| Ok(said("system", it.clone()))).into_iter().chain(turns);
    Ok(Cow::Owned(Json::Array(all.collect::<Result<_>>()?)))
}

/// A row's tools, which a data set may hold as JSON text.
fn tools(row: &Json) -> Result<Option<Cow<'_, Json>>> {
    Ok(match row.get("tools") {
        Some(Json::String(text)) if text.is_empty() => None,
        Some(Json::String(text)) => Some(Cow::Owned(json_in(text, "tools")?)),
        tools => tools.map(Cow::Borrowed),
    })
}

/// Converts a turn of ShareGPT, with the speakers that LLaMA-Factory adds for tools.
fn from_sharegpt(turn: &Json, index: usize) -> Result<Json> {
    let path = format!("messages[{index}]");
    let Some(text) = turn.text("value") else {
        return Err(Error::Argument(format!(
            "{path} has \"from\", and needs text as its \"value\""
        )));
    };
    let mut message = match turn.text("from").unwrap_or_default() {
        "system" => said("system", text),
        "human" | "user" => said("user", text),
        "gpt" | "assistant" | "model" => said("assistant", text),
        "observation" | "tool" => said("tool", text),
        "function_call" => {
            let functions = match json_in(text, &path)? {
                Json::Array(functions) => functions,
                function => vec![function],
            };
            let call = |it| Json::object([("type", "function".into()), ("function", it)]);
            let mut message = said("assistant", "");
            set(&mut message, "tool_calls", Json::Array(functions.into_iter().map(call).collect()));
            message
        }
        other => {
            return Err(Error::Argument(format!(
                "{path} is from {other:?}; use system, human, gpt, function_call or observation"
            )));
        }
    };
    if let Some(weight) = turn.get("weight") {
        set(&mut message, "weight", weight.clone());
    }
    Ok(message)
}

fn json_in(text: &str, path: &str) -> Result<Json> {
    Json::parse(text.as_bytes()).map_err(|error| match error {
        Error::Argument(_) => Error::Argument(format!("{path} is text that is not valid JSON")),
        other => other,
    })
}
