//! Claude Code's rules, from its documents and from the requests that version 2.1.358 sends.

use std::collections::HashSet;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use omnitok::Result;

use super::Profile;
use super::front_matter::FrontMatter;
use super::imports::{self, MAX_IMPORTS};
use super::loader::{
    Loader, MAX_FILE_BYTES, Part, Settings, When, folder_name, markdown_files, real, skill_files,
    start_of, variable,
};
use crate::filter::{normalized, verdict};
use crate::ignore_files::common_git_dir;
use crate::walk::top_of;

pub const PROFILE: Profile = Profile {
    name: "claude",
    title: "Claude Code",
    default_model: "claude-opus-5",
    listing_percent: Some(1),
    load,
};

/// Where an organization puts the files that apply to all its users.
const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode"
} else {
    "/etc/claude-code"
};
const MAX_IMPORT_DEPTH: usize = 4;
/// Claude Code imports most kinds of text and code, but not these.
const NEVER_IMPORTED: &str = "example gif ipynb jpeg jpg jsonc jsonl markdown mdc mdx nix pdf png prisma svg tf tmpl tsv vim webp zig zip";
const MAX_DESCRIPTION_CHARS: usize = 1536;
const MEMORY_LINES: usize = 200;
const MEMORY_BYTES: usize = 25_000;

fn load(loader: &mut Loader) -> Result<()> {
    let own =
        variable("CLAUDE_CONFIG_DIR").map_or(loader.home.join(".claude"), |d| real(d.as_ref()));
    let managed = PathBuf::from(MANAGED);
    let projects: Vec<_> = loader.project_folders().iter().map(|f| f.join(".claude")).collect();
    let mut layers = vec![own.join("settings.json")];
    for project in projects.iter().rev() {
        layers.extend(["settings.json", "settings.local.json"].map(|name| project.join(name)));
    }
    layers.push(managed.join("managed-settings.json"));
    let settings = loader.settings(layers)?;
    loader.not_the_projects = vec![own.clone(), managed.clone()];
    loader.model = variable("ANTHROPIC_MODEL").or(settings.text("/model").map(Into::into));
    loader.model = loader.model.take().map(|name| match &*name {
        "sonnet" => "claude-sonnet-5".into(),
        "haiku" => "claude-haiku-4-5".into(),
        _ => name,
    });

    add_memory(loader, &own, &settings)?;
    add_auto_memory(loader, &own, &settings)?;
    let managed = [managed.join(".claude")];
    add_skills(loader, &[&managed[..], std::slice::from_ref(&own), &projects].concat(), &settings)?;
    loader
        .add_subagents([&managed[..], &projects, &[own]].concat().iter().map(|f| f.join("agents")))
}

/// Adds the instruction files and the rules, from the widest scope to the narrowest.
fn add_memory(loader: &mut Loader, own: &Path, settings: &Settings) -> Result<()> {
    let above: Vec<_> = loader.folder.ancestors().collect();
    let has_claude_md = |folder: &Path| {
        let paths =
            ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"].map(|name| folder.join(name));
        paths.iter().any(|path| path.is_file() && *path != own.join("CLAUDE.md"))
    };
    // By default, `AGENTS.md` stands in where there is no `CLAUDE.md`.
    let mode = ["cc-plugin-agents-md", "agents-md"].iter().find_map(|plugin| {
        settings.text(&format!("/pluginConfigs/{plugin}@builtin/options/instructionFiles"))
    });
    let project_has_claude_md = above.iter().any(|folder| has_claude_md(folder));
    let reads_agents_md = |folder: &Path| match mode {
        Some("claude-md") => false,
        Some("claude-md-and-agents-md") => true,
        _ => !project_has_claude_md && !has_claude_md(folder),
    };
    if !own.exists() && !above.iter().any(|folder| folder.join(".claude").exists()) {
        let folders = above.iter().copied().chain(loader.subfolders.iter().map(PathBuf::as_path));
        loader.not_the_projects.extend(folders.map(|folder| folder.join("AGENTS.md")));
    }

    let excluded = excluded(settings);
    let mut memory = Memory { loader, excluded, for_some_paths: Vec::new(), import_count: 0 };
    for folder in [Path::new(MANAGED), own] {
        memory.add(&folder.join("CLAUDE.md"), When::Always, "", 0)?;
        memory.add_rules(&folder.join("rules"), When::Always)?;
    }
    for folder in above.iter().rev() {
        memory.add_folder(folder, When::Always, reads_agents_md(folder))?;
    }
    // These come last, since a file that is also imported at the start is always loaded.
    for rule in std::mem::take(&mut memory.for_some_paths) {
        memory.add(&rule, When::OnDemand, "rule for some paths", 0)?;
    }
    for folder in memory.loader.subfolders {
        memory.add_folder(folder, When::OnDemand, reads_agents_md(folder))?;
    }
    Ok(())
}

