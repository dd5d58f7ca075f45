//! The one form that every shape of request is read into, and that every provider's rules bill.
//!
//! It borrows from the body. Each piece keeps its path there, for the breakdown and for errors.

use std::borrow::Cow;
use std::ops::Range;

use super::json::{Json, Style};
use super::media::Size;
use super::pdf::Pdf;
use crate::error::{Error, Result};

/// Which API a body was written for.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Shape {
    /// OpenAI's Chat Completions.
    #[default]
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
    /// Amazon Bedrock's Converse.
    Converse,
}

impl Shape {
    /// Its name in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Converse => "converse",
        }
    }

    /// The shape that has this [`name`](Self::name), among those that a server counts.
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Chat, Self::Responses, Self::Anthropic, Self::Gemini];
        all.into_iter().find(|shape| shape.name() == name)
    }

    /// The key of the body's list of messages.
    pub fn history_key(self) -> &'static str {
        match self {
            Self::Chat | Self::Anthropic | Self::Converse => "messages",
            Self::Responses => "input",
            Self::Gemini => "contents",
        }
    }
}

/// A request of any shape, checked and ready to count.
#[derive(Default)]
pub struct Request<'a> {
    pub(super) shape: Shape,
    /// A system prompt that the body keeps apart comes first.
    pub(super) messages: Vec<Message<'a>>,
    /// Whether it mixes in the fields of another API, or an SDK's shorthand.
    pub(super) is_mixed: bool,
    /// The ordinary functions, which every model takes.
    pub(super) tools: Vec<Tool<'a>>,
    /// The other tools, which only a provider's rules can count. Each is also in `skipped`.
    pub(super) special_tools: Vec<Tool<'a>>,
    pub(super) tool_choice: ToolChoice<'a>,
    pub(super) output: Option<Output<'a>>,
    pub(super) settings: Settings,
    pub(super) clearing: Option<Clearing<'a>>,
    pub(super) skipped: Vec<Skipped>,
}

impl Request<'_> {
    /// Which API it was written for.
    pub fn shape(&self) -> Shape {
        self.shape
    }
}

/// The settings that some provider bills.
#[derive(Default)]
pub struct Settings {
    pub extended_thinking: bool,
    pub pro_mode: bool,
    pub task_budget: bool,
    pub no_parallel_calls: bool,
    pub citations: bool,
    /// How many citations the earlier replies have.
    pub citation_count: usize,
    pub no_generation_prompt: bool,
    /// For how many of the newest turns thinking stays in the context, if the request says so.
    pub thinking_turns: Option<usize>,
    /// Whether the body asks for embeddings, so that only its text is billed.
    pub is_embedding: bool,
    /// Whether the model is named as a gateway names it, with its maker first.
    pub through_gateway: bool,
    /// The path of `documents`, which only a chat template reads.
    pub documents: Option<String>,
}

impl Settings {
    /// Lists `documents` as left out, for a count that has no chat template.
    pub fn skipped_documents(&self) -> Option<Skipped> {
        let path = self.documents.as_ref()?;
        Some(Skipped::new(path, "a list of documents for a chat template"))
    }
}

/// Anthropic's `clear_tool_uses`, by which the provider clears old results before it bills them.
pub struct Clearing<'a> {
    pub trigger: Trigger,
    /// How many of the newest calls keep their results.
    pub kept_calls: usize,
    /// Nothing is cleared unless that saves this many tokens.
    pub min_tokens: usize,
    pub excluded_tools: Vec<&'a str>,
    /// The tools whose calls also lose their arguments. `None` stands for every tool.
    pub cleared_inputs: Option<Vec<&'a str>>,
}

/// The size past which old results are cleared.
#[derive(Clone, Copy)]
pub enum Trigger {
    Tokens(usize),
    Calls(usize),
}

/// Something in the body that the ordinary messages and tools of the form do not hold.
#[derive(Clone)]
pub struct Skipped {
    pub path: String,
    /// What it is, with its article.
    pub what: String,
    pub cause: Cause,
}

impl Skipped {
    /// Content that only the provider can count.
    pub fn new(path: impl Into<String>, what: impl Into<String>) -> Self {
        Self { path: path.into(), what: what.into(), cause: Cause::Content }
    }
}

/// Why something was skipped. The cause decides who can still count it.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// Only the provider can count it.
    Content,
    /// A provider's rules can count it, and a chat template or another API cannot.
    NeedsRules,
    /// An unknown field of a message, a part or a tool. A server gets it along with that item.
    UnknownField,
    /// It is an unknown key of the body itself, which is not sent to a server either.
    UnknownSetting,
}

