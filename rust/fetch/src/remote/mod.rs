//! Files on a server, seen through a cache. A [`Store`] says where they are; the rest is here.
//!
//! What has loaded once loads again without a request, since listings and absent files are kept
//! too. A revision moves to a new commit only when that commit has loaded. A cached file that has
//! changed is downloaded again. A name from a user or a server reaches the disk only if it passes
//! [`is_inside`] or [`is_hex`].

pub mod address;
mod cache;
mod exchange;
pub mod hash;
pub mod http;
mod interrupt;
mod progress;
mod transfer;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use omnitok_error::{Error, Result};
use serde::{Deserialize, Serialize};

use self::cache::{Cache, Lock, Snapshot};
use self::hash::{SHA1_DIGITS, hash_file, is_file_hash, is_hex};
use self::http::{Client, Credentials, Reply};
use self::interrupt::Interrupt;
use self::progress::Progress;
use self::transfer::{RANGE_BYTES, Transfer};
use super::repository::choose_gguf;
use super::{Consume, Files, environment};
use crate::FetchOptions;

/// A server's way of naming one repository's files.
pub trait Store {
    fn list(&self, client: &Client, revision: &str) -> Result<Listing>;

    fn url(&self, revision: &str, file: &str) -> String;

    /// The hash that the store promises for the file at `url`, which `reply` carries.
    fn hash(&self, _client: &Client, _url: &str, _reply: &Reply) -> Result<Option<String>> {
        Ok(None)
    }

    /// What to say when access is denied.
    fn refusal(&self, status: u16) -> Error;
}

/// What a revision holds.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    #[serde(skip)]
    pub commit: Option<String>,
    /// Each file's path, and its hash if the store tells it.
    pub files: BTreeMap<String, Option<String>>,
    /// Whether a file that is not listed is sure to be absent.
    pub is_complete: bool,
}

impl Listing {
    /// A complete one, without hashes.
    pub fn of(files: impl Iterator<Item = String>) -> Self {
        Self { commit: None, files: files.map(|file| (file, None)).collect(), is_complete: true }
    }
}

/// Which version of a repository is wanted, and where it is kept.
pub struct Place<'a> {
    /// The store's own cache, which `download_dir` replaces.
    pub cache: PathBuf,
    pub folder: String,
    pub revision: &'a str,
    pub credentials: Credentials,
}

/// The files of a repository or a URL, downloaded as they are asked for.
pub struct Remote {
    store: Box<dyn Store>,
    client: Client,
    cache: Cache,
    options: FetchOptions,
    revision: String,
    snapshot: Snapshot,
    listing: Listing,
    standing: Standing,
    /// The path of the one file that is meant, if one is.
    single: Option<String>,
    /// What this load has downloaded, or found to be absent.
    fresh: RefCell<BTreeSet<PathBuf>>,
    /// The cached files that this load has not checked. Hashing would dominate a second load.
    trusted: RefCell<BTreeSet<PathBuf>>,
    /// Whether damage was found, so that nothing more is taken on trust.
    is_wary: Cell<bool>,
    /// The lock is held from the first download to the end of the load, so that waiting processes
    /// find the model already compiled.
    lock: OnceCell<Lock>,
}

/// Where the listing came from.
enum Standing {
    Cached,
    Fetched,
    /// From another program, which may not have downloaded all that we need.
    Borrowed,
    /// Another program cached some files, and they are all that we can have.
    Stranded {
        /// Why the server cannot be asked for more.
        cause: Error,
        /// What the revision holds, if that program left its listing.
        whole: Option<Listing>,
    },
}

