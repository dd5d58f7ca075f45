//! What Anthropic bills. Tools are JSON between tags, and calls and results are tags too.

use omnitok_catalog::billing::{Claude, ClaudeImage};

use super::{Place, Prompt, Provider, when};
use crate::error::Result;
use crate::request::form::{Call, Content, Output, Role, Tool, ToolChoice, ToolResult};
use crate::request::json::{Json, Style};
use crate::request::media::Size;

const PATCH_SIDE: usize = 28;

impl Provider for Claude {
    fn overhead(&self, prompt: &Prompt) -> Result<usize> {
        let (request, settings) = (prompt.request, &prompt.request.settings);
        let [auto, forced] = match self.tools_one_at_a_time {
            Some(figures) if settings.no_parallel_calls => figures,
            _ => [self.tools, self.tools_forced],
        };
        let tools = match request.tool_choice {
            _ if !prompt.has_tools() => 0,
            ToolChoice::Auto | ToolChoice::None => auto,
            ToolChoice::Required => forced,
            ToolChoice::Named(name) => forced + self.forced_tool + prompt.count(name)?,
        };
        let sections = [
            prompt.has_tools(),
            prompt.system().is_some(),
            request.output.is_some(),
            settings.extended_thinking,
        ];
        let break_count = sections.into_iter().filter(|&is_there| is_there).skip(1).count();
        Ok(self.frame - self.message
            + tools
            + break_count * self.section_break
            + when(settings.extended_thinking, self.thinking)
            + when(settings.task_budget, self.task_budget)
            + when(settings.citations, self.citations))
    }

    fn tool(&self, prompt: &Prompt, _: usize, tool: &Tool) -> Result<usize> {
        let mut text = String::from("<function>{");
        let mut field = |key, value: &Json, after| {
            text.extend(["\"", key, "\": "]);
            value.write_into(&mut text, Style::Sorted);
            text += after;
        };
        if !tool.description.is_empty() {
            field("description", &tool.description.into(), ", ");
        }
        field("name", &tool.name.into(), ", ");
        let none = Json::object([("type", "object".into())]);
        field("parameters", tool.parameters.as_ref().map_or(&none, |it| &it.json), "}</function>");
        // A line feed follows. Counted with the text it would be free, as at a message's end.
        Ok(prompt.count(&text)? + 1)
    }

    fn output(&self, prompt: &Prompt, output: &Output) -> Result<usize> {
        Ok(self.schema + prompt.count(&output.schema.json.write(Style::Indented))?)
    }

    fn frame(&self, _: &Prompt, place: Place) -> Result<usize> {
        let frame = match (place.previous.map(|it| it.role), place.message.role) {
            (None, Role::System) => self.system,
            // A blank line joins the messages of one role.
            (Some(before), role) if before == role => 1,
            (_, Role::Assistant) if place.is_first_spoken => self.message + self.assistant_first,
            // The reply goes on from it, so the reply's frame is its own.
            (_, Role::Assistant) if place.is_last => 0,
            _ => self.message,
        };
        Ok(frame + when(place.call_count > 0, self.calls))
    }

    fn block(&self, prompt: &Prompt, place: Place, content: &Content) -> Result<usize> {
        let bills_thinking = place.is_in_last_turn || self.keeps_thinking;
        let is_after_results = matches!(place.block_before, Some(Content::Result(_)))
            && !matches!(content, Content::Result(_));
        let own = match content {
            Content::Text(text) if place.message.role == Role::System => {
                usize::from(place.block_before.is_some())
                    + prompt.count(text.trim_start_matches('\n'))?
            }
            Content::Text(text) => prompt.count_joined(place, text)?,
            Content::Data(data) => prompt.count(&data.write(Style::Compact))?,
            Content::Thinking(text) if bills_thinking => {
                self.thinking_block + prompt.count(text)?
            }
            Content::Encrypted { char_count } if bills_thinking => {
                self.encrypted.tokens(*char_count)
            }
            Content::Thinking(_) | Content::Encrypted { .. } => 0,
            Content::Image(image) => {
                when(place.is_in_result, self.image.in_result)
                    + image_tokens(&self.image, image.size)
            }
            Content::Document { text, labels } => {
                let frame = self.document + labels.len() * self.document_title;
                frame + prompt.count(text)? + prompt.count_each(labels)?
            }
            Content::Call(call) => {
                when(place.call_count > 1, self.parallel_call) + call_tokens(self, prompt, call)?
            }
            Content::Result(result) => result_tokens(prompt, result)?,
        };
        Ok(own + when(is_after_results, self.after_results))
    }
}

fn call_tokens(rules: &Claude, prompt: &Prompt, call: &Call) -> Result<usize> {
    let arguments = call.argument_object();
    let mut text = format!("<invoke name=\"{}\">\n", call.name);
    for (key, value) in arguments.fields() {
        let value = value.to_text(Style::Spaced);
        text.extend(["<parameter name=\"", key, "\">", &value, "</parameter>\n"]);
    }
    text += "</invoke>";
    Ok(arguments.fields().len() * rules.argument + prompt.count(&text)?)
}

fn result_tokens(prompt: &Prompt, result: &ToolResult) -> Result<usize> {
    let name = if result.is_parallel { format!("<name>{}</name>", result.name) } else { "".into() };
    prompt.count_each([name, format!("<output>{}</output>", result.text("", Style::Compact))])
}

/// An image is shrunk to the largest size that is within both limits.
fn image_tokens(rules: &ClaudeImage, size: Size) -> usize {
    let patches = |longest| size.within(longest).squares(PATCH_SIDE);
    let sides = (1..=size.longest().min(rules.max_side)).rev();
    rules.frame + sides.map(patches).find(|&count| count <= rules.max_patches).unwrap_or(1)
}
