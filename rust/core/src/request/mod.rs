//! Counts a whole request as its provider bills it, and trims it to fit.
//!
//! A body becomes [`Json`], `read` converts any of its five shapes into one `form`, and `bill`
//! applies a provider's rules to that form. So any shape works with any model. When a chat template
//! or a server gives the total instead, `write` converts the request to the shape that it takes. A
//! [`Counter`] stands for the rules, the template or the server.

mod bill;
mod count;
mod counter;
mod form;
mod json;
mod media;
mod pdf;
mod read;
mod schema;
mod trim;
mod write;

use omnitok_catalog::billing::{self, Rules};

use bill::Bill;
pub use count::{PartKind, RequestCount, RequestGroup, RequestPart};
pub use counter::{Counter, PromptCount, PromptCounter, Server};
use form::Message;
pub use form::{Request, Shape};
pub use json::{Json, Opened, Style};
pub use pdf::{PdfPage, set_pdf_reader};
pub use trim::{KeepHistory, Patch, TrimOptions};
pub use write::{Origin, Written};

use crate::error::{Error, Result};
use crate::tokenizer::{Options, Tokenizer};

/// How a request is to be counted.
#[derive(Debug, Clone, Copy, Default)]
pub struct RequestOptions {
    /// Whether to skip and list what cannot be counted offline, instead of failing.
    pub skip_unknown: bool,
    /// Whether text such as `<|endoftext|>` is read as a special token. No provider does that.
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

    fn rules(&self) -> Result<Rules<'static>> {
        self.info().catalog.as_ref().and_then(billing::find).ok_or_else(|| {
            Error::Unsupported(format!(
                "{:?} is not a chat model of OpenAI, Anthropic or Google, so it has no rules",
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

impl Request<'_> {
    /// Estimates the bill from the length of the text, for when there is no vocabulary.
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
