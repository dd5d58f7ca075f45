//! Bills only a request's text, with no frames. Embeddings are billed this way. It also shows where
//! the tokens go when a chat template or a server gives the total.

use super::{Place, Prompt, Provider};
use crate::error::Result;
use crate::request::form::{Content, Output, Special, Tool};
use crate::request::json::Style;

pub struct Plain;

impl Provider for Plain {
    fn overhead(&self, _: &Prompt) -> Result<usize> {
        Ok(0)
    }

    fn tool(&self, prompt: &Prompt, _: usize, tool: &Tool) -> Result<usize> {
        let schema = tool.parameters.as_ref().map(|it| it.json.write(Style::Spaced));
        prompt.count_each([tool.name, tool.description, &schema.unwrap_or_default()])
    }

    /// Returns 0, since a server enforces the schema while sampling and the model never sees it.
    fn output(&self, _: &Prompt, _: &Output) -> Result<usize> {
        Ok(0)
    }

    fn frame(&self, _: &Prompt, _: Place) -> Result<usize> {
        Ok(0)
    }

    fn block(&self, prompt: &Prompt, place: Place, content: &Content) -> Result<usize> {
        match content {
            Content::Text(text) => prompt.count(text),
            Content::Data(data) => prompt.count(&data.write(Style::Spaced)),
            Content::Thinking(text) if place.is_in_last_turn => prompt.count(text),
            Content::Special(Special::Ids(id_count)) => Ok(*id_count),
            Content::Thinking(_) | Content::Signature { .. } | Content::Encrypted { .. } => Ok(0),
            Content::Image(_) | Content::Special(_) => Ok(0),
            Content::Document { text, .. } => prompt.count(text),
            Content::Call(call) => {
                prompt.count_each([call.name, &call.arguments.to_text(Style::Spaced)])
            }
            Content::Result(result) => prompt.count(&result.text("\n", Style::Spaced)),
        }
    }
}
