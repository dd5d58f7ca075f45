//! Reads a body of any shape into the one form.
//!
//! Whatever would reach the model is either read or recorded as skipped. Other keys are settings.
//! The shapes' words hardly overlap, so a message or a tool in one API's words is read in any body.

mod content;
mod gemini;
mod node;
mod shape;
mod tools;

use std::collections::HashMap;

use node::Node;

use super::form::{Block, Content, Detail, Message, Request, Role, Shape, Skipped, ToolResult};
use super::json::Json;
use crate::error::{Error, Result, interrupt};

/// Keys that add to the prompt what only the provider knows.
const HELD_BY_PROVIDER: [(&str, &str); 8] = [
    ("previous_response_id", "a conversation that the provider keeps"),
    ("conversation", "a conversation that the provider keeps"),
    ("prompt", "a prompt that the provider keeps"),
    ("cached_content", "content that the provider keeps"),
    ("container", "a container on the provider's side"),
    ("chat_template", "a template for the server to run"),
    ("mcp_servers", "a server-side tool"),
    ("web_search_options", "a server-side tool"),
];

impl<'a> Request<'a> {
    /// Recognises the body's shape, and reads it.
    pub fn read(body: &'a Json) -> Result<Self> {
        let body = Node { json: body, path: String::new() }.into_object()?;
        let mut reader = Reader::default();
        reader.request.shape = shape::recognize(&body)?;
        // Google's SDK takes as `config` what its HTTP API has at the top, and in a field there.
        let configs = [body.object("config")?, body.object("generation_config")?];
        for settings in std::iter::once(&body).chain(configs.iter().flatten()) {
            reader.settings(settings)?;
        }
        reader.history(&body)?;
        let mut request = reader.request;
        if request.messages.is_empty() && request.skipped.is_empty() {
            let key = request.shape.history_key();
            return Err(body.invalid(&format!("has no message: {key} is empty")));
        }
        pair_results(&mut request.messages);
        request.is_mixed = shape::is_mixed(&body, request.shape);
        Ok(request)
    }
}

#[derive(Default)]
struct Reader<'a> {
    request: Request<'a>,
    /// The detail of an image that states none.
    detail: Detail,
}

impl<'a> Reader<'a> {
    fn skip(&mut self, node: &Node, what: impl Into<String>) {
        self.request.skipped.push(Skipped { path: node.path.clone(), what: what.into() });
    }

    /// Reads all but the conversation.
    fn settings(&mut self, node: &Node<'a>) -> Result<()> {
        for (key, what) in HELD_BY_PROVIDER {
            let is_empty = |it: &Node| matches!(it.json, Json::Array(items) if items.is_empty());
            if let Some(held) = node.get(key).filter(|it| !is_empty(it)) {
                self.skip(&held, what);
            }
        }
        if let Some(resolution) = node.text("media_resolution")? {
            self.detail = content::detail(resolution);
        }
        for key in ["system", "instructions", "system_instruction"] {
            let Some(system) = node.get(key) else { continue };
            let mut blocks = Vec::new();
            match system.get("parts") {
                Some(parts) => self.content(parts, &mut blocks)?,
                None => self.content(system.clone(), &mut blocks)?,
            }
            // An empty one is as good as none.
            if blocks.iter().any(|block| !matches!(block.content, Content::Text(""))) {
                let (role, path) = (Role::System, system.path);
                let message =
                    Message { role, role_name: "system", name: None, path, items: 0..0, blocks };
                self.request.messages.push(message);
            }
        }
        self.tools(node)?;
        self.output(node)?;

        let settings = &mut self.request.settings;
        let field = |outer, inner| node.json.get(outer).and_then(|it| it.get(inner));
        let is = |outer, inner, value| field(outer, inner).and_then(Json::as_str) == Some(value);
        settings.extended_thinking |= is("thinking", "type", "enabled");
        settings.pro_mode |= is("reasoning", "mode", "pro");
        settings.no_generation_prompt |=
            node.json.get("add_generation_prompt") == Some(&Json::Bool(false));
        settings.task_budget |= field("output_config", "task_budget").is_some();
        Ok(())
    }

