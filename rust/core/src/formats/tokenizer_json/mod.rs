//! Reads Hugging Face's `tokenizer.json`. Our engine runs the files that a [`Spec`] describes
//! exactly, and any other file is passed unchanged to `tokenizers`.

mod clip;
mod framing;
mod parse;
mod sizes;
mod stages;

use std::collections::{HashMap, HashSet};

use omnitok_model::{Alphabet, Merges, Model};
use serde_json::Value;

pub use clip::CLIP_REGEX;
pub use parse::{MergeList, parse};

use super::config::{Config, added_token, added_token_json};
use super::contents::parse_json;
use super::token_strings::{TokenStrings, by_id, merge_parts};
use super::{ParsedModel, invalid};
use crate::error::Result;
use crate::spec::{
    AddedToken, Definition, ModelInfo, Normalizer, Spec, Stage, Stages, TokenFormat, as_id,
};

/// Merges that [`parse`] took out, and the bytes that it parsed.
type Taken<'a> = Option<(&'a MergeList, &'a [u8])>;

/// Reads a `tokenizer.json`, and adds the configuration's added tokens that it lacks.
pub fn read_with(mut json: Value, taken: Taken, config: &Config) -> Result<ParsedModel> {
    let mut listed = json["added_tokens"].as_array().cloned().unwrap_or_default();
    let texts: HashSet<&str> =
        listed.iter().filter_map(|token| token["content"].as_str()).collect();
    let mut lacking = config.all_added_tokens(&Value::Null, Vec::new());
    lacking.retain(|token| !texts.contains(&*token.text));
    if !lacking.is_empty() {
        listed.extend(lacking.iter().map(added_token_json));
        json["added_tokens"] = listed.into();
    }
    read(json, taken)
}

pub fn read(mut json: Value, taken: Taken) -> Result<ParsedModel> {
    // Dropout makes ids random, for training only.
    json["model"].get_mut("dropout").map(Value::take);
    sizes::check(&json)?;

    let (model, vocab) = (&json["model"], &json["model"]["vocab"]);
    let mut info = ModelInfo {
        framing: framing::read(&json["post_processor"])?,
        base_vocab_size: vocab_size(vocab),
        ..ModelInfo::default()
    };
    let unknown = model["unk_token"].as_str().map_or(&model["unk_id"], |text| &vocab[text]);
    info.special_ids.unk = as_id(unknown);

    let definition = match for_our_engine(&json, taken.map(|it| it.0), &Stages::new(&json))? {
        Some((spec, model)) => Definition::Pipeline(Box::new(spec), model),
        None => {
            // `tokenizers` would take an id that two tokens share, and keep one of them at random.
            let ids = vocab.as_object().into_iter().flatten();
            by_id(ids.filter_map(|(_, id)| Some((true, id.as_u64()?))))?;
            if let Some((_, bytes)) = taken {
                json["model"]["merges"] = parse_json(bytes)?["model"]["merges"].take();
            }
            let added = added_tokens(&json);
            Definition::TokenizerJson(json, added)
        }
    };
    Ok(ParsedModel { definition, info })
}

fn vocab_size(vocab: &Value) -> Option<usize> {
    vocab.as_object().map(|ids| ids.len()).or(vocab.as_array().map(Vec::len))
}

