//! What a walk needs to know of a git repository, beside its `.gitignore` files.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Repository {
    /// The top of the work tree, as an absolute path.
    top: PathBuf,
    git_dir: PathBuf,
    /// The tracked files and the folders above them, relative to `top`.
    tracked: OnceCell<HashSet<PathBuf>>,
}

impl Repository {
    /// The repository whose top is `folder`, if there is one.
    pub fn at(folder: &Path) -> Option<Self> {
        let mut git_dir = folder.join(".git");
        // In a submodule or a linked work tree, it is a file that names the real folder.
        if fs::metadata(&git_dir).ok()?.is_file() {
            let link = fs::read_to_string(&git_dir).unwrap_or_default();
            git_dir = folder.join(link.trim_start_matches("gitdir:").trim());
        }
        Some(Self { top: folder.to_owned(), git_dir, tracked: OnceCell::new() })
    }

    /// The path of `info/exclude`, which linked work trees share.
    pub fn exclude_file(&self) -> PathBuf {
        let common = fs::read_to_string(self.git_dir.join("commondir")).unwrap_or_default();
        self.git_dir.join(common.trim()).join("info/exclude")
    }

    /// Whether git tracks the file at this absolute path, or any file below it.
    pub fn tracks(&self, path: &Path) -> bool {
        let tracked = self.tracked.get_or_init(|| self.list_tracked().unwrap_or_default());
        path.strip_prefix(&self.top).is_ok_and(|path| tracked.contains(path))
    }

    /// Asks git, since its index has many formats. Without git, nothing counts as tracked.
    fn list_tracked(&self) -> Option<HashSet<PathBuf>> {
        fs::metadata(self.git_dir.join("index")).ok()?;
        let output = Command::new("git")
            // A repository's configuration may name a program to run as its monitor.
            .args(["-c", "core.fsmonitor=false", "ls-files", "-z", "--cached"])
            .current_dir(&self.top)
            // In a hook, these name the hook's repository, which need not be this one.
            .env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE")
            .env_remove("GIT_WORK_TREE")
            .stdin(Stdio::null())
            .output()
            .ok()?;
        let mut tracked = HashSet::new();
        for file in output.stdout.split(|&byte| byte == 0).map(path_from) {
            for path in file.ancestors() {
                if !tracked.insert(path.to_owned()) {
                    break;
                }
            }
        }
        Some(tracked)
    }
}

#[cfg(unix)]
fn path_from(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(not(unix))]
fn path_from(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
