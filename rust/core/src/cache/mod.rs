//! Compiled tokenizers on disk, so that a second load reads no source file.
//!
//! The cache is disposable: an entry that is missing, stale or damaged is not used, and a failure
//! to write one is ignored. An entry is a checksum, the length of a description, the
//! description, and then tables that are used where they are mapped.

mod key;
mod mapped;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use omnitok_fetch::environment::cache_dir;
use omnitok_fetch::temporary;
use xxhash_rust::xxh3::Xxh3;

pub use key::Key;
pub use mapped::Mapped;

/// Past either limit, the oldest entries are removed. That also clears out earlier builds' entries.
const MAX_ENTRIES: usize = 64;
const MAX_BYTES: u64 = 512 << 20;

/// Overwriting an entry would crash any process that has it mapped, and its source may be private.
const READ_ONLY_BY_OWNER: u32 = 0o400;

const SUFFIX: &str = ".omnitok";

/// The description and the tables that were saved under `key`.
pub fn load(key: &Key) -> Option<(Vec<u8>, Mapped)> {
    read(&folder(), key)
}

/// Saves an entry if it can. `description` is JSON, and is padded with spaces to align the tables.
pub fn save(key: &Key, description: Vec<u8>, tables: &[u8]) {
    let folder = folder();
    let _ = write(&folder, key, description, tables);
    prune(&folder);
}

fn read(folder: &Path, key: &Key) -> Option<(Vec<u8>, Mapped)> {
    let entry = Mapped::open(&folder.join(key.name() + SUFFIX)).ok()?;
    let (sum, body) = entry.as_ref().split_first_chunk()?;
    if u64::from_le_bytes(*sum) != checksum(key, &[body]) {
        return None;
    }
    let (len, rest) = body.split_first_chunk()?;
    let description = rest.get(..usize::try_from(u64::from_le_bytes(*len)).ok()?)?.to_vec();
    let tables = entry.skip(2 * size_of::<u64>() + description.len());
    Some((description, tables))
}

/// Writes without `fsync`, since an entry that a power cut damages fails its checksum.
fn write(folder: &Path, key: &Key, mut description: Vec<u8>, tables: &[u8]) -> io::Result<()> {
    description.resize(description.len().next_multiple_of(size_of::<u64>()), b' ');
    let body = [&(description.len() as u64).to_le_bytes()[..], &description, tables];
    let mut file = temporary::create(folder, READ_ONLY_BY_OWNER)?;
    file.write_all(&checksum(key, &body).to_le_bytes())?;
    body.iter().try_for_each(|part| file.write_all(part))?;
    file.persist(folder.join(key.name() + SUFFIX))?;
    Ok(())
}

fn prune(folder: &Path) {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut entries: Vec<_> = paths
        .filter(|path| path.to_string_lossy().ends_with(SUFFIX))
        .filter_map(|path| {
            let file = path.metadata().ok()?;
            Some((file.modified().ok()?, file.len(), path))
        })
        .collect();
    entries.sort();
    let mut total_bytes = 0;
    for (newer_count, (_, byte_count, path)) in entries.iter().rev().enumerate() {
        total_bytes += byte_count;
        if newer_count >= MAX_ENTRIES || total_bytes > MAX_BYTES {
            let _ = fs::remove_file(path);
        }
    }
}

/// Hashes the body and the state of the sources, so that a stale entry fails like a damaged one.
fn checksum(key: &Key, body: &[&[u8]]) -> u64 {
    let mut hasher = Xxh3::new();
    hasher.update(key.state());
    body.iter().for_each(|part| hasher.update(part));
    hasher.digest()
}

fn folder() -> PathBuf {
    cache_dir().join("compiled")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_entry_is_read_with_any_byte_changed_or_cut_off_or_added() {
        let (folder, key) = (tempfile::tempdir().unwrap(), Key::new([].into_iter(), "".into()));
        let (folder, key) = (folder.path(), key.unwrap());
        write(folder, &key, b"{}".to_vec(), &[7; 1100]).unwrap();
        assert_eq!(read(folder, &key).unwrap().1.as_ref(), [7; 1100]);

        let path = folder.join(key.name() + SUFFIX);
        let good = fs::read(&path).unwrap();
        let changed =
            |at: usize| [&good[..at], &[good[at] ^ 1 << (at % 8)], &good[at + 1..]].concat();
        let spoiled = (0..good.len()).flat_map(|at| [changed(at), good[..at].to_vec()]);
        for bad in spoiled.chain([[&good[..], &[0]].concat()]) {
            fs::remove_file(&path).unwrap();
            fs::write(&path, bad).unwrap();
            assert!(read(folder, &key).is_none());
        }
    }
}
