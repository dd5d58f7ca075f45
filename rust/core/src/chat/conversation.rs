//! A chat as checked data in the shape of Chat Completions. Every format starts from here.
//!
//! Messages that already have that shape keep all their keys, since a template may read any of
//! them. All others go through the reader of requests, which converts them or refuses them.

use std::borrow::Cow;

use super::ChatOptions;
use crate::error::{Error, Result, interrupt, memory};
use crate::request::{Json, Origin, Request, Style};
use crate::spec::ChatInfo;

pub const REASONING_KEYS: [&str; 3] = ["reasoning_content", "thinking", "reasoning"];
const RESULT_ROLES: [&str; 3] = ["tool", "function", "ipython"];
const TEXT_TYPES: [&str; 3] = ["text", "input_text", "output_text"];

/// The keys by which Anthropic, Gemini and Bedrock declare a tool.
const FOREIGN_TOOL_KEYS: [&str; 4] =
    ["input_schema", "function_declarations", "functionDeclarations", "toolSpec"];

/// About how many copies of a chat's text exist at once while its prompt is made.
const COPIES: usize = 8;

#[derive(Clone, Default)]
pub struct Chat {
    /// Each has a role and no null. Its content is text or a list of parts, or any data in a
    /// tool's result.
    pub messages: Vec<Json>,
    pub tools: Option<Vec<Json>>,
    /// The schema for the reply. It is in the prompt only if the format shows it to the model.
    pub response_format: Option<Json>,
    /// The template's variables. If two have the same name, the later one wins.
    pub variables: Vec<(String, Json)>,
    /// Where each message was in the caller's body. It is empty if no message has moved.
    pub origins: Vec<Origin>,
    /// How many messages at the start are the model's own.
    pub preset_count: usize,
}

impl Chat {
    /// Checks and converts a list of messages and a list of tools.
    pub fn read(messages: &Json, tools: Option<&Json>) -> Result<Self> {
        ensure_memory(COPIES, [messages].into_iter().chain(tools))?;
        let mut chat = match messages.items() {
            plain if !plain.is_empty() && plain.iter().all(is_plain) => Self::of_plain(messages)?,
            _ => {
                let body = Json::object([("messages", messages.clone())]);
                let (mut chat, _) = Self::converted(&Request::read(&body)?, false)?;
                for (message, origin) in chat.messages.iter_mut().zip(&chat.origins) {
                    let given = messages.items().get(origin.item);
                    if let Some(weight) = given.and_then(|it| it.get("weight")) {
                        set(message, "weight", weight.clone());
                    }
                }
                chat
            }
        };
        chat.tools = tools.map(read_tools).transpose()?;
        Ok(chat)
    }

    /// Converts a request of any shape. Also gives the paths of what `skip_unknown` left out.
    pub fn converted(request: &Request, skip_unknown: bool) -> Result<(Self, Vec<String>)> {
        let (body, origins, skipped) = request.as_chat(skip_unknown)?;
        ensure_memory(COPIES, [&body])?;
        let list = |key| body.get(key).map(|it| it.items().to_vec());
        let (messages, tools) = (list("messages").unwrap_or_default(), list("tools"));
        let response_format = body.get("response_format").cloned();
        Ok((Self { messages, tools, response_format, origins, ..Self::default() }, skipped))
    }

    fn of_plain(messages: &Json) -> Result<Self> {
        require_data(messages, "messages")?;
        let messages = messages.items().iter().map(|it| interrupt::check().map(|()| tidied(it)));
        Ok(Self { messages: messages.collect::<Result<_>>()?, ..Self::default() })
    }

    /// Takes the caller's options as variables.
    pub fn add_options(&mut self, options: &ChatOptions) -> Result<()> {
        for (name, value) in options.template_options.iter().filter(|it| it.0 != "chat_template") {
            require_data(value, name)?;
            self.variables.push((name.clone(), value.clone()));
        }
        Ok(())
    }

    /// Puts an Ollama model's preset messages before the chat's own, as Ollama does.
    pub fn add_presets(&mut self, info: &ChatInfo) {
        let has_system = self.messages.first().is_some_and(|first| role(first) == "system");
        let system = info.default_system.iter().filter(|_| !has_system).map(|it| ("system", it));
        let presets = system.chain(info.preset_messages.iter().map(|(role, it)| (&**role, it)));
        let presets: Vec<_> = presets.map(|(role, text)| said(role, text.as_str())).collect();
        self.preset_count = presets.len();
        self.messages.splice(..0, presets);
    }

