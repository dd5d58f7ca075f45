//! Chooses a model's chat format, and writes prompts with it.

use std::sync::Arc;

use super::cache::Cache;
use super::conversation::{Chat, REASONING_KEYS, is_truthy};
use super::guard::ControlTokens;
use super::harmony::{self, Harmony};
use super::layout::Layout;
use super::model::{Assembler, ChatModel};
use super::template::Template;
use super::{ChatOptions, deepseek, grok, mistral};
use crate::error::{Error, Result};
use crate::request::Json;

/// The keys that hold what a message says, and those that only describe it.
const SAYING_KEYS: [&str; 2] = ["content", "tool_calls"];
pub const DESCRIBING_KEYS: [&str; 7] =
    ["role", "name", "type", "id", "tool_call_id", "weight", "cache_control"];

/// A model, and the formats that it has been asked for.
pub struct Formats {
    pub model: ChatModel,
    /// Whether it is a provider's model, whose format is not published.
    is_hosted: bool,
    /// By their source.
    templates: Cache<Format>,
    written_by_hand: Cache<Format>,
}

/// One way to write a model's chats.
pub struct Format {
    kind: Kind,
    pub controls: ControlTokens,
    /// How its turns open and close, for each set of variables.
    pub layouts: Cache<Layout>,
}

enum Kind {
    Template(Template),
    DeepSeek(deepseek::Wording),
    Grok,
    Harmony(Harmony),
    Mistral,
}

/// A format, ready to write prompts for one call.
pub struct Writer<'a> {
    pub model: &'a ChatModel,
    pub format: Arc<Format>,
    parse_special: bool,
}

/// An encoded prompt.
pub struct Prompt {
    pub ids: Vec<u32>,
    /// The text that was encoded, unless the format gives only ids.
    pub text: Option<String>,
}

impl Formats {
    pub fn new(model: ChatModel, is_hosted: bool) -> Self {
        Self { model, is_hosted, templates: Cache::default(), written_by_hand: Cache::default() }
    }

    /// Chooses the format for a chat, and converts the chat to what that format reads.
    pub fn prepare(&self, mut chat: Chat, options: &ChatOptions) -> Result<(Writer<'_>, Chat)> {
        let format = self.choose(options, chat.tools.is_some())?;
        let writer = Writer { model: &self.model, format, parse_special: options.parse_special };
        chat.add_presets(&self.model.info);
        let chat = writer.convert(chat)?;
        Ok((writer, chat))
    }

    /// Reads a row and [prepares](Self::prepare) it.
    pub fn prepare_row(&self, row: &Json, options: &ChatOptions) -> Result<(Writer<'_>, Chat)> {
        self.prepare_plain(Chat::of_row(row, options)?, options)
    }

    /// [Prepares](Self::prepare) a chat whose keys no reader of requests has checked.
    pub fn prepare_plain(&self, chat: Chat, options: &ChatOptions) -> Result<(Writer<'_>, Chat)> {
        self.choose(options, chat.tools.is_some())?.refuse_unread_text(&self.model, &chat)?;
        self.prepare(chat, options)
    }

    pub fn choose(&self, options: &ChatOptions, has_tools: bool) -> Result<Arc<Format>> {
        let (model, name) = (&self.model, &self.model.name);
        let by_hand = |kind: &dyn Fn() -> Result<Kind>| {
            self.written_by_hand.get_or_make("", || Ok(Format::new(model, kind()?, "")))
        };
        let asked = match options.get("chat_template") {
            None => None,
            Some(Json::String(asked)) => Some(asked),
            Some(_) => return Err(Error::Type("chat_template must be a string".into())),
        };
        match (&*model.mode, asked) {
            ("mistral", None) => return by_hand(&|| Ok(Kind::Mistral)),
            ("mistral", Some(_)) => {
                let message = "the mode 'mistral' takes no chat_template; load with mode='hf'";
                return Err(Error::Argument(message.into()));
            }
            ("deepseek_v32", None) => return by_hand(&|| Ok(Kind::DeepSeek(Default::default()))),
            _ => {}
        }
        if let Some(source) = template_source(model, asked, has_tools)? {
            let compile = || Template::new(model, source).map(Kind::Template);
            return self
                .templates
                .get_or_make(source, || Ok(Format::new(model, compile()?, source)));
        }
        match &*model.mode {
            "grok2" => by_hand(&|| Ok(Kind::Grok)),
            _ if model.encoding.as_deref() == Some(harmony::ENCODING) => {
                by_hand(&|| Harmony::new(name).map(Kind::Harmony))
            }
            _ if self.is_hosted => Err(Error::Unsupported(format!(
                "the chat format of '{name}' is not published; count_messages gives its size"
            ))),
            _ => Err(Error::Unsupported(format!(
                "'{name}' has no chat template here; load the files of a chat model, or pass a \
                 template as chat_template"
            ))),
        }
    }
}

