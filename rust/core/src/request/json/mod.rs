//! A request's body as data. Unlike `serde_json::Value` it keeps the order of keys, which providers
//! bill by. Every constructor enforces the same limits, so code that walks it may recurse.

mod make;
mod merge;

use std::borrow::Cow;
use std::fmt::{self, Write};

use serde_json::Number;

pub use make::{MAX_DEPTH, Opened};

/// A request's body, or a part of one.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub enum Json {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
    /// A value that JSON cannot hold, by the name of its type. It is an error only where it would
    /// be counted: a body may also hold an SDK's timeout, say.
    Foreign(String),
}

impl Json {
    /// A number, or null for one that JSON cannot hold.
    pub fn from_f64(number: f64) -> Self {
        Number::from_f64(number).map_or(Self::Null, Self::Number)
    }

    /// A whole number.
    pub fn from_i64(number: i64) -> Self {
        Self::Number(number.into())
    }

    /// An object of those fields that are not null.
    pub(crate) fn object<const N: usize>(fields: [(&str, Json); N]) -> Self {
        let fields = fields.into_iter().filter(|(_, value)| *value != Self::Null);
        Self::Object(fields.map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// The value of a key, unless it is null.
    pub(crate) fn get(&self, key: &str) -> Option<&Json> {
        let found = self.fields().iter().rfind(|(name, _)| name == key);
        found.map(|(_, value)| value).filter(|value| !matches!(value, Self::Null))
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub(crate) fn items(&self) -> &[Json] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    pub(crate) fn fields(&self) -> &[(String, Json)] {
        if let Self::Object(fields) = self { fields } else { &[] }
    }

    pub(crate) fn sorted_fields(&self) -> Vec<&(String, Json)> {
        let mut fields: Vec<_> = self.fields().iter().collect();
        fields.sort_by_key(|(key, _)| key);
        fields
    }

    /// Counts this value and all that are in it.
    pub(crate) fn value_count(&self) -> usize {
        let inner = self.fields().iter().map(|(_, value)| value).chain(self.items());
        1 + inner.map(Self::value_count).sum::<usize>()
    }

    /// Measures this value and all that is in it.
    pub(crate) fn size(&self) -> DataSize {
        let keys: usize = self.fields().iter().map(|(key, _)| escaped_len(key)).sum();
        let own =
            DataSize { value_count: 1, byte_count: keys + self.as_str().map_or(0, escaped_len) };
        let inner = self.fields().iter().map(|(_, value)| value).chain(self.items());
        inner.map(Self::size).fold(own, |all, it| DataSize {
            value_count: all.value_count + it.value_count,
            byte_count: all.byte_count + it.byte_count,
        })
    }

    /// Finds the first value that `is_sought` accepts, here or below, and returns it with its path.
    pub(crate) fn find_path<'a>(
        &'a self,
        is_sought: &mut impl FnMut(&'a Json) -> bool,
    ) -> Option<(String, &'a Json)> {
        if is_sought(self) {
            return Some((String::new(), self));
        }
        for (key, value) in self.fields() {
            if let Some((steps, found)) = value.find_path(is_sought) {
                return Some((format!(".{key}{steps}"), found));
            }
        }
        self.items().iter().enumerate().find_map(|(index, item)| {
            item.find_path(is_sought).map(|(steps, found)| (format!("[{index}]{steps}"), found))
        })
    }

    /// A string as it is, and anything else as JSON.
    pub(crate) fn to_text(&self, style: Style) -> Cow<'_, str> {
        self.as_str().map_or_else(|| self.write(style).into(), Cow::from)
    }

    pub(crate) fn write(&self, style: Style) -> String {
        let mut out = String::new();
        self.write_to(&mut out, style, 0);
        out
    }

    pub(crate) fn write_into(&self, out: &mut String, style: Style) {
        self.write_to(out, style, 0);
    }

    fn write_to(&self, out: &mut String, style: Style, depth: usize) {
        let (brackets, entries): (_, Vec<(Option<&str>, &Json)>) = match self {
            Self::Null | Self::Foreign(_) => return out.push_str("null"),
            Self::Bool(value) => return out.push_str(if *value { "true" } else { "false" }),
            Self::Number(number) => return out.push_str(&number.to_string()),
            Self::String(text) => return write_string(out, text, style),
            Self::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
            Self::Object(fields) => {
                let mut entries: Vec<_> = fields.iter().map(|(k, v)| (Some(&**k), v)).collect();
                if style == Style::Sorted {
                    entries.sort_by_key(|&(key, _)| key);
                }
                (['{', '}'], entries)
            }
        };
        let new_line = |out: &mut String, depth| {
            out.push('\n');
            out.extend(std::iter::repeat_n("  ", depth));
        };
        out.push(brackets[0]);
        for (index, (key, value)) in entries.iter().enumerate() {
            if index > 0 {
                out.push_str(if matches!(style, Style::Spaced | Style::Sorted) {
                    ", "
                } else {
                    ","
                });
            }
            if style == Style::Indented {
                new_line(out, depth + 1);
            }
            if let Some(key) = key {
                write_string(out, key, style);
                out.push_str(if style == Style::Compact { ":" } else { ": " });
            }
            value.write_to(out, style, depth + 1);
        }
        if style == Style::Indented && !entries.is_empty() {
            new_line(out, depth);
        }
        out.push(brackets[1]);
    }
}

/// How large some data is.
pub struct DataSize {
    pub value_count: usize,
    /// The bytes of its keys and strings, once their control characters are escaped.
    pub byte_count: usize,
}

impl DataSize {
    /// The most memory that it takes to copy the data, and to write it out with its escapes.
    pub fn working_bytes(&self) -> usize {
        512 * self.value_count + 16 * self.byte_count
    }
}

/// The length of a text in which each control character is an escape such as `\u0001`.
pub fn escaped_len(text: &str) -> usize {
    text.len() + 5 * text.bytes().filter(|&byte| byte < b' ').count()
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl From<Vec<Json>> for Json {
    fn from(items: Vec<Json>) -> Self {
        Self::Array(items)
    }
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.write(Style::Compact))
    }
}

/// The ways in which providers write JSON into a prompt.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Compact,
    /// With a space after each comma and colon.
    Spaced,
    /// Spaced, with sorted keys, and all in ASCII.
    Sorted,
    /// With each value on a line, two spaces for each level.
    Indented,
}

fn write_string(out: &mut String, text: &str, style: Style) {
    let quoted = serde_json::to_string(text).expect("a string is JSON");
    if style != Style::Sorted || quoted.is_ascii() {
        return out.push_str(&quoted);
    }
    for unit in quoted.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => out.push(byte.into()),
            _ => write!(out, "\\u{unit:04x}").expect("a string takes any text"),
        }
    }
}

/// Returns a path for use as the subject of a message. The empty path is "the request".
pub fn shown(path: &str) -> &str {
    if path.is_empty() { "the request" } else { path }
}
