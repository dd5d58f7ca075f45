//! Counts a whole request as its provider bills it, and trims it to fit.
//!
//! A body becomes [`Json`], `read` takes any of five shapes of it into one `form`, and `bill`
//! applies a provider's rules to that. So any shape goes with any model. Where a chat template or
//! a server gives the total instead, `write` puts the request into the shape that it takes.

mod bill;
mod count;
mod form;
mod json;
mod media;
mod pdf;
mod read;
mod schema;
mod trim;
mod write;

use omnitok_catalog::CATALOG;
use omnitok_catalog::billing::{self, Rules};

use bill::Bill;
pub use count::{PartKind, RequestCount, RequestPart};
use form::Message;
pub use form::{Request, Shape};
pub use json::{Json, Opened};
pub use pdf::{PdfPage, set_pdf_reader};
use trim::{Counting, Turns};
pub use write::Written;

use crate::error::{Error, Result};
use crate::load::LoadOptions;
use crate::tokenizer::{self, Options, Tokenizer};

/// How a request is to be counted.
#[derive(Debug, Clone, Copy, Default)]
pub struct RequestOptions {
    /// Whether what cannot be counted offline is left out and listed, and is not an error.
    pub skip_unknown: bool,
    /// Whether text such as `<|endoftext|>` is its special token. No provider reads it so.
    pub parse_special: bool,
}

impl Tokenizer {
    /// Whether the catalog has rules for this model's requests.
    pub fn bills_requests(&self) -> bool {
        self.rules().is_ok()
    }

    /// A request's input tokens, by its provider's rules.
    pub fn count_request(
        &self,
        request: &Request,
        options: RequestOptions,
    ) -> Result<RequestCount> {
        let rules = self.rules()?;
        let bill = self.bill(request, &request.all_messages(), Some(&rules), options)?;
        let skipped = form::skipped_paths(&bill.skipped, options.skip_unknown)?;
        Ok(RequestCount { total: bill.total(), exact: false, parts: bill.parts, skipped })
    }

    /// The indexes of the items under [`Shape::history_key`] to keep, for the request to count at
    /// most `max_tokens`. `None` means that it fits as it is.
    pub fn trim_request(
        &self,
        request: &Request,
        max_tokens: usize,
        options: RequestOptions,
    ) -> Result<Option<Vec<usize>>> {
        let rules = self.rules()?;
        let bill = |messages: &[&Message]| self.bill(request, messages, Some(&rules), options);
        let whole = bill(&request.all_messages())?;
        form::skipped_paths(&whole.skipped, options.skip_unknown)?;
        let turns = Turns::new(request, &whole.message_totals());
        turns.fit(max_tokens, whole.total(), Counting::Rules, |kept| Ok(bill(kept)?.total()))
    }

    fn rules(&self) -> Result<Rules<'static>> {
        self.info().catalog.as_ref().and_then(billing::find).ok_or_else(|| {
            Error::Unsupported(format!(
                "{:?} is not a chat model of OpenAI, Anthropic or Google; a request to an open \
                 model is counted through its chat template, which needs omnitok for Python",
                self.info().name
            ))
        })
    }

    fn bill(
        &self,
        request: &Request,
        messages: &[&Message],
        rules: Option<&Rules>,
        options: RequestOptions,
    ) -> Result<Bill> {
        let options = Options { parse_special: options.parse_special, add_special_tokens: false };
        Bill::new(request, messages, rules, &|text| self.count(text.into(), options))
    }
}

/// What gave a request's total, where the catalog's rules did not.
#[derive(Clone, Copy)]
pub enum CountedBy<'a> {
    /// This model's chat template.
    Template {
        /// The model.
        tokenizer: &'a Tokenizer,
        /// False if the template leaves the tools out.
        shows_tools: bool,
    },
    /// A server, for the model of this name.
    Server(&'a str),
}

impl Request<'_> {
    /// Parts that add up to a total which was counted elsewhere. Each has its own text's tokens,
    /// or an estimate of them, and the rest is overhead.
    pub fn apportion(&self, total: usize, counted_by: CountedBy) -> Result<Vec<RequestPart>> {
        let (messages, options) = (self.all_messages(), RequestOptions::default());
        let parts = match counted_by {
            CountedBy::Template { tokenizer, shows_tools } => {
                let mut parts = tokenizer.bill(self, &messages, None, options)?.parts;
                for tool in parts.iter_mut().filter(|it| it.kind == PartKind::Tool && !shows_tools)
                {
                    tool.num_tokens = 0;
                }
                parts
            }
            CountedBy::Server(model) => match built_in(model) {
                Some((local, rules)) => local.bill(self, &messages, Some(&rules), options)?.parts,
                None => self.by_length()?.parts,
            },
        };
        Ok(count::scaled_to(parts, total))
    }

    /// [`Tokenizer::trim_request`], where `count` gives the total with the items that it is given,
    /// or for `None` with all of them.
    pub fn trim_by<E: From<Error>>(
        &self,
        max_tokens: usize,
        is_remote: bool,
        mut count: impl FnMut(Option<&[usize]>) -> Result<usize, E>,
    ) -> Result<Option<Vec<usize>>, E> {
        let turns = Turns::new(self, &self.by_length()?.message_totals());
        let counting = if is_remote { Counting::Server } else { Counting::Template };
        turns.fit(max_tokens, count(None)?, counting, |kept| count(Some(&trim::items(kept))))
    }

    /// A guess, for when there is no vocabulary.
    fn by_length(&self) -> Result<Bill> {
        const BYTES_PER_TOKEN: usize = 4;
        Bill::new(self, &self.all_messages(), None, &|text| {
            Ok(text.len().div_ceil(BYTES_PER_TOKEN))
        })
    }

    fn all_messages(&self) -> Vec<&Message<'_>> {
        self.messages.iter().collect()
    }
}

fn built_in(model: &str) -> Option<(Tokenizer, Rules<'static>)> {
    let rules = billing::find(&CATALOG.find(model)?)?;
    let options = LoadOptions { estimate: true, ..LoadOptions::default() };
    Some((tokenizer::from_pretrained(model, &options).ok()?, rules))
}
