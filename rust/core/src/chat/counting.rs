//! Counts an open model's prompt, and finds what its template leaves out of it.

use super::conversation::{Chat, calls, is_reply, is_result, is_truthy, require_data};
use super::format::{Formats, Writer, unless_refused};
use super::marks::{Spot, Trace};
use super::{ChatOptions, ENDINGS};
use crate::error::{Error, Result};
use crate::request::{Json, PromptCount, PromptCounter, Request, RequestOptions};

/// Besides the endings, the fields of a body that a server such as vLLM hands to the template.
const TEMPLATE_FIELDS: [&str; 2] = ["documents", "reasoning_effort"];

/// A part of a chat that is not in its prompt.
pub struct LeftOut {
    pub path: String,
    /// What it is, with its article. It is `None` for a message's text, which a template may
    /// choose to leave out, as many do with a second system message.
    pub what: Option<&'static str>,
}

impl Formats {
    pub fn count_messages(&self, row: &Json, options: &ChatOptions) -> Result<usize> {
        let (writer, mut chat) = self.prepare_row(row, options)?;
        open_reply_by_default(&mut chat);
        let prompt = writer.encode(&chat)?;
        if chat.has_tools() || chat.messages.iter().any(|it| is_result(it) || !calls(it).is_empty())
        {
            writer.refuse(&writer.left_out_of(&chat, prompt.text.as_deref())?, "")?;
        }
        Ok(prompt.ids.len())
    }
}

impl PromptCounter for Formats {
    fn count_prompt(
        &self,
        body: &Json,
        request: &Request,
        options: RequestOptions,
    ) -> Result<PromptCount> {
        let plain = body.get("messages").filter(|_| request.is_plain_chat());
        let (mut chat, mut skipped) = match plain {
            Some(it) => (Chat::read(it, body.get("tools").filter(|it| is_truthy(it)))?, Vec::new()),
            None => Chat::converted(request, options.skip_unknown)?,
        };
        chat.variables = variables(body)?;
        chat.response_format = chat.response_format.or(body.get("response_format").cloned());
        open_reply_by_default(&mut chat);
        // A template is a program, and a body is not trusted to bring one.
        let own_template =
            ChatOptions { parse_special: options.parse_special, template_options: &[] };
        let (writer, chat) = self.prepare(chat, &own_template)?;
        if plain.is_some() {
            skipped =
                request.unread_keys(|key| writer.format.reads_key(key), options.skip_unknown)?;
        }
        let prompt = writer.encode(&chat)?;
        let mut left_out = writer.left_out_of(&chat, prompt.text.as_deref())?;
        if chat.is_on("documents") && !writer.format.reads("documents") {
            left_out.push(LeftOut { path: "documents".into(), what: Some("a list of documents") });
        }
        if !options.skip_unknown {
            writer.refuse(&left_out, ", or count the rest with skip_unknown")?;
        }
        skipped.extend(left_out.into_iter().map(|it| it.path));
        Ok(PromptCount {
            total: prompt.ids.len(),
            is_estimate: self.model.info.is_estimate,
            skipped,
        })
    }

    fn count_text(&self, text: &str) -> Result<usize> {
        Ok(self.model.backend.encode(text, false)?.len())
    }
}

impl Writer<'_> {
    /// Finds what a template left out of the prompt that it wrote for `chat`.
    fn left_out_of(&self, chat: &Chat, prompt: Option<&str>) -> Result<Vec<LeftOut>> {
        let Some(prompt) = prompt.filter(|_| self.format.is_template()) else {
            return Ok(Vec::new());
        };
        let write = |chat: &Chat| Ok(unless_refused(self.text(chat))?.map(String::into_bytes));
        self.left_out(chat, Some(prompt), Trace::new(chat, prompt.as_bytes(), write)?.as_ref())
    }

    /// Finds what a template left out of the prompt, given the chat's trace.
    pub fn left_out(
        &self,
        chat: &Chat,
        prompt: Option<&str>,
        trace: Option<&Trace>,
    ) -> Result<Vec<LeftOut>> {
        let mut left_out = Vec::new();
        if chat.has_tools() && self.format.is_template() {
            let bare = unless_refused(self.text(&Chat { tools: None, ..chat.clone() }))?;
            if bare.as_deref() == prompt {
                left_out.push(LeftOut { path: "tools".into(), what: Some("a list of tools") });
            }
        }
        let Some(trace) = trace else { return Ok(left_out) };
        let mut has_text = vec![false; chat.messages.len()];
        for mark in trace.found.iter().filter(|mark| mark.spot == Spot::ContentEnd) {
            has_text[mark.message] = true;
        }
        for mark in &trace.lost {
            let message = &chat.messages[mark.message];
            let (call, what) = match mark.spot {
                Spot::Call(call) => (Some(call), Some("a tool call")),
                // Many formats have no place for text beside a call, or drop it as reasoning.
                Spot::ContentEnd if is_reply(message) && !calls(message).is_empty() => continue,
                Spot::ContentEnd if std::mem::replace(&mut has_text[mark.message], true) => {
                    continue;
                }
                Spot::ContentEnd => (None, is_result(message).then_some("a tool's result")),
                Spot::Start | Spot::ReasoningEnd => continue,
            };
            left_out.push(LeftOut { path: chat.path(mark.message, call), what });
        }
        Ok(left_out)
    }

    /// Fails if tools, a call or a result was left out. `remedy` ends the message.
    pub fn refuse(&self, left_out: &[LeftOut], remedy: &str) -> Result<()> {
        match left_out.iter().find_map(|it| Some((&it.path, it.what?))) {
            Some((path, what)) => Err(Error::Unsupported(format!(
                "{path} is {what}, which the chat template of '{}' leaves out; take it out, or use \
                 a template that has it{remedy}",
                self.model.name
            ))),
            None => Ok(()),
        }
    }
}

/// The template's variables in a request's body.
fn variables(body: &Json) -> Result<Vec<(String, Json)>> {
    let fields = ENDINGS.iter().chain(&TEMPLATE_FIELDS);
    let mut variables: Vec<_> =
        fields.filter_map(|&key| Some((key.to_owned(), body.get(key)?.clone()))).collect();
    if let Some(effort) = body.get("reasoning").and_then(|reasoning| reasoning.get("effort")) {
        variables.push(("reasoning_effort".into(), effort.clone()));
    }
    match body.get("chat_template_kwargs").filter(|it| is_truthy(it)) {
        Some(Json::Object(fields)) => variables.extend_from_slice(fields),
        Some(_) => return Err(Error::Type("chat_template_kwargs must be an object".into())),
        None => {}
    }
    variables.iter().try_for_each(|(name, value)| require_data(value, name))?;
    Ok(variables)
}

fn open_reply_by_default(chat: &mut Chat) {
    let opens_reply = Json::Bool(!chat.is_on("continue_final_message"));
    chat.variables.insert(0, ("add_generation_prompt".into(), opens_reply));
}
