//! Asks git which files it keeps. Only git knows all of its rules, its settings and its index.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// The folders in which version control systems keep their own data.
pub const REPOSITORY_DATA: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

/// What git lists below a folder, relative to that folder.
pub struct Listing {
    /// The tracked files, even deleted ones, and the others that are not ignored. A repository
    /// inside this one is a single entry.
    pub paths: Vec<PathBuf>,
    /// Each folder that git could not open, with the cause.
    pub unreadable: Vec<(PathBuf, String)>,
}

/// Lists a folder. Returns `None` if git is not installed, or will not work in this folder.
pub fn list(folder: &Path) -> Option<Listing> {
    let mut command = git(folder);
    command.args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    command.args(REPOSITORY_DATA.map(|name| format!("--exclude={name}")));
    let output = succeeded(&mut command)?;
    let names = output.stdout.split(|&byte| byte == 0).filter(|name| !name.is_empty());
    let unreadable = |line: &str| {
        let rest = line.strip_prefix("warning: could not open directory '")?;
        // Git cuts a long warning short.
        let (path, cause) = rest.rsplit_once("': ").unwrap_or((rest, "git cannot open it"));
        Some((path.into(), cause.into()))
    };
    Some(Listing {
        paths: names.map(path_from).collect(),
        unreadable: String::from_utf8_lossy(&output.stderr)
            .lines()
            .filter_map(unreadable)
            .collect(),
    })
}

/// Whether the rules of the repository at `top` ignore the folder at `path` within it.
pub fn ignores(top: &Path, path: &Path) -> bool {
    let path = Path::new(".").join(path);
    succeeded(git(top).args(["check-ignore", "--quiet", "--no-index"]).arg(path)).is_some()
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // A repository's configuration may name a program to run as its monitor.
    command.args(["-c", "core.fsmonitor=false"]).current_dir(folder).stdin(Stdio::null());
    // In a hook, these name the hook's repository, which need not be this one.
    command.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    command.env("LC_ALL", "C");
    command
}

fn succeeded(command: &mut Command) -> Option<Output> {
    command.output().ok().filter(|output| output.status.success())
}

#[cfg(unix)]
fn path_from(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(not(unix))]
fn path_from(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).replace('/', "\\").into()
}
