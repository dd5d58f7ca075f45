//! Learns how a format opens and closes the assistant's turn, by writing a few small chats with it.
//!
//! A reply starts where the prompt that asks for it ends. It closes in the same way as the last
//! reply of a chat. All text here is decoded from ids, so a byte offset also locates a token.

use std::collections::HashMap;
use std::ops::Range;

use bstr::ByteSlice;

use super::conversation::{Chat, said, set};
use super::format::{Writer, unless_refused};
use super::model::ChatBackend;
use super::template::{answering, calling, probe_tool};
use crate::error::{Result, memory};
use crate::request::Json;

/// The last words before a reply, and the last words of one.
const ASKED: &str = "omnitokasked";
const ANSWERED: &str = "omnitokanswered";

/// Each reply is searched for headers and closings, so a hostile template must not make many.
const MAX_TOKENS_TRIED: usize = 16;
const MAX_CLOSING_BYTES: usize = 256;

/// Ids, the text that they spell, and where each of them starts in it.
pub struct Spelled {
    pub ids: Vec<u32>,
    pub text: Vec<u8>,
    /// The byte offset of each token, followed by the text's length.
    pub starts: Vec<usize>,
}

impl Spelled {
    pub fn new(backend: &dyn ChatBackend, ids: Vec<u32>) -> Result<Self> {
        memory::ensure(24 * ids.len(), "the chat's mask")?;
        let mut text = Vec::with_capacity(5 * ids.len());
        let mut starts = Vec::with_capacity(ids.len() + 1);
        starts.push(0);
        backend.spell(&ids, &mut text, &mut starts)?;
        Ok(Self { ids, text, starts })
    }

    /// The index of the token that holds this byte.
    pub fn index_at(&self, byte_offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= byte_offset) - 1
    }

    /// The index of the first token that starts at this byte or later.
    pub fn index_from(&self, byte_offset: usize) -> usize {
        self.starts.partition_point(|&start| start < byte_offset)
    }

    pub fn is_blank(&self, index: usize) -> bool {
        self.text[self.starts[index]..self.starts[index + 1]].trim_ascii().is_empty()
    }

    /// Returns the position after a word that occurs only once in a probe.
    fn after(&self, word: &str) -> Option<usize> {
        self.text.find(word).map(|start| start + word.len())
    }
}

/// What comes between a message and the reply to it.
#[derive(Default)]
pub struct Opening {
    /// The prompt that asks for a reply, from the end of the message on.
    pub asking: Vec<u8>,
    /// The parts of `asking` that also precede a finished reply, the most distinctive first. The
    /// rest of `asking`, such as `<think>`, may or may not be present.
    pub headers: Vec<Range<usize>>,
    /// The first token that `add_generation_prompt` adds, if it adds any.
    pub opener: Option<u32>,
}

/// What follows the last words of a chat's last reply.
#[derive(Default, Clone)]
pub struct Closing {
    /// What comes before `tokens`.
    pub text: Vec<u8>,
    /// The added tokens at the very end.
    pub tokens: Vec<u32>,
}

pub struct Layout {
    pub after_question: Opening,
    pub after_result: Opening,
    pub of_text: Closing,
    pub of_call: Closing,
    /// The token that ends a reply when a user's message follows.
    pub turn_end: Option<u32>,
    /// For each added token that is not blank, whether it can end a turn.
    pub added: HashMap<u32, bool>,
}

impl Layout {
    /// Learns the layout of chats like `like`: with its variables, and with tools if it has any.
    pub fn learn(writer: &Writer, like: &Chat) -> Result<Self> {
        let model = writer.model;
        let added = model.added.iter().filter(|token| !token.text.trim().is_empty());
        let added = added.map(|it| (it.id, it.is_special || Some(it.id) == model.eos_id)).collect();
        let prober = Prober { writer, like, added };
        let question = said("user", ASKED);
        let result = [said("user", "a"), call(""), answering(said("tool", ASKED))];
        let of_text = prober.closing(said("assistant", ANSWERED))?;
        let of_text = of_text.map_or_else(|| prober.closing(thoughtful()), |it| Ok(Some(it)))?;
        let of_text = of_text.unwrap_or_default();
        Ok(Self {
            after_question: prober.opening(&[question])?,
            after_result: prober.opening(&result)?,
            of_call: prober.closing(call(ANSWERED))?.unwrap_or_else(|| of_text.clone()),
            of_text,
            turn_end: prober.turn_end()?,
            added: prober.added,
        })
    }
}

fn call(argument: &str) -> Json {
    calling(said("assistant", ""), Json::object([("x", argument.into())]))
}

fn thoughtful() -> Json {
    let mut reply = said("assistant", ANSWERED);
    set(&mut reply, "reasoning_content", "b".into());
    reply
}

struct Prober<'a> {
    writer: &'a Writer<'a>,
    like: &'a Chat,
    added: HashMap<u32, bool>,
}

