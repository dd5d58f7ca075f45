//! SentencePiece's list of scored tokens, which a GGUF also carries.

use omnitok_model::{Alphabet, Merges, Model};

use super::token_strings::TokenStrings;
use super::{ParsedModel, invalid};
use crate::error::Result;
use crate::spec::{AddedToken, METASPACE, Normalizer, Spec, Stage, TokenFormat, Unigram};

/// How much less likely than the rarest token SentencePiece takes an unknown character to be.
const UNKNOWN_PENALTY: f32 = 10.0;

pub struct Piece<'a> {
    pub text: &'a str,
    pub score: f32,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Normal,
    Unknown,
    Control,
    UserDefined,
    Unused,
    Byte,
}

impl Kind {
    /// SentencePiece and GGUF number them alike.
    pub fn from_number(number: u64) -> Self {
        match number {
            2 => Self::Unknown,
            3 => Self::Control,
            4 => Self::UserDefined,
            5 => Self::Unused,
            6 => Self::Byte,
            _ => Self::Normal,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Algorithm {
    Bpe,
    Unigram,
}

/// The pieces that are not ordinary tokens. User-defined ones are looked for at `stage`.
pub fn added_tokens(pieces: &[Piece], stage: Stage) -> Vec<AddedToken> {
    let added = pieces.iter().zip(0..).filter_map(|(Piece { text, kind, .. }, id)| match kind {
        Kind::Normal | Kind::Byte => None,
        Kind::Unknown | Kind::Control => Some(AddedToken::special(*text, id)),
        Kind::Unused => Some(AddedToken::unreachable(*text, id)),
        Kind::UserDefined => {
            let text =
                if stage == Stage::Raw { (*text).into() } else { text.replace(METASPACE, " ") };
            Some(AddedToken { text, id, stage, ..AddedToken::default() })
        }
    });
    added.collect()
}

pub fn parsed_model(
    pieces: &[Piece],
    algorithm: Algorithm,
    normalizer: Normalizer,
    added: Vec<AddedToken>,
) -> Result<ParsedModel> {
    let unknown_id =
        pieces.iter().position(|piece| piece.kind == Kind::Unknown).map(|id| id as u32);
    let is_in_tables =
        |piece: &Piece| matches!(piece.kind, Kind::Normal | Kind::Byte | Kind::UserDefined);
    let token_strings: Vec<_> =
        pieces.iter().map(|piece| is_in_tables(piece).then_some(piece.text)).collect();
    let has_byte_tokens = pieces.iter().any(|piece| piece.kind == Kind::Byte);
    let strings = TokenStrings::new(&token_strings, TokenFormat::Metaspace, has_byte_tokens);
    let alphabet = strings.char_alphabet(unknown_id);
    if let Alphabet::Chars { byte_ids: None, unknown_id: None } = alphabet {
        return Err(invalid("it has neither an unknown token nor a token for each byte"));
    }

    let mut spec = Spec {
        strips_space: matches!(
            normalizer,
            Normalizer::SentencePiece { dummy_prefix, collapses_spaces, .. } if dummy_prefix || collapses_spaces
        ),
        normalizer,
        unigram: (algorithm == Algorithm::Unigram).then(|| unigram(pieces)),
        ..strings.char_spec(unknown_id, added)
    };
    strings.keep_the_rest(&mut spec.added);
    let merges = Merges::Scores(pieces.iter().map(|piece| piece.score).collect());
    let model = Model { tokens: strings.tokens, merges, alphabet, whole_pieces: false };
    let mut parsed = ParsedModel::new(spec, model);
    parsed.info.special_ids.unk = unknown_id;
    Ok(parsed)
}

fn unigram(pieces: &[Piece]) -> Unigram {
    let normal = || pieces.iter().filter(|piece| piece.kind == Kind::Normal);
    let lowest =
        normal().map(|piece| piece.score).filter(|score| score.is_finite()).fold(0.0, f32::min);
    Unigram {
        unknown_score: lowest - UNKNOWN_PENALTY,
        max_token_chars: normal().map(|piece| piece.text.chars().count()).max().unwrap_or(1),
    }
}
