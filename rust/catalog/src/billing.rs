//! What each provider bills around a request's text. `billing.toml` has the figures, in tokens.

use std::collections::BTreeMap;

use once_cell::race::OnceBox;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::{Entry, Family};

/// How a model's requests are billed.
#[derive(Debug, Clone, Copy)]
pub enum Rules<'a> {
    /// As OpenAI bills.
    OpenAi(&'a OpenAi),
    /// As Anthropic bills.
    Claude(&'a Claude),
    /// As Google bills.
    Gemini(Gemini),
    /// For the text alone, as a model for embeddings is billed.
    Embedding,
}

/// The rules for a model, if it takes chats or makes embeddings.
pub fn find(entry: &Entry) -> Option<Rules<'static>> {
    static BILLING: OnceBox<Billing> = OnceBox::new();
    let billing = BILLING.get_or_init(|| Box::new(Billing::parse(include_str!("../billing.toml"))));
    Some(match entry.family {
        _ if entry.model.contains("embedding") => Rules::Embedding,
        Family::OpenAi => Rules::OpenAi(row(&billing.openai, entry)?),
        Family::Claude => Rules::Claude(row(&billing.claude, entry)?),
        Family::Gemini if entry.on_vertex => {
            Rules::Gemini(row(&billing.gemini, entry)?.on_vertex())
        }
        Family::Gemini => Rules::Gemini(*row(&billing.gemini, entry)?),
    })
}

/// Each table's `models`, and its figures.
type Rows<T> = Vec<(Vec<String>, T)>;

fn row<'a, T>(rows: &'a Rows<T>, entry: &Entry) -> Option<&'a T> {
    [&entry.model, entry.encoding].into_iter().find_map(|name| {
        let prefixes = rows.iter().flat_map(|(models, it)| models.iter().map(move |m| (m, it)));
        let matches = prefixes.filter(|(prefix, _)| name.starts_with(prefix.as_str()));
        matches.max_by_key(|(prefix, _)| prefix.len()).map(|(_, figures)| figures)
    })
}

struct Billing {
    openai: Rows<OpenAi>,
    claude: Rows<Claude>,
    gemini: Rows<Gemini>,
}

const VALID: &str = "the embedded billing rules are valid";

impl Billing {
    fn parse(source: &str) -> Self {
        let all: Table = toml::from_str(source).expect(VALID);
        Self {
            openai: rows(&all["openai"]),
            claude: rows(&all["claude"]),
            gemini: rows(&all["gemini"]),
        }
    }
}

fn rows<T: DeserializeOwned>(tables: &Value) -> Rows<T> {
    let row = |own: &Value| {
        let mut fields = own.as_table().expect(VALID).clone();
        while let Some(like) = fields.remove("like") {
            let mut inherited =
                tables[like.as_str().expect(VALID)].as_table().expect(VALID).clone();
            for api in ["chat", "responses"] {
                if let (Some(Value::Table(base)), Some(Value::Table(own))) =
                    (inherited.get_mut(api), fields.remove(api))
                {
                    base.extend(own);
                }
            }
            inherited.extend(fields);
            fields = inherited;
        }
        let models = fields.remove("models").expect(VALID).try_into().expect(VALID);
        (models, fields.try_into().expect(VALID))
    };
    tables.as_table().expect(VALID).values().map(row).collect()
}

/// Estimates the tokens of encrypted thinking from its length, which is all that can be known.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Encrypted {
    envelope_chars: usize,
    chars_per_token: f64,
}

impl Encrypted {
    /// Estimates the tokens in `char_count` characters.
    pub fn tokens(&self, char_count: usize) -> usize {
        (char_count.saturating_sub(self.envelope_chars) as f64 / self.chars_per_token) as usize
    }
}

/// The tokens of each tool that the provider defines and the client runs, by its type's prefix.
#[derive(Debug, Deserialize)]
pub struct BuiltInTools(BTreeMap<String, usize>);

impl BuiltInTools {
    /// Returns the figure for the longest prefix of this type.
    pub fn find(&self, kind: &str) -> Option<usize> {
        self.0.iter().rfind(|(start, _)| kind.starts_with(*start)).map(|(_, tokens)| *tokens)
    }
}

