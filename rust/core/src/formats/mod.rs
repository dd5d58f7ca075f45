//! From files to a [`Tokenizer`].

use std::sync::{Arc, LazyLock};

use omnitok_bpe::Bpe;
use omnitok_split::Pattern;

use crate::engine::{AddedToken, Engine};
use crate::error::{Error, Result};
use crate::load::LoadOptions;
use crate::source::Files;
use crate::source::catalog::{CATALOG, Entry};
use crate::tokenizer::{Identity, Tokenizer};

/// The tokenizer that `files` hold.
pub fn load(name: &str, _files: &dyn Files, _options: &LoadOptions) -> Result<Tokenizer> {
    Err(Error::Unsupported(format!("{name:?} is in no format that omnitok reads")))
}

pub fn built_in(name: &str, entry: &Entry) -> Result<Tokenizer> {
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
