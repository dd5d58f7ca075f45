//! The vocabulary in a GGUF, read as llama.cpp reads it.

mod head;
mod pre;
mod settings;

use std::io::Read;

use omnitok_catalog::Pre;
use omnitok_model::{Alphabet, Merges, Model};
use serde_json::{Map, Value, json};

pub use head::MAGIC as GGUF_MAGIC;

use super::config::added_token_json;
use super::limits::TOKENS;
use super::pieces::{self, Algorithm, Kind, Piece};
use super::token_strings::{TokenStrings, merge_parts};
use super::{ParsedModel, invalid, tokenizer_json};
use crate::error::{Error, Result};
use crate::spec::{
    AddedToken, Blob, METASPACE, ModelInfo, Normalizer, Spec, SpecialIds, Stage, TokenFormat,
    byte_token,
};
use head::Head;
use settings::Settings;

/// The bytes of the head, or `None` if `source` is no GGUF.
pub fn read_gguf_head(source: &mut dyn Read) -> Result<Option<Vec<u8>>> {
    Ok(Head::read(source)?.map(|head| head.bytes))
}

pub fn read(mut bytes: &[u8]) -> Result<ParsedModel> {
    let head = Head::read(&mut bytes)?.ok_or_else(|| invalid("it is not a GGUF"))?;
    let pieces = pieces(&head)?;
    let (head, pieces) = (&head, &pieces[..]);
    let settings = Settings::stated(head).corrected(head, pieces)?;
    let flag = |key: &str| head.flag(&format!("tokenizer.ggml.{key}"));
    let checked = |id: Option<u64>| id.filter(|&id| id < pieces.len() as u64).map(|id| id as u32);
    let id = |role: &str| checked(head.integer(&format!("tokenizer.ggml.{role}_token_id")));
    let eos = checked(settings.eos_id);
    let mut special_ids =
        SpecialIds { bos: id("bos"), eos, pad: id("padding"), unk: id("unknown") };

    let (mut parsed, adds_bos, adds_eos) = match settings.model {
        "gpt2" => {
            let pre = pre::find(settings.pre)?;
            (merged(head, pieces, &pre)?, pre.adds_bos, false)
        }
        "gemma4" => (merged(head, pieces, &pre::find("gemma4")?)?, true, false),
        "llama" => {
            (special_ids.bos, special_ids.eos) =
                (special_ids.bos.or(Some(1)), special_ids.eos.or(Some(2)));
            let normalizer = Normalizer::metaspace(flag("add_space_prefix").unwrap_or(true));
            let added = added_tokens(head, pieces);
            (pieces::parsed_model(pieces, Algorithm::Bpe, normalizer, added)?, true, false)
        }
        "t5" => {
            special_ids.eos = special_ids.eos.or(Some(1));
            let normalizer = Normalizer::SentencePiece {
                charsmap: Blob(settings.charsmap.clone()),
                collapses_spaces: flag("remove_extra_whitespaces").unwrap_or(false),
                dummy_prefix: flag("add_space_prefix").unwrap_or(false),
            };
            let added = added_tokens(head, pieces);
            (pieces::parsed_model(pieces, Algorithm::Unigram, normalizer, added)?, false, true)
        }
        "bert" => {
            // The key is misspelled in every file.
            (special_ids.bos, special_ids.eos) =
                (special_ids.bos.or(id("cls")), id("seperator").or(special_ids.eos));
            (word_pieces(head, pieces, special_ids.unk.unwrap_or(100))?, true, true)
        }
        model => {
            return Err(Error::Unsupported(format!(
                "its tokenizer.ggml.model is {model:?}, and only gpt2, llama, gemma4, t5 and bert \
                 are read; load the model's tokenizer.json"
            )));
        }
    };

    let info = &mut parsed.info;
    info.special_ids = SpecialIds { unk: special_ids.unk.or(info.special_ids.unk), ..special_ids };
    info.framing.before.extend(special_ids.bos.filter(|_| settings.adds_bos.unwrap_or(adds_bos)));
    info.framing
        .after
        .extend(special_ids.eos.filter(|_| flag("add_eos_token").unwrap_or(adds_eos)));
    let architecture = head.text("general.architecture").unwrap_or_default();
    info.context_window = head.integer(&format!("{architecture}.context_length"));
    let template = head.text("tokenizer.chat_template");
    info.chat.templates.extend(template.map(|source| ("default".into(), source.into())));
    Ok(parsed)
}

