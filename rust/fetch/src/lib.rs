//! From a model's name to its files: a path, the Hugging Face Hub, a URL, ModelScope or Ollama.
//!
//! All of the core's networking is here. A source finds files, and knows no format.

pub mod environment;
mod hub;
mod local;
mod modelscope;
mod name;
mod ollama;
mod remote;
mod repository;
pub mod temporary;
mod url;

use std::io::Read;
use std::path::PathBuf;

use omnitok_error::Result;

pub use self::local::Local;
pub use self::name::{Source, resolve, shown};
pub use self::ollama::Modelfile;
pub use self::remote::Remote;

/// How a name is to be found.
#[derive(Debug, Clone, Default)]
pub struct FetchOptions {
    /// The name is a path, even if the catalog has it too.
    pub is_path: bool,
    /// A repository's branch, tag or commit.
    pub revision: Option<String>,
    /// Where downloads are kept, in place of the usual cache of the Hub or the other source.
    pub download_dir: Option<PathBuf>,
    /// Ask the network even for what is cached.
    pub refresh: bool,
    /// Show a download's progress, if standard error is a terminal.
    pub progress: bool,
    /// Called now and then during a download, which ends if it returns true.
    pub interrupted: Option<fn() -> bool>,
}

/// Reads as much of the start of a file as its format needs.
type Consume<'a> = &'a dyn Fn(&mut dyn Read) -> Result<()>;

/// What a name led to: one file, or a folder or repository of them.
pub trait Files {
    /// The one file that the name stands for, if it does not stand for a folder.
    fn single(&self) -> Option<&str>;

    /// The names of the files at the top level; for a single file, of those beside it.
    fn list(&self) -> Result<Vec<String>>;

    /// A local copy of a whole file, or `None` if there is no such file.
    fn fetch(&self, file: &str) -> Result<Option<PathBuf>>;

    /// A local copy of the start of a file, which may be a model of many gigabytes.
    ///
    /// A remote source fetches and keeps little more than what `consume` reads. A source that
    /// already has the bytes need not call `consume`.
    fn fetch_head(&self, file: &str, _consume: Consume) -> Result<Option<PathBuf>> {
        self.fetch(file)
    }

    /// Puts local copies of a subfolder's files that have this suffix beside the others.
    fn fetch_folder(&self, _folder: &str, _suffix: &str) -> Result<()> {
        Ok(())
    }

    /// Fails unless each of these files is either available or known not to exist. Offline, that
    /// may be unknown for a cache that another program filled only in part.
    fn require_known(&self, _files: &[&str]) -> Result<()> {
        Ok(())
    }

    /// Fails if a file that was handed out is damaged in the cache, and the source then restarts
    /// the load. This reads every file, so call it only when they are about to be read anyway.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}
