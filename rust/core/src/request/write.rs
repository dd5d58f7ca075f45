//! Writes a request in any shape, as a gateway would, for a chat template or a server to count.
//!
//! Thinking is signed or encrypted for one provider, and no other takes it. So it is left out,
//! except in Chat Completions, where open models take it as text.

use super::form::{
    self, Block, Call, Content, Detail, Image, Message, Request, Role, Shape, Skipped,
};
use super::form::{Cause, Tool, ToolChoice, ToolResult};
use super::json::{Json, Style};
use crate::error::Result;

/// A request in the shape that was asked for.
pub struct Written {
    /// `None` if the body is in that shape already.
    pub body: Option<Json>,
    /// The paths of what was left out.
    pub skipped: Vec<String>,
}

impl Request<'_> {
    /// Writes the request for a server's API. A server counts what we cannot, so only unknown
    /// settings are skipped, unless the body has to be converted.
    pub fn for_server(&self, shape: Shape, skip_unknown: bool) -> Result<Written> {
        let goes_whole = self.shape == shape && !self.is_mixed;
        let is_unsent = |it: &&Skipped| !goes_whole || it.cause == Cause::UnknownSetting;
        let mut unsent = Vec::from_iter(self.skipped.iter().filter(is_unsent).cloned());
        // Only the servers of open models have a template, and they take Chat Completions' shape.
        if shape != Shape::Chat {
            unsent.extend(self.settings.skipped_documents());
        }
        let skipped = form::skipped_paths(&unsent, skip_unknown)?;
        let body = (!goes_whole).then(|| Writer { shape, takes_images: true }.body(self));
        Ok(Written { body, skipped })
    }

    /// Whether a chat template can take the body's own messages and tools.
    pub(crate) fn is_plain_chat(&self) -> bool {
        let is_file =
            |it: &Block| matches!(it.content, Content::Image(_) | Content::Document { .. });
        self.shape == Shape::Chat
            && !self.is_mixed
            && self.skipped.iter().all(|it| it.cause == Cause::UnknownField)
            && !self.blocks().any(is_file)
    }

    /// Refuses or lists the unknown keys in a plain chat's messages, except those that its format
    /// reads. A tool goes to the format whole.
    pub(crate) fn unread_keys(
        &self,
        is_read: impl Fn(&str) -> bool,
        skip_unknown: bool,
    ) -> Result<Vec<String>> {
        let is_unread = |it: &&Skipped| {
            !it.path.starts_with("tools") && !it.path.rsplit('.').next().is_some_and(&is_read)
        };
        form::skipped_paths(
            &Vec::from_iter(self.skipped.iter().filter(is_unread).cloned()),
            skip_unknown,
        )
    }

    /// Writes the request for a chat template: in Chat Completions' shape, and without images,
    /// whose tokens only the model's own processor knows. It returns the body, the origin of each
    /// message in it, and the paths of what was left out.
    pub(crate) fn as_chat(&self, skip_unknown: bool) -> Result<(Json, Vec<Origin>, Vec<String>)> {
        let mut skipped = self.skipped.clone();
        for image in self.blocks().filter(|it| matches!(it.content, Content::Image(_))) {
            skipped.push(Skipped::new(&image.path, "an image for an open model"));
        }
        let skipped = form::skipped_paths(&skipped, skip_unknown)?;
        let writer = Writer { shape: Shape::Chat, takes_images: false };
        let origins = self.messages.iter().flat_map(|it| origins(it, writer.items(it).len()));
        Ok((writer.body(self), origins.collect(), skipped))
    }

    fn blocks(&self) -> impl Iterator<Item = &Block<'_>> {
        self.messages.iter().flat_map(|it| &it.blocks).flat_map(Block::with_inner)
    }
}

/// Where a message that was written for a chat template came from.
#[derive(Clone)]
pub struct Origin {
    /// Its index in the body's list.
    pub item: usize,
    pub path: String,
    pub call_paths: Vec<String>,
}

/// Returns the origins of the `count` messages that one message becomes in Chat Completions. Its
/// results come first.
fn origins(message: &Message, count: usize) -> Vec<Origin> {
    let paths = |is_wanted: fn(&Content) -> bool| {
        message.blocks.iter().filter(move |it| is_wanted(&it.content)).map(|it| it.path.clone())
    };
    let origin = |path, call_paths| Origin { item: message.items.start, path, call_paths };
    let results = paths(|it| matches!(it, Content::Result(_))).map(|path| origin(path, Vec::new()));
    let spoken = origin(message.path.clone(), paths(|it| matches!(it, Content::Call(_))).collect());
    results.chain([spoken]).take(count).collect()
}

/// An object of the fields that are not null.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        Json::object([$(($key, Json::from($value))),*])
    };
}

struct Writer {
    shape: Shape,
    takes_images: bool,
}