/// Returns the paths of what was skipped. Without `skip_unknown`, the first one is an error.
pub fn skipped_paths(skipped: &[Skipped], skip_unknown: bool) -> Result<Vec<String>> {
    match skipped.first() {
        Some(Skipped { path, what, .. }) if !skip_unknown => Err(Error::Unsupported(format!(
            "{path} is {what}, which cannot be counted offline; take it out, or count the rest \
             with skip_unknown"
        ))),
        _ => Ok(skipped.iter().map(|it| it.path.clone()).collect()),
    }
}

/// Who speaks. A tool's results are the user's.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    System,
    User,
    Assistant,
}

/// What one side says at once. A run of results is one message, and so is a reply with its calls.
pub struct Message<'a> {
    pub role: Role,
    /// The role as the body spells it.
    pub role_name: &'a str,
    /// The speaker's own name.
    pub name: Option<&'a str>,
    pub path: String,
    /// The items of the body's list that it was read from.
    pub items: Range<usize>,
    pub blocks: Vec<Block<'a>>,
    /// Whether the provider hides it once a user's message follows, as Anthropic's `clear_at` asks.
    pub is_temporary: bool,
}

impl<'a> Message<'a> {
    pub fn calls(&self) -> impl Iterator<Item = &Call<'a>> {
        self.blocks.iter().filter_map(|block| match &block.content {
            Content::Call(call) => Some(call),
            _ => None,
        })
    }

    pub fn results(&self) -> impl Iterator<Item = &ToolResult<'a>> {
        self.blocks.iter().filter_map(|block| match &block.content {
            Content::Result(result) => Some(result),
            _ => None,
        })
    }

    /// Whether it holds a summary that replaces all of the conversation before it.
    pub fn is_compaction(&self) -> bool {
        self.blocks.iter().any(Block::is_compaction)
    }

    /// Whether the user speaks here, and does not answer a call.
    pub fn opens_turn(&self) -> bool {
        self.role == Role::User && self.results().next().is_none()
    }
}

pub struct Block<'a> {
    pub path: String,
    pub content: Content<'a>,
}

impl Block<'_> {
    pub fn is_text(&self) -> bool {
        matches!(self.content, Content::Text(_) | Content::Data(_))
    }

    pub fn is_compaction(&self) -> bool {
        matches!(self.content, Content::Special(Special::Compaction { .. }))
    }

    /// Returns this block, and then the blocks in it if it is a result.
    pub fn with_inner(&self) -> impl Iterator<Item = &Self> {
        let inner =
            if let Content::Result(result) = &self.content { &result.blocks[..] } else { &[] };
        std::iter::once(self).chain(inner)
    }
}

pub enum Content<'a> {
    Text(&'a str),
    /// Gemini's results are data.
    Data(&'a Json),
    Thinking(&'a str),
    /// The signature of the previous block's thinking. It holds that thinking in full, so its
    /// length gives the token count when the text is empty or only a summary.
    Signature {
        char_count: usize,
    },
    /// Encrypted thinking or a thought signature, of which only the length tells anything.
    Encrypted {
        char_count: usize,
        envelope: Envelope,
    },
    Image(Image<'a>),
    /// A text document, with its title and its context.
    Document {
        text: Cow<'a, str>,
        labels: Vec<&'a str>,
    },
    Call(Call<'a>),
    Result(ToolResult<'a>),
    Special(Special<'a>),
}

/// How one of Gemini's thought signatures is packed, which tells whether some models bill it.
#[derive(Clone, Copy, PartialEq)]
pub enum Envelope {
    /// It is a protocol buffer with several pieces of thinking, as a streamed reply gives.
    Streamed,
    /// It is the ciphertext alone.
    Bare,
    Other,
}

/// Content that only a provider's rules can count. Each is also in the request's `skipped`.
pub enum Special<'a> {
    Pdf(Box<Pdf<'a>>),
    /// An image by URL or id at low detail, for which some models have one price.
    LowDetailImage,
    /// A summary that replaces the conversation before it, as text or in encrypted form.
    Compaction {
        text: &'a str,
        encrypted_chars: usize,
    },
    /// Tools that are declared in the middle of the conversation.
    Tools(Vec<Tool<'a>>),
    /// The name of a deferred tool that is loaded at this point.
    ToolReference(&'a str),
    /// A list of this many token ids, in a request for embeddings.
    Ids(usize),
}

impl Special<'_> {
    /// Says what it is, with its article.
    pub fn description(&self) -> &'static str {
        match self {
            Self::Pdf(_) => "a PDF",
            Self::LowDetailImage => "an image by URL or file id",
            Self::Compaction { .. } => "a summary that replaces the history before it",
            Self::Tools(_) | Self::ToolReference(_) => "a change of tools within the conversation",
            Self::Ids(_) => "a list of token ids",
        }
    }
}

pub struct Image<'a> {
    pub size: Size,
    pub detail: Detail,
    pub media_type: &'a str,
    pub base64: &'a str,
}

/// How closely the model is to look at an image.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Detail {
    #[default]
    Auto,
    Low,
    Medium,
    High,
    Original,
}

pub struct Call<'a> {
    pub id: Option<&'a str>,
    pub name: &'a str,
    /// An object, or its JSON in a string.
    pub arguments: &'a Json,
    /// Whether it has the id of an item that OpenAI has stored.
    pub is_stored: bool,
    /// Whether its tool takes free text in place of JSON.
    pub is_custom: bool,
    /// The namespace of its tool, or an empty string.
    pub namespace: &'a str,
}

impl Call<'_> {
    /// Parses the arguments. A model can write invalid JSON, which stays a string.
    pub fn parsed_arguments(&self) -> Cow<'_, Json> {
        let parsed = self.arguments.as_str().and_then(|text| Json::parse(text.as_bytes()).ok());
        parsed.map_or(Cow::Borrowed(self.arguments), Cow::Owned)
    }

    /// Returns the arguments as an object. Any other value is wrapped in the field `input`.
    pub fn argument_object(&self) -> Cow<'_, Json> {
        let parsed = self.parsed_arguments();
        match &*parsed {
            Json::Object(_) => parsed,
            Json::String(text) if text.is_empty() => Cow::Owned(Json::object([])),
            _ => Cow::Owned(Json::object([("input", parsed.into_owned())])),
        }
    }
}

