//! Mistral's `tekken.json`: ranks, whose ids start after those of the special tokens.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

use super::contents::{Format, typed};
use super::limits::TEKKEN_SPECIAL_TOKENS;
use super::token_strings::by_id;
use super::{ParsedModel, invalid, ranks};
use crate::error::Result;
use crate::spec::{AddedToken, Dialect, Spec, Split};

/// What mistral-common takes for the special tokens of a file that lists none.
const DEFAULT_SPECIAL_TOKENS: &str = "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] \
    [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] \
    [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]";

#[derive(Deserialize)]
struct File {
    config: Config,
    vocab: Vec<Token>,
    special_tokens: Option<Vec<Special>>,
}

#[derive(Deserialize)]
struct Config {
    pattern: String,
    default_vocab_size: u64,
    default_num_special_tokens: u32,
}

#[derive(Deserialize)]
struct Token {
    rank: u32,
    token_bytes: String,
}

#[derive(Deserialize)]
struct Special {
    rank: u32,
    token_str: String,
}

pub fn read(json: Value) -> Result<ParsedModel> {
    let File { config, vocab, special_tokens } = typed(json, Format::Tekken)?;
    let special_count = config.default_num_special_tokens;
    let ends = special_tokens.iter().flatten().map(|token| token.rank.saturating_add(1));
    TEKKEN_SPECIAL_TOKENS.check_each(ends.chain([special_count]).map(|count| count as usize))?;
    let used = config.default_vocab_size.checked_sub(special_count.into());
    let used = used.and_then(|used| vocab.get(..usize::try_from(used).ok()?)).ok_or_else(|| {
        invalid(format!("its default_vocab_size does not fit its {} tokens", vocab.len()))
    })?;
    let ranked = used.iter().map(|Token { rank, token_bytes }| {
        let bytes = BASE64_STANDARD.decode(token_bytes);
        let bytes =
            bytes.map_err(|_| invalid(format!("the token of rank {rank} is not Base64")))?;
        Ok((bytes, u64::from(*rank) + u64::from(special_count)))
    });

    let names = match special_tokens {
        Some(listed) => {
            by_id(listed.into_iter().map(|token| (token.token_str, token.rank.into())))?
        }
        None => DEFAULT_SPECIAL_TOKENS.split(' ').map(String::from).collect(),
    };
    let name = |id: u32| names.get(id as usize).filter(|name| !name.is_empty()).cloned();
    let added = (0..special_count.max(names.len() as u32))
        .map(|id| AddedToken::special(name(id).unwrap_or_else(|| format!("<SPECIAL_{id}>")), id));

    let split = Split::Regexes(Dialect::Tiktoken, vec![config.pattern]);
    let mut parsed =
        ranks::parsed_model(ranked.collect::<Result<_>>()?, Spec::new(split, added.collect()))?;
    let bos = names.iter().position(|name| name == "<s>");
    parsed.info.framing.before.extend(bos.map(|id| id as u32));
    Ok(parsed)
}
