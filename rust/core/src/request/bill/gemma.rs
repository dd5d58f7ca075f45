//! Tools, calls and results in Gemma 4's syntax, which Gemini 3 is billed for.

use crate::request::form::Tool;
use crate::request::json::{Json, Style};
use crate::request::schema::Schema;

/// Stands for one of Gemma 4's special tokens, such as its quote, which Gemma 3's vocabulary lacks.
pub const SPECIAL: &str = "\0";

pub fn declaration(tool: &Tool, parameters: Option<&Schema>, response: Option<&Schema>) -> String {
    let fields = Json::object([
        ("description", Some(tool.description).filter(|it| !it.is_empty()).into()),
        ("parameters", parameters.map(openapi).into()),
        ("response", response.map(openapi).into()),
    ]);
    [SPECIAL, &item("declaration", tool.name, &fields), SPECIAL].concat()
}

/// A schema as Gemini keeps it, with only some keywords.
fn openapi(schema: &Schema) -> Json {
    let kept = |keyword| (keyword, schema.get(keyword).cloned().into());
    let unless_empty = |json: Json| {
        if json.items().is_empty() && json.fields().is_empty() { Json::Null } else { json }
    };
    let properties = schema.properties.iter().map(|it| (it.name.to_owned(), openapi(&it.schema)));
    Json::object([
        kept("title"),
        kept("description"),
        kept("enum"),
        kept("nullable"),
        ("type", schema.types().first().map(|name| name.to_uppercase()).into()),
        ("anyOf", unless_empty(Json::Array(schema.alternatives.iter().map(openapi).collect()))),
        ("items", schema.items.as_deref().map(openapi).into()),
        ("properties", unless_empty(Json::Object(properties.collect()))),
        ("required", unless_empty(kept("required").1)),
    ])
}

/// A declaration, a call or a response.
pub fn item(kind: &str, name: &str, data: &Json) -> String {
    let mut out = format!("{kind}:{name}");
    write(&mut out, data);
    out
}

fn write(out: &mut String, data: &Json) {
    match data {
        Json::String(text) => out.extend([SPECIAL, text, SPECIAL]),
        Json::Array(items) => {
            *out += "[";
            for (index, item) in items.iter().enumerate() {
                *out += if index > 0 { "," } else { "" };
                write(out, item);
            }
            *out += "]";
        }
        Json::Object(_) => {
            *out += "{";
            for (index, (key, value)) in data.sorted_fields().into_iter().enumerate() {
                out.extend([if index > 0 { "," } else { "" }, key, ":"]);
                write(out, value);
            }
            *out += "}";
        }
        other => other.write_into(out, Style::Compact),
    }
}
