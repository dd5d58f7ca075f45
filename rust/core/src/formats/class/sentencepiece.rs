//! The classes that renumber or extend the pieces of a SentencePiece file, or handle its spaces in
//! their own way.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::stages::{complete, special_text};
use super::{Class, unknown};
use crate::error::Result;
use crate::formats::Format;
use crate::formats::config::Config;
use crate::formats::limits::{PIECE_CHARS, SENTINELS};
use crate::formats::pieces::{Algorithm, Kind, Piece};
use crate::formats::sentencepiece::Proto;
use crate::spec::{AddedToken, METASPACE};

pub fn convert(class: Class, bytes: &[u8], config: &Config) -> Result<Option<Value>> {
    let proto = Proto::parse(bytes)?;
    match class {
        Class::Llama | Class::Gemma => bpe(class, &proto.pieces, config).map(Some),
        Class::T5 | Class::XlmRoberta | Class::Camembert => {
            unigram(class, &proto, config).map(Some)
        }
        // Such a folder was saved for its tokenizer.json, whose ids are often shifted.
        Class::Generic if proto.algorithm()? == Algorithm::Unigram => {
            let class = config.tokenizer["tokenizer_class"].as_str();
            Err(unknown(class.unwrap_or("a generic tokenizer"), Format::SentencePiece))
        }
        _ => Ok(None),
    }
}

fn unigram(class: Class, proto: &Proto, config: &Config) -> Result<Value> {
    let special = |name| json!([special_text(class, config, name).unwrap_or_default(), 0.0]);
    let scored = |piece: &Piece| json!([piece.text, f64::from(piece.score)]);
    let from = |start| proto.pieces.iter().skip(start).map(scored);
    let mut others = added(&proto.pieces, &[Kind::Control]);
    let (vocab, unknown_id): (Vec<Value>, _) = match class {
        Class::T5 => {
            let count = config.tokenizer["extra_ids"].as_u64().unwrap_or(100);
            SENTINELS.check(count as usize)?;
            let sentinels = || (0..count).rev().map(|number| format!("<extra_id_{number}>"));
            others.extend(sentinels().map(|text| AddedToken::special(text, 0)));
            (from(0).chain(sentinels().map(|text| json!([text, 0.0]))).collect(), 2)
        }
        // fairseq puts its own special tokens first.
        Class::XlmRoberta => {
            let first = ["bos", "pad", "eos", "unk"].map(special).into_iter();
            (first.chain(from(3)).chain([special("mask")]).collect(), 3)
        }
        _ => {
            let unused = |text: &str, score: f64| json!([format!("{text}NOTUSED"), score]);
            let first = [unused("<s>", 0.0), special("pad"), unused("</s>", 0.0), special("unk")];
            let first = first.into_iter().chain([unused("<unk>", -100.0)]);
            (first.chain(from(1)).chain([special("mask")]).collect(), 3)
        }
    };
    let adds_space = class == Class::T5 || config.tokenizer["add_prefix_space"] != false;
    let metaspace = metaspace(if adds_space { "always" } else { "never" }, true);
    let charsmap = Some(proto.charsmap()).filter(|charsmap| !charsmap.is_empty());
    let json = json!({
        "normalizer": charsmap.map(|charsmap| {
            json!({"type": "Precompiled", "precompiled_charsmap": BASE64_STANDARD.encode(charsmap)})
        }),
        "pre_tokenizer": {"type": "Sequence",
                          "pretokenizers": [{"type": "WhitespaceSplit"}, metaspace]},
        "model": {"type": "Unigram", "vocab": vocab, "unk_id": unknown_id},
        "decoder": metaspace,
    });
    complete(class, json, others, config)
}

fn bpe(class: Class, pieces: &[Piece], config: &Config) -> Result<Value> {
    PIECE_CHARS.check_each(pieces.iter().map(|piece| piece.text.chars().count()))?;
    let ids: HashMap<&str, u32> = pieces.iter().map(|piece| piece.text).zip(0..).collect();
    // transformers ranks merges by id and not by score. In Llama 2, that puts runs of spaces first.
    let merges = pieces.iter().flat_map(|piece| {
        let halves = piece.text.char_indices().skip(1).map(|(at, _)| piece.text.split_at(at));
        halves.filter(|(left, right)| ids.contains_key(left) && ids.contains_key(right))
    });
    let merges: Value = merges.map(|halves| json!(halves)).collect();
    let vocab: Map<_, _> = ids.iter().map(|(&text, &id)| (text.into(), id.into())).collect();

    let replace = |old: char, new: char| json!({"type": "Replace", "pattern": {"String": old}, "content": new});
    let mut decoders =
        vec![replace(METASPACE, ' '), json!({"type": "ByteFallback"}), json!({"type": "Fuse"})];
    let mut json = json!({"model": {"type": "BPE", "vocab": vocab, "merges": merges,
                                    "byte_fallback": true, "fuse_unk": true}});
    if class == Class::Gemma {
        json["normalizer"] = replace(' ', METASPACE);
        json["model"]["unk_token"] = special_text(class, config, "unk").into();
    } else if config.tokenizer["add_prefix_space"] == false {
        json["pre_tokenizer"] = metaspace("never", false);
    } else {
        let is_legacy = config.tokenizer["legacy"] == true;
        json["pre_tokenizer"] = metaspace(if is_legacy { "always" } else { "first" }, false);
        decoders.push(json!({"type": "Strip", "content": " ", "start": 1, "stop": 0}));
    }
    json["decoder"] = json!({"type": "Sequence", "decoders": decoders});
    complete(class, json, added(pieces, &[Kind::Control, Kind::UserDefined]), config)
}

fn metaspace(prepend_scheme: &str, split: bool) -> Value {
    json!({"type": "Metaspace", "replacement": METASPACE, "prepend_scheme": prepend_scheme,
           "split": split})
}

fn added(pieces: &[Piece], kinds: &[Kind]) -> Vec<AddedToken> {
    let token = |piece: &Piece| AddedToken {
        special: piece.kind == Kind::Control,
        ..AddedToken::special(piece.text, 0)
    };
    pieces.iter().filter(|piece| kinds.contains(&piece.kind)).map(token).collect()
}
