//! What OpenAI bills. Tools are TypeScript declarations, and an output schema is compact JSON.

use omnitok_catalog::billing::{self, OpenAiApi, OpenAiImage};

use super::{Place, Prompt, Provider, built_in, no_price, typescript, when};
use crate::error::Result;
use crate::request::form::{Block, Call, Content, Detail, Output, Request, Role, Shape};
use crate::request::form::{Special, Tool, ToolChoice, ToolKind, ToolResult};
use crate::request::json::{Json, Style};
use crate::request::media::Size;

const TILE_SIDE: usize = 512;
const PATCH_SIDE: usize = 32;

/// The end of a declaration. It is counted with the next one, whose `//` joins the same token.
const AFTER_TOOL: &str = ";\n\n";

/// A model, through one of the two APIs.
pub struct OpenAi<'a> {
    model: &'a billing::OpenAi,
    api: &'a OpenAiApi,
}

impl<'a> OpenAi<'a> {
    /// Chooses the API. Another provider's shape is billed as a gateway would send it, which is by
    /// Chat Completions for most models.
    pub fn new(model: &'a billing::OpenAi, request: &Request) -> Self {
        let is_responses = request.shape == Shape::Responses
            || request.settings.through_gateway && model.gateways_use_responses;
        Self { model, api: if is_responses { &model.responses } else { &model.chat } }
    }

    fn tool_choice(&self, prompt: &Prompt) -> Result<usize> {
        let forced = match (prompt.request.tool_choice, &prompt.request.tools[..]) {
            (ToolChoice::None, _) => return Ok(self.api.no_tool),
            (ToolChoice::Named(name), _) => name,
            (ToolChoice::Required, [tool]) if self.api.forces_lone_tool => tool.name,
            _ => return Ok(0),
        };
        self.api.forced_tool.map_or(Ok(0), |frame| Ok(frame + prompt.count(forced)?))
    }

    fn call(&self, prompt: &Prompt, place: Place, call: &Call) -> Result<usize> {
        if call.is_custom {
            let input = call.arguments.to_text(Style::Compact);
            return Ok(self.api.custom_call + prompt.count_each([call.name, &input])?);
        }
        let parsed = self.api.compacts_arguments.then(|| call.parsed_arguments());
        let arguments = parsed.as_deref().unwrap_or(call.arguments).to_text(Style::Compact);
        if place.call_count > 1 && self.api.parallel.is_some() {
            // Count from this entry's key to the next one, so that no token of the list is cut.
            let name = call.name;
            let entry =
                format!(r#"recipient_name":"functions.{name}","parameters":{arguments}}},{{""#);
            return prompt.count(&entry);
        }
        let stored = when(call.is_stored && place.call_count == 1, self.api.stored_call);
        // The call and its result each name the namespace.
        let namespace = 2 * prompt.count(call.namespace)?;
        Ok(self.api.call + stored + namespace + prompt.count_each([call.name, &arguments])?)
    }

    /// The tokens of a tool's declaration, with the text that comes before it.
    fn declaration(&self, prompt: &Prompt, before: &str, tool: &Tool) -> Result<usize> {
        let (mut text, mut frame) = (String::from(before), 0);
        match &tool.kind {
            ToolKind::BuiltIn(kind) => {
                return built_in(&self.model.built_in_tools, kind);
            }
            ToolKind::Namespace(tools) => {
                let shown = tools.iter().filter(|inner| !inner.is_deferred);
                frame = self.model.namespace + self.declarations(prompt, shown)?;
                text.extend([tool.name, "\n\n", tool.description, "\n\n"]);
            }
            ToolKind::Custom { grammar } => {
                frame = when(!grammar.is_empty(), self.model.grammar) + prompt.count(grammar)?;
                typescript::declare(&mut text, tool, None);
            }
            ToolKind::Function => {
                let parameters =
                    tool.parameters.as_ref().map(|it| prompt.expand(it)).transpose()?;
                typescript::declare(&mut text, tool, parameters.as_ref());
            }
        }
        if let Some(examples) = tool.examples {
            examples.write_into(&mut text, Style::Compact);
        }
        Ok(frame + prompt.count(&text)?)
    }

    fn declarations<'t>(
        &self,
        prompt: &Prompt,
        tools: impl IntoIterator<Item = &'t Tool<'t>>,
    ) -> Result<usize> {
        tools.into_iter().map(|tool| self.declaration(prompt, AFTER_TOOL, tool)).sum()
    }

