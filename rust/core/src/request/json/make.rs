//! Makes a body from JSON text or from another language's value, and enforces its limits.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::{Json, shown};
use crate::error::{Error, Result, interrupt, memory};

/// How deep a body, or a schema with its references followed, may nest.
pub const MAX_DEPTH: usize = 100;

/// Data with shared parts is far larger once copied, so these limits are checked during the copy.
const MAX_VALUES: usize = 1 << 22;
const MAX_TEXT_BYTES: usize = 1 << 29;

/// The most memory that one value of the copy takes, without its text.
const BYTES_PER_VALUE: usize = 128;

/// The copy grows by many small allocations, so memory is checked each time it gains this much.
const BYTES_PER_CHECK: usize = 1 << 20;

/// The keys under which Google's and Amazon's SDKs take bytes, and their HTTP APIs take base64.
const BINARY_KEYS: [&str; 5] =
    ["data", "thought_signature", "thoughtSignature", "bytes", "redactedContent"];

/// The top level of another language's value.
pub enum Opened<V> {
    /// It has no parts.
    Scalar(Json),
    /// Its items.
    Array(Vec<V>),
    /// Its keys and values.
    Object(Vec<(String, V)>),
    /// A file's bytes, or text in UTF-8. Its key tells which.
    Bytes(Vec<u8>),
}

impl Json {
    /// Reads JSON text. Invalid UTF-8 and lone surrogates become U+FFFD, as in any other text.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // Repairing the text and unescaping a string may each copy it.
        memory::ensure(4 * bytes.len().min(MAX_TEXT_BYTES), "the request")?;
        let text = String::from_utf8_lossy(bytes);
        let text = without_lone_surrogates(text.trim_start_matches('\u{feff}'));
        let (mut guard, mut parser) = (Guard::default(), serde_json::Deserializer::from_str(&text));
        let parsed = (&mut guard).deserialize(&mut parser);
        parsed.and_then(|json| parser.end().map(|()| json)).map_err(|error| {
            let malformed = || (Error::Argument as _, format!("is not valid JSON: {error}"));
            guard.fault.get_or_insert_with(malformed);
            guard.into_error()
        })
    }

    /// Copies another language's value, which `open` takes apart one level at a time.
    pub fn copy<V>(value: V, mut open: impl FnMut(V) -> Opened<V>) -> Result<Self> {
        let mut guard = Guard::default();
        guard.copy("", value, &mut open).ok_or_else(|| guard.into_error())
    }
}

/// Replaces the escapes of lone surrogates, which Python and JavaScript write and serde refuses.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut repaired, mut from) = (Cow::from(text), 0);
    while let Some(at) = text.get(from..).and_then(|rest| rest.find('\\')).map(|at| from + at) {
        from = at + 2;
        match unit(at) {
            Some(0xD800..0xDC00) if matches!(unit(at + 6), Some(0xDC00..0xE000)) => from = at + 12,
            Some(0xD800..0xE000) => repaired.to_mut().replace_range(at + 2..at + 6, "fffd"),
            _ => {}
        }
    }
    repaired
}

/// Enforces the limits on a growing body. After a fault, each level adds its step to the path.
#[derive(Default)]
struct Guard {
    depth: usize,
    value_count: usize,
    byte_count: usize,
    /// How far the copy has grown since memory was last checked.
    unchecked_bytes: usize,
    fault: Option<Fault>,
    /// Innermost first.
    steps: Vec<String>,
}

/// A kind of error, and what it says after the path.
type Fault = (fn(String) -> Error, String);

impl Guard {
    fn fail<T>(&mut self, kind: fn(String) -> Error, message: String) -> Option<T> {
        self.fault = Some((kind, message));
        None
    }

    /// Accounts for one more value, which has `byte_count` bytes of text.
    fn admit(&mut self, byte_count: usize) -> Option<()> {
        self.value_count += 1;
        self.byte_count += byte_count;
        if self.value_count.is_multiple_of(4096) && interrupt::check().is_err() {
            return self.fail(|_| Error::Interrupted, String::new());
        }
        self.unchecked_bytes += BYTES_PER_VALUE + byte_count;
        if self.unchecked_bytes > BYTES_PER_CHECK {
            self.unchecked_bytes = 0;
            self.check_memory(memory::ensure(4 * BYTES_PER_CHECK, "the request"))?;
        }
        let limit = if self.depth > MAX_DEPTH {
            format!("is nested more than {MAX_DEPTH} deep, or contains itself")
        } else if self.value_count > MAX_VALUES {
            format!("takes the request past {MAX_VALUES} values; shorten it")
        } else if self.byte_count > MAX_TEXT_BYTES {
            format!("takes the request past {} MiB of text; shorten it", MAX_TEXT_BYTES >> 20)
        } else {
            return Some(());
        };
        self.fail(Error::Limit, limit)
    }

