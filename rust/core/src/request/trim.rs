//! Finds how many of a request's oldest turns must go.
//!
//! A turn starts where the user speaks, and runs through the calls and results that follow. Only
//! whole turns go, so what is left is a conversation that a provider accepts.

use std::ops::Range;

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

/// The first turn of a history, and the request's total with that history.
#[derive(Clone, Copy)]
struct Probe {
    turn: usize,
    total: usize,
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

    /// These turns and the last, after the other messages that are always kept.
    fn messages(&self, turns: Range<usize>) -> Vec<&'a Message<'a>> {
        let all = &self.request.messages;
        let [start, end, last] =
            [turns.start, turns.end, self.starts.len() - 1].map(|turn| self.starts[turn].message);
        let others = all[..start].iter().chain(&all[end..last]);
        others
            .filter(|it| self.always_keeps(it))
            .chain(&all[start..end])
            .chain(&all[last..])
            .collect()
    }

    /// The items of the longest history that fits, or `None` if the whole does. `count` gives the
    /// request's total with some of its messages.
    pub fn fit<E: From<Error>>(
        &self,
        max_tokens: usize,
        total: usize,
        mut count: impl FnMut(&[&Message]) -> Result<usize, E>,
    ) -> Result<Option<Vec<usize>>, E> {
        if total <= max_tokens {
            return Ok(None);
        }
        let last = self.starts.len() - 1;
        let mut count = |turns| count(&self.messages(turns));
        let kept = |turn| Ok(Some(items(&self.messages(turn..last))));
        let least = if last == 0 { total } else { count(last..last)? };
        if least > max_tokens {
            return Err(too_small(least, max_tokens).into());
        }
        let ends = [Probe { turn: 0, total }, Probe { turn: last, total: least }];
        kept(self.search(ends, max_tokens, |turn| count(turn..last))?.turn)
    }

    /// Finds the first turn that fits, between one that is over and one that is within. A count is
    /// costly, so it interpolates by weight.
    fn search<E>(
        &self,
        [mut over, mut within]: [Probe; 2],
        max_tokens: usize,
        mut count: impl FnMut(usize) -> Result<usize, E>,
    ) -> Result<Probe, E> {
        for step in 0.. {
            if within.turn - over.turn == 1 {
                break;
            }
            let (low, high) = (self.starts[over.turn].dropped, self.starts[within.turn].dropped);
            let share = (over.total - max_tokens) as f64 / (over.total - within.total) as f64;
            let guess = match step {
                // Weights that mislead must not make the search linear.
                4.. if step % 2 == 0 => over.turn.midpoint(within.turn),
                _ => self.first_dropping(low + ((high - low) as f64 * share).ceil() as usize),
            };
            let turn = guess.clamp(over.turn + 1, within.turn - 1);
            let total = count(turn)?;
            *(if total <= max_tokens { &mut within } else { &mut over }) = Probe { turn, total };
        }
        Ok(within)
    }

    fn first_dropping(&self, weight: usize) -> usize {
        self.starts.partition_point(|start| start.dropped < weight)
    }
}

/// The messages' indexes in the body's list.
pub fn items(messages: &[&Message]) -> Vec<usize> {
    messages.iter().flat_map(|message| message.items.clone()).collect()
}

fn too_small(least: usize, max_tokens: usize) -> Error {
    Error::Argument(format!(
        "the system prompt, the tools and the last user turn need {least} tokens, and only \
         {max_tokens} are allowed; shorten them or allow more"
    ))
}
