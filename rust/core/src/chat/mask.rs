//! Encodes a chat for training, and finds the tokens that the assistant wrote.
//!
//! Marks say where each message's text lies in the prompt. A reply's marks may come in several
//! runs, since Gemma 4 puts a call's result inside the reply. Each run is widened to the left as
//! far as its turn's header, and to the right through the token that ends the turn. It never
//! passes another message's mark.

use std::ops::Range;

use bstr::ByteSlice;

use super::conversation::{Chat, calls, function, is_reply, is_result, is_truthy, role};
use super::format::{DESCRIBING_KEYS, Writer, unless_refused};
use super::layout::{Closing, Layout, Opening, Spelled, common_len};
use super::marks::{Mark, Spot, Trace};
use crate::error::{Error, Result, interrupt};
use crate::request::Json;

/// A chat as a training example.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChatEncoding {
    /// The ids of its prompt.
    pub tokens: Vec<u32>,
    /// For each id, 1 if it is to be trained on, or else 0.
    pub assistant_mask: Vec<u8>,
}

/// Marks of one message that follow each other in the prompt.
#[derive(Clone, Copy)]
struct Run {
    message: usize,
    /// Its first and its last mark. An empty reply may have none.
    ends: Option<(Mark, Mark)>,
}

pub fn encode(writer: &Writer, chat: &Chat) -> Result<ChatEncoding> {
    let is_trained = trained_replies(chat)?;
    refuse_unknown_roles(writer, chat)?;
    let (prompt, backend) = (writer.encode(chat)?, &*writer.model.backend);
    let whole = Spelled::new(backend, prompt.ids)?;
    // Most models' ids spell their text exactly, so the marked chat need not be encoded.
    let is_lossless = prompt.text.as_ref().is_some_and(|text| text.as_bytes() == whole.text);
    let write = |chat: &Chat| match is_lossless {
        true => writer.text(chat).map(String::into_bytes),
        false => Ok(Spelled::new(backend, writer.encode(chat)?.ids)?.text),
    };
    let trace = Trace::new(chat, &whole.text, |chat| unless_refused(write(chat)))?;
    let trace = trace.ok_or_else(|| not_found(writer, "the replies"))?;
    writer.refuse(&writer.left_out(chat, prompt.text.as_deref(), Some(&trace))?, "")?;

    let key = format!("{} {}", chat.has_tools(), Json::Object(chat.variables.clone()));
    let layout = writer.format.layouts.get_or_make(&key, || Layout::learn(writer, chat))?;
    let finder = Finder { chat, whole: &whole, layout: &layout, trace: &trace };
    let mut assistant_mask = vec![0; whole.ids.len()];
    let (mut is_missing, has_lost_reasoning) = (is_trained.clone(), finder.lost_reasonings());
    for (message, tokens) in finder.replies()? {
        if let Some(tokens) =
            tokens.filter(|it| is_trained[message] && finder.holds_calls(message, it))
        {
            is_missing[message] &= match says_something(&chat.messages[message]) {
                true => tokens.is_empty(),
                false => has_lost_reasoning[message],
            };
            assistant_mask[tokens].fill(1);
        } else if is_trained[message] {
            return Err(not_found(writer, &chat.path(message, None)));
        }
    }
    match is_missing.iter().position(|&is_missing| is_missing) {
        Some(message) => Err(not_found(writer, &chat.path(message, None))),
        None if !assistant_mask.contains(&1) => Err(nothing_to_train_on("its replies are empty")),
        None => Ok(ChatEncoding { tokens: whole.ids, assistant_mask }),
    }
}

/// For each message, whether it is a reply to train on.
fn trained_replies(chat: &Chat) -> Result<Vec<bool>> {
    let is_trained = |(index, message): (usize, &Json)| {
        if !is_reply(message) || index < chat.preset_count {
            return Ok(false);
        }
        has_weight(message).ok_or_else(|| {
            Error::Argument(format!("the weight of {} must be 0 or 1", chat.path(index, None)))
        })
    };
    let trained = chat.messages.iter().enumerate().map(is_trained).collect::<Result<Vec<_>>>()?;
    match (trained.contains(&true), chat.messages[chat.preset_count..].iter().any(is_reply)) {
        (true, _) => Ok(trained),
        (false, true) => Err(nothing_to_train_on("each of its replies has the weight 0")),
        (false, false) => Err(nothing_to_train_on("no message has the role \"assistant\"")),
    }
}

/// Refuses a reply whose content is absent or null. It would teach the model to say nothing.
pub fn refuse_missing_replies(chat: &Chat) -> Result<()> {
    let says = |(key, value): &(String, Json)| {
        key == "content" || is_truthy(value) && !DESCRIBING_KEYS.contains(&&**key)
    };
    let is_missing = |message: &Json| {
        is_reply(message) && has_weight(message) == Some(true) && !message.fields().iter().any(says)
    };
    chat.messages.iter().position(is_missing).map_or(Ok(()), |index| {
        Err(Error::Argument(format!(
            "{} is a reply with no content; give it some, or \"weight\": 0",
            chat.path(index, None)
        )))
    })
}

