//! Follows Anthropic's `clear_tool_uses`, which replaces old results with a short note.

use std::collections::HashSet;

use crate::request::form::{Block, Call, Clearing, Content, Message, ToolResult, Trigger};
use crate::request::json::Json;

/// Anthropic does not publish its note, so this stands for one of about the same length.
const NOTE: &str = "[This tool result was cleared to save context.]";

static NO_ARGUMENTS: Json = Json::Object(Vec::new());

/// The calls that have been cleared, by their ids.
#[derive(Default)]
pub struct Cleared<'a> {
    results: HashSet<&'a str>,
    inputs: HashSet<&'a str>,
}

impl<'a> Cleared<'a> {
    /// Returns `None` if a request of `total` tokens does not trigger the edit.
    pub fn new(clearing: &Clearing, messages: &[&'a Message], total: usize) -> Option<Self> {
        let mut calls: Vec<_> = messages.iter().flat_map(|message| message.calls()).collect();
        let is_triggered = match clearing.trigger {
            Trigger::Tokens(limit) => total > limit,
            Trigger::Calls(limit) => calls.len() > limit,
        };
        if !is_triggered {
            return None;
        }
        let excluded: HashSet<_> = clearing.excluded_tools.iter().collect();
        let loses_input: Option<HashSet<_>> =
            clearing.cleared_inputs.as_ref().map(HashSet::from_iter);
        calls.retain(|call| !excluded.contains(&call.name));
        calls.truncate(calls.len().saturating_sub(clearing.kept_calls));
        let results = calls.iter().filter_map(|call| call.id).collect();
        calls.retain(|call| loses_input.as_ref().is_none_or(|names| names.contains(&call.name)));
        Some(Self { results, inputs: calls.iter().filter_map(|call| call.id).collect() })
    }

    /// Returns what the model sees in place of a call or a result that was cleared.
    pub fn stand_in<'c>(&self, content: &Content<'c>) -> Option<Content<'c>> {
        match content {
            Content::Call(call) if self.inputs.contains(call.id?) => {
                Some(Content::Call(Call { arguments: &NO_ARGUMENTS, ..*call }))
            }
            Content::Result(result) if self.results.contains(result.id?) => {
                let blocks = vec![Block { path: String::new(), content: Content::Text(NOTE) }];
                Some(Content::Result(ToolResult { blocks, ..*result }))
            }
            _ => None,
        }
    }
}