impl Prober<'_> {
    /// Writes a chat, unless the format refuses it.
    fn write(&self, messages: Vec<Json>, opens_reply: bool) -> Result<Option<Spelled>> {
        let mut variables = self.like.variables.clone();
        variables.push(("add_generation_prompt".into(), Json::Bool(opens_reply)));
        let tools = self.like.has_tools().then(|| vec![probe_tool()]);
        let chat = self.writer.convert(Chat { messages, tools, variables, ..Chat::default() });
        let prompt = unless_refused(chat.and_then(|chat| self.writer.encode(&chat)))?;
        prompt.map(|it| Spelled::new(&*self.writer.model.backend, it.ids)).transpose()
    }

    fn opening(&self, context: &[Json]) -> Result<Opening> {
        let asking = self.write(context.to_vec(), true)?;
        let Some((origin, asking)) = asking.and_then(|it| Some((it.after(ASKED)?, it))) else {
            return Ok(Opening::default());
        };
        // A format may write each of these replies in its own way.
        let reply = || said("assistant", "b");
        let earlier = vec![reply(), said("user", "c"), thoughtful()];
        let mut ends = Vec::new();
        for rest in [vec![reply()], earlier, vec![thoughtful()], vec![call("")]] {
            let Some(answered) = self.write([context, &rest].concat(), false)? else { continue };
            let Some(start) = answered.after(ASKED) else { continue };
            let end = origin + common_len(&asking.text[origin..], &answered.text[start..]);
            // Back up to a token's start, since `<think>` and `<tool_call>` only seem to share `<`.
            let index = asking.index_at(end);
            let is_in_token = asking.ids.get(index).is_some_and(|id| self.added.contains_key(id));
            ends.push(if is_in_token { asking.starts[index].max(origin) } else { end });
        }
        ends.sort_unstable_by(|a, b| b.cmp(a));
        ends.dedup();
        let unasked = self.write(context.to_vec(), false)?.map(|it| it.text).unwrap_or_default();
        let added_from = asking.index_at(common_len(&asking.text, &unasked).max(origin));
        let opener = (added_from..asking.ids.len()).find(|&index| !asking.is_blank(index));
        // Command R+ asks for a reply with a system turn that no finished chat has.
        let mut headers = self.headers(&asking, origin..asking.text.len(), None);
        headers.pop();
        headers.extend(ends.into_iter().flat_map(|end| self.headers(&asking, origin..end, opener)));
        let headers =
            headers.iter().map(|bytes| bytes.start - origin..bytes.end - origin).collect();
        let opener = opener.map(|index| asking.ids[index]);
        Ok(Opening { asking: asking.text[origin..].to_vec(), headers, opener })
    }

    /// Returns `bytes`, and each suffix of it that begins where a header may start, since the
    /// previous message may close differently. `opener` is the index of one more token that may
    /// start one.
    fn headers(
        &self,
        asking: &Spelled,
        bytes: Range<usize>,
        opener: Option<usize>,
    ) -> Vec<Range<usize>> {
        let may_start =
            |index: &usize| Some(*index) == opener || self.added.contains_key(&asking.ids[*index]);
        let tokens = asking.index_from(bytes.start + 1)..asking.index_from(bytes.end);
        let firsts = Vec::from_iter(tokens.rev().filter(may_start).take(MAX_TOKENS_TRIED));
        let starts =
            [bytes.start].into_iter().chain(firsts.iter().rev().map(|&it| asking.starts[it]));
        starts.map(|start| start..bytes.end).filter(|header| !header.is_empty()).collect()
    }

    fn turn_end(&self) -> Result<Option<u32>> {
        let messages = vec![said("user", "a"), said("assistant", ANSWERED), said("user", ASKED)];
        Ok(self.write(messages, false)?.and_then(|prompt| {
            let gap =
                prompt.index_from(prompt.after(ANSWERED)?)..prompt.index_at(prompt.after(ASKED)?);
            gap.map(|index| prompt.ids[index]).find(|id| self.added.get(id) == Some(&true))
        }))
    }

    fn closing(&self, reply: Json) -> Result<Option<Closing>> {
        let question = said("user", ASKED);
        let asking = self.write(vec![question.clone()], true)?.map(|it| it.ids).unwrap_or_default();
        let answered = self.write(vec![question, reply], false)?;
        let Some((origin, answered)) = answered.and_then(|it| Some((it.after(ANSWERED)?, it)))
        else {
            return Ok(None);
        };
        let (ids, first) = (&answered.ids, answered.index_from(origin));
        let is_added = |index: usize| self.added.contains_key(&ids[index]);
        // Some templates open another reply, asked or not, after the token that ends any turn.
        let shared = ids[first..].iter().rev().zip(asking.iter().rev()).take_while(|(a, b)| a == b);
        let ends_turn = (ids.len() - shared.count()..ids.len()).find(|&index| is_added(index));
        let end = ends_turn.map_or(ids.len(), |index| index + 1);
        let is_said = |&index: &usize| !is_added(index) && !answered.is_blank(index);
        let start = (first..end).rfind(is_said).map_or(first, |index| index + 1);
        let mut tokens = Vec::from_iter((start..end).filter(|&it| is_added(it)).map(|it| ids[it]));
        let eos = tokens.iter().position(|&id| Some(id) == self.writer.model.eos_id);
        tokens.truncate(eos.map_or(usize::MAX, |index| index + 1).min(MAX_TOKENS_TRIED));
        let text = &answered.text[origin..answered.starts[start]];
        let text = text[text.len().saturating_sub(MAX_CLOSING_BYTES)..].to_vec();
        Ok(Some(Closing { text, tokens }))
    }
}

/// The length of the longest common prefix.
pub fn common_len(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
