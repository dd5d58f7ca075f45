//! Gemini CLI's rules, from its source of August 2026.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use omnitok::Result;

use super::Profile;
use super::front_matter::FrontMatter;
use super::imports::{self, Import, MAX_IMPORTS};
use super::loader::{Loader, Settings, When, real, skill_files, variable};
use crate::filter::normalized;
use crate::walk::top_of;

pub const PROFILE: Profile = Profile {
    name: "gemini",
    title: "Gemini CLI",
    default_model: "gemini-2.5-pro",
    listing_percent: None,
    load,
};

const MAX_IMPORT_DEPTH: usize = 5;

fn load(loader: &mut Loader) -> Result<()> {
    let home = variable("GEMINI_CLI_HOME").map_or(loader.home.clone(), |dir| real(dir.as_ref()));
    let (own, project) = (home.join(".gemini"), loader.folder.join(".gemini"));
    let settings = loader.settings([&own, &project].map(|folder| folder.join("settings.json")))?;
    loader.not_the_projects = vec![own.clone(), home.join(".agents")];
    if !own.exists() && !project.exists() {
        loader.not_the_projects.push(loader.folder.join(".agents"));
    }
    loader.model = variable("GEMINI_MODEL").or(settings.text("/model/name").map(Into::into));

    let mut names = settings.texts("/context/fileName").unwrap_or_default();
    names.push("GEMINI.md");
    let above = loader.project_folders().into_iter().rev();
    let always = [own.as_path()].into_iter().chain(above).map(|folder| (folder, When::Always));
    let on_demand = loader.subfolders.iter().map(|folder| (folder.as_path(), When::OnDemand));
    let is_flat = settings.text("/context/importFormat") == Some("flat");
    let mut import_count = 0;
    for (folder, when) in always.chain(on_demand) {
        for path in names.iter().map(|name| folder.join(name)) {
            if path.exists() && loader.is_new(&path) {
                let (root, files) = (real(top_of(folder).unwrap_or(folder)), HashMap::new());
                let import_count = &mut import_count;
                let mut context = Context { loader, when, root, is_flat, files, import_count };
                let note = if when == When::Always { "" } else { "for its folder" };
                context.add(&path, note.into(), &mut Vec::new())?;
            }
        }
    }
    add_skills(loader, &home, &settings)?;
    loader.add_subagents([project.join("agents"), own.join("agents")])
}

/// Loads one context file and its imports. Each import is pasted in where it stands, so a file
/// that is imported twice is loaded twice, unless the format is flat.
struct Context<'l, 'a> {
    loader: &'l mut Loader<'a>,
    when: When,
    /// No import may lead out of this folder.
    root: PathBuf,
    is_flat: bool,
    /// The position among the parts, and the imports, of each file that has been read.
    files: HashMap<PathBuf, (usize, Rc<[Import]>)>,
    import_count: &'l mut usize,
}

impl Context<'_, '_> {
    /// `chain` holds the imports that led to this file.
    fn add(&mut self, path: &Path, note: String, chain: &mut Vec<PathBuf>) -> Result<()> {
        if let Some(&(position, _)) = self.files.get(path) {
            if self.is_flat {
                return Ok(());
            }
            self.loader.parts[position].times += 1;
        } else {
            let Some(file) = self.loader.read(path, self.when)? else { return Ok(()) };
            let imports = imports::outside_backticks(&file.text).into();
            self.files.insert(path.to_owned(), (self.loader.parts.len(), imports));
            self.loader.parts.push(file.with(&file.text, &note));
        }
        for import in &*Rc::clone(&self.files[path].1) {
            let target = normalized(&path.with_file_name("").join(&import.path));
            *self.import_count += 1;
            let cause = if *self.import_count > MAX_IMPORTS {
                self.loader.fail(path, self.when, "there are too many imports to follow");
                break;
            } else if !target.exists() {
                "is missing"
            } else if !real(&target).starts_with(&self.root) {
                "is outside the project, and is not followed"
            } else if target.is_dir() {
                "is a folder, which is not loaded"
            } else if chain.contains(&target) {
                continue;
            } else if chain.len() >= if self.is_flat { 100 } else { MAX_IMPORT_DEPTH } {
                "is too many imports deep, and is not followed"
            } else {
                chain.push(target.clone());
                self.add(&target, self.loader.imported_by(path), chain)?;
                chain.pop();
                continue;
            };
            import.refuse(self.loader, path, cause);
        }
        Ok(())
    }
}

/// Adds the project's skills and the user's own. The first one of a name wins.
fn add_skills(loader: &mut Loader, home: &Path, settings: &Settings) -> Result<()> {
    if settings.get("/skills/enabled").is_some_and(|enabled| *enabled == false) {
        return Ok(());
    }
    let disabled = settings.merged("/skills/disabled").filter_map(|name| name.as_str());
    let mut names: HashSet<String> = disabled.map(Into::into).collect();
    let folders = [loader.folder, home].map(|f| [f.join(".agents"), f.join(".gemini")]).concat();
    for path in folders.iter().flat_map(|folder| skill_files(&folder.join("skills"), 1)) {
        let Some(file) = loader.read(&path, When::Always)? else { continue };
        let fields = FrontMatter::parse(&file.text);
        if let (Some(name), Some(description)) = (fields.get("name"), fields.get("description"))
            && names.insert(name.into())
        {
            loader.add_listed(&file, "skill", Some(format!("{name}: {description}")));
        }
    }
    Ok(())
}
