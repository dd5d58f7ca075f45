//! From a name to a [`Tokenizer`].

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::formats;
use crate::source::{self, Source};
use crate::tokenizer::Tokenizer;

/// How a name is to be loaded.
#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    /// The name is a path, even if the catalog has it too.
    pub is_path: bool,
    /// What kind of tokenizer the files hold. `None` is `auto`.
    pub mode: Option<String>,
    /// A repository's branch, tag or commit.
    pub revision: Option<String>,
    /// Where downloads are kept, in place of the store's own cache.
    pub download_dir: Option<PathBuf>,
    /// Ask the network even for what is cached.
    pub refresh: bool,
    /// Show a download's progress, if standard error is a terminal.
    pub progress: bool,
    /// Asked now and then during a download, which ends if it says yes.
    pub interrupted: Option<fn() -> bool>,
    /// Accept a stand-in for a model whose tokenizer is not published.
    pub estimate: bool,
    /// The split pattern of a rank file, in tiktoken's dialect.
    pub pattern: Option<String>,
    /// The special tokens of a rank file.
    pub special_tokens: Option<Vec<(String, u32)>>,
}

/// Loads the tokenizer of a model or an encoding.
pub fn from_pretrained(name: &str, options: &LoadOptions) -> Result<Tokenizer> {
    match source::resolve(name, options)? {
        Source::Catalog(entry) if entry.exact || options.estimate => {
            formats::built_in(name, &entry)
        }
        Source::Catalog(entry) => Err(Error::Unsupported(format!(
            "{name:?} has no published tokenizer, so it cannot be counted exactly; set the \
             estimate option to count with {} instead, or get the provider's own count from its \
             API (Anthropic's count_tokens, Google's countTokens)",
            entry.encoding
        ))),
        Source::Local(files) => formats::load(name, &files, options),
        Source::Remote(remote) => {
            remote.read(|files| formats::load(&source::shown(name), files, options))
        }
    }
}
