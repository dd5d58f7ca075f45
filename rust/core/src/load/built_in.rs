//! The models of the catalog, whose vocabularies are part of the library.

use std::sync::Arc;

use omnitok_catalog::{CATALOG, Entry, Family};
use omnitok_model::Bpe;
use omnitok_split::Pattern;
use omnitok_vocab::{GEMMA_3, TABLES};
use once_cell::race::OnceBox;

use super::Loaded;
use crate::cache::{self, Key};
use crate::engine::{self, Built, Claude, Engine, EngineSpec, Pipeline, Tables};
use crate::error::{Error, Result};
use crate::formats::{self, Companions, Config, Contents, Overrides, Scope, catalog_spec};
use crate::spec::{Definition, ModelInfo, Split, Stage};

pub fn load(name: &str, entry: Entry, estimate: bool) -> Result<Loaded> {
    if entry.is_misspelled || entry.is_newer && !estimate {
        return Err(not_in_the_catalog(name, &entry));
    }
    let (engine, sha256) = match entry.family {
        Family::OpenAi => openai(entry.encoding)?,
        Family::Claude => (claude(entry.encoding), &CATALOG.claude.sha256),
        Family::Gemini => (gemini()?, &CATALOG.gemini.sha256),
    };
    let info = ModelInfo {
        name: name.to_owned(),
        exact: entry.exact,
        fingerprint: format!("{}:{sha256}", entry.encoding),
        mode: "hf".into(),
        encoding: Some(entry.encoding.to_owned()),
        is_hosted: !CATALOG.encodings.get(entry.encoding).is_some_and(|row| row.is_open),
        context_window: entry.context_window,
        catalog: Some(entry),
        ..ModelInfo::default()
    };
    Ok(Loaded { info, engine, mistral_file: None })
}

fn not_in_the_catalog(name: &str, Entry { model, is_misspelled, .. }: &Entry) -> Error {
    let suggestion = CATALOG.suggestion(name);
    Error::ModelNotFound(match is_misspelled {
        true => format!("no model is called {name:?}; {suggestion}"),
        false => format!(
            "{name:?} is not in the catalog, and may be newer than it; set the estimate option to \
             count it as {model}. Otherwise, {suggestion}"
        ),
    })
}

/// The engine, and the hash of its vocabulary.
fn openai(encoding: &str) -> Result<(Arc<dyn Engine>, &'static String)> {
    let row = &CATALOG.encodings[encoding];
    let pipeline = Pipeline::new(catalog_spec(row), shared(&row.ranks, Bpe::new))?;
    Ok((Arc::new(pipeline), &CATALOG.ranks[&row.ranks]))
}

fn claude(encoding: &str) -> Arc<dyn Engine> {
    let row = &CATALOG.claude.encodings[encoding];
    Arc::new(Claude::new(row, shared(&row.pieces, |tables| Claude::open(row, tables))))
}

/// A vocabulary's tables, opened once, so that the models that share it also share its caches.
fn shared(
    vocabulary: &str,
    open: impl FnOnce(&'static [u8]) -> Result<Bpe, omnitok_model::Error>,
) -> Arc<Bpe> {
    static OPENED: [OnceBox<Arc<Bpe>>; 6] = [const { OnceBox::new() }; _];
    let index = TABLES.iter().position(|&(name, _)| name == vocabulary).expect("it is built in");
    let open = || Arc::new(open(TABLES[index].1).expect("the build wrote these tables"));
    OPENED[index].get_or_init(|| Box::new(open())).clone()
}

/// Returns Gemini's engine. On first use, it is read from the compiled cache or else compiled.
fn gemini() -> Result<Arc<dyn Engine>> {
    static ENGINE: OnceBox<Arc<dyn Engine>> = OnceBox::new();
    let from_cache = |key: &Key| {
        let (spec, tables) = cache::load(key)?;
        serde_json::from_slice::<EngineSpec>(&spec).ok()?.engine(Tables::new(tables)).ok()
    };
    let load = || {
        let key = Key::new(std::iter::empty(), CATALOG.gemini.sha256.clone());
        if let Some(engine) = key.as_ref().and_then(from_cache) {
            return Ok(Box::new(engine));
        }
        let Built { engine, compiled } = engine::build(gemini_definition()?)?;
        if let Some((key, (spec, tables))) = key.zip(compiled) {
            cache::save(&key, spec.into_bytes(), tables.as_ref());
        }
        Ok(Box::new(engine))
    };
    ENGINE.get_or_try_init(load).cloned()
}

fn gemini_definition() -> Result<Definition> {
    let config = Config::new(Companions(Default::default()), Scope::File)?;
    let contents = Contents::new(GEMMA_3.to_vec())?;
    let mut definition = formats::read(contents, &config, &Overrides::default(), false)?.definition;
    if let Definition::Pipeline(spec, _) = &mut definition {
        // The file's added tokens for runs of whitespace would end a batch on every line. This
        // pattern makes each of them a piece, which merges into the same token.
        spec.split = Split::known(Pattern::Gemma);
        spec.added.retain(|token| !token.text.trim_ascii().is_empty());
        // Google's SDK counts `<bos>` and the like as ordinary text.
        for token in spec.added.iter_mut().filter(|token| token.special) {
            token.stage = Stage::Never;
        }
    }
    Ok(definition)
}
