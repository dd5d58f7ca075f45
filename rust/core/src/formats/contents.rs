//! Tells a file's format by what is in it.

use std::fmt;
use std::io;

use bstr::ByteSlice;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::tokenizer_json::{self, MergeList};
use super::{GGUF_MAGIC, invalid, limits, ranks};
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    TokenizerJson,
    VocabJson,
    VocabTxt,
    Ranks,
    SentencePiece,
    Tekken,
    Grok,
    Gguf,
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::TokenizerJson => "a tokenizer.json",
            Self::VocabJson => "a vocab.json",
            Self::VocabTxt => "a vocab.txt",
            Self::Ranks => "a rank file",
            Self::SentencePiece => "a SentencePiece model",
            Self::Tekken => "a tekken.json",
            Self::Grok => "a tokenizer.tok.json",
            Self::Gguf => "a GGUF",
        })
    }
}

pub struct Contents {
    pub format: Format,
    /// The file's bytes. Text is UTF-8 with no byte order mark, and a GGUF has only its head here.
    pub bytes: Vec<u8>,
    /// Null unless the format is JSON.
    pub json: Value,
    /// A `tokenizer.json`'s merges, if they have been taken out of `json`.
    pub merges: Option<MergeList>,
}

impl Contents {
    /// `bytes` are the head of a GGUF, or a whole file after [`as_utf8`].
    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        if bytes.starts_with(GGUF_MAGIC) {
            return Ok(Self { format: Format::Gguf, bytes, json: Value::Null, merges: None });
        }
        let (start, mut merges) = (bytes.trim_ascii_start(), None);
        // The first piece of a SentencePiece model has a length that could be mistaken for text.
        let (format, json) = if matches!(bytes[..], [0x0A, _, 0x0A, 1..0x20, ..])
            && !bytes.is_utf8()
        {
            (Format::SentencePiece, Value::Null)
        } else if start.starts_with(b"{") {
            limits::check_json(&bytes)?;
            let json;
            (json, merges) = match tokenizer_json::parse(&bytes) {
                Some(parsed) => parsed,
                None => (parse_json(&bytes)?, None),
            };
            (json_format(&json)?, json)
        } else if start.lines().next().and_then(ranks::parse_line).is_some() {
            (Format::Ranks, Value::Null)
        } else if matches!(bytes[..], [0x0A, _, 0x0A, ..]) && !start.is_empty() {
            (Format::SentencePiece, Value::Null)
        } else if bytes.lines().any(|line| matches!(line.trim_ascii_end(), b"[UNK]" | b"<unk>")) {
            (Format::VocabTxt, Value::Null)
        } else {
            return Err(invalid(if start.is_empty() {
                "it is empty; download it again"
            } else {
                "it is not a tokenizer.json, vocab.json, vocab.txt, rank file, SentencePiece \
                     model, tekken.json, tokenizer.tok.json or GGUF"
            }));
        };
        Ok(Self { format, bytes, json, merges })
    }
}

pub fn parse_json(bytes: &[u8]) -> Result<Value> {
    limits::check_json(bytes)?;
    serde_json::from_slice(bytes).map_err(|error| match error.to_string() {
        _ if error.is_eof() => cut_off(),
        reason if reason.starts_with("recursion limit") => {
            Error::Limit("its JSON is nested more than 127 deep, which is the limit".into())
        }
        reason => invalid(format!("it is not valid JSON: {reason}")),
    })
}

/// `json` as the type that a format expects.
pub fn typed<T: DeserializeOwned>(json: Value, format: Format) -> Result<T> {
    serde_json::from_value(json)
        .map_err(|error| invalid(format!("it is not quite {format}: {error}")))
}

pub fn cut_off() -> Error {
    invalid("it is cut off before its end; download it again")
}

pub fn unreadable(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => cut_off(),
        _ => invalid(format!("it cannot be read: {error}")),
    }
}

/// Converts a file that has a byte order mark to UTF-8. Refuses the remains of a failed download.
pub fn as_utf8(bytes: Vec<u8>) -> Result<Vec<u8>> {
    let from_utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = units.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units).into_bytes()
    };
    let bytes = match &bytes[..] {
        [0xEF, 0xBB, 0xBF, rest @ ..] => rest.to_vec(),
        [0xFF, 0xFE, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        _ => bytes,
    };

    let start: Vec<u8> =
        bytes.trim_ascii_start().iter().take(64).map(u8::to_ascii_lowercase).collect();
    if ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| start.starts_with_str(tag)) {
        return Err(invalid(
            "it is an HTML page, such as a login or a preview; download the raw file instead",
        ));
    }
    if start.starts_with(b"version ") && start.contains_str("git-lfs") {
        return Err(invalid("it is a Git LFS pointer and not the file itself; run `git lfs pull`"));
    }
    Ok(bytes)
}

fn json_format(json: &Value) -> Result<Format> {
    let has_only_ids =
        |keys: &serde_json::Map<_, _>| !keys.is_empty() && keys.values().all(Value::is_u64);
    if json["model"].is_object() {
        Ok(Format::TokenizerJson)
    } else if json["vocab"].is_array() && json["config"].is_object() {
        Ok(Format::Tekken)
    } else if json["regular_tokens"].is_array() {
        Ok(Format::Grok)
    } else if json.as_object().is_some_and(has_only_ids) {
        Ok(Format::VocabJson)
    } else {
        Err(invalid(
            "it is JSON, but has no vocabulary; name the model's folder or its tokenizer.json",
        ))
    }
}
