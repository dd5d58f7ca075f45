//! The content hash by which a pickle knows that it has found the same model again.
//!
//! Stored pickles hold it, so it is taken over inputs alone: the vocabulary's bytes, the caller's
//! options and the settings that decide ids. No type of ours is serialized. Whatever changes it
//! must keep the old value in [`Fingerprint::earlier`].

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use xxhash_rust::xxh3::Xxh3;

use crate::error::Result;
use crate::formats::{Config, Contents, Format, Overrides, ParsedModel, Scope};
use crate::spec::{
    AddedToken, Definition, Dialect, Fingerprint, Framing, Normalizer, PrefixSpace, Spec, Split,
    Stage,
};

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

/// The hash of a vocabulary's bytes, taken before they are parsed.
pub struct Inputs {
    hasher: Xxh3,
    /// Whether the ids depend on naming the file or its folder.
    follows_scope: bool,
}

impl Inputs {
    pub fn new(contents: &Contents, config: &Config) -> Result<Self> {
        let mut hasher = Xxh3::new();
        hasher.update(&contents.bytes);
        if contents.format == Format::VocabJson {
            for merges in ["merges.txt", "vocab.bpe"] {
                hasher.update(config.companions.bytes(merges)?.unwrap_or_default());
            }
        }
        Ok(Self { hasher, follows_scope: contents.format == Format::SentencePiece })
    }

    pub fn fingerprint(
        &self,
        config: &Config,
        overrides: &Overrides,
        parsed: &ParsedModel,
    ) -> Fingerprint {
        let settings = config.tokenizer.as_object().into_iter().flatten();
        let settings: Vec<_> = settings
            .filter(|(key, _)| key.ends_with("_token") || SETTINGS.contains(&key.as_str()))
            .collect();
        let Overrides { pattern, special_tokens } = overrides;
        let model_type = &config.model["model_type"];
        let (added_ids, in_folder) =
            (&config.added_ids, self.follows_scope && config.scope == Scope::Folder);
        let rest = json!([pattern, special_tokens, settings, added_ids, model_type, in_folder]);

        // Version 0.1 hashed the bytes alone, or for its own engine the bytes and what it parsed.
        let mut earlier = vec![self.with("")];
        if let Definition::Pipeline(spec, _) = &parsed.definition {
            earlier.push(self.with(&as_in_version_0_1(spec, &parsed.info.framing)));
        }
        if let Some((spec, framing)) = &parsed.as_stated {
            earlier.push(self.with(&as_in_version_0_1(spec, framing)));
        }
        Fingerprint { current: self.with(&rest.to_string()), earlier }
    }

    fn with(&self, rest: &str) -> String {
        let mut hasher = self.hasher.clone();
        hasher.update(rest.as_bytes());
        format!("{:032x}", hasher.digest128())
    }
}

/// The JSON that version 0.1 hashed. It is written out here so that no rename can change it.
fn as_in_version_0_1(spec: &Spec, framing: &Framing) -> String {
    let added = spec.added.iter().map(|token| {
        let AddedToken { text, id, special, stage, lstrip, rstrip, single_word } = token;
        let stage = match stage {
            Stage::Raw => "Raw",
            Stage::Normalized => "Normalized",
            Stage::Never => "Never",
        };
        let text = Value::from(&**text);
        format!(
            "{{\"text\":{text},\"id\":{id},\"special\":{special},\"stage\":\"{stage}\",\
             \"lstrip\":{lstrip},\"rstrip\":{rstrip},\"single_word\":{single_word}}}"
        )
    });
    let split = match &spec.split {
        Split::Regexes(Dialect::Tiktoken, regexes) => json!({"Regexes": ["Tiktoken", regexes]}),
        Split::Regexes(Dialect::Oniguruma, regexes) => json!({"Regexes": ["Oniguruma", regexes]}),
        Split::Words { glued } => json!({"Words": {"glued": glued}}),
        Split::Scripts => json!("Scripts"),
        Split::Clip { .. } => Value::Null,
    };
    let normalizer = match &spec.normalizer {
        Normalizer::None => json!("None"),
        Normalizer::Nfc => json!("Nfc"),
        Normalizer::Lowercase => Value::Null,
        Normalizer::SentencePiece { charsmap, collapses_spaces, dummy_prefix } => {
            json!({"SentencePiece": {
                "charsmap": BASE64_STANDARD.encode(&charsmap.0),
                "collapses_spaces": collapses_spaces,
                "dummy_prefix": dummy_prefix,
            }})
        }
    };
    let prefix_space = json!(match spec.prefix_space {
        PrefixSpace::Never => "Never",
        PrefixSpace::First => "First",
        PrefixSpace::Always => "Always",
    });
    let (added, framing) =
        (added.collect::<Vec<_>>().join(","), json!([framing.before, framing.after]));
    format!("[[{added}],{split},{normalizer},{prefix_space},{framing}]")
}