impl Remote {
    pub(crate) fn open(
        store: Box<dyn Store>,
        place: Place,
        options: &FetchOptions,
    ) -> Result<Self> {
        let Place { cache, folder, revision, credentials } = place;
        if !is_inside(revision) {
            return Err(Error::Argument(format!(
                "{revision:?} is not a revision; give a branch, a tag or a commit"
            )));
        }
        let refresh = (options.refresh || environment::is_on("OMNITOK_REFRESH"))
            && http::offline_variable().is_none();
        let cache = options.download_dir.as_ref().map_or(cache, environment::expand_home);
        let cache = Cache::new(&cache, &folder);
        let client = Client::new(credentials, Interrupt::new(options.interrupted));
        let (snapshot, (mut listing, standing)) = match cache.find(revision).filter(|_| !refresh) {
            Some(snapshot) => {
                let version = snapshot.commit.as_deref().unwrap_or(revision);
                let listing = (snapshot.listing().map(|listing| (listing, Standing::Cached)))
                    .or_else(|| Some((cache.tree(version)?, Standing::Borrowed)))
                    .unwrap_or_else(|| match store.list(&client, version) {
                        Ok(listing) => (listing, Standing::Fetched),
                        Err(cause) => {
                            (snapshot.files_on_disk(), Standing::Stranded { cause, whole: None })
                        }
                    });
                (snapshot, listing)
            }
            None => {
                let listing = store.list(&client, revision)?;
                let commit = listing.commit.as_deref().filter(|commit| is_hex(commit, SHA1_DIGITS));
                (cache.snapshot(revision, commit), (listing, Standing::Fetched))
            }
        };
        listing.files.retain(|file, _| is_inside(file));
        Ok(Self {
            store,
            client,
            cache,
            options: FetchOptions { refresh, ..options.clone() },
            revision: revision.into(),
            snapshot,
            listing,
            standing,
            single: None,
            fresh: RefCell::default(),
            trusted: RefCell::default(),
            is_wary: Cell::new(false),
            lock: OnceCell::new(),
        })
    }

    pub(crate) fn with_single(self, file: &str) -> Self {
        Self { single: Some(file.into()), ..self }
    }

    pub(crate) fn with_quant(self, quant: Option<&str>) -> Result<Self> {
        let single = quant.map(|quant| choose_gguf(self.listing.files.keys(), quant)).transpose();
        match (single, &self.standing) {
            (Err(_), Standing::Stranded { cause, .. }) => Err(cause.clone()),
            (single, _) => Ok(Self { single: single?, ..self }),
        }
    }

    /// Calls `read` with the files, and keeps for next time only the files that proved good.
    pub fn read<T>(self, read: impl Fn(&dyn Files) -> Result<T>) -> Result<T> {
        let was_wary = self.is_wary.get();
        let outcome = read(&self);
        match (&outcome, &self.standing) {
            (Ok(_), Standing::Fetched) => {
                // A cache that cannot be written to costs a request next time, and no more.
                let _ = self.cache.remember(&self.revision, &self.snapshot, &self.listing);
            }
            (Err(_), _) if !was_wary && (self.is_wary.get() || self.check().is_err()) => {
                return self.read(read);
            }
            (Err(cause @ Error::Download(_)), Standing::Borrowed) => {
                let standing =
                    Standing::Stranded { cause: cause.clone(), whole: Some(self.listing) };
                return Self { listing: self.snapshot.files_on_disk(), standing, ..self }
                    .read(read);
            }
            (Err(Error::ModelNotFound(_)), Standing::Stranded { cause, .. }) => {
                return Err(cause.clone());
            }
            // Without a commit, the server may have something better under the same name tomorrow.
            (Err(Error::Format(_)), _) if self.snapshot.commit.is_none() => {
                for path in self.fresh.take() {
                    let _ = fs::remove_file(path);
                }
            }
            _ => {}
        }
        outcome
    }

    /// The folder of the single file, with its slash, or nothing.
    fn folder(&self) -> &str {
        let single = self.single.as_deref().unwrap_or("");
        &single[..single.rfind('/').map_or(0, |slash| slash + 1)]
    }

