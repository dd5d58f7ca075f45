//! Codex's rules, from its `agents_md.rs` and its documents on skills.

use std::path::{Path, PathBuf};

use omnitok::Result;

use super::Profile;
use super::front_matter::FrontMatter;
use super::loader::{
    Loader, MAX_FILE_BYTES, Settings, When, folder_name, real, skill_files, start_of, variable,
};

pub const PROFILE: Profile = Profile {
    name: "codex",
    title: "Codex",
    default_model: "gpt-5.3-codex",
    listing_percent: Some(2),
    load,
};

const NAMES: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
/// The default of `project_doc_max_bytes`, which the project's files share.
const PROJECT_BYTES: u64 = 32 << 10;
const MAX_SKILL_DEPTH: usize = 6;

fn load(loader: &mut Loader) -> Result<()> {
    let own = variable("CODEX_HOME").map_or(loader.home.join(".codex"), |dir| real(dir.as_ref()));
    let (shared, managed) = (loader.home.join(".agents"), PathBuf::from("/etc/codex"));
    let own_layers = [&managed, &own].map(|folder| folder.join("config.toml"));
    let folders = folders_from_root(loader.folder, &loader.settings(own_layers.clone())?);
    let project_layers = folders.iter().map(|folder| folder.join(".codex").join("config.toml"));
    let settings = loader.settings(own_layers.into_iter().chain(project_layers))?;
    loader.model = settings.text("/model").map(Into::into);

    for name in NAMES {
        let file = loader.read(&own.join(name), When::Always)?;
        if let Some(file) = file.filter(|file| !file.text.trim().is_empty()) {
            loader.parts.push(file);
            break;
        }
    }
    add_project_files(loader, &folders, &settings)?;

    let projects = folders.iter().flat_map(|folder| [".agents", ".codex"].map(|d| folder.join(d)));
    loader.not_the_projects = vec![own, shared, managed];
    for folder in projects.chain(loader.not_the_projects.clone()) {
        for path in skill_files(&folder.join("skills"), MAX_SKILL_DEPTH) {
            add_skill(loader, &path, &settings)?;
        }
    }
    Ok(())
}

/// Returns the folders from the project's root down to the starting folder.
fn folders_from_root<'a>(start: &'a Path, settings: &Settings) -> Vec<&'a Path> {
    let markers = settings.texts("/project_root_markers").unwrap_or(vec![".git"]);
    let is_root = |folder: &Path| markers.iter().any(|marker| folder.join(marker).exists());
    let mut folders: Vec<_> = start.ancestors().collect();
    folders.truncate(start.ancestors().position(is_root).unwrap_or(0) + 1);
    folders.reverse();
    folders
}

/// Adds one file from each folder, until their limit in bytes is used up.
fn add_project_files(loader: &mut Loader, folders: &[&Path], settings: &Settings) -> Result<()> {
    let names =
        [&NAMES[..], &settings.texts("/project_doc_fallback_filenames").unwrap_or_default()];
    let limit = settings.get("/project_doc_max_bytes").and_then(|limit| limit.as_u64());
    let limit = limit.unwrap_or(PROJECT_BYTES);
    let mut room = usize::try_from(limit).unwrap_or(usize::MAX);
    for folder in folders {
        let mut paths = names.concat().into_iter().map(|name| folder.join(name));
        let Some(path) = paths.find(|path| path.is_file()) else { continue };
        let file = match room < MAX_FILE_BYTES {
            true => loader.read_start(&path, When::Always, room + 1)?,
            false => loader.read(&path, When::Always)?,
        };
        let Some(file) = file.filter(|file| !file.text.trim().is_empty()) else { continue };
        let (text, is_cut) = (start_of(&file.text, room), file.text.len() > room);
        if is_cut {
            let message = format!("Codex stops here, at its project_doc_max_bytes of {limit}");
            loader.notice(&path, text.matches('\n').count() + 1, message);
        }
        loader.parts.push(file.with(text, if is_cut { "cut short" } else { "" }));
        room = room.saturating_sub(file.text.len());
    }
    Ok(())
}

fn add_skill(loader: &mut Loader, path: &Path, settings: &Settings) -> Result<()> {
    let names_it = |named: &str| real(path).starts_with(real(named.as_ref()));
    let is_disabled = settings
        .merged("/skills/config")
        .any(|skill| skill["enabled"] == false && skill["path"].as_str().is_some_and(names_it));
    if is_disabled || !loader.is_new(path) {
        return Ok(());
    }
    let Some(file) = loader.read(path, When::Always)? else { return Ok(()) };
    let fields = FrontMatter::parse(&file.text);
    let Some(description) = fields.get("description") else {
        loader.notice(path, 1, "Codex skips it, since it has no description".into());
        return Ok(());
    };
    let options =
        loader.read(&path.with_file_name("agents").join("openai.yaml"), When::OnDemand)?;
    let options = options.and_then(|file| FrontMatter::from_yaml(&file.text)).unwrap_or_default();
    let is_listed = options.get("policy.allow_implicit_invocation") != Some("false");
    let name = fields.get("name").map_or_else(|| folder_name(path), Into::into);
    loader.add_listed(&file, "skill", is_listed.then(|| format!("{name}: {description}")));
    Ok(())
}
