//! Reads what only Gemini writes: parts that have no `type`, and OpenAPI's kind of schema.

use super::node::Node;
use super::{Reader, content};
use crate::error::Result;
use crate::request::form::{Block, Content};
use crate::request::json::Json;

/// In the order of their numbers in Google's protocol buffers, from 1.
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];

impl<'a> Reader<'a> {
    /// `None` for what is skipped. A thought signature goes straight to `blocks`.
    pub(super) fn gemini_part(
        &mut self,
        part: &Node<'a>,
        blocks: &mut Vec<Block<'a>>,
    ) -> Result<Option<Content<'a>>> {
        if let Some(signature) = part.text("thought_signature")? {
            let path = part.required("thought_signature")?.path;
            blocks
                .push(Block { path, content: Content::Encrypted { char_count: signature.len() } });
        }
        if let Some(text) = part.text("text")? {
            let is_thought = part.is_true("thought");
            Ok(Some(if is_thought { Content::Thinking(text) } else { Content::Text(text) }))
        } else if let Some(call) = part.object("function_call")? {
            Ok(Some(Content::Call(content::call(&call, call.text("id")?, "args")?)))
        } else if let Some(response) = part.object("function_response")? {
            let (id, name) = (response.text("id")?, response.required_text("name")?);
            let mut result = self.result(id, name, response.get("response"))?;
            if let Some(parts) = response.get("parts") {
                self.result_parts(parts, &mut result.blocks)?;
            }
            Ok(Some(Content::Result(result)))
        } else if let Some(blob) = part.object("inline_data")? {
            let (media_type, data) =
                (blob.required_text("mime_type")?, blob.required_text("data")?);
            let mut file = self.file(part, media_type, data, Vec::new())?;
            let resolution = part.get("media_resolution");
            let level = resolution.as_ref().and_then(|it| it.json.text("level"));
            if let (Some(Content::Image(image)), Some(level)) = (&mut file, level) {
                image.detail = content::detail(level);
            }
            Ok(file)
        } else if part.has("file_data") {
            self.skip_part(part, "a file by URI")
        } else {
            let fields = part.json.fields().iter().filter(|(_, value)| *value != Json::Null);
            match fields.map(|(key, _)| key).find(|key| !key.starts_with("thought")) {
                Some(key) => self.skip_part(part, format!("a part with {key:?} and no known type")),
                None => Ok(None),
            }
        }
    }
}

/// One of Gemini's OpenAPI schemas as JSON Schema.
pub fn json_schema(schema: &Json) -> Json {
    let each_of = |named: &Json| {
        let fields = named.fields().iter().map(|(name, inner)| (name.clone(), json_schema(inner)));
        Json::Object(fields.collect())
    };
    let fields = schema.fields().iter().filter_map(|(key, value)| {
        let (key, value) = match (&**key, value) {
            (_, Json::Null) | ("property_ordering" | "propertyOrdering", _) => return None,
            ("type", Json::String(name)) => ("type", Json::String(name.to_lowercase())),
            ("type", Json::Number(number)) => {
                let index = usize::try_from(number.as_u64()?).ok()?.checked_sub(1)?;
                ("type", Json::from(*TYPES.get(index)?))
            }
            ("any_of" | "anyOf", _) => {
                ("anyOf", Json::Array(value.items().iter().map(json_schema).collect()))
            }
            ("items", _) => ("items", json_schema(value)),
            ("properties" | "defs" | "$defs", _) => (&**key, each_of(value)),
            ("ref", _) => ("$ref", value.clone()),
            (key, _) => (key, value.clone()),
        };
        Some((key.to_owned(), value))
    });
    Json::Object(fields.collect())
}
