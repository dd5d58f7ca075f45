//! The methods of Python's texts, lists and dicts. minijinja-contrib supplies those it gets right.

use minijinja::formatting::FormatStyle;
use minijinja::value::{Tuple, ValueKind};
use minijinja::{ErrorKind, State, Value};
use minijinja_contrib::pycompat;

use crate::arguments::{bind, text_of, to_count};
use crate::budget::{self, COPIED_BYTES_PER_STEP, READ_BYTES_PER_STEP};
use crate::error::{Result, failure, forbidden, unsupported};
use crate::values::{self, Dict, Method, as_dict, as_slice, text_like};
use crate::{operators, print};

pub const OF_TEXT: [&str; 47] = [
    "capitalize",
    "casefold",
    "center",
    "count",
    "encode",
    "endswith",
    "expandtabs",
    "find",
    "format",
    "format_map",
    "index",
    "isalnum",
    "isalpha",
    "isascii",
    "isdecimal",
    "isdigit",
    "isidentifier",
    "islower",
    "isnumeric",
    "isprintable",
    "isspace",
    "istitle",
    "isupper",
    "join",
    "ljust",
    "lower",
    "lstrip",
    "maketrans",
    "partition",
    "removeprefix",
    "removesuffix",
    "replace",
    "rfind",
    "rindex",
    "rjust",
    "rpartition",
    "rsplit",
    "rstrip",
    "split",
    "splitlines",
    "startswith",
    "strip",
    "swapcase",
    "title",
    "translate",
    "upper",
    "zfill",
];
const OF_LIST: [&str; 3] = ["copy", "count", "index"];
const OF_DICT: [&str; 6] = ["copy", "fromkeys", "get", "items", "keys", "values"];
/// Jinja's sandbox hides the methods that change a list or a dict.
const CHANGE_LIST: [&str; 8] =
    ["append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"];
const CHANGE_DICT: [&str; 5] = ["clear", "pop", "popitem", "setdefault", "update"];

/// Returns whether some type has an attribute of this name in Python.
pub fn is_python_attribute(name: &str) -> bool {
    let all: [&[&str]; 5] = [&OF_TEXT, &OF_LIST, &OF_DICT, &CHANGE_LIST, &CHANGE_DICT];
    is_internal(name) || all.iter().any(|names| names.contains(&name))
}

fn is_internal(name: &str) -> bool {
    name.starts_with("__") && name.ends_with("__")
}

/// Returns the attribute that a value has in Python: a method, or undefined for a hidden method.
pub fn python_attribute(value: &Value, name: &str) -> Result<Option<Value>> {
    let (open, hidden): (&[_], &[_]) = match value.kind() {
        _ if is_internal(name) => return Err(forbidden("reads the internals of a Python object")),
        ValueKind::String => (&OF_TEXT, &[]),
        ValueKind::Seq => (&OF_LIST, &CHANGE_LIST),
        ValueKind::Map if as_dict(value).is_some() => (&OF_DICT, &CHANGE_DICT),
        _ => return Ok(None),
    };
    let method = open.contains(&name).then(|| Value::from_object(Method));
    Ok(method.or_else(|| hidden.contains(&name).then_some(Value::UNDEFINED)))
}

/// Applies `value.name(arguments)`.
pub fn call(state: &mut State, value: &Value, name: &str, arguments: &[Value]) -> Result<Value> {
    let result = if let Some(text) = value.as_str() {
        of_text(state, value, text, name, arguments)?
    } else if let Some(items) = as_slice(value) {
        of_list(items, name, arguments)?
    } else if let Some(dict) = as_dict(value) {
        of_dict(dict, name, arguments)?
    } else {
        None
    };
    match result {
        Some(result) => budget::keep(result),
        None => Err(match python_attribute(value, name)? {
            Some(method) if method.is_undefined() => {
                forbidden(format!("changes a value with `{name}`"))
            }
            Some(_) => unsupported(format!("the method `{name}`")),
            None => ErrorKind::UnknownMethod.into(),
        }),
    }
}

