//! Collects the parts of files that an agent loads. It never opens a pipe or a device, and reads
//! only the start of a huge file.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, fs};

use omnitok::{Error, Result};
use serde_json::Value;

use super::Problem;
use super::front_matter::FrontMatter;
use crate::filter::Filter;
use crate::read::{Input, ReadOptions, Reader};
use crate::walk::{top_of, walk};

/// Claude Code skips a larger file, and no model's context window holds one.
pub const MAX_FILE_BYTES: usize = 4 << 20;
/// The most folders that are searched for skills or rules below one folder, as in Codex.
const MAX_FOLDERS: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    Always,
    OnDemand,
}

/// A text that an agent loads, and the file that it comes from.
#[derive(Clone)]
pub struct Part {
    pub path: PathBuf,
    pub text: Rc<str>,
    pub when: When,
    pub note: String,
    /// How many times the agent includes it.
    pub times: usize,
    pub is_guessed: bool,
    pub is_skill_listing: bool,
}

impl Part {
    /// Returns another part of the same file.
    pub fn with(&self, text: &str, note: &str) -> Self {
        Self { text: text.into(), note: note.into(), ..self.clone() }
    }
}

pub struct Loader<'a> {
    /// The real path of the folder that the agent starts in.
    pub folder: &'a Path,
    /// The folders below it that git does not ignore.
    pub subfolders: &'a [PathBuf],
    pub home: PathBuf,
    /// The files and folders that do not show that a project uses this agent: the user's own, and
    /// those that other agents read too.
    pub not_the_projects: Vec<PathBuf>,
    /// The model that the agent's settings name.
    pub model: Option<String>,
    pub parts: Vec<Part>,
    pub problems: Vec<Problem>,
    seen: HashSet<PathBuf>,
    /// The files that are not counted, so that none is tried again for each import of it.
    failed: HashSet<PathBuf>,
}

impl<'a> Loader<'a> {
    pub fn new(folder: &'a Path, subfolders: &'a [PathBuf]) -> Self {
        Self {
            folder,
            subfolders,
            home: real(&env::home_dir().unwrap_or_default()),
            not_the_projects: Vec::new(),
            model: None,
            parts: Vec::new(),
            problems: Vec::new(),
            seen: HashSet::new(),
            failed: HashSet::new(),
        }
    }