    fn special(&self, prompt: &Prompt, special: &Special) -> Result<usize> {
        Ok(match (special, &self.model.image) {
            (Special::Pdf(pdf), _) => {
                let frame = self.api.pdf + pdf.pages()?.len() * self.api.pdf_page;
                frame + prompt.count_pdf_text(pdf)?
            }
            (Special::LowDetailImage, &OpenAiImage::Tiles { base, .. }) => base,
            (Special::Compaction { text, encrypted_chars }, _) => {
                prompt.count(text)? + self.model.compaction.tokens(*encrypted_chars)
            }
            (Special::Tools(tools), _) => {
                when(!tools.is_empty(), self.model.added_tools)
                    + self.declarations(prompt, tools)?
            }
            (Special::ToolReference(name), _) => {
                self.model.added_tools + self.declarations(prompt, [prompt.deferred_tool(name)?])?
            }
            (other, _) => return no_price(other.description()),
        })
    }

    fn result(&self, prompt: &Prompt, result: &ToolResult) -> Result<usize> {
        let text = result.text("", Style::Compact);
        match self.api.parallel.as_ref().filter(|_| result.is_parallel) {
            Some(parallel) if parallel.names_results => {
                Ok(parallel.result + prompt.count_each([result.name, &text])?)
            }
            // The results are strings in one JSON list, so each quote and line feed is escaped.
            Some(parallel) => {
                let quoted = Json::from(text.into_owned()).write(Style::Compact);
                Ok(parallel.result + prompt.count(&quoted[1..quoted.len() - 1])?)
            }
            None => Ok(self.api.result + prompt.count_each([result.name, &text])?),
        }
    }
}

impl Provider for OpenAi<'_> {
    fn overhead(&self, prompt: &Prompt) -> Result<usize> {
        let (api, settings) = (self.api, &prompt.request.settings);
        let mut total = when(!settings.no_generation_prompt, self.model.reply)
            + when(settings.pro_mode, self.model.pro_mode);
        if prompt.has_tools() {
            total += if prompt.system().is_some() { api.tools_beside_system } else { api.tools };
            total += prompt.count(&[AFTER_TOOL, &api.tools_close].concat())?;
            total +=
                self.tool_choice(prompt)? + when(settings.no_parallel_calls, api.no_parallel_calls);
        }
        Ok(total)
    }

    fn tool(&self, prompt: &Prompt, index: usize, tool: &Tool) -> Result<usize> {
        // The model sees the name and the description of a deferred tool, so that it can ask for it.
        if tool.is_deferred {
            return prompt.count_each([tool.name, tool.description]);
        }
        self.declaration(prompt, if index == 0 { &self.api.tools_open } else { AFTER_TOOL }, tool)
    }

    fn output(&self, prompt: &Prompt, output: &Output) -> Result<usize> {
        let Output { name, description, schema, .. } = output;
        let mut text = format!("# Response Formats\n\n## {name}\n\n");
        typescript::comment(&mut text, description);
        shown_schema(&schema.json).write_into(&mut text, Style::Compact);
        let frame = match (prompt.has_tools(), prompt.system()) {
            (true, _) => self.api.schema_beside_tools,
            (false, Some(_)) => self.api.schema_beside_system,
            (false, None) => self.api.schema,
        };
        let in_reply =
            schema_name(prompt, self.api.schema_in_reply.filter(|_| !prompt.has_tools()))?;
        Ok(frame + in_reply + prompt.count(&text)?)
    }

    fn frame(&self, prompt: &Prompt, place: Place) -> Result<usize> {
        let message = place.message;
        let parallel = self.api.parallel.as_ref().filter(|_| place.call_count > 1);
        let mut total = parallel.map_or(0, |parallel| parallel.calls);
        // Calls and results have frames of their own.
        let is_spoken = |block: &Block| match block.content {
            Content::Text(text) => {
                !text.is_empty() || place.call_count == 0 || message.items.len() > 1
            }
            Content::Image(_) | Content::Document { .. } => true,
            Content::Special(Special::Pdf(_) | Special::LowDetailImage) => true,
            _ => false,
        };
        if message.blocks.is_empty() || message.blocks.iter().any(is_spoken) {
            total += self.model.message;
            if message.role == Role::Assistant {
                total += self.model.assistant + schema_name(prompt, self.api.schema_in_history)?;
            }
        }
        if let Some(name) = message.name {
            total += prompt.count(&[":", name].concat())?;
        }
        Ok(total)
    }

    fn block(&self, prompt: &Prompt, place: Place, content: &Content) -> Result<usize> {
        let leads_into_tools = self.api.joins_system
            && (prompt.has_tools() || prompt.request.output.is_some())
            && place.message.role == Role::System
            && place.previous.is_none()
            && place.block_after.is_none();
        let keeps_reasoning = match prompt.request.settings.thinking_turns {
            Some(turn_count) => turn_count > 1,
            None => self.model.keeps_reasoning,
        };
        Ok(match content {
            Content::Text(text) if leads_into_tools => {
                prompt.count_joined(place, &[text, "\n\n"].concat())?
            }
            Content::Text(text) => prompt.count_joined(place, text)?,
            Content::Data(data) => prompt.count(&data.write(Style::Compact))?,
            Content::Encrypted { char_count, .. } if place.is_in_last_turn || keeps_reasoning => {
                self.model.encrypted.tokens(*char_count)
            }
            Content::Thinking(_) | Content::Signature { .. } | Content::Encrypted { .. } => 0,
            Content::Image(image) => image_tokens(&self.model.image, image.size, image.detail),
            Content::Document { text, labels } => {
                self.model.document + prompt.count(text)? + prompt.count_each(labels)?
            }
            Content::Call(call) => self.call(prompt, place, call)?,
            Content::Result(result) => self.result(prompt, result)?,
            Content::Special(special) => self.special(prompt, special)?,
        })
    }
}