impl Writer {
    fn body(&self, request: &Request) -> Json {
        let keeps_system_apart =
            matches!(self.shape, Shape::Anthropic | Shape::Converse | Shape::Gemini);
        let (system, messages): (Vec<_>, Vec<_>) = (request.messages.iter())
            .partition(|message| keeps_system_apart && message.role == Role::System);
        let system = some(system.iter().flat_map(|it| self.parts(&it.blocks, it.role)).collect());
        let history: Vec<_> = messages.iter().flat_map(|message| self.items(message)).collect();
        let tools = some(request.tools.iter().map(|tool| self.tool(tool)).collect());
        let choice = tools.as_ref().and_then(|_| self.tool_choice(request.tool_choice));
        let output = request.output.as_ref().map(|it| (it.name, it.schema.json.as_ref().clone()));
        match self.shape {
            Shape::Chat => object! {
                "messages": history, "tools": tools, "tool_choice": choice,
                "response_format": output.map(|(name, schema)| object! {
                    "type": "json_schema", "json_schema": object! { "name": name, "schema": schema },
                }),
            },
            Shape::Responses => object! {
                "input": history, "tools": tools, "tool_choice": choice,
                "text": output.map(|(name, schema)| object! {
                    "format": object! { "type": "json_schema", "name": name, "schema": schema },
                }),
            },
            Shape::Anthropic | Shape::Converse => object! {
                "system": system, "messages": history, "tools": tools, "tool_choice": choice,
                "output_config": output.map(|(_, schema)| object! {
                    "format": object! { "type": "json_schema", "schema": schema },
                }),
            },
            Shape::Gemini => object! {
                "systemInstruction": system.map(|parts| object! { "parts": parts }),
                "contents": history,
                "tools": tools.map(|tools| vec![object! { "functionDeclarations": tools }]),
                "toolConfig": choice.map(|choice| object! { "functionCallingConfig": choice }),
                "generationConfig": output.map(|(_, schema)| object! {
                    "responseMimeType": "application/json", "responseJsonSchema": schema,
                }),
            },
        }
    }

    /// Writes a message as items of the body's list. In OpenAI's APIs, each result is its own item.
    fn items(&self, message: &Message) -> Vec<Json> {
        let role = match (message.role, self.shape) {
            (Role::System, _) => "system",
            (Role::User, _) => "user",
            (Role::Assistant, Shape::Gemini) => "model",
            (Role::Assistant, _) => "assistant",
        };
        let mut results: Vec<_> = message.results().map(|result| self.result(result)).collect();
        let calls: Vec<_> = message.calls().map(|call| self.call(call)).collect();
        let mut parts = self.parts(&message.blocks, message.role);
        if matches!(self.shape, Shape::Chat | Shape::Gemini) {
            // A result is only text or data there, so its files follow it.
            let files = message.results().flat_map(|it| &it.blocks).filter(|it| !it.is_text());
            parts.splice(..0, files.filter_map(|file| self.part(&file.content, message.role)));
        }
        match self.shape {
            Shape::Anthropic | Shape::Converse | Shape::Gemini => {
                let all = some([results, parts, calls].concat());
                let key = if self.shape == Shape::Gemini { "parts" } else { "content" };
                Vec::from_iter(
                    all.map(|all| Json::object([("role", role.into()), (key, all.into())])),
                )
            }
            Shape::Responses => {
                let spoken = some(parts).map(|parts| object! { "role": role, "content": parts });
                results.into_iter().chain(spoken).chain(calls).collect()
            }
            Shape::Chat if parts.is_empty() && !results.is_empty() => results,
            Shape::Chat => {
                let thoughts = message.blocks.iter().filter_map(|block| match block.content {
                    Content::Thinking(text) if !text.is_empty() => Some(text),
                    _ => None,
                });
                let content = match &parts[..] {
                    [] => "".into(),
                    [only] if only.text("type") == Some("text") => only.text("text").into(),
                    _ => Json::Array(parts),
                };
                results.push(object! {
                    "role": role, "name": message.name, "content": content,
                    "reasoning_content": some(thoughts.collect()).map(|all| all.join("\n")),
                    "tool_calls": some(calls),
                });
                results
            }
        }
    }

    fn parts(&self, blocks: &[Block], role: Role) -> Vec<Json> {
        blocks.iter().filter_map(|block| self.part(&block.content, role)).collect()
    }

    /// A text or a file. Calls and results are written apart.
    fn part(&self, content: &Content, role: Role) -> Option<Json> {
        let text = match content {
            Content::Text(text) => text.to_string(),
            Content::Data(data) => data.write(Style::Spaced),
            Content::Document { text, labels } => [&labels[..], &[text]].concat().join("\n"),
            Content::Image(image) if self.takes_images => return Some(self.image(image)),
            _ => return None,
        };
        (!text.is_empty()).then(|| match (self.shape, role) {
            (Shape::Gemini, _) => object! { "text": text },
            (Shape::Responses, Role::Assistant) => object! { "type": "output_text", "text": text },
            (Shape::Responses, _) => object! { "type": "input_text", "text": text },
            _ => object! { "type": "text", "text": text },
        })
    }

