//! A cache entry's key: the paths of its source files, with their sizes and modification times.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_128;

/// This is longer than one tick of the clock that file systems use for timestamps.
const CLOCK_TICK: Duration = Duration::from_millis(20);

pub struct Key {
    /// The same for every version of the sources, so that a new entry replaces a stale one.
    place: String,
    state: String,
    last_change: SystemTime,
}

impl Key {
    /// Returns the key for compiling `sources` with `options`, or `None` if a source is gone.
    pub fn new<'a>(sources: impl Iterator<Item = &'a Path>, options: String) -> Option<Self> {
        let place = format!("{} {options}", env!("OMNITOK_SOURCE_HASH"));
        let mut key = Self { state: place.clone(), place, last_change: SystemTime::UNIX_EPOCH };
        for source in sources {
            let file = source.metadata().ok()?;
            let modified = file.modified().ok()?;
            key.place += &format!(" {:?}", std::path::absolute(source).ok()?);
            key.state += &format!(" {} {modified:?} {:?}", file.len(), identity(&file));
            key.last_change = key.last_change.max(modified);
        }
        Some(key)
    }

    /// If the sources are brand new, waits until any further change would get a later timestamp.
    pub fn settle(&self) {
        if let Ok(age) = self.last_change.elapsed() {
            std::thread::sleep(CLOCK_TICK.saturating_sub(age));
        }
    }

    pub(super) fn name(&self) -> String {
        format!("{:032x}", xxh3_128(self.place.as_bytes()))
    }

    pub(super) fn state(&self) -> &[u8] {
        self.state.as_bytes()
    }
}

/// Returns metadata that changes even when a file is replaced by one of the same size and date.
#[cfg(unix)]
fn identity(file: &Metadata) -> impl std::fmt::Debug {
    use std::os::unix::fs::MetadataExt;
    (file.ino(), file.ctime(), file.ctime_nsec())
}

#[cfg(not(unix))]
fn identity(file: &Metadata) -> impl std::fmt::Debug {
    file.created().ok()
}