/// The source of the template to use, as transformers chooses it. `asked` is a name or a source.
pub fn template_source<'a>(
    model: &'a ChatModel,
    asked: Option<&'a String>,
    has_tools: bool,
) -> Result<Option<&'a String>> {
    let templates = &model.info.templates;
    let own = || templates.get("tool_use").filter(|_| has_tools).or(templates.get("default"));
    match asked.map(|asked| templates.get(asked).unwrap_or(asked)).or_else(own) {
        None if !templates.is_empty() => Err(Error::Argument(format!(
            "'{}' has no default chat template; pass one of {:?} as chat_template",
            model.name,
            Vec::from_iter(templates.keys())
        ))),
        source => Ok(source),
    }
}

impl Format {
    fn new(model: &ChatModel, kind: Kind, source: &str) -> Self {
        Self { kind, controls: ControlTokens::new(model, source), layouts: Cache::default() }
    }

    /// Whether it reads the variable of this name.
    pub fn reads(&self, name: &str) -> bool {
        match &self.kind {
            Kind::Template(template) => template.reads(name),
            Kind::DeepSeek(_) => deepseek::OPTIONS.contains(&name),
            Kind::Grok => false,
            Kind::Harmony(_) => harmony::OPTIONS.contains(&name),
            Kind::Mistral => mistral::OPTIONS.contains(&name),
        }
    }

    /// Whether it reads a message's key that OpenAI's API does not have.
    pub fn reads_key(&self, key: &str) -> bool {
        match &self.kind {
            Kind::Template(template) => template.mentions(key),
            Kind::DeepSeek(_) => deepseek::MESSAGE_KEYS.contains(&key),
            Kind::Grok | Kind::Harmony(_) | Kind::Mistral => false,
        }
    }

    /// Refuses a message whose only text is under a key that the format never reads.
    fn refuse_unread_text(&self, model: &ChatModel, chat: &Chat) -> Result<()> {
        let is_read = |key| self.reads_key(key);
        for (index, message) in chat.messages.iter().enumerate() {
            if SAYING_KEYS.iter().chain(&REASONING_KEYS).any(|key| message.get(key).is_some()) {
                continue;
            }
            let mut keys = message.fields().iter().filter(|(_, value)| is_truthy(value));
            let unread = keys.find(|(key, _)| !DESCRIBING_KEYS.contains(&&**key) && !is_read(key));
            if let Some((key, _)) = unread {
                return Err(Error::Unsupported(format!(
                    "{} has no content, and the chat format of '{}' does not read its {key:?}; \
                     put the text under \"content\"",
                    chat.path(index, None),
                    model.name
                )));
            }
        }
        Ok(())
    }

    /// Whether it is a template, which may silently omit part of a chat. Formats in code refuse.
    pub fn is_template(&self) -> bool {
        matches!(self.kind, Kind::Template(_))
    }
}

impl Writer<'_> {
    /// Converts a chat to what the format reads. The other methods take only such a chat.
    pub fn convert(&self, mut chat: Chat) -> Result<Chat> {
        match &self.format.kind {
            Kind::Template(template) => template.convert(&mut chat)?,
            Kind::DeepSeek(_) => deepseek::convert(&mut chat)?,
            Kind::Grok | Kind::Harmony(_) => chat.join_parts()?,
            Kind::Mistral => {}
        }
        Ok(chat)
    }

    pub fn text(&self, chat: &Chat) -> Result<String> {
        match &self.format.kind {
            Kind::Template(template) => template.render(chat),
            Kind::DeepSeek(wording) => deepseek::render(self.model, wording, chat),
            Kind::Grok => grok::render(chat),
            Kind::Harmony(harmony) => harmony.render(chat),
            Kind::Mistral => self.assembler()?.decode(&self.encode(chat)?.ids),
        }
    }

    pub fn encode(&self, chat: &Chat) -> Result<Prompt> {
        if let Kind::Mistral = self.format.kind {
            let ids = self.assembler()?.assemble(&mistral::arguments(chat)?, self.parse_special)?;
            return Ok(Prompt { ids, text: None });
        }
        let (text, backend) = (self.text(chat)?, &*self.model.backend);
        let ids = match self.parse_special {
            true => backend.encode(&text, true)?,
            false => self.format.controls.encode(backend, chat, &text, &|chat| self.text(chat))?,
        };
        Ok(Prompt { ids, text: Some(text) })
    }

    fn assembler(&self) -> Result<&dyn Assembler> {
        self.model.assembler.as_deref().ok_or_else(|| {
            Error::Unsupported(format!(
                "the chats of '{}' are assembled by mistral-common, which needs omnitok for \
                 Python; if the model has a tokenizer.json, load it with the mode 'hf'",
                self.model.name
            ))
        })
    }
}

/// Turns a format's refusal or failure into `None`, for a caller that only tries a chat out.
pub fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::Argument(_) | Error::Format(_) | Error::Unsupported(_)) => Ok(None),
        Err(error) => Err(error),
    }
}