    fn check_memory(&mut self, outcome: Result<()>) -> Option<()> {
        outcome.ok().or_else(|| self.fail(|_| Error::Memory("the request"), String::new()))
    }

    /// Makes room for more items, and checks that the next small values will fit as well.
    fn reserve<T>(&mut self, items: &mut Vec<T>, additional: usize) -> Option<()> {
        let capacity = items.capacity();
        self.check_memory(memory::reserve(items, additional, "the request"))?;
        self.unchecked_bytes += (items.capacity() - capacity) * size_of::<T>();
        Some(())
    }

    fn inside<T, E>(
        &mut self,
        step: fmt::Arguments,
        read: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result.inspect_err(|_| self.steps.push(step.to_string()))
    }

    fn copy<V>(
        &mut self,
        key: &str,
        value: V,
        open: &mut impl FnMut(V) -> Opened<V>,
    ) -> Option<Json> {
        let opened = open(value);
        self.admit(match &opened {
            Opened::Scalar(Json::String(text)) => text.len(),
            Opened::Bytes(bytes) => bytes.len(),
            Opened::Object(fields) => fields.iter().map(|(key, _)| key.len()).sum(),
            _ => 0,
        })?;
        let mut inner = |guard: &mut Self, step: fmt::Arguments, key: &str, value| {
            guard.inside(step, |guard| guard.copy(key, value, open).ok_or(())).ok()
        };
        match opened {
            Opened::Scalar(json) => Some(json),
            Opened::Array(values) => {
                let mut items = Vec::new();
                self.reserve(&mut items, values.len())?;
                for (index, value) in values.into_iter().enumerate() {
                    items.push(inner(self, format_args!("[{index}]"), "", value)?);
                }
                Some(Json::Array(items))
            }
            Opened::Object(values) => {
                let mut fields = Vec::new();
                self.reserve(&mut fields, values.len())?;
                for (key, value) in values {
                    let value = inner(self, format_args!(".{key}"), &key, value)?;
                    fields.push((key, value));
                }
                Some(Json::Object(fields))
            }
            Opened::Bytes(bytes) if BINARY_KEYS.contains(&key) => {
                Some(STANDARD.encode(bytes).into())
            }
            Opened::Bytes(bytes) => Some(Json::from(&*String::from_utf8_lossy(&bytes))),
        }
    }

    fn into_error(self) -> Error {
        /// A path to the limit of depth would fill a screen.
        const SHOWN_STEPS: usize = 12;
        let mut path: String = self.steps.iter().rev().take(SHOWN_STEPS).map(|it| &**it).collect();
        path.extend((self.steps.len() > SHOWN_STEPS).then_some('…'));
        let (kind, message) = self.fault.expect("a failure records its fault");
        kind(format!("{} {message}", shown(path.trim_start_matches('.'))))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Guard {
    type Value = Json;

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<Json, D::Error> {
        self.admit(0).ok_or_else(|| de::Error::custom("past a limit"))?;
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Guard {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(Json::from_i64(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(Json::from_f64(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Json, E> {
        self.value_count -= 1;
        self.admit(text.len()).ok_or_else(|| de::Error::custom("past a limit"))?;
        let room = memory::ensure(text.len(), "the request");
        self.check_memory(room).ok_or_else(|| de::Error::custom("no memory"))?;
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rest: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        loop {
            let index = items.len();
            match self.inside(format_args!("[{index}]"), |guard| rest.next_element_seed(guard))? {
                Some(item) => {
                    self.reserve(&mut items, 1).ok_or_else(|| de::Error::custom("no memory"))?;
                    items.push(item);
                }
                None => return Ok(Json::Array(items)),
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut rest: A) -> Result<Json, A::Error> {
        let mut fields = Vec::new();
        while let Some(key) = rest.next_key::<String>()? {
            let value = self.inside(format_args!(".{key}"), |guard| rest.next_value_seed(guard))?;
            self.reserve(&mut fields, 1).ok_or_else(|| de::Error::custom("no memory"))?;
            fields.push((key, value));
        }
        Ok(Json::Object(fields))
    }
}
