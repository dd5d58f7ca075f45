//! Reads a body of any shape into the one form.
//!
//! Every key, block and item is read, is a known setting, or is recorded as skipped. The shapes
//! share few field names, so a message or a tool from one API can be read in any body.

mod content;
mod converse;
mod gemini;
mod node;
mod responses;
mod settings;
mod shape;
#[cfg(test)]
mod tests;
mod tools;

use std::collections::HashMap;

use node::Node;

use super::form::{Block, Cause, Content, Detail, Message, Request, Role, Shape, Skipped};
use super::form::{Special, ToolResult};
use super::json::Json;
use crate::error::{Error, Result, interrupt, memory};

/// The most memory that the form takes for one value of a body, with its path.
const BYTES_PER_VALUE: usize = 512;

/// The fields of a message that are read, or that the model does not see.
const MESSAGE_FIELDS: &str = "role content name parts tool_calls tool_call_id function_call refusal \
    reasoning_content reasoning thinking thinking_blocks reasoning_details audio images clear_at \
    type id status phase annotations output_config weight parsed provider_specific_fields";

/// Fields that any message, part or tool may have, and that only steer the provider's cache.
const CACHE_FIELDS: &str = "cache_control prompt_cache_breakpoint";

impl<'a> Request<'a> {
    /// Recognises the body's shape, and reads it.
    pub fn read(body: &'a Json) -> Result<Self> {
        memory::ensure(body.value_count() * BYTES_PER_VALUE, "the request")?;
        let body = Node { json: body, path: String::new() }.into_object()?;
        let mut reader = Reader::default();
        reader.request.shape = shape::recognize(&body)?;
        reader.request.settings.is_embedding =
            reader.request.shape == Shape::Responses && shape::is_embedding(&body);
        reader.settings(&body)?;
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
    /// Records content that only the provider can count.
    fn skip(&mut self, node: &Node, what: impl Into<String>) {
        self.request.skipped.push(Skipped::new(&node.path, what));
    }

    /// Records something that a provider's rules can count, and a chat template cannot.
    fn leave_to_rules(&mut self, node: &Node, what: impl Into<String>) {
        let skipped = Skipped { cause: Cause::NeedsRules, ..Skipped::new(&node.path, what) };
        self.request.skipped.push(skipped);
    }

    fn special(&mut self, node: &Node, special: Special<'a>) -> Content<'a> {
        self.leave_to_rules(node, special.description());
        Content::Special(special)
    }

    /// Records each field that could hold content and is not among the words of `known`.
    fn check_fields(&mut self, node: &Node, known: &str) {
        self.check_keys(node, &[known, CACHE_FIELDS], Cause::UnknownField);
    }

    fn check_keys(&mut self, node: &Node, known: &[&str], cause: Cause) {
        for (name, value) in node.json.fields() {
            let mut keys = known.iter().flat_map(|list| list.split_ascii_whitespace());
            if could_hold_content(value) && !keys.any(|key| node::spells(name, key)) {
                let path = node.field(name, value).path;
                self.request.skipped.push(Skipped { path, what: "an unknown key".into(), cause });
            }
        }
    }

    fn history(&mut self, body: &Node<'a>) -> Result<()> {
        let shape = self.request.shape;
        let keys = [Shape::Chat, Shape::Responses, Shape::Gemini].map(Shape::history_key);
        let others = keys.into_iter().filter(|&key| key != shape.history_key());
        for other in others.filter_map(|key| body.get(key)) {
            self.skip(&other, format!("a second conversation, beside {}", shape.history_key()));
        }
        let Some(history) = body.get(shape.history_key()) else { return Ok(()) };
        if self.request.settings.is_embedding {
            return self.embedding_inputs(history);
        }
        let is_list = matches!(history.json, Json::Array(_));
        let items = match (shape, history.json) {
            (Shape::Gemini, _) | (Shape::Responses, Json::String(_)) => history.one_or_more(),
            // Gemini's Interactions take one part as their `input`.
            (Shape::Responses, part) if part.text("type") == Some("text") => vec![history],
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

    /// Reads the texts, or the lists of ids, of a request for embeddings.
    fn embedding_inputs(&mut self, input: Node<'a>) -> Result<()> {
        let is_ids = |json: &Json| {
            !json.items().is_empty() && json.items().iter().all(|it| matches!(it, Json::Number(_)))
        };
        let inputs = if is_ids(input.json) { vec![input] } else { input.one_or_more() };
        // They are all one message, since trimming must not drop any of them.
        let Some(first) = inputs.first() else { return Ok(()) };
        let mut message =
            Message { items: 0..inputs.len(), ..new_message(first, Role::User, "input") };
        for input in inputs {
            let content = match input.json {
                Json::String(text) => Content::Text(text),
                ids if is_ids(ids) => self.special(&input, Special::Ids(ids.items().len())),
                _ => return Err(input.wrong_type("a string or a list of token ids")),
            };
            message.blocks.push(Block { path: input.path, content });
        }
        self.request.messages.push(message);
        Ok(())
    }

    /// Reads a message, or one of the other items of Responses.
    fn item(&mut self, item: Node<'a>) -> Result<Message<'a>> {
        let item = item.into_object()?;
        match item.text("type")?.filter(|_| self.request.shape == Shape::Responses) {
            None | Some("message") => self.message(item),
            Some(kind) => self.responses_item(item, kind),
        }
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
        self.check_fields(&item, MESSAGE_FIELDS);
        if item.text("clear_at")? == Some("next_user_message") {
            self.leave_to_rules(&item.required("clear_at")?, "a limit on how long a message stays");
            message.is_temporary = true;
        }
        let (name, blocks) = (item.text("name")?, &mut message.blocks);
        if matches!(role_name, "tool" | "function") && !item.has("parts") {
            let (id, name) = (item.text("tool_call_id")?, name.unwrap_or_default());
            let result = self.result(id, name, item.get("content"))?;
            blocks.push(Block { path: item.path, content: Content::Result(result) });
            return Ok(message);
        }
        message.name = name;

        // Gateways repeat the text of `thinking_blocks` in `reasoning_content`.
        let has_blocks = item.get("thinking_blocks").is_some_and(|it| could_hold_content(it.json));
        let reasoning = item.any(&["reasoning_content", "reasoning", "thinking"]);
        if let Some(node) = reasoning.filter(|it| !has_blocks && could_hold_content(it.json)) {
            match node.json.as_str() {
                Some(text) => {
                    blocks.push(Block { path: node.path, content: Content::Thinking(text) })
                }
                None => self.skip(&node, "thinking that is not text"),
            }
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
            self.chat_call(node.into_object()?, blocks)?;
        }
        for (key, what) in [
            ("audio", "audio"),
            ("images", "a list of images beside the content"),
            ("reasoning_details", "a gateway's record of reasoning"),
        ] {
            if let Some(field) = item.get(key).filter(|it| could_hold_content(it.json)) {
                self.skip(&field, what);
            }
        }
        Ok(message)
    }

    /// Reads one of the `tool_calls` of Chat Completions.
    fn chat_call(&mut self, node: Node<'a>, blocks: &mut Vec<Block<'a>>) -> Result<()> {
        let (inner, arguments_key) = match node.text("type")? {
            None | Some("function") => (node.object("function")?, "arguments"),
            Some("custom") => (node.object("custom")?, "input"),
            Some(kind) => {
                self.skip(&node, format!("a call of type {kind:?}"));
                return Ok(());
            }
        };
        let known = "id type function custom name arguments extra_content provider_specific_fields";
        self.check_fields(&node, known);
        if let Some(inner) = &inner {
            self.check_fields(inner, "name arguments input parsed_arguments");
        }
        // Gemini's own endpoint for Chat Completions keeps a thought signature here.
        if let Some(google) = node.get("extra_content").and_then(|it| it.get("google")) {
            self.thought_signature(&google, blocks)?;
        }
        let mut call =
            content::call(inner.as_ref().unwrap_or(&node), node.text("id")?, arguments_key)?;
        call.is_custom = arguments_key == "input";
        blocks.push(Block { path: node.path, content: Content::Call(call) });
        Ok(())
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
        Ok(ToolResult { id, name, call_message: None, is_parallel: false, is_error: false, blocks })
    }

    /// Reads the text and the files of a result, which can hold nothing else.
    fn result_parts(&mut self, parts: Node<'a>, blocks: &mut Vec<Block<'a>>) -> Result<()> {
        self.content(parts, blocks)?;
        let is_file = |it: &Block| {
            matches!(it.content, Content::Image(_) | Content::Document { .. } | Content::Special(_))
        };
        match blocks.iter().find(|block| !block.is_text() && !is_file(block)) {
            Some(Block { path, .. }) => Err(Error::Argument(format!(
                "{path} is in a tool's result, which can hold only text, images and documents"
            ))),
            None => Ok(()),
        }
    }
}

/// Whether a value could be text for the model. A number, a flag or an empty value cannot.
fn could_hold_content(value: &Json) -> bool {
    match value {
        Json::Null | Json::Bool(_) | Json::Number(_) => false,
        Json::String(text) => !text.is_empty(),
        Json::Array(items) => !items.is_empty(),
        Json::Object(fields) => !fields.is_empty(),
        Json::Foreign(_) => true,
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
    let blocks = Vec::with_capacity(1);
    Message { role, role_name, name: None, path, items: 0..0, blocks, is_temporary: false }
}

/// Whether two items of one role are one message in the APIs that have blocks.
fn continues(last: &Message, next: &Message) -> bool {
    let ends = (last.blocks.last(), next.blocks.first());
    let (Some(end), Some(start)) = ends else { return false };
    match (&end.content, &start.content) {
        (Content::Result(_), Content::Result(_)) | (_, Content::Call(_)) => true,
        (end, _) => matches!(
            end,
            Content::Thinking(_) | Content::Signature { .. } | Content::Encrypted { .. }
        ),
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