    pub fn variable(&self, name: &str) -> Option<&Json> {
        self.variables.iter().rfind(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// Whether a variable is set, and true by Python's rules.
    pub fn is_on(&self, name: &str) -> bool {
        self.variable(name).is_some_and(is_truthy)
    }

    pub fn has_tools(&self) -> bool {
        self.tools.as_ref().is_some_and(|tools| !tools.is_empty())
    }

    /// The path of a message, or of one of its calls, in the caller's body.
    pub fn path(&self, index: usize, call: Option<usize>) -> String {
        let Some(index) = index.checked_sub(self.preset_count) else {
            return "the model's own message".into();
        };
        match (self.origins.get(index), call) {
            (Some(origin), Some(call)) => origin.call_paths[call].clone(),
            (Some(origin), None) => origin.path.clone(),
            (None, Some(call)) => format!("messages[{index}].tool_calls[{call}]"),
            (None, None) => format!("messages[{index}]"),
        }
    }

    /// Makes each message's content one text, with a line for each part.
    pub fn join_parts(&mut self) -> Result<()> {
        for message in &mut self.messages {
            let text = text_of(message)?.into_owned();
            set(message, "content", text.into());
        }
        Ok(())
    }
}

pub fn said(role: &str, content: impl Into<Json>) -> Json {
    Json::object([("role", role.into()), ("content", content.into())])
}

pub fn text_part(text: &str) -> Json {
    Json::object([("type", "text".into()), ("text", text.into())])
}

pub fn role(message: &Json) -> &str {
    message.text("role").unwrap_or_default()
}

pub fn is_reply(message: &Json) -> bool {
    role(message) == "assistant"
}

pub fn is_result(message: &Json) -> bool {
    RESULT_ROLES.contains(&role(message))
}

pub fn calls(message: &Json) -> &[Json] {
    message.get("tool_calls").map_or(&[], Json::items)
}

/// A message's reasoning, under any of its names.
pub fn reasoning(message: &Json) -> Option<&Json> {
    REASONING_KEYS.iter().find_map(|key| message.get(key))
}

/// A message's list of parts, unless its content is text or a function's own data.
pub fn parts(message: &Json) -> Option<&[Json]> {
    let Some(Json::Array(items)) = message.get("content") else { return None };
    let is_part = |item: &Json| item.as_str().is_some() || item.get("type").is_some();
    (!is_result(message) || items.iter().all(is_part)).then_some(items)
}

/// A message's content as one text, for a format that knows nothing else.
pub fn text_of(message: &Json) -> Result<Cow<'_, str>> {
    let Some(parts) = parts(message) else {
        return Ok(message.get("content").map(|it| it.to_text(Style::Spaced)).unwrap_or_default());
    };
    let texts = parts.iter().map(|it| it.text("text").filter(|_| it.text("type") == Some("text")));
    let texts: Option<Vec<_>> = texts.collect();
    texts.map(|texts| texts.join("\n").into()).ok_or_else(|| {
        Error::Unsupported(
            "this model's chat format has no thinking parts; move their text to reasoning_content"
                .into(),
        )
    })
}

/// The function of a tool or of a call, with or without OpenAI's wrapping, and its name.
pub fn function(record: &Json) -> Result<(&Json, &str)> {
    let function = record.get("function").unwrap_or(record);
    function.text("name").map(|name| (function, name)).ok_or_else(|| {
        let example = r#"{"type": "function", "function": {"name": ...}}"#;
        Error::Argument(format!("each tool and tool call needs a name: {example}"))
    })
}

pub fn function_mut(record: &mut Json) -> &mut Json {
    match record.get("function") {
        Some(Json::Object(_)) => field_mut(record, "function").expect("it was just found"),
        _ => record,
    }
}

pub fn field_mut<'a>(object: &'a mut Json, key: &str) -> Option<&'a mut Json> {
    let Json::Object(fields) = object else { return None };
    fields.iter_mut().rfind(|(name, _)| name == key).map(|(_, value)| value)
}

pub fn items_mut<'a>(object: &'a mut Json, key: &str) -> &'a mut [Json] {
    if let Some(Json::Array(items)) = field_mut(object, key) { items } else { &mut [] }
}

pub fn set(object: &mut Json, key: &str, value: Json) {
    if let Some(field) = field_mut(object, key) {
        *field = value;
    } else if let Json::Object(fields) = object {
        fields.push((key.to_owned(), value));
    }
}

pub fn is_truthy(value: &Json) -> bool {
    match value {
        Json::Null => false,
        Json::Bool(value) => *value,
        Json::Number(number) => number.as_f64() != Some(0.0),
        Json::String(text) => !text.is_empty(),
        Json::Array(_) | Json::Object(_) => value.items().len() + value.fields().len() > 0,
        Json::Foreign(_) => true,
    }
}

