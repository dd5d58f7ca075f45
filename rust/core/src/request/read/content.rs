//! Reads the parts of a message, as OpenAI and Anthropic write them.

use std::borrow::Cow;

use super::Reader;
use super::node::Node;
use crate::error::Result;
use crate::request::form::{Block, Call, Content, Detail, Image};
use crate::request::json::Json;
use crate::request::media;

static NO_ARGUMENTS: Json = Json::Object(Vec::new());

impl<'a> Reader<'a> {
    /// Reads a string, a part, or a list of those.
    pub(super) fn content(&mut self, node: Node<'a>, blocks: &mut Vec<Block<'a>>) -> Result<()> {
        for part in node.one_or_more() {
            let content = match part.json {
                Json::String(text) => Some(Content::Text(text)),
                Json::Object(_) => match part.text("type")? {
                    Some(kind) => self.part(&part, kind)?,
                    None => self.gemini_part(&part, blocks)?,
                },
                _ => return Err(part.wrong_type("a string or an object")),
            };
            blocks.extend(content.map(|content| Block { path: part.path, content }));
        }
        Ok(())
    }

    /// `None` for what is skipped.
    fn part(&mut self, part: &Node<'a>, kind: &str) -> Result<Option<Content<'a>>> {
        Ok(Some(match kind {
            "text" | "input_text" | "output_text" => Content::Text(part.required_text("text")?),
            "refusal" => Content::Text(part.required_text("refusal")?),
            "thinking" => Content::Thinking(part.required_text("thinking")?),
            "redacted_thinking" => {
                Content::Encrypted { char_count: part.required_text("data")?.len() }
            }
            "tool_use" => Content::Call(call(part, part.text("id")?, "input")?),
            "tool_result" => {
                Content::Result(self.result(part.text("tool_use_id")?, "", part.get("content"))?)
            }
            "image_url" | "input_image" => return self.openai_image(part),
            "file" | "input_file" => return self.openai_file(part),
            "image" | "document" if part.has("source") => return self.anthropic_file(part, kind),
            "input_audio" => return self.skip_part(part, "audio"),
            _ => return self.skip_part(part, format!("content of type {kind:?}")),
        }))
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
            None if part.has("file_id") => return self.skip_part(part, "an image by file id"),
            None => return self.skip_part(part, "an image with no 'image_url'"),
        };
        let detail = holder.text("detail")?.map_or(self.detail, detail);
        match media::split_data_url(url) {
            Some((media_type, data)) => image(part, media_type, data, detail).map(Some),
            None => self.skip_part(part, "an image by URL"),
        }
    }

    fn openai_file(&mut self, part: &Node<'a>) -> Result<Option<Content<'a>>> {
        let file = part.object("file")?.unwrap_or_else(|| part.clone());
        let Some(data) = file.text("file_data")? else {
            return self.skip_part(part, "a file by id or URL");
        };
        let (media_type, data) = media::split_data_url(data).unwrap_or(("", data));
        self.file(part, media_type, data, file.text("filename")?.into_iter().collect())
    }

    fn anthropic_file(&mut self, part: &Node<'a>, kind: &str) -> Result<Option<Content<'a>>> {
        let source = part.required_object("source")?;
        let labels = [part.text("title")?, part.text("context")?].into_iter().flatten().collect();
        let cites = part.object("citations")?.is_some_and(|it| it.is_true("enabled"));
        self.request.settings.citations |= cites;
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
            "content" => {
                let mut blocks = Vec::new();
                self.content(source.required("content")?, &mut blocks)?;
                let mut texts = Vec::new();
                for Block { path, content } in blocks {
                    match content {
                        Content::Text(text) => texts.push(text),
                        _ => self.skip(&Node { path, ..source }, "more than text in a document"),
                    }
                }
                texts.join("\n").into()
            }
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
            let text = media::text(base64).ok_or_else(|| part.invalid("is not in base64"))?;
            return Ok(Some(Content::Document { text: text.into(), labels }));
        }
        match media_type {
            "application/pdf" => self.skip_part(part, "a PDF"),
            _ if media_type.starts_with("audio/") => self.skip_part(part, "audio"),
            _ => self.skip_part(part, format!("a file of type {media_type:?}")),
        }
    }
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
    let arguments = match node.get(arguments_key) {
        None => &NO_ARGUMENTS,
        Some(Node { json: text @ Json::String(_), .. }) => text,
        Some(other) => match other.into_object()?.data()? {
            Json::Array(_) => &NO_ARGUMENTS,
            object => object,
        },
    };
    Ok(Call { id, name: node.required_text("name")?, arguments, is_stored: false })
}
