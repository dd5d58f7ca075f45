//! Reads what only Bedrock's Converse writes: blocks that are named by their one key, `toolConfig`
//! and `outputConfig`.

use std::borrow::Cow;

use super::node::Node;
use super::{Reader, content};
use crate::error::{Error, Result};
use crate::request::form::{Block, Content, Envelope, Output, SchemaField, ToolChoice};
use crate::request::json::Json;
use crate::request::schema;

/// The key of each kind of block, other than `text`, which is the same as Gemini's.
const BLOCKS: [&str; 12] = [
    "tool_use",
    "tool_result",
    "json",
    "image",
    "document",
    "search_result",
    "reasoning_content",
    "citations_content",
    "guard_content",
    "cache_point",
    "audio",
    "video",
];

pub fn is_block(part: &Node) -> bool {
    BLOCKS.iter().any(|key| part.has(key))
}

impl<'a> Reader<'a> {
    /// Returns `None` for a block that is skipped, is free, or has gone straight to `blocks`.
    pub(super) fn converse_block(
        &mut self,
        part: &Node<'a>,
        blocks: &mut Vec<Block<'a>>,
    ) -> Result<Option<Content<'a>>> {
        let key = BLOCKS.into_iter().find(|key| part.has(key)).unwrap_or("text");
        self.check_fields(part, key);
        if key == "json" {
            return Ok(Some(Content::Data(part.required(key)?.data()?)));
        }
        let inner = part.required_object(key)?;
        let (content, known) = match key {
            "tool_use" => {
                let call = content::call(&inner, inner.text("tool_use_id")?, "input")?;
                (Some(Content::Call(call)), "tool_use_id name input type")
            }
            "tool_result" => {
                let mut result = self.result(inner.text("tool_use_id")?, "", None)?;
                if let Some(parts) = inner.get("content") {
                    self.result_parts(parts, &mut result.blocks)?;
                }
                result.is_error = inner.text("status")? == Some("error");
                (Some(Content::Result(result)), "tool_use_id content status type")
            }
            "image" => (self.converse_image(part, &inner)?, "format source"),
            "document" => {
                (self.converse_document(part, &inner)?, "format name source context citations")
            }
            "search_result" => {
                (Some(self.search_result(&inner)?), "source title content citations")
            }
            "reasoning_content" => {
                if let Some(thinking) = inner.object("reasoning_text")? {
                    let (text, signature) = (thinking.text("text")?, thinking.text("signature")?);
                    content::add_thinking(part, text.unwrap_or_default(), signature, blocks);
                }
                let redacted = inner.text("redacted_content")?;
                let encrypted = redacted.map(|it| Content::Encrypted {
                    char_count: it.len(),
                    envelope: Envelope::Other,
                });
                (encrypted, "reasoning_text redacted_content")
            }
            "citations_content" => {
                self.count_citations(&inner);
                for text in inner.list("content")? {
                    self.content(text, blocks)?;
                }
                (None, "content citations")
            }
            "guard_content" => match inner.object("text")? {
                Some(guarded) => (Some(Content::Text(guarded.required_text("text")?)), "text"),
                None => (self.converse_image(part, &inner.required_object("image")?)?, "image"),
            },
            "cache_point" => (None, "type ttl"),
            media => return self.skip_part(part, media),
        };
        self.check_fields(&inner, known);
        Ok(content)
    }

    fn converse_image(&mut self, part: &Node<'a>, image: &Node<'a>) -> Result<Option<Content<'a>>> {
        let media_type = match image.text("format")? {
            Some("jpeg") => "image/jpeg",
            Some("gif") => "image/gif",
            Some("webp") => "image/webp",
            _ => "image/png",
        };
        match image.required_object("source")?.text("bytes")? {
            Some(base64) => self.file(part, media_type, base64, Vec::new()),
            None => self.skip_part(part, "an image in S3"),
        }
    }

    fn converse_document(
        &mut self,
        part: &Node<'a>,
        document: &Node<'a>,
    ) -> Result<Option<Content<'a>>> {
        let source = document.required_object("source")?;
        let labels = [document.text("name")?, document.text("context")?];
        let labels = labels.into_iter().flatten().collect();
        self.note_citations(document)?;
        if let Some(text) = source.any(&["text", "content"]) {
            return Ok(Some(Content::Document { text: self.joined_texts(text)?, labels }));
        }
        let Some(base64) = source.text("bytes")? else {
            return self.skip_part(part, "a document in S3");
        };
        let media_type = match document.text("format")?.unwrap_or("txt") {
            "pdf" => "application/pdf",
            "txt" | "md" | "csv" | "html" => "text/plain",
            other => other,
        };
        self.file(part, media_type, base64, labels)
    }

    pub(super) fn converse_tools(&mut self, config: &Node<'a>) -> Result<()> {
        for node in config.list("tools")? {
            if node.has("system_tool") {
                self.skip(&node, "a server-side tool");
            } else if node.has("cache_point") {
                self.check_fields(&node, "cache_point");
            } else {
                self.tool_list(vec![node])?.into_iter().for_each(|tool| self.add_tool(tool));
            }
        }
        if let Some(choice) = config.object("tool_choice")? {
            self.request.tool_choice = match choice.object("tool")? {
                Some(tool) => ToolChoice::Named(tool.required_text("name")?),
                None if choice.has("any") => ToolChoice::Required,
                None => ToolChoice::Auto,
            };
        }
        Ok(())
    }

    /// Reads `outputConfig.textFormat`, which has its schema as JSON in a string.
    pub(super) fn converse_output(&mut self, settings: &Node<'a>) -> Result<()> {
        let format = settings.get("output_config").and_then(|it| it.get("text_format"));
        let Some(format) = format else { return Ok(()) };
        let inner = format.required_object("structure")?.required_object("json_schema")?;
        let (text, field) = (inner.required_text("schema")?, inner.required("schema")?);
        let json = Json::parse(text.as_bytes()).map_err(|error| match error {
            Error::Argument(_) => field.invalid("is not valid JSON"),
            other => other,
        })?;
        schema::check(&json, &field.path)?;
        self.request.output = Some(Output {
            name: inner.text("name")?.unwrap_or("response"),
            description: inner.text("description")?.unwrap_or_default(),
            schema: SchemaField { path: field.path, json: Cow::Owned(json), is_opaque: false },
            path: format.path,
        });
        Ok(())
    }
}
