//! Values as text, as Python's `str`, `repr`, `format` and `json.dumps` write them.

use std::borrow::Cow;
use std::fmt::Write;

use minijinja::Value;
use minijinja::formatting::{self, FormatStyle};
use minijinja::value::{Kwargs, ValueKind};

use crate::arguments::{self, bind, text_of, to_count};
use crate::budget::{self, READ_BYTES_PER_STEP};
use crate::error::{Result, failure, limit, unsupported};
use crate::values::{self, GENERATOR, View, as_dict, as_float, as_int, as_slice};

/// Returns Python's `str` of a value.
pub fn text(value: &Value) -> Result<Cow<'_, str>> {
    match value.as_str() {
        Some(text) => Ok(text.into()),
        None if value.is_undefined() => Ok("".into()),
        None => {
            budget::spend(budget::weigh(value)? / READ_BYTES_PER_STEP)?;
            let mut out = String::new();
            write_repr(&mut out, value)?;
            Ok(out.into())
        }
    }
}

fn write_repr(out: &mut String, value: &Value) -> Result<()> {
    budget::check_size(out.len())?;
    let write_all = |out: &mut String, open: &str, separators: [&str; 2], close: &str| {
        *out += open;
        for (index, child) in values::children(value).enumerate() {
            *out += if index == 0 { "" } else { separators[index % 2] };
            write_repr(out, child)?;
        }
        *out += close;
        Ok(())
    };
    match (value.kind(), value.downcast_object_ref::<View>()) {
        (ValueKind::Undefined, _) => *out += "Undefined",
        (ValueKind::String, _) if value.is_safe() => {
            out.extend(["Markup(", &quoted(text_of(value)?), ")"])
        }
        (ValueKind::String, _) => *out += &quoted(text_of(value)?),
        (ValueKind::Number, _) if !value.is_integer() => *out += &float(value, ["nan", "inf"]),
        (ValueKind::None | ValueKind::Bool | ValueKind::Number, _) => *out += &value.to_string(),
        (ValueKind::Seq, _) if value.is_tuple() => {
            return write_all(out, "(", [", "; 2], if value.len() == Some(1) { ",)" } else { ")" });
        }
        (ValueKind::Seq, _) => return write_all(out, "[", [", "; 2], "]"),
        (ValueKind::Map, _) => return write_all(out, "{", [", ", ": "], "}"),
        (_, Some(view)) if view.name != GENERATOR => {
            return write_all(out, &format!("{}([", view.name), [", "; 2], "])");
        }
        // Python prints most of these with their address in memory.
        _ => return Err(unsupported("the text of a method, generator, range or namespace")),
    }
    Ok(())
}

/// Returns Python's `repr` of a text.
pub fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut out = String::from(quote);
    for c in text.chars() {
        match (c, u32::from(c)) {
            ('\\' | '\n' | '\r' | '\t', _) => out.extend(c.escape_default()),
            _ if c == quote => out.extend(['\\', c]),
            _ if is_printable(c) => out.push(c),
            (_, code @ ..0x100) => _ = write!(out, "\\x{code:02x}"),
            (_, code @ ..0x1_0000) => _ = write!(out, "\\u{code:04x}"),
            (_, code) => _ = write!(out, "\\U{code:08x}"),
        }
    }
    out.push(quote);
    out
}

fn is_printable(c: char) -> bool {
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    // Rust has Python's rule, except that it escapes a combining mark at the start of a text.
    let mut bytes = [b' '; 5];
    let length = 1 + c.encode_utf8(&mut bytes[1..]).len();
    str::from_utf8(&bytes[..length]).is_ok_and(|text| text.escape_debug().nth(1) == Some(c))
}

fn float(value: &Value, [nan, infinity]: [&str; 2]) -> String {
    let shortest = format!("{:?}", as_float(value).unwrap_or(f64::NAN));
    match shortest.split_once('e').map(|(digits, power)| (digits, power.parse::<i32>())) {
        Some((digits, Ok(power))) => format!("{digits}e{power:+03}"),
        _ => shortest.replace("inf", infinity).replace("NaN", nan),
    }
}

