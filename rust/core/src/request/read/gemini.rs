//! Reads what only Gemini writes: parts that have no `type`, and OpenAPI's kind of schema.

use super::node::Node;
use super::{Reader, content};
use crate::error::Result;
use crate::request::form::{Block, Content, Envelope, Special};
use crate::request::json::Json;
use crate::request::media;

/// In the order of their numbers in Google's protocol buffers, from 1.
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];

/// The fields of a part that are read, or that the model does not see.
const PART_FIELDS: &str = "text thought_signature function_call function_response inline_data \
    executable_code code_execution_result media_resolution media_processing part_metadata \
    video_metadata audio_metadata speech_metadata image_metadata audio_transcription \
    document_metadata spreadsheet_metadata";

/// The fields of a part that change its price in a way that no rule covers.
const UNCOUNTED_FIELDS: [(&str, &str); 3] = [
    ("audio_transcription", "a transcription of audio"),
    ("document_metadata", "a choice of how to read a document"),
    ("spreadsheet_metadata", "a choice of how to read a spreadsheet"),
];

impl<'a> Reader<'a> {
    /// Returns `None` for a part that is skipped. A thought signature goes straight to `blocks`.
    pub(super) fn gemini_part(
        &mut self,
        part: &Node<'a>,
        blocks: &mut Vec<Block<'a>>,
    ) -> Result<Option<Content<'a>>> {
        if part.has("file_data") {
            return self.skip_part(part, "a file by URI");
        }
        if part.has("tool_call") || part.has("tool_response") {
            return self.skip_part(part, "a step of a server-side tool");
        }
        for (key, what) in UNCOUNTED_FIELDS {
            if let Some(field) = part.get(key) {
                self.skip(&field, what);
            }
        }
        self.check_fields(part, PART_FIELDS);
        self.thought_signature(part, blocks)?;
        // The API allows one of these in a part. A part that has more is read whole all the same.
        let mut contents = Vec::new();
        if let Some(text) = part.text("text")? {
            let is_thought = part.is_true("thought");
            contents.push(if is_thought { Content::Thinking(text) } else { Content::Text(text) });
        }
        if let Some(call) = part.object("function_call")? {
            self.check_fields(&call, "id name args");
            contents.push(Content::Call(content::call(&call, call.text("id")?, "args")?));
        }
        if let Some(response) = part.object("function_response")? {
            self.check_fields(&response, "id name response parts scheduling");
            let (id, name) = (response.text("id")?, response.required_text("name")?);
            let mut result = self.result(id, name, response.get("response"))?;
            if let Some(parts) = response.get("parts") {
                self.result_parts(parts, &mut result.blocks)?;
            }
            contents.push(Content::Result(result));
        }
        if let Some(blob) = part.object("inline_data")? {
            contents.extend(self.inline_data(part, &blob)?);
        }
        for (key, field) in [("executable_code", "code"), ("code_execution_result", "output")] {
            if let Some(inner) = part.object(key)? {
                self.check_fields(&inner, "id code language outcome output");
                contents.push(Content::Text(inner.text(field)?.unwrap_or_default()));
            }
        }
        let last = contents.pop();
        blocks
            .extend(contents.into_iter().map(|content| Block { path: part.path.clone(), content }));
        Ok(last)
    }

    pub(super) fn thought_signature(
        &mut self,
        owner: &Node<'a>,
        blocks: &mut Vec<Block<'a>>,
    ) -> Result<()> {
        if let Some(signature) = owner.text("thought_signature")? {
            let content =
                Content::Encrypted { char_count: signature.len(), envelope: envelope(signature) };
            blocks.push(Block { path: owner.required("thought_signature")?.path, content });
        }
        Ok(())
    }

    fn inline_data(&mut self, part: &Node<'a>, blob: &Node<'a>) -> Result<Option<Content<'a>>> {
        let (media_type, data) = (blob.required_text("mime_type")?, blob.required_text("data")?);
        let mut file = self.file(part, media_type, data, Vec::new())?;
        let resolution = part.get("media_resolution");
        if let Some(level) = resolution.as_ref().and_then(|it| it.json.text("level")) {
            match &mut file {
                Some(Content::Image(image)) => image.detail = content::detail(level),
                Some(Content::Special(Special::Pdf(pdf))) => pdf.detail = content::detail(level),
                _ => {}
            }
        }
        Ok(file)
    }
}

/// Tells from its first bytes how a thought signature is packed.
fn envelope(signature: &str) -> Envelope {
    const CIPHERTEXT: u8 = 0x01;
    const FIRST_PIECE: u8 = 0x0a;
    /// A piece's tag, its length and the padding of base64 take no more than this.
    const FRAME_BYTES: usize = 8;
    match &signature.get(..8).and_then(media::bytes).unwrap_or_default()[..] {
        [CIPHERTEXT, ..] => Envelope::Bare,
        // If the reply was not streamed, the first piece fills the whole signature.
        [FIRST_PIECE, rest @ ..] if varint(rest) + FRAME_BYTES < signature.len() * 3 / 4 => {
            Envelope::Streamed
        }
        _ => Envelope::Other,
    }
}

/// Reads the number with which these bytes of a protocol buffer start.
fn varint(bytes: &[u8]) -> usize {
    let digits = bytes.split_inclusive(|byte| byte & 0x80 == 0).next().unwrap_or_default();
    digits.iter().rfold(0, |number, byte| number << 7 | usize::from(byte & 0x7f))
}

/// Converts one of Gemini's OpenAPI schemas to JSON Schema.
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
