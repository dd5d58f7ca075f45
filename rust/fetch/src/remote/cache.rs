//! One repository's downloads, laid out as `huggingface_hub` does it.
//!
//! ```text
//! refs/{revision}              the commit
//! blobs/{hash}                 whole files, checked
//! snapshots/{commit}/{file}    links to blobs
//! .no_exist/{commit}/{file}    files known to be absent
//! trees/{commit}.json          its listing, which we only read
//! .omnitok/{commit}/           what only we read: the listing, and the heads of large files
//! .omnitok/hashes/             the hash of each file that is not a link to a blob
//! ```
//!
//! A store that names no commit has everything under `.omnitok`. Files appear by renaming, so a
//! reader needs no lock and never sees part of one. Each has a hash on record, by which damage
//! is found later.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use omnitok_error::{Error, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tempfile::NamedTempFile;

use super::Listing;
use super::exchange::stall_timeout;
use super::hash::{SHA1_DIGITS, hash_file, is_file_hash, is_hex, short_hash};
use super::interrupt::Interrupt;
use crate::local::file_names;
use crate::temporary;

/// The usual mode of a file, since users share caches.
const SHARED: u32 = 0o666;

pub struct Cache {
    root: PathBuf,
    lock: PathBuf,
}

/// The folders of one version of a repository.
pub struct Snapshot {
    pub commit: Option<String>,
    pub files: PathBuf,
    pub absent: PathBuf,
    pub heads: PathBuf,
    listing: PathBuf,
}

impl Snapshot {
    pub fn listing(&self) -> Option<Listing> {
        let text = fs::read_to_string(&self.listing).ok()?;
        let (_, json) = text.split_once('\n').filter(|(hash, json)| *hash == short_hash(json))?;
        serde_json::from_str(json).ok()
    }

    /// What is there, down to the folders that GGUF files are kept in.
    pub fn files_on_disk(&self) -> Listing {
        let names = file_names(&self.files).unwrap_or_default();
        Listing::of(names.into_iter().flat_map(|name| match file_names(&self.files.join(&name)) {
            Ok(inner) => inner.iter().map(|file| format!("{name}/{file}")).collect(),
            Err(_) => vec![name],
        }))
    }
}

/// A file lock, held while downloading into a [`Cache`].
pub struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing the file would not unlock it while a forked child has it open.
        let _ = self.0.unlock();
    }
}

impl Cache {
    pub fn new(cache: &Path, folder: &str) -> Self {
        let lock = cache.join(".locks").join(folder).join("omnitok.lock");
        Self { root: cache.join(folder), lock }
    }

    pub fn snapshot(&self, revision: &str, commit: Option<&str>) -> Snapshot {
        let own = self.own_folder().join(commit.unwrap_or(&short_hash(revision)));
        let folder = |shared, private| match commit {
            Some(commit) => self.root.join(shared).join(commit),
            None => own.join(private),
        };
        Snapshot {
            commit: commit.map(String::from),
            files: folder("snapshots", "files"),
            absent: folder(".no_exist", "absent"),
            heads: own.join("heads"),
            listing: own.join("listing"),
        }
    }

    /// What `revision` stood for when it was last downloaded, by us or by another program.
    pub fn find(&self, revision: &str) -> Option<Snapshot> {
        let named = fs::read_to_string(self.root.join("refs").join(revision));
        let commit = named.as_deref().map_or(revision, str::trim);
        let pinned = is_hex(commit, SHA1_DIGITS).then(|| self.snapshot(revision, Some(commit)));
        pinned
            .filter(|snapshot| snapshot.files.is_dir())
            .or_else(|| Some(self.snapshot(revision, None)).filter(|own| own.listing.is_file()))
    }

    /// The listing that `snapshot_download` leaves.
    pub fn tree(&self, commit: &str) -> Option<Listing> {
        #[derive(Deserialize)]
        struct Tree {
            files: BTreeMap<String, IgnoredAny>,
        }
        let json = fs::read(self.root.join(format!("trees/{commit}.json"))).ok()?;
        Some(Listing::of(serde_json::from_slice::<Tree>(&json).ok()?.files.into_keys()))
    }

    /// Makes `snapshot` the one that [`Self::find`] gives for `revision`.
    pub fn remember(
        &self,
        revision: &str,
        snapshot: &Snapshot,
        listing: &Listing,
    ) -> io::Result<()> {
        fs::create_dir_all(&snapshot.files)?;
        let json = serde_json::to_string(listing)?;
        self.write(&snapshot.listing, format!("{}\n{json}", short_hash(&json)).as_bytes())?;
        match &snapshot.commit {
            Some(commit) if commit != revision => {
                self.write(&self.root.join("refs").join(revision), commit.as_bytes())
            }
            _ => Ok(()),
        }
    }