    fn get(&self, file: &str, consume: Option<Consume>) -> Result<Option<PathBuf>> {
        let file = &format!("{}{file}", self.folder());
        let is_listed = self.listing.files.contains_key(file);
        if !is_inside(file) || (self.listing.is_complete && !is_listed) {
            return Ok(None);
        }
        if let Some(answer) = self.cached(file, consume.is_some()) {
            return Ok(answer);
        }
        // Damage to another file may be the reason why this one is asked for.
        self.check()?;
        if self.lock.get().is_none() {
            let _ = self.lock.set(self.cache.lock(Interrupt::new(self.options.interrupted))?);
            if let Some(answer) = self.cached(file, consume.is_some()) {
                return Ok(answer);
            }
        }
        let path = self.download(file, consume).map_err(|error| match error {
            Error::Download(cause) if self.is_wary.get() => Error::Download(format!(
                "a cached file is damaged, and must be fetched again: {cause}"
            )),
            other => other,
        })?;
        let absent = self.snapshot.absent.join(file);
        if path.is_none() {
            let _ = fs::remove_file(self.snapshot.files.join(file));
            self.cache.write(&absent, b"").map_err(|error| self.cache.unwritable(error))?;
        }
        self.fresh.borrow_mut().insert(path.clone().unwrap_or(absent));
        Ok(path)
    }

    /// What the cache knows of a file: where it is, or that it is absent.
    fn cached(&self, file: &str, head_will_do: bool) -> Option<Option<PathBuf>> {
        let Snapshot { files, heads, absent, .. } = &self.snapshot;
        let is_fresh = |path: &PathBuf| self.fresh.borrow().contains(path);
        let is_usable =
            |path: &PathBuf| path.is_file() && (!self.options.refresh || is_fresh(path));
        let mut copies =
            [files.join(file)].into_iter().chain(head_will_do.then(|| heads.join(file)));
        match copies
            .find(|path| is_usable(path) && (!self.is_wary.get() || self.cache.is_intact(path)))
        {
            Some(path) => {
                if !self.is_wary.get() && !is_fresh(&path) {
                    self.trusted.borrow_mut().insert(path.clone());
                }
                Some(Some(path))
            }
            None => (!self.listing.files.contains_key(file) && is_usable(&absent.join(file)))
                .then_some(None),
        }
    }

    fn download(&self, file: &str, consume: Option<Consume>) -> Result<Option<PathBuf>> {
        let Self { store, client, cache, snapshot, .. } = self;
        let url = store.url(snapshot.commit.as_deref().unwrap_or(&self.revision), file);
        let reply = match consume {
            Some(_) => client.get_range(&url, 0, RANGE_BYTES)?,
            None => client.get(&url)?,
        };
        let Some(reply) = self.accept(file, reply)? else { return Ok(None) };
        let unwritable = |error| cache.unwritable(error);
        let copy = cache.temporary_file().map_err(unwritable)?;
        let promised = match (consume, self.listing.files.get(file)) {
            (Some(_), _) => None,
            (None, Some(Some(listed))) => Some(listed.clone()),
            (None, _) => store.hash(client, &url, &reply)?,
        };
        let (promised, shown) = (promised.filter(|hash| is_file_hash(hash)), reply.shown.clone());
        let total_bytes = reply.length().filter(|_| consume.is_none());
        let progress = Progress::new(file, total_bytes, self.options.progress);
        let transfer = Transfer::new(reply, (client, &url), (cache, copy.as_file()), progress)?;
        match consume {
            Some(consume) => transfer.feed(consume)?,
            None => transfer.finish()?,
        }
        copy.as_file().sync_all().map_err(unwritable)?;
        let hash = hash_file(copy.as_file(), promised.as_deref()).map_err(unwritable)?;
        if promised.is_some_and(|promised| promised != hash) {
            return Err(http::failure(&shown, "what arrived does not have the promised hash"));
        }
        let added = match consume {
            Some(_) => cache.add_at(copy, &hash, snapshot.heads.join(file)),
            None => cache.add(copy, &hash, snapshot, file),
        };
        added.map(Some).map_err(unwritable)
    }

