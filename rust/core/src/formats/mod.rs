//! From files to a [`Tokenizer`]. A format turns bytes into a [`Recipe`], and runs nothing.
//!
//! Errors below this module speak of the file as "it"; [`load`] puts its name in front.

mod built_in;
mod config;
mod contents;
mod gguf;
mod grok;
mod limits;
mod llama;
mod pieces;
mod protobuf;
mod ranks;
mod selection;
mod sentencepiece;
mod spelled;
mod tekken;
#[cfg(test)]
mod tests;
mod tokenizer_json;
mod vocab_json;

use std::sync::Arc;

use omnitok_bpe::{Bpe, Compiled, Model};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

pub use built_in::built_in;

use crate::engine::{Delegate, Engine, Pipeline, Spec, Words, WordsSpec};
use crate::error::{Error, Result};
use crate::load::LoadOptions;
use crate::source::Files;
use crate::store::{self, Key};
use crate::tokenizer::{Identity, Metadata, Tokenizer};
use config::Config;
use contents::{Contents, Format};
use selection::Selection;

/// What a format makes of its file.
struct Recipe {
    runner: Runner,
    metadata: Metadata,
}

enum Runner {
    Ours(Box<Spec>, Model),
    Delegate(Box<Delegate>),
    /// What the delegate has read, and our own engine runs in its place.
    Words(Box<Delegate>, WordsSpec, Compiled),
}

/// What goes with compiled tables to make an engine.
#[derive(Serialize, Deserialize)]
enum Description {
    Pipeline(Box<Spec>),
    Words(WordsSpec),
}

impl Description {
    fn engine(self, tables: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Arc<dyn Engine>> {
        Ok(match self {
            Self::Pipeline(spec) => {
                Arc::new(Pipeline::new(*spec, Arc::new(Bpe::new(tables).map_err(bad_vocabulary)?))?)
            }
            Self::Words(spec) => Arc::new(Words::new(spec, tables)?),
        })
    }
}

impl Recipe {
    fn new(spec: Spec, model: Model) -> Self {
        Self { runner: Runner::Ours(Box::new(spec), model), metadata: Metadata::default() }
    }
}

type Loaded = (Metadata, Arc<dyn Engine>);

/// The tokenizer that `files` hold.
pub fn load(name: &str, files: &dyn Files, options: &LoadOptions) -> Result<Tokenizer> {
    let selection = Selection::new(name, files, options.mode.as_deref())?;
    let LoadOptions { pattern, special_tokens, .. } = options;
    let key =
        Key::new(selection.paths(), format!("{:?}", (selection.mode, pattern, special_tokens)));
    let (metadata, engine) = match key.as_ref().and_then(from_store) {
        Some(loaded) => loaded,
        None => files
            .check()
            .and_then(|()| compile(&selection, options, key.as_ref()))
            .map_err(|error| naming(name, &selection.file, error))?,
    };
    let identity = Identity { name: name.to_owned(), exact: true, path: Some(selection.path) };
    Ok(Tokenizer::new(identity, metadata, engine))
}

fn from_store(key: &Key) -> Option<Loaded> {
    let (description, tables) = store::load(key)?;
    let (metadata, description): (_, Description) = serde_json::from_slice(&description).ok()?;
    Some((metadata, description.engine(tables).ok()?))
}

fn compile(selection: &Selection, options: &LoadOptions, key: Option<&Key>) -> Result<Loaded> {
    key.inspect(|key| key.settle());
    let Recipe { runner, metadata } = read(selection, options)?;
    let (description, tables) = match runner {
        Runner::Ours(spec, model) => {
            (Description::Pipeline(spec), model.compile().map_err(bad_vocabulary)?)
        }
        Runner::Words(_, spec, tables) => (Description::Words(spec), tables),
        Runner::Delegate(delegate) => return Ok((metadata, Arc::new(*delegate))),
    };
    if let Some((key, json)) = key.zip(serde_json::to_vec(&(&metadata, &description)).ok()) {
        store::save(key, json, tables.as_ref());
    }
    Ok((metadata, description.engine(tables)?))
}

fn bad_vocabulary(error: omnitok_bpe::Error) -> Error {
    invalid(format!("its vocabulary is unusable: {error}"))
}

fn read(selection: &Selection, options: &LoadOptions) -> Result<Recipe> {
    let Contents { format, bytes, json } = Contents::read(&selection.path)?;
    let mode = selection.mode_of(format)?;
    let takes_pattern = matches!(format, Format::Ranks | Format::VocabJson);
    if !takes_pattern && (options.pattern.is_some() || options.special_tokens.is_some()) {
        return Err(Error::Argument(format!(
            "it is {format}, which has its own pattern and special tokens; leave those options out"
        )));
    }
    let config = Config::read(selection)?;
    let mut fingerprint = Xxh3::new();
    fingerprint.update(&bytes);
    let mut recipe = match format {
        Format::TokenizerJson => tokenizer_json::read(json, &bytes)?,
        Format::VocabJson => {
            let merges = selection.text("merges.txt")?;
            fingerprint.update(merges.as_deref().unwrap_or_default().as_bytes());
            vocab_json::read(json, merges.as_deref(), &config, options)?
        }
        Format::Ranks => ranks::read(&bytes, &config, options)?,
        Format::SentencePiece => sentencepiece::read(&bytes, &config)?,
        Format::Tekken => tekken::read(json)?,
        Format::Grok => grok::read(json)?,
        Format::Gguf => gguf::read(&bytes)?,
    };
    if let Runner::Ours(spec, model) = &recipe.runner {
        limits::check_model(spec, model)?;
        // What options and other files had a say in.
        let chosen =
            (&spec.added, &spec.split, &spec.normalizer, spec.padding, &recipe.metadata.markers);
        fingerprint.update(&serde_json::to_vec(&chosen).expect("these are plain data"));
    }
    recipe.metadata.fingerprint = format!("{:032x}", fingerprint.digest128());
    recipe.metadata.mode = mode.to_owned();
    config.complete(&mut recipe);
    Ok(recipe)
}

fn invalid(reason: impl Into<String>) -> Error {
    Error::Format(reason.into())
}

fn naming(name: &str, file: &str, error: Error) -> Error {
    let named = |reason| match name.ends_with(file) {
        true => format!("cannot load {name:?}: {reason}"),
        false => format!("cannot load {file:?} of {name:?}: {reason}"),
    };
    match error {
        Error::Format(reason) => Error::Format(named(reason)),
        Error::Unsupported(reason) => Error::Unsupported(named(reason)),
        Error::Limit(reason) => Error::Limit(named(reason)),
        Error::Argument(reason) => Error::Argument(named(reason)),
        other => other,
    }
}
