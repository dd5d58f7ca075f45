//! From a name to a model's engine and its [`ModelInfo`]. This is the one place that joins the
//! catalog, fetching, the formats, the compiled cache and the engines.

mod built_in;
mod fingerprint;
mod memory;
mod selection;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::sync::Arc;

use omnitok_fetch::{FetchOptions, Files, Modelfile, Source};

use crate::cache::{self, Key};
use crate::engine::{self, Built, Engine, EngineSpec, Tables, Vocab};
use crate::error::{Error, Result};
use crate::formats::{self, Config, Contents, Overrides, ParsedModel};
use crate::spec::ModelInfo;
use fingerprint::fingerprint;
pub use memory::from_memory;
use selection::Selection;
pub use selection::read_again;

/// How a name is to be loaded.
#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    /// How its files are found.
    pub fetch: FetchOptions,
    /// What kind of tokenizer the files hold. `None` is `auto`.
    pub mode: Option<String>,
    /// Accept an estimate for a model that is not known: one that is newer than the catalog, or a
    /// SentencePiece file whose configuration names an unknown class.
    pub estimate: bool,
    /// What a rank file does not say.
    pub overrides: Overrides,
}

pub struct Loaded {
    pub info: ModelInfo,
    pub engine: Arc<dyn Engine>,
    /// A Mistral vocabulary, kept open for mistral-common, which needs it to assemble a chat.
    pub mistral_file: Option<File>,
}

pub fn load(name: &str, options: &LoadOptions) -> Result<Loaded> {
    match omnitok_fetch::resolve(name, &options.fetch)? {
        Source::Catalog(entry) => built_in::load(name, entry, options.estimate),
        Source::Local(files) => from_files(name, &files, options),
        Source::Ollama(gguf, modelfile) => {
            let mut loaded = from_files(name, &gguf, options)?;
            apply(modelfile, &mut loaded.info);
            Ok(loaded)
        }
        Source::Remote(remote) => {
            remote.read(|files| from_files(&omnitok_fetch::shown(name), files, options))
        }
    }
}

fn from_files(name: &str, files: &dyn Files, options: &LoadOptions) -> Result<Loaded> {
    let selection = Selection::new(name, files, options.mode.as_deref())?;
    // Special tokens that the caller gives take the place of those in the configuration.
    if options.overrides.special_tokens.is_none() {
        files.require_known(selection.deciding_files())?;
    }
    let choices = (selection.mode, selection.scope, &options.overrides, options.estimate);
    let key = Key::new(selection.paths(), format!("{choices:?}"));
    let (info, engine) = match key.as_ref().and_then(from_cache) {
        Some(cached) => cached,
        None => files
            .check()
            .and_then(|()| compile(&selection, options, key.as_ref()))
            .map_err(|error| naming(name, &selection.file, error))?,
    };
    let mistral_file = (info.mode == "mistral").then(|| File::open(&selection.path).ok()).flatten();
    let info = ModelInfo { name: name.to_owned(), path: Some(selection.path), ..info };
    Ok(Loaded { info, engine, mistral_file })
}

/// Applies the settings that Ollama serves a model with. They can change while the GGUF file stays
/// the same, so they are not in the compiled cache.
fn apply(modelfile: Modelfile, info: &mut ModelInfo) {
    // Ollama lowers a `num_ctx` that is more than the model was trained for.
    info.context_window = modelfile.context_window.into_iter().chain(info.context_window).min();
    info.chat.default_system = modelfile.system;
    info.chat.preset_messages = modelfile.messages;
    info.chat.is_estimate = modelfile.has_own_template;
}

fn from_cache(key: &Key) -> Option<(ModelInfo, Arc<dyn Engine>)> {
    let (description, tables) = cache::load(key)?;
    let (info, spec): (_, EngineSpec) = serde_json::from_slice(&description).ok()?;
    Some((info, spec.engine(Tables::new(tables)).ok()?))
}

/// Reads the files and builds their engine, which it saves under `key`.
fn compile(
    selection: &Selection,
    options: &LoadOptions,
    key: Option<&Key>,
) -> Result<(ModelInfo, Arc<dyn Engine>)> {
    key.inspect(|key| key.settle());
    let contents = selection.contents()?;
    let mode = selection.mode_of(contents.format)?.to_owned();
    let config = Config::new(selection.companions(), selection.scope)?;
    build(contents, &config, mode, options, key)
}

/// Builds the engine for a vocabulary that has been read, and saves it under `key`.
fn build(
    contents: Contents,
    config: &Config,
    mode: String,
    LoadOptions { overrides, estimate, .. }: &LoadOptions,
    key: Option<&Key>,
) -> Result<(ModelInfo, Arc<dyn Engine>)> {
    let fingerprint = fingerprint(&contents, config, overrides)?;
    let ParsedModel { definition, info } = formats::read(contents, config, overrides, *estimate)?;
    let Built { engine, compiled } = engine::build(definition)?;
    let vocab = Vocab { engine: engine.clone(), special_ids: info.special_ids };
    let special_ids = config.special_ids(info.special_ids, |token| vocab.id(token));
    let info = ModelInfo { fingerprint, mode, special_ids, ..info };
    if let (Some(key), Some((spec, tables)), Ok(info)) =
        (key, compiled, serde_json::to_string(&info))
    {
        cache::save(key, format!("[{info},{spec}]").into_bytes(), tables.as_ref());
    }
    Ok((info, engine))
}

/// Puts the file's name in front of an error that speaks of it as "it".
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