/// The figures for one of OpenAI's models.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpenAi {
    /// The opening of the reply.
    pub reply: usize,
    /// A message's frame, with its role.
    pub message: usize,
    /// The extra cost of an assistant's text.
    pub assistant: usize,
    /// The hidden prompt of `reasoning.mode: "pro"`.
    pub pro_mode: usize,
    /// A text document's frame.
    pub document: usize,
    /// Reasoning that is sent back.
    pub encrypted: Encrypted,
    /// Whether reasoning from before the last user turn is billed, unless the request says.
    pub keeps_reasoning: bool,
    /// Whether gateways send a request for Chat Completions on to Responses.
    pub gateways_use_responses: bool,
    /// An encrypted summary of the conversation.
    pub compaction: Encrypted,
    /// The frame of a custom tool's grammar.
    pub grammar: usize,
    /// The frame of a namespace of tools.
    pub namespace: usize,
    /// The frame of tools that are added within the conversation.
    pub added_tools: usize,
    /// The definitions of the tools that the client runs.
    pub built_in_tools: BuiltInTools,
    /// How images are measured.
    pub image: OpenAiImage,
    /// Through Chat Completions.
    pub chat: OpenAiApi,
    /// Through Responses.
    pub responses: OpenAiApi,
}

/// What differs between OpenAI's two APIs.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OpenAiApi {
    /// The cost of having any tools.
    pub tools: usize,
    /// The cost of having tools when the first message is a system prompt.
    pub tools_beside_system: usize,
    /// The text before the declarations.
    pub tools_open: String,
    /// The text after them.
    pub tools_close: String,
    /// Whether tools and a schema follow the system prompt after a blank line.
    pub joins_system: bool,
    /// The cost of forcing a tool, besides its name. With `None`, forcing one is free.
    pub forced_tool: Option<usize>,
    /// Whether requiring a call forces the tool, where there is only one.
    pub forces_lone_tool: bool,
    /// `tool_choice: "none"`.
    pub no_tool: usize,
    /// `parallel_tool_calls: false`.
    pub no_parallel_calls: usize,
    /// The cost of having an output schema.
    pub schema: usize,
    /// The cost of a schema when there is a system prompt.
    pub schema_beside_system: usize,
    /// The cost of a schema when there are tools.
    pub schema_beside_tools: usize,
    /// The frame around the schema's name, if a reply that cannot be a call opens with that name.
    pub schema_in_reply: Option<usize>,
    /// The frame around the schema's name in each earlier reply.
    pub schema_in_history: Option<usize>,
    /// A call's frame.
    pub call: usize,
    /// A result's frame.
    pub result: usize,
    /// The frame of a call to a tool that takes free text.
    pub custom_call: usize,
    /// A PDF's frame.
    pub pdf: usize,
    /// Each of its pages, besides the text.
    pub pdf_page: usize,
    /// The extra cost of a lone call that has the id of a stored item.
    pub stored_call: usize,
    /// Whether arguments are written again without spaces.
    pub compacts_arguments: bool,
    /// The figures for parallel calls, if this API wraps them in one call.
    pub parallel: Option<ParallelCalls>,
}

/// Parallel calls as one call to `multi_tool_use.parallel`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ParallelCalls {
    /// The frame of them all.
    pub calls: usize,
    /// The frame of each result.
    pub result: usize,
    /// Whether each result names its tool. If not, the results are strings in one JSON list.
    pub names_results: bool,
}

/// How one of OpenAI's models measures an image.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "lowercase")]
pub enum OpenAiImage {
    /// In squares of 512 pixels.
    Tiles {
        /// Each image.
        base: usize,
        /// Each square.
        tile: usize,
    },
    /// In squares of 32 pixels. Each level of detail limits the longest side and the patch count.
    Patches {
        /// Each image.
        frame: usize,
        /// Tokens for each patch.
        factor: f64,
        /// The limits for any detail that has none of its own.
        auto: [usize; 2],
        /// Those of `detail: "low"`.
        low: Option<[usize; 2]>,
        /// Those of `detail: "high"`.
        high: Option<[usize; 2]>,
        /// Those of `detail: "original"`.
        original: Option<[usize; 2]>,
    },
}