    /// Returns the starting folder and those above it, up to the top of its repository if any.
    pub fn project_folders(&self) -> Vec<&'a Path> {
        let top = top_of(self.folder).unwrap_or(self.folder);
        self.folder.ancestors().take_while(|folder| folder.starts_with(top)).collect()
    }

    pub fn has_project_files(&self) -> bool {
        let is_own = |path: &Path| self.not_the_projects.iter().any(|own| path.starts_with(own));
        let is_uncounted = |problem: &Problem| problem.is_uncounted && !is_own(&problem.path);
        let is_the_projects = |part: &Part| !is_own(&part.path) && !part.note.starts_with(IMPORTED);
        self.parts.iter().any(is_the_projects) || self.problems.iter().any(is_uncounted)
    }

    /// Whether this is the first time that a file comes up, by this path or through a link.
    pub fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(real(path))
    }

    /// Reads a whole file. Returns `None` if there is none, or after noting why it cannot be read.
    pub fn read(&mut self, path: &Path, when: When) -> Result<Option<Part>> {
        let part = self.read_start(path, when, MAX_FILE_BYTES + 1)?;
        if part.as_ref().is_some_and(|part| part.text.len() > MAX_FILE_BYTES) {
            self.fail(path, when, "it is larger than 4 MiB");
            return Ok(None);
        }
        Ok(part)
    }

    /// Reads a file until its text has `min_bytes` or more.
    pub fn read_start(
        &mut self,
        path: &Path,
        when: When,
        min_bytes: usize,
    ) -> Result<Option<Part>> {
        let is_absent = !has_folder(path) || path.try_exists().is_ok_and(|exists| !exists);
        if is_absent || path.is_dir() || self.failed.contains(path) {
            return Ok(None);
        }
        match read_text(path, min_bytes) {
            Ok((text, is_guessed)) => Ok(Some(Part {
                path: path.to_owned(),
                text: text.into(),
                when,
                note: String::new(),
                times: 1,
                is_guessed,
                is_skill_listing: false,
            })),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(error) => {
                self.fail(path, when, error.to_string().split(';').next().unwrap_or_default());
                Ok(None)
            }
        }
    }

    /// Reads files of settings, in JSON or TOML. The later ones take precedence.
    pub fn settings(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Result<Settings> {
        let mut layers = Vec::new();
        for path in paths {
            let Some(Part { text, .. }) = self.read(&path, When::Always)? else { continue };
            let is_setting = |line: &&str| !line.trim_start().starts_with("//");
            let value = match path.extension().is_some_and(|extension| extension == "toml") {
                true => toml::from_str(&text).ok(),
                false => {
                    serde_json::from_str(&text.lines().filter(is_setting).collect::<String>()).ok()
                }
            };
            if value.is_none() && !text.trim().is_empty() {
                self.notice(
                    &path,
                    1,
                    "its syntax is not valid, so its settings are left out".into(),
                );
            }
            layers.extend(value);
        }
        Ok(Settings(layers))
    }

    /// Adds a skill or a subagent. Its `listing`, if it has one, is always loaded, and its body
    /// only on demand.
    pub fn add_listed(&mut self, file: &Part, kind: &str, listing: Option<String>) {
        if let Some(listing) = listing {
            let listing = file.with(&listing, &format!("{kind}: name and description"));
            self.parts.push(Part { is_skill_listing: kind != "subagent", ..listing });
        }
        let body = file.with(FrontMatter::split(&file.text).1, &format!("{kind}: body"));
        self.parts.push(Part { when: When::OnDemand, ..body });
    }

    /// Adds the subagents that some folders define. The first one of a name wins.
    pub fn add_subagents(&mut self, folders: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let mut names = HashSet::new();
        for path in folders.into_iter().flat_map(|folder| markdown_files(&folder, usize::MAX)) {
            let Some(file) = self.read(&path, When::Always)? else { continue };
            let fields = FrontMatter::parse(&file.text);
            if let (Some(name), Some(description)) = (fields.get("name"), fields.get("description"))
                && names.insert(name.to_owned())
            {
                self.add_listed(&file, "subagent", Some(format!("{name}: {description}")));
            }
        }
        Ok(())
    }

    /// Notes something that does not make the count wrong.
    pub fn notice(&mut self, path: &Path, line: usize, message: String) {
        self.add_problem(Problem { path: path.into(), line, message, is_uncounted: false });
    }

    /// Notes that a file which the agent may load is not in the count.
    pub fn fail(&mut self, path: &Path, when: When, cause: &str) {
        self.failed.insert(path.into());
        let (message, is_uncounted) = (format!("not counted: {cause}"), when == When::Always);
        self.add_problem(Problem { path: path.into(), line: 1, message, is_uncounted });
    }

    fn add_problem(&mut self, problem: Problem) {
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    /// Returns the note for a file that `importer` imports.
    pub fn imported_by(&self, importer: &Path) -> String {
        let name = Path::new(importer.file_name().unwrap_or_default());
        format!("{IMPORTED} {}", importer.strip_prefix(self.folder).unwrap_or(name).display())
    }
}

const IMPORTED: &str = "imported by";

/// An agent's layers of settings. A key is a JSON pointer, such as `/model/name`.
pub struct Settings(Vec<Value>);

impl Settings {
    /// Returns the value in the layer that takes precedence.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().rev().find_map(|layer| layer.pointer(key))
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// Returns a list of strings, or one string as a list.
    pub fn texts(&self, key: &str) -> Option<Vec<&str>> {
        Some(items(self.get(key)?).iter().filter_map(Value::as_str).collect())
    }

    /// Returns the items of a list that the layers add to.
    pub fn merged<'s>(&'s self, key: &'s str) -> impl Iterator<Item = &'s Value> {
        self.0.iter().filter_map(move |layer| layer.pointer(key)).flat_map(items)
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn has_folder(path: &Path) -> bool {
    path.parent().is_some_and(Path::is_dir)
}

fn read_text(path: &Path, min_bytes: usize) -> Result<(String, bool)> {
    let options = ReadOptions { max_bytes: Some(u64::MAX), ..ReadOptions::default() };
    let reader = Reader::open(&Input { path: path.to_owned(), is_named: true }, &options)?;
    let (mut reader, mut text) = (reader.expect("a named file is never skipped"), String::new());
    while text.len() < min_bytes
        && let Some(part) = reader.next_part()?
    {
        text += &part;
    }
    Ok((text, reader.is_guessed()))
}

/// Returns the folders below `folder` that hold a file which git does not ignore.
pub fn subfolders(folder: &Path) -> Result<Vec<PathBuf>> {
    let found = walk(folder, &Filter::default(), true)?;
    let folders = found.files.iter().chain(&found.links).flat_map(|path| path.ancestors().skip(1));
    let folders: BTreeSet<_> = folders.filter(|path| path.file_name().is_some()).collect();
    Ok(folders.into_iter().map(|path| folder.join(path)).collect())
}

/// Returns the Markdown files at most `max_depth` folders below a folder, in order. It follows
/// links and reads what git ignores, as the agents do.
pub fn markdown_files(folder: &Path, max_depth: usize) -> Vec<PathBuf> {
    let (mut files, mut visited) = (Vec::new(), HashSet::new());
    let mut pending = VecDeque::from([(folder.to_owned(), 0)]);
    while let Some((folder, depth)) = pending.pop_front() {
        if visited.len() == MAX_FOLDERS || !visited.insert(real(&folder)) {
            continue;
        }
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if !path.is_dir() {
                files.extend(path.extension().is_some_and(|end| end == "md").then_some(path));
            } else if depth < max_depth {
                pending.push_back((path, depth + 1));
            }
        }
    }
    files.sort();
    files
}

/// Returns each `SKILL.md` at most `max_depth` folders below a folder, unless it is hidden.
pub fn skill_files(folder: &Path, max_depth: usize) -> Vec<PathBuf> {
    let mut files = markdown_files(folder, max_depth);
    let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
    files.retain(|path| {
        path.ends_with("SKILL.md") && !path.iter().skip(folder.iter().count()).any(is_hidden)
    });
    files
}

/// Returns the name of the folder that holds a skill.
pub fn folder_name(skill: &Path) -> String {
    skill.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into()
}

/// Returns the value of an environment variable, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Resolves the links in a path, if it exists.
pub fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// Returns the longest start of a text that has at most `max_bytes` bytes.
pub fn start_of(text: &str, max_bytes: usize) -> &str {
    let end = (0..=max_bytes.min(text.len())).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}
