//! Turns the paths that a user names into the files to read.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};

use omnitok::Result;

use crate::filter::Filter;
use crate::read::Input;
use crate::walk::{Found, walk};

/// Chooses among the files in and below some paths.
pub struct Selector {
    /// Applies to named files too.
    pub filter: Filter,
    /// Whether to leave out what git ignores. A path that is named is never ignored.
    pub use_ignore_files: bool,
}

/// What a [`Selector`] chose.
#[derive(Default)]
pub struct Selection {
    /// The files, in the order of the named paths, and by name within a folder.
    pub inputs: Vec<Input>,
    /// The named files that the filter leaves out.
    pub filtered: Vec<PathBuf>,
    /// How many symbolic links in the folders were skipped.
    pub link_count: usize,
    /// Each path whose files are missing from `inputs`, with the cause.
    pub problems: Vec<(PathBuf, String)>,
}

impl Selector {
    /// Lists the files. With `once`, a file that several of the paths lead to is listed once.
    pub fn select(&self, named: &[PathBuf], once: bool) -> Result<Selection> {
        let (mut selection, mut positions) = (Selection::default(), HashMap::new());
        let once = once && named.len() > 1;
        for path in named {
            let input = Input { path: path.clone(), is_named: true };
            let real_path = (once && !input.is_standard_input()).then(|| fs::canonicalize(path));
            let real_path = real_path.and_then(Result::ok).unwrap_or_else(|| path.clone());
            let mut add = |inputs: &mut Vec<Input>, input: Input, inner: &Path| {
                match once.then(|| positions.entry(real_path.join(inner))) {
                    Some(Entry::Occupied(first)) => {
                        let first: &mut Input = &mut inputs[*first.get()];
                        return first.is_named |= input.is_named;
                    }
                    Some(Entry::Vacant(entry)) => _ = entry.insert(inputs.len()),
                    None => {}
                }
                inputs.push(input);
            };
            if input.is_standard_input() || !path.is_dir() {
                if input.is_standard_input() || self.filter.keeps_named(path) {
                    add(&mut selection.inputs, input, Path::new(""));
                } else {
                    selection.filtered.push(input.path);
                }
                continue;
            }
            let found = self.walk(path)?;
            for inner in &found.files {
                let input = Input { path: shown(path, inner), is_named: false };
                add(&mut selection.inputs, input, inner);
            }
            selection.link_count += found.links.len();
            let problems = found.unreadable.into_iter();
            selection.problems.extend(problems.map(|(inner, cause)| (shown(path, &inner), cause)));
        }
        Ok(selection)
    }

    /// Walks a folder. It is a problem if the folder has files and git ignores them all.
    fn walk(&self, folder: &Path) -> Result<Found> {
        let mut found = walk(folder, &self.filter, self.use_ignore_files)?;
        let is_empty = found.files.is_empty() && found.unreadable.is_empty() && !found.is_filtered;
        if is_empty && self.use_ignore_files && !walk(folder, &self.filter, false)?.files.is_empty()
        {
            let cause = "git ignores every file in it; name the files, or pass --no-ignore";
            found.unreadable.push((PathBuf::new(), cause.into()));
        }
        Ok(found)
    }
}

/// Joins the paths with no `./` before them, unless the result would then mean standard input.
fn shown(folder: &Path, inner: &Path) -> PathBuf {
    if inner.as_os_str().is_empty() {
        return folder.to_owned();
    }
    let path = folder.join(inner);
    match path.strip_prefix(".") {
        Ok(rest) if rest.as_os_str() != "-" => rest.to_owned(),
        _ => path,
    }
}
