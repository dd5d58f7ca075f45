//! Decides in which order a history is cut, and where each batch of cuts ends.
//!
//! After any number of the cuts, each call still has its result and the roles still alternate.

use std::collections::BTreeSet;
use std::ops::Range;

use super::edit::{Cut, Editor};
use super::weights::Weights;
use super::{KeepHistory, TrimOptions};
use crate::error::{Result, interrupt};
use crate::request::form::{Message, Role};

/// A reply of at most this many tokens is no longer than its replacement would be.
const SHORT_REPLY_TOKENS: usize = 12;

#[derive(Default)]
pub struct Plan<'a> {
    pub cuts: Vec<Cut<'a>>,
    /// From the whole history to the shortest.
    pub stops: Vec<Stop>,
}

/// A point in a plan at which trimming may stop.
pub struct Stop {
    pub cut_count: usize,
    /// About how many tokens the request then has.
    pub estimate: usize,
}

pub fn plan<'a>(
    editor: &Editor<'a>,
    weights: Weights<'a>,
    max_tokens: usize,
    options: TrimOptions,
) -> Result<Plan<'a>> {
    let whole =
        Stop { cut_count: 0, estimate: weights.fixed + weights.messages.iter().sum::<usize>() };
    let mut planner = Planner {
        editor,
        messages: &editor.request.messages,
        plan: Plan { cuts: Vec::new(), stops: vec![whole] },
        estimate: weights.fixed,
        weights,
        batch_tokens: options.free_at_least,
        seen: 0,
        first_changed: None,
        cleared_count: 0,
    };
    match options.keep {
        KeepHistory::Ends => planner.keep_ends(max_tokens)?,
        KeepHistory::End => planner.keep_end(),
    }
    Ok(planner.plan)
}

/// Replays a history as it grew, makes cuts in it, and keeps an estimate of what is left.
struct Planner<'a, 'b> {
    editor: &'b Editor<'a>,
    messages: &'a [Message<'a>],
    plan: Plan<'a>,
    /// What is left of each weight.
    weights: Weights<'a>,
    batch_tokens: usize,
    /// How many messages the history has grown to.
    seen: usize,
    /// The size of the request with those messages, after the cuts so far.
    estimate: usize,
    first_changed: Option<usize>,
    /// How many of the results have been cleared.
    cleared_count: usize,
}

/// The steps of a history, and their state at the present point of the replay.
///
/// A step is a reply with all that answers it: the results of its calls, or the user's next
/// message. So the roles alternate whichever steps are dropped. Steps are known by their index.
#[derive(Default)]
struct Steps {
    all: Vec<Range<usize>>,
    /// The steps that are still present and may yet be dropped.
    open: BTreeSet<usize>,
    newest: usize,
    /// The one with the user's last message.
    current: Option<usize>,
    newest_call: Option<usize>,
    /// The current turn's first step, if it holds the thinking that Claude's manual mode expects.
    opening: Option<usize>,
}

