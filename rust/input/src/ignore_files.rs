//! Git's ignore rules, for where git cannot be asked: outside a repository, or without git.
//!
//! The `ignore` crate matches the rules. Its own walker is not used, because it reads braces as
//! alternatives, stops at a line that is not UTF-8, and knows nothing of `core.ignoreCase`.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, fs, io};

use ignore::gitignore::Gitignore;

use crate::filter;

const MAX_FILE_BYTES: u64 = 16 << 20;
/// The longest chain of `include.path` that git follows.
const MAX_INCLUDE_DEPTH: usize = 10;

/// The rules that apply within one folder.
#[derive(Clone, Default)]
pub struct Rules {
    /// The rules of each ignore file, and the folder that they start from. The last one wins.
    files: Vec<Rc<(PathBuf, Gitignore)>>,
    ignores_case: bool,
}

/// An ignore file that could not be read.
pub type Unreadable = (PathBuf, io::Error);

impl Rules {
    /// Returns the rules that git's settings give to a work tree, or to a folder outside of one.
    pub fn at_top(top: &Path) -> Result<Self, Unreadable> {
        let (git_dir, home) = (common_git_dir(top), env::home_dir().unwrap_or_default());
        let variable =
            |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let user_dir = variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("git");
        let mut configs = vec![variable("GIT_CONFIG_SYSTEM").unwrap_or("/etc/gitconfig".into())];
        match variable("GIT_CONFIG_GLOBAL") {
            Some(global) => configs.push(global),
            None => configs.extend([user_dir.join("config"), home.join(".gitconfig")]),
        }
        configs.push(git_dir.join("config"));

        let mut settings = Settings { excludes_file: user_dir.join("ignore"), ignores_case: false };
        configs.iter().for_each(|config| settings.read(config, &home, 0));
        let mut rules = Self { files: Vec::new(), ignores_case: settings.ignores_case };
        rules.add_file(top, top.join(settings.excludes_file))?;
        rules.add_file(top, git_dir.join("info/exclude"))?;
        Ok(rules)
    }

    /// Adds the `.gitignore` of a folder. As in git, one that is a symbolic link is not followed.
    pub fn add_folder(&mut self, folder: &Path) -> Result<(), Unreadable> {
        let file = folder.join(".gitignore");
        if file.is_symlink() { Ok(()) } else { self.add_file(folder, file) }
    }

    /// Whether the rules ignore this absolute path itself, whatever they say of its folders.
    pub fn ignores(&self, path: &Path, is_dir: bool) -> bool {
        let mut verdicts = self.files.iter().rev().filter_map(|file| {
            let (folder, rules) = &**file;
            filter::verdict(rules, path.strip_prefix(folder).ok()?, is_dir)
        });
        verdicts.next() == Some(true)
    }

    fn add_file(&mut self, folder: &Path, file: PathBuf) -> Result<(), Unreadable> {
        if file.is_file() {
            let rules = self.parse(&file).map_err(|error| (file, error))?;
            self.files.push(Rc::new((folder.to_owned(), rules)));
        }
        Ok(())
    }

    fn parse(&self, file: &Path) -> io::Result<Gitignore> {
        let mut builder = filter::builder();
        builder.case_insensitive(self.ignores_case).map_err(io::Error::other)?;
        for line in read_lossy(file)?.lines() {
            // As in git, a rule that is not valid matches nothing.
            builder.add_line(None, &as_glob(line)).ok();
        }
        builder.build().map_err(io::Error::other)
    }
}

/// Rewrites a rule so that the `ignore` crate reads it as git does.
fn as_glob(rule: &str) -> String {
    let (mut glob, mut is_escaped) = (String::new(), false);
    for char in rule.chars().take_while(|&char| char != '\0') {
        if matches!(char, '{' | '}') && !is_escaped {
            glob.push('\\');
        }
        // A glob cannot spell a byte that is not UTF-8, so any byte matches there.
        glob.push(if char == char::REPLACEMENT_CHARACTER { '?' } else { char });
        is_escaped = char == '\\' && !is_escaped;
    }
    glob
}

/// The two settings of git that bear on what it ignores.
struct Settings {
    excludes_file: PathBuf,
    ignores_case: bool,
}

impl Settings {
    fn read(&mut self, config: &Path, home: &Path, depth: usize) {
        let mut section = String::new();
        for mut line in read_lossy(config).unwrap_or_default().lines().map(str::trim) {
            if let Some((name, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']'))
            {
                (section, line) = (name.trim().to_lowercase(), rest);
            }
            let (key, value) = line.split_once('=').unwrap_or((line, "true"));
            let value = match value.trim().strip_prefix('"') {
                Some(quoted) => quoted.split('"').next(),
                None => value.split(['#', ';']).next().map(str::trim),
            };
            let value = value.unwrap_or_default();
            let path = || value.strip_prefix("~/").map_or(value.into(), |rest| home.join(rest));
            match (&*section, &*key.trim().to_lowercase()) {
                ("core", "excludesfile") => self.excludes_file = path(),
                ("core", "ignorecase") => {
                    self.ignores_case =
                        ["true", "yes", "on", "1"].contains(&&*value.to_lowercase());
                }
                ("include", "path") if depth < MAX_INCLUDE_DEPTH => {
                    self.read(&config.with_file_name("").join(path()), home, depth + 1);
                }
                _ => {}
            }
        }
    }
}

/// The folder that holds a work tree's `config` and `info`, which linked work trees share.
pub fn common_git_dir(top: &Path) -> PathBuf {
    let mut git_dir = top.join(".git");
    // In a submodule or a linked work tree, `.git` is a file that names the real folder.
    if let Ok(link) = read_lossy(&git_dir) {
        git_dir = top.join(link.trim_start_matches("gitdir:").trim());
    }
    git_dir.join(read_lossy(&git_dir.join("commondir")).unwrap_or_default().trim())
}

/// Reads one of git's own files. Git reads them as bytes, and drops only UTF-8's BOM.
fn read_lossy(file: &Path) -> io::Result<String> {
    let metadata = fs::metadata(file)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other("it is not a regular file of at most 16 MiB"));
    }
    let bytes = fs::read(file)?;
    Ok(String::from_utf8_lossy(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes)).into())
}
