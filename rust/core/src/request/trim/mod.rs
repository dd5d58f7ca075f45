//! Trims a request to a number of tokens.
//!
//! `plan` puts the possible cuts in order, by the estimates in `weights`. The search here finds
//! how many of them are needed, and `edit` turns those into a [`Patch`], which each front applies
//! to its caller's own objects. What is returned has always been counted as a whole.

mod edit;
mod patch;
mod plan;
#[cfg(test)]
mod tests;
mod weights;

use std::str::FromStr;

use omnitok_catalog::binds_thinking;
pub use patch::Patch;
use plan::Stop;
use weights::Weights;

use super::{Counter, Json, Request, RequestOptions};
use crate::error::{Error, Result};

/// What a trimmed history keeps, besides the system prompt and the tools.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum KeepHistory {
    /// The first user message, the last one, and the newest call with its result. The oldest
    /// results are cleared first, and then the oldest calls and turns are dropped.
    #[default]
    Ends,
    /// The last turn. The oldest turns are dropped whole.
    End,
}

impl FromStr for KeepHistory {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "ends" => Ok(Self::Ends),
            "end" => Ok(Self::End),
            _ => Err(Error::Argument(format!("keep must be ends or end, not {name:?}"))),
        }
    }
}

/// How a request is to be trimmed.
#[derive(Debug, Clone, Copy, Default)]
pub struct TrimOptions {
    /// What must stay.
    pub keep: KeepHistory,
    /// Cuts are made in batches of this many tokens, at places that stay put as a history grows.
    pub free_at_least: usize,
    /// Whether to skip what cannot be counted offline, instead of failing.
    pub skip_unknown: bool,
}

impl Counter<'_> {
    /// Returns the changes that make a request fit in `max_tokens`.
    ///
    /// The patch applies to `given` itself, not to the result of [`Json::with_extra_body`].
    pub fn trim(&self, given: &Json, max_tokens: usize, options: TrimOptions) -> Result<Patch> {
        let patch = self.trim_sent(&given.clone().with_extra_body(), max_tokens, options)?;
        // Gemini's `countTokens` has the history inside one of these.
        let mut wrappers = ["generateContentRequest", "generate_content_request"].into_iter();
        let has_history =
            |key: &&str| given.get(key).is_some_and(|it| it.get("contents").is_some());
        Ok(match wrappers.find(has_history) {
            Some(key) => Patch::Fields([(key.to_owned(), patch)].into()),
            None => patch,
        })
    }

    fn trim_sent(&self, body: &Json, max_tokens: usize, options: TrimOptions) -> Result<Patch> {
        let counting = RequestOptions { skip_unknown: options.skip_unknown, ..Default::default() };
        let total = self.total(body, counting)?;
        let request = Request::read(body)?;
        let binds_thinking = self.models(body).any(binds_thinking);
        // A provider's rules are for its own API. An open model's template may want turns to
        // alternate, whatever the shape of the body.
        let must_alternate = !matches!(self, Self::Rules(_)) || !request.shape.is_openai();
        let editor = edit::Editor { body, request: &request, binds_thinking, must_alternate };
        if total <= max_tokens {
            return Ok(editor.patch(&[]));
        }

        let weights = Weights::new(self, &editor, total)?;
        let plan = plan::plan(&editor, weights, max_tokens, options)?;
        let patch = |stop: usize| editor.patch(&plan.cuts[..plan.stops[stop].cut_count]);
        let count = |stop: usize| self.total(&patch(stop).applied_to(body), counting);
        let last = plan.stops.len() - 1;
        let least = if last == 0 { total } else { count(last)? };
        if least > max_tokens {
            return Err(too_small(options.keep, least, max_tokens));
        }
        let ends = [Probe { stop: 0, total }, Probe { stop: last, total: least }];
        Ok(patch(first_that_fits(&plan.stops, ends, max_tokens, count)?))
    }

    /// Returns the names of the models that the body may be sent to.
    fn models<'a>(&'a self, body: &'a Json) -> impl Iterator<Item = &'a str> {
        let own = match self {
            Self::Rules(tokenizer) => Some(&*tokenizer.info().name),
            Self::Server(server) => Some(server.model()),
            Self::Prompt(_) => None,
        };
        own.into_iter().chain(body.text("model")).chain(body.text("modelId"))
    }
}

/// One of a plan's stops, and the request's total there.
#[derive(Clone, Copy)]
struct Probe {
    stop: usize,
    total: usize,
}

/// Finds the first stop that fits, between one that is over and one that is within. A count may
/// be a round trip to a server, so the search interpolates by the plan's estimates.
fn first_that_fits(
    stops: &[Stop],
    [mut over, mut within]: [Probe; 2],
    max_tokens: usize,
    count: impl Fn(usize) -> Result<usize>,
) -> Result<usize> {
    let mut round = 0;
    while within.stop - over.stop > 1 {
        let (high, low) = (stops[over.stop].estimate as f64, stops[within.stop].estimate as f64);
        let share = (over.total - max_tokens) as f64 / (over.total - within.total) as f64;
        let guess = match round {
            // Bisect every second round, so that bad estimates cannot make the search linear.
            4.. if round % 2 == 0 => over.stop.midpoint(within.stop),
            _ => stops.partition_point(|it| it.estimate as f64 > high - (high - low) * share),
        };
        let stop = guess.clamp(over.stop + 1, within.stop - 1);
        let total = count(stop)?;
        *(if total <= max_tokens { &mut within } else { &mut over }) = Probe { stop, total };
        round += 1;
    }
    Ok(within.stop)
}

fn too_small(keep: KeepHistory, least: usize, max_tokens: usize) -> Error {
    let history = match keep {
        KeepHistory::Ends => {
            "the first user message, and the message and newest call of the last user turn"
        }
        KeepHistory::End => "and the last user turn",
    };
    Error::Argument(format!(
        "the system prompt, the tools, {history} need {least} tokens, and only {max_tokens} are \
         allowed; shorten them or allow more"
    ))
}
