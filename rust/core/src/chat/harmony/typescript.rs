//! Declares tools in TypeScript as `openai-harmony` does. OpenAI's hosted models differ in details.

use crate::chat::conversation::function;
use crate::error::Result;
use crate::request::{Json, Style};

pub fn namespace(tools: &[Json]) -> Result<String> {
    let mut out = String::from("namespace functions {\n\n");
    for tool in tools {
        let (function, name) = function(tool)?;
        for line in function.text("description").unwrap_or_default().lines() {
            out.extend(["// ", line, "\n"]);
        }
        let parameters = function.get("parameters").map(|it| format!("_: {}", type_of(it, "")));
        out.extend(["type ", name, " = (", &parameters.unwrap_or_default(), ") => any;\n\n"]);
    }
    Ok(out + "} // namespace functions")
}

fn type_of(schema: &Json, indent: &str) -> String {
    if let Some(Json::Array(variants)) = schema.get("oneOf") {
        let line = |it| format!("\n{}", variant(it, it.text("description"), indent, true));
        return variants.iter().map(line).collect();
    }
    let names = schema.get("type").map_or(&[][..], Json::items).iter().filter_map(Json::as_str);
    let names = Vec::from_iter(names.map(|name| if name == "integer" { "number" } else { name }));
    let values = schema.get("enum").map_or(&[][..], Json::items).iter().filter_map(Json::as_str);
    let values = Vec::from_iter(values.map(|value| format!("\"{value}\"")));
    match schema.text("type") {
        _ if !names.is_empty() => names.join(" | "),
        Some("object") => object(schema, indent),
        Some("string") if !values.is_empty() => values.join(" | "),
        Some(name @ ("string" | "boolean")) => name.into(),
        Some("number" | "integer") => "number".into(),
        Some("array") => {
            schema.get("items").map_or("Array<any>".into(), |it| type_of(it, indent) + "[]")
        }
        _ => "any".into(),
    }
}

fn object(schema: &Json, indent: &str) -> String {
    let comment = |text: &str| format!("{indent}// {text}\n");
    let mut out = schema.text("description").map(comment).unwrap_or_default() + "{\n";
    let required = schema.get("required").map_or(&[][..], Json::items);
    let required: std::collections::HashSet<_> = required.iter().filter_map(Json::as_str).collect();
    for (name, property) in schema.get("properties").map_or(&[][..], Json::fields) {
        let (description, variants) = (property.text("description"), property.get("oneOf"));
        out.extend(property.text("title").map(|title| comment(title) + indent + "//\n"));
        out.extend(description.filter(|_| variants.is_none()).map(comment));
        if let examples @ [_, ..] = property.get("examples").map_or(&[][..], Json::items) {
            out += &comment("Examples:");
            let texts = examples.iter().filter_map(Json::as_str);
            out.extend(texts.map(|text| comment(&format!("- \"{text}\""))));
        }
        let head = format!("{indent}{name}{}:", if required.contains(&**name) { "" } else { "?" });
        let Some(Json::Array(variants)) = variants else {
            let note = default(property, false).map(|it| format!(" // {it}")).unwrap_or_default();
            let kind = nullable_type_of(property, &format!("{indent}    "));
            out.extend([&head, " ", &kind, ",", &note, "\n"]);
            continue;
        };
        let first = variants.first().and_then(|first| first.text("description"));
        let above = description.filter(|_| description != first);
        out.extend(above.map(comment));
        out.extend(default(property, false).as_deref().map(comment));
        out.extend([&head, "\n"]);
        for (index, it) in variants.iter().enumerate() {
            let is_new = |own: &&str| Some(*own) != description && (index > 0 || above.is_none());
            out.extend([&variant(it, it.text("description").filter(is_new), indent, false), "\n"]);
        }
        out.extend([indent, ",\n"]);
    }
    out + indent + "}"
}

/// One line of a `oneOf`.
fn variant(schema: &Json, description: Option<&str>, indent: &str, quotes_enum: bool) -> String {
    let default = default(schema, quotes_enum);
    let notes = Vec::from_iter(description.into_iter().chain(default.as_deref()));
    let note = if notes.is_empty() { String::new() } else { format!(" // {}", notes.join(" ")) };
    format!("{indent} | {}{note}", nullable_type_of(schema, &format!("{indent}   ")))
}

fn nullable_type_of(schema: &Json, indent: &str) -> String {
    let kind = type_of(schema, indent);
    let adds_null = schema.get("nullable") == Some(&Json::Bool(true)) && !kind.contains("null");
    if adds_null { kind + " | null" } else { kind }
}

/// The note of a default value. Text is in quotes, except as a member of an `enum`.
fn default(schema: &Json, quotes_enum: bool) -> Option<String> {
    let (_, value) = schema.fields().iter().find(|(key, _)| key == "default")?;
    let is_enum = schema.get("enum").is_some_and(|values| !values.items().is_empty());
    Some(match value.as_str() {
        Some(text) if !is_enum => format!("default: \"{text}\""),
        Some(text) if !quotes_enum => format!("default: {text}"),
        _ => format!("default: {}", value.write(Style::Compact)),
    })
}
