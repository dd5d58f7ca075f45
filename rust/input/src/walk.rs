//! The files of a folder that git would keep, in order of their names.
//!
//! The `ignore` crate matches the rules, with automata that never backtrack. Its own walker is not
//! used, because it leaves out a tracked file that a rule matches, and git does not.

use std::ffi::OsString;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::gitignore::Gitignore;

use crate::filter::{self, Filter};
use crate::git::Repository;
use crate::text::read_text;

const REPOSITORY_DATA: [&str; 4] = [".git", ".hg", ".jj", ".svn"];
const MAX_IGNORE_FILE_BYTES: u64 = 16 << 20;

/// What a walk finds. Each path starts with the folder as it was given.
pub enum Entry {
    /// A regular file.
    File(PathBuf),
    /// A symbolic link. It is not followed, so nothing is counted twice or read from outside.
    Link,
    /// A folder or an ignore file that could not be read.
    Unreadable(PathBuf, io::Error),
}

/// An iterator over the entries below a folder. The folder itself is never ignored.
pub struct Walk<'a> {
    root: &'a Path,
    /// Ignore files above the root are found, and matched, by its absolute path.
    real_root: PathBuf,
    filter: &'a Filter,
    use_ignore_files: bool,
    /// What is still to visit, the next one last. Paths are relative to the root.
    pending: Vec<(PathBuf, FileType, Rc<Scope>)>,
    unreadable: Vec<Entry>,
}

/// What decides whether the entries of one folder are ignored.
#[derive(Clone, Default)]
struct Scope {
    /// The rules of each ignore file, and the folder that they start from. The last one wins.
    rules: Vec<Rc<(PathBuf, Gitignore)>>,
    repository: Option<Rc<Repository>>,
    /// The folder is ignored, and was entered only for its tracked files.
    is_ignored: bool,
}

impl Scope {
    fn ignores(&self, path: &Path, is_dir: bool) -> bool {
        let mut verdicts = self.rules.iter().rev().filter_map(|file| {
            let (folder, rules) = &**file;
            filter::verdict(rules, path.strip_prefix(folder).ok()?, is_dir)
        });
        self.is_ignored || verdicts.next() == Some(true)
    }

    fn tracks(&self, path: &Path) -> bool {
        self.repository.as_ref().is_some_and(|repository| repository.tracks(path))
    }
}

impl<'a> Walk<'a> {
    /// Starts a walk of `root`.
    pub fn new(root: &'a Path, filter: &'a Filter, use_ignore_files: bool) -> Self {
        let real_root = fs::canonicalize(root).unwrap_or_else(|_| root.to_owned());
        let (pending, unreadable) = (Vec::new(), Vec::new());
        let mut walk = Self { root, real_root, filter, use_ignore_files, pending, unreadable };
        let scope = walk.scope_above();
        walk.enter(Path::new(""), scope);
        walk
    }

    /// The rules of the folders above the root, as far as the top of its repository, if any.
    fn scope_above(&mut self) -> Scope {
        let folders: Vec<_> = self.real_root.ancestors().map(Path::to_owned).collect();
        let top = folders.iter().position(|folder| Repository::at(folder).is_some());
        let mut scope = Scope::default();
        for folder in folders[..=top.unwrap_or(0)].iter().skip(1).rev() {
            self.add_rules(folder, &mut scope);
        }
        scope
    }

    /// Queues the entries of a folder.
    fn enter(&mut self, folder: &Path, mut scope: Scope) {
        let path = self.root.join(folder);
        let mut entries = match list(&path) {
            Ok(entries) => entries,
            Err(error) => return self.unreadable.push(Entry::Unreadable(path, error)),
        };
        if entries.iter().any(|(name, _)| name == ".git" || name == ".gitignore") {
            self.add_rules(&self.real_root.join(folder), &mut scope);
        }
        entries.retain(|(name, _)| !REPOSITORY_DATA.iter().any(|data| name == data));
        entries.sort_unstable_by(|a, b| b.0.cmp(&a.0));
        let scope = Rc::new(scope);
        for (name, kind) in entries {
            self.pending.push((folder.join(name), kind, Rc::clone(&scope)));
        }
    }

    /// Adds a folder's own rules. A repository inside another has no others.
    fn add_rules(&mut self, folder: &Path, scope: &mut Scope) {
        if !self.use_ignore_files {
            return;
        }
        let mut files = vec![folder.join(".gitignore")];
        if let Some(repository) = Repository::at(folder) {
            files.insert(0, repository.exclude_file());
            *scope = Scope { repository: Some(Rc::new(repository)), ..Scope::default() };
        }
        for file in files.into_iter().filter(|file| file.is_file()) {
            match read_rules(&file) {
                Ok(rules) => scope.rules.push(Rc::new((folder.to_owned(), rules))),
                Err(error) => self.unreadable.push(Entry::Unreadable(file, error)),
            }
        }
    }

    fn visit(&mut self, path: &Path, kind: FileType, scope: &Scope) -> Option<Entry> {
        let real_path = self.real_root.join(path);
        let is_ignored = scope.ignores(&real_path, kind.is_dir());
        if is_ignored && !scope.tracks(&real_path) {
            None
        } else if kind.is_dir() {
            if !self.filter.prunes(self.root, path) {
                self.enter(path, Scope { is_ignored, ..scope.clone() });
            }
            None
        } else if !self.filter.keeps(self.root, path) {
            None
        } else if kind.is_symlink() {
            Some(Entry::Link)
        } else {
            kind.is_file().then(|| Entry::File(self.root.join(path)))
        }
    }
}

impl Iterator for Walk<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        while self.unreadable.is_empty() {
            let (path, kind, scope) = self.pending.pop()?;
            if let Some(entry) = self.visit(&path, kind, &scope) {
                return Some(entry);
            }
        }
        self.unreadable.pop()
    }
}

fn list(folder: &Path) -> io::Result<Vec<(OsString, FileType)>> {
    let named = |entry: fs::DirEntry| Ok((entry.file_name(), entry.file_type()?));
    fs::read_dir(folder)?.map(|entry| named(entry?)).collect()
}

fn read_rules(file: &Path) -> io::Result<Gitignore> {
    let text = read_text(file, MAX_IGNORE_FILE_BYTES)?.map(|file| file.text).unwrap_or_default();
    let mut builder = filter::builder();
    for line in text.lines() {
        // As in git, a rule that is not valid matches nothing.
        builder.add_line(None, line).ok();
    }
    builder.build().map_err(io::Error::other)
}
