//! What Google bills. How tools, calls and results are written depends on the model.

use omnitok_catalog::billing::{Gemini, GeminiImage, GeminiSyntax, Signatures};

use super::{Place, Prompt, Provider, gemini_python, gemma, no_price, when};
use crate::error::Result;
use crate::request::form::{
    Content, Detail, Envelope, Output, SchemaField, Special, Tool, ToolKind,
};
use crate::request::json::{Json, Style};
use crate::request::media::Size;
use crate::request::pdf::{Pdf, PdfPage};
use crate::request::schema::Schema;

/// The frames of a tool and of an output schema, where the syntax is keyed.
const KEYED_TOOL: usize = 6;
const KEYED_OUTPUT: usize = 22;

/// A streamed signature is about this much longer than another that holds the same thinking.
const STREAMED_CHARS: usize = 100;

/// A page of a PDF that is tiled is shown whole, and in four tiles.
const VIEWS_OF_PAGE: usize = 5;

impl Provider for Gemini {
    fn overhead(&self, _: &Prompt) -> Result<usize> {
        Ok(0)
    }

    fn tool(&self, prompt: &Prompt, _: usize, tool: &Tool) -> Result<usize> {
        if !matches!(tool.kind, ToolKind::Function) || tool.is_deferred || tool.examples.is_some() {
            return no_price("a kind of tool that Gemini does not take");
        }
        let parameters = tool.parameters.as_ref().map(|it| prompt.expand(it)).transpose()?;
        let response = tool.response.as_ref().map(|it| prompt.expand(it)).transpose()?;
        match self.syntax {
            GeminiSyntax::Keyed if tool.parameters.as_ref().is_none_or(|it| !it.is_opaque) => {
                let schemas = [&tool.parameters, &tool.response].into_iter().flatten();
                let schemas: Result<usize> = schemas.map(|it| keyed_schema(prompt, &it.json)).sum();
                Ok(KEYED_TOOL + prompt.count_each([tool.name, tool.description])? + schemas?)
            }
            GeminiSyntax::Plain | GeminiSyntax::Keyed => {
                let schemas = [&tool.parameters, &tool.response].into_iter().flatten();
                let schemas: Result<usize> = schemas.map(|it| bare_schema(self, prompt, it)).sum();
                Ok(prompt.count_each([tool.name, tool.description])? + schemas?)
            }
            GeminiSyntax::Python => {
                prompt.count(&gemini_python::function(tool, parameters.as_ref(), response.as_ref()))
            }
            GeminiSyntax::Gemma => count_gemma(
                prompt,
                &gemma::declaration(tool, parameters.as_ref(), response.as_ref()),
            ),
        }
    }

    fn output(&self, prompt: &Prompt, output: &Output) -> Result<usize> {
        match self.syntax {
            GeminiSyntax::Plain => bare_schema(self, prompt, &output.schema),
            GeminiSyntax::Keyed => {
                Ok(KEYED_OUTPUT + prompt.count(&output.schema.json.write(Style::Spaced))?)
            }
            GeminiSyntax::Python | GeminiSyntax::Gemma => Ok(0),
        }
    }

    fn frame(&self, _: &Prompt, _: Place) -> Result<usize> {
        Ok(self.content)
    }

    fn block(&self, prompt: &Prompt, place: Place, content: &Content) -> Result<usize> {
        Ok(match content {
            Content::Thinking(_) if self.syntax == GeminiSyntax::Keyed => 0,
            Content::Text(text) | Content::Thinking(text) => prompt.count(text)?,
            Content::Data(data) => prompt.count(&data.write(Style::Compact))?,
            Content::Encrypted { char_count, envelope } => {
                let is_billed = match self.signatures {
                    Signatures::Free => false,
                    Signatures::Streamed => {
                        place.is_in_last_turn && *envelope == Envelope::Streamed
                    }
                    Signatures::Bare => place.is_in_last_turn && *envelope == Envelope::Bare,
                    Signatures::LastTurn => place.is_in_last_turn,
                    Signatures::All => true,
                };
                let pieces = when(*envelope == Envelope::Streamed, STREAMED_CHARS);
                when(is_billed, self.encrypted.tokens(char_count.saturating_sub(pieces)))
            }
            Content::Signature { .. } => 0,
            Content::Image(image) => image_tokens(self, prompt, image.size, image.detail),
            Content::Special(Special::Pdf(pdf)) => pdf_tokens(self, prompt, place, pdf)?,
            Content::Special(Special::Compaction { text, encrypted_chars: 0 }) => {
                prompt.count(text)?
            }
            Content::Special(other) => return no_price(other.description()),
            Content::Document { text, .. } => prompt.count(text)?,
            Content::Call(call) => {
                let (name, data) = (call.name, call.argument_object());
                let tokens = match self.syntax {
                    GeminiSyntax::Plain | GeminiSyntax::Keyed => {
                        prompt.count(name)? + bare_data(prompt, &data)?
                    }
                    GeminiSyntax::Python => prompt.count(&gemini_python::call(name, &data))?,
                    GeminiSyntax::Gemma => count_gemma(prompt, &gemma::item("call", name, &data))?,
                };
                self.call + tokens
            }
            Content::Result(result) => {
                let (name, data) = (result.name, result.data());
                let tokens = match self.syntax {
                    GeminiSyntax::Plain | GeminiSyntax::Keyed => {
                        prompt.count(name)? + bare_data(prompt, &data)?
                    }
                    GeminiSyntax::Python => prompt.count(&gemini_python::response(name, &data))?,
                    GeminiSyntax::Gemma => {
                        count_gemma(prompt, &gemma::item("response", name, &data))?
                    }
                };
                self.result + tokens
            }
        })
    }
}

