//! A file or a folder on this machine.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use omnitok_error::{Error, Result};

use super::Files;

/// A file or a folder on this machine.
pub struct Local {
    folder: PathBuf,
    single: Option<String>,
}

impl Local {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let metadata = path.metadata().map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => unreadable(path, &error),
            _ => Error::ModelNotFound(format!(
                "there is no file or folder {path:?}; check the path, \
                 or put hf: in front of the name of a Hub repository"
            )),
        })?;
        if metadata.is_dir() {
            return Ok(Self { folder: path.into(), single: None });
        }
        match (path.parent(), path.file_name().and_then(|name| name.to_str())) {
            (Some(folder), Some(name)) if metadata.is_file() => {
                Ok(Self { folder: Path::new(".").join(folder), single: Some(name.into()) })
            }
            _ => Err(Error::Argument(format!(
                "{path:?} is neither a regular file nor a folder; save the tokenizer to a file"
            ))),
        }
    }
}

impl Files for Local {
    fn single(&self) -> Option<&str> {
        self.single.as_deref()
    }

    fn list(&self) -> Result<Vec<String>> {
        match (file_names(&self.folder), &self.single) {
            (Ok(names), _) => Ok(names),
            (Err(_), Some(single)) => Ok(vec![single.clone()]),
            (Err(error), None) => Err(unreadable(&self.folder, &error)),
        }
    }

    fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        let path = self.folder.join(file);
        let is_readable_file = path.metadata().and_then(|metadata| {
            // Opening a pipe would wait for its writer.
            if metadata.is_file() { File::open(&path).map(|_| true) } else { Ok(false) }
        });
        match is_readable_file {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Err(unreadable(&path, &error))
            }
            Err(_) if path.is_symlink() => Err(Error::Download(format!(
                "{path:?} is a link to a file that is missing; download the model again"
            ))),
            found => Ok(found.unwrap_or(false).then_some(path)),
        }
    }
}

/// The names in a folder, sorted so that no choice depends on the file system's order.
pub fn file_names(folder: &Path) -> io::Result<Vec<String>> {
    let entries = folder.read_dir()?.flatten();
    let mut names: Vec<_> = entries.flat_map(|entry| entry.file_name().into_string()).collect();
    names.sort();
    Ok(names)
}

pub fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::Download(format!("cannot read {path:?}: {error}; check its permissions"))
}
