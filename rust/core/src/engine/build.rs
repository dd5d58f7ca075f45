//! Chooses the engine for a model, and compiles its tables.

use std::sync::Arc;

use omnitok_model::{Bpe, Merges, Model};
use serde::{Deserialize, Serialize};

use super::hf::HfEngine;
use super::words::{self, Words, WordsSpec};
use super::{Engine, Pipeline};
use crate::error::{Error, Result};
use crate::spec::{Definition, Spec, Stages, Unigram};

/// Compiled tables, on the heap or in a mapped file.
#[derive(Clone)]
pub struct Tables(Arc<dyn AsRef<[u8]> + Send + Sync>);

impl Tables {
    pub fn new(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self(Arc::new(bytes))
    }
}

impl AsRef<[u8]> for Tables {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

/// What goes with compiled tables to make one of our engines.
#[derive(Serialize, Deserialize)]
pub enum EngineSpec {
    Pipeline(Box<Spec>),
    Words(WordsSpec),
}

impl EngineSpec {
    /// The value for [`Built::compiled`].
    fn with_tables(&self, tables: &Tables) -> Option<(String, Tables)> {
        serde_json::to_string(self).ok().map(|json| (json, tables.clone()))
    }

    pub fn engine(self, tables: Tables) -> Result<Arc<dyn Engine>> {
        Ok(match self {
            Self::Pipeline(spec) => {
                Arc::new(Pipeline::new(*spec, Arc::new(Bpe::new(tables).map_err(bad_vocabulary)?))?)
            }
            Self::Words(spec) => Arc::new(Words::new(spec, tables)?),
        })
    }
}

pub struct Built {
    pub engine: Arc<dyn Engine>,
    /// Its [`EngineSpec`] as JSON and its tables, if it can be made again from those.
    pub compiled: Option<(String, Tables)>,
}

/// The fastest engine that gives the model's ids.
pub fn build(definition: Definition) -> Result<Built> {
    let (json, added) = match definition {
        Definition::Pipeline(spec, model) => return pipeline(spec, model),
        Definition::TokenizerJson(json, added) => (json, added),
    };
    let stages = Stages::new(&json);
    let Some((spec, tables)) = words::compile(&json, &stages, added) else {
        let hf = HfEngine::new(&json, &stages.normalizers, &stages.pre_tokenizers)?;
        return Ok(Built { engine: Arc::new(hf), compiled: None });
    };
    let (spec, tables) = (EngineSpec::Words(spec), Tables::new(tables));
    let compiled = spec.with_tables(&tables);
    Ok(Built { engine: spec.engine(tables)?, compiled })
}

fn pipeline(spec: Box<Spec>, mut model: Model) -> Result<Built> {
    let compile = |model: &Model| {
        let tables = match (&spec.unigram, &model.merges) {
            (Some(Unigram { unknown_score, max_token_chars }), Merges::Scores(scores)) => {
                model.compile_unigram(scores, *unknown_score, *max_token_chars)
            }
            _ => model.compile(),
        };
        tables.map(Tables::new).map_err(bad_vocabulary)
    };
    let open = |tables| Bpe::new(tables).map_err(bad_vocabulary);
    let tables = compile(&model)?;
    let pipeline = Pipeline::new(*spec.clone(), Arc::new(open(tables.clone())?))?;
    let control_ids = pipeline.reachable_control_ids(model.whole_pieces);
    if control_ids.is_empty() {
        let compiled = EngineSpec::Pipeline(spec).with_tables(&tables);
        return Ok(Built { engine: Arc::new(pipeline), compiled });
    }
    // Such a model needs two sets of tables, and is too rare to have a place in the cache.
    model.remove(&control_ids);
    Ok(Built {
        engine: Arc::new(pipeline.without_control(open(compile(&model)?)?)),
        compiled: None,
    })
}

fn bad_vocabulary(error: omnitok_model::Error) -> Error {
    Error::Format(format!("its vocabulary is unusable: {error}"))
}