/// Counts the output schema's name and its frame, or returns 0 if either is missing.
fn schema_name(prompt: &Prompt, frame: Option<usize>) -> Result<usize> {
    let both = frame.zip(prompt.request.output.as_ref());
    both.map_or(Ok(0), |(frame, output)| Ok(frame + prompt.count(output.name)?))
}

/// Removes from a schema the keywords that only the sampler needs. A property with such a name is
/// kept, and is recognized by having an object as its value.
fn shown_schema(schema: &Json) -> Json {
    let is_hidden = |key: &str, value: &Json| match (key, value) {
        ("required", Json::Array(_)) | ("additionalProperties", Json::Bool(_)) => true,
        ("$schema", Json::String(_)) => true,
        ("format", Json::String(_)) => schema.text("type") != Some("string"),
        _ => false,
    };
    match schema {
        Json::Object(fields) => {
            let shown = fields.iter().filter(|(key, value)| !is_hidden(key, value));
            Json::Object(shown.map(|(key, value)| (key.clone(), shown_schema(value))).collect())
        }
        Json::Array(items) => Json::Array(items.iter().map(shown_schema).collect()),
        other => other.clone(),
    }
}

fn image_tokens(rules: &OpenAiImage, size: Size, detail: Detail) -> usize {
    match *rules {
        OpenAiImage::Tiles { base, .. } if detail == Detail::Low => base,
        OpenAiImage::Tiles { base, tile } => {
            let size = size.within(2048);
            base + tile * size.shrunk(768.0 / size.shortest() as f64, f64::floor).squares(TILE_SIDE)
        }
        OpenAiImage::Patches { frame, factor, auto, low, high, original } => {
            let limits = match detail {
                Detail::Low => low,
                Detail::High => high,
                Detail::Original => original,
                Detail::Auto | Detail::Medium => None,
            };
            let [max_side, max_patches] = limits.unwrap_or(auto);
            let patches = patch_count(size.within(max_side), max_patches);
            // As a float, a product with 1.2 can land just above a whole number.
            frame + (patches as f64 * factor - 1e-6).ceil() as usize
        }
    }
}

/// Counts an image's patches. An image with too many is shrunk to the allowed area, and then
/// further until one side is a whole number of patches.
fn patch_count(size: Size, max_patches: usize) -> usize {
    if size.squares(PATCH_SIDE) <= max_patches {
        return size.squares(PATCH_SIDE);
    }
    let [width, height] = [size.width, size.height].map(|side| side as f64 / PATCH_SIDE as f64);
    let to_area = (max_patches as f64 / (width * height)).sqrt();
    let to_whole = |side: f64| (side * to_area).floor().max(1.0) / side;
    let shrunk = size.shrunk(to_whole(width).min(to_whole(height)), f64::floor);
    shrunk.squares(PATCH_SIDE).min(max_patches)
}