    fn history(&mut self, body: &Node<'a>) -> Result<()> {
        let shape = self.request.shape;
        let keys = [Shape::Chat, Shape::Responses, Shape::Gemini].map(Shape::history_key);
        let others = keys.into_iter().filter(|&key| key != shape.history_key());
        for other in others.filter_map(|key| body.get(key)) {
            self.skip(&other, format!("a second conversation, beside {}", shape.history_key()));
        }
        let Some(history) = body.get(shape.history_key()) else { return Ok(()) };
        let is_list = matches!(history.json, Json::Array(_));
        let items = match (shape, history.json) {
            (Shape::Gemini, _) | (Shape::Responses, Json::String(_)) => history.one_or_more(),
            _ => history.items()?,
        };
        self.request.messages.reserve(items.len());
        let mut follows_bare_part = false;
        for (index, item) in items.into_iter().enumerate() {
            interrupt::check()?;
            // Google's SDK makes one content of a run of strings and parts.
            let is_bare_part = match shape {
                Shape::Gemini => !item.has("parts") && !item.has("role"),
                _ => !is_list,
            };
            let mut message = if is_bare_part { self.bare_part(item) } else { self.item(item) }?;
            message.items = index..index + 1;
            match self.request.messages.last_mut() {
                Some(last)
                    if last.role == message.role
                        && (is_bare_part && follows_bare_part
                            || shape != Shape::Gemini && continues(last, &message)) =>
                {
                    last.items.end = index + 1;
                    last.blocks.append(&mut message.blocks);
                }
                _ => self.request.messages.push(message),
            }
            follows_bare_part = is_bare_part;
        }
        Ok(())
    }

    fn bare_part(&mut self, part: Node<'a>) -> Result<Message<'a>> {
        let mut message = match part.has("function_call") {
            true => new_message(&part, Role::Assistant, "model"),
            false => new_message(&part, Role::User, "user"),
        };
        self.content(part, &mut message.blocks)?;
        Ok(message)
    }

    /// Reads a message, or one of the other items of Responses.
    fn item(&mut self, item: Node<'a>) -> Result<Message<'a>> {
        let item = item.into_object()?;
        let mut message = new_message(&item, Role::Assistant, "assistant");
        let mut add = |path, content| message.blocks.push(Block { path, content });
        match item.text("type")?.filter(|_| self.request.shape == Shape::Responses) {
            None | Some("message") => return self.message(item),
            Some("function_call") => {
                let mut call = content::call(&item, item.text("call_id")?, "arguments")?;
                call.is_stored = item.has("id");
                add(item.path, Content::Call(call));
            }
            Some("function_call_output") => {
                let result = self.result(item.text("call_id")?, "", item.get("output"))?;
                add(item.path, Content::Result(result));
                (message.role, message.role_name) = (Role::User, "tool");
            }
            Some("reasoning") => {
                for part in [item.list("summary")?, item.list("content")?].concat() {
                    add(part.path.clone(), Content::Thinking(part.required_text("text")?));
                }
                match item.text("encrypted_content")? {
                    Some(text) => add(item.path, Content::Encrypted { char_count: text.len() }),
                    None => add(item.path, Content::Thinking("")),
                }
            }
            Some(other) => {
                self.skip(&item, format!("an item of type {other:?}"));
                add(item.path, Content::Thinking(""));
            }
        }
        Ok(message)
    }

    fn message(&mut self, item: Node<'a>) -> Result<Message<'a>> {
        let role_name = match item.text("role")? {
            None if item.has("parts") => "user",
            _ => item.required_text("role")?,
        };
        let role = match role_name {
            "system" | "developer" => Role::System,
            "assistant" | "model" => Role::Assistant,
            _ => Role::User,
        };
        let mut message = new_message(&item, role, role_name);
        let (name, blocks) = (item.text("name")?, &mut message.blocks);
        if matches!(role_name, "tool" | "function") && !item.has("parts") {
            let (id, name) = (item.text("tool_call_id")?, name.unwrap_or_default());
            let result = self.result(id, name, item.get("content"))?;
            blocks.push(Block { path: item.path, content: Content::Result(result) });
            return Ok(message);
        }
        message.name = name;

        let reasoning = item.any(&["reasoning_content", "reasoning", "thinking"]);
        if let Some((Some(text), path)) = reasoning.map(|node| (node.json.as_str(), node.path)) {
            blocks.push(Block { path, content: Content::Thinking(text) });
        }
        if let Some(Json::String(text)) = item.json.get("content") {
            blocks.push(Block { path: item.path.clone(), content: Content::Text(text) });
        } else if let Some(content) = item.get("content") {
            if !matches!(content.json, Json::Array(_)) {
                return Err(content.wrong_type("a string or a list of parts"));
            }
            self.content(content, blocks)?;
        }
        for more in ["parts", "refusal", "thinking_blocks"].iter().filter_map(|key| item.get(key)) {
            self.content(more, blocks)?;
        }
        for node in item.list("tool_calls")?.into_iter().chain(item.get("function_call")) {
            let node = node.into_object()?;
            if let Some(kind) = node.text("type")?.filter(|&kind| kind != "function") {
                self.skip(&node, format!("a call of type {kind:?}"));
                continue;
            }
            let function = node.object("function")?;
            let function = function.as_ref().unwrap_or(&node);
            let call = content::call(function, node.text("id")?, "arguments")?;
            blocks.push(Block { path: node.path, content: Content::Call(call) });
        }
        for (key, what) in [("audio", "audio"), ("images", "a list of images beside the content")] {
            if let Some(media) = item.get(key).filter(|it| *it.json != Json::Array(Vec::new())) {
                self.skip(&media, what);
            }
        }
        if blocks.is_empty() && !item.has("content") && !item.has("parts") {
            // Its text is under some other key, or it has none.
            let known =
                ["role", "name", "type", "id", "audio", "images", "tool_calls", "annotations"];
            if let Some((_, node)) = item.fields().find(|(key, _)| !known.contains(key)) {
                self.skip(&node, "an unknown field of a message without content");
            }
        }
        Ok(message)
    }

    fn result(
        &mut self,
        id: Option<&'a str>,
        name: &'a str,
        content: Option<Node<'a>>,
    ) -> Result<ToolResult<'a>> {
        let mut blocks = Vec::new();
        match content {
            Some(data) if is_data(data.json) => {
                blocks.push(Block { content: Content::Data(data.data()?), path: data.path });
            }
            Some(content) => self.result_parts(content, &mut blocks)?,
            None => {}
        }
        Ok(ToolResult { id, name, call_message: None, is_parallel: false, blocks })
    }

    /// Reads the text and the files of a result, which can hold nothing else.
    fn result_parts(&mut self, parts: Node<'a>, blocks: &mut Vec<Block<'a>>) -> Result<()> {
        self.content(parts, blocks)?;
        let is_file =
            |it: &Block| matches!(it.content, Content::Image(_) | Content::Document { .. });
        match blocks.iter().find(|block| !block.is_text() && !is_file(block)) {
            Some(Block { path, .. }) => Err(Error::Argument(format!(
                "{path} is in a tool's result, which can hold only text, images and documents"
            ))),
            None => Ok(()),
        }
    }
}

/// Whether a result is what a function returned, and not text or a list of parts.
fn is_data(result: &Json) -> bool {
    match result {
        Json::String(_) => false,
        Json::Array(items) => {
            items.iter().any(|it| it.as_str().is_none() && it.get("type").is_none())
        }
        _ => true,
    }
}

fn new_message<'a>(node: &Node, role: Role, role_name: &'a str) -> Message<'a> {
    let path = node.path.clone();
    Message { role, role_name, name: None, path, items: 0..0, blocks: Vec::new() }
}

