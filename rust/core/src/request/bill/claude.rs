//! What Anthropic bills. Tools are JSON between tags, and calls and results are tags too.

use omnitok_catalog::billing::{Claude, ClaudeImage};

use super::{Place, Prompt, Provider, built_in, no_price, when};
use crate::error::Result;
use crate::request::form::{Call, Content, Output, Request, Role, Shape, Special};
use crate::request::form::{Tool, ToolChoice, ToolKind, ToolResult};
use crate::request::json::{Json, Style};
use crate::request::media::Size;

const PATCH_SIDE: usize = 28;

/// The start of Claude Code's first system block. Anthropic removes it, and does not bill it.
const BILLING_HEADER: &str = "x-anthropic-billing-header:";

/// A signature that is this many bytes longer than its text holds more thinking than that text.
const SIGNATURE_SLACK_BYTES: usize = 260;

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
            + when(prompt.tools().any(|tool| tool.is_deferred), self.deferred_tools)
            + when(settings.task_budget, self.task_budget)
            + when(settings.citations, self.citations)
            + settings.citation_count * self.citation)
    }

    fn tool(&self, prompt: &Prompt, _: usize, tool: &Tool) -> Result<usize> {
        if tool.is_deferred { Ok(0) } else { tool_tokens(self, prompt, tool) }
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
            // The reply continues this message, so the reply's frame already covers it.
            (_, Role::Assistant) if place.is_last => 0,
            _ => self.message,
        };
        Ok(frame + when(place.call_count > 0, self.calls))
    }

    fn block(&self, prompt: &Prompt, place: Place, content: &Content) -> Result<usize> {
        let bills_thinking = match prompt.request.settings.thinking_turns {
            Some(turn_count) => place.later_thinking_turns < turn_count,
            None => place.is_in_last_turn || self.keeps_thinking,
        };
        let is_header = |content: &Content| matches!(content, Content::Text(text) if text.starts_with(BILLING_HEADER));
        let is_after_results = matches!(place.block_before, Some(Content::Result(_)))
            && !matches!(content, Content::Result(_));
        let own = match content {
            _ if place.message.role == Role::System && is_header(content) => 0,
            Content::Text(text) if place.message.role == Role::System => {
                usize::from(place.block_before.is_some_and(|before| !is_header(before)))
                    + prompt.count(text.trim_start_matches('\n'))?
            }
            Content::Text(text) => prompt.count_joined(place, text)?,
            Content::Data(data) => prompt.count(&data.write(Style::Compact))?,
            Content::Thinking(text) if bills_thinking => {
                let signature_chars = match place.block_after {
                    Some(&Content::Signature { char_count }) => char_count,
                    _ => 0,
                };
                thinking_tokens(self, prompt, text, signature_chars)?
            }
            Content::Encrypted { char_count, .. } if bills_thinking => {
                self.encrypted.tokens(*char_count)
            }
            Content::Thinking(_) | Content::Signature { .. } | Content::Encrypted { .. } => 0,
            Content::Image(image) => {
                when(place.is_in_result, self.image.in_result)
                    + image_tokens(&self.image, image.size)
            }
            Content::Document { text, labels } => {
                let frame = self.document
                    + labels.len() * self.document_title
                    + when(
                        prompt.request.settings.citations,
                        sentence_count(text) * self.cited_sentence,
                    );
                frame + prompt.count(text)? + prompt.count_each(labels)?
            }
            Content::Call(call) => {
                when(place.call_count > 1, self.parallel_call) + call_tokens(self, prompt, call)?
            }
            Content::Result(result) => {
                when(result.is_error, self.error) + result_tokens(prompt, result)?
            }
            Content::Special(special) => special_tokens(self, prompt, special)?,
        };
        Ok(own + when(is_after_results, self.after_results))
    }
}

/// Claude bills the full thinking, which its signature holds even if the text is empty or a summary.
fn thinking_tokens(
    rules: &Claude,
    prompt: &Prompt,
    text: &str,
    signature_chars: usize,
) -> Result<usize> {
    if text.is_empty() && signature_chars > 0 {
        return Ok(rules.thinking_block.max(rules.omitted_thinking.tokens(signature_chars)));
    }
    if signature_chars * 3 / 4 > text.len() + SIGNATURE_SLACK_BYTES {
        return Ok(rules.summarized_thinking.tokens(signature_chars));
    }
    Ok(rules.thinking_block + prompt.count(text)?)
}

/// A rough count of the sentences into which a document is cut for citations.
fn sentence_count(text: &str) -> usize {
    text.split_whitespace().filter(|word| word.ends_with(['.', '?', '!'])).count().max(1)
}

fn tool_tokens(rules: &Claude, prompt: &Prompt, tool: &Tool) -> Result<usize> {
    let examples = tool.examples.map(|it| prompt.count(&it.write(Style::Spaced))).transpose()?;
    let own = match &tool.kind {
        ToolKind::BuiltIn(kind) => built_in(&rules.built_in_tools, kind)?,
        ToolKind::Namespace(tools) => {
            tools.iter().map(|inner| tool_tokens(rules, prompt, inner)).sum::<Result<_>>()?
        }
        ToolKind::Custom { grammar } => function_tokens(prompt, tool)? + prompt.count(grammar)?,
        ToolKind::Function => function_tokens(prompt, tool)?,
    };
    Ok(own + examples.unwrap_or(0))
}

fn function_tokens(prompt: &Prompt, tool: &Tool) -> Result<usize> {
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
    // Add one for the line feed that follows. Counted with the text, it would be free, as it is at
    // the end of a message.
    Ok(prompt.count(&text)? + 1)
}

fn special_tokens(rules: &Claude, prompt: &Prompt, special: &Special) -> Result<usize> {
    let loaded = |tool| Ok(rules.loaded_tool + tool_tokens(rules, prompt, tool)?);
    match special {
        Special::Pdf(pdf) => {
            let Request { shape, settings, .. } = prompt.request;
            let is_text_only =
                *shape == Shape::Converse && !settings.citations && !rules.converse_shows_pages;
            let pages =
                if is_text_only { rules.document } else { pdf.pages()?.len() * rules.pdf_page };
            let labels =
                pdf.labels.len() * rules.document_title + prompt.count_each(&pdf.labels)?;
            // With citations, the frames of its sentences and lines cost about as much as its text.
            Ok(pages
                + labels
                + (1 + usize::from(settings.citations)) * prompt.count_pdf_text(pdf)?)
        }
        Special::Compaction { text, encrypted_chars: 0 } => {
            Ok(rules.compaction + prompt.count(text)?)
        }
        Special::Tools(tools) => tools.iter().map(loaded).sum(),
        Special::ToolReference(name) => loaded(prompt.deferred_tool(name)?),
        other => no_price(other.description()),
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

/// Returns an image's tokens, after shrinking it to the largest size within both limits.
fn image_tokens(rules: &ClaudeImage, size: Size) -> usize {
    let patches = |longest| size.within(longest).squares(PATCH_SIDE);
    let sides = (1..=size.longest().min(rules.max_side)).rev();
    rules.frame + sides.map(patches).find(|&count| count <= rules.max_patches).unwrap_or(1)
}
