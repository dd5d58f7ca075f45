//! tiktoken's rank files: on each line a token in Base64, and its rank, which is also its id.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use omnitok_catalog::{CATALOG, Row};
use omnitok_model::Model;
use sha2::{Digest, Sha256};

use super::Overrides;
use super::config::Config;
use super::limits::TOKENS;
use super::token_strings::by_id;
use super::{ParsedModel, invalid, llama};
use crate::error::{Error, Result};
use crate::spec::{AddedToken, Dialect, ModelInfo, Spec, Split};

pub fn read(bytes: &[u8], config: &Config, overrides: &Overrides) -> Result<ParsedModel> {
    let (mut ranked, mut hasher) = (Vec::new(), Sha256::new());
    for (line, number) in bytes.lines().map(<[u8]>::trim_ascii).zip(1..) {
        if !line.is_empty() {
            ranked.push(parse_line(line).ok_or_else(|| {
                invalid(format!(
                    "line {number} is not a token in Base64 and a rank; is it cut off?"
                ))
            })?);
            TOKENS.check(ranked.len())?;
            hasher.update([line, b"\n"].concat());
        }
    }
    let hash: String = hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect();

    let (split, added, mut info) = match recognize(&hash) {
        Some((spec, info)) => (Some(spec.split), spec.added, info),
        None => (None, config.added_tokens(), ModelInfo::default()),
    };
    let given =
        overrides.pattern.clone().map(|regex| Split::Regexes(Dialect::Tiktoken, vec![regex]));
    let split = given.or(split).ok_or_else(|| {
        Error::Argument(
            "it is a rank file, which does not say how to split text; pass the model's regex as \
             the pattern option, and its special tokens as special_tokens"
                .into(),
        )
    })?;
    if overrides.special_tokens.is_some() {
        info = ModelInfo::default();
    }
    let added = given_special_tokens(overrides).unwrap_or(added);
    Ok(ParsedModel { info, ..parsed_model(ranked, Spec::new(split, added))? })
}

pub fn parse_line(line: &[u8]) -> Option<(Vec<u8>, u64)> {
    let (token, rank) = str::from_utf8(line).ok()?.trim().split_once([' ', '\t'])?;
    // Whisper's file ends with a token of no bytes, which Python's lenient Base64 reads.
    let token = if token == "=" { "" } else { token };
    Some((BASE64_STANDARD.decode(token).ok()?, rank.trim().parse().ok()?))
}

pub fn given_special_tokens(overrides: &Overrides) -> Option<Vec<AddedToken>> {
    let given = overrides.special_tokens.as_ref()?;
    Some(given.iter().map(|(text, id)| AddedToken::special(text, *id)).collect())
}

/// A model with tiktoken's rules.
pub fn parsed_model(ranked: Vec<(Vec<u8>, u64)>, spec: Spec) -> Result<ParsedModel> {
    let tokens = by_id(ranked)?;
    let singles: HashSet<u8> =
        tokens.iter().filter(|token| token.len() == 1).map(|token| token[0]).collect();
    if let Some(byte) = (0..=u8::MAX).find(|byte| !singles.contains(byte)) {
        return Err(invalid(format!("it has no token for the byte {byte:#04X}; is it cut off?")));
    }
    for AddedToken { text, id, .. } in &spec.added {
        let ordinary = tokens.get(*id as usize);
        if text.is_empty() {
            return Err(invalid(format!("the special token with id {id} is empty")));
        } else if ordinary.is_some_and(|token| !token.is_empty() && token != text.as_bytes()) {
            return Err(invalid(format!("the special token {text:?} has id {id}, which is taken")));
        }
    }
    Ok(ParsedModel::new(spec, Model::from_ranks(tokens)))
}

/// What the publisher of the file with this SHA-256 defines in code.
fn recognize(hash: &str) -> Option<(Spec, ModelInfo)> {
    match CATALOG.ranks.iter().find(|(_, known)| *known == hash) {
        Some((encoding, _)) => {
            Some((catalog_spec(CATALOG.encodings.get(encoding)?), ModelInfo::default()))
        }
        None => llama::recognize(hash),
    }
}

/// The split pattern and special tokens of one of OpenAI's encodings.
pub fn catalog_spec(row: &Row) -> Spec {
    let split = Split::Regexes(Dialect::Tiktoken, vec![CATALOG.patterns[&row.pattern].clone()]);
    Spec::new(split, row.special_tokens().map(|(text, id)| AddedToken::special(text, id)).collect())
}