/// The figures for one of Anthropic's models.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claude {
    /// The frame of a request with one message.
    pub frame: usize,
    /// Each further message.
    pub message: usize,
    /// The extra cost when the assistant speaks first.
    pub assistant_first: usize,
    /// The cost of having a system prompt.
    pub system: usize,
    /// The break between two sections: the tools, the system prompt, and the instructions for a
    /// schema or for thinking.
    pub section_break: usize,
    /// The cost of having tools that may be called.
    pub tools: usize,
    /// The cost of having tools of which one must be called.
    pub tools_forced: usize,
    /// The cost of forcing a particular tool, besides its name.
    pub forced_tool: usize,
    /// `tools` and `tools_forced` under `disable_parallel_tool_use`, where they are known.
    pub tools_one_at_a_time: Option<[usize; 2]>,
    /// The cost of having an output schema.
    pub schema: usize,
    /// The cost of turning on extended thinking.
    pub thinking: usize,
    /// The frame of thinking that is sent back.
    pub thinking_block: usize,
    /// Whether thinking from before the last user turn is billed.
    pub keeps_thinking: bool,
    /// The cost of having a `task_budget`.
    pub task_budget: usize,
    /// Thinking that is sent back redacted.
    pub encrypted: Encrypted,
    /// Thinking whose text is a summary, by the length of its signature.
    pub summarized_thinking: Encrypted,
    /// Thinking whose text is empty, by the length of its signature.
    pub omitted_thinking: Encrypted,
    /// The cost of having deferred tools, however many there are.
    pub deferred_tools: usize,
    /// The frame of a tool that is loaded within the conversation.
    pub loaded_tool: usize,
    /// The definitions of the tools that the client runs, without `tools`.
    pub built_in_tools: BuiltInTools,
    /// The frame of a summary that replaces the conversation before it.
    pub compaction: usize,
    /// The extra cost of a result that is marked as an error.
    pub error: usize,
    /// Each page of a PDF, besides its text.
    pub pdf_page: usize,
    /// Whether Converse shows the model a PDF's pages even without citations, and not only its text.
    pub converse_shows_pages: bool,
    /// The frames of a message's calls and of their results.
    pub calls: usize,
    /// The extra cost of each argument.
    pub argument: usize,
    /// The extra cost of each call in a message that has several.
    pub parallel_call: usize,
    /// The extra cost of a message that goes on after its results.
    pub after_results: usize,
    /// How images are measured.
    pub image: ClaudeImage,
    /// A text document's frame.
    pub document: usize,
    /// The frame of its title or its context.
    pub document_title: usize,
    /// The instructions for citing documents.
    pub citations: usize,
    /// The frame of each sentence in a document that may be cited.
    pub cited_sentence: usize,
    /// The tags of each citation in an earlier reply.
    pub citation: usize,
}

/// How Claude measures an image, in squares of 28 pixels.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClaudeImage {
    /// Each image.
    pub frame: usize,
    /// The extra cost of an image in a tool's result.
    pub in_result: usize,
    /// The longest side, in pixels.
    pub max_side: usize,
    /// The most squares.
    pub max_patches: usize,
}

/// The figures for one of Google's models.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gemini {
    /// The frame of each content, and of the system instruction.
    pub content: usize,
    /// How tools, calls and results are written.
    pub syntax: GeminiSyntax,
    /// Whether each `type` in a schema is a token, where the syntax is plain.
    pub counts_types: bool,
    /// A call's frame.
    pub call: usize,
    /// A result's frame.
    pub result: usize,
    /// Which thought signatures are billed.
    pub signatures: Signatures,
    /// How to estimate the tokens of a signature that is billed.
    pub encrypted: Encrypted,
    /// How images are measured.
    pub image: GeminiImage,
    /// An image, a tile or the default budget of patches.
    pub image_tokens: usize,
    /// The longest side of an image that is not cut into tiles.
    pub max_untiled_side: usize,
}

impl Gemini {
    /// Returns the same model's figures on Vertex AI.
    pub fn on_vertex(self) -> Self {
        let image =
            if self.image == GeminiImage::Patches { self.image } else { GeminiImage::Tiles };
        let syntax = match self.syntax {
            GeminiSyntax::Plain | GeminiSyntax::Python => GeminiSyntax::Plain,
            GeminiSyntax::Keyed | GeminiSyntax::Gemma => GeminiSyntax::Keyed,
        };
        let signatures = match self.signatures {
            Signatures::Free => Signatures::Free,
            Signatures::Streamed => Signatures::LastTurn,
            Signatures::Bare | Signatures::LastTurn | Signatures::All => Signatures::Bare,
        };
        Self { content: 0, call: 0, result: 0, syntax, signatures, image, ..self }
    }
}

/// How Gemini is billed for tools, calls and results.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GeminiSyntax {
    /// For their names, keys and strings alone.
    Plain,
    /// As `Plain`, and for a schema's keywords too. Vertex AI bills Gemini 3 so.
    Keyed,
    /// For Python's functions and dataclasses.
    Python,
    /// For Gemma 4's syntax.
    Gemma,
}

/// Which of Gemini's thought signatures are billed.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signatures {
    /// None.
    Free,
    /// Those after the last user turn that come from a streamed reply.
    Streamed,
    /// Those after the last user turn that are a bare ciphertext. Vertex AI did not bill the
    /// signatures that Gemini 3 wrapped in a protocol buffer.
    Bare,
    /// Those after the last user turn.
    LastTurn,
    /// All.
    All,
}

/// How Gemini measures an image.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GeminiImage {
    /// Every image costs the same.
    Fixed,
    /// A large one that is alone in its request is cut into tiles, and also shown whole.
    Tiles,
    /// It is scaled to a budget of patches.
    Patches,
}
