//! What is known of a model besides its vocabulary.
//!
//! It is read once, at load. No front opens a model's files again, so a tokenizer keeps working
//! after they are gone.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::inputs::InputFormat;

/// What is known of a model besides its vocabulary.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ModelInfo {
    /// The name that it was loaded by, without any secrets in a URL.
    #[serde(skip)]
    pub name: String,
    /// The file that its vocabulary was read from, unless that is built in.
    #[serde(skip)]
    pub path: Option<PathBuf>,
    /// False if its counts are estimates.
    pub exact: bool,
    /// A hash of what it was loaded from. Tokenizers with equal fingerprints give equal ids.
    pub fingerprint: String,
    /// What kind of tokenizer it is: `hf`, `mistral`, `grok2` or `deepseek_v32`.
    pub mode: String,
    /// The name of its encoding, if that is built in.
    pub encoding: Option<String>,
    /// What the catalog has for its name, if it was loaded from there.
    #[serde(skip)]
    pub catalog: Option<omnitok_catalog::Entry>,
    /// True for the models of OpenAI, Anthropic and Google whose weights are not open.
    #[serde(skip)]
    pub is_hosted: bool,
    /// The most tokens that it takes as input.
    pub context_window: Option<u64>,
    /// The special tokens around a text.
    pub framing: Framing,
    /// How it takes a batch of texts or pairs.
    pub(crate) inputs: InputFormat,
    /// The special ids that its files state. `Vocab` also knows them by their customary names.
    pub special_ids: SpecialIds,
    /// How many tokens a `tokenizer.json` has before its added ones.
    pub base_vocab_size: Option<usize>,
    /// How it writes a chat.
    pub chat: ChatInfo,
}

/// The special tokens, such as BOS and EOS, that `add_special_tokens` puts around a text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Framing {
    /// The ids before the text.
    pub before: Vec<u32>,
    /// The ids after it.
    pub after: Vec<u32>,
}

/// The ids of the special tokens that most models have.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct SpecialIds {
    /// Begins a text.
    pub bos: Option<u32>,
    /// Ends a text.
    pub eos: Option<u32>,
    /// Fills up a batch.
    pub pad: Option<u32>,
    /// Stands for what the vocabulary lacks.
    pub unk: Option<u32>,
}

/// What a model's files say about its chats.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ChatInfo {
    /// Jinja templates by name. Most models have only `default`.
    pub templates: BTreeMap<String, String>,
    /// A template's variables, such as `bos_token`. `None` means that the model has no such token,
    /// whatever its special ids suggest.
    pub named_tokens: BTreeMap<String, Option<String>>,
    /// The special tokens that the configuration lists without a name.
    pub listed_tokens: Vec<String>,
    /// The script that has DeepSeek V3.2's wording for tools. It is never run.
    pub deepseek_script: Option<String>,
    /// Ollama's system layer. It comes first in a chat that does not start with a system message.
    pub default_system: Option<String>,
    /// The role and content of each message that Ollama puts before a chat's own.
    pub preset_messages: Vec<(String, String)>,
    /// Whether the model is served with another template than its own, as Ollama's template layer
    /// is. The count of a chat is then an estimate.
    pub is_estimate: bool,
}