impl<'a> Planner<'a, '_> {
    fn keep_end(&mut self) {
        self.grow_to(self.messages.len());
        let can_split = can_split(self.messages);
        let starts = (1..self.seen).filter(|&at| can_split[at] && self.messages[at].opens_turn());
        let mut turns = ranges(starts, self.seen);
        turns.pop();
        let mut turns = turns.into_iter();
        while self.cut_batch(|_| turns.next().map(Cut::Drop)) {
            self.stop();
        }
    }

    /// Replays the loop that made the history, and cuts a batch wherever the request overflowed.
    /// These cuts do not depend on later messages, so they are the same in each later request.
    fn keep_ends(&mut self, max_tokens: usize) -> Result<()> {
        let messages = self.messages;
        let first_user = messages.iter().position(Message::opens_turn);
        let compaction = messages.iter().rposition(Message::is_compaction);
        let mut steps = Steps { all: steps(messages, first_user), ..Steps::default() };
        let mut kept_for_good = self.weights.fixed;
        for (index, step) in steps.all.clone().into_iter().enumerate() {
            interrupt::check()?;
            let size_before = self.estimate;
            self.grow_to(step.end);
            let least = kept_for_good + (self.estimate - size_before);
            let has_task = first_user.is_some_and(|at| step.contains(&at));
            if has_task || compaction.is_some_and(|at| step.start <= at) {
                kept_for_good = least;
            } else {
                steps.open.insert(index);
            }
            self.note_step(&mut steps, index);
            // A request that could not be made to fit was never sent, so it cut nothing.
            let was_sent = step.end < messages.len() && least <= max_tokens;
            while self.batch_tokens > 0 && was_sent && self.estimate > max_tokens {
                if !self.cut_batch(|this| this.next_cut(&mut steps)) {
                    break;
                }
            }
        }
        self.stop();
        while self.cut_batch(|this| this.next_cut(&mut steps)) {
            self.stop();
        }
        for cut in self.last_resorts(&steps, first_user) {
            self.cut(cut);
            self.stop();
        }
        Ok(())
    }

    fn note_step(&self, steps: &mut Steps, index: usize) {
        let step = steps.all[index].clone();
        let messages = &self.messages[step.clone()];
        steps.newest = index;
        if messages.iter().any(|it| it.calls().next().is_some()) {
            steps.newest_call = Some(index);
        }
        if messages.iter().any(Message::opens_turn) {
            (steps.current, steps.opening) = (Some(index), None);
        } else if steps.current.is_some_and(|current| current + 1 == index)
            && self.editor.request.settings.extended_thinking
            && !self.editor.binds_thinking
            && self.weights.thinking[step.start] > 0
        {
            steps.opening = Some(index);
        }
    }

    /// Returns the oldest result that may be cleared, or else the oldest step that may go.
    fn next_cut(&mut self, steps: &mut Steps) -> Option<Cut<'a>> {
        let newest_call = steps.newest_call.map_or(0, |index| steps.all[index].start);
        self.next_result(newest_call).or_else(|| {
            let needed = [Some(steps.newest), steps.current, steps.newest_call, steps.opening];
            let oldest = *steps.open.iter().find(|&&index| !needed.contains(&Some(index)))?;
            steps.open.remove(&oldest);
            Some(Cut::Drop(steps.all[oldest].clone()))
        })
    }

    /// Clears the oldest whole result, if that is in a message before `end`.
    fn next_result(&mut self, end: usize) -> Option<Cut<'a>> {
        let result = self.weights.results.get(self.cleared_count).filter(|it| it.message < end)?;
        let (message, path, saving) = (result.message, result.path, result.saving);
        self.cleared_count += 1;
        self.lighten(message, saving);
        Some(Cut::Clear(message, path))
    }

    /// Returns the cuts to try before failing. In order, they drop the reply before the user's last
    /// message, the step that opens that turn, the newest call if it is from an earlier turn, and
    /// the user's other messages that are next to the first or the last one.
    fn last_resorts(&self, steps: &Steps, first_user: Option<usize>) -> Vec<Cut<'a>> {
        let messages = self.messages;
        let Some(last_user) = messages.iter().rposition(Message::opens_turn) else { return vec![] };
        let is_of_user =
            |at: &usize| messages[*at].opens_turn() || messages[*at].role == Role::System;
        let run_around = |at: usize| {
            let start = (0..at).rev().take_while(is_of_user).last().unwrap_or(at);
            start..(at..messages.len()).take_while(is_of_user).last().unwrap_or(at) + 1
        };
        let last_run = run_around(last_user);
        let drop_step = |index: usize| {
            let step = steps.all[index].clone();
            if !steps.open.contains(&index) {
                return None;
            } else if Some(index) != steps.current {
                return (index != steps.newest).then_some(Cut::Drop(step));
            }
            let reply = step.start..last_run.start.max(step.start);
            let weight: usize = self.weights.messages[reply.clone()].iter().sum();
            let is_worth_it = !self.editor.must_alternate || weight > SHORT_REPLY_TOKENS;
            (last_run.end == step.end && is_worth_it).then_some(Cut::DropReply(reply))
        };

        let others =
            [steps.current, steps.opening].into_iter().filter(|&it| it != steps.newest_call);
        let mut cuts: Vec<Cut> = others.flatten().filter_map(drop_step).collect();
        let uses_tool = |it: &Message| it.calls().next().is_some() || it.results().next().is_some();
        if !messages[last_user..].iter().any(uses_tool) {
            let results = &self.weights.results[self.cleared_count..];
            cuts.extend(results.iter().map(|it| Cut::Clear(it.message, it.path)));
            cuts.extend(steps.newest_call.and_then(drop_step));
        }
        let first_run = first_user.map(run_around).filter(|run| *run != last_run);
        for run in first_run.into_iter().chain([last_run.clone()]) {
            let starts = run.clone().filter(|&at| messages[at].opens_turn());
            let each = ranges(starts, run.end).into_iter().filter(|it| run.contains(&it.start));
            // The last of the opening messages stays too, since Codex has its task there.
            let is_spare = |it: &Range<usize>| {
                messages[it.start].opens_turn() && Some(it.start) != first_user && it.end < run.end
            };
            cuts.extend(each.filter(is_spare).map(Cut::Drop));
        }
        cuts
    }

    /// Makes cuts until they have freed a batch's tokens. Returns false if there was none to make.
    fn cut_batch(&mut self, mut next: impl FnMut(&mut Self) -> Option<Cut<'a>>) -> bool {
        let (size_before, count_before) = (self.estimate, self.plan.cuts.len());
        while let Some(cut) = next(self) {
            self.cut(cut);
            if self.plan.cuts.len() > count_before
                && size_before - self.estimate >= self.batch_tokens
            {
                break;
            }
        }
        self.plan.cuts.len() > count_before
    }

    fn cut(&mut self, mut cut: Cut<'a>) {
        if let Cut::Drop(range) | Cut::DropReply(range) = &mut cut {
            let (editor, messages) = (self.editor, self.messages);
            let dropped = range.clone().filter(|&at| !editor.always_keeps(&messages[at]));
            let Some(first) = dropped.clone().next() else { return };
            range.start = first;
            dropped.for_each(|at| self.lighten(at, usize::MAX));
        }
        let (first, unchanged_end) = (cut.first_message(), self.first_changed.unwrap_or(self.seen));
        self.remove_thinking(first..unchanged_end);
        self.first_changed = Some(first.min(unchanged_end));
        self.plan.cuts.push(cut);
    }

    /// Lets trimming stop after the cuts so far.
    fn stop(&mut self) {
        let (cut_count, estimate) = (self.plan.cuts.len(), self.estimate);
        if self.plan.stops.last().is_some_and(|last| last.cut_count < cut_count) {
            self.plan.stops.push(Stop { cut_count, estimate });
        }
    }

    fn grow_to(&mut self, message_count: usize) {
        let added = std::mem::replace(&mut self.seen, message_count)..message_count;
        self.estimate += self.weights.messages[added.clone()].iter().sum::<usize>();
        if self.first_changed.is_some() {
            self.remove_thinking(added);
        }
    }

    fn remove_thinking(&mut self, messages: Range<usize>) {
        if self.editor.binds_thinking {
            messages.for_each(|at| self.lighten(at, self.weights.thinking[at]));
        }
    }

    fn lighten(&mut self, message: usize, tokens: usize) {
        let tokens = tokens.min(self.weights.messages[message]);
        self.weights.messages[message] -= tokens;
        self.estimate -= tokens;
    }
}

