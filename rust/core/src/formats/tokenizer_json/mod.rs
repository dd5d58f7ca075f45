//! Hugging Face's `tokenizer.json`. Our engine takes the ones that a [`Spec`] describes exactly,
//! and the delegate all the others.

mod markers;
mod sizes;
mod stages;
mod words;

use std::collections::HashMap;

use omnitok_bpe::{Alphabet, Merges, Model};
use serde_json::Value;

use super::config::{added_token, as_id};
use super::spelled::{Spelled, by_id, merge_parts};
use super::{Recipe, Runner, invalid};
use crate::engine::{AddedToken, Delegate, Normalizer, Spec, Spelling, Stage};
use crate::error::Result;
use crate::tokenizer::Metadata;
use stages::Stages;

/// `bytes` are what `json` was parsed from.
pub fn read(mut json: Value, bytes: &[u8]) -> Result<Recipe> {
    // Dropout makes ids random, for training only.
    let dropout = json["model"].get_mut("dropout").map(Value::take).unwrap_or_default();
    let rewritten = (!dropout.is_null()).then(|| json.to_string());
    sizes::check(&json)?;

    let stages = Stages::new(&json);
    let runner = match ours(&json, &stages)? {
        Some((spec, model)) => Runner::Ours(Box::new(spec), model),
        None => {
            // The delegate would take an id that two tokens share, and keep one of them at random.
            let vocab = json["model"]["vocab"].as_object().into_iter().flatten();
            by_id(vocab.filter_map(|(_, id)| Some((true, id.as_u64()?))))?;
            let bytes = rewritten.as_ref().map_or(bytes, String::as_bytes);
            let delegate = Delegate::new(bytes, &stages.normalizers, &stages.pre_tokenizers)?;
            match words::compile(&json, bytes, &stages, &delegate) {
                Some((spec, tables)) => Runner::Words(Box::new(delegate), spec, tables),
                None => Runner::Delegate(Box::new(delegate)),
            }
        }
    };
    let markers = markers::read(&json["post_processor"])?;
    let mut metadata = Metadata { markers, ..Metadata::default() };
    let model = &json["model"];
    let unknown =
        model["unk_token"].as_str().map_or(&model["unk_id"], |text| &model["vocab"][text]);
    metadata.roles.unk = as_id(unknown);
    Ok(Recipe { runner, metadata })
}

fn ours(json: &Value, stages: &Stages) -> Result<Option<(Spec, Model)>> {
    let model = &json["model"];
    let is_blank = |key: &str| model[key].is_null() || model[key] == "";
    let is_plain_bpe = (is_blank("type") || model["type"] == "BPE")
        && is_blank("continuing_subword_prefix")
        && is_blank("end_of_word_suffix");
    let (true, Some(vocab), Some(merges), Some(spelling)) =
        (is_plain_bpe, model["vocab"].as_object(), model["merges"].as_array(), stages.spelling())
    else {
        return Ok(None);
    };

    let entries = vocab.iter().map(|(text, id)| match id.as_u64() {
        Some(id) => Ok((Some(&**text), id)),
        None => Err(invalid(format!("the token {text:?} has {id} for an id"))),
    });
    let spellings = by_id(entries.collect::<Result<Vec<_>>>()?)?;
    let falls_back = model["byte_fallback"] == true;
    let spelled = Spelled::new(&spellings, spelling, falls_back && spelling == Spelling::Metaspace);
    let (merges, are_all) = spelled.merges(merges.iter().map(|merge| match merge {
        Value::String(line) => merge_parts(line),
        pair => pair[0].as_str().zip(pair[1].as_str()),
    }))?;
    let added = added_tokens(&json["added_tokens"], &spelled, vocab.len() as u32);

    let whole_pieces = model["ignore_merges"] == true;
    let (spec, alphabet) = if spelling == Spelling::ByteLevel {
        let has_every_byte =
            (0..=u8::MAX).all(|byte| spelled.id(&spelling.write(&[byte])).is_some());
        let drops_the_rest = is_blank("unk_token") && !falls_back;
        (stages.byte_level(added).filter(|_| has_every_byte || drops_the_rest), Alphabet::Bytes)
    } else {
        let is_plain = !spelled.byte_ids.is_empty() && !whole_pieces;
        let spec = stages.metaspace(spelled.char_spec(None, added), &spelled.tokens);
        (spec.filter(|_| is_plain), spelled.char_alphabet(None))
    };
    let Some(mut spec) = spec.filter(|spec| are_all && matches_added_tokens(spec)) else {
        return Ok(None);
    };
    spelled.keep_the_rest(&mut spec.added);
    let merges = Merges::List(merges);
    Ok(Some((spec, Model { tokens: spelled.tokens, merges, alphabet, whole_pieces })))
}

/// `tokenizers` pays no heed to the ids that are written here: a token that the model lacks
/// gets the next free one.
fn added_tokens(listed: &Value, spelled: &Spelled, mut next_id: u32) -> Vec<AddedToken> {
    let mut added = HashMap::<String, AddedToken>::new();
    for mut token in listed.as_array().into_iter().flatten().filter_map(|json| added_token(json, 0))
    {
        let earlier = added.get(&token.text);
        token.special |= earlier.is_some_and(|earlier| earlier.special);
        token.id =
            earlier.map(|earlier| earlier.id).or(spelled.id(&token.text)).unwrap_or_else(|| {
                next_id += 1;
                next_id - 1
            });
        added.insert(token.text.clone(), token);
    }
    let mut added: Vec<AddedToken> = added.into_values().collect();
    added.sort_by(|a, b| (a.id, &a.text).cmp(&(b.id, &b.text)));
    added
}

/// Whether the normalizer leaves alone the tokens that are matched after it, and their edges.
fn matches_added_tokens(spec: &Spec) -> bool {
    spec.added.iter().filter(|token| token.stage == Stage::Normalized).all(|token| {
        let is_ascii_word = token.text.chars().all(|c| c.is_ascii_graphic());
        match spec.normalizer {
            Normalizer::None => true,
            Normalizer::Nfc => token.text.is_ascii(),
            Normalizer::SentencePiece { dummy_prefix, .. } => {
                is_ascii_word && !(dummy_prefix || token.lstrip || token.rstrip)
            }
        }
    })
}
