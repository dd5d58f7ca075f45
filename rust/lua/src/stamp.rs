//! A hash of this crate's sources, which tells whether a library fits the plugin beside it.
//!
//! The plugin's Lua is written against these sources, and they can change between two versions.
//! The build script includes this file too, and records the hash in the library.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{fs, io};

/// Hashes the files in `folder`. Comments, spacing and line endings do not change the result.
pub fn of(folder: &Path) -> io::Result<String> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "rs"));
    files.sort();
    let mut code = String::new();
    for file in files {
        let source = fs::read_to_string(file)?;
        let lines = source.lines().filter(|line| !line.trim_start().starts_with("//"));
        code.extend(lines.flat_map(str::split_ascii_whitespace));
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(code.as_bytes());
    Ok(hasher.finish().to_string())
}
