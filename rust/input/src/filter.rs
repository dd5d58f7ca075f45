//! `--include` and `--exclude`: patterns in the syntax of `.gitignore`.

use std::path::{Component, Path, PathBuf};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use omnitok::{Error, Result};

/// Chooses among files. The default keeps them all.
#[derive(Clone, Default)]
pub struct Filter {
    include: Option<Gitignore>,
    exclude: Option<Gitignore>,
}

impl Filter {
    /// Makes a filter that keeps what matches `include` and does not match `exclude`. An empty
    /// `include` matches everything.
    pub fn new(include: &[String], exclude: &[String]) -> Result<Self> {
        Ok(Self { include: compile(include)?, exclude: compile(exclude)? })
    }

    /// Whether to keep a file that the user named. Patterns start from the working directory.
    pub fn keeps_named(&self, path: &Path) -> bool {
        if self.include.is_none() && self.exclude.is_none() {
            return true;
        }
        let working = std::env::current_dir().unwrap_or_default();
        let path = normalized(&working.join(path));
        let name = Path::new(path.file_name().unwrap_or_default());
        self.keeps(Path::new(""), path.strip_prefix(&working).unwrap_or(name))
    }

    /// Whether to keep the file at `path` within `folder`, which the user named.
    pub fn keeps(&self, folder: &Path, path: &Path) -> bool {
        // The file comes first, and then each folder above it.
        let verdicts = |patterns| {
            let parts = path.ancestors().take_while(|part| part.file_name().is_some());
            parts.enumerate().filter_map(move |(up, part)| matches(patterns, folder, part, up > 0))
        };
        self.include.as_ref().is_none_or(|include| verdicts(include).next() == Some(true))
            && self.exclude.as_ref().is_none_or(|exclude| !verdicts(exclude).any(|found| found))
    }

    /// Whether nothing is kept below the subfolder at `path` within `folder`.
    pub(crate) fn prunes(&self, folder: &Path, path: &Path) -> bool {
        self.exclude.as_ref().and_then(|exclude| matches(exclude, folder, path, true)) == Some(true)
    }
}

/// A pattern with a slash may start from the named folder, or from the working directory.
fn matches(patterns: &Gitignore, folder: &Path, path: &Path, is_dir: bool) -> Option<bool> {
    verdict(patterns, path, is_dir).or_else(|| {
        let folder = normalized(folder);
        let is_below = folder.components().all(|part| matches!(part, Component::Normal(_)));
        verdict(patterns, &is_below.then(|| folder.join(path))?, is_dir)
    })
}

/// The path with its `.` and `..` worked out, without following links.
pub(crate) fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => _ = result.pop(),
            part => result.push(part),
        }
    }
    result
}

/// True if the last pattern that matches is a plain one, and false if it starts with `!`.
pub(crate) fn verdict(patterns: &Gitignore, path: &Path, is_dir: bool) -> Option<bool> {
    match patterns.matched(path, is_dir) {
        Match::None => None,
        found => Some(found.is_ignore()),
    }
}

/// A builder for patterns that are matched against relative paths.
pub(crate) fn builder() -> GitignoreBuilder {
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    builder
}

fn compile(patterns: &[String]) -> Result<Option<Gitignore>> {
    if patterns.is_empty() {
        return Ok(None);
    }
    let bad = |cause: String| {
        Error::Argument(format!(
            "{cause}; write a pattern as in .gitignore, such as '*.lock' or 'docs/', with a \
             backslash before a [, {{ or # that is part of a name"
        ))
    };
    let mut builder = builder();
    for pattern in patterns {
        let mut parts = pattern.split('/');
        if pattern.trim().is_empty()
            || pattern.starts_with('#')
            || parts.any(|part| part == "." || part == "..")
        {
            return Err(bad(format!("the pattern '{pattern}' can match nothing")));
        }
        builder.add_line(None, pattern).map_err(|error| bad(error.to_string()))?;
    }
    builder.build().map(Some).map_err(|error| bad(error.to_string()))
}
