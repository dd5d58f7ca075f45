//! Finds the files below a folder that git would keep.
//!
//! Inside a repository git itself lists them. Elsewhere the walk reads the ignore files. A
//! symbolic link is never followed, so nothing is counted twice or read from outside.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{fs, io};

use omnitok::{Result, interrupt};

use crate::filter::Filter;
use crate::git::{self, REPOSITORY_DATA};
use crate::ignore_files::{Rules, Unreadable};

/// What a walk finds. Paths are relative to the folder, and in order.
#[derive(Default)]
pub struct Found {
    pub files: Vec<PathBuf>,
    pub links: Vec<PathBuf>,
    /// Each folder or ignore file that could not be read, with the cause.
    pub unreadable: Vec<(PathBuf, String)>,
    /// Whether the filter left anything out.
    pub is_filtered: bool,
}

/// Walks `root`. That folder is itself never ignored, since the user named it.
pub fn walk(root: &Path, filter: &Filter, use_ignore_files: bool) -> Result<Found> {
    let real_root = fs::canonicalize(root).unwrap_or_else(|_| root.to_owned());
    let found = Found::default();
    let mut walk = Walk { root, real_root: &real_root, filter, use_ignore_files, found };
    walk.start()?;
    for paths in [&mut walk.found.files, &mut walk.found.links] {
        paths.sort();
        paths.dedup();
    }
    Ok(walk.found)
}

/// The top of the work tree that holds an absolute path, if there is one.
pub fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| is_top(folder))
}

fn is_top(folder: &Path) -> bool {
    folder.join(".git").exists()
}

struct Walk<'a> {
    root: &'a Path,
    /// Ignore files above the root are found, and matched, by its absolute path.
    real_root: &'a Path,
    filter: &'a Filter,
    use_ignore_files: bool,
    found: Found,
}

impl Walk<'_> {
    fn start(&mut self) -> Result<()> {
        let (here, real_root) = (Path::new(""), self.real_root);
        if !self.use_ignore_files || is_top(real_root) {
            return self.enter(here, Rules::default());
        }
        let top = top_of(real_root).unwrap_or(real_root);
        let below_top = real_root.strip_prefix(top).unwrap_or(here);
        // In a folder that it ignores, git lists only the tracked files.
        if top != real_root && self.ask_git(here, top)? && !git::ignores(top, below_top) {
            return Ok(());
        }
        let above: Vec<_> = real_root.ancestors().take(below_top.iter().count() + 1).collect();
        let rules = Rules::at_top(top).and_then(|mut rules| {
            above[1..].iter().rev().try_for_each(|folder| rules.add_folder(folder))?;
            Ok(rules)
        });
        self.read_folder(here, rules)
    }

    /// Walks a folder. A repository inside another follows only its own rules.
    fn enter(&mut self, folder: &Path, rules: Rules) -> Result<()> {
        let real_folder = self.real_root.join(folder);
        if !self.use_ignore_files || !is_top(&real_folder) {
            self.read_folder(folder, Ok(rules))
        } else if self.ask_git(folder, &real_folder)? {
            Ok(())
        } else {
            self.read_folder(folder, Rules::at_top(&real_folder))
        }
    }

    /// Adds what git lists in a folder of the work tree at `top`. Returns whether git answered.
    fn ask_git(&mut self, folder: &Path, top: &Path) -> Result<bool> {
        let Some(listing) = git::list(&self.root.join(folder)) else { return Ok(false) };
        for (path, cause) in listing.unreadable {
            let path = top.join(path);
            let path = path.strip_prefix(self.real_root).unwrap_or(&path);
            if !path.ancestors().any(|folder| self.filter.prunes(self.root, folder)) {
                self.found.unreadable.push((path.to_owned(), cause));
            }
        }
        let mut real_folders = HashSet::from([folder.to_owned()]);
        for path in listing.paths.iter().map(|path| folder.join(path)) {
            // A tracked file's folder may since have been replaced by a link.
            let is_new = |above: &&Path| !real_folders.contains(*above);
            let new: Vec<_> = path.ancestors().skip(1).take_while(is_new).collect();
            if path == folder || new.iter().any(|above| self.root.join(above).is_symlink()) {
                continue;
            }
            real_folders.extend(new.into_iter().map(Path::to_owned));
            match fs::symlink_metadata(self.root.join(&path)) {
                // Git lists the files of any folder that is not a repository.
                Ok(found) if found.is_dir() && !is_top(&self.root.join(&path)) => {}
                Ok(found) => self.visit(path, found.file_type(), &Rules::default())?,
                Err(error) if DELETED.contains(&error.kind()) => {}
                Err(error) => self.fail(path, &error),
            }
        }
        Ok(true)
    }

    /// Adds a folder's entries. If its ignore rules cannot be read, it adds none.
    fn read_folder(&mut self, folder: &Path, rules: Result<Rules, Unreadable>) -> Result<()> {
        let real_folder = self.real_root.join(folder);
        let listed = rules.and_then(|mut rules| {
            if self.use_ignore_files {
                rules.add_folder(&real_folder)?;
            }
            Ok((rules, list(&self.root.join(folder)).map_err(|error| (folder.into(), error))?))
        });
        match listed {
            Ok((rules, entries)) => {
                for (name, kind) in entries {
                    let is_data = REPOSITORY_DATA.iter().any(|data| name == *data);
                    if !is_data && !rules.ignores(&real_folder.join(&name), kind.is_dir()) {
                        self.visit(folder.join(name), kind, &rules)?;
                    }
                }
            }
            Err((path, error)) => self.fail(path, &error),
        }
        Ok(())
    }

    fn visit(&mut self, path: PathBuf, kind: fs::FileType, rules: &Rules) -> Result<()> {
        interrupt::check()?;
        if kind.is_dir() && !self.filter.prunes(self.root, &path) {
            self.enter(&path, rules.clone())?;
        } else if kind.is_dir() || !self.filter.keeps(self.root, &path) {
            self.found.is_filtered = true;
        } else if kind.is_symlink() {
            self.found.links.push(path);
        } else if kind.is_file() {
            self.found.files.push(path);
        }
        Ok(())
    }

    fn fail(&mut self, path: PathBuf, error: &io::Error) {
        self.found.unreadable.push((path, crate::cause(error)));
    }
}

/// The errors that a lookup gives for a tracked file that has been deleted.
const DELETED: [ErrorKind; 2] = [ErrorKind::NotFound, ErrorKind::NotADirectory];

fn list(folder: &Path) -> io::Result<Vec<(std::ffi::OsString, fs::FileType)>> {
    let named = |entry: fs::DirEntry| Ok((entry.file_name(), entry.file_type()?));
    fs::read_dir(folder)?.map(|entry| named(entry?)).collect()
}
