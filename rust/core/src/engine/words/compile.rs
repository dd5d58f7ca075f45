//! The WordPiece and Unigram models that our [`Words`](super::Words) engine runs.

use omnitok_model::{Compiled, Division, TrieModel};
use serde_json::Value;

use super::{Kind, WordsSpec, normalized_tokens};
use crate::engine::hf::TextStages;
use crate::spec::{AddedToken, METASPACE, Stage, Stages, as_id};

/// What a model's file says besides its stages.
struct Parts<'a> {
    json: &'a Value,
    /// Each token by its id. An empty one is a gap in the numbering.
    tokens: Vec<&'a str>,
    added: &'a [AddedToken],
    normalizer: TextStages,
}

/// Returns the spec and the tables, unless the model has to stay with `tokenizers`.
pub fn compile(
    json: &Value,
    stages: &Stages,
    added: Vec<AddedToken>,
) -> Option<(WordsSpec, Compiled)> {
    if !is_well_formed(json, &added) {
        return None;
    }
    let normalizer = TextStages::new(&json["normalizer"]).ok()?;
    let parts = Parts { json, tokens: tokens(&json["model"]["vocab"])?, added: &added, normalizer };
    let (kind, division, unknown_id) =
        wordpiece(&parts, stages).or_else(|| unigram(&parts, stages))?;
    let mut texts = parts.tokens.iter().copied().chain(added.iter().map(|token| &*token.text));
    let normalized: Vec<_> = added.iter().filter(|token| token.stage != Stage::Raw).collect();
    let is_found = |token: &&AddedToken| {
        matches!(kind, Kind::WordPiece { .. })
            && normalized_tokens::is_supported(token)
            && parts.normalizer.normalize(&token.text) == token.text
    };
    if texts.any(|text| text.contains(' '))
        || normalized.len() > normalized_tokens::MAX_TOKENS
        || !normalized.iter().all(is_found)
    {
        return None;
    }
    let in_tables = |text: &&str| match kind {
        Kind::WordPiece { .. } => text.to_string(),
        Kind::Unigram { .. } => text.replace(METASPACE, " "),
    };
    let tokens = parts.tokens.iter().map(in_tables).collect();
    let tables = TrieModel { tokens, unknown_id, division }.compile().ok()?;
    Some((WordsSpec { kind, added, normalizer: json["normalizer"].clone(), unknown_id }, tables))
}

/// Whether the version and the added tokens are as `tokenizers` writes them. If they are not, that
/// library decides what the file means. `added` is sorted by id.
fn is_well_formed(json: &Value, added: &[AddedToken]) -> bool {
    const FLAGS: [&str; 5] = ["special", "normalized", "lstrip", "rstrip", "single_word"];
    let is_whole = |token: &Value| {
        token["content"].is_string() && FLAGS.iter().all(|flag| token[flag].is_boolean())
    };
    let is_list = |listed: &Value| listed.as_array().is_some_and(|it| it.iter().all(is_whole));
    json.get("version").is_none_or(|version| version == "1.0")
        && json.get("added_tokens").is_none_or(is_list)
        && added.windows(2).all(|pair| pair[0].id != pair[1].id)
}

/// Reads Unigram's list of tokens with their scores, or WordPiece's map from tokens to ids.
fn tokens(vocab: &Value) -> Option<Vec<&str>> {
    if let Some(entries) = vocab.as_array() {
        return entries
            .iter()
            .map(|entry| entry[0].as_str().filter(|_| entry[2].is_null()))
            .collect();
    }
    let mut tokens = Vec::new();
    for (text, id) in vocab.as_object()? {
        let id = as_id(id)? as usize;
        tokens.resize(tokens.len().max(id + 1), "");
        tokens[id] = text;
    }
    Some(tokens)
}

fn wordpiece(parts: &Parts, stages: &Stages) -> Option<(Kind, Division, u32)> {
    let json = parts.json;
    let (model, decoder) = (&json["model"], &json["decoder"]);
    let prefix = model["continuing_subword_prefix"].as_str()?.to_owned();
    let max_word_chars = as_id(&model["max_input_chars_per_word"])?;
    let is_bert = (model["type"].is_null() || model["type"] == "WordPiece")
        && model["merges"].is_null()
        && types(&stages.normalizers) == ["BertNormalizer"]
        && types(&stages.pre_tokenizers) == ["BertPreTokenizer"]
        && decoder["type"] == "WordPiece"
        && decoder["prefix"] == prefix;
    // Ordinary text could become a control token that has no punctuation to split it.
    let is_one_word = |token: &AddedToken| {
        let word = token.text.strip_prefix(&prefix).unwrap_or(&token.text);
        token.is_control()
            && !model["vocab"][&token.text].is_null()
            && TextStages::bert_words(word).len() == 1
    };
    if !is_bert || parts.added.iter().any(is_one_word) {
        return None;
    }
    let unknown_id = as_id(&model["vocab"][model["unk_token"].as_str()?])?;
    let kind = Kind::WordPiece { prefix: prefix.clone(), cleanup: decoder["cleanup"].as_bool()? };
    Some((kind, Division::WordPiece { prefix, max_word_chars }, unknown_id))
}

fn unigram(parts: &Parts, stages: &Stages) -> Option<(Kind, Division, u32)> {
    let Parts { json, tokens, normalizer, .. } = parts;
    let model = &json["model"];
    let marks_every_word = |stage: &Value| {
        stage["type"] == "Metaspace"
            && stage["replacement"] == METASPACE.to_string()
            && (stage["prepend_scheme"].is_null() || stage["prepend_scheme"] == "always")
            && stage["add_prefix_space"] != false
            && stage["split"] != false
    };
    // Text is cut at these before it is normalized.
    let parts_words = |blank: &&str| {
        normalizer
            .normalize(&format!("a{blank}b"))
            .split(' ')
            .filter(|word| !word.is_empty())
            .count()
            == 2
    };
    let collapses_spaces =
        |stage: &Value| stage["pattern"]["Regex"] == " {2,}" && stage["content"] == " ";
    let keeps_spaces = match (&types(&stages.normalizers)[..], &types(&stages.pre_tokenizers)[..]) {
        (["Precompiled"], ["WhitespaceSplit", "Metaspace"]) => false,
        (["Precompiled", "Replace"], ["Metaspace"])
            if collapses_spaces(stages.normalizers[1])
                && normalizer.normalize("\u{2581}") == " "
                && tokens.contains(&"\u{2581}") =>
        {
            true
        }
        _ => return None,
    };
    let is_xlm_r = (model["type"].is_null() || model["type"] == "Unigram")
        && model["byte_fallback"] != true
        && marks_every_word(stages.pre_tokenizers.last()?)
        && marks_every_word(&json["decoder"])
        && [" ", "\t", "\r", "\n", "\r\n"].iter().all(parts_words);
    let entries = model["vocab"].as_array().filter(|_| is_xlm_r)?;
    let scores = entries.iter().map(|entry| entry[1].as_f64()).collect::<Option<_>>()?;
    Some((Kind::Unigram { keeps_spaces }, Division::Unigram { scores }, as_id(&model["unk_id"])?))
}

fn types<'a>(stages: &[&'a Value]) -> Vec<&'a str> {
    stages.iter().map(|stage| stage["type"].as_str().unwrap_or_default()).collect()
}