/// Counts each of a schema's strings separately, much as Google's SDK does.
fn bare_schema(rules: &Gemini, prompt: &Prompt, field: &SchemaField) -> Result<usize> {
    fn walk(rules: &Gemini, prompt: &Prompt, schema: &Schema) -> Result<usize> {
        let keywords = ["format", "title", "description", "default"].map(|it| schema.text(it));
        let mut total = when(rules.counts_types, schema.types().len())
            + prompt.count_each(keywords)?
            + prompt.count_each(schema.values().iter().filter_map(Json::as_str))?;
        for property in &schema.properties {
            // A required name is listed a second time.
            total += (1 + usize::from(property.is_required)) * prompt.count(property.name)?;
            total += walk(rules, prompt, &property.schema)?;
        }
        for inner in schema.items.as_deref().into_iter().chain(&schema.alternatives) {
            total += walk(rules, prompt, inner)?;
        }
        Ok(total)
    }
    if field.is_opaque { Ok(0) } else { walk(rules, prompt, &prompt.expand(field)?) }
}

/// Counts a schema's keys and strings, except for keywords whose values are empty.
fn keyed_schema(prompt: &Prompt, schema: &Json) -> Result<usize> {
    let is_empty =
        |json: &Json| *json == Json::Array(Vec::new()) || *json == Json::Object(Vec::new());
    let fields = schema.fields().iter().filter(|(_, value)| !is_empty(value));
    fields.map(|(key, value)| Ok(prompt.count(key)? + bare_data(prompt, value)?)).sum()
}

/// The tokens of the keys and the strings in some data, and one for any other value.
fn bare_data(prompt: &Prompt, data: &Json) -> Result<usize> {
    match data {
        Json::String(text) => prompt.count(text),
        Json::Array(items) => items.iter().map(|item| bare_data(prompt, item)).sum(),
        Json::Object(fields) => fields
            .iter()
            .map(|(key, value)| Ok(prompt.count(key)? + bare_data(prompt, value)?))
            .sum(),
        _ => Ok(1),
    }
}

fn count_gemma(prompt: &Prompt, text: &str) -> Result<usize> {
    Ok(text.matches(gemma::SPECIAL).count() + prompt.count_each(text.split(gemma::SPECIAL))?)
}

/// Gemini bills each page of a PDF as an image, and its text not at all.
fn pdf_tokens(rules: &Gemini, prompt: &Prompt, place: Place, pdf: &Pdf) -> Result<usize> {
    let pages = pdf.pages()?;
    let detail = match (rules.image, pdf.detail) {
        (GeminiImage::Patches, Detail::Auto)
            if place.is_in_result && rules.syntax == GeminiSyntax::Gemma =>
        {
            Detail::High
        }
        (GeminiImage::Patches, Detail::Auto) => Detail::Medium,
        (GeminiImage::Patches, detail) | (_, detail @ Detail::Low) => detail,
        (GeminiImage::Tiles, _) if prompt.media_count == 1 && pages.len() == 1 => {
            return Ok(rules.image_tokens * VIEWS_OF_PAGE);
        }
        _ => return Ok(rules.image_tokens * pages.len()),
    };
    let tokens = pages.iter().map(|&PdfPage { size: (width, height), .. }| {
        let [width, height] = [width, height].map(|points| (points as usize).max(1));
        image_tokens(rules, prompt, Size { width, height }, detail)
    });
    Ok(tokens.sum())
}

fn image_tokens(rules: &Gemini, prompt: &Prompt, size: Size, detail: Detail) -> usize {
    match rules.image {
        // A low resolution has a quarter of the tokens, without the two that frame them.
        GeminiImage::Fixed | GeminiImage::Tiles if detail == Detail::Low => rules.image_tokens / 4,
        GeminiImage::Tiles
            if prompt.media_count == 1 && size.longest() > rules.max_untiled_side =>
        {
            let tile_side = (size.shortest() * 2 / 3).clamp(256, 768);
            rules.image_tokens * (1 + size.squares(tile_side))
        }
        GeminiImage::Fixed | GeminiImage::Tiles => rules.image_tokens,
        GeminiImage::Patches => {
            let budget = match detail {
                Detail::Low => rules.image_tokens / 4,
                Detail::Medium => rules.image_tokens / 2,
                Detail::Auto | Detail::High => rules.image_tokens,
                Detail::Original => rules.image_tokens * 2,
            };
            let side = |a: usize, b: usize| (budget.saturating_mul(a) / b).isqrt().clamp(1, budget);
            side(size.width, size.height) * side(size.height, size.width)
        }
    }
}
