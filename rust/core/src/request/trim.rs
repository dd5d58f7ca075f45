//! Finds how many of a request's oldest turns must go.
//!
//! A turn starts where the user speaks, and runs through the calls and results that follow. Only
//! whole turns go, so what is left is a conversation that a provider accepts.

use super::form::{Message, Request, Role, Shape};
use crate::error::{Error, Result};

/// The places where a request's history may start.
pub struct Turns<'a> {
    request: &'a Request<'a>,
    /// In order, from the whole history to its last turn.
    starts: Vec<Start>,
}

#[derive(Clone, Copy)]
struct Start {
    /// The index of its message.
    message: usize,
    /// The weight of the messages that starting there drops.
    dropped: usize,
}

impl<'a> Turns<'a> {
    /// `weights` has each message's tokens, or a guess at them.
    pub fn new(request: &'a Request, weights: &[usize]) -> Self {
        let messages = &request.messages;
        // A user may speak between a call and its result, and the history cannot start there.
        let (mut can_start, mut earliest_call) = (vec![false; messages.len()], usize::MAX);
        for (index, message) in messages.iter().enumerate().rev() {
            let calls = message.results().filter_map(|result| result.call_message);
            earliest_call = calls.fold(earliest_call, usize::min);
            can_start[index] = message.opens_turn() && earliest_call >= index;
        }

        let mut turns = Self { request, starts: vec![Start { message: 0, dropped: 0 }] };
        let (mut dropped, mut drops_any) = (0, false);
        for (index, message) in messages.iter().enumerate() {
            if can_start[index] && drops_any {
                turns.starts.push(Start { message: index, dropped });
            }
            if !turns.always_keeps(message) {
                (dropped, drops_any) = (dropped + weights[index], true);
            }
        }
        turns
    }

    /// Anthropic refuses a list that opens with a system message, so there it goes with its turn.
    fn always_keeps(&self, message: &Message) -> bool {
        let is_in_turn = self.request.shape == Shape::Anthropic && message.items.start > 0;
        message.role == Role::System && !is_in_turn
    }

    /// What is kept if the history starts at this message.
    pub fn messages(&self, start: usize) -> Vec<&'a Message<'a>> {
        let (older, kept) = self.request.messages.split_at(start);
        older.iter().filter(|message| self.always_keeps(message)).chain(kept).collect()
    }

    /// The same, as indexes into the body's list.
    pub fn items(&self, start: usize) -> Vec<usize> {
        self.messages(start).iter().flat_map(|message| message.items.clone()).collect()
    }

    /// The items of the longest history that fits, or `None` if the whole does.
    ///
    /// `count` gives the request's total from a start, and may cost a rendering or a round trip.
    /// So the search interpolates by weight. If the weights are tokens, one count confirms it.
    pub fn fit<E: From<Error>>(
        &self,
        max_tokens: usize,
        total: usize,
        weights_are_tokens: bool,
        mut count: impl FnMut(usize) -> Result<usize, E>,
    ) -> Result<Option<Vec<usize>>, E> {
        if total <= max_tokens {
            return Ok(None);
        }
        let (starts, last) = (&self.starts, self.starts.len() - 1);
        let first_dropping = |weight| starts.partition_point(|start| start.dropped < weight);
        if let Some(start) = starts.get(first_dropping(total - max_tokens))
            && weights_are_tokens
            && count(start.message)? + start.dropped == total
        {
            return Ok(Some(self.items(start.message)));
        }

        let least = if last == 0 { total } else { count(starts[last].message)? };
        if least > max_tokens {
            return Err(too_small(least, max_tokens).into());
        }
        // Each is an index into `starts` and its total.
        let (mut over, mut within) = ((0, total), (last, least));
        for step in 0.. {
            if within.0 - over.0 == 1 {
                break;
            }
            let (low, high) = (starts[over.0].dropped, starts[within.0].dropped);
            let share = (over.1 - max_tokens) as f64 / (over.1 - within.1) as f64;
            let guess = match step {
                // Weights that mislead must not make the search linear.
                4.. if step % 2 == 0 => over.0.midpoint(within.0),
                _ => first_dropping(low + ((high - low) as f64 * share).ceil() as usize),
            };
            let index = guess.clamp(over.0 + 1, within.0 - 1);
            let found = count(starts[index].message)?;
            *(if found <= max_tokens { &mut within } else { &mut over }) = (index, found);
        }
        Ok(Some(self.items(starts[within.0].message)))
    }
}

fn too_small(least: usize, max_tokens: usize) -> Error {
    Error::Argument(format!(
        "the system prompt, the tools and the last user turn need {least} tokens, and only \
         {max_tokens} are allowed; shorten them or allow more"
    ))
}
