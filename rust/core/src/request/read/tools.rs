//! Reads a request's tools, its choice among them, and the schema of its output.

use std::borrow::Cow;

use super::node::Node;
use super::{Reader, gemini};
use crate::error::Result;
use crate::request::form::{Output, SchemaField, Shape, Tool, ToolChoice};
use crate::request::json::Json;
use crate::request::schema;

impl<'a> Reader<'a> {
    pub(super) fn tools(&mut self, settings: &Node<'a>) -> Result<()> {
        let listed = match settings.get("tools") {
            Some(tools) if self.request.shape == Shape::Gemini => tools.one_or_more(),
            _ => [settings.list("tools")?, settings.list("functions")?].concat(),
        };
        for node in listed {
            let node = node.into_object()?;
            let is_group = !["name", "type", "function"].iter().any(|key| node.has(key));
            for node in if is_group { self.gemini_group(&node)? } else { vec![node] } {
                let tool = self.tool(node)?;
                self.request.tools.extend(tool);
            }
        }
        if let Some(choice) = settings.any(&["tool_choice", "function_call"]) {
            self.request.settings.no_parallel_calls = choice.is_true("disable_parallel_tool_use");
            self.request.tool_choice = tool_choice(choice)?;
        }
        let config = settings.object("tool_config")?;
        if let Some(config) = config.and_then(|it| it.get("function_calling_config")) {
            let names = config.list("allowed_function_names")?;
            let mode = config.json.text("mode").unwrap_or_default().to_lowercase();
            self.request.tool_choice = match (choice_by_mode(&mode), &names[..]) {
                (ToolChoice::Required, [Node { json: Json::String(name), .. }]) => {
                    ToolChoice::Named(name)
                }
                (choice, _) => choice,
            };
        }
        Ok(())
    }

    /// The functions in one of Gemini's tools. Each of its other keys is a server-side tool.
    fn gemini_group(&mut self, group: &Node<'a>) -> Result<Vec<Node<'a>>> {
        if self.request.shape != Shape::Gemini && !group.has("function_declarations") {
            return Err(group.invalid("needs \"name\", as a string"));
        }
        for (_, other) in group.fields().filter(|(key, _)| !key.starts_with("function")) {
            self.skip(&other, "a server-side tool");
        }
        group.list("function_declarations")
    }

    /// `None` for one that is skipped.
    pub(super) fn tool(&mut self, node: Node<'a>) -> Result<Option<Tool<'a>>> {
        let node = node.into_object()?;
        match node.text("type")? {
            None | Some("function") => {}
            Some("custom") if node.has("input_schema") => {}
            Some(kind) => {
                self.skip(&node, format!("a server-side or built-in tool of type {kind:?}"));
                return Ok(None);
            }
        }
        if node.is_true("defer_loading") {
            self.skip(&node, "a tool that the provider loads when it is needed");
            return Ok(None);
        }
        let function = node.object("function")?;
        let function = function.as_ref().unwrap_or(&node);
        let parameters = match function.any(&["parameters", "input_schema"]) {
            Some(schema) => Some(self.schema(schema, false)?),
            None => function
                .get("parameters_json_schema")
                .map(|it| self.schema(it, true))
                .transpose()?,
        };
        let name = function.required_text("name")?;
        let description = function.text("description")?.unwrap_or_default();
        let response = function.any(&["response", "response_json_schema"]);
        let response = response.map(|it| self.schema(it, false)).transpose()?;
        if let Some(examples) = node.get("input_examples") {
            self.skip(&examples, "a tool's examples");
        }
        Ok(Some(Tool { path: node.path, name, description, parameters, response }))
    }

    pub(super) fn output(&mut self, settings: &Node<'a>) -> Result<()> {
        let within = |key| Ok(settings.object(key)?.and_then(|outer| outer.get("format")));
        let formats: [Result<_>; 3] = [
            Ok(settings.any(&["response_format", "output_format"])),
            within("text"),
            within("output_config"),
        ];
        for format in formats {
            let Some(format) = format? else { continue };
            let format = format.into_object()?;
            match format.required_text("type")? {
                "text" | "json_object" => {}
                "json_schema" => {
                    let inner = format.object("json_schema")?.unwrap_or_else(|| format.clone());
                    self.request.output = Some(Output {
                        name: inner.text("name")?.unwrap_or("response"),
                        description: inner.text("description")?.unwrap_or_default(),
                        schema: self.schema(inner.required("schema")?, false)?,
                        path: format.path,
                    });
                }
                kind => self.skip(&format, format!("an output format of type {kind:?}")),
            }
        }
        for (key, is_opaque) in [("response_schema", false), ("response_json_schema", true)] {
            if let Some(node) = settings.get(key) {
                let (path, schema) = (node.path.clone(), self.schema(node, is_opaque)?);
                self.request.output =
                    Some(Output { path, name: "response", description: "", schema });
            }
        }
        Ok(())
    }

    fn schema(&self, node: Node<'a>, is_opaque: bool) -> Result<SchemaField<'a>> {
        let node = node.into_object()?;
        node.data()?;
        for key in ["properties", "$defs"] {
            node.object(key)?;
        }
        let json = match self.request.shape {
            Shape::Gemini if !is_opaque => Cow::Owned(gemini::json_schema(node.json)),
            _ => Cow::Borrowed(node.json),
        };
        schema::check(&json, &node.path)?;
        Ok(SchemaField { path: node.path, json, is_opaque })
    }
}

fn tool_choice(choice: Node) -> Result<ToolChoice> {
    if let Json::String(mode) = choice.json {
        return Ok(choice_by_mode(mode));
    }
    let choice = choice.into_object()?;
    if let Some(name) = choice.object("function")?.as_ref().unwrap_or(&choice).text("name")? {
        return Ok(ToolChoice::Named(name));
    }
    // `allowed_tools` narrows the choice while decoding, and leaves the prompt as it is.
    Ok(choice_by_mode(choice.text("type")?.unwrap_or_default()))
}

fn choice_by_mode(mode: &str) -> ToolChoice<'static> {
    match mode {
        "none" => ToolChoice::None,
        "required" | "any" => ToolChoice::Required,
        _ => ToolChoice::Auto,
    }
}
