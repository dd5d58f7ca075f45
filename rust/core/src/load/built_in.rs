//! OpenAI's encodings, whose tables are part of the library.

use std::sync::Arc;

use omnitok_catalog::{CATALOG, Entry};
use omnitok_model::Bpe;
use once_cell::race::OnceBox;

use super::Loaded;
use crate::engine::Pipeline;
use crate::error::Result;
use crate::formats::catalog_spec;
use crate::spec::{Fingerprint, ModelInfo};

pub fn load(name: &str, entry: &Entry) -> Result<Loaded> {
    /// One for each vocabulary, so that the models that share it also share its caches.
    static VOCABULARIES: OnceBox<Vec<(&str, Arc<Bpe>)>> = OnceBox::new();
    let vocabularies = VOCABULARIES.get_or_init(|| {
        let open = |tables| Arc::new(Bpe::new(tables).expect("the build wrote these tables"));
        Box::new(omnitok_vocab::TABLES.iter().map(|&(name, tables)| (name, open(tables))).collect())
    });
    let row = entry.row;
    let (_, bpe) =
        vocabularies.iter().find(|(ranks, _)| *ranks == row.ranks).expect("it is built in");
    let current = format!("{}:{}", entry.encoding, CATALOG.ranks[&row.ranks]);
    let info = ModelInfo {
        name: name.to_owned(),
        exact: entry.exact,
        fingerprint: Fingerprint { current, earlier: Vec::new() },
        mode: "hf".into(),
        encoding: Some(entry.encoding.to_owned()),
        context_window: CATALOG.context_window(name),
        ..ModelInfo::default()
    };
    let engine = Arc::new(Pipeline::new(catalog_spec(row), bpe.clone())?);
    Ok(Loaded { info, engine, mistral_file: None })
}
