//! Writes a chat through a Jinja template, with the variables and conventions of transformers.
//!
//! Messages come in OpenAI's shape, which many templates cannot read. As vLLM and llama.cpp do, we
//! convert them first. What a template takes is found by rendering small chats with it.

use std::collections::HashSet;

use omnitok_jinja::Value;
use once_cell::race::OnceBool;

use super::conversation::{
    Chat, field_mut, function_mut, is_truthy, items_mut, parts, reasoning, role, said, set,
    text_of, text_part,
};
use super::format::unless_refused;
use super::model::ChatModel;
use crate::error::{Error, Result, interrupt};
use crate::request::{Json, Style};

/// It ends in a space, which shows whether the template trims a message.
const CONTINUE_HERE: &str = "OMNITOK_CONTINUE_HERE ";
const PROBE: &str = "omnitok_probe";
/// A key of a part, which shows only if the template prints the part whole.
const PROBE_KEY: &str = "omnitok_probe_key";

/// The roles that are probed. Any other role is treated as `user`.
const ROLES: [&str; 5] = ["user", "system", "developer", "assistant", "tool"];

pub struct Template {
    compiled: omnitok_jinja::Template,
    /// The words in its source. They include every key of a message that it reads.
    words: HashSet<String>,
    /// The variables such as `bos_token`.
    tokens: Vec<(Value, Value)>,
    has_developer: bool,
    /// For each of [`ROLES`], whether it prints content given as text, and as a list of parts.
    shows: [[OnceBool; 2]; ROLES.len()],
    /// Whether it wants a call's arguments as JSON text, and not as an object.
    takes_json_text: OnceBool,
}

impl Template {
    pub fn new(model: &ChatModel, source: &str) -> Result<Self> {
        let tokens = model.info.named_tokens.iter();
        let tokens =
            tokens.filter_map(|(name, it)| Some(((&**name).into(), it.as_deref()?.into())));
        Ok(Self {
            compiled: omnitok_jinja::Template::new(source, &model.name)?,
            words: source
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .map(String::from)
                .collect(),
            tokens: tokens.collect(),
            has_developer: source.contains("'developer'") || source.contains("\"developer\""),
            shows: Default::default(),
            takes_json_text: OnceBool::new(),
        })
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.compiled.reads(variable)
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    pub fn render(&self, chat: &Chat) -> Result<String> {
        if !chat.is_on("continue_final_message") {
            return self.render_messages(chat, chat.messages.iter());
        }
        let refusal =
            |why: &str| Error::Argument(format!("the final message cannot be continued: {why}"));
        if chat.is_on("add_generation_prompt") {
            return Err(both_endings());
        }
        let (last, earlier) = chat.messages.split_last().ok_or_else(|| refusal("there is none"))?;
        let mut last = last.clone();
        let end = match field_mut(&mut last, "content") {
            Some(Json::Array(parts)) => parts.last_mut().and_then(|part| field_mut(part, "text")),
            content => content,
        };
        let Some(Json::String(end)) = end else { return Err(refusal("it does not end in text")) };
        end.push_str(CONTINUE_HERE);
        let text = self.render_messages(chat, earlier.iter().chain([&last]))?;
        let (kept, rest) = (text.rsplit_once(CONTINUE_HERE.trim_end()))
            .ok_or_else(|| refusal("the template leaves it out"))?;
        Ok(if rest.starts_with(' ') { kept } else { kept.trim_end() }.to_owned())
    }

    fn render_messages<'a>(
        &self,
        chat: &Chat,
        messages: impl Iterator<Item = &'a Json>,
    ) -> Result<String> {
        let pair = |name: &str, value: Value| (Value::from(name), value);
        let defaults = [pair("documents", ().into()), pair("add_generation_prompt", false.into())];
        let options = chat.variables.iter().filter(|(name, _)| name != "continue_final_message");
        let tools = chat.tools.as_ref().map_or(().into(), |it| it.iter().map(value).collect());
        let variables = (defaults.into_iter().chain(self.tokens.iter().cloned()))
            .chain(options.map(|(name, json)| pair(name, value(json))))
            .chain([pair("tools", tools), pair("messages", messages.map(value).collect())]);
        self.compiled.render(&Value::from_pairs(variables))
    }

    /// Converts each message to what the template takes.
    pub fn convert(&self, chat: &mut Chat) -> Result<()> {
        for message in &mut chat.messages {
            interrupt::check()?;
            if role(message) == "developer" && !self.has_developer {
                set(message, "role", "system".into());
            }
            self.convert_content(message)?;
            if let Some(reasoning) = reasoning(message).cloned() {
                // Templates read it under either name.
                if message.get("thinking").is_none() {
                    set(message, "thinking", reasoning.clone());
                }
                set(message, "reasoning_content", reasoning);
            }
            for call in items_mut(message, "tool_calls") {
                self.convert_arguments(function_mut(call))?;
            }
        }
        Ok(())
    }

    fn convert_content(&self, message: &mut Json) -> Result<()> {
        if message.get("content").is_none() {
            set(message, "content", "".into());
        }
        let shows = |as_parts| self.shows(role(message), as_parts);
        let content = match (message.text("content"), parts(message)) {
            (Some(text), _) if !shows(false)? && shows(true)? => vec![text_part(text)].into(),
            (_, Some([only])) if only.text("type") == Some("text") && shows(false)? => {
                only.text("text").into()
            }
            (_, Some(_)) if !shows(true)? => text_of(message)?.into_owned().into(),
            _ => return Ok(()),
        };
        set(message, "content", content);
        Ok(())
    }

