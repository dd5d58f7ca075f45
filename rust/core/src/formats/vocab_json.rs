//! GPT-2's `vocab.json` and `merges.txt`, where no tokenizer class reads them: the folder names
//! none, or the caller gives the pattern or the special tokens.

use std::collections::HashSet;

use omnitok_model::{Alphabet, Merges, Model};
use omnitok_split::Pattern;
use serde_json::Value;

use super::Overrides;
use super::config::Config;
use super::token_strings::{TokenStrings, by_id, merge_parts};
use super::{ParsedModel, invalid, ranks};
use crate::error::{Error, Result};
use crate::spec::{
    AddedToken, Dialect, Framing, Normalizer, PrefixSpace, Spec, Split, TokenFormat,
};

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Gpt2,
    Roberta,
    Qwen2,
}

pub fn read(vocab: Value, config: &Config, overrides: &Overrides) -> Result<ParsedModel> {
    let lines = merge_lines(config)?;
    let entries = vocab.as_object().into_iter().flatten();
    let token_strings =
        by_id(entries.filter_map(|(text, id)| Some((Some(&**text), id.as_u64()?))))?;
    let strings = TokenStrings::new(&token_strings, TokenFormat::ByteLevel, false);
    let family = family(config, &strings, overrides)?;
    let (merges, _) = strings.merges(lines.map(merge_parts))?;

    let split = match (&overrides.pattern, family) {
        (Some(regex), _) => Split::Regexes(Dialect::Tiktoken, vec![regex.clone()]),
        (None, Family::Qwen2) => Split::known(Pattern::Qwen2),
        (None, _) => Split::known(Pattern::Gpt2),
    };
    let added = ranks::given_special_tokens(overrides)
        .unwrap_or_else(|| added_tokens(config, &strings, family));
    let mut spec = Spec {
        normalizer: if family == Family::Qwen2 { Normalizer::Nfc } else { Normalizer::None },
        prefix_space: if config.tokenizer["add_prefix_space"] == true {
            PrefixSpace::Always
        } else {
            PrefixSpace::Never
        },
        ..Spec::new(split, added)
    };
    strings.keep_the_rest(&mut spec.added);
    let ids = |text| strings.id(text).filter(|_| family == Family::Roberta).into_iter().collect();
    let framing = Framing { before: ids("<s>"), after: ids("</s>") };
    let (merges, alphabet) = (Merges::List(merges), Alphabet::Bytes);
    let mut parsed = ParsedModel::new(
        spec,
        Model { tokens: strings.tokens, merges, alphabet, whole_pieces: false },
    );
    parsed.info.framing = framing;
    Ok(parsed)
}

pub fn merge_lines(config: &Config) -> Result<impl Iterator<Item = &str>> {
    let merges = config.companions.text("merges.txt")?.or(config.companions.text("vocab.bpe")?);
    let merges =
        merges.ok_or_else(|| invalid("it is a vocab.json with no merges.txt beside it"))?;
    Ok(merges.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("#version")))
}

fn family(config: &Config, strings: &TokenStrings, overrides: &Overrides) -> Result<Family> {
    let class =
        config.tokenizer["tokenizer_class"].as_str().or(config.model["model_type"].as_str());
    let kind = class.map(|class| class.to_lowercase().replace("tokenizer", "").replace("fast", ""));
    let is_byte_level = strings.id("\u{120}").is_some() && strings.id("a</w>").is_none();
    match kind.as_deref().filter(|_| is_byte_level) {
        Some("roberta" | "bart" | "longformer" | "led") => Ok(Family::Roberta),
        Some("qwen2" | "qwen3" | "qwen2_moe" | "qwen3_moe") => Ok(Family::Qwen2),
        Some("gpt2" | "gpt_neo" | "gptj" | "codegen" | "phi" | "opt") => Ok(Family::Gpt2),
        Some(_) if overrides.pattern.is_some() => Ok(Family::Gpt2),
        None if is_byte_level && strings.id("<s>") == Some(0) => Ok(Family::Roberta),
        None if is_byte_level => Ok(Family::Gpt2),
        _ => Err(Error::Unsupported(format!(
            "it is the vocab.json of {:?}, whose way to split text is not known; load the \
             model's tokenizer.json",
            class.unwrap_or("a model without byte-level tokens")
        ))),
    }
}

fn added_tokens(config: &Config, strings: &TokenStrings, family: Family) -> Vec<AddedToken> {
    let mut added = config.added_tokens();
    let mut ids: HashSet<u32> = added.iter().map(|token| token.id).collect();
    let customary: &[&str] = match family {
        Family::Roberta => &["<s>", "</s>", "<pad>", "<unk>", "<mask>"],
        Family::Gpt2 | Family::Qwen2 => &["<|endoftext|>"],
    };
    for text in config.special_texts().chain(customary.iter().copied()) {
        if let Some(id) = strings.id(text).filter(|&id| ids.insert(id)) {
            added.push(AddedToken { lstrip: text == "<mask>", ..AddedToken::special(text, id) });
        }
    }
    added
}
