//! SentencePiece's `.model`. The numbers are those of the fields in its `ModelProto`.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::class::Class;
use super::config::{Config, Scope};
use super::contents::cut_off;
use super::limits::TOKENS;
use super::pieces::{self, Algorithm, Kind, Piece};
use super::protobuf::Message;
use super::{Format, ParsedModel, invalid};
use crate::error::{Error, Result};
use crate::spec::{AddedToken, Blob, Definition, Normalizer, PrefixSpace, Spec, Stage};

const PIECES: u64 = 1;
const TRAINER: u64 = 2;
const NORMALIZER: u64 = 3;

const PIECE_TEXT: u64 = 1;
const PIECE_SCORE: u64 = 2;
const PIECE_TYPE: u64 = 3;

const MODEL_TYPE: u64 = 3;
const TREAT_WHITESPACE_AS_SUFFIX: u64 = 24;
const BOS_PIECE: u64 = 46;
const EOS_PIECE: u64 = 47;
const PAD_PIECE: u64 = 48;

const PRECOMPILED_CHARSMAP: u64 = 2;
const ADD_DUMMY_PREFIX: u64 = 3;
const REMOVE_EXTRA_WHITESPACES: u64 = 4;
const ESCAPE_WHITESPACES: u64 = 5;

/// The parts of a `.model`.
pub struct Proto<'a> {
    pub pieces: Vec<Piece<'a>>,
    trainer: Message<'a>,
    rules: Message<'a>,
}

impl<'a> Proto<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let model = Message::parse(bytes)?;
        // These come last, so a file that ends between two pieces lacks them.
        let trainer = Message::parse(model.bytes(TRAINER).ok_or_else(cut_off)?)?;
        let rules = Message::parse(model.bytes(NORMALIZER).ok_or_else(cut_off)?)?;
        TOKENS.check(model.all(PIECES).count())?;
        Ok(Self { pieces: model.all(PIECES).map(piece).collect::<Result<_>>()?, trainer, rules })
    }

    pub fn algorithm(&self) -> Result<Algorithm> {
        let has_unused = || self.pieces.iter().any(|piece| piece.kind == Kind::Unused);
        match self.trainer.integer(MODEL_TYPE) {
            None | Some(1) => Ok(Algorithm::Unigram),
            Some(2) if has_unused() => Err(refusal("it merges through unused pieces")),
            Some(2) => Ok(Algorithm::Bpe),
            Some(_) => Err(refusal("it is a SentencePiece model of words or characters")),
        }
    }

    pub fn charsmap(&self) -> &'a [u8] {
        self.rules.bytes(PRECOMPILED_CHARSMAP).unwrap_or_default()
    }
}

