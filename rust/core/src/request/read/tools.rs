//! Reads a request's tools, its choice among them, and the schema of its output.

use std::borrow::Cow;

use super::node::{Node, spells};
use super::{Reader, could_hold_content, gemini};
use crate::error::{Result, memory};
use crate::request::form::{Cause, Output, SchemaField, Shape, Tool, ToolChoice, ToolKind};
use crate::request::json::Json;
use crate::request::schema;

/// The fields of a tool that are read, or that the model does not see.
const TOOL_FIELDS: &str = "type name description function custom tool_spec parameters input_schema \
    parameters_json_schema response response_json_schema output_schema input_examples format tools \
    allowed_callers behavior execution";

/// How the `type` starts for each tool that a provider defines and the client runs.
const BUILT_IN: [&str; 9] = [
    "apply_patch",
    "bash_",
    "browser_toolset_",
    "computer",
    "local_shell",
    "memory_",
    "shell",
    "text_editor_",
    "wait_",
];

impl<'a> Reader<'a> {
    pub(super) fn tools(&mut self, settings: &Node<'a>) -> Result<()> {
        let listed = match settings.get("tools") {
            Some(tools) if self.request.shape == Shape::Gemini => tools.one_or_more(),
            _ => [settings.list("tools")?, settings.list("functions")?].concat(),
        };
        for tool in self.tool_list(listed)? {
            self.add_tool(tool);
        }
        if let Some(choice) = settings.any(&["tool_choice", "function_call"]) {
            self.request.settings.no_parallel_calls |= choice.is_true("disable_parallel_tool_use");
            self.request.tool_choice = tool_choice(choice)?;
        }
        let Some(config) = settings.object("tool_config")? else { return Ok(()) };
        let known = "function_calling_config retrieval_config tools tool_choice";
        self.check_keys(&config, &[known], Cause::UnknownSetting);
        self.converse_tools(&config)?;
        if let Some(config) = config.get("function_calling_config") {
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

    pub(super) fn add_tool(&mut self, tool: Tool<'a>) {
        let what = match tool.kind {
            ToolKind::Function if !tool.is_deferred => return self.request.tools.push(tool),
            ToolKind::Function => "a tool that is loaded when it is needed",
            ToolKind::Custom { .. } => "a tool that takes free text",
            ToolKind::BuiltIn(_) => "a tool that its provider defines",
            ToolKind::Namespace(_) => "a namespace of tools",
        };
        self.leave_to_rules(&Node { json: &Json::Null, path: tool.path.clone() }, what);
        self.request.special_tools.push(tool);
    }

    /// Reads tools in the format of any API, and leaves out those that are skipped.
    pub(super) fn tool_list(&mut self, listed: Vec<Node<'a>>) -> Result<Vec<Tool<'a>>> {
        let mut tools = Vec::new();
        for node in listed {
            let node = node.into_object()?;
            let is_group =
                !["name", "type", "function", "tool_spec"].iter().any(|key| node.has(key));
            for node in if is_group { self.gemini_group(&node)? } else { vec![node] } {
                tools.extend(self.tool(node)?);
            }
        }
        Ok(tools)
    }

    /// Returns the functions in one of Gemini's tools. Each of its other keys is a server-side tool.
    fn gemini_group(&mut self, group: &Node<'a>) -> Result<Vec<Node<'a>>> {
        if self.request.shape != Shape::Gemini && !group.has("function_declarations") {
            return Err(group.invalid("needs \"name\", as a string"));
        }
        for (_, other) in group.fields().filter(|(key, _)| !spells(key, "function_declarations")) {
            self.skip(&other, "a server-side tool");
        }
        group.list("function_declarations")
    }

    /// Returns `None` for a tool that is skipped.
    fn tool(&mut self, node: Node<'a>) -> Result<Option<Tool<'a>>> {
        let node = node.into_object()?;
        let inner =
            node.any(&["function", "custom", "tool_spec"]).map(Node::into_object).transpose()?;
        let function = inner.as_ref().unwrap_or(&node);
        let declared = node.text("type")?.unwrap_or("function");
        let kind = match declared {
            "function" => ToolKind::Function,
            "custom" if node.has("input_schema") => ToolKind::Function,
            "custom" => ToolKind::Custom { grammar: grammar(function)? },
            "namespace" => ToolKind::Namespace(self.tool_list(node.list("tools")?)?),
            "tool_search" if node.text("execution")? == Some("client") => ToolKind::Function,
            _ if is_run_by_client(&node, declared) => ToolKind::BuiltIn(declared),
            _ => {
                self.skip(&node, format!("a server-side tool of type {declared:?}"));
                return Ok(None);
            }
        };
        let name = match declared {
            "function" | "custom" | "namespace" => function.required_text("name")?,
            _ => function.text("name")?.unwrap_or(declared),
        };
        // A built-in tool's other fields are options, such as the size of a display.
        if !matches!(kind, ToolKind::BuiltIn(_)) {
            inner.iter().chain([&node]).for_each(|it| self.check_fields(it, TOOL_FIELDS));
        }
        let parameters = match function.any(&["parameters", "input_schema"]) {
            Some(schema) if node.has("tool_spec") => {
                Some(self.schema(schema.required("json")?, false)?)
            }
            Some(schema) => Some(self.schema(schema, false)?),
            None => function
                .get("parameters_json_schema")
                .map(|it| self.schema(it, true))
                .transpose()?,
        };
        let response = match function.any(&["response", "output_schema"]) {
            Some(schema) => Some(self.schema(schema, false)?),
            None => {
                function.get("response_json_schema").map(|it| self.schema(it, true)).transpose()?
            }
        };
        let examples = function.get("input_examples").filter(|it| could_hold_content(it.json));
        if let Some(examples) = &examples {
            self.leave_to_rules(examples, "a tool's examples");
        }
        Ok(Some(Tool {
            name,
            description: function.text("description")?.unwrap_or_default(),
            parameters,
            response,
            examples: examples.map(|it| it.data()).transpose()?,
            kind,
            is_deferred: node.is_true("defer_loading"),
            path: node.path,
        }))
    }

    pub(super) fn output(&mut self, settings: &Node<'a>) -> Result<()> {
        for (key, known) in [
            ("text", "format verbosity"),
            ("output_config", "format effort task_budget text_format"),
        ] {
            if let Some(outer) = settings.object(key)? {
                self.check_keys(&outer, &[known], Cause::UnknownSetting);
            }
        }
        self.converse_output(settings)?;
        let within = |key| Ok(settings.object(key)?.and_then(|outer| outer.get("format")));
        let formats: [Result<_>; 3] = [
            Ok(settings.any(&["response_format", "output_format"])),
            within("text"),
            within("output_config"),
        ];
        for format in formats {
            let Some(format) = format? else { continue };
            let format = format.into_object()?;
            // Gemini keys its formats by the kind of output.
            if self.request.shape == Shape::Gemini && !format.has("type") {
                let schema = format.get("text").and_then(|it| it.any(&["json_schema", "schema"]));
                schema.map(|it| self.unnamed_output(it, true)).transpose()?;
                continue;
            }
            match format.required_text("type")? {
                "text" | "json_object" => self.check_fields(&format, "type"),
                "json_schema" => {
                    let inner = format.object("json_schema")?.unwrap_or_else(|| format.clone());
                    self.check_fields(&inner, "type name description schema");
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
                self.unnamed_output(node, is_opaque)?;
            }
        }
        Ok(())
    }

    fn unnamed_output(&mut self, node: Node<'a>, is_opaque: bool) -> Result<()> {
        let (path, schema) = (node.path.clone(), self.schema(node, is_opaque)?);
        self.request.output = Some(Output { path, name: "response", description: "", schema });
        Ok(())
    }

    fn schema(&self, node: Node<'a>, is_opaque: bool) -> Result<SchemaField<'a>> {
        let node = node.into_object()?;
        node.data()?;
        for key in ["properties", "$defs"] {
            node.object(key)?;
        }
        let json = match self.request.shape {
            Shape::Gemini if !is_opaque => {
                memory::ensure(node.json.size().working_bytes(), "the request")?;
                Cow::Owned(gemini::json_schema(node.json))
            }
            _ => Cow::Borrowed(node.json),
        };
        schema::check(&json, &node.path)?;
        Ok(SchemaField { path: node.path, json, is_opaque })
    }
}

/// Whether a tool of this `type` is defined by its provider and run by the client.
fn is_run_by_client(tool: &Node, kind: &str) -> bool {
    let environment = tool.json.get("environment").and_then(|it| it.text("type"));
    BUILT_IN.iter().any(|start| kind.starts_with(start))
        && environment.is_none_or(|it| it == "local")
}

/// Returns the grammar of a tool that takes free text, or an empty string.
fn grammar<'a>(tool: &Node<'a>) -> Result<&'a str> {
    let Some(format) = tool.object("format")? else { return Ok("") };
    Ok(format.object("grammar")?.unwrap_or(format).text("definition")?.unwrap_or_default())
}

fn tool_choice(choice: Node) -> Result<ToolChoice> {
    if let Json::String(mode) = choice.json {
        return Ok(choice_by_mode(mode));
    }
    let choice = choice.into_object()?;
    if let Some(name) =
        choice.any(&["function", "custom"]).as_ref().unwrap_or(&choice).text("name")?
    {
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