/// Refuses a role such as `bot`, whose message may be a reply that the mask would pass over.
fn refuse_unknown_roles(writer: &Writer, chat: &Chat) -> Result<()> {
    let is_known = |message: &Json| match role(message) {
        "system" | "developer" | "user" | "assistant" => true,
        _ if is_result(message) || has_weight(message) == Some(false) => true,
        other => !other.eq_ignore_ascii_case("assistant") && writer.format.reads_key(other),
    };
    chat.messages.iter().position(|it| !is_known(it)).map_or(Ok(()), |index| {
        Err(Error::Argument(format!(
            "{} has the unknown role {:?}; call it \"assistant\" to train on it, or give it \
             \"weight\": 0",
            chat.path(index, None),
            role(&chat.messages[index])
        )))
    })
}

/// Whether a reply's `weight` is 1, which is the default, or 0. For any other it returns `None`.
pub fn has_weight(reply: &Json) -> Option<bool> {
    match reply.get("weight") {
        None => Some(true),
        Some(Json::Bool(weight)) => Some(*weight),
        Some(Json::Number(weight)) if weight.as_f64() == Some(0.0) => Some(false),
        Some(Json::Number(weight)) if weight.as_f64() == Some(1.0) => Some(true),
        Some(_) => None,
    }
}

fn says_something(reply: &Json) -> bool {
    let is_blank = reply.text("content").is_some_and(|text| text.trim().is_empty());
    !calls(reply).is_empty() || !is_blank && reply.get("content").is_some_and(is_truthy)
}

fn nothing_to_train_on(cause: &str) -> Error {
    Error::Argument(format!("the chat has nothing to train on: {cause}"))
}

fn not_found(writer: &Writer, what: &str) -> Error {
    Error::Unsupported(format!(
        "{what} cannot be found in the prompt that the chat format of '{}' writes, so the mask \
         would be wrong; pass another chat_template",
        writer.model.name
    ))
}

struct Finder<'a> {
    chat: &'a Chat,
    whole: &'a Spelled,
    layout: &'a Layout,
    trace: &'a Trace,
}

