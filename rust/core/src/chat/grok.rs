//! Grok 2's chat format, for a model that brings no template.

use super::conversation::{Chat, calls, role};
use crate::error::{Error, Result};

pub fn render(chat: &Chat) -> Result<String> {
    let lack = |what: &str| Err(Error::Unsupported(format!("Grok 2's chat format {what}")));
    if chat.has_tools() || chat.messages.iter().any(|message| !calls(message).is_empty()) {
        return lack("has no tools; pass a chat_template that has them");
    }
    if chat.is_on("continue_final_message") {
        return lack("cannot continue the final message");
    }
    let mut prompt = String::new();
    for message in &chat.messages {
        let content = message.text("content").unwrap_or_default();
        let (speaker, content) = match role(message) {
            "system" => ("System", content.trim()),
            "user" => ("Human", content.trim()),
            "assistant" => ("Assistant", content),
            other => {
                return Err(Error::Argument(format!(
                    "Grok 2 has no role '{}'; use system, user or assistant",
                    other.escape_debug()
                )));
            }
        };
        prompt.extend([speaker, ": ", content, "<|separator|>\n\n"]);
    }
    if chat.is_on("add_generation_prompt") {
        prompt += "Assistant:";
    }
    Ok(prompt)
}
