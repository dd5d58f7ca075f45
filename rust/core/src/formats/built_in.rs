//! OpenAI's encodings, whose tables are part of the library.

use std::sync::Arc;

use omnitok_bpe::Bpe;
use once_cell::race::OnceBox;

use crate::engine::{AddedToken, Dialect, Pipeline, Spec, Split};
use crate::error::Result;
use crate::source::catalog::{CATALOG, Entry, Row};
use crate::tokenizer::{Identity, Metadata, Tokenizer};

pub fn built_in(name: &str, entry: &Entry) -> Result<Tokenizer> {
    /// One for each vocabulary, so that the models that share it also share its caches.
    static VOCABULARIES: OnceBox<Vec<(&str, Arc<Bpe>)>> = OnceBox::new();
    let vocabularies = VOCABULARIES.get_or_init(|| {
        let open = |tables| Arc::new(Bpe::new(tables).expect("the build wrote these tables"));
        Box::new(omnitok_vocab::TABLES.iter().map(|&(name, tables)| (name, open(tables))).collect())
    });
    let row = entry.row;
    let (_, bpe) =
        vocabularies.iter().find(|(ranks, _)| *ranks == row.ranks).expect("it is built in");
    let identity = Identity { name: name.to_owned(), exact: entry.exact, path: None };
    let metadata = Metadata {
        fingerprint: format!("{}:{}", entry.encoding, CATALOG.ranks[&row.ranks]),
        mode: "hf".into(),
        context_window: CATALOG.context_window(name),
        ..Metadata::default()
    };
    Ok(Tokenizer::new(identity, metadata, Arc::new(Pipeline::new(spec(row), bpe.clone())?)))
}

pub fn spec(row: &Row) -> Spec {
    let split = Split::Regexes(Dialect::Tiktoken, vec![CATALOG.patterns[&row.pattern].clone()]);
    Spec::new(split, row.special_tokens().map(|(text, id)| AddedToken::special(text, id)).collect())
}