/// Returns a value as `Markup`, with HTML's special characters escaped unless it is `Markup` already.
pub fn escape(value: &Value) -> Result<Value> {
    if value.is_safe() {
        return Ok(value.clone());
    }
    let text = text(value)?;
    budget::spend(text.len() / READ_BYTES_PER_STEP)?;
    let mut out = String::new();
    for c in text.chars() {
        match c {
            '&' => out += "&amp;",
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '\'' => out += "&#39;",
            '"' => out += "&#34;",
            _ => out.push(c),
        }
    }
    budget::check_size(out.len())?;
    Ok(Value::from_safe_string(out))
}

/// Applies `pattern % arguments` or `pattern.format(arguments)`.
pub fn format(style: FormatStyle, pattern: &Value, arguments: &[Value]) -> Result<Value> {
    /// The digits of the largest float.
    const MAX_NUMBER_BYTES: usize = 512;
    if pattern.is_safe() {
        return Err(unsupported("a safe string as a format"));
    }
    let pattern = text_of(pattern)?;
    let is_printf = matches!(style, FormatStyle::Printf);
    // minijinja formats numbers and texts as Python does, and nothing else.
    let plain = |value: &Value| -> Result<Value> {
        Ok(if value.as_object().is_some() || value.is_undefined() {
            text(value)?.into_owned().into()
        } else {
            value.clone()
        })
    };
    let (mut positional, mut named) = arguments::split(arguments);
    if let ([only], true) = (positional, is_printf && pattern.contains("%("))
        && let Some(dict) = as_dict(only)
    {
        (positional, named) = (&[], dict.clone().into_iter().collect());
    }
    let (mut bytes, mut is_ascii) = (MAX_NUMBER_BYTES, true);
    let mut measured = |value: &Value| -> Result<Value> {
        let value = plain(value)?;
        bytes += value.as_str().map_or(0, str::len);
        is_ascii &= value.as_str().is_none_or(str::is_ascii);
        budget::check_size(bytes).and(budget::spend(1)).map(|()| value)
    };
    let mut arguments = positional.iter().map(&mut measured).collect::<Result<Vec<_>>>()?;
    if !named.is_empty() {
        let named = named.iter().map(|(name, value)| Ok((text_of(name)?, measured(value)?)));
        arguments.push(named.collect::<Result<Kwargs>>()?.into());
    }
    // Any field may repeat any argument, and any number in its specification may be a width.
    let (mut total, mut has_width) = (pattern.len(), false);
    for field in pattern.split(if is_printf { '%' } else { '{' }).skip(1) {
        let specification = match is_printf {
            true => {
                field.split(|c: char| c.is_ascii_alphabetic() && !field.starts_with('(')).next()
            }
            false => field.split('}').next().and_then(|field| Some(field.split_once(':')?.1)),
        };
        let is_computed = match is_printf {
            true => specification.is_some_and(|specification| specification.contains('*')),
            false => field.contains(':') && !field.contains('}'),
        };
        if is_computed && !pattern.contains(if is_printf { "%%" } else { "{{" }) {
            return Err(limit("formats with a width that it computes"));
        }
        let numbers = specification.unwrap_or("").split(|c: char| !c.is_ascii_digit());
        for digits in numbers.filter(|digits| !digits.is_empty()) {
            total = total.saturating_add(digits.parse().unwrap_or(usize::MAX));
            has_width = true;
        }
        total = total.saturating_add(bytes);
    }
    budget::allow(1, total)?;
    if has_width && !is_ascii {
        // minijinja measures a width in bytes.
        return Err(unsupported("a format's width on text that is not ASCII"));
    }
    budget::spend(total / READ_BYTES_PER_STEP)?;
    formatting::format(style, pattern, &arguments).map(Value::from)
}