pub struct ToolResult<'a> {
    pub id: Option<&'a str>,
    /// Its tool's name, from its call if the body does not give it.
    pub name: &'a str,
    /// The index of the message that has its call.
    pub call_message: Option<usize>,
    /// Whether that message has other calls too.
    pub is_parallel: bool,
    /// Whether the body marks it as a failure.
    pub is_error: bool,
    pub blocks: Vec<Block<'a>>,
}

impl ToolResult<'_> {
    /// Joins all of its text and data.
    pub fn text(&self, separator: &str, style: Style) -> Cow<'_, str> {
        let texts = self.blocks.iter().filter_map(|block| match block.content {
            Content::Text(text) => Some(Cow::from(text)),
            Content::Data(data) => Some(data.to_text(style)),
            _ => None,
        });
        texts.reduce(|all, text| (all.into_owned() + separator + &text).into()).unwrap_or_default()
    }

    /// Returns it as the object that Gemini takes.
    pub fn data(&self) -> Cow<'_, Json> {
        let mut texts = self.blocks.iter().filter(|block| block.is_text());
        match (texts.next(), texts.next()) {
            (Some(&Block { content: Content::Data(data @ Json::Object(_)), .. }), None) => {
                Cow::Borrowed(data)
            }
            _ => Cow::Owned(Json::object([(
                "content",
                Json::from(&*self.text("\n", Style::Spaced)),
            )])),
        }
    }
}

#[derive(Default)]
pub struct Tool<'a> {
    pub path: String,
    pub name: &'a str,
    pub description: &'a str,
    pub parameters: Option<SchemaField<'a>>,
    /// The schema of its result.
    pub response: Option<SchemaField<'a>>,
    /// A list of examples of its arguments.
    pub examples: Option<&'a Json>,
    pub kind: ToolKind<'a>,
    /// Whether the model only sees it once it has been loaded.
    pub is_deferred: bool,
}

#[derive(Default)]
pub enum ToolKind<'a> {
    #[default]
    Function,
    /// It takes free text, which a grammar may restrict.
    Custom { grammar: &'a str },
    /// The provider writes its definition, and the client runs it. This is its `type`.
    BuiltIn(&'a str),
    /// A named group of tools.
    Namespace(Vec<Tool<'a>>),
}

/// The schema that the reply must follow.
pub struct Output<'a> {
    pub path: String,
    pub name: &'a str,
    pub description: &'a str,
    pub schema: SchemaField<'a>,
}

/// A JSON Schema that has been checked for `$ref`s that only loop.
pub struct SchemaField<'a> {
    pub path: String,
    pub json: Cow<'a, Json>,
    /// Whether it is in one of Gemini's fields for JSON Schema, which some models do not bill.
    pub is_opaque: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ToolChoice<'a> {
    #[default]
    Auto,
    None,
    Required,
    Named(&'a str),
}
