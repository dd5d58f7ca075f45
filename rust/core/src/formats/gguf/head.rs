//! The head of a GGUF: typed values under their keys, before any tensor.
//!
//! No memory is reserved for a size that the file merely claims.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;

use crate::error::{Error, Result};
use crate::formats::contents::{cut_off, unreadable};
use crate::formats::invalid;
use crate::formats::limits::MAX_FILE_BYTES;

pub const MAGIC: &[u8] = b"GGUF";
const MAX_KEYS: u64 = 1 << 16;
const MAX_DEPTH: usize = 8;

const INT32: u32 = 5;
const FLOAT: u32 = 6;
const STRING: u32 = 8;
const ARRAY: u32 = 9;

pub struct Head {
    pub bytes: Vec<u8>,
    values: HashMap<String, Value>,
}

/// One item, or an array of them, as a type and a place in the head.
struct Value {
    kind: u32,
    items: Range<usize>,
}

impl Head {
    /// Reads the head and nothing after it. Returns `None` if the magic number is not a GGUF's.
    pub fn read(source: &mut dyn Read) -> Result<Option<Self>> {
        let mut bytes = Vec::new();
        source.take(MAGIC.len() as u64).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes != MAGIC {
            return Ok(None);
        }
        let mut reader = Reader { source, bytes };
        let version = reader.integer(4)?;
        if !(2..=3).contains(&version) {
            return Err(Error::Unsupported(format!(
                "it is a GGUF of version {version}, and only little-endian versions 2 and 3 are read"
            )));
        }
        let (_tensor_count, key_count) = (reader.integer(8)?, reader.integer(8)?);
        if key_count > MAX_KEYS {
            return Err(absurd(key_count, "keys"));
        }
        let mut values = HashMap::new();
        for _ in 0..key_count {
            let len = reader.integer(8)?;
            let key = String::from_utf8_lossy(reader.take(len)?).into_owned();
            let kind = reader.integer(4)? as u32;
            values.insert(key, reader.value(kind, 0)?);
        }
        Ok(Some(Self { bytes: reader.bytes, values }))
    }

    pub fn texts(&self, key: &str) -> Result<Vec<&str>> {
        let (mut rest, mut texts) =
            (self.items(key, |kind| kind == STRING).unwrap_or_default(), Vec::new());
        while let Some(len) = rest.split_off(..8).map(little_endian) {
            let text = str::from_utf8(rest.split_off(..len as usize).ok_or_else(cut_off)?);
            texts.push(
                text.map_err(|_| invalid(format!("its {key} has a text that is not UTF-8")))?,
            );
        }
        Ok(texts)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.texts(key).ok()?.first().copied()
    }

    pub fn integers(&self, key: &str) -> Option<impl Iterator<Item = u64>> {
        let size = size_of_kind(self.values.get(key)?.kind)?;
        Some(self.items(key, |_| true)?.chunks(size as usize).map(little_endian))
    }

    pub fn integer(&self, key: &str) -> Option<u64> {
        self.integers(key)?.next()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.integer(key).map(|value| value != 0)
    }

    /// Returns an array of floats. Some files store them as 32-bit integers.
    pub fn floats(&self, key: &str) -> Option<impl Iterator<Item = f32>> {
        let items = self.items(key, |kind| matches!(kind, INT32 | FLOAT))?.as_chunks().0;
        let is_float = self.values[key].kind == FLOAT;
        Some(items.iter().map(move |&item| match is_float {
            true => f32::from_le_bytes(item),
            false => i32::from_le_bytes(item) as f32,
        }))
    }

    fn items(&self, key: &str, is_wanted: fn(u32) -> bool) -> Option<&[u8]> {
        let value = self.values.get(key).filter(|value| is_wanted(value.kind))?;
        Some(&self.bytes[value.items.clone()])
    }
}

/// Keeps all that it reads.
struct Reader<'a> {
    source: &'a mut dyn Read,
    bytes: Vec<u8>,
}

impl Reader<'_> {
    fn value(&mut self, kind: u32, depth: usize) -> Result<Value> {
        let (kind, count) =
            if kind == ARRAY { (self.integer(4)? as u32, self.integer(8)?) } else { (kind, 1) };
        if count > MAX_FILE_BYTES {
            return Err(absurd(count, "items in an array"));
        }
        let start = self.bytes.len();
        match (size_of_kind(kind), kind) {
            (Some(size), _) => drop(self.take(size * count)?),
            (None, STRING) => (0..count)
                .try_for_each(|_| self.integer(8).and_then(|len| self.take(len).map(drop)))?,
            (None, ARRAY) if depth + 1 < MAX_DEPTH => {
                (0..count).try_for_each(|_| self.value(ARRAY, depth + 1).map(drop))?
            }
            (None, ARRAY) => return Err(absurd(depth as u64 + 2, "arrays within one another")),
            _ => {
                return Err(invalid(format!(
                    "it has a value of type {kind} where none can be, so it is damaged"
                )));
            }
        }
        Ok(Value { kind, items: start..self.bytes.len() })
    }

    fn integer(&mut self, size: u64) -> Result<u64> {
        self.take(size).map(little_endian)
    }

    fn take(&mut self, len: u64) -> Result<&[u8]> {
        let start = self.bytes.len();
        if len > MAX_FILE_BYTES - start as u64 {
            return Err(absurd(len.saturating_add(start as u64), "bytes of metadata"));
        }
        let end = start + len as usize;
        while self.bytes.len() < end {
            let filled = self.bytes.len();
            self.bytes.resize(end.min(filled + (1 << 16)), 0);
            self.source.read_exact(&mut self.bytes[filled..]).map_err(unreadable)?;
        }
        Ok(&self.bytes[start..])
    }
}

/// The bytes in a number or a boolean.
fn size_of_kind(kind: u32) -> Option<u64> {
    match kind {
        0 | 1 | 7 => Some(1),
        2 | 3 => Some(2),
        4..=6 => Some(4),
        10..=12 => Some(8),
        _ => None,
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn absurd(count: u64, what: &str) -> Error {
    invalid(format!(
        "it claims {count} {what}, which no real GGUF has; it is damaged, so download it again"
    ))
}