/// Applies transformers' `tojson`, which is `json.dumps`.
pub fn to_json(value: &Value, arguments: &[Value]) -> Result<Value> {
    let [ensure_ascii, indent, separators, sort_keys] =
        bind(arguments, ["ensure_ascii", "indent", "separators", "sort_keys"])?;
    let indent = indent.given().map(indentation).transpose()?;
    let separators = separators.given().map(values::iterate).transpose()?;
    let (comma, colon) = match separators.as_deref() {
        None => (if indent.is_some() { "," } else { ", " }, ": "),
        Some([comma, colon]) => (text_of(comma)?, text_of(colon)?),
        Some(_) => return Err(failure("tojson takes two separators")),
    };
    budget::weigh(value)?;
    let (ensure_ascii, sort_keys) = (ensure_ascii.is_true(), sort_keys.is_true());
    let mut json = Json { out: String::new(), ensure_ascii, sort_keys, indent, comma, colon };
    json.write(value, 0)?;
    budget::spend(json.out.len() / READ_BYTES_PER_STEP)?;
    Ok(json.out.into())
}

/// Returns one level of indentation, given as a text or as a number of spaces.
pub fn indentation(width: &Value) -> Result<String> {
    match as_int(width).map(to_count) {
        Some(count) => budget::allow(count, 1).map(|()| " ".repeat(count)),
        None => text_of(width).map(str::to_owned),
    }
}

struct Json<'a> {
    out: String,
    ensure_ascii: bool,
    sort_keys: bool,
    indent: Option<String>,
    comma: &'a str,
    colon: &'a str,
}

impl Json<'_> {
    fn write(&mut self, value: &Value, depth: usize) -> Result<()> {
        let (brackets, mut entries): (_, Vec<_>) = match (as_slice(value), as_dict(value)) {
            (Some(items), _) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
            (_, Some(dict)) => (['{', '}'], dict.iter().map(|(key, it)| (Some(key), it)).collect()),
            _ if value.kind() == ValueKind::String => return self.write_text(text_of(value)?),
            _ => return Self::scalar(value).map(|text| self.out += &text),
        };
        if self.sort_keys {
            entries.sort_by_key(|&(key, _)| key);
        }
        self.out.push(brackets[0]);
        for (index, &(key, item)) in entries.iter().enumerate() {
            self.out += if index > 0 { self.comma } else { "" };
            self.new_line(depth + 1)?;
            if let Some(key) = key {
                self.write_text(&Self::scalar(key)?)?;
                self.out += self.colon;
            }
            self.write(item, depth + 1)?;
        }
        if !entries.is_empty() {
            self.new_line(depth)?;
        }
        self.out.push(brackets[1]);
        Ok(())
    }

    fn scalar(value: &Value) -> Result<Cow<'_, str>> {
        Ok(match value.kind() {
            ValueKind::String => text_of(value)?.into(),
            ValueKind::None => "null".into(),
            ValueKind::Bool => if value.is_true() { "true" } else { "false" }.into(),
            ValueKind::Number if value.is_integer() => value.to_string().into(),
            ValueKind::Number => float(value, ["NaN", "Infinity"]).into(),
            kind => return Err(failure(format!("{kind} cannot be written as JSON"))),
        })
    }

    fn new_line(&mut self, depth: usize) -> Result<()> {
        budget::check_size(self.out.len() + depth * self.indent.as_ref().map_or(0, String::len))?;
        if let Some(indent) = &self.indent {
            self.out.extend(["\n", &indent.repeat(depth)]);
        }
        Ok(())
    }

    fn write_text(&mut self, text: &str) -> Result<()> {
        let out = &mut self.out;
        out.push('"');
        for c in text.chars() {
            match c {
                '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
                '\u{8}' => *out += "\\b",
                '\u{c}' => *out += "\\f",
                _ if c < ' ' || (self.ensure_ascii && c > '~') => {
                    c.encode_utf16(&mut [0; 2])
                        .iter()
                        .for_each(|it| _ = write!(out, "\\u{it:04x}"));
                }
                _ => out.push(c),
            }
        }
        out.push('"');
        budget::check_size(out.len())
    }
}
