//! The models that are known by name, from the catalog that the Python package also carries.

pub mod billing;
mod gguf;
mod lookup;
mod name;
mod suggest;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Deref;

use once_cell::race::OnceBox;
use serde::Deserialize;

pub use gguf::Pre;
pub use lookup::Entry;
pub use name::binds_thinking;

/// The catalog. Its file explains each field.
pub static CATALOG: Embedded = Embedded(OnceBox::new());

/// Parsed on first use. A `LazyLock` would hang a child that is forked meanwhile.
pub struct Embedded(OnceBox<Catalog>);

impl Deref for Embedded {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        let source = include_str!("../catalog.toml");
        self.0.get_or_init(|| toml::from_str(source).expect("the embedded catalog is valid"))
    }
}

/// Model names, their vocabularies and context windows, and the names of a model's files.
#[derive(Deserialize)]
pub struct Catalog {
    /// The names of a model's files.
    pub files: FileNames,
    providers: Vec<String>,
    hosts: Vec<String>,
    snapshot_tags: Vec<String>,
    families: BTreeMap<Family, FamilyRow>,
    /// Claude's vocabularies.
    pub claude: ClaudeTable,
    /// Gemini's vocabulary.
    pub gemini: GeminiTable,
    context_windows: BTreeMap<String, Vec<String>>,
    open_models: BTreeMap<String, String>,
    /// The SHA-256 of each built-in rank file, by name.
    pub ranks: BTreeMap<String, String>,
    /// Split patterns, by name.
    pub patterns: BTreeMap<String, String>,
    /// OpenAI's encodings, by name.
    pub encodings: BTreeMap<String, Row>,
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
    /// Lists the files to request one by one from a mirror that cannot list a repository.
    pub fn to_probe(&self) -> impl Iterator<Item = &str> {
        let names = self.vocabularies.iter().map(|(_, name)| name).chain(&self.probed);
        names.map(String::as_str).filter(|name| !name.contains('*'))
    }
}

/// Whose models they are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// OpenAI's.
    OpenAi,
    /// Anthropic's.
    Claude,
    /// Google's.
    Gemini,
}

#[derive(Deserialize)]
struct FamilyRow {
    prefixes: Vec<String>,
    newest: String,
}

/// Claude's vocabularies.
#[derive(Deserialize)]
pub struct ClaudeTable {
    /// The hash of the file that has their pieces.
    pub sha256: String,
    /// The encodings, by name.
    pub encodings: BTreeMap<String, ClaudeRow>,
}

/// How some versions of Claude encode.
#[derive(Deserialize)]
pub struct ClaudeRow {
    since: (u32, u32),
    /// The name of its vocabulary.
    pub pieces: String,
    /// Whether curly quotes become straight ones.
    pub folds_quotes: bool,
    /// Whether a word in capitals is marked as such and written in small letters.
    pub has_caps: bool,
    /// Whether the start of a message acts as a space before its text.
    pub frame_is_space: bool,
}

/// Gemini's vocabulary.
#[derive(Deserialize)]
pub struct GeminiTable {
    encoding: String,
    /// The hash of its SentencePiece file.
    pub sha256: String,
    exact: Vec<String>,
}

/// One of OpenAI's encodings.
#[derive(Deserialize)]
pub struct Row {
    /// The name of its rank file.
    pub ranks: String,
    /// The name of its split pattern.
    pub pattern: String,
    /// Whether its models have open weights.
    #[serde(default)]
    pub is_open: bool,
    #[serde(default)]
    models: Vec<String>,
    #[serde(default)]
    prefixes: Vec<String>,
    #[serde(default)]
    more_prefixes: Vec<String>,
    special: BTreeMap<String, u32>,
    #[serde(default)]
    reserved: Vec<(u32, u32)>,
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
