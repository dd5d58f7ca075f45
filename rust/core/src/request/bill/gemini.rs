//! What Google bills. How tools, calls and results are written depends on the model.

use omnitok_catalog::billing::{Gemini, GeminiImage, GeminiSyntax, Signatures};

use super::{Place, Prompt, Provider, gemma, no_price, python, when};
use crate::error::Result;
use crate::request::form::{Content, Detail, Output, SchemaField, Special, Tool, ToolKind};
use crate::request::json::{Json, Style};
use crate::request::media::Size;
use crate::request::schema::Schema;

impl Provider for Gemini {
    fn overhead(&self, _: &Prompt) -> Result<usize> {
        Ok(0)
    }

    fn tool(&self, prompt: &Prompt, _: usize, tool: &Tool) -> Result<usize> {
        if !matches!(tool.kind, ToolKind::Function) || tool.is_deferred || tool.examples.is_some() {
            return no_price("a kind of tool that Gemini does not take");
        }
        let parameters = tool.parameters.as_ref().map(|it| prompt.expand(it)).transpose()?;
        match self.syntax {
            GeminiSyntax::Plain => {
                let schemas = [&tool.parameters, &tool.response].into_iter().flatten();
                let schemas: Result<usize> = schemas.map(|it| bare_schema(self, prompt, it)).sum();
                Ok(prompt.count_each([tool.name, tool.description])? + schemas?)
            }
            GeminiSyntax::Python => prompt.count(&python::function(tool, parameters.as_ref())),
            GeminiSyntax::Gemma => {
                let response = tool.response.as_ref().map(|it| prompt.expand(it)).transpose()?;
                count_gemma(
                    prompt,
                    &gemma::declaration(tool, parameters.as_ref(), response.as_ref()),
                )
            }
        }
    }

    fn output(&self, prompt: &Prompt, output: &Output) -> Result<usize> {
        match self.syntax {
            GeminiSyntax::Plain => bare_schema(self, prompt, &output.schema),
            GeminiSyntax::Python | GeminiSyntax::Gemma => Ok(0),
        }
    }

    fn frame(&self, _: &Prompt, _: Place) -> Result<usize> {
        Ok(self.content)
    }

    fn block(&self, prompt: &Prompt, place: Place, content: &Content) -> Result<usize> {
        Ok(match content {
            Content::Text(text) | Content::Thinking(text) => prompt.count(text)?,
            Content::Data(data) => prompt.count(&data.write(Style::Compact))?,
            Content::Encrypted { char_count } => {
                let is_billed = match self.signatures {
                    Signatures::Free => false,
                    Signatures::LastTurn => place.is_in_last_turn,
                    Signatures::All => true,
                };
                when(is_billed, self.encrypted.tokens(*char_count))
            }
            Content::Signature { .. } => 0,
            Content::Image(image) => image_tokens(self, image.size, image.detail),
            Content::Special(Special::Pdf(pdf)) => {
                pdf.pages()?.iter().map(|page| page_tokens(self, page.size, pdf.detail)).sum()
            }
            Content::Special(Special::Compaction { text, encrypted_chars: 0 }) => {
                prompt.count(text)?
            }
            Content::Special(other) => return no_price(other.description()),
            Content::Document { text, .. } => prompt.count(text)?,
            Content::Call(call) => {
                let (name, data) = (call.name, call.argument_object());
                let tokens = match self.syntax {
                    GeminiSyntax::Plain => prompt.count(name)? + bare_data(prompt, &data)?,
                    GeminiSyntax::Python => prompt.count(&python::call(name, &data))?,
                    GeminiSyntax::Gemma => count_gemma(prompt, &gemma::item("call", name, &data))?,
                };
                self.call + tokens
            }
            Content::Result(result) => {
                let (name, data) = (result.name, result.data());
                let tokens = match self.syntax {
                    GeminiSyntax::Plain => prompt.count(name)? + bare_data(prompt, &data)?,
                    GeminiSyntax::Python => prompt.count(&python::response(name, &data))?,
                    GeminiSyntax::Gemma => {
                        count_gemma(prompt, &gemma::item("response", name, &data))?
                    }
                };
                self.result + tokens
            }
        })
    }
}

/// The tokens of a schema's strings, each by itself, much as Google's SDK counts them.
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

/// Gemini bills a page of a PDF as an image, and its text not at all.
fn page_tokens(rules: &Gemini, (width, height): (f64, f64), detail: Detail) -> usize {
    /// Pages are drawn at about two pixels for each point.
    const PIXELS_PER_POINT: f64 = 2.0;
    let [width, height] = [width, height].map(|side| ((side * PIXELS_PER_POINT) as usize).max(1));
    let detail = match (rules.image, detail) {
        (GeminiImage::Patches, Detail::Auto) => Detail::Medium,
        _ => detail,
    };
    match rules.pdf_page {
        Some(tokens) if rules.image != GeminiImage::Patches && detail != Detail::Low => tokens,
        _ => image_tokens(rules, Size { width, height }, detail),
    }
}

fn image_tokens(rules: &Gemini, size: Size, detail: Detail) -> usize {
    match rules.image {
        // A low resolution has a quarter of the tokens, without the two that frame them.
        GeminiImage::Fixed | GeminiImage::Tiles if detail == Detail::Low => rules.image_tokens / 4,
        GeminiImage::Tiles if size.longest() > rules.max_untiled_side => {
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