fn of_dict(dict: &Dict, name: &str, arguments: &[Value]) -> Result<Option<Value>> {
    Ok(Some(match (name, arguments) {
        ("get", _) => {
            let [key, default] = bind(arguments, ["", ""])?;
            let found = dict.get(operators::hashable(key.required()?)?).cloned();
            found.or(default.0).unwrap_or(().into())
        }
        ("keys", []) => values::view("dict_keys", dict.keys().cloned().collect()),
        ("values", []) => values::view("dict_values", dict.values().cloned().collect()),
        ("items", []) => values::view("dict_items", values::pairs(dict)),
        ("copy", []) => Value::from_object(dict.clone()),
        _ => return Ok(None),
    }))
}

fn of_list(items: &[Value], name: &str, arguments: &[Value]) -> Result<Option<Value>> {
    let matches = |sought| -> Result<Vec<bool>> {
        budget::spend(items.len())?;
        items.iter().map(|item| operators::equal(item, sought)).collect()
    };
    Ok(Some(match (name, arguments) {
        ("count", [sought]) => matches(sought)?.iter().filter(|&&it| it).count().into(),
        ("index", [sought]) => {
            let index = matches(sought)?.iter().position(|&it| it);
            index.ok_or_else(|| failure("the item is not in the list"))?.into()
        }
        ("copy", []) => items.to_vec().into(),
        _ => return Ok(None),
    }))
}

fn of_text(
    state: &mut State,
    value: &Value,
    text: &str,
    name: &str,
    arguments: &[Value],
) -> Result<Option<Value>> {
    let mut bytes = if matches!(name, "startswith" | "endswith") { 0 } else { text.len() };
    for argument in arguments.iter().filter(|it| !it.is_kwargs()) {
        bytes += budget::weigh(argument)?;
    }
    budget::spend(bytes / READ_BYTES_PER_STEP)?;
    let like = |text: &str| text_like(value, text);
    Ok(Some(match (name, arguments) {
        ("replace" | "join", _) if value.is_safe() => return Ok(None),
        ("strip" | "lstrip" | "rstrip", _) => {
            let [chars] = bind(arguments, [""])?;
            like(strip(text, name, chars.optional_text()?)?)
        }
        ("split" | "rsplit", _) => {
            let [separator, max_count] = bind(arguments, ["sep", "maxsplit"])?;
            split(value, separator.optional_text()?, max_count.max_count()?, name == "rsplit")?
        }
        ("splitlines", _) => {
            let [keep_ends] = bind(arguments, ["keepends"])?;
            values::collect(lines(text, keep_ends.is_true()).map(like))?.into()
        }
        ("partition" | "rpartition", [separator]) => {
            let separator = text_of(separator)?;
            let (found, whole) = match name {
                "partition" => (text.split_once(separator), [text, "", ""]),
                _ => (text.rsplit_once(separator), ["", "", text]),
            };
            Tuple::from(found.map_or(whole, |(a, b)| [a, separator, b]).map(like)).into()
        }
        ("replace", _) => {
            let [old, new, max_count] = bind(arguments, ["", "", "count"])?;
            replace(text, old.text()?, new.text()?, max_count.max_count()?)?
        }
        ("join", [items]) => {
            let items = values::iterate(items)?;
            items.iter().try_for_each(|item| text_of(item).map(drop))?;
            join(&items, text)?
        }
        ("format", _) => print::format(FormatStyle::StrFormat, value, arguments)?,
        ("removeprefix", [prefix]) => like(text.strip_prefix(text_of(prefix)?).unwrap_or(text)),
        ("removesuffix", [suffix]) => like(text.strip_suffix(text_of(suffix)?).unwrap_or(text)),
        ("center" | "ljust" | "rjust", _) => {
            let [width, fill] = bind(arguments, ["", ""])?;
            like(&pad(text, name, width.int()?.unwrap_or(0), fill.optional_text()?.unwrap_or(" "))?)
        }
        ("title", []) => {
            let words = text.split_inclusive(|c: char| !c.is_lowercase() && !c.is_uppercase());
            let words = words.map(|word| {
                pycompat::unknown_method_callback(state, &word.into(), "capitalize", &[])
            });
            like(&words.map(|word| Ok(word?.to_string())).collect::<Result<String>>()?)
        }
        ("isspace", []) => (!text.is_empty() && text.chars().all(is_space)).into(),
        ("index" | "rindex", [_]) => {
            let search = if name == "index" { "find" } else { "rfind" };
            let index = pycompat::unknown_method_callback(state, value, search, arguments)?;
            index.as_usize().ok_or_else(|| failure("the substring was not found"))?.into()
        }
        ("upper" | "lower" | "capitalize", []) => {
            like(text_of(&pycompat::unknown_method_callback(state, value, name, arguments)?)?)
        }
        ("startswith" | "endswith" | "find" | "rfind" | "count", [_])
        | (
            "isalnum" | "isalpha" | "isascii" | "isdigit" | "islower" | "isnumeric" | "isupper",
            [],
        ) => pycompat::unknown_method_callback(state, value, name, arguments)?,
        _ => return Ok(None),
    }))
}

