//! Reads the parts of a message, as OpenAI and Anthropic write them.

use std::borrow::Cow;

use super::node::Node;
use super::{Reader, converse};
use crate::error::{Result, memory};
use crate::request::form::{Block, Call, Content, Detail, Envelope, Image, Shape, Special};
use crate::request::json::Json;
use crate::request::media;
use crate::request::pdf::Pdf;

static NO_ARGUMENTS: Json = Json::Object(Vec::new());

/// How `%PDF` starts in base64.
const PDF_IN_BASE64: &str = "JVBER";

impl<'a> Reader<'a> {
    /// Reads a string, a part, or a list of those.
    pub(super) fn content(&mut self, node: Node<'a>, blocks: &mut Vec<Block<'a>>) -> Result<()> {
        for part in node.one_or_more() {
            let content = match part.json {
                Json::String(text) => Some(Content::Text(text)),
                // Gemini takes a list of parts in place of a part.
                Json::Array(_) if self.request.shape == Shape::Gemini => {
                    self.content(part, blocks)?;
                    continue;
                }
                Json::Object(_) => match part.text("type")? {
                    Some(kind) => self.part(&part, kind, blocks)?,
                    None if converse::is_block(&part) => self.converse_block(&part, blocks)?,
                    None => self.gemini_part(&part, blocks)?,
                },
                _ => return Err(part.wrong_type("a string or an object")),
            };
            blocks.extend(content.map(|content| Block { path: part.path, content }));
        }
        Ok(())
    }

