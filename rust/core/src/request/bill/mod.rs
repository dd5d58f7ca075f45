//! Bills a request by a provider's rules. Each token goes to one part, so the parts add up.

mod claude;
mod gemini;
mod gemma;
mod openai;
mod plain;
mod python;
mod typescript;

use std::ops::Range;

use omnitok_catalog::billing::Rules;

use super::count::{self, PartKind, RequestPart};
use super::form::{Block, Content, Message, Output, Request, Role, SchemaField, Tool};
use super::schema::{Expander, Schema};
use crate::error::{Result, interrupt};

/// What one provider bills for each piece of a request.
trait Provider {
    /// What belongs to no message, tool or schema.
    fn overhead(&self, prompt: &Prompt) -> Result<usize>;
    fn tool(&self, prompt: &Prompt, index: usize, tool: &Tool) -> Result<usize>;
    fn output(&self, prompt: &Prompt, output: &Output) -> Result<usize>;
    /// What a message costs besides its blocks.
    fn frame(&self, prompt: &Prompt, place: Place) -> Result<usize>;
    /// A block's own tokens. The images and documents in a result are billed after it, apart.
    fn block(&self, prompt: &Prompt, place: Place, content: &Content) -> Result<usize>;
}

/// Counts a text's tokens.
pub type Counter<'a> = &'a dyn Fn(&str) -> Result<usize>;

/// A request with some of its messages, and the means to count them.
struct Prompt<'a> {
    request: &'a Request<'a>,
    messages: &'a [&'a Message<'a>],
    counter: Counter<'a>,
    expander: Expander,
}

impl Prompt<'_> {
    fn count(&self, text: &str) -> Result<usize> {
        if text.is_empty() { Ok(0) } else { (self.counter)(text) }
    }

    fn count_each(&self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<usize> {
        texts.into_iter().map(|text| self.count(text.as_ref())).sum()
    }

    /// What a text adds to the one before it in its message. Nothing stands between the two, so a
    /// token may span both.
    fn count_joined(&self, place: Place, text: &str) -> Result<usize> {
        const SEAM_CHARS: usize = 8;
        let Some(Content::Text(before)) = place.block_before else { return self.count(text) };
        let seam = &before[before.char_indices().nth_back(SEAM_CHARS).map_or(0, |(at, _)| at)..];
        Ok(self.count(&[seam, text].concat())?.saturating_sub(self.count(seam)?))
    }

    fn expand<'s>(&self, field: &'s SchemaField) -> Result<Schema<'s>> {
        self.expander.expand(field)
    }

    /// The first message, if that is a system prompt.
    fn system(&self) -> Option<&Message<'_>> {
        self.messages.first().copied().filter(|message| message.role == Role::System)
    }

    fn has_tools(&self) -> bool {
        !self.request.tools.is_empty()
    }
}

/// Where a block is.
#[derive(Clone, Copy)]
struct Place<'a> {
    message: &'a Message<'a>,
    previous: Option<&'a Message<'a>>,
    /// Whether only system prompts come before it.
    is_first_spoken: bool,
    is_last: bool,
    /// Whether the user has not spoken since, other than to answer calls.
    is_in_last_turn: bool,
    /// How many calls the message has.
    call_count: usize,
    /// The blocks of the message on either side of this one.
    block_before: Option<&'a Content<'a>>,
    block_after: Option<&'a Content<'a>>,
    is_in_result: bool,
}

/// A request's parts, in the order of the prompt.
#[derive(Default)]
pub struct Bill {
    pub parts: Vec<RequestPart>,
    /// Which of them each message has.
    of_messages: Vec<Range<usize>>,
}