    /// Takes the lock, so that a file is downloaded only once. Correctness does not depend on it.
    /// If the file system has no locks, or the holder makes no progress because it is suspended,
    /// each process downloads for itself.
    pub fn lock(&self, interrupt: Interrupt) -> Result<Lock> {
        // Windows locks no file that is open only for appending.
        let open = || File::options().read(true).append(true).create(true).open(&self.lock);
        // Another user's lock file can still be read, and that is enough to lock it.
        let file = make_parent(&self.lock)
            .and_then(|()| open().or_else(|error| File::open(&self.lock).map_err(|_| error)))
            .map_err(|error| self.unwritable(error))?;
        let (mut seen_bytes, mut last_change) = (0, Instant::now());
        while matches!(file.try_lock(), Err(TryLockError::WouldBlock))
            && last_change.elapsed() < stall_timeout()
        {
            interrupt.sleep(Duration::from_millis(20)).map_err(|error| {
                Error::Download(format!("cannot wait for another download: {error}"))
            })?;
            let byte_count = temporary::byte_count(&self.own_folder());
            if byte_count != seen_bytes {
                (seen_bytes, last_change) = (byte_count, Instant::now());
            }
        }
        Ok(Lock(file))
    }

    /// A file to download into.
    pub fn temporary_file(&self) -> io::Result<NamedTempFile> {
        temporary::create(&self.own_folder(), SHARED)
    }

    pub fn write(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let mut file = self.temporary_file()?;
        file.write_all(contents)?;
        place(file, path)
    }

    /// Puts a whole download in the snapshot as `file`, and gives its path.
    pub fn add(
        &self,
        download: NamedTempFile,
        hash: &str,
        snapshot: &Snapshot,
        file: &str,
    ) -> io::Result<PathBuf> {
        let path = snapshot.files.join(file);
        #[cfg(unix)]
        if snapshot.commit.is_some() {
            let blob = Path::new("blobs").join(hash);
            let target = Path::new(&"../".repeat(file.split('/').count() + 1)).join(&blob);
            if link(&target, &path).is_ok() {
                return place(download, &self.root.join(blob)).map(|()| path);
            }
        }
        self.add_at(download, hash, path)
    }

    /// Puts a download at `path` itself, and gives that back.
    pub fn add_at(
        &self,
        download: NamedTempFile,
        hash: &str,
        path: PathBuf,
    ) -> io::Result<PathBuf> {
        self.write(&self.hash_record(&path), hash.as_bytes())?;
        place(download, &path).map(|()| path)
    }

    /// Whether the file at `path` is as it arrived. One that another program put there without a
    /// link has no hash on record, and is trusted.
    pub fn is_intact(&self, path: &Path) -> bool {
        let recorded = match path.read_link() {
            Ok(blob) => (blob.file_name().map(|name| name.to_string_lossy().into_owned()))
                .filter(|name| is_file_hash(name)),
            Err(_) => fs::read_to_string(self.hash_record(path)).ok(),
        };
        recorded.is_none_or(|recorded| {
            let found = File::open(path).and_then(|file| hash_file(&file, Some(&recorded)));
            found.is_ok_and(|found| found == recorded)
        })
    }

    fn hash_record(&self, path: &Path) -> PathBuf {
        let inside = path.strip_prefix(&self.root).unwrap_or(path);
        self.own_folder().join("hashes").join(short_hash(&inside.to_string_lossy()))
    }

    fn own_folder(&self) -> PathBuf {
        self.root.join(".omnitok")
    }

    pub fn unwritable(&self, error: io::Error) -> Error {
        Error::Download(format!(
            "cannot write to the cache {:?}: {error}; make room there, \
             or choose another folder with download_dir",
            self.root
        ))
    }
}

fn place(file: NamedTempFile, path: &Path) -> io::Result<()> {
    make_parent(path)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Makes a link to a blob. Until the blob exists, the link counts as a file that is not cached.
#[cfg(unix)]
fn link(target: &Path, path: &Path) -> io::Result<()> {
    let is_there = || path.read_link().is_ok_and(|found| found == target);
    if is_there() {
        return Ok(());
    }
    make_parent(path)?;
    let _ = fs::remove_file(path);
    std::os::unix::fs::symlink(target, path).or_else(|error| is_there().then_some(()).ok_or(error))
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