    /// Returns `None` for a part that is skipped, is free, or has gone straight to `blocks`.
    fn part(
        &mut self,
        part: &Node<'a>,
        kind: &str,
        blocks: &mut Vec<Block<'a>>,
    ) -> Result<Option<Content<'a>>> {
        let (content, known) = match kind {
            "text" | "input_text" | "output_text" => {
                self.count_citations(part);
                let known = "type text citations annotations logprobs id parsed parsed_output";
                (Some(Content::Text(part.required_text("text")?)), known)
            }
            "refusal" => (Some(Content::Text(part.required_text("refusal")?)), "type refusal"),
            "thinking" => {
                add_thinking(
                    part,
                    part.required_text("thinking")?,
                    part.text("signature")?,
                    blocks,
                );
                (None, "type thinking signature")
            }
            "redacted_thinking" => {
                let char_count = part.required_text("data")?.len();
                (Some(Content::Encrypted { char_count, envelope: Envelope::Other }), "type data")
            }
            "tool_use" => (
                Some(Content::Call(call(part, part.text("id")?, "input")?)),
                "type id name input caller toolset_name",
            ),
            "tool_result" => {
                let mut result = self.result(part.text("tool_use_id")?, "", part.get("content"))?;
                result.is_error =
                    part.is_true("is_error") || part.text("status")? == Some("failed");
                (Some(Content::Result(result)), "type tool_use_id content status toolset_name")
            }
            "image_url" | "input_image" | "computer_screenshot" => {
                (self.openai_image(part)?, "type image_url file_id detail")
            }
            "file" | "input_file" => {
                (self.openai_file(part)?, "type file file_data file_id file_url filename detail")
            }
            "image" | "document" if part.has("source") => (
                self.anthropic_file(part, kind)?,
                "type source title context citations transformations",
            ),
            "search_result" => {
                (Some(self.search_result(part)?), "type source title content citations")
            }
            "browser_state" => (Some(Content::Data(part.data()?)), "type tabs state_changes"),
            "compaction" => {
                for change in part.list("tool_changes")? {
                    self.content(change, blocks)?;
                }
                // A compaction without content has failed, and the provider ignores it.
                let summary = part.text("content")?.map(|text| {
                    let special = Special::Compaction { text, encrypted_chars: 0 };
                    self.special(part, special)
                });
                (summary, "type content encrypted_content signature tool_changes")
            }
            "tool_reference" => {
                let special = Special::ToolReference(part.required_text("tool_name")?);
                (Some(self.special(part, special)), "type tool_name")
            }
            "tool_addition" | "tool_removal" => (self.tool_change(part, kind)?, "type tool"),
            // It marks where another model took over, and is not written into the prompt.
            "fallback" => (None, "type from to trigger"),
            "input_audio" => return self.skip_part(part, "audio"),
            _ => return self.skip_part(part, format!("content of type {kind:?}")),
        };
        self.check_fields(part, known);
        Ok(content)
    }

    /// Reads Anthropic's or Converse's `search_result`, which is a document with its source.
    pub(super) fn search_result(&mut self, part: &Node<'a>) -> Result<Content<'a>> {
        self.note_citations(part)?;
        let labels = [part.text("title")?, part.text("source")?].into_iter().flatten().collect();
        Ok(Content::Document { text: self.joined_texts(part.required("content")?)?, labels })
    }

    /// Notes whether a document asks for citations.
    pub(super) fn note_citations(&mut self, document: &Node) -> Result<()> {
        let cites = document.object("citations")?.is_some_and(|it| it.is_true("enabled"));
        self.request.settings.citations |= cites;
        Ok(())
    }

    /// Counts the citations of a reply's text. What they quote is not billed, but their tags are.
    pub(super) fn count_citations(&mut self, text: &Node) {
        self.request.settings.citation_count +=
            text.json.get("citations").map_or(0, |it| it.items().len());
    }

    /// Joins the parts that make up a document.
    pub(super) fn joined_texts(&mut self, parts: Node<'a>) -> Result<Cow<'a, str>> {
        memory::ensure(2 * parts.json.size().byte_count, "the request")?;
        let (json, mut blocks, mut texts) = (parts.json, Vec::new(), Vec::new());
        self.content(parts, &mut blocks)?;
        for Block { path, content } in blocks {
            match content {
                Content::Text(text) => texts.push(text),
                _ => self.skip(&Node { path, json }, "more than text in a document"),
            }
        }
        Ok(texts.join("\n").into())
    }

    /// Reads a block that adds a tool or takes one away in the middle of the conversation.
    fn tool_change(&mut self, part: &Node<'a>, kind: &str) -> Result<Option<Content<'a>>> {
        let tool = part.required_object("tool")?;
        let special = match tool.required_text("type")? {
            "tool_reference" if kind == "tool_removal" => Special::Tools(Vec::new()),
            "tool_reference" => Special::ToolReference(tool.required_text("name")?),
            "tool_definition" => {
                Special::Tools(self.tool_list(vec![tool.required("definition")?])?)
            }
            _ => return self.skip_part(part, "a server-side tool"),
        };
        Ok(Some(self.special(part, special)))
    }

    pub(super) fn skip_part(
        &mut self,
        part: &Node,
        what: impl Into<String>,
    ) -> Result<Option<Content<'a>>> {
        self.skip(part, what);
        Ok(None)
    }

    fn openai_image(&mut self, part: &Node<'a>) -> Result<Option<Content<'a>>> {
        let (url, holder) = match part.get("image_url") {
            Some(Node { json: Json::String(url), .. }) => (&**url, part.clone()),
            Some(inner) => (inner.clone().into_object()?.required_text("url")?, inner),
            None if part.has("file_id") => ("", part.clone()),
            None => return self.skip_part(part, "an image with no 'image_url'"),
        };
        let detail = holder.text("detail")?.map_or(self.detail, detail);
        let what = if url.is_empty() { "an image by file id" } else { "an image by URL" };
        match media::split_data_url(url) {
            Some((media_type, data)) => image(part, media_type, data, detail).map(Some),
            None if detail == Detail::Low => Ok(Some(self.special(part, Special::LowDetailImage))),
            None => self.skip_part(part, what),
        }
    }

    fn openai_file(&mut self, part: &Node<'a>) -> Result<Option<Content<'a>>> {
        let file = part.object("file")?.unwrap_or_else(|| part.clone());
        if part.has("file") {
            self.check_fields(&file, "file_data file_id filename format");
        }
        let Some(data) = file.text("file_data")? else {
            return self.skip_part(part, "a file by id or URL");
        };
        let (media_type, data) = media::split_data_url(data).unwrap_or(("", data));
        self.file(part, media_type, data, file.text("filename")?.into_iter().collect())
    }

    fn anthropic_file(&mut self, part: &Node<'a>, kind: &str) -> Result<Option<Content<'a>>> {
        let source = part.required_object("source")?;
        let labels = [part.text("title")?, part.text("context")?].into_iter().flatten().collect();
        self.note_citations(part)?;
        let text = match source.required_text("type")? {
            "base64" if kind == "image" => {
                let media_type = source.text("media_type")?.unwrap_or_default();
                return image(part, media_type, source.required_text("data")?, self.detail)
                    .map(Some);
            }
            "base64" => {
                let media_type = source.required_text("media_type")?;
                return self.file(part, media_type, source.required_text("data")?, labels);
            }
            "text" => Cow::from(source.required_text("data")?),
            "content" => self.joined_texts(source.required("content")?)?,
            by => {
                let what = if kind == "image" { "an image" } else { "a document" };
                let by = if by == "url" { "URL" } else { "file id" };
                return self.skip_part(part, format!("{what} by {by}"));
            }
        };
        Ok(Some(Content::Document { text, labels }))
    }

    /// Reads a file in base64 by its media type.
    pub(super) fn file(
        &mut self,
        part: &Node,
        media_type: &'a str,
        base64: &'a str,
        labels: Vec<&'a str>,
    ) -> Result<Option<Content<'a>>> {
        if media_type.starts_with("image/") {
            return image(part, media_type, base64, self.detail).map(Some);
        }
        if media::is_text(media_type) {
            memory::ensure(4 * base64.len(), "the request")?;
            let text = media::text(base64).ok_or_else(|| part.invalid("is not in base64"))?;
            return Ok(Some(Content::Document { text: text.into(), labels }));
        }
        if media_type == "application/pdf" || base64.starts_with(PDF_IN_BASE64) {
            let pdf = Box::new(Pdf::new(base64, labels, self.detail));
            return Ok(Some(self.special(part, Special::Pdf(pdf))));
        }
        match media_type.split_once('/') {
            Some((kind @ ("audio" | "video"), _)) => self.skip_part(part, kind),
            _ => self.skip_part(part, format!("a file of type {media_type:?}")),
        }
    }
}

/// Adds a block of thinking, and its signature if it has one.
pub fn add_thinking<'a>(
    part: &Node,
    text: &'a str,
    signature: Option<&str>,
    blocks: &mut Vec<Block<'a>>,
) {
    let signature = signature.map(|it| Content::Signature { char_count: it.len() });
    let contents = [Content::Thinking(text)].into_iter().chain(signature);
    blocks.extend(contents.map(|content| Block { path: part.path.clone(), content }));
}

fn image<'a>(
    part: &Node,
    media_type: &'a str,
    base64: &'a str,
    detail: Detail,
) -> Result<Content<'a>> {
    let broken =
        || part.invalid("is a broken image; give a PNG, JPEG, GIF, WebP or HEIF in base64");
    let size = media::image_size(base64).ok_or_else(broken)?;
    Ok(Content::Image(Image { size, detail, media_type, base64 }))
}

