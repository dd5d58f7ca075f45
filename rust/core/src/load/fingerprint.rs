//! The hash by which a pickle or a folder of shards knows that it has found the same model again.
//!
//! Users store it, so it must not change while the ids stay the same. It is therefore taken over
//! inputs alone: the vocabulary's bytes, the caller's options and the settings that decide ids.

use serde_json::json;
use xxhash_rust::xxh3::Xxh3;

use crate::error::Result;
use crate::formats::{Config, Contents, Format, Overrides, Scope, renumbers_pieces};

/// The keys of `tokenizer_config.json` that can decide ids, besides those that end in `_token`.
const SETTINGS: [&str; 15] = [
    "add_prefix_space",
    "added_tokens_decoder",
    "additional_special_tokens",
    "do_basic_tokenize",
    "do_lower_case",
    "extra_ids",
    "extra_special_tokens",
    "language",
    "legacy",
    "never_split",
    "predict_timestamps",
    "strip_accents",
    "task",
    "tokenize_chinese_chars",
    "tokenizer_class",
];

pub fn fingerprint(contents: &Contents, config: &Config, overrides: &Overrides) -> Result<String> {
    let mut hasher = Xxh3::new();
    hasher.update(&contents.bytes);
    if contents.format == Format::VocabJson {
        for merges in ["merges.txt", "vocab.bpe"] {
            hasher.update(config.companions.bytes(merges)?.unwrap_or_default());
        }
    }
    let settings = config.tokenizer.as_object().into_iter().flatten();
    let settings: Vec<_> = settings
        .filter(|(key, _)| key.ends_with("_token") || SETTINGS.contains(&key.as_str()))
        .collect();
    let Overrides { pattern, special_tokens } = overrides;
    let (added_ids, model_type) = (&config.added_ids, &config.model["model_type"]);
    let is_as_in_folder = contents.format == Format::SentencePiece
        && (config.scope == Scope::Folder || renumbers_pieces(config));
    let rest = json!([pattern, special_tokens, settings, added_ids, model_type, is_as_in_folder]);
    hasher.update(rest.to_string().as_bytes());
    Ok(format!("{:032x}", hasher.digest128()))
}
