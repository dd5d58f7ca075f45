//! The one form that every shape of request is read into, and that every provider's rules bill.
//!
//! It borrows from the body. Each piece keeps its path there, for the breakdown and for errors.

use std::borrow::Cow;
use std::ops::Range;

use super::json::{Json, Style};
use super::media::Size;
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
}

impl Shape {
    /// Its name in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }

    /// The shape that has this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Chat, Self::Responses, Self::Anthropic, Self::Gemini];
        all.into_iter().find(|shape| shape.name() == name)
    }

    /// The key of the body's list of messages.
    pub fn history_key(self) -> &'static str {
        match self {
            Self::Chat | Self::Anthropic => "messages",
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
    /// Whether some of it is in the words of another API, or in an SDK's shorthand.
    pub(super) is_mixed: bool,
    pub(super) tools: Vec<Tool<'a>>,
    pub(super) tool_choice: ToolChoice<'a>,
    pub(super) output: Option<Output<'a>>,
    pub(super) settings: Settings,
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
    pub no_generation_prompt: bool,
}

/// Something that cannot be counted offline.
#[derive(Clone)]
pub struct Skipped {
    pub path: String,
    /// What it is, with its article.
    pub what: String,
}

/// The paths of what was skipped, or an error for the first if that is not allowed.
pub fn skipped_paths(skipped: &[Skipped], skip_unknown: bool) -> Result<Vec<String>> {
    match skipped.first() {
        Some(Skipped { path, what }) if !skip_unknown => Err(Error::Unsupported(format!(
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

    /// Itself, and the blocks in it if it is a result.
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
    /// Encrypted thinking or a thought signature, of which only the length tells anything.
    Encrypted {
        char_count: usize,
    },
    Image(Image<'a>),
    /// A text document, with its title and its context.
    Document {
        text: Cow<'a, str>,
        labels: Vec<&'a str>,
    },
    Call(Call<'a>),
    Result(ToolResult<'a>),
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
}

impl Call<'_> {
    /// The arguments as data. A model can write what is not JSON, and that stays a string.
    pub fn parsed_arguments(&self) -> Cow<'_, Json> {
        let parsed = self.arguments.as_str().and_then(|text| Json::parse(text.as_bytes()).ok());
        parsed.map_or(Cow::Borrowed(self.arguments), Cow::Owned)
    }

    /// The arguments as an object. What is not one becomes its only field.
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
    pub blocks: Vec<Block<'a>>,
}

impl ToolResult<'_> {
    /// All of it that is text or data.
    pub fn text(&self, separator: &str, style: Style) -> Cow<'_, str> {
        let texts = self.blocks.iter().filter_map(|block| match block.content {
            Content::Text(text) => Some(Cow::from(text)),
            Content::Data(data) => Some(data.to_text(style)),
            _ => None,
        });
        texts.reduce(|all, text| (all.into_owned() + separator + &text).into()).unwrap_or_default()
    }

    /// It as the object that Gemini takes.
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

pub struct Tool<'a> {
    pub path: String,
    pub name: &'a str,
    pub description: &'a str,
    pub parameters: Option<SchemaField<'a>>,
    /// The schema of its result, which only Gemini takes.
    pub response: Option<SchemaField<'a>>,
}

/// The schema that the reply must follow.
pub struct Output<'a> {
    pub path: String,
    pub name: &'a str,
    pub description: &'a str,
    pub schema: SchemaField<'a>,
}

/// A JSON Schema in which no `$ref` only leads back to itself.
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
