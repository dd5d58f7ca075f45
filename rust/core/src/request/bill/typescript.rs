//! A tool as the TypeScript declaration that OpenAI's models read.

use crate::request::form::Tool;
use crate::request::json::Style;
use crate::request::schema::{Property, Schema};

/// The keywords that a comment after a property shows.
const NOTED: [&str; 3] = ["default", "minimum", "maximum"];

/// Writes a declaration, up to its semicolon.
pub fn declare(out: &mut String, tool: &Tool, parameters: Option<&Schema>) {
    comment(out, tool.description);
    out.extend(["type ", tool.name, " = ("]);
    if let Some(schema) = parameters.filter(|schema| !schema.properties.is_empty()) {
        *out += "_: ";
        describe(out, schema);
        write_type(out, schema);
    }
    *out += ") => any";
}

pub fn comment(out: &mut String, text: &str) {
    for line in text.trim().lines().map(str::trim) {
        out.extend([if line.is_empty() { "//" } else { "// " }, line, "\n"]);
    }
}

fn describe(out: &mut String, schema: &Schema) {
    let (title, description) = (schema.text("title"), schema.text("description"));
    comment(out, title);
    if !title.is_empty() && !description.is_empty() {
        *out += "//\n";
    }
    comment(out, description);
}

fn write_type(out: &mut String, schema: &Schema) {
    if !schema.alternatives.is_empty() {
        return separated(out, " | ", &schema.alternatives, write_type);
    }
    if !schema.values().is_empty() {
        return separated(out, " | ", schema.values(), |out, it| {
            it.write_into(out, Style::Compact)
        });
    }
    let types = schema.types();
    if types.is_empty() {
        *out += "any";
    }
    separated(out, " | ", &types, |out, &name| match (name, &schema.items) {
        ("integer", _) => *out += "number",
        ("array", Some(items)) => {
            write_type(out, items);
            *out += "[]";
        }
        ("array", None) => *out += "any[]",
        ("object", _) if !schema.properties.is_empty() => write_object(out, &schema.properties),
        _ => *out += name,
    });
}

/// An object takes one line, unless there is a comment in it.
fn write_object(out: &mut String, properties: &[Property]) {
    let field = |out: &mut String, property: &Property| {
        out.extend([property.name, if property.is_required { ": " } else { "?: " }]);
        write_type(out, &property.schema);
    };
    if !has_comment(properties) {
        *out += "{ ";
        separated(out, ", ", properties, field);
        return *out += " }";
    }
    *out += "{\n";
    for property in properties {
        describe(out, &property.schema);
        field(out, property);
        *out += ",";
        let notes = NOTED.iter().filter_map(|&key| Some((key, property.schema.get_or_null(key)?)));
        for (index, (keyword, value)) in notes.enumerate() {
            out.extend([if index == 0 { " // " } else { ", " }, keyword, ": "]);
            value.write_into(out, Style::Compact);
        }
        *out += "\n";
    }
    *out += "}";
}

fn has_comment(properties: &[Property]) -> bool {
    fn has_inside(schema: &Schema) -> bool {
        has_comment(&schema.properties)
            || schema.items.as_deref().into_iter().chain(&schema.alternatives).any(has_inside)
    }
    properties.iter().any(|Property { schema, .. }| {
        ["description", "title"].iter().any(|keyword| !schema.text(keyword).is_empty())
            || NOTED.iter().any(|keyword| schema.get_or_null(keyword).is_some())
            || has_inside(schema)
    })
}

fn separated<T>(out: &mut String, separator: &str, items: &[T], write: impl Fn(&mut String, &T)) {
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            *out += separator;
        }
        write(out, item);
    }
}
