//! From a name to a [`Tokenizer`].

use std::sync::{Arc, LazyLock};

use omnitok_bpe::Bpe;
use omnitok_split::Pattern;

use crate::engine::{AddedToken, Engine};
use crate::error::{Error, Result};
use crate::source::catalog::{CATALOG, Entry};
use crate::tokenizer::{Identity, Tokenizer};

/// How a name is to be loaded.
#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    /// Accept a stand-in for a model whose tokenizer is not published.
    pub estimate: bool,
}

/// Loads the tokenizer of a model or an encoding.
pub fn from_pretrained(name: &str, options: &LoadOptions) -> Result<Tokenizer> {
    match CATALOG.find(name) {
        Some(entry) if entry.exact || options.estimate => built_in(name, &entry),
        Some(entry) => Err(Error::Unsupported(format!(
            "{name:?} has no published tokenizer, so it cannot be counted exactly; \
             set the estimate option to count with {} instead",
            entry.encoding
        ))),
        None => Err(Error::ModelNotFound(format!(
            "no model is called {name:?}; the nearest names are {}",
            CATALOG.nearest(name).join(", ")
        ))),
    }
}

fn built_in(name: &str, entry: &Entry) -> Result<Tokenizer> {
    /// One for each vocabulary, so that the models that share it also share its caches.
    static VOCABULARIES: LazyLock<Vec<(&str, Arc<Bpe>)>> = LazyLock::new(|| {
        let open = |tables| Arc::new(Bpe::new(tables).expect("the build wrote these tables"));
        omnitok_vocab::TABLES.iter().map(|&(ranks, tables)| (ranks, open(tables))).collect()
    });
    let row = entry.row;
    let (_, bpe) =
        VOCABULARIES.iter().find(|(ranks, _)| *ranks == row.ranks).expect("it is built in");
    let pattern =
        Pattern::recognize(&[&CATALOG.patterns[&row.pattern]]).expect("it is one of ours");
    let added = row.special_tokens().map(|(text, id)| AddedToken { text, id, special: true });
    let identity = Identity {
        name: name.to_owned(),
        exact: entry.exact,
        fingerprint: format!("{}:{}", entry.encoding, CATALOG.ranks[&row.ranks]),
    };
    Ok(Tokenizer::new(identity, Engine::new(bpe.clone(), pattern, added.collect())?))
}
