//! One repository's downloads, laid out as `huggingface_hub` does it.
//!
//! ```text
//! refs/{revision}              the commit
//! blobs/{hash}                 whole files, checked
//! snapshots/{commit}/{file}    links to blobs
//! .no_exist/{commit}/{file}    files known to be absent
//! trees/{commit}.json          its listing, which we only read
//! .omnitok/{commit}/           what only we read: the listing, and the heads of large files
//! ```
//!
//! A store that names no commit has everything under `.omnitok`. Files appear by renaming, so a
//! reader needs no lock and never sees part of one.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::IgnoredAny;
use tempfile::NamedTempFile;

use super::http::LONGEST_DOWNLOAD;
use super::progress::Progress;
use super::{Listing, is_hex, short_hash};
use crate::error::{Error, Result};
use crate::source::local::file_names;

const PARTIAL: &str = "partial-";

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
        serde_json::from_slice(&fs::read(&self.listing).ok()?).ok()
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

/// The right to download into a [`Cache`].
pub struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not be enough while a forked child has the file open.
        let _ = self.0.unlock();
    }
}

impl Cache {
    pub fn new(cache: &Path, folder: &str) -> Self {
        let lock = cache.join(".locks").join(folder).join("omnitok.lock");
        Self { root: cache.join(folder), lock }
    }

    pub fn snapshot(&self, revision: &str, commit: Option<&str>) -> Snapshot {
        let own = self.root.join(".omnitok").join(commit.unwrap_or(&short_hash(revision)));
        let folder = |shared, private| match commit {
            Some(commit) => self.root.join(shared).join(commit),
            None => own.join(private),
        };
        Snapshot {
            commit: commit.map(String::from),
            files: folder("snapshots", "files"),
            absent: folder(".no_exist", "absent"),
            heads: own.join("heads"),
            listing: own.join("listing.json"),
        }
    }

    /// What `revision` stood for when it was last downloaded, by us or by another program.
    pub fn find(&self, revision: &str) -> Option<Snapshot> {
        let named = fs::read_to_string(self.root.join("refs").join(revision));
        let commit = named.as_deref().map_or(revision, str::trim);
        let pinned = is_hex(commit, 40).then(|| self.snapshot(revision, Some(commit)));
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
        self.write(&snapshot.listing, &serde_json::to_vec(listing)?)?;
        match &snapshot.commit {
            Some(commit) if commit != revision => {
                self.write(&self.root.join("refs").join(revision), commit.as_bytes())
            }
            _ => Ok(()),
        }
    }

    /// Waits for other processes, so that a file is downloaded once. Correctness does not depend
    /// on it: on a file system without locks, each process downloads for itself.
    pub fn lock(&self, progress: &mut Progress) -> Result<Lock> {
        let open = || File::options().append(true).create(true).open(&self.lock);
        // Another user's lock file can still be read, and that is enough to lock it.
        let file =
            make_parent(&self.lock).and_then(|()| File::open(&self.lock).or_else(|_| open()));
        let file = file.map_err(|error| self.unwritable(error))?;
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => self.remove_partial_files(),
                Err(TryLockError::WouldBlock) if start.elapsed() < LONGEST_DOWNLOAD => {
                    progress.advance(0)?;
                    thread::sleep(Duration::from_millis(20));
                    continue;
                }
                Err(_) => {}
            }
            return Ok(Lock(file));
        }
    }

    /// Clears up after processes that were killed.
    fn remove_partial_files(&self) {
        let folder = self.root.join(".omnitok");
        for name in file_names(&folder).into_iter().flatten() {
            if name.starts_with(PARTIAL) {
                let _ = fs::remove_file(folder.join(name));
            }
        }
    }

    /// A file to download into, while holding the [`Lock`].
    pub fn partial_file(&self) -> io::Result<NamedTempFile> {
        self.temporary(PARTIAL, |path| File::create_new(path))
    }

    /// Unlike `tempfile`'s own, these files get the usual permissions: users share caches.
    fn temporary<F>(
        &self,
        prefix: &str,
        create: impl FnMut(&Path) -> io::Result<F>,
    ) -> io::Result<NamedTempFile<F>> {
        let folder = self.root.join(".omnitok");
        fs::create_dir_all(&folder)?;
        tempfile::Builder::new().prefix(prefix).make_in(folder, create)
    }

    pub fn write(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let mut file = self.temporary("note-", |path| File::create_new(path))?;
        file.write_all(contents)?;
        place(file, path)
    }

    /// Puts a whole download in the snapshot as `file`.
    pub fn add(
        &self,
        download: NamedTempFile,
        hash: &str,
        snapshot: &Snapshot,
        file: &str,
    ) -> io::Result<()> {
        let path = snapshot.files.join(file);
        #[cfg(unix)]
        if snapshot.commit.is_some() {
            let blob = Path::new("blobs").join(hash);
            let target = Path::new(&"../".repeat(file.split('/').count() + 1)).join(&blob);
            let link = self.temporary(PARTIAL, |path| std::os::unix::fs::symlink(&target, path));
            if let Ok(link) = link {
                place(download, &self.root.join(blob))?;
                return place(link, &path);
            }
        }
        place(download, &path)
    }

    pub fn unwritable(&self, error: io::Error) -> Error {
        Error::Download(format!(
            "cannot write to the cache {:?}: {error}; make room there, \
             or choose another folder with download_dir",
            self.root
        ))
    }
}

pub fn place<F>(file: NamedTempFile<F>, path: &Path) -> io::Result<()> {
    make_parent(path)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