/// Python also counts the four ASCII separators as spaces.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

/// Applies `strip`, `lstrip` or `rstrip`.
pub fn strip<'a>(text: &'a str, method: &str, chars: Option<&str>) -> Result<&'a str> {
    // Each character of the text may be looked for among all of `chars`.
    budget::spend(text.len().saturating_mul(chars.map_or(0, str::len)) / COPIED_BYTES_PER_STEP)?;
    let is_stripped = |c| chars.map_or_else(|| is_space(c), |chars| chars.contains(c));
    Ok(match method {
        "lstrip" => text.trim_start_matches(is_stripped),
        "rstrip" => text.trim_end_matches(is_stripped),
        _ => text.trim_matches(is_stripped),
    })
}

fn split(
    value: &Value,
    separator: Option<&str>,
    max_count: usize,
    from_end: bool,
) -> Result<Value> {
    let mut rest = Some(text_of(value)?);
    let mut count = 0;
    let pieces = std::iter::from_fn(|| {
        let text = match (separator, from_end) {
            (Some(_), _) => rest.take()?,
            (None, false) => rest.take()?.trim_start_matches(is_space),
            (None, true) => rest.take()?.trim_end_matches(is_space),
        };
        if text.is_empty() && separator.is_none() {
            return None;
        }
        let parts = match (separator, from_end) {
            _ if count == max_count => None,
            (Some(separator), false) => text.split_once(separator),
            (Some(separator), true) => text.rsplit_once(separator).map(|(a, b)| (b, a)),
            (None, false) => text.split_once(is_space),
            (None, true) => text.rsplit_once(is_space).map(|(a, b)| (b, a)),
        };
        count += 1;
        rest = parts.map(|(_, rest)| rest);
        Some(text_like(value, parts.map_or(text, |(piece, _)| piece)))
    });
    if separator == Some("") {
        return Err(failure("a separator cannot be empty"));
    }
    let mut pieces = values::collect(pieces)?;
    if from_end {
        pieces.reverse();
    }
    Ok(pieces.into())
}

/// Returns the lines of a text, as `splitlines` finds them.
pub fn lines(mut text: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    let is_break =
        |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        let (end, next) = match text.match_indices(is_break).next() {
            Some((at, _)) if text[at..].starts_with("\r\n") => (at, at + 2),
            Some((at, found)) => (at, at + found.len()),
            None if text.is_empty() => return None,
            None => (text.len(), text.len()),
        };
        let line = &text[..if keep_ends { next } else { end }];
        text = &text[next..];
        Some(line)
    })
}

pub fn replace(text: &str, old: &str, new: &str, max_count: usize) -> Result<Value> {
    let count = text.matches(old).take(max_count).count();
    budget::allow(count, new.len())?;
    budget::spend(count)?;
    Ok(text.replacen(old, new, count).into())
}

pub fn join(items: &[Value], separator: &str) -> Result<Value> {
    let mut out = String::new();
    for (index, item) in items.iter().enumerate() {
        out.extend([if index > 0 { separator } else { "" }, &print::text(item)?]);
        budget::check_size(out.len())?;
    }
    Ok(out.into())
}

/// Applies `center`, `ljust` or `rjust`.
pub fn pad(text: &str, method: &str, width: i128, fill: &str) -> Result<String> {
    let width = to_count(width);
    let missing = width.saturating_sub(text.chars().count());
    budget::allow(missing, fill.len())?;
    let before = match method {
        "ljust" => 0,
        "rjust" => missing,
        _ => missing / 2 + (missing & width & 1),
    };
    Ok([&fill.repeat(before), text, &fill.repeat(missing - before)].concat())
}
