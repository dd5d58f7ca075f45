//! Harmony, the chat format of gpt-oss, for the built-in vocabulary, which has no template.
//!
//! The reference is `openai-harmony`. Messages are mapped to its channels as vLLM maps them.

mod typescript;

use std::collections::HashMap;

use omnitok_jinja::{Template, Value};

use super::conversation::{Chat, calls, function, is_reply, is_result, reasoning, role};
use crate::error::{Error, Result};
use crate::request::{Json, Style};

pub const ENCODING: &str = "o200k_harmony";
pub const OPTIONS: [&str; 2] = ["model_identity", "reasoning_effort"];

const IDENTITY: &str = "You are ChatGPT, a large language model trained by OpenAI.";

pub struct Harmony {
    /// Writes today's date, by the same clock as a model's own template.
    date: Template,
}

impl Harmony {
    pub fn new(model: &str) -> Result<Self> {
        Ok(Self { date: Template::new("{{ strftime_now('%Y-%m-%d') }}", model)? })
    }

    pub fn render(&self, chat: &Chat) -> Result<String> {
        let (opens_reply, is_continued) =
            (chat.is_on("add_generation_prompt"), chat.is_on("continue_final_message"));
        let mut prompt = Prompt::default();
        prompt.add("system", &self.system(chat)?, "<|end|>");
        let instructions = chat.messages.first().filter(|first| is_instruction(first));
        prompt.add_developer(instructions.map_or("", content), chat)?;

        let is_answer = |message: &Json| is_reply(message) && calls(message).is_empty();
        let last_answer = chat.messages.iter().rposition(is_answer);
        let mut names = HashMap::new();
        for (index, message) in chat.messages.iter().enumerate().skip(instructions.iter().len()) {
            let ends_chat = index + 1 == chat.messages.len() && !opens_reply;
            // Reasoning is dropped once it has led to an answer, except in an example to train on.
            let thought = reasoning(message).filter(|_| Some(index) > last_answer || ends_chat);
            if let Some(thought) = thought.and_then(Json::as_str).filter(|it| !it.is_empty()) {
                prompt.add("assistant<|channel|>analysis", thought, "<|end|>");
            }
            match role(message) {
                "user" => prompt.add("user", content(message), "<|end|>"),
                _ if is_instruction(message) => {
                    prompt.add_developer(content(message), &Chat::default())?
                }
                _ if is_answer(message) => {
                    let end = if ends_chat { "<|return|>" } else { "<|end|>" };
                    prompt.add("assistant<|channel|>final", content(message), end);
                }
                "assistant" => prompt.add_calls(message, &mut names)?,
                _ if is_result(message) => {
                    let called = names.get(&message.text("tool_call_id")).or(names.get(&None));
                    let Some(name) = message.text("name").or(called.copied()) else {
                        let path = chat.path(index, None);
                        return Err(Error::Argument(format!(
                            "{path} is the result of no tool call"
                        )));
                    };
                    let header = format!("functions.{name} to=assistant<|channel|>commentary");
                    prompt.add(&header, content(message), "<|end|>");
                }
                other => {
                    return Err(Error::Argument(format!(
                        "gpt-oss has no role {other:?}; use system, developer, user, assistant or tool"
                    )));
                }
            }
        }
        let Prompt(mut text) = prompt;
        match (opens_reply, is_continued) {
            (true, true) => return Err(super::template::both_endings()),
            (true, false) => text += "<|start|>assistant",
            (false, true) => text.truncate(text.rfind("<|").unwrap_or(text.len())),
            (false, false) => {}
        }
        Ok(text)
    }

    fn system(&self, chat: &Chat) -> Result<String> {
        let option = |name, default| chat.variable(name).and_then(Json::as_str).unwrap_or(default);
        let mut text = format!(
            "{}\nKnowledge cutoff: 2024-06\nCurrent date: {}\n\nReasoning: {}\n\n# Valid channels: \
             analysis, commentary, final. Channel must be included for every message.",
            option("model_identity", IDENTITY),
            self.date.render(&Value::from_pairs([("", Value::from(()))]))?,
            option("reasoning_effort", "medium"),
        );
        if chat.has_tools() {
            text += "\nCalls to these tools must go to the commentary channel: 'functions'.";
        }
        Ok(text)
    }
}

#[derive(Default)]
struct Prompt(String);

impl Prompt {
    fn add(&mut self, header: &str, text: &str, end: &str) {
        self.0.extend(["<|start|>", header, "<|message|>", text, end]);
    }

    /// Adds instructions, with the tools and the response format of `chat`.
    fn add_developer(&mut self, instructions: &str, chat: &Chat) -> Result<()> {
        let mut sections = Vec::new();
        if !instructions.is_empty() {
            sections.push(format!("# Instructions\n\n{instructions}"));
        }
        if let Some(tools) = chat.tools.as_ref().filter(|tools| !tools.is_empty()) {
            sections.push(format!("# Tools\n\n## functions\n\n{}", typescript::namespace(tools)?));
        }
        if let Some(format) = chat.response_format.as_ref().and_then(|it| it.get("json_schema")) {
            let name = format.text("name").unwrap_or("response");
            let note =
                format.text("description").map(|it| format!("// {it}\n")).unwrap_or_default();
            let schema = format.get("schema").map(ToString::to_string).unwrap_or_default();
            sections.push(format!("# Response Formats\n\n## {name}\n\n{note}{schema}"));
        }
        if !sections.is_empty() {
            self.add("developer", &sections.join("\n\n"), "<|end|>");
        }
        Ok(())
    }

    /// Adds a reply that has calls. `names` gets each call's tool by its id, and the last by `None`.
    fn add_calls<'a>(
        &mut self,
        reply: &'a Json,
        names: &mut HashMap<Option<&'a str>, &'a str>,
    ) -> Result<()> {
        if !content(reply).is_empty() {
            self.add("assistant<|channel|>commentary", content(reply), "<|end|>");
        }
        for call in calls(reply) {
            let (function, name) = function(call)?;
            names.extend([(call.text("id"), name), (None, name)]);
            let arguments = function.get("arguments").map(|it| it.to_text(Style::Spaced));
            let header = format!("assistant to=functions.{name}<|channel|>commentary json");
            self.add(&header, arguments.as_deref().unwrap_or("{}"), "<|call|>");
        }
        Ok(())
    }
}

fn is_instruction(message: &Json) -> bool {
    matches!(role(message), "system" | "developer")
}

fn content(message: &Json) -> &str {
    message.text("content").unwrap_or_default()
}