/// Whether two items of one role are one message in the APIs that have blocks.
fn continues(last: &Message, next: &Message) -> bool {
    let ends = (last.blocks.last(), next.blocks.first());
    let (Some(end), Some(start)) = ends else { return false };
    match (&end.content, &start.content) {
        (Content::Result(_), Content::Result(_)) | (_, Content::Call(_)) => true,
        (end, _) => matches!(end, Content::Thinking(_) | Content::Encrypted { .. }),
    }
}

/// Gives each result its call: the latest with its id, or else with its name.
fn pair_results(messages: &mut [Message]) {
    let (mut by_id, mut by_name) = (HashMap::new(), HashMap::new());
    for (index, message) in messages.iter_mut().enumerate() {
        let is_parallel = message.calls().nth(1).is_some();
        for block in &mut message.blocks {
            match &mut block.content {
                Content::Call(call) => {
                    by_id.extend(call.id.map(|id| (id, (index, call.name, is_parallel))));
                    by_name.insert(call.name, (index, call.name, is_parallel));
                }
                Content::Result(result) => {
                    let call = result.id.and_then(|id| by_id.get(id));
                    if let Some(&(index, name, is_parallel)) =
                        call.or_else(|| by_name.get(result.name))
                    {
                        (result.call_message, result.name) = (Some(index), name);
                        result.is_parallel = is_parallel;
                    }
                }
                _ => {}
            }
        }
    }
}
