//! From the bytes of a model's files to its [`Definition`] and [`ModelInfo`].
//!
//! Nothing here opens a file or runs an engine. To add a format, give it a module, a variant of
//! [`Format`] with its test in [`Contents::new`], and an arm in [`read_format`].
//!
//! Errors here speak of the file as "it". The loader puts its name in front.

mod chat;
mod class;
mod config;
mod contents;
mod gguf;
mod grok;
mod inputs;
mod limits;
mod llama;
mod pieces;
mod protobuf;
mod ranks;
mod sentencepiece;
mod tekken;
mod token_strings;
mod tokenizer_json;
mod vocab_json;

use omnitok_model::Model;

pub use chat::{DEEPSEEK_SCRIPT, TEMPLATE_FOLDER};
pub use class::renumbers_pieces;
pub use config::{Companions, Config, Scope};
pub use contents::{Contents, Format, as_utf8, unreadable};
pub use gguf::{GGUF_MAGIC, read_gguf_head};
pub use limits::{MAX_FILE_BYTES, check_file_size};
pub use ranks::catalog_spec;

use crate::error::{Error, Result};
use crate::spec::{Definition, ModelInfo, Spec};

/// What a caller supplies for a file that does not say it.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// The split pattern of a rank file, in tiktoken's dialect.
    pub pattern: Option<String>,
    /// The special tokens of a rank file.
    pub special_tokens: Option<Vec<(String, u32)>>,
}

/// The result of parsing a model's file.
pub struct ParsedModel {
    pub definition: Definition,
    pub info: ModelInfo,
}

impl ParsedModel {
    fn new(spec: Spec, model: Model) -> Self {
        Self { definition: Definition::Pipeline(Box::new(spec), model), info: ModelInfo::default() }
    }
}

/// Parses a vocabulary's file, with the configuration beside it. With `estimate`, a SentencePiece
/// file whose configuration cannot be followed is read by itself, and is not exact.
pub fn read(
    contents: Contents,
    config: &Config,
    overrides: &Overrides,
    estimate: bool,
) -> Result<ParsedModel> {
    let format = contents.format;
    let takes_pattern = matches!(format, Format::Ranks | Format::VocabJson);
    if !takes_pattern && (overrides.pattern.is_some() || overrides.special_tokens.is_some()) {
        return Err(Error::Argument(format!(
            "it is {format}, which has its own pattern and special tokens; leave those options out"
        )));
    }
    let (converted, exact) = match class::convert(&contents, config, overrides) {
        Err(Error::Unsupported(_)) if estimate && format == Format::SentencePiece => (None, false),
        converted => (converted?, true),
    };
    let inputs = inputs::read(converted.as_ref().unwrap_or(&contents.json), config);
    let mut parsed = match converted {
        Some(json) => tokenizer_json::read(json, None)?,
        None => read_format(contents, config, overrides)?,
    };
    if let Definition::Pipeline(spec, model) = &parsed.definition {
        limits::check_model(spec, model)?;
    }
    let info = &mut parsed.info;
    (info.exact, info.inputs) = (exact, inputs);
    info.context_window = info.context_window.or(config.context_window());
    if format != Format::Gguf {
        info.chat = chat::read(config)?;
    }
    Ok(parsed)
}

fn read_format(contents: Contents, config: &Config, overrides: &Overrides) -> Result<ParsedModel> {
    let Contents { format, bytes, json, merges } = contents;
    match format {
        Format::TokenizerJson => {
            tokenizer_json::read_with(json, merges.as_ref().zip(Some(&bytes)), config)
        }
        Format::VocabJson => vocab_json::read(json, config, overrides),
        Format::VocabTxt => Err(invalid("it means nothing without a tokenizer class")),
        Format::Ranks => ranks::read(&bytes, config, overrides),
        Format::SentencePiece => sentencepiece::read(&bytes, config),
        Format::Tekken => tekken::read(json),
        Format::Grok => grok::read(json),
        Format::Gguf => gguf::read(&bytes),
    }
}

fn invalid(reason: impl Into<String>) -> Error {
    Error::Format(reason.into())
}
