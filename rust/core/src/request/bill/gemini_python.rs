//! Tools, calls and results as the Python that Gemini 2.5 is billed for.

use crate::request::form::Tool;
use crate::request::json::{Json, Style};
use crate::request::schema::Schema;

/// A tool as a function, after a dataclass for each object among its parameters.
pub fn function(tool: &Tool, parameters: Option<&Schema>, response: Option<&Schema>) -> String {
    let mut out = String::new();
    let fields = parameters.map(|it| fields(&mut out, &camel_case(tool.name), it));
    let returned =
        response.map(|it| annotation(&mut out, &(camel_case(tool.name) + "Response"), it));
    out.extend(["def ", tool.name, "(\n"]);
    fields.iter().flatten().for_each(|field| out.extend(["    ", field, ",\n"]));
    out.extend([") -> ", returned.as_deref().unwrap_or("dict"), ":\n"]);
    docstring(&mut out, tool.description, "Args", parameters);
    out
}

pub fn call(name: &str, arguments: &Json) -> String {
    let arguments = arguments.fields().iter().map(|(key, it)| format!("{key}={}", literal(it)));
    format!("print(default_api.{name}({}))", arguments.collect::<Vec<_>>().join(", "))
}

pub fn response(name: &str, data: &Json) -> String {
    format!(r#"{{"{name}_response": {}}}"#, data.write(Style::Spaced))
}

fn docstring(out: &mut String, description: &str, heading: &str, schema: Option<&Schema>) {
    *out += "  \"\"\"";
    for (index, line) in description.lines().enumerate() {
        out.extend([if index == 0 || line.is_empty() { "" } else { "  " }, line, "\n"]);
    }
    out.extend([if description.is_empty() { "\n" } else { "" }, "\n  ", heading, ":\n"]);
    for property in schema.iter().flat_map(|it| &it.properties) {
        out.extend(["    ", property.name, ": ", property.schema.text("description"), "\n"]);
    }
    *out += "  \"\"\"\n";
}

/// An object's properties with their types. The classes that those need go to `classes`.
fn fields(classes: &mut String, owner: &str, schema: &Schema) -> Vec<String> {
    // A class is named after its whole path, so this cap keeps names from growing with depth.
    const MAX_CLASS_CHARS: usize = 128;
    let fields = schema.properties.iter().map(|property| {
        let own = camel_case(property.name);
        let class: String = owner.chars().chain(own.chars()).take(MAX_CLASS_CHARS).collect();
        let default = if property.is_required { "" } else { " | None = None" };
        format!("{}: {}{default}", property.name, annotation(classes, &class, &property.schema))
    });
    fields.collect()
}

fn annotation(classes: &mut String, class: &str, schema: &Schema) -> String {
    if !schema.alternatives.is_empty() {
        let members = schema.alternatives.iter().map(|it| annotation(classes, class, it));
        return format!("Union[{}]", members.collect::<Vec<_>>().join(", "));
    }
    if !schema.values().is_empty() {
        return format!("Literal{}", literal(&Json::Array(schema.values().to_vec())));
    }
    let name = match (schema.types().first().copied().unwrap_or_default(), &schema.items) {
        ("array", Some(items)) => return format!("list[{}]", annotation(classes, class, items)),
        ("object", _) if !schema.properties.is_empty() => {
            let fields = fields(classes, class, schema);
            classes.extend(["@dataclasses.dataclass(kw_only=True)\nclass ", class, ":\n"]);
            docstring(classes, schema.text("description"), "Attributes", Some(schema));
            fields.iter().for_each(|field| classes.extend(["  ", field, "\n"]));
            *classes += "\n\n";
            class
        }
        ("string", _) => "str",
        ("integer", _) => "int",
        ("number", _) => "float",
        ("boolean", _) => "bool",
        ("array", _) => "list",
        ("object", _) => "dict",
        ("null", _) => "None",
        _ => "Any",
    };
    name.into()
}

fn camel_case(name: &str) -> String {
    let letters = name.split('_').flat_map(str::char_indices);
    letters
        .map(|(at, c)| if at == 0 { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() })
        .collect()
}

/// Writes a value closely enough to Python's `repr` to give the same number of tokens.
fn literal(value: &Json) -> String {
    value.write(Style::Spaced).replace('"', "'")
}