/// Loads `CLAUDE.md` files and rules, with their imports. Each file is loaded once.
struct Memory<'l, 'a> {
    loader: &'l mut Loader<'a>,
    excluded: Gitignore,
    for_some_paths: Vec<PathBuf>,
    import_count: usize,
}

impl Memory<'_, '_> {
    fn add_folder(&mut self, folder: &Path, when: When, reads_agents_md: bool) -> Result<()> {
        let note = if when == When::Always { "" } else { "for its folder" };
        for name in ["CLAUDE.md"].into_iter().chain(reads_agents_md.then_some("AGENTS.md")) {
            self.add(&folder.join(name), when, note, 0)?;
            self.add(&folder.join(".claude").join(name), when, note, 0)?;
        }
        self.add_rules(&folder.join(".claude").join("rules"), when)?;
        self.add(&folder.join("CLAUDE.local.md"), when, note, 0)
    }

    fn add_rules(&mut self, folder: &Path, when: When) -> Result<()> {
        for path in markdown_files(folder, usize::MAX) {
            let start = self.loader.read_start(&path, when, 1)?;
            let fields = start.map(|start| FrontMatter::parse(&start.text)).unwrap_or_default();
            let has_paths = fields.get("paths").is_some_and(|paths| paths != "**");
            match has_paths && when == When::Always {
                true => self.for_some_paths.push(path),
                false => self.add(&path, when, "rule", 0)?,
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, when: When, note: &str, depth: usize) -> Result<()> {
        let is_excluded = verdict(&self.excluded, path, false) == Some(true);
        if is_excluded && !path.starts_with(MANAGED) || !self.loader.is_new(path) {
            return Ok(());
        }
        if path.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES as u64) {
            self.loader.notice(path, 1, "Claude Code skips it, since it is over 4 MiB".into());
            return Ok(());
        }
        let Some(file) = self.loader.read(path, when)? else { return Ok(()) };
        let body = FrontMatter::split(&file.text).1;
        self.loader.parts.push(file.with(&imports::without_comments(body), note));
        let lines_above = file.text[..file.text.len() - body.len()].matches('\n').count();
        for mut import in imports::in_markdown(body) {
            import.line += lines_above;
            let resolve = |written: &str| match written.strip_prefix("~/") {
                Some(rest) => normalized(&self.loader.home.join(rest)),
                None => normalized(&real(path).with_file_name("").join(written)),
            };
            // An import may end a sentence.
            let bare = import.path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', ']']);
            if !resolve(&import.path).exists() {
                import.path.truncate(bare.len());
            }
            let target = resolve(&import.path);
            let extension = target.extension().unwrap_or_default();
            self.import_count += 1;
            if self.import_count > MAX_IMPORTS {
                self.loader.fail(path, when, "there are too many imports to follow");
                break;
            } else if !target.exists() {
                import.refuse(self.loader, path, "is missing");
            } else if target.is_dir() {
                import.refuse(self.loader, path, "is a folder, which is not loaded");
            } else if NEVER_IMPORTED.split(' ').any(|never| extension == never) {
                import.refuse(self.loader, path, "is a kind of file that Claude Code leaves out");
            } else if depth < MAX_IMPORT_DEPTH {
                self.add(&target, when, &self.loader.imported_by(path), depth + 1)?;
            } else {
                import.refuse(self.loader, path, "is over four imports deep, and is not followed");
            }
        }
        Ok(())
    }
}