    fn convert_arguments(&self, function: &mut Json) -> Result<()> {
        let arguments = match function.get("arguments").filter(|it| is_truthy(it)) {
            Some(Json::String(text)) => match Json::parse(text.as_bytes()) {
                // A model can write what is not JSON.
                Err(Error::Argument(_)) => return Ok(()),
                parsed => parsed?,
            },
            Some(data) => data.clone(),
            None => Json::object([]),
        };
        let as_text = || arguments.write(Style::Spaced).into();
        let converted = if self.takes_json_text()? { as_text() } else { arguments };
        set(function, "arguments", converted);
        Ok(())
    }

    /// Whether it prints the text of such a message, and not the list around that text.
    fn shows(&self, role: &str, as_parts: bool) -> Result<bool> {
        let index = ROLES.iter().position(|known| *known == role).unwrap_or(0);
        self.shows[index][usize::from(as_parts)].get_or_try_init(|| {
            // The rest of the chat must suit the template too, and only trying tells what does.
            for others_as_parts in [false, true] {
                for arguments in [Json::object([]), "{}".into()] {
                    let text = self.try_out(ROLES[index], as_parts, others_as_parts, arguments)?;
                    if text.to_lowercase().contains(PROBE) && !text.contains(PROBE_KEY) {
                        return Ok(true);
                    }
                }
            }
            Ok(false)
        })
    }

    fn takes_json_text(&self) -> Result<bool> {
        const KEY: &str = "omnitok_argument";
        let find = || -> Result<_> {
            let as_parts = !self.shows("user", false)?;
            let object = Json::object([(KEY, Json::from_i64(1))]);
            let as_text =
                self.try_out("tool", false, as_parts, object.write(Style::Spaced).into())?;
            let as_object = self.try_out("tool", false, as_parts, object)?;
            let takes_object =
                as_object.contains(KEY) && !as_object.contains(&format!("{{'{KEY}'"));
            Ok(!takes_object && as_text.contains(&format!("{{\"{KEY}\"")))
        };
        self.takes_json_text.get_or_try_init(find)
    }

    /// Renders the smallest chat that has a message of this role. Returns an empty text on failure.
    fn try_out(
        &self,
        role: &str,
        as_parts: bool,
        others_as_parts: bool,
        arguments: Json,
    ) -> Result<String> {
        let message = |speaker: &str, text: &str| {
            let mut part = text_part(PROBE);
            set(&mut part, PROBE_KEY, Json::from_i64(1));
            match (speaker == role, as_parts, others_as_parts) {
                (true, true, _) => said(speaker, vec![part]),
                (true, false, _) => said(speaker, PROBE),
                (false, _, true) => said(speaker, vec![text_part(text)]),
                (false, _, false) => said(speaker, text),
            }
        };
        let user = message("user", "a");
        let messages = match role {
            "user" => vec![user],
            "assistant" => vec![user, message(role, "")],
            "tool" => vec![
                user,
                calling(message("assistant", ""), arguments),
                answering(message(role, "")),
            ],
            _ => vec![message(role, ""), user],
        };
        let tools = (role == "tool").then(|| vec![probe_tool()]);
        let chat = Chat { messages, tools, ..Chat::default() };
        Ok(unless_refused(self.render(&chat))?.unwrap_or_default())
    }
}

pub fn both_endings() -> Error {
    Error::Argument("continue_final_message and add_generation_prompt exclude each other".into())
}

/// Mistral's formats take only ids of nine letters and digits.
const PROBE_CALL_ID: &str = "abcdefgh1";

/// A tool for chats that only try a format out.
pub fn probe_tool() -> Json {
    let tool = br#"{"type": "function", "function": {"name": "f", "description": "f", "parameters":
        {"type": "object", "properties": {"x": {"type": "string", "description": "x"}},
         "required": []}}}"#;
    Json::parse(tool).expect("it is JSON")
}

/// Adds to a reply a call of [`probe_tool`].
pub fn calling(mut reply: Json, arguments: Json) -> Json {
    let function = Json::object([("name", "f".into()), ("arguments", arguments)]);
    let fields =
        [("id", PROBE_CALL_ID.into()), ("type", "function".into()), ("function", function)];
    set(&mut reply, "tool_calls", vec![Json::object(fields)].into());
    reply
}

/// Makes a message the result of that call.
pub fn answering(mut result: Json) -> Json {
    set(&mut result, "tool_call_id", PROBE_CALL_ID.into());
    set(&mut result, "name", "f".into());
    result
}

fn value(json: &Json) -> Value {
    match json {
        Json::Null | Json::Foreign(_) => ().into(),
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => (number.as_i64().map(Value::from))
            .or(number.as_u64().map(Value::from))
            .unwrap_or_else(|| number.as_f64().unwrap_or_default().into()),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(value).collect(),
        Json::Object(fields) => {
            Value::from_pairs(fields.iter().map(|(key, json)| (key.as_str(), value(json))))
        }
    }
}
