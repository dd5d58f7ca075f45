//! Chooses the engine for a model, and compiles its tables.

use std::sync::Arc;

use omnitok_model::{Bpe, Merges};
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
    let (spec, tables) = match definition {
        Definition::Pipeline(spec, model) => {
            let tables = match (&spec.unigram, &model.merges) {
                (Some(Unigram { unknown_score, max_token_chars }), Merges::Scores(scores)) => {
                    model.compile_unigram(scores, *unknown_score, *max_token_chars)
                }
                _ => model.compile(),
            };
            (EngineSpec::Pipeline(spec), tables.map_err(bad_vocabulary)?)
        }
        Definition::TokenizerJson(json) => {
            let stages = Stages::new(&json);
            let hf = HfEngine::new(&json, &stages.normalizers, &stages.pre_tokenizers)?;
            match words::compile(&json, &stages, &hf) {
                Some((spec, tables)) => (EngineSpec::Words(spec), tables),
                None => return Ok(Built { engine: Arc::new(hf), compiled: None }),
            }
        }
    };
    let tables = Tables::new(tables);
    let compiled = serde_json::to_string(&spec).ok().map(|json| (json, tables.clone()));
    Ok(Built { engine: spec.engine(tables)?, compiled })
}

fn bad_vocabulary(error: omnitok_model::Error) -> Error {
    Error::Format(format!("its vocabulary is unusable: {error}"))
}
