//! GPT-2's `vocab.json` and `merges.txt`. They say nothing of splitting, so the model's kind
//! must: the result is what Transformers would make of them.

use std::collections::HashSet;

use omnitok_bpe::{Alphabet, Merges, Model};
use omnitok_split::Pattern;
use serde_json::Value;

use super::config::Config;
use super::spelled::{Spelled, by_id, merge_parts};
use super::{Recipe, invalid, ranks};
use crate::engine::{AddedToken, Dialect, Normalizer, Padding, Spec, Spelling, Split};
use crate::error::{Error, Result};
use crate::load::LoadOptions;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Gpt2,
    Roberta,
    Qwen2,
}

pub fn read(
    vocab: Value,
    merges: Option<&str>,
    config: &Config,
    options: &LoadOptions,
) -> Result<Recipe> {
    let merges =
        merges.ok_or_else(|| invalid("it is a vocab.json with no merges.txt beside it"))?;
    let entries = vocab.as_object().into_iter().flatten();
    let spellings = by_id(entries.filter_map(|(text, id)| Some((Some(&**text), id.as_u64()?))))?;
    let spelled = Spelled::new(&spellings, Spelling::ByteLevel, false);
    let family = family(config, &spelled, options)?;
    let lines =
        merges.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("#version"));
    let (merges, _) = spelled.merges(lines.map(merge_parts))?;

    let split = match (&options.pattern, family) {
        (Some(regex), _) => Split::Regexes(Dialect::Tiktoken, vec![regex.clone()]),
        (None, Family::Qwen2) => Split::known(Pattern::Qwen2),
        (None, _) => Split::known(Pattern::Gpt2),
    };
    let added = ranks::given_special_tokens(options)
        .unwrap_or_else(|| added_tokens(config, &spelled, family));
    let mut spec = Spec {
        normalizer: if family == Family::Qwen2 { Normalizer::Nfc } else { Normalizer::None },
        padding: if config.tokenizer["add_prefix_space"] == true {
            Padding::Always
        } else {
            Padding::Never
        },
        ..Spec::new(split, added)
    };
    spelled.keep_the_rest(&mut spec.added);
    let marker =
        |text| spelled.id(text).filter(|_| family == Family::Roberta).into_iter().collect();
    let markers = (marker("<s>"), marker("</s>"));
    let (merges, alphabet) = (Merges::List(merges), Alphabet::Bytes);
    let mut recipe =
        Recipe::new(spec, Model { tokens: spelled.tokens, merges, alphabet, whole_pieces: false });
    recipe.metadata.markers = markers;
    Ok(recipe)
}

fn family(config: &Config, spelled: &Spelled, options: &LoadOptions) -> Result<Family> {
    let class =
        config.tokenizer["tokenizer_class"].as_str().or(config.model["model_type"].as_str());
    let kind = class.map(|class| class.to_lowercase().replace("tokenizer", "").replace("fast", ""));
    let is_byte_level = spelled.id("\u{120}").is_some() && spelled.id("a</w>").is_none();
    match kind.as_deref().filter(|_| is_byte_level) {
        Some("roberta" | "bart" | "longformer" | "led") => Ok(Family::Roberta),
        Some("qwen2" | "qwen3" | "qwen2_moe" | "qwen3_moe") => Ok(Family::Qwen2),
        Some("gpt2" | "gpt_neo" | "gptj" | "codegen" | "phi" | "opt") => Ok(Family::Gpt2),
        Some(_) if options.pattern.is_some() => Ok(Family::Gpt2),
        None if is_byte_level && spelled.id("<s>") == Some(0) => Ok(Family::Roberta),
        None if is_byte_level => Ok(Family::Gpt2),
        _ => Err(Error::Unsupported(format!(
            "it is the vocab.json of {:?}, whose way to split text is not known; load the \
             model's tokenizer.json",
            class.unwrap_or("a model without byte-level tokens")
        ))),
    }
}

fn added_tokens(config: &Config, spelled: &Spelled, family: Family) -> Vec<AddedToken> {
    let mut added = config.added_tokens();
    let mut ids: HashSet<u32> = added.iter().map(|token| token.id).collect();
    let customary: &[&str] = match family {
        Family::Roberta => &["<s>", "</s>", "<pad>", "<unk>", "<mask>"],
        Family::Gpt2 | Family::Qwen2 => &["<|endoftext|>"],
    };
    for text in config.special_texts().chain(customary.iter().copied()) {
        if let Some(id) = spelled.id(text).filter(|&id| ids.insert(id)) {
            added.push(AddedToken { lstrip: text == "<mask>", ..AddedToken::special(text, id) });
        }
    }
    added
}
