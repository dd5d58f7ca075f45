//! Bills a request by a provider's rules. Each token goes to one part, so the parts add up.

mod claude;
mod clearing;
mod footprint;
mod gemini;
mod gemini_python;
mod gemma;
mod openai;
mod place;
mod plain;
#[cfg(test)]
pub(super) mod tests;
mod typescript;

use std::collections::HashMap;
use std::ops::Range;

use omnitok_catalog::billing::{BuiltInTools, Rules};

use super::count::{self, PartKind, RequestPart};
use super::form::{Block, Cause, Content, Message, Output, Request, Role, SchemaField, Skipped};
use super::form::{Special, Tool};
use super::pdf::Pdf;
use super::schema::{Expander, Schema};
use crate::error::{Error, Result, interrupt, memory};
use clearing::Cleared;
use footprint::{PART_BYTES, block_bytes, tool_bytes};
use place::{Place, places};

/// What one provider bills for each piece of a request.
///
/// Where its rules have no price for a tool, a schema or a block, it returns [`no_price`].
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

/// Says that the rules cannot count something. `what` describes it, with its article.
fn no_price<T>(what: impl Into<String>) -> Result<T> {
    Err(Error::Unsupported(what.into()))
}

/// Looks up the price of a tool that the provider defines and the client runs.
fn built_in(prices: &BuiltInTools, kind: &str) -> Result<usize> {
    prices.find(kind).map_or_else(|| no_price(format!("a built-in tool of type {kind:?}")), Ok)
}

/// Counts a text's tokens.
pub type Counter<'a> = &'a dyn Fn(&str) -> Result<usize>;

/// A request with some of its messages, and the means to count them.
struct Prompt<'a> {
    request: &'a Request<'a>,
    messages: &'a [&'a Message<'a>],
    counter: Counter<'a>,
    expander: Expander,
    cleared: &'a Cleared<'a>,
    /// How many images and PDFs the messages have.
    media_count: usize,
    tools_by_name: HashMap<&'a str, &'a Tool<'a>>,
}

impl Prompt<'_> {
    fn count(&self, text: &str) -> Result<usize> {
        if text.is_empty() { Ok(0) } else { (self.counter)(text) }
    }

    fn count_each(&self, texts: impl IntoIterator<Item: AsRef<str>>) -> Result<usize> {
        texts.into_iter().map(|text| self.count(text.as_ref())).sum()
    }

    /// Counts the tokens that a text adds to the previous text in its message. They are joined with
    /// no separator, so a token may span both.
    fn count_joined(&self, place: Place, text: &str) -> Result<usize> {
        const SEAM_CHARS: usize = 8;
        let Some(Content::Text(before)) = place.block_before else { return self.count(text) };
        let seam = &before[before.char_indices().nth_back(SEAM_CHARS).map_or(0, |(at, _)| at)..];
        Ok(self.count(&[seam, text].concat())?.saturating_sub(self.count(seam)?))
    }

    /// The tokens of the text on all of a PDF's pages.
    fn count_pdf_text(&self, pdf: &Pdf) -> Result<usize> {
        self.count_each(pdf.pages()?.iter().map(|page| &page.text))
    }

    fn expand<'s>(&self, field: &'s SchemaField) -> Result<Schema<'s>> {
        self.expander.expand(field)
    }

    /// The first message, if that is a system prompt.
    fn system(&self) -> Option<&Message<'_>> {
        self.messages.first().copied().filter(|message| message.role == Role::System)
    }

    fn has_tools(&self) -> bool {
        self.tools().next().is_some()
    }

    fn tools(&self) -> impl Iterator<Item = &Tool<'_>> {
        self.request.tools.iter().chain(&self.request.special_tools)
    }

    /// The tool that a reference within the conversation names.
    fn deferred_tool(&self, name: &str) -> Result<&Tool<'_>> {
        self.tools_by_name
            .get(name)
            .copied()
            .map_or_else(|| no_price("the name of a tool that is not in the request"), Ok)
    }
}

/// A request's parts, in the order of the prompt.
#[derive(Default)]
pub struct Bill {
    pub parts: Vec<RequestPart>,
    /// What the rules could not count.
    pub skipped: Vec<Skipped>,
    /// The range of `parts` that belongs to each message.
    of_messages: Vec<Range<usize>>,
}