    /// Returns the reply if it carries the file, or `None` if an unlisted file proves absent.
    fn accept(&self, file: &str, reply: Reply) -> Result<Option<Reply>> {
        let (shown, status) = (&reply.shown, reply.status());
        let is_page = reply.header("content-type").is_some_and(|it| it.starts_with("text/html"));
        match status {
            200 | 206 if !is_page => Ok(Some(reply)),
            // Static hosts say "no such file" in all of these ways.
            200 | 206 | 400..=404 | 410 if !self.listing.files.contains_key(file) => Ok(None),
            200 | 206 => Err(Error::Format(format!(
                "{shown:?} is an HTML page, not a tokenizer; use the address of the raw file, \
                 and check that the network does not want you to sign in"
            ))),
            401 | 403 => Err(self.store.refusal(status)),
            404 | 410 => Err(Error::ModelNotFound(format!(
                "there is no file at {shown:?} (HTTP {status}); check the name, or refresh"
            ))),
            416 => Err(Error::Format(format!("{shown:?} is empty; check the address"))),
            _ => Err(reply.failure(format!("the server answered with HTTP {status}"))),
        }
    }
}

impl Files for Remote {
    fn single(&self) -> Option<&str> {
        self.single.as_ref()?.rsplit('/').next()
    }

    fn list(&self) -> Result<Vec<String>> {
        let files = self.listing.files.keys().filter_map(|file| file.strip_prefix(self.folder()));
        Ok(files.filter(|file| !file.contains('/')).map(String::from).collect())
    }

    fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        self.get(file, None)
    }

    fn fetch_head(&self, file: &str, consume: Consume) -> Result<Option<PathBuf>> {
        self.get(file, Some(consume))
    }

    /// Fetches a subfolder. A cached revision uses only what is on disk, so it loads offline.
    fn fetch_folder(&self, folder: &str, suffix: &str) -> Result<()> {
        let files = self.listing.files.keys().filter_map(|file| file.strip_prefix(self.folder()));
        let mut wanted = files.filter(|file| {
            file.split_once('/').is_some_and(|(own, name)| own == folder && name.ends_with(suffix))
                && (!matches!(self.standing, Standing::Cached)
                    || self.snapshot.files.join(self.folder()).join(file).exists())
        });
        wanted.try_for_each(|file| self.get(file, None).map(drop))
    }

    fn require_known(&self, files: &[&str]) -> Result<()> {
        let Standing::Stranded { cause, whole } = &self.standing else { return Ok(()) };
        let is_known = |file: &str| {
            self.snapshot.files.join(file).is_file()
                || self.snapshot.absent.join(file).is_file()
                || whole.as_ref().is_some_and(|whole| !whole.files.contains_key(file))
        };
        match files.iter().find(|file| !is_known(&format!("{}{file}", self.folder()))) {
            None => Ok(()),
            Some(file) => Err(Error::Download(format!(
                "the cache has only some of the model's files, and its ids may depend on {file}, \
                 which is not among them: {cause}"
            ))),
        }
    }

    fn check(&self) -> Result<()> {
        let damaged = self.trusted.take().into_iter().find(|path| !self.cache.is_intact(path));
        let Some(path) = damaged else { return Ok(()) };
        self.is_wary.set(true);
        Err(Error::Download(format!("{path:?} has changed since it was downloaded")))
    }
}

/// Whether `path`, joined to any folder, stays inside it.
pub fn is_inside(path: &str) -> bool {
    let is_name = |name: &str| !matches!(name, "" | "." | "..") && name.len() <= 255;
    path.split('/').all(is_name) && !path.contains(|c: char| c.is_control() || "\\:".contains(c))
}
