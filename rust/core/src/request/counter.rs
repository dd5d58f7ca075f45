//! Counts any request through one interface, by a provider's rules, a chat template or a server.

use std::collections::HashSet;

use omnitok_catalog::{CATALOG, billing};

use super::bill::Bill;
use super::count::{self, PartKind, RequestCount};
use super::{Json, Request, RequestOptions};
use crate::error::Result;
use crate::load::LoadOptions;
use crate::tokenizer::{self, Tokenizer};

/// The source of a request's total. [`Chats::counter`](crate::Chats::counter) picks a model's.
#[derive(Clone, Copy)]
pub enum Counter<'a> {
    /// The catalog's rules for this model.
    Rules(&'a Tokenizer),
    /// An open model's chat format.
    Prompt(&'a dyn PromptCounter),
    /// A server.
    Server(&'a dyn Server),
}

/// Counts the prompt that an open model makes of a request.
pub trait PromptCounter {
    /// Counts `request`, which was read from `body`.
    fn count_prompt(
        &self,
        body: &Json,
        request: &Request,
        options: RequestOptions,
    ) -> Result<PromptCount>;

    /// Counts an ordinary text.
    fn count_text(&self, text: &str) -> Result<usize>;
}

/// The size of an open model's prompt.
pub struct PromptCount {
    /// Its tokens.
    pub total: usize,
    /// Whether the model is known to be served with another format.
    pub is_estimate: bool,
    /// The paths of what it leaves out.
    pub skipped: Vec<String>,
}

/// A server that counts requests. A front supplies it.
pub trait Server: Send + Sync {
    /// The name of its model.
    fn model(&self) -> &str;

    /// Returns the server's total for a body, and the paths of what could not be sent to it.
    fn count(&self, body: &Json, skip_unknown: bool) -> Result<(usize, Vec<String>)>;
}

impl Counter<'_> {
    /// Counts a request's input tokens, and says where they go.
    ///
    /// Where a template or a server gives the total, each part has the tokens of its own text, or
    /// an estimate of them, and the rest is overhead.
    pub fn count(&self, body: &Json, options: RequestOptions) -> Result<RequestCount> {
        let request = Request::read(body)?;
        let (total, is_estimate, skipped, parts) = match *self {
            Self::Rules(tokenizer) => return tokenizer.count_request(&request, options),
            Self::Prompt(model) => {
                let PromptCount { total, is_estimate, skipped } =
                    model.count_prompt(body, &request, options)?;
                let mut parts = self.estimate(&request)?.parts;
                let left_out: HashSet<&str> = skipped.iter().map(String::as_str).collect();
                for part in &mut parts {
                    let path = if part.kind == PartKind::Tool { "tools" } else { &part.path };
                    part.num_tokens *= usize::from(!left_out.contains(path));
                }
                (total, is_estimate, skipped, parts)
            }
            Self::Server(server) => {
                let (total, skipped) = server.count(body, options.skip_unknown)?;
                (total, false, skipped, self.estimate(&request)?.parts)
            }
        };
        let exact = skipped.is_empty() && !is_estimate;
        Ok(RequestCount { total, exact, parts: count::scaled_to(parts, total), skipped })
    }

    /// Counts a request's input tokens, with less work than [`count`](Self::count).
    pub fn total(&self, body: &Json, options: RequestOptions) -> Result<usize> {
        let request = Request::read(body)?;
        Ok(match *self {
            Self::Rules(tokenizer) => tokenizer.count_request(&request, options)?.total,
            Self::Prompt(model) => model.count_prompt(body, &request, options)?.total,
            Self::Server(server) => server.count(body, options.skip_unknown)?.0,
        })
    }

    /// Bills each part of a request separately. The parts add up to the true total only under a
    /// provider's rules.
    pub(super) fn estimate(&self, request: &Request) -> Result<Bill> {
        let messages = request.all_messages();
        match *self {
            Self::Rules(it) => {
                it.bill(request, &messages, Some(&it.rules()?), RequestOptions::default())
            }
            Self::Prompt(model) => {
                Bill::new(request, &messages, None, &|text| model.count_text(text))
            }
            Self::Server(server) => {
                by_rules(server.model(), request).map_or_else(|| request.by_length(), Ok)
            }
        }
    }
}

/// Bills a request by the catalog's rules for a server's model, or returns `None` if it cannot.
fn by_rules(model: &str, request: &Request) -> Option<Bill> {
    let rules = billing::find(&CATALOG.find(model)?)?;
    let options = LoadOptions { estimate: true, ..LoadOptions::default() };
    let local = tokenizer::from_pretrained(model, &options).ok()?;
    local.bill(request, &request.all_messages(), Some(&rules), RequestOptions::default()).ok()
}