pub fn read(bytes: &[u8], config: &Config) -> Result<ParsedModel> {
    let proto = Proto::parse(bytes)?;
    let (algorithm, Proto { pieces, trainer, rules }) = (proto.algorithm()?, &proto);
    if trainer.flag(TREAT_WHITESPACE_AS_SUFFIX) == Some(true) {
        return Err(refusal("it sets treat_whitespace_as_suffix"));
    } else if rules.flag(ESCAPE_WHITESPACES) == Some(false) {
        return Err(refusal("it turns escape_whitespaces off"));
    }
    let normalizer = Normalizer::SentencePiece {
        charsmap: Blob(proto.charsmap().to_vec()),
        collapses_spaces: rules.flag(REMOVE_EXTRA_WHITESPACES).unwrap_or(true),
        dummy_prefix: rules.flag(ADD_DUMMY_PREFIX).unwrap_or(true),
    };
    let mut added = pieces::added_tokens(pieces, Stage::Normalized);
    for mut token in config.added_tokens() {
        if token.id as usize >= pieces.len() {
            token.stage = Stage::Raw;
            added.push(token);
        }
    }

    let mut parsed = pieces::parsed_model(pieces, algorithm, normalizer, added)?;
    let control = |field, default: &str| {
        let text = trainer.bytes(field).unwrap_or(default.as_bytes());
        let is_it = |piece: &Piece| piece.kind == Kind::Control && piece.text.as_bytes() == text;
        pieces.iter().position(is_it).map(|id| id as u32)
    };
    let (special_ids, framing) = (&mut parsed.info.special_ids, &mut parsed.info.framing);
    special_ids.bos = control(BOS_PIECE, "<s>");
    special_ids.eos = control(EOS_PIECE, "</s>");
    special_ids.pad = control(PAD_PIECE, "<pad>");
    // The file does not say which to add. Llama and Mistral add BOS. T5 has no BOS, and adds EOS.
    let adds = |key: &str, default| config.tokenizer[key].as_bool().unwrap_or(default);
    framing.before.extend(special_ids.bos.filter(|_| adds("add_bos_token", true)));
    framing
        .after
        .extend(special_ids.eos.filter(|_| adds("add_eos_token", special_ids.bos.is_none())));

    let class = Class::of(config, Format::SentencePiece).ok();
    if let (Some(class @ (None | Some(Class::Generic))), Definition::Pipeline(spec, _)) =
        (class.filter(|_| config.scope != Scope::Mistral), &mut parsed.definition)
    {
        configure(spec, pieces, config, class.is_some())?;
        if class.is_some() && !adds("add_bos_token", false) {
            framing.before.clear();
        }
    }
    Ok(parsed)
}

/// Applies the settings of a model that has no class of its own in transformers.
fn configure(spec: &mut Spec, pieces: &[Piece], config: &Config, is_generic: bool) -> Result<()> {
    if let Normalizer::SentencePiece { dummy_prefix: dummy_prefix @ true, charsmap, .. } =
        &mut spec.normalizer
    {
        // transformers' generic class pays no heed to `add_prefix_space`.
        if !is_generic && config.tokenizer["add_prefix_space"] == false {
            (*dummy_prefix, spec.strips_space) = (false, false);
        } else if config.tokenizer["legacy"] == false && charsmap.0.is_empty() {
            (*dummy_prefix, spec.prefix_space) = (false, PrefixSpace::First);
        } else if config.tokenizer["legacy"] == false {
            return Err(refusal("its configuration turns legacy off, and it has a character map"));
        }
    }

    let mut ids: HashMap<&str, u32> = pieces.iter().map(|piece| piece.text).zip(0..).collect();
    let stated = config.added_tokens();
    ids.extend(stated.iter().map(|token| (&*token.text, token.id)));
    let mut unused_ids = ids.values().max().map_or(0, |id| id.saturating_add(1))..u32::MAX;
    let tokens =
        config.all_added_tokens(&Value::Null, Vec::new()).into_iter().filter_map(|token| {
            let id = ids.get(&*token.text).copied().or_else(|| unused_ids.next())?;
            Some((id, AddedToken { id, stage: Stage::Raw, ..token }))
        });
    let tokens: BTreeMap<u32, AddedToken> = tokens.collect();
    spec.added.retain(|token| !tokens.contains_key(&token.id));
    spec.added.extend(tokens.into_values());
    Ok(())
}

fn refusal(what: &str) -> Error {
    Error::Unsupported(format!("{what}; load the model's tokenizer.json"))
}

fn piece(bytes: &[u8]) -> Result<Piece<'_>> {
    let piece = Message::parse(bytes)?;
    let text = str::from_utf8(piece.bytes(PIECE_TEXT).unwrap_or_default());
    let score = piece.bytes(PIECE_SCORE).and_then(|score| score.try_into().ok());
    Ok(Piece {
        text: text.map_err(|_| invalid("one of its pieces is not UTF-8, so it is damaged"))?,
        score: score.map_or(0.0, f32::from_le_bytes),
        kind: Kind::from_number(piece.integer(PIECE_TYPE).unwrap_or(1)),
    })
}
