//! The models that are known by name, from the catalog that the Python package also carries.

use std::collections::BTreeMap;
use std::ops::Deref;

use once_cell::race::OnceBox;
use serde::Deserialize;

/// The catalog. Its file explains each field.
pub static CATALOG: Embedded = Embedded(OnceBox::new());

/// Parsed on first use. A `LazyLock` would hang a child that is forked meanwhile.
pub struct Embedded(OnceBox<Catalog>);

impl Deref for Embedded {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        let source = include_str!("../../../python/omnitok/catalog.toml");
        self.0.get_or_init(|| toml::from_str(source).expect("the embedded catalog is valid"))
    }
}

/// Model names, their vocabularies and context windows, and the names of a model's files.
#[derive(Deserialize)]
pub struct Catalog {
    /// The names of a model's files.
    pub files: FileNames,
    providers: Vec<String>,
    estimates: Estimates,
    context_windows: BTreeMap<String, Vec<String>>,
    /// The SHA-256 of each built-in rank file, by name.
    pub ranks: BTreeMap<String, String>,
    /// Split patterns, by name.
    pub patterns: BTreeMap<String, String>,
    encodings: BTreeMap<String, Row>,
}

/// The names of a model's files.
#[derive(Deserialize)]
pub struct FileNames {
    /// Each mode, and a name for the vocabulary that it reads, in order of preference.
    pub vocabularies: Vec<(String, String)>,
    /// What is read from beside the vocabulary.
    pub companions: Vec<String>,
    probed: Vec<String>,
}

impl FileNames {
    /// What to ask for, one by one, of a mirror that cannot list a repository.
    pub fn to_probe(&self) -> impl Iterator<Item = &str> {
        let names = self.vocabularies.iter().map(|(_, name)| name).chain(&self.probed);
        names.map(String::as_str).filter(|name| !name.contains('*'))
    }
}

#[derive(Deserialize)]
struct Estimates {
    prefixes: Vec<String>,
    encoding: String,
}

/// One of OpenAI's encodings.
#[derive(Deserialize)]
pub struct Row {
    /// The name of its rank file.
    pub ranks: String,
    /// The name of its split pattern.
    pub pattern: String,
    #[serde(default)]
    models: Vec<String>,
    #[serde(default)]
    prefixes: Vec<String>,
    special: BTreeMap<String, u32>,
    #[serde(default)]
    reserved: Vec<(u32, u32)>,
}

/// What the catalog has for a name.
pub struct Entry<'a> {
    /// The name of the model's encoding.
    pub encoding: &'a str,
    /// That encoding.
    pub row: &'a Row,
    /// False where the encoding only stands in for a tokenizer that is not published.
    pub exact: bool,
}

impl Catalog {
    /// The entry of a model or an encoding, in any case and behind any providers.
    pub fn find(&self, name: &str) -> Option<Entry<'_>> {
        let name = self.bare(name);
        // What still has a slash is a path or a repository, whatever it starts with.
        if name.contains(['/', '\\']) {
            return None;
        }
        if let Some((encoding, row)) =
            self.encoding(base_model(&name)).or_else(|| self.encoding(&name))
        {
            return Some(Entry { encoding, row, exact: true });
        }
        let Estimates { prefixes, encoding } = &self.estimates;
        let is_estimated = prefixes.iter().any(|prefix| name.starts_with(prefix));
        is_estimated.then(|| Entry { encoding, row: &self.encodings[encoding], exact: false })
    }

    /// The encoding that has this name or lists it, or else has its longest prefix.
    fn encoding(&self, name: &str) -> Option<(&String, &Row)> {
        let is_named = |(encoding, row): &(&String, &Row)| {
            *encoding == name || row.models.iter().any(|model| model == name)
        };
        self.encodings.iter().find(is_named).or_else(|| {
            let rows = self.encodings.iter();
            rows.flat_map(|entry| entry.1.prefixes.iter().map(move |prefix| (prefix, entry)))
                .filter(|(prefix, _)| name.starts_with(*prefix))
                .max_by_key(|(prefix, _)| prefix.len())
                .map(|(_, entry)| entry)
        })
    }

    /// The context window of a model, of its snapshot, or of what is fine-tuned from either.
    pub fn context_window(&self, name: &str) -> Option<u64> {
        let name = self.bare(name);
        let name = base_model(&name).split(':').next()?;
        let is_snapshot = |rest: &str| {
            rest.strip_prefix(['-', '@']).is_some_and(|tag| {
                let digit_count = tag.bytes().take_while(u8::is_ascii_digit).count();
                tag == "latest"
                    || digit_count >= 3 && tag.bytes().all(|b| b == b'-' || b.is_ascii_digit())
            })
        };
        let (_, size) = (self.context_windows.iter())
            .flat_map(|(size, models)| models.iter().map(move |model| (model, size)))
            .filter(|(model, _)| {
                name.strip_prefix(*model).is_some_and(|rest| rest.is_empty() || is_snapshot(rest))
            })
            .max_by_key(|(model, _)| model.len())?;
        size.parse().ok()
    }

    /// The three known names that are most like `name`, the likest first.
    pub fn nearest(&self, name: &str) -> Vec<&str> {
        let name: String = self.bare(name).chars().take(100).collect();
        let models = self.encodings.values().flat_map(|row| &row.models);
        let mut names: Vec<&str> =
            models.chain(self.encodings.keys()).map(String::as_str).collect();
        let likeness = |known| strsim::normalized_damerau_levenshtein(&name, known);
        names.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        names.truncate(3);
        names
    }

    /// `name` in lower case, less the providers in front of it.
    fn bare(&self, name: &str) -> String {
        let name = name.to_ascii_lowercase();
        let mut bare = name.trim();
        while let Some((provider, rest)) = bare.split_once(['/', ':'])
            && self.providers.iter().any(|known| known == provider)
        {
            bare = rest;
        }
        bare.to_owned()
    }
}

/// The model that `ft:MODEL:owner:suffix:id` was tuned from. Any other name stands for itself.
fn base_model(name: &str) -> &str {
    name.strip_prefix("ft:").and_then(|rest| rest.split(':').next()).unwrap_or(name)
}

impl Row {
    /// Each special token and its id, the named ones before the reserved.
    pub fn special_tokens(&self) -> impl Iterator<Item = (String, u32)> {
        let reserved = self.reserved.iter().flat_map(|&(first, last)| first..=last);
        self.special
            .clone()
            .into_iter()
            .chain(reserved.map(|id| (format!("<|reserved_{id}|>"), id)))
    }
}