impl Bill {
    /// Bills these of a request's messages. Without rules, it bills their text and no more.
    pub fn new(
        request: &Request,
        messages: &[&Message],
        rules: Option<&Rules>,
        counter: Counter,
    ) -> Result<Self> {
        let provider: &dyn Provider = match rules {
            Some(Rules::OpenAi(model)) => &openai::OpenAi::new(model, request.shape),
            Some(Rules::Claude(model)) => *model,
            Some(Rules::Gemini(model)) => model,
            None => &plain::Plain,
        };
        let prompt = Prompt { request, messages, counter, expander: Expander::default() };
        let mut bill = Self::default();
        for (index, tool) in request.tools.iter().enumerate() {
            interrupt::check()?;
            bill.add(PartKind::Tool, &tool.path, tool.name, provider.tool(&prompt, index, tool)?);
        }
        if let Some(output) = &request.output {
            bill.add(
                PartKind::Schema,
                &output.path,
                output.name,
                provider.output(&prompt, output)?,
            );
        }
        let first_spoken = messages.iter().position(|message| message.role != Role::System);
        let last_turn = messages.iter().rposition(|message| message.opens_turn());
        for (index, &message) in messages.iter().enumerate() {
            interrupt::check()?;
            let place = Place {
                message,
                previous: index.checked_sub(1).map(|before| messages[before]),
                is_first_spoken: first_spoken == Some(index),
                is_last: index + 1 == messages.len(),
                is_in_last_turn: last_turn.is_none_or(|start| index >= start),
                call_count: message.calls().count(),
                block_before: None,
                block_after: None,
                is_in_result: false,
            };
            bill.add_message(provider, &prompt, place)?;
        }
        bill.add(PartKind::Overhead, "", "", provider.overhead(&prompt)?);
        Ok(bill)
    }

    pub fn total(&self) -> usize {
        count::total(&self.parts)
    }

    pub fn message_totals(&self) -> Vec<usize> {
        self.of_messages.iter().map(|range| count::total(&self.parts[range.clone()])).collect()
    }

    /// A message's frame goes to its first part.
    fn add_message(
        &mut self,
        provider: &dyn Provider,
        prompt: &Prompt,
        place: Place,
    ) -> Result<()> {
        let (start, message) = (self.parts.len(), place.message);
        self.add_blocks(provider, prompt, place, &message.blocks)?;
        if self.parts.len() == start {
            self.add(kind_of_text(message), &message.path, message.role_name, 0);
        }
        self.parts[start].num_tokens += provider.frame(prompt, place)?;
        self.of_messages.push(start..self.parts.len());
        Ok(())
    }

    fn add_blocks(
        &mut self,
        provider: &dyn Provider,
        prompt: &Prompt,
        place: Place,
        blocks: &[Block],
    ) -> Result<()> {
        let role = place.message.role_name;
        let at = |index: usize| blocks.get(index).map(|block| &block.content);
        for (index, Block { path, content }) in blocks.iter().enumerate() {
            let (kind, name) = match content {
                Content::Text(_) | Content::Data(_) if place.is_in_result => continue,
                Content::Text(_) | Content::Data(_) => (kind_of_text(place.message), role),
                Content::Thinking(_) | Content::Encrypted { .. } => (PartKind::Thinking, role),
                Content::Image(_) => (PartKind::Image, role),
                Content::Document { .. } => (PartKind::Document, role),
                Content::Call(call) => (PartKind::ToolCall, call.name),
                Content::Result(result) => (PartKind::ToolResult, result.name),
            };
            let (block_before, block_after) = (index.checked_sub(1).and_then(at), at(index + 1));
            let place = Place { block_before, block_after, ..place };
            self.add(kind, path, name, provider.block(prompt, place, content)?);
            if let Content::Result(result) = content {
                let inside = Place { is_in_result: true, ..place };
                self.add_blocks(provider, prompt, inside, &result.blocks)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, kind: PartKind, path: &str, name: &str, num_tokens: usize) {
        self.parts.push(RequestPart {
            kind,
            path: path.to_owned(),
            name: name.to_owned(),
            num_tokens,
        });
    }
}

fn kind_of_text(message: &Message) -> PartKind {
    if message.role == Role::System { PartKind::System } else { PartKind::Message }
}

/// A figure where something holds, and else nothing.
fn when(holds: bool, num_tokens: usize) -> usize {
    if holds { num_tokens } else { 0 }
}
