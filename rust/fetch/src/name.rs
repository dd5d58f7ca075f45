//! What a name stands for. This is the one place that knows the order in which it is tried.

use std::path::{Path, PathBuf};

use omnitok_catalog::{CATALOG, Entry};
use omnitok_error::{Error, Result};

use super::environment::expand_home;
use super::local::Local;
use super::ollama::Modelfile;
use super::remote::Remote;
use super::remote::address::without_secrets;
use super::repository::Repository;
use super::{hub, modelscope, ollama, url};
use crate::FetchOptions;

/// Where a name leads.
pub enum Source {
    /// To a built-in vocabulary.
    Catalog(Entry),
    /// To files on this machine.
    Local(Local),
    /// To a GGUF file in Ollama's store, with the layers that go with it.
    Ollama(Local, Modelfile),
    /// To files on a server.
    Remote(Box<Remote>),
}

/// Resolves a name. It tries, in order: an explicit path, a URL or a store's prefix; a name that
/// the catalog lists; a path that exists; the rest of the catalog; and the Hub.
pub fn resolve(name: &str, options: &FetchOptions) -> Result<Source> {
    let local = |path: PathBuf| Local::open(&path).map(Source::Local);
    let remote = |remote| Source::Remote(Box::new(remote));
    if options.is_path {
        return local(expand_home(name));
    }
    let (prefix, rest) = name.split_once(':').unwrap_or_default();
    let repository = || {
        Repository::parse(rest).ok_or_else(|| {
            Error::ModelNotFound(format!(
                "{name:?} names no repository; write {prefix}:owner/repo or {prefix}:owner/repo:QUANT"
            ))
        })
    };
    match &*prefix.to_ascii_lowercase() {
        "http" | "https" => return url::open(name, options).map(remote),
        "hf" => return hub::open(repository()?, options).map(remote),
        "modelscope" => return modelscope::open(repository()?, options).map(remote),
        "ollama" => return ollama::open(rest).map(|(gguf, layers)| Source::Ollama(gguf, layers)),
        _ => {}
    }
    let is_file = || {
        name.starts_with(['.', '/', '~']) || Path::new(name).exists() || has_file_extension(name)
    };
    if let Some(entry) = CATALOG.find(name).filter(|entry| !(entry.yields_to_file && is_file())) {
        return Ok(Source::Catalog(entry));
    }
    if is_file() {
        return local(expand_home(name));
    }
    match Repository::parse(name).map(|repository| hub::open(repository, options)) {
        None if name.contains(['/', '\\']) => local(name.into()),
        None => Err(Error::ModelNotFound(unknown(name))),
        // One word is more often a typo than a repository, whatever the Hub says.
        Some(Err(Error::ModelNotFound(cause) | Error::Download(cause))) if !name.contains('/') => {
            Err(Error::ModelNotFound(format!("{}. Also, {cause}", unknown(name))))
        }
        Some(opened) => opened.map(remote),
    }
}

/// The name for messages and displays: a URL loses its password and its query.
pub fn shown(name: &str) -> String {
    if name.contains("://") { without_secrets(name) } else { name.into() }
}

fn has_file_extension(name: &str) -> bool {
    [".json", ".model", ".gguf", ".tiktoken", ".txt"].iter().any(|end| name.ends_with(end))
}

fn unknown(name: &str) -> String {
    format!("no model is called {name:?}; {}", CATALOG.suggestion(name))
}