    fn image(&self, &Image { media_type, base64, detail, .. }: &Image) -> Json {
        let data = base64.replace('-', "+").replace('_', "/");
        let url = || format!("data:{media_type};base64,{data}");
        let detail = match detail {
            Detail::Auto | Detail::Medium => "auto",
            Detail::Low => "low",
            Detail::High => "high",
            Detail::Original => "original",
        };
        match self.shape {
            Shape::Chat => object! { "type": "image_url", "image_url": object! { "url": url() } },
            Shape::Responses => {
                object! { "type": "input_image", "image_url": url(), "detail": detail }
            }
            Shape::Anthropic | Shape::Converse => object! {
                "type": "image",
                "source": object! { "type": "base64", "media_type": media_type, "data": data },
            },
            Shape::Gemini => {
                object! { "inlineData": object! { "mimeType": media_type, "data": data } }
            }
        }
    }

    fn call(&self, call: &Call) -> Json {
        let (name, id) = (call.name, call.id.unwrap_or(call.name));
        let text = || call.arguments.to_text(Style::Spaced).into_owned();
        let data = || call.argument_object().into_owned();
        match self.shape {
            Shape::Chat => object! {
                "id": id, "type": "function", "function": object! { "name": name, "arguments": text() },
            },
            Shape::Responses => {
                object! { "type": "function_call", "call_id": id, "name": name, "arguments": text() }
            }
            Shape::Anthropic | Shape::Converse => {
                object! { "type": "tool_use", "id": id, "name": name, "input": data() }
            }
            Shape::Gemini => object! { "functionCall": object! { "name": name, "args": data() } },
        }
    }

    fn result(&self, result: &ToolResult) -> Json {
        let (name, id) = (result.name, result.id.unwrap_or(result.name));
        let text = || result.text("\n", Style::Spaced).into_owned();
        let content = || match result.blocks.iter().all(Block::is_text) {
            true => Json::from(text()),
            false => self.parts(&result.blocks, Role::User).into(),
        };
        match self.shape {
            Shape::Chat => object! {
                "role": "tool", "tool_call_id": id, "name": Some(name).filter(|it| !it.is_empty()),
                "content": text(),
            },
            Shape::Responses => {
                object! { "type": "function_call_output", "call_id": id, "output": content() }
            }
            Shape::Anthropic | Shape::Converse => {
                object! { "type": "tool_result", "tool_use_id": id, "content": content() }
            }
            Shape::Gemini => object! {
                "functionResponse": object! { "name": name, "response": result.data().into_owned() },
            },
        }
    }

    fn tool(&self, tool: &Tool) -> Json {
        let (name, description) = (tool.name, tool.description);
        let schema = match &tool.parameters {
            Some(schema) if !schema.json.fields().is_empty() => schema.json.as_ref().clone(),
            _ => object! { "type": "object", "properties": object! {} },
        };
        match self.shape {
            Shape::Chat => object! {
                "type": "function",
                "function": object! { "name": name, "description": description, "parameters": schema },
            },
            Shape::Responses => object! {
                "type": "function", "name": name, "description": description, "parameters": schema,
            },
            Shape::Anthropic | Shape::Converse => {
                object! { "name": name, "description": description, "input_schema": schema }
            }
            Shape::Gemini => {
                object! { "name": name, "description": description, "parametersJsonSchema": schema }
            }
        }
    }

    fn tool_choice(&self, choice: ToolChoice) -> Option<Json> {
        Some(match (self.shape, choice) {
            (_, ToolChoice::Auto) => return None,
            (Shape::Chat | Shape::Responses, ToolChoice::None) => "none".into(),
            (Shape::Chat | Shape::Responses, ToolChoice::Required) => "required".into(),
            (Shape::Chat, ToolChoice::Named(name)) => {
                object! { "type": "function", "function": object! { "name": name } }
            }
            (Shape::Responses, ToolChoice::Named(name)) => {
                object! { "type": "function", "name": name }
            }
            (Shape::Anthropic | Shape::Converse, ToolChoice::None) => object! { "type": "none" },
            (Shape::Anthropic | Shape::Converse, ToolChoice::Required) => object! { "type": "any" },
            (Shape::Anthropic | Shape::Converse, ToolChoice::Named(name)) => {
                object! { "type": "tool", "name": name }
            }
            (Shape::Gemini, ToolChoice::None) => object! { "mode": "NONE" },
            (Shape::Gemini, ToolChoice::Required) => object! { "mode": "ANY" },
            (Shape::Gemini, ToolChoice::Named(name)) => {
                object! { "mode": "ANY", "allowedFunctionNames": vec![Json::from(name)] }
            }
        })
    }
}

/// The list, unless it is empty.
fn some<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}
