//! Writes cuts in the format of each API, so that the provider still accepts the body.

use std::collections::BTreeMap;
use std::ops::Range;

use super::patch::{Patch, value_at};
use crate::request::form::{Message, Role};
use crate::request::{Json, Request, Shape};

/// What the model reads in place of a tool's result.
const CLEARED: &str = "[Cleared to save space.]";

/// What the model reads in place of a reply that cannot simply be dropped.
const LEFT_OUT: &str = "[Earlier messages were left out.]";

/// One way to shorten a history. Ranges are of the request's messages.
#[derive(Clone)]
pub enum Cut<'a> {
    /// Clears the result at this path, which is in this message.
    Clear(usize, &'a str),
    /// Drops these messages.
    Drop(Range<usize>),
    /// Drops a reply that stands between two user messages. Where turns must alternate, a short
    /// reply takes its place.
    DropReply(Range<usize>),
}

impl Cut<'_> {
    pub fn first_message(&self) -> usize {
        match self {
            Self::Clear(message, _) => *message,
            Self::Drop(messages) | Self::DropReply(messages) => messages.start,
        }
    }
}

impl Shape {
    pub(super) fn is_openai(self) -> bool {
        matches!(self, Self::Chat | Self::Responses)
    }
}

/// A body, and what its model demands of a changed history.
pub struct Editor<'a> {
    pub body: &'a Json,
    pub request: &'a Request<'a>,
    /// Whether all thinking after a changed message must be removed.
    pub binds_thinking: bool,
    /// Whether two user messages may not follow each other.
    pub must_alternate: bool,
}

impl Editor<'_> {
    /// Whether a message stays when those around it are dropped. Anthropic takes a later system
    /// message only after a user's message, so there it is dropped with its neighbours.
    pub fn always_keeps(&self, message: &Message) -> bool {
        let is_in_turn = self.request.shape == Shape::Anthropic && message.items.start > 0;
        message.role == Role::System && !is_in_turn
    }

    /// Returns the patch that makes these cuts. Even with none, it copies the history's list.
    pub fn patch(&self, cuts: &[Cut]) -> Patch {
        let (key, messages) = (self.request.shape.history_key(), &self.request.messages);
        let mut patch = Patch::Fields(BTreeMap::new());
        if let Some(Json::Array(_)) = self.body.get(key) {
            patch.set(key, Patch::Items(BTreeMap::new()));
        }
        let first_changed = cuts.iter().map(Cut::first_message).min();
        if let Some(first) = first_changed.filter(|_| self.binds_thinking) {
            let replies = messages[first..].iter().filter(|it| it.role == Role::Assistant);
            for index in replies.flat_map(|it| it.items.clone()) {
                self.remove_thinking(&mut patch, &format!("{key}[{index}]"));
            }
        }
        for cut in cuts {
            if let Cut::Clear(_, path) = cut {
                self.clear(&mut patch, path);
            }
        }
        // These come last, since they replace any change within the same item.
        for cut in cuts {
            let (Cut::Drop(range) | Cut::DropReply(range)) = cut else { continue };
            let needs_reply = self.must_alternate && matches!(cut, Cut::DropReply(_));
            let mut reply = needs_reply.then(|| Patch::Set(self.short_reply()));
            let dropped = messages[range.clone()].iter().filter(|it| !self.always_keeps(it));
            for index in dropped.flat_map(|it| it.items.clone()) {
                patch.set(&format!("{key}[{index}]"), reply.take().unwrap_or(Patch::Remove));
            }
        }
        patch
    }

    /// Replaces the content of the result at `path`, if it is of a kind that can hold text.
    pub fn clear(&self, patch: &mut Patch, path: &str) {
        let Some(result) = value_at(self.body, path) else { return };
        let mut change = |field: &str, new: Patch| patch.set(&format!("{path}.{field}"), new);
        let mut of_gemini = ["functionResponse", "function_response"].into_iter();
        if let Some(key) = of_gemini.find(|key| result.get(key).is_some()) {
            let response = Json::object([("output", CLEARED.into())]);
            change(&format!("{key}.response"), Patch::Set(response));
            change(&format!("{key}.parts"), Patch::Remove);
            return;
        }
        let (field, new) = match result.text("type") {
            _ if result.get("toolResult").is_some() => ("toolResult.content", text_parts(CLEARED)),
            // These must hold a screenshot, and a list of tools.
            Some("computer_call_output" | "tool_search_output") => return,
            Some("shell_call_output") => {
                let outputs = result.get("output").map(Json::items).unwrap_or_default();
                let cleared = |output: &Json| {
                    let outcome = ("outcome", output.get("outcome").cloned().into());
                    Json::object([("stdout", CLEARED.into()), ("stderr", "".into()), outcome])
                };
                ("output", Json::Array(outputs.iter().map(cleared).collect()))
            }
            _ if result.get("output").is_some() => ("output", CLEARED.into()),
            _ => ("content", CLEARED.into()),
        };
        change(field, Patch::Set(new));
    }

    /// Takes Claude's thinking out of the reply at `path`, as Anthropic or a gateway writes it.
    fn remove_thinking(&self, patch: &mut Patch, path: &str) {
        let Some(reply) = value_at(self.body, path) else { return };
        if reply.text("type") == Some("reasoning") {
            return patch.set(path, Patch::Remove);
        }
        for key in ["thinking_blocks", "reasoning_details"] {
            if reply.get(key).is_some() {
                patch.set(&format!("{path}.{key}"), Patch::Remove);
            }
        }
        let is_thinking = |block: &Json| {
            matches!(block.text("type"), Some("thinking" | "redacted_thinking"))
                || block.get("reasoningContent").is_some()
        };
        let blocks = reply.get("content").map(Json::items).unwrap_or_default();
        for (index, _) in blocks.iter().enumerate().filter(|(_, block)| is_thinking(block)) {
            patch.set(&format!("{path}.content[{index}]"), Patch::Remove);
        }
        // A reply may not be empty.
        if !blocks.is_empty() && blocks.iter().all(is_thinking) {
            patch.set(&format!("{path}.content"), Patch::Set(self.short_content()));
        }
    }

    fn short_reply(&self) -> Json {
        match self.request.shape {
            Shape::Gemini => {
                Json::object([("role", "model".into()), ("parts", self.short_content())])
            }
            _ => Json::object([("role", "assistant".into()), ("content", self.short_content())]),
        }
    }

    fn short_content(&self) -> Json {
        match self.request.shape {
            Shape::Gemini | Shape::Converse => text_parts(LEFT_OUT),
            Shape::Chat | Shape::Responses | Shape::Anthropic => LEFT_OUT.into(),
        }
    }
}

fn text_parts(text: &str) -> Json {
    Json::Array(vec![Json::object([("text", text.into())])])
}