fn pieces(head: &Head) -> Result<Vec<Piece<'_>>> {
    let texts = head.texts("tokenizer.ggml.tokens")?;
    TOKENS.check(texts.len())?;
    if texts.is_empty() {
        return Err(invalid(
            "it is a GGUF with no vocabulary, such as a projector or a later shard; name the \
             model's first file",
        ));
    }
    let count = texts.len();
    let scores = head.floats("tokenizer.ggml.scores");
    let scores = scores.map_or(vec![0.0; count], |scores| scores.take(count).collect());
    let kinds = head.integers("tokenizer.ggml.token_type");
    let kinds = kinds.map_or(vec![1; count], |kinds| kinds.take(count).collect());
    if scores.len() < count || kinds.len() < count {
        return Err(invalid(format!("it lacks a score or a type for some of its {count} tokens")));
    }
    // Ollama's files of Gemma 3n do not mark their byte tokens.
    let has_bytes = head.text("general.architecture") == Some("gemma3n");
    let piece = |((text, score), kind)| {
        let is_byte = has_bytes && byte_token(text).is_some();
        Piece { text, score, kind: if is_byte { Kind::Byte } else { Kind::from_number(kind) } }
    };
    Ok(texts.into_iter().zip(scores).zip(kinds).map(piece).collect())
}

/// Returns the added tokens. A GGUF cannot say that a token strips whitespace, so llama.cpp
/// recognizes those models by name.
fn added_tokens(head: &Head, pieces: &[Piece]) -> Vec<AddedToken> {
    let text = |key| head.text(key).unwrap_or_default().to_lowercase();
    let (name, architecture, pre) =
        (text("general.name"), text("general.architecture"), text("tokenizer.ggml.pre"));
    let is_phi_3 = name.contains("phi-3") || name.contains("phi3");
    let strips_mask =
        pre.starts_with("jina-v2-") || ["nomic-bert-moe", "jina-bert-v3"].contains(&&*architecture);
    let mut added = pieces::added_tokens(pieces, Stage::Raw);
    for token in &mut added {
        token.rstrip = is_phi_3 && !["<unk>", "<s>", "<|endoftext|>"].contains(&&*token.text);
        token.lstrip = strips_mask && token.text == "<mask>"
            || name.contains("modern-bert") && token.text == "[MASK]";
    }
    added
}

/// BPE by a list of merges: over bytes if the model splits its text, else over characters.
fn merged(head: &Head, pieces: &[Piece], pre: &Pre) -> Result<ParsedModel> {
    let split = pre::split(pre);
    let token_strings: Vec<_> = pieces.iter().map(|piece| Some(piece.text)).collect();
    let token_format = if split.is_some() { TokenFormat::Ranks } else { TokenFormat::Metaspace };
    let strings = TokenStrings::new(&token_strings, token_format, split.is_none());
    let lines = head.texts("tokenizer.ggml.merges")?;
    if lines.is_empty() {
        return Err(invalid("it has no tokenizer.ggml.merges; convert the model again"));
    }
    let merges = Merges::List(strings.merges(lines.into_iter().map(merge_parts))?.0);
    let added = added_tokens(head, pieces);
    let (mut spec, alphabet, whole_pieces) = match split {
        Some(split) => (Spec::new(split, added), Alphabet::Bytes, pre.whole_pieces),
        None => (strings.char_spec(None, added), strings.char_alphabet(None), false),
    };
    strings.keep_the_rest(&mut spec.added);
    Ok(ParsedModel::new(spec, Model { tokens: strings.tokens, merges, alphabet, whole_pieces }))
}

/// Builds BERT's WordPiece as a `tokenizer.json`. A GGUF marks the tokens that start a word,
/// whereas a `tokenizer.json` marks those that continue one.
fn word_pieces(head: &Head, pieces: &[Piece], unknown_id: u32) -> Result<ParsedModel> {
    let token_strings =
        pieces.iter().map(|Piece { text, kind, .. }| match text.strip_prefix(METASPACE) {
            Some(word) => word.to_owned(),
            None if *kind != Kind::Normal || text.starts_with('[') && text.ends_with(']') => {
                (*text).to_owned()
            }
            None => format!("##{text}"),
        });
    let token_strings: Vec<String> = token_strings.collect();
    let vocab: Map<String, Value> =
        token_strings.iter().cloned().zip((0..).map(Value::from)).collect();
    let added = added_tokens(head, pieces).into_iter().filter(|token| token.stage == Stage::Raw);
    let added = added.map(|AddedToken { id, special, .. }| {
        let token = AddedToken::special(&token_strings[id as usize], id);
        added_token_json(&AddedToken { special, ..token })
    });
    let lowercase = head.flag("tokenizer.ggml.normalizer.lowercase").unwrap_or(true);
    let json = json!({
        "added_tokens": added.collect::<Vec<_>>(),
        "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true,
                       "strip_accents": head.flag("tokenizer.ggml.normalizer.strip_accents"),
                       "lowercase": lowercase},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", "vocab": vocab, "unk_token": token_strings.get(unknown_id as usize),
                  "continuing_subword_prefix": "##", "max_input_chars_per_word": 100},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
    });
    let parsed = tokenizer_json::read(json, None)?;
    Ok(ParsedModel { info: ModelInfo { base_vocab_size: None, ..parsed.info }, ..parsed })
}