/// Describes the file to our engine, if that would give the same ids as `tokenizers`.
fn for_our_engine(
    json: &Value,
    merges: Option<&MergeList>,
    stages: &Stages,
) -> Result<Option<(Spec, Model)>> {
    let model = &json["model"];
    let is_blank = |key: &str| model[key].is_null() || model[key] == "";
    let is_plain_bpe = (is_blank("type") || model["type"] == "BPE")
        && is_blank("continuing_subword_prefix")
        && (is_blank("end_of_word_suffix") || clip::is_clip(model, stages));
    let token_format = match is_blank("end_of_word_suffix") {
        true => stages.token_format(),
        false => Some(TokenFormat::EndOfWord),
    };
    let (true, Some(vocab), Some(listed), Some(token_format)) =
        (is_plain_bpe, model["vocab"].as_object(), model["merges"].as_array(), token_format)
    else {
        return Ok(None);
    };

    let entries = vocab.iter().map(|(text, id)| match id.as_u64() {
        Some(id) => Ok((Some(&**text), id)),
        None => Err(invalid(format!("the token {text:?} has {id} for an id"))),
    });
    let token_strings = by_id(entries.collect::<Result<Vec<_>>>()?)?;
    let falls_back = model["byte_fallback"] == true;
    let strings = TokenStrings::new(
        &token_strings,
        token_format,
        falls_back && token_format == TokenFormat::Metaspace,
    );
    let (mut merges, are_all) = match merges {
        Some(merges) => strings.merges(merges.iter().map(Some))?,
        None => strings.merges(listed.iter().map(|merge| match merge {
            Value::String(line) => merge_parts(line),
            pair => pair[0].as_str().zip(pair[1].as_str()),
        }))?,
    };
    let added = added_tokens(json);

    let whole_pieces = model["ignore_merges"] == true;
    let (spec, alphabet) = if token_format == TokenFormat::EndOfWord {
        let word_ends = clip::word_ends(&strings).filter(|_| !whole_pieces);
        let spec = word_ends.as_ref().map(|_| clip::spec(stages, added));
        merges.splice(..0, word_ends.into_iter().flatten());
        (spec, Alphabet::Bytes)
    } else if token_format == TokenFormat::ByteLevel {
        if stages.splits_written_digits() {
            // Leaving out the merges across that split gives the same tokens as making it.
            let written = |id: u32| token_strings[id as usize].unwrap_or_default();
            let is_digit = |id| written(id).starts_with(char::is_numeric);
            merges.retain(|&(left, right)| is_digit(left) == is_digit(right));
        }
        let has_every_byte =
            (0..=u8::MAX).all(|byte| strings.id(&token_format.write(&[byte])).is_some());
        let drops_the_rest = is_blank("unk_token") && !falls_back;
        let is_plain =
            (has_every_byte || drops_the_rest) && !(whole_pieces && stages.splits_written_digits());
        (stages.byte_level(added).filter(|_| is_plain), Alphabet::Bytes)
    } else {
        let is_plain = !strings.byte_ids.is_empty() && !whole_pieces;
        let spec = stages.metaspace(strings.char_spec(None, added), &strings.tokens);
        (spec.filter(|_| is_plain), strings.char_alphabet(None))
    };
    let Some(mut spec) = spec.filter(|spec| are_all && matches_added_tokens(spec)) else {
        return Ok(None);
    };
    strings.keep_the_rest(&mut spec.added);
    let merges = Merges::List(merges);
    Ok(Some((spec, Model { tokens: strings.tokens, merges, alphabet, whole_pieces })))
}

/// Numbers the added tokens as `tokenizers` does. It ignores the ids in the file, and gives each
/// token that the model lacks the next free id.
fn added_tokens(json: &Value) -> Vec<AddedToken> {
    let (vocab, listed) = (&json["model"]["vocab"], json["added_tokens"].as_array());
    let listed = listed.into_iter().flatten().filter_map(|json| added_token(json, 0));
    let listed: Vec<AddedToken> = listed.collect();
    // A Unigram model has a list of tokens, and any other model has a map from tokens to ids.
    let texts: foldhash::HashSet<&str> = listed.iter().map(|token| &*token.text).collect();
    let entries = vocab.as_array().into_iter().flatten().zip(0..);
    let entries = entries.filter_map(|(entry, id)| Some((*texts.get(entry[0].as_str()?)?, id)));
    let unigram_ids: HashMap<&str, u32> = entries.collect();
    let id_of = |text: &str| as_id(&vocab[text]).or(unigram_ids.get(text).copied());

    let mut next_id = vocab_size(vocab).unwrap_or(0) as u32;
    let mut added = HashMap::<String, AddedToken>::new();
    for mut token in listed.iter().cloned() {
        let earlier = added.get(&token.text);
        token.special |= earlier.is_some_and(|earlier| earlier.special);
        token.id = earlier.map(|earlier| earlier.id).or(id_of(&token.text)).unwrap_or_else(|| {
            next_id += 1;
            next_id - 1
        });
        added.insert(token.text.clone(), token);
    }
    let mut added: Vec<AddedToken> = added.into_values().collect();
    added.sort_by(|a, b| (a.id, &a.text).cmp(&(b.id, &b.text)));
    added
}

/// Whether the normalizer leaves alone the tokens that are matched after it, and their edges. A
/// prefix space is the one change that the engine follows.
fn matches_added_tokens(spec: &Spec) -> bool {
    spec.added.iter().filter(|token| token.stage == Stage::Normalized).all(|token| {
        let is_ascii_word = token.text.chars().all(|c| c.is_ascii_graphic());
        match spec.normalizer {
            Normalizer::None => true,
            Normalizer::Nfc => token.text.is_ascii(),
            Normalizer::Lowercase => is_ascii_word && token.text == token.text.to_lowercase(),
            Normalizer::SentencePiece { .. } => {
                is_ascii_word
                    && !(token.lstrip || token.rstrip || spec.prefixes_added && token.single_word)
            }
        }
    })
}
