//! What coding agents load from a folder, and how many tokens that is.
//!
//! Each agent's rules have a file of their own, which tells a [`Loader`] what to read. No report
//! holds any of the text that was read, apart from the path in an import that failed.

mod claude;
mod codex;
mod front_matter;
mod gemini;
mod imports;
mod loader;

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use omnitok::{CATALOG, Error, LoadOptions, Result, Tokenizer, from_pretrained};

use crate::count::Model;
use loader::{Loader, When};

/// A coding agent whose rules are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    /// Anthropic's Claude Code.
    Claude,
    /// OpenAI's Codex.
    Codex,
    /// Google's Gemini CLI.
    Gemini,
}

/// What differs between the agents.
struct Profile {
    name: &'static str,
    title: &'static str,
    /// The model to count with, unless the agent's settings name another model in the catalog.
    default_model: &'static str,
    /// The share of the context window, in percent, that its list of skills may take.
    listing_percent: Option<u64>,
    load: fn(&mut Loader) -> Result<()>,
}

impl Agent {
    const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// The word that chooses it, such as `claude`.
    pub fn name(self) -> &'static str {
        self.profile().name
    }

    /// The product's name, such as `Claude Code`.
    pub fn title(self) -> &'static str {
        self.profile().title
    }

    fn profile(self) -> &'static Profile {
        match self {
            Self::Claude => &claude::PROFILE,
            Self::Codex => &codex::PROFILE,
            Self::Gemini => &gemini::PROFILE,
        }
    }
}

impl FromStr for Agent {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|agent| agent.name() == name).ok_or_else(|| {
            Error::Argument(format!("no agent is called {name:?}; choose claude, codex or gemini"))
        })
    }
}

/// A model to count with.
pub struct NamedModel<'a> {
    /// Its name, for the report.
    pub name: String,
    /// What counts for it.
    pub model: Model<'a>,
    /// Whether its counts are exact.
    pub exact: bool,
    /// The most tokens that it takes as input.
    pub context_window: Option<u64>,
}

impl<'a> NamedModel<'a> {
    /// Counts with a tokenizer of the core.
    pub fn native(name: String, tokenizer: &'a Tokenizer) -> Self {
        let (model, info) =
            (Model::Native(tokenizer, tokenizer.options(None, false)), tokenizer.info());
        Self { name, model, exact: info.exact, context_window: info.context_window }
    }
}

/// What one agent loads.
pub struct Instructions {
    /// The agent.
    pub agent: Agent,
    /// The name of the model that counted.
    pub model: String,
    /// That model's context window.
    pub context_window: Option<u64>,
    /// Whether the total of `always` is exact.
    pub exact: bool,
    /// What the agent loads at its start, and so sends with every request, in order.
    pub always: Vec<InstructionFile>,
    /// What it loads only when a task calls for it.
    pub on_demand: Vec<InstructionFile>,
    /// What it tries to load and cannot, and what could not be counted.
    pub problems: Vec<Problem>,
}

/// A file, or the part of one that is loaded.
pub struct InstructionFile {
    /// Its absolute path.
    pub path: PathBuf,
    /// The tokens of the part that is loaded.
    pub num_tokens: usize,
    /// Whether that number is exact.
    pub exact: bool,
    /// Which part is loaded, or why, such as `imported by CLAUDE.md`. It may be empty.
    pub note: String,
}

/// Something that the user may want to mend, such as an import that is missing.
#[derive(PartialEq)]
pub struct Problem {
    /// The file to look at.
    pub path: PathBuf,
    /// The line to look at, from 1.
    pub line: usize,
    /// What is wrong.
    pub message: String,
    /// Whether the total may lack something that the agent loads, so that no budget can pass.
    pub is_uncounted: bool,
}

/// Returns the sum of some files' tokens.
pub fn total(files: &[InstructionFile]) -> usize {
    files.iter().map(|file| file.num_tokens).sum()
}

/// Counts what an agent loads when it is started in `folder`.
///
/// With no `agent`, it reports on each one that has files of the project there. With no `model`,
/// each agent's own model counts. It is an error if there is nothing to report.
pub fn count_instructions(
    folder: &Path,
    agent: Option<Agent>,
    model: Option<&NamedModel>,
) -> Result<Vec<Instructions>> {
    let refusal = |cause: &str| Error::Argument(format!("{}: {cause}", folder.display()));
    let real_folder = fs::canonicalize(folder).map_err(|error| refusal(&crate::cause(&error)))?;
    if !real_folder.is_dir() {
        return Err(refusal("it is not a folder; name the folder that the agent starts in"));
    }
    let (subfolders, mut found) = (loader::subfolders(&real_folder)?, Vec::new());
    for agent in Agent::ALL.into_iter().filter(|&each| agent.is_none_or(|agent| agent == each)) {
        let mut loader = Loader::new(&real_folder, &subfolders);
        (agent.profile().load)(&mut loader)?;
        if !loader.parts.is_empty() || !loader.problems.is_empty() {
            found.push((agent, loader));
        }
    }
    if found.iter().any(|(_, loader)| loader.has_project_files()) {
        found.retain(|(_, loader)| loader.has_project_files());
    }
    if found.is_empty() {
        let subject =
            agent.map_or("no agent loads any".into(), |a| format!("{} loads no", a.title()));
        return Err(refusal(&format!("{subject} instructions there; name a project's folder")));
    }
    let count = |(agent, loader)| match model {
        Some(model) => count(agent, loader, model),
        None => count_for_own_model(agent, loader),
    };
    found.into_iter().map(count).collect()
}

fn count_for_own_model(agent: Agent, loader: Loader) -> Result<Instructions> {
    // A project's settings are untrusted, so they may never make us load a file or a URL.
    let is_built_in = |name: &String| CATALOG.find(name).is_some_and(|entry| !entry.is_newer);
    let name = loader.model.clone().filter(is_built_in);
    let name = name.unwrap_or_else(|| agent.profile().default_model.into());
    let tokenizer = from_pretrained(&name, &LoadOptions::default())?;
    count(agent, loader, &NamedModel::native(name, &tokenizer))
}

fn count(agent: Agent, loader: Loader, model: &NamedModel) -> Result<Instructions> {
    let (mut always, mut on_demand, mut problems) = (Vec::new(), Vec::new(), loader.problems);
    let mut exact = model.exact && !problems.iter().any(|problem| problem.is_uncounted);
    let mut room = Option::zip(agent.profile().listing_percent, model.context_window)
        .map(|(percent, window)| (window * percent / 100) as usize);
    for part in loader.parts {
        let num_tokens = model.model.count(&part.text)? * part.times;
        if part.is_skill_listing && room.is_some_and(|room| num_tokens > room) {
            let message = "the list of skills is over its share of the context window from here \
                           on, so the agent shortens descriptions and loads less than is shown";
            let (path, message) = (part.path.clone(), message.into());
            problems.push(Problem { path, line: 1, message, is_uncounted: false });
            (room, exact) = (None, false);
        } else if part.is_skill_listing {
            room = room.map(|room| room - num_tokens);
        }
        let note = match part.times {
            1 => part.note,
            times => format!("{}, loaded {times} times", part.note).trim_start_matches(", ").into(),
        };
        let is_exact = model.exact && !part.is_guessed;
        exact &= is_exact || part.when == When::OnDemand;
        let files = if part.when == When::Always { &mut always } else { &mut on_demand };
        files.push(InstructionFile { path: part.path, num_tokens, exact: is_exact, note });
    }
    let (model, context_window) = (model.name.clone(), model.context_window);
    Ok(Instructions { agent, model, context_window, exact, always, on_demand, problems })
}