impl Bill {
    /// Bills a request with only the given messages. Without rules, it bills only their text.
    pub fn new(
        request: &Request,
        messages: &[&Message],
        rules: Option<&Rules>,
        counter: Counter,
    ) -> Result<Self> {
        let provider: &dyn Provider = match rules {
            _ if request.settings.is_embedding => &plain::Plain,
            Some(Rules::OpenAi(model)) => &openai::OpenAi::new(model, request),
            Some(Rules::Claude(model)) => *model,
            // Gateways mostly send Gemini's requests to Vertex AI.
            Some(Rules::Gemini(model)) if request.settings.through_gateway => &model.on_vertex(),
            Some(Rules::Gemini(model)) => model,
            Some(Rules::Embedding) | None => &plain::Plain,
        };
        let blocks = || messages.iter().flat_map(|it| &it.blocks).flat_map(Block::with_inner);
        let tools = || request.tools.iter().chain(&request.special_tools);
        let part_count =
            blocks().count() + messages.len() + tools().count() + request.skipped.len();
        let is_media = |block: &&Block| {
            matches!(block.content, Content::Image(_) | Content::Special(Special::Pdf(_)))
        };
        let media_count = blocks().filter(is_media).count();
        let bill = |cleared: &Cleared| {
            memory::ensure(part_count * PART_BYTES, "the request")?;
            let expander = Expander::default();
            let tools_by_name = tools().map(|tool| (tool.name, tool)).collect();
            Self::of(
                provider,
                &Prompt {
                    request,
                    messages,
                    counter,
                    expander,
                    cleared,
                    media_count,
                    tools_by_name,
                },
            )
        };
        let whole = bill(&Cleared::default())?;
        let Some(clearing) = &request.clearing else { return Ok(whole) };
        let Some(cleared) = Cleared::new(clearing, messages, whole.total()) else {
            return Ok(whole);
        };
        let shorter = bill(&cleared)?;
        Ok(if shorter.total() + clearing.min_tokens <= whole.total() { shorter } else { whole })
    }

    fn of(provider: &dyn Provider, prompt: &Prompt) -> Result<Self> {
        let request = prompt.request;
        let mut bill = Self::default();
        bill.skipped
            .extend(request.skipped.iter().filter(|it| it.cause != Cause::NeedsRules).cloned());
        bill.skipped.extend(request.settings.skipped_documents());
        for (index, tool) in prompt.tools().enumerate() {
            interrupt::check()?;
            memory::ensure(tool_bytes(tool), "the request")?;
            bill.try_add(
                PartKind::Tool,
                &tool.path,
                tool.name,
                provider.tool(prompt, index, tool),
            )?;
        }
        if let Some(output) = &request.output {
            memory::ensure(output.schema.json.size().working_bytes(), "the request")?;
            let price = provider.output(prompt, output);
            bill.try_add(PartKind::Schema, &output.path, output.name, price)?;
        }
        for (message, place) in prompt.messages.iter().zip(places(prompt.messages)) {
            interrupt::check()?;
            let start = bill.parts.len();
            match place {
                Some(place) => bill.add_message(provider, prompt, place)?,
                None => bill.add(kind_of_text(message), &message.path, message.role_name, 0),
            }
            bill.of_messages.push(start..bill.parts.len());
        }
        bill.add(PartKind::Overhead, "", "", provider.overhead(prompt)?);
        Ok(bill)
    }

    pub fn total(&self) -> usize {
        count::total(&self.parts)
    }

    pub fn message_totals(&self) -> Vec<usize> {
        self.of_messages.iter().map(|range| count::total(&self.parts[range.clone()])).collect()
    }

    /// Adds a message's parts. The first part also gets the tokens of the message's frame.
    fn add_message(
        &mut self,
        provider: &dyn Provider,
        prompt: &Prompt,
        place: Place,
    ) -> Result<()> {
        let (start, message) = (self.parts.len(), place.message);
        let first_shown = message.blocks.iter().rposition(Block::is_compaction).unwrap_or(0);
        self.add_blocks(provider, prompt, place, &message.blocks[first_shown..])?;
        if self.parts.len() == start {
            self.add(kind_of_text(message), &message.path, message.role_name, 0);
        }
        self.parts[start].num_tokens += provider.frame(prompt, place)?;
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
                // It is billed with the thinking before it.
                Content::Signature { .. } => continue,
                Content::Thinking(_) | Content::Encrypted { .. } => (PartKind::Thinking, role),
                Content::Image(_) | Content::Special(Special::LowDetailImage) => {
                    (PartKind::Image, role)
                }
                Content::Document { .. } | Content::Special(Special::Pdf(_)) => {
                    (PartKind::Document, role)
                }
                Content::Special(Special::Tools(_)) => (PartKind::Tool, role),
                Content::Special(Special::ToolReference(name)) => (PartKind::Tool, *name),
                Content::Special(Special::Compaction { .. } | Special::Ids(_)) => {
                    (PartKind::Message, role)
                }
                Content::Call(call) => (PartKind::ToolCall, call.name),
                Content::Result(result) => (PartKind::ToolResult, result.name),
            };
            let (block_before, block_after) = (index.checked_sub(1).and_then(at), at(index + 1));
            let place = Place { block_before, block_after, ..place };
            let stand_in = prompt.cleared.stand_in(content);
            let content = stand_in.as_ref().unwrap_or(content);
            memory::ensure(block_bytes(content), "the request")?;
            self.try_add(kind, path, name, provider.block(prompt, place, content))?;
            if let Content::Result(result) = content {
                let inside = Place { is_in_result: true, ..place };
                self.add_blocks(provider, prompt, inside, &result.blocks)?;
            }
        }
        Ok(())
    }

    /// Adds a part, or records it as skipped if the rules have no price for it.
    fn try_add(
        &mut self,
        kind: PartKind,
        path: &str,
        name: &str,
        price: Result<usize>,
    ) -> Result<()> {
        match price {
            Err(Error::Unsupported(what)) => self.skipped.push(Skipped::new(path, what)),
            price => self.add(kind, path, name, price?),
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

/// Returns `num_tokens` if the condition holds, and otherwise 0.
fn when(holds: bool, num_tokens: usize) -> usize {
    if holds { num_tokens } else { 0 }
}