/// Whether a message is sound, in the shape of Chat Completions, and holds nothing but text.
pub fn is_plain(message: &Json) -> bool {
    let is_plain_part = |part: &Json| match part.text("type") {
        Some(kind) => {
            kind == "thinking" || TEXT_TYPES.contains(&kind) && part.text("text").is_some()
        }
        None => part.as_str().is_some(),
    };
    let has_plain_content = match parts(message) {
        Some(parts) => parts.iter().all(is_plain_part),
        None => is_result(message) || message.get("content").is_none_or(|it| it.as_str().is_some()),
    };
    has_plain_content
        && message.text("role").is_some()
        && !["parts", "images", "audio"].iter().any(|key| message.get(key).is_some_and(is_truthy))
        && message.get("tool_calls").is_none_or(is_list_of_objects)
}

fn is_list_of_objects(list: &Json) -> bool {
    matches!(list, Json::Array(items) if items.iter().all(|it| matches!(it, Json::Object(_))))
}

/// Copies a plain message without its nulls, with OpenAI's name for its role and for its parts.
fn tidied(given: &Json) -> Json {
    let fields = given.fields().iter().filter(|(_, value)| *value != Json::Null);
    let mut message = Json::Object(fields.cloned().collect());
    match role(given) {
        "model" | "gpt" => set(&mut message, "role", "assistant".into()),
        "human" => set(&mut message, "role", "user".into()),
        _ => {}
    }
    if parts(given).is_some() {
        for part in items_mut(&mut message, "content") {
            match part.as_str() {
                Some(text) => *part = text_part(text),
                None if part.text("type") == Some("thinking") => {}
                None => set(part, "type", "text".into()),
            }
        }
    }
    message
}

fn read_tools(tools: &Json) -> Result<Vec<Json>> {
    let is_foreign = |tool: &Json| FOREIGN_TOOL_KEYS.iter().any(|key| tool.get(key).is_some());
    if is_list_of_objects(tools) && !tools.items().iter().any(is_foreign) {
        require_data(tools, "tools")?;
        return Ok(tools.items().iter().map(without_padding).collect());
    }
    let messages = vec![said("user", "")];
    let body = Json::object([("messages", messages.into()), ("tools", tools.clone())]);
    let (chat, _) = Chat::converted(&Request::read(&body)?, false)?;
    Ok(chat.tools.unwrap_or_default().iter().map(without_padding).collect())
}

/// Copies a tool without the nulls that Arrow and SDKs put in place of the keys that it lacks.
fn without_padding(json: &Json) -> Json {
    /// The keywords whose values are data, in which a null means something.
    const LITERAL_KEYS: [&str; 4] = ["default", "const", "enum", "examples"];
    let field = |(key, value): &(String, Json)| match value {
        _ if LITERAL_KEYS[..2].contains(&&**key) => Some((key.clone(), value.clone())),
        Json::Null => None,
        _ if LITERAL_KEYS.contains(&&**key) => Some((key.clone(), value.clone())),
        _ => Some((key.clone(), without_padding(value))),
    };
    match json {
        Json::Object(fields) => Json::Object(fields.iter().filter_map(field).collect()),
        Json::Array(items) => Json::Array(items.iter().map(without_padding).collect()),
        other => other.clone(),
    }
}

/// Fails if some of `json`, which lies at `path`, is a value that JSON cannot hold.
pub fn require_data(json: &Json, path: &str) -> Result<()> {
    match json.find_path(&mut |it| matches!(it, Json::Foreign(_))) {
        Some((steps, Json::Foreign(name))) => Err(Error::Type(format!(
            "{path}{steps} is a value of type {name}, which cannot be counted; give text, or data \
             that JSON can hold"
        ))),
        _ => Ok(()),
    }
}

/// Fails unless there is enough memory for `copies` copies of these values.
pub fn ensure_memory<'a>(copies: usize, values: impl IntoIterator<Item = &'a Json>) -> Result<()> {
    memory::ensure(copies * values.into_iter().map(byte_count).sum::<usize>(), "the chat")
}

/// About how much memory a copy of `json` takes.
fn byte_count(json: &Json) -> usize {
    let fields = json.fields().iter().map(|(key, value)| key.len() + byte_count(value));
    let inner: usize = fields.chain(json.items().iter().map(byte_count)).sum();
    size_of::<Json>() + json.as_str().map_or(0, str::len) + inner
}