/// OpenAI's `detail`, or Gemini's `media_resolution`.
pub fn detail(name: &str) -> Detail {
    match name.to_ascii_lowercase().trim_start_matches("media_resolution_") {
        "low" => Detail::Low,
        "medium" => Detail::Medium,
        "high" => Detail::High,
        "original" | "ultra_high" => Detail::Original,
        _ => Detail::Auto,
    }
}

pub fn call<'a>(node: &Node<'a>, id: Option<&'a str>, arguments_key: &str) -> Result<Call<'a>> {
    Ok(named_call(node.required_text("name")?, id, arguments(node, arguments_key)?))
}

pub fn named_call<'a>(name: &'a str, id: Option<&'a str>, arguments: &'a Json) -> Call<'a> {
    Call { id, name, arguments, is_stored: false, is_custom: false, namespace: "" }
}

/// Returns a call's arguments, which are an object or a string.
pub fn arguments<'a>(node: &Node<'a>, key: &str) -> Result<&'a Json> {
    Ok(match node.get(key) {
        None => &NO_ARGUMENTS,
        Some(Node { json: text @ Json::String(_), .. }) => text,
        Some(other) => match other.into_object()?.data()? {
            Json::Array(_) => &NO_ARGUMENTS,
            object => object,
        },
    })
}
