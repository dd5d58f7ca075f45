//! A file or a folder on this machine.

use std::path::{Path, PathBuf};

use super::Files;
use crate::error::Result;

pub struct Local(pub PathBuf);

impl Local {
    fn folder(&self) -> PathBuf {
        let folder = if self.0.is_dir() { Some(&*self.0) } else { self.0.parent() };
        Path::new(".").join(folder.unwrap_or(Path::new("")))
    }
}

impl Files for Local {
    fn single(&self) -> Option<&str> {
        self.0.file_name().filter(|_| !self.0.is_dir())?.to_str()
    }

    fn list(&self) -> Result<Vec<String>> {
        let entries = self.folder().read_dir().into_iter().flatten().flatten();
        Ok(entries.filter_map(|entry| entry.file_name().into_string().ok()).collect())
    }

    fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        Ok(Some(self.folder().join(file)).filter(|path| path.is_file()))
    }
}
