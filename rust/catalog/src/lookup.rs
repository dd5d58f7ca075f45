//! Finds what the catalog has for a name: a model that it lists, a relative of one, or a stand-in.

use std::collections::BTreeSet;

use crate::name::{ClaudeName, is_version_number};
use crate::{Catalog, Family};

/// The context window that `[1m]` after a name asks for.
const LONG_WINDOW: u64 = 1_000_000;

/// A model or an encoding whose vocabulary is built in.
#[derive(Debug, Clone)]
pub struct Entry {
    /// Its maker's name for it, with any date. A model newer than the catalog has its stand-in's.
    pub model: String,
    /// Whose model it is.
    pub family: Family,
    /// The name of its encoding.
    pub encoding: &'static str,
    /// Whether its maker publishes that this is its encoding.
    pub exact: bool,
    /// The most tokens that it takes as input.
    pub context_window: Option<u64>,
    /// Whether it was named as a model on Vertex AI.
    pub on_vertex: bool,
    /// Whether it is of a known family, but newer than the catalog or else missing from it.
    pub is_newer: bool,
    /// Whether the name looks like a typo, so that not even an estimate is allowed.
    pub is_misspelled: bool,
    /// Whether a file of this name takes priority, because the catalog does not list this spelling.
    pub yields_to_file: bool,
}

impl Catalog {
    /// What the catalog has for a model or an encoding, however its name is spelled.
    pub fn find(&'static self, name: &str) -> Option<Entry> {
        let name = self.parse(name);
        let model = name.model;
        if model.contains(['/', '\\']) {
            return None;
        }
        let context_window = self.context_window(&model);
        let is_listed = context_window.is_some() || self.listed_encoding(&model).is_some();
        let as_fine_tune = || self.openai_encoding(&format!("ft:{model}"));
        let openai =
            self.openai_encoding(&model).or_else(|| name.is_fine_tune.then(as_fine_tune)?);
        let family = openai.map(|_| Family::OpenAi).or_else(|| self.family(&model))?;
        let is_unclear = ClaudeName::parse(&model).is_some_and(|name| name.has_unclear_version());
        let is_newer = openai.is_none() && (is_unclear || !self.extends_listed(&model));
        let is_misspelled = is_unclear || is_newer && self.is_slip(&model);

        let newest = &self.families[&family].newest;
        let encoding_of = |model| match family {
            Family::OpenAi => openai.or_else(|| self.openai_encoding(newest)),
            Family::Claude => self.claude_encoding(model),
            Family::Gemini => Some(&self.gemini.encoding[..]),
        };
        let encoding = encoding_of(&model)?;
        // An unlisted Claude may be an old model, for which the newest cannot stand in.
        let stands_in = is_newer && encoding_of(newest) == Some(encoding);
        Some(Entry {
            exact: openai.is_some() || self.gemini.exact.contains(&model),
            model: if stands_in { newest.clone() } else { model },
            family,
            encoding,
            context_window: if name.has_long_window { Some(LONG_WINDOW) } else { context_window },
            on_vertex: name.on_vertex,
            is_newer,
            is_misspelled,
            yields_to_file: name.is_respelled || !is_listed,
        })
    }

    /// Each name that the catalog lists, in alphabetical order.
    pub fn names(&self) -> BTreeSet<&str> {
        let models = self.encodings.values().flat_map(|row| &row.models);
        let names =
            models.chain(self.encodings.keys()).chain(self.context_windows.values().flatten());
        names.map(String::as_str).collect()
    }

    fn family(&self, model: &str) -> Option<Family> {
        let mut families = self.families.iter();
        let found = families.find(|(_, row)| row.prefixes.iter().any(|p| model.starts_with(p)));
        found.map(|(&family, _)| family)
    }

    /// The encoding that has this name or lists it.
    fn listed_encoding(&self, model: &str) -> Option<&str> {
        let mut rows = self.encodings.iter();
        let found =
            rows.find(|(name, row)| *name == model || row.models.iter().any(|m| m == model));
        found.map(|(name, _)| &name[..])
    }

    /// Returns the encoding that lists the model, or else the one with its longest prefix.
    fn openai_encoding(&self, model: &str) -> Option<&str> {
        self.listed_encoding(model).or_else(|| {
            let prefixes = self.encodings.iter().flat_map(|(name, row)| {
                row.prefixes.iter().chain(&row.more_prefixes).map(move |prefix| (prefix, name))
            });
            let matching = prefixes.filter(|(prefix, _)| model.starts_with(*prefix));
            matching.max_by_key(|(prefix, _)| prefix.len()).map(|(_, name)| &name[..])
        })
    }

    /// The last encoding that is no newer than the model. A name without a version gets the newest.
    fn claude_encoding(&self, model: &str) -> Option<&str> {
        let version = ClaudeName::parse(model).map_or((u32::MAX, 0), |name| name.version);
        let reached = self.claude.encodings.iter().filter(|(_, row)| row.since <= version);
        reached.max_by_key(|(_, row)| row.since).map(|(name, _)| &name[..])
    }

    /// The context window of a listed model or of its snapshot.
    fn context_window(&self, model: &str) -> Option<u64> {
        let is_tag = |tag: &str| {
            let is_number = !tag.is_empty() && tag.bytes().all(|byte| byte.is_ascii_digit());
            is_number || self.snapshot_tags.iter().any(|known| known == tag)
        };
        let snapshots =
            self.listed_starts(model).filter(|(_, rest)| rest.split('-').skip(1).all(is_tag));
        snapshots.min_by_key(|(_, rest)| rest.len())?.0.parse().ok()
    }

    fn extends_listed(&self, model: &str) -> bool {
        self.listed_starts(model).next().is_some()
    }

    /// Finds each listed model of which `model` is a variant, and not a later version. Yields its
    /// context window, and the rest of `model` after its name.
    fn listed_starts<'a>(&'a self, model: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.context_windows.iter().flat_map(move |(size, listed)| {
            let rests = listed.iter().filter_map(move |listed| model.strip_prefix(listed));
            let is_variant = |rest: &&str| {
                let mut tags = rest.split('-');
                tags.next() == Some("") && !tags.next().is_some_and(is_version_number)
            };
            rests.filter(is_variant).map(move |rest| (&size[..], rest))
        })
    }
}
