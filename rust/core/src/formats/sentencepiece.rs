//! SentencePiece's `.model`. The numbers are those of the fields in its `ModelProto`.

use super::config::Config;
use super::contents::cut_off;
use super::limits::TOKENS;
use super::pieces::{self, Algorithm, Kind, Piece};
use super::protobuf::Message;
use super::{ParsedModel, invalid};
use crate::error::{Error, Result};
use crate::spec::{Blob, Normalizer, Stage};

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

pub fn read(bytes: &[u8], config: &Config) -> Result<ParsedModel> {
    let model = Message::parse(bytes)?;
    // These come last, so a file that ends between two pieces lacks them.
    let trainer = Message::parse(model.bytes(TRAINER).ok_or_else(cut_off)?)?;
    let rules = Message::parse(model.bytes(NORMALIZER).ok_or_else(cut_off)?)?;
    TOKENS.check(model.all(PIECES).count())?;
    let pieces = model.all(PIECES).map(piece).collect::<Result<Vec<_>>>()?;

    let refuse = |what| Err(Error::Unsupported(format!("{what}; load the model's tokenizer.json")));
    let algorithm = match trainer.integer(MODEL_TYPE) {
        None | Some(1) => Algorithm::Unigram,
        Some(2) if pieces.iter().all(|piece| piece.kind != Kind::Unused) => Algorithm::Bpe,
        Some(2) => return refuse("it merges through unused pieces"),
        Some(_) => return refuse("it is a SentencePiece model of words or characters"),
    };
    if trainer.flag(TREAT_WHITESPACE_AS_SUFFIX) == Some(true) {
        return refuse("it sets treat_whitespace_as_suffix");
    } else if rules.flag(ESCAPE_WHITESPACES) == Some(false) {
        return refuse("it turns escape_whitespaces off");
    }
    let normalizer = Normalizer::SentencePiece {
        charsmap: Blob(rules.bytes(PRECOMPILED_CHARSMAP).unwrap_or_default().to_vec()),
        collapses_spaces: rules.flag(REMOVE_EXTRA_WHITESPACES).unwrap_or(true),
        dummy_prefix: rules.flag(ADD_DUMMY_PREFIX).unwrap_or(true),
    };
    let mut added = pieces::added_tokens(&pieces, Stage::Normalized);
    for mut token in config.added_tokens() {
        if token.id as usize >= pieces.len() {
            token.stage = Stage::Raw;
            added.push(token);
        }
    }

    let mut parsed = pieces::parsed_model(&pieces, algorithm, normalizer, added)?;
    let control = |field, default: &str| {
        let text = trainer.bytes(field).unwrap_or(default.as_bytes());
        let is_it = |piece: &Piece| piece.kind == Kind::Control && piece.text.as_bytes() == text;
        pieces.iter().position(is_it).map(|id| id as u32)
    };
    let (special_ids, framing) = (&mut parsed.info.special_ids, &mut parsed.info.framing);
    special_ids.bos = control(BOS_PIECE, "<s>");
    special_ids.eos = control(EOS_PIECE, "</s>");
    special_ids.pad = control(PAD_PIECE, "<pad>");
    // The file does not say. Llama and Mistral mark the start; T5, which cannot, marks the end.
    let adds = |key: &str, default| config.tokenizer[key].as_bool().unwrap_or(default);
    framing.before.extend(special_ids.bos.filter(|_| adds("add_bos_token", true)));
    framing
        .after
        .extend(special_ids.eos.filter(|_| adds("add_eos_token", special_ids.bos.is_none())));
    Ok(parsed)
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
