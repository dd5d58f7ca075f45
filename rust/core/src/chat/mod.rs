//! Chats: the prompt that a model reads, its size, and which of its tokens the assistant wrote.
//!
//! `conversation` reads messages of any API into one shape. A `format` writes them as a prompt,
//! through a Jinja `template` or by hand. `guard` encodes the prompt so that no message can forge
//! a control token. `marks` follows each message into the prompt, which tells what the format left
//! out, and gives `mask` the replies to train on.

mod cache;
mod conversation;
mod counting;
mod deepseek;
mod format;
mod grok;
mod guard;
mod harmony;
mod layout;
mod marks;
mod mask;
mod mistral;
mod model;
mod python_strings;
mod rows;
mod template;
#[cfg(test)]
mod tests;

use conversation::Chat;
use format::Formats;
pub use mask::ChatEncoding;
pub(crate) use mask::has_weight;
pub use model::{Assembler, ChatBackend, ChatModel, ChatToken};
pub(crate) use rows::request as request_of_row;

use crate::error::{Error, Result};
use crate::request::{Counter, Json, RequestOptions, Server};
use crate::tokenizer::Tokenizer;

/// The options that say how a prompt ends. Every other option but `chat_template` is a variable.
const ENDINGS: [&str; 2] = ["add_generation_prompt", "continue_final_message"];

/// How a chat is to be written and encoded.
#[derive(Debug, Clone, Copy, Default)]
pub struct ChatOptions<'a> {
    /// Whether a special token's text in a message is that token.
    pub parse_special: bool,
    /// The keyword arguments of transformers' `apply_chat_template`: `chat_template`,
    /// `add_generation_prompt`, `continue_final_message`, and the template's own variables.
    pub template_options: &'a [(String, Json)],
}

impl ChatOptions<'_> {
    fn get(&self, name: &str) -> Option<&Json> {
        let found = self.template_options.iter().rfind(|(key, _)| key == name);
        found.map(|(_, value)| value).filter(|value| **value != Json::Null)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.template_options.iter().map(|(name, _)| &**name)
    }
}

/// One model's chats and requests. It keeps its compiled templates, so make it once and share it.
///
/// A chat is a list of messages, or an object with `messages` and `tools`, as in a training file.
pub struct Chats(Source);

enum Source {
    /// `billed` is the tokenizer of a model whose provider's rules are in the catalog.
    Local {
        formats: Box<Formats>,
        billed: Option<Tokenizer>,
    },
    Remote(Box<dyn Server>),
}

impl Chats {
    /// The chats of a loaded model.
    pub fn new(tokenizer: &Tokenizer) -> Self {
        let billed = tokenizer.bills_requests().then(|| tokenizer.clone());
        let formats = Formats::new(ChatModel::of(tokenizer), billed.is_some());
        Self(Source::Local { formats: Box::new(formats), billed })
    }

    /// The chats of an open model that other code encodes or assembles.
    pub fn of_model(model: ChatModel) -> Self {
        Self(Source::Local { formats: Box::new(Formats::new(model, false)), billed: None })
    }

    /// The chats of a model behind a server, which can only be counted.
    pub fn of_server(server: Box<dyn Server>) -> Self {
        Self(Source::Remote(server))
    }

    /// What counts and trims this model's requests.
    pub fn counter(&self) -> Counter<'_> {
        match &self.0 {
            Source::Local { billed: Some(tokenizer), .. } => Counter::Rules(tokenizer),
            Source::Local { formats, .. } => Counter::Prompt(&**formats),
            Source::Remote(server) => Counter::Server(&**server),
        }
    }

    /// Counts a chat as a prompt, with its tools and the opening of the reply.
    pub fn count_messages(&self, chat: &Json, options: &ChatOptions) -> Result<usize> {
        let body = match &self.0 {
            Source::Remote(_) => rows::request(chat, options)?,
            Source::Local { formats, billed: Some(_) }
                if options.get("chat_template").is_none() =>
            {
                let is_taken =
                    |name: &&str| matches!(*name, "add_generation_prompt" | "chat_template");
                if let Some(name) = options.names().find(|name| !is_taken(name)) {
                    return Err(Error::Type(format!(
                        "'{}' has no chat template to take the option '{name}'; count_request \
                         takes a whole request",
                        formats.model.name
                    )));
                }
                rows::request(chat, options)?
            }
            Source::Local { formats, .. } => return formats.count_messages(chat, options),
        };
        let options = RequestOptions { parse_special: options.parse_special, ..Default::default() };
        self.counter().total(&body, options)
    }

    /// Writes a chat as the text that the model reads.
    pub fn prompt_text(&self, chat: &Json, options: &ChatOptions) -> Result<String> {
        let (writer, chat) = self.formats()?.prepare_row(chat, options)?;
        writer.text(&chat)
    }

    /// Writes a chat as the ids that the model reads.
    pub fn prompt_ids(&self, chat: &Json, options: &ChatOptions) -> Result<Vec<u32>> {
        let (writer, chat) = self.formats()?.prepare_row(chat, options)?;
        Ok(writer.encode(&chat)?.ids)
    }

    /// Encodes a finished chat for training, with a mask of the tokens that the assistant wrote.
    /// A reply with `"weight": 0` is left out of the mask.
    pub fn encode_chat(&self, chat: &Json, options: &ChatOptions) -> Result<ChatEncoding> {
        if let Some(name) = options.names().find(|it| *it == "tokenize" || ENDINGS.contains(it)) {
            let message = format!("encode_chat takes no {name}: it encodes a finished chat");
            return Err(Error::Type(message));
        }
        let (formats, chat) = (self.formats()?, Chat::of_row(chat, options)?);
        mask::refuse_missing_replies(&chat)?;
        let (writer, chat) = formats.prepare_plain(chat, options)?;
        mask::encode(&writer, &chat)
    }

    /// A warning for each option that the chat's format never reads, which is likely a mistake.
    pub fn warnings(&self, chat: &Json, options: &ChatOptions) -> Vec<String> {
        let is_ours = |name: &&str| *name == "chat_template" || ENDINGS.contains(name);
        let names = options.names().filter(|name| !is_ours(name) && options.get(name).is_some());
        let unread = |name| {
            let formats = self.formats().ok()?;
            let format = formats.choose(options, chat.get("tools").is_some()).ok()?;
            let model = &formats.model.name;
            (!format.reads(name)).then(|| {
                format!("the chat template of '{model}' never reads '{name}', so it is ignored")
            })
        };
        names.filter_map(unread).collect()
    }

    fn formats(&self) -> Result<&Formats> {
        match &self.0 {
            Source::Local { formats, .. } => Ok(formats),
            Source::Remote(server) => Err(Error::Unsupported(format!(
                "a server does not tell the chat format of '{}'; load the model's files",
                server.model()
            ))),
        }
    }
}
