//! Settings from the environment. A variable that is empty counts as not set.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

/// The first of these variables that is set.
pub(crate) fn text(names: &[&str]) -> Option<String> {
    let values = names.iter().filter_map(|name| env::var(name).ok());
    values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
}

pub(crate) fn is_on(name: &str) -> bool {
    text(&[name]).is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "on" | "yes" | "true"))
}

/// A time limit, which the variable may set to anything from one second to `longest`.
pub(crate) fn seconds(name: &str, default: u64, longest: u64) -> Duration {
    let asked = text(&[name]).and_then(|value| value.parse().ok());
    Duration::from_secs(asked.unwrap_or(default).clamp(1, longest))
}

pub(crate) fn path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(expand_home)
}

/// `path`, with the user's home in place of a leading `~`.
pub(crate) fn expand_home(path: impl Into<PathBuf>) -> PathBuf {
    let path = path.into();
    // With no home, cache nothing. Another user could put files into a shared folder.
    let home = || env::home_dir().unwrap_or_else(|| "/dev/null/no-home".into());
    path.strip_prefix("~").map_or_else(|_| path.clone(), |rest| home().join(rest))
}

/// Where the user's programs keep their caches.
pub(crate) fn cache_home() -> PathBuf {
    path("XDG_CACHE_HOME").unwrap_or_else(|| expand_home("~/.cache"))
}

/// omnitok's own cache.
pub fn cache_dir() -> PathBuf {
    path("OMNITOK_CACHE_DIR").unwrap_or_else(|| cache_home().join("omnitok"))
}