/// Splits a history before each reply that follows the other side, and before the first message of
/// the user.
fn steps(messages: &[Message], first_user: Option<usize>) -> Vec<Range<usize>> {
    let (can_split, mut previous) = (can_split(messages), None);
    let starts = (0..messages.len()).filter(|&at| {
        let role = messages[at].role;
        let is_new_role = role != Role::System && previous.replace(role) != Some(role);
        let starts_step = is_new_role && role == Role::Assistant || Some(at) == first_user;
        starts_step && can_split[at]
    });
    ranges(starts, messages.len())
}

/// Says for each message whether a split before it keeps every call with its result. That can be
/// false even at a user's message, since a user may speak between a call and its result.
fn can_split(messages: &[Message]) -> Vec<bool> {
    let (mut can_split, mut earliest_call) = (vec![false; messages.len()], usize::MAX);
    for (index, message) in messages.iter().enumerate().rev() {
        let calls = message.results().filter_map(|result| result.call_message);
        earliest_call = calls.fold(earliest_call, usize::min);
        can_split[index] = earliest_call >= index;
    }
    can_split
}

/// Splits the range from 0 to `end` at each of `starts`.
fn ranges(starts: impl Iterator<Item = usize>, end: usize) -> Vec<Range<usize>> {
    let mut start = 0;
    let all = starts.chain([end]).map(|next| std::mem::replace(&mut start, next)..next);
    all.filter(|range| !range.is_empty()).collect()
}