/// The patterns of `claudeMdExcludes`, which match absolute paths.
fn excluded(settings: &Settings) -> Gitignore {
    let mut builder = GitignoreBuilder::new("/");
    let patterns = settings.merged("/claudeMdExcludes").filter_map(|pattern| pattern.as_str());
    for pattern in patterns.filter(|pattern| pattern.contains('/')) {
        builder.add_line(None, pattern).ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// Adds the index of the notes that Claude keeps for itself, one for each repository.
fn add_auto_memory(loader: &mut Loader, own: &Path, settings: &Settings) -> Result<()> {
    if variable("CLAUDE_CODE_DISABLE_AUTO_MEMORY").is_some_and(|value| value == "1")
        || settings.get("/autoMemoryEnabled").is_some_and(|enabled| *enabled == false)
    {
        return Ok(());
    }
    let git_dir = top_of(loader.folder).map(|top| real(&common_git_dir(top)));
    let project = git_dir.as_deref().and_then(Path::parent).unwrap_or(loader.folder);
    let name = project.to_string_lossy().replace(|char: char| !char.is_ascii_alphanumeric(), "-");
    let folder = match settings.text("/autoMemoryDirectory") {
        Some(folder) => loader.home.join(folder.strip_prefix("~/").unwrap_or(folder)),
        None => own.join("projects").join(name).join("memory"),
    };
    if let Some(file) = loader.read_start(&folder.join("MEMORY.md"), When::Always, MEMORY_BYTES)? {
        let lines = start_of(&file.text, MEMORY_BYTES).split_inclusive('\n').take(MEMORY_LINES);
        loader.parts.push(file.with(&lines.collect::<String>(), "auto memory"));
    }
    Ok(())
}

/// Adds the skills and commands of some `.claude` folders. The first one of a name wins.
fn add_skills(loader: &mut Loader, folders: &[PathBuf], settings: &Settings) -> Result<()> {
    let skills = |folder: &Path| skill_files(&folder.join("skills"), 1);
    let mut found = Vec::new();
    for path in folders.iter().flat_map(|folder| skills(folder)) {
        found.push((folder_name(&path), "skill", path));
    }
    for commands in folders.iter().map(|folder| folder.join("commands")) {
        for path in markdown_files(&commands, usize::MAX) {
            let name = path.strip_prefix(&commands).unwrap_or(&path).with_extension("");
            found.push((name.to_string_lossy().replace(MAIN_SEPARATOR, ":"), "command", path));
        }
    }
    let mut names = HashSet::new();
    for (name, kind, path) in found {
        if names.insert(name.clone())
            && let Some(file) = loader.read(&path, When::Always)?
        {
            match settings.text(&format!("/skillOverrides/{name}")) {
                Some("off") => {}
                Some("user-invocable-only") => loader.add_listed(&file, kind, None),
                Some("name-only") => loader.add_listed(&file, kind, Some(name)),
                _ => loader.add_listed(&file, kind, listing(&name, &file)),
            }
        }
    }
    for path in loader.subfolders.iter().flat_map(|folder| skills(&folder.join(".claude"))) {
        if let Some(file) = loader.read(&path, When::OnDemand)? {
            loader.add_listed(&file, "skill", None);
        }
    }
    Ok(())
}

/// Returns what Claude is told of a skill at the start, if anything.
fn listing(name: &str, file: &Part) -> Option<String> {
    let fields = FrontMatter::parse(&file.text);
    if fields.get("disable-model-invocation") == Some("true") || fields.get("paths").is_some() {
        return None;
    }
    let first_paragraph = FrontMatter::split(&file.text).1.trim_start().split("\n\n").next();
    let texts = [fields.get("description").or(first_paragraph), fields.get("when_to_use")];
    let description = texts.into_iter().flatten().collect::<Vec<_>>().join(" - ");
    let description: String = description.chars().take(MAX_DESCRIPTION_CHARS).collect();
    Some(format!("{name}: {description}"))
}
