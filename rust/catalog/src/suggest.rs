//! Tells someone whose name for a model is not known what to try instead.

use std::cmp::Reverse;

use crate::Catalog;

/// A name that is less alike than this is no help.
const LEAST_LIKENESS: f64 = 0.6;

impl Catalog {
    /// Returns a clause for an error's message, such as "the nearest names are gpt-4o, gpt-4".
    pub fn suggestion(&self, name: &str) -> String {
        let name: String = self.parse(name).model.chars().take(100).collect();
        let mut open = self.open_models.iter();
        if let Some((_, repository)) = open.find(|(family, _)| name.starts_with(*family)) {
            return format!(
                "an open model goes by its Hub repository, such as {repository}, or by its name in \
                 Ollama, as in ollama:{name}"
            );
        }
        let mut names = self.with_the_words_of(&name);
        if names.is_empty() {
            names = self.alike(&name);
        }
        match &names[..names.len().min(3)] {
            [] => {
                "give a Hub repository as owner/name, a path, or a name that `omnitok models` lists"
                    .into()
            }
            names => format!("the nearest names are {}", names.join(", ")),
        }
    }

    /// Whether a name is one letter away from a known one. A new version differs in its digits.
    pub(crate) fn is_slip(&self, name: &str) -> bool {
        let is_near = |known: &str| {
            known.len().abs_diff(name.len()) <= 1
                && digits(known) == digits(name)
                && strsim::damerau_levenshtein(known, name) == 1
        };
        self.names().into_iter().any(is_near)
    }

    /// The known names that have each word of `name`, as `opus` finds the Opus models. The newest
    /// come first.
    fn with_the_words_of(&self, name: &str) -> Vec<&str> {
        let has_all = |known: &&str| words(name).all(|word| words(known).any(|own| own == word));
        let mut names: Vec<_> = self.names().into_iter().filter(has_all).collect();
        names.sort_by_key(|known| (Reverse(digits(known)), known.len()));
        names
    }

    /// The known names that are spelled much like `name`, the closest first.
    fn alike(&self, name: &str) -> Vec<&str> {
        let likeness = |known| (strsim::normalized_damerau_levenshtein(name, known), known);
        let mut names: Vec<_> = self.names().into_iter().map(likeness).collect();
        names.retain(|&(likeness, _)| likeness >= LEAST_LIKENESS);
        names.sort_by(|a, b| b.0.total_cmp(&a.0));
        names.into_iter().map(|(_, name)| name).collect()
    }
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['-', '.', '_', ' '])
}

fn digits(name: &str) -> String {
    name.chars().filter(char::is_ascii_digit).collect()
}
