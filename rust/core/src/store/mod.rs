//! Compiled tokenizers on disk, so that a second load reads no source file.
//!
//! The store is disposable: an entry that is missing, stale or damaged is not used, and one that
//! cannot be written is not missed. An entry is a checksum, the length of a description, the
//! description, and then tables that are used where they are mapped.

mod key;
mod mapped;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

pub use key::Key;
pub use mapped::Mapped;

use crate::source::environment::cache_dir;

/// The most files that are kept. The oldest go first.
const MAX_ENTRIES: usize = 64;

const SUFFIX: &str = ".omnitok";

/// The description and the tables that were saved under `key`.
pub fn load(key: &Key) -> Option<(Vec<u8>, Mapped)> {
    let entry = Mapped::open(&folder().join(key.name() + SUFFIX)).ok()?;
    let (sum, body) = entry.as_ref().split_first_chunk()?;
    if u64::from_le_bytes(*sum) != checksum(key, &[body]) {
        return None;
    }
    let (len, rest) = body.split_first_chunk()?;
    let description = rest.get(..usize::try_from(u64::from_le_bytes(*len)).ok()?)?.to_vec();
    let tables = entry.skip(2 * size_of::<u64>() + description.len());
    Some((description, tables))
}

/// Saves an entry if it can. `description` is JSON, which spaces can pad to align the tables.
pub fn save(key: &Key, mut description: Vec<u8>, tables: &[u8]) {
    description.resize(description.len().next_multiple_of(size_of::<u64>()), b' ');
    let body = [&(description.len() as u64).to_le_bytes()[..], &description, tables];
    let folder = folder();
    let _ = write(&folder, key, &body).and_then(|()| prune(&folder));
}

/// Renamed into place: others may have the old entry mapped.
fn write(folder: &Path, key: &Key, body: &[&[u8]]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(folder)?;
    draft.write_all(&checksum(key, body).to_le_bytes())?;
    body.iter().try_for_each(|part| draft.write_all(part))?;
    draft.persist(folder.join(key.name() + SUFFIX))?;
    Ok(())
}

fn prune(folder: &Path) -> io::Result<()> {
    let paths = folder.read_dir()?.flatten().map(|entry| entry.path());
    let mut entries: Vec<_> = paths
        .filter(|path| path.to_string_lossy().ends_with(SUFFIX))
        .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)))
        .collect();
    entries.sort();
    entries.iter().rev().skip(MAX_ENTRIES).try_for_each(|(_, path)| fs::remove_file(path))
}

/// It covers the state of the sources too, so a stale entry fails it as a damaged one does.
fn checksum(key: &Key, body: &[&[u8]]) -> u64 {
    let mut hasher = Xxh3::new();
    hasher.update(key.state());
    body.iter().for_each(|part| hasher.update(part));
    hasher.digest()
}

fn folder() -> PathBuf {
    cache_dir().join("compiled")
}
