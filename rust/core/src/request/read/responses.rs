//! Reads the items of OpenAI's Responses that are not messages: calls, results and reasoning.

use super::node::Node;
use super::{Reader, content, new_message};
use crate::error::Result;
use crate::request::form::{Block, Content, Envelope, Message, Role, Special};

/// The fields of an item that are read, or that the model does not see.
const ITEM_FIELDS: &str = "type id call_id status name namespace role caller created_by execution \
    arguments parsed_arguments input action actions operation environment output summary content \
    encrypted_content tools reasoning text current_time deadline reason pending_safety_checks \
    acknowledged_safety_checks";

/// For each call of a built-in tool that the client runs: the item's type, and the tool's name.
const BUILT_IN_CALLS: [(&str, &str); 5] = [
    ("apply_patch_call", "apply_patch"),
    ("computer_call", "computer"),
    ("local_shell_call", "local_shell"),
    ("shell_call", "shell"),
    ("tool_search_call", "tool_search"),
];

impl<'a> Reader<'a> {
    pub(super) fn responses_item(&mut self, item: Node<'a>, kind: &str) -> Result<Message<'a>> {
        let mut message = new_message(&item, Role::Assistant, "assistant");
        let call_id = item.text("call_id")?;
        let built_in = |kind| BUILT_IN_CALLS.iter().find(|(call, _)| *call == kind).map(|it| it.1);
        let is_result = kind.strip_suffix("_output").is_some_and(|call| {
            ["function_call", "custom_tool_call"].contains(&call) || built_in(call).is_some()
        });
        let content = match (kind, built_in(kind)) {
            ("function_call" | "custom_tool_call", _) => {
                let is_custom = kind == "custom_tool_call";
                let mut call =
                    content::call(&item, call_id, if is_custom { "input" } else { "arguments" })?;
                call.namespace = item.text("namespace")?.unwrap_or_default();
                (call.is_custom, call.is_stored) = (is_custom, item.has("id"));
                Content::Call(call)
            }
            (_, Some(name)) => {
                let input = item.any(&["action", "actions", "operation", "arguments"]);
                let arguments =
                    input.map_or_else(|| content::arguments(&item, "action"), |it| it.data())?;
                Content::Call(content::named_call(name, call_id, arguments))
            }
            _ if is_result || kind == "tool_search_output" => {
                (message.role, message.role_name) = (Role::User, "tool");
                self.responses_result(&item, kind)?
            }
            ("reasoning", _) => self.reasoning(&item, &mut message.blocks)?,
            ("compaction", _) => {
                let encrypted_chars = item.required_text("encrypted_content")?.len();
                let special = Special::Compaction { text: "", encrypted_chars };
                self.special(&item, special)
            }
            ("additional_tools" | "configuration_update", _) => {
                (message.role, message.role_name) = (Role::System, "developer");
                self.tool_update(&item)?
            }
            ("current_time_reminder" | "reasoning_deadline", _) => {
                (message.role, message.role_name) = (Role::System, "developer");
                let time = item.text("current_time")?.or(item.text("deadline")?);
                Content::Text(time.unwrap_or_default())
            }
            // The empty thinking keeps the item with the reply that follows it.
            _ => {
                self.skip(&item, format!("an item of type {kind:?}"));
                message.blocks.push(Block { path: item.path, content: Content::Thinking("") });
                return Ok(message);
            }
        };
        self.check_fields(&item, ITEM_FIELDS);
        message.blocks.push(Block { path: item.path, content });
        Ok(message)
    }

    fn responses_result(&mut self, item: &Node<'a>, kind: &str) -> Result<Content<'a>> {
        // The result of `local_shell` names its call in `id`.
        let id = item.text("call_id")?.or(item.text("id")?);
        let (name, output) = (item.text("name")?.unwrap_or_default(), item.get("output"));
        let mut result =
            self.result(id, name, output.clone().filter(|_| kind != "computer_call_output"))?;
        match (kind, output) {
            ("computer_call_output", Some(screenshot)) => {
                self.result_parts(screenshot, &mut result.blocks)?
            }
            ("tool_search_output", _) => {
                result.name = "tool_search";
                let content = self.tool_update(item)?;
                result.blocks.push(Block { path: item.path.clone(), content });
            }
            _ => {}
        }
        Ok(Content::Result(result))
    }

    /// Adds a reasoning item's texts to `blocks`, and returns its encrypted content.
    fn reasoning(&mut self, item: &Node<'a>, blocks: &mut Vec<Block<'a>>) -> Result<Content<'a>> {
        let texts = item.list("content")?;
        for part in item.list("summary")?.iter().chain(&texts) {
            let content = Content::Thinking(part.required_text("text")?);
            blocks.push(Block { path: part.path.clone(), content });
        }
        if let Some(encrypted) = item.text("encrypted_content")? {
            return Ok(Content::Encrypted {
                char_count: encrypted.len(),
                envelope: Envelope::Other,
            });
        }
        if texts.is_empty() && item.has("id") {
            self.skip(item, "reasoning that the provider keeps");
        }
        Ok(Content::Thinking(""))
    }

    /// Reads the tools that an item adds to the conversation.
    fn tool_update(&mut self, item: &Node<'a>) -> Result<Content<'a>> {
        if let Some(text) = item.get("text") {
            self.skip(&text, "a change of the output's format within the conversation");
        }
        let listed = match item.get("tools") {
            Some(update) if !update.json.fields().is_empty() => {
                [update.list("add")?, update.list("replace")?].concat()
            }
            _ => item.list("tools")?,
        };
        let special = Special::Tools(self.tool_list(listed)?);
        Ok(self.special(item, special))
    }
}
