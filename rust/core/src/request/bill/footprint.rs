//! Upper bounds on the memory that billing takes. Callers check for that memory first, because a
//! failed allocation would end the process.

use crate::request::form::{Call, Content, Special, Tool, ToolKind};
use crate::request::json::{DataSize, Json, escaped_len};

/// The most memory that one part of a bill takes, with its path and its name.
pub const PART_BYTES: usize = 512;

/// The most memory that billing a block takes, besides what counting its text takes.
pub fn block_bytes(content: &Content) -> usize {
    match content {
        Content::Text(text) => 2 * text.len(),
        Content::Data(data) => data.size().working_bytes(),
        // Arguments in a string are parsed, and each comma in them may start a value.
        Content::Call(Call { arguments: Json::String(text), .. }) => {
            DataSize { value_count: text.matches(',').count(), byte_count: escaped_len(text) }
                .working_bytes()
        }
        Content::Call(call) => call.arguments.size().working_bytes(),
        // A result's text is joined, and some providers write it as a string in JSON.
        Content::Result(result) => {
            let inner = result.blocks.iter().map(|block| match &block.content {
                Content::Text(text) => 10 * escaped_len(text),
                other => block_bytes(other),
            });
            inner.sum()
        }
        Content::Special(Special::Tools(tools)) => tools.iter().map(tool_bytes).sum(),
        _ => 0,
    }
}

/// The most memory that billing a tool takes, before its references are followed.
pub fn tool_bytes(tool: &Tool) -> usize {
    let schemas = [&tool.parameters, &tool.response].into_iter().flatten().map(|it| &*it.json);
    let data: usize = schemas.chain(tool.examples).map(|it| it.size().working_bytes()).sum();
    let (text, inner) = match &tool.kind {
        ToolKind::Custom { grammar } => (grammar.len(), 0),
        ToolKind::Namespace(tools) => (0, tools.iter().map(tool_bytes).sum()),
        ToolKind::Function | ToolKind::BuiltIn(_) => (0, 0),
    };
    let byte_count = tool.name.len() + tool.description.len() + text;
    data + inner + DataSize { value_count: 1, byte_count }.working_bytes()
}
