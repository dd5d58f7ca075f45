//! tiktoken's rank files: on each line a token in Base64, and its rank, which is also its id.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use omnitok_catalog::{CATALOG, Pre, Row};
use omnitok_model::Model;
use sha2::{Digest, Sha256};

use super::Overrides;
use super::config::Config;
use super::limits::TOKENS;
use super::token_strings::by_id;
use super::{ParsedModel, invalid, llama};
use crate::error::{Error, Result};
use crate::spec::{AddedToken, Dialect, ModelInfo, Spec, Split};

const KIMI: &str = "b6c497a7469b33ced9c38afb1ad6e47f03f5e5dc05f15930799210ec050c5103";
/// How many special tokens Kimi's code puts after the ranks. Its configuration names some of them.
const KIMI_RESERVED: u32 = 256;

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

    let known = recognize(&hash);
    let is_kimi = known.is_none() && is_kimi(&hash, config);
    let (split, stated, mut info) = match known {
        Some((spec, info)) => (Some(spec.split), spec.added, info),
        None => (is_kimi.then(kimi_split).flatten(), config.added_tokens(), ModelInfo::default()),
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
    let added = given_special_tokens(overrides).unwrap_or_else(|| {
        let first = ranked.len() as u32;
        let reserved = |id| AddedToken::special(format!("<|reserved_token_{id}|>"), id);
        let own =
            if is_kimi { (first..first + KIMI_RESERVED).map(reserved).collect() } else { stated };
        configured(own, config)
    });
    Ok(ParsedModel { info, ..parsed_model(ranked, Spec::new(split, added))? })
}

/// Returns the configuration's tokens, and those in the publisher's `own` that none replaces.
fn configured(mut own: Vec<AddedToken>, config: &Config) -> Vec<AddedToken> {
    let listed = config.added_tokens();
    let (ids, texts): (HashSet<u32>, HashSet<&str>) =
        listed.iter().map(|token| (token.id, &*token.text)).unzip();
    own.retain(|token| !ids.contains(&token.id) && !texts.contains(&*token.text));
    [own, listed].concat()
}

fn is_kimi(hash: &str, config: &Config) -> bool {
    let code = config.tokenizer["auto_map"]["AutoTokenizer"][0].as_str();
    hash == KIMI || code.is_some_and(|code| code.ends_with("tokenization_kimi.TikTokenTokenizer"))
}

fn kimi_split() -> Option<Split> {
    Some(Split::Regexes(Dialect::Tiktoken, Pre::find("kimi-k2")?.split?))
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