impl Finder<'_> {
    /// Returns the message and the token range of each run of a reply. The range is `None` if the
    /// run's start is not found.
    fn replies(&self) -> Result<Vec<(usize, Option<Range<usize>>)>> {
        let (runs, whole) = (self.runs(), self.whole);
        let is_of_reply = |run: &Run| is_reply(&self.chat.messages[run.message]);
        let mut limits = vec![whole.text.len(); runs.len() + 1];
        for (index, run) in runs.iter().enumerate().rev() {
            limits[index] = run.ends.map_or(limits[index + 1], |(first, _)| first.byte_offset);
        }
        let (mut replies, mut done) = (Vec::new(), 0);
        for (index, run) in runs.iter().enumerate() {
            interrupt::check()?;
            let last = run.ends.map(|(_, last)| last);
            if !is_of_reply(run) {
                done = done.max(last.map_or(0, |mark| mark.byte_offset));
                continue;
            }
            let previous = index.checked_sub(1).map(|it| &self.chat.messages[runs[it].message]);
            let limit = limits[index + 1];
            let Some(start) = self.start(run, previous, done.min(limits[index])..limits[index])
            else {
                replies.push((run.message, None));
                continue;
            };
            let said_end = last.map_or(start, |mark| mark.byte_offset.max(start)).min(limit);
            let precedes_reply = runs.get(index + 1).is_some_and(is_of_reply);
            let stop = self.stop(run, said_end..limit, precedes_reply);
            replies.push((run.message, Some(whole.index_at(start).min(stop)..stop)));
            done = whole.starts[stop];
        }
        Ok(replies)
    }

    fn runs(&self) -> Vec<Run> {
        let messages = &self.chat.messages;
        let mut has_mark = vec![false; messages.len()];
        for mark in self.trace.found.iter().chain(&self.trace.lost) {
            has_mark[mark.message] |= mark.spot != Spot::ReasoningEnd && mark.spot != Spot::Start;
        }
        self.trace.found.iter().for_each(|mark| has_mark[mark.message] = true);
        let unmarked = (0..messages.len()).filter(|&it| !has_mark[it] && is_reply(&messages[it]));
        let mut unmarked = unmarked.map(|message| Run { message, ends: None }).peekable();
        let mut runs = Vec::new();
        for marks in self.trace.found.chunk_by(|a, b| a.message == b.message) {
            let (first, last) = (marks[0], marks[marks.len() - 1]);
            runs.extend(std::iter::from_fn(|| unmarked.next_if(|it| it.message < first.message)));
            runs.push(Run { message: first.message, ends: Some((first, last)) });
        }
        runs.extend(unmarked);
        runs
    }

    /// Where a run starts, given the bytes between the run before it and its own first mark.
    fn start(&self, run: &Run, previous: Option<&Json>, gap: Range<usize>) -> Option<usize> {
        let Layout { after_question, after_result, .. } = self.layout;
        let after_header = |opening| self.after_header(opening, gap.clone());
        // A template may follow a result with the usual header only where the chat goes on.
        let found = previous.filter(|it| is_result(it)).and_then(|_| after_header(after_result));
        found.max(after_header(after_question)).or(match run.ends {
            // With no header between them, one reply goes on from the other.
            _ if previous.is_some_and(is_reply) => Some(gap.start),
            Some((Mark { spot: Spot::Start, .. }, _)) => Some(gap.end),
            _ => None,
        })
    }

    /// Returns the position after the header in `gap`. It also skips whatever follows the header
    /// both there and in the prompt that asks for a reply.
    fn after_header(&self, opening: &Opening, gap: Range<usize>) -> Option<usize> {
        let text = &self.whole.text;
        opening.headers.iter().filter(|header| header.len() <= gap.len()).find_map(|header| {
            let found = text[gap.clone()].find(&opening.asking[header.clone()])?;
            let (end, rest) = (gap.start + found + header.len(), &opening.asking[header.end..]);
            // A reply's own text may repeat all of the rest, such as `<think>`. A partial match
            // counts only in whole tags, since `<think>` and `<b>` only seem to share `<`.
            if text[end..].starts_with(rest) {
                return Some(end + rest.len());
            }
            let shared = &rest[..common_len(&text[end..gap.end], rest)];
            Some(end + shared.rfind_byteset(b">] \n").map_or(0, |last| last + 1))
        })
    }

    fn closing(&self, run: &Run) -> &Closing {
        let ends_in_call = match self.trace.has_marks_in_calls {
            true => matches!(run.ends, Some((_, Mark { spot: Spot::Call(_), .. }))),
            false => !calls(&self.chat.messages[run.message]).is_empty(),
        };
        if ends_in_call { &self.layout.of_call } else { &self.layout.of_text }
    }

    /// The index after the token that ends a turn, given the bytes from its last mark to the next.
    fn stop(&self, run: &Run, gap: Range<usize>, precedes_reply: bool) -> usize {
        let Layout { after_question, turn_end, added, .. } = self.layout;
        let (whole, closing) = (self.whole, self.closing(run));
        let tokens = whole.index_from(gap.start)..whole.index_from(gap.end);
        let find = |id: &u32| tokens.clone().find(|&index| whole.ids[index] == *id);
        // Without a mark there is no telling where the words end, so any end of a turn will do.
        let mut ends =
            closing.tokens.iter().rev().chain(turn_end.iter().filter(|_| run.ends.is_none()));
        let stop = match ends.find_map(find) {
            Some(index) if added[&whole.ids[index]] => return index + 1,
            Some(index) => index + 1,
            None => {
                // Try the longest suffix of the closing text first, since it is the surest match.
                let mut ends = (0..closing.text.len()).map(|start| &closing.text[start..]);
                let text = &whole.text[gap.clone()];
                let end = ends.find_map(|end| text.find(end).map(|at| at + end.len()));
                whole.index_from(gap.start + end.unwrap_or(0))
            }
        };
        // A turn that is not the last may end differently, even with the next message's header. But
        // the header of another reply is not trained on.
        let next = (stop..tokens.end).find(|&index| !whole.is_blank(index));
        let ends_turn = |&index: &usize| {
            let rest = whole.starts[index + 1].min(gap.end)..gap.end;
            let (id, has_header) =
                (whole.ids[index], || self.after_header(after_question, rest).is_some());
            added.get(&id) == Some(&true)
                && (!precedes_reply || Some(id) != after_question.opener && has_header())
        };
        next.filter(ends_turn).map_or(stop, |index| index + 1)
    }

    /// For each message, whether it has reasoning that the prompt does not.
    fn lost_reasonings(&self) -> Vec<bool> {
        let mut is_lost = vec![false; self.chat.messages.len()];
        for (marks, are_lost) in [(&self.trace.lost, true), (&self.trace.found, false)] {
            let ends = marks.iter().filter(|mark| mark.spot == Spot::ReasoningEnd);
            ends.for_each(|mark| is_lost[mark.message] = are_lost);
        }
        is_lost
    }

    /// Whether these tokens hold a reply's calls. It searches by name if calls have no marks.
    fn holds_calls(&self, message: usize, tokens: &Range<usize>) -> bool {
        let text = &self.whole.text[self.whole.starts[tokens.start]..self.whole.starts[tokens.end]];
        let is_there = |call| function(call).is_ok_and(|(_, name)| text.contains_str(name));
        self.trace.has_marks_in_calls || calls(&self.chat.messages[message]).iter().all(is_there)
    }
}
