//! Prepares a chat for mistral-common, which assembles Mistral's prompts as ids.

use super::conversation::{Chat, calls, function, parts, set, text_of};
use crate::error::Result;
use crate::request::{Json, Style};

pub const OPTIONS: [&str; 3] = ["continue_final_message", "reasoning_effort", "tool_choice"];

/// The length of a call's id.
const ID_CHARS: usize = 9;

/// The arguments of mistral-common's `ChatCompletionRequest.from_openai`.
pub fn arguments(chat: &Chat) -> Result<Json> {
    let messages = chat.messages.iter().map(message).collect::<Result<Vec<_>>>()?;
    let tools = chat.tools.iter().flatten().map(|tool| Ok(wrapped(function(tool)?.0.clone())));
    let tools = Some(tools.collect::<Result<Vec<_>>>()?).filter(|tools| !tools.is_empty());
    let mut arguments = Json::object([("messages", messages.into()), ("tools", tools.into())]);
    for name in OPTIONS {
        chat.variable(name).into_iter().for_each(|value| set(&mut arguments, name, value.clone()));
    }
    Ok(arguments)
}

/// Copies a message with ids of Mistral's length, and with data and arguments as JSON text.
fn message(given: &Json) -> Result<Json> {
    let fields = given.fields().iter().filter(|(key, _)| key != "weight" && key != "tool_calls");
    let mut message = Json::Object(fields.cloned().collect());
    if given.get("content").is_some() && parts(given).is_none() {
        set(&mut message, "content", text_of(given)?.into_owned().into());
    }
    if let Some(id) = given.get("tool_call_id") {
        set(&mut message, "tool_call_id", shortened(id));
    }
    if !calls(given).is_empty() {
        let calls = calls(given).iter().map(call).collect::<Result<Vec<_>>>()?;
        set(&mut message, "tool_calls", calls.into());
    }
    Ok(message)
}

fn call(given: &Json) -> Result<Json> {
    let (function, name) = function(given)?;
    let arguments = function.get("arguments").map_or("{}".into(), |it| it.to_text(Style::Spaced));
    let mut call =
        wrapped(Json::object([("name", name.into()), ("arguments", (*arguments).into())]));
    if let Some(id) = given.get("id").filter(|id| id.as_str() != Some("")) {
        set(&mut call, "id", shortened(id));
    }
    Ok(call)
}

fn wrapped(function: Json) -> Json {
    Json::object([("type", "function".into()), ("function", function)])
}

fn shortened(id: &Json) -> Json {
    let id = id.to_text(Style::Compact);
    id[id.char_indices().nth_back(ID_CHARS - 1).map_or(0, |(start, _)| start)..].into()
}
