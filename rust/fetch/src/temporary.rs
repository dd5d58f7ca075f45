//! Temporary files in a cache's folder. Each is renamed into place when it is whole.
//!
//! A file is locked for as long as its writer lives. So one that is not locked was left by a
//! process that was killed, and the next writer in that folder removes it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

const PREFIX: &str = "partial-";

/// An empty file in `folder`, which is removed if it is dropped. The umask applies to its mode.
pub fn create(folder: &Path, unix_mode: u32) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    remove_abandoned(folder);
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(unix_mode));
    #[cfg(not(unix))]
    let _ = unix_mode;
    loop {
        let file = builder.tempfile_in(folder)?;
        // Until it is locked, another writer may take it for abandoned.
        let is_taken = matches!(file.as_file().try_lock(), Err(TryLockError::WouldBlock));
        if !is_taken && file.path().try_exists()? {
            return Ok(file);
        }
    }
}

/// The size of all temporary files in `folder`, which shows whether their writers make progress.
pub fn byte_count(folder: &Path) -> u64 {
    temporary_files(folder).filter_map(|path| Some(path.metadata().ok()?.len())).sum()
}

fn remove_abandoned(folder: &Path) {
    for path in temporary_files(folder) {
        if let Ok(file) = File::open(&path)
            && file.try_lock_shared().is_ok()
        {
            let _ = fs::remove_file(path);
        }
    }
}

fn temporary_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_file_removes_the_abandoned_and_spares_the_living() {
        let folder = tempfile::tempdir().unwrap();
        let living = create(folder.path(), 0o600).unwrap();
        let abandoned = create(folder.path(), 0o600).unwrap().into_temp_path();
        create(folder.path(), 0o600).unwrap();
        assert!(living.path().exists() && !abandoned.exists());
    }
}
