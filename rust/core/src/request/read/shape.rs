//! Recognises which API a body was written for.

use super::node::Node;
use crate::error::Result;
use crate::request::form::Shape;
use crate::request::json::Json;

pub fn recognize(body: &Node) -> Result<Shape> {
    if body.has("messages") && has_words_of_converse(body) {
        Ok(Shape::Converse)
    } else if body.has("messages") {
        let has_words_of_anthropic = body.has("system")
            || body.has("anthropic_version")
            || listed(body.json, "tools").any(|tool| tool.get("input_schema").is_some())
            || blocks(body.json).any(|block| {
                let kind = block.text("type").unwrap_or_default();
                block.get("source").is_some()
                    || kind.starts_with("tool_")
                    || kind.ends_with("thinking")
                    || kind == "compaction"
            });
        // Many requests are valid for both APIs, and then the model's name decides.
        let is_for_claude = || {
            body.json.text("model").is_some_and(|model| model.starts_with("claude"))
                && !has_words_of_chat(body.json)
        };
        Ok(if has_words_of_anthropic || is_for_claude() { Shape::Anthropic } else { Shape::Chat })
    } else if body.has("contents") {
        Ok(Shape::Gemini)
    } else if ["input", "instructions", "previous_response_id"].iter().any(|key| body.has(key))
        || body.json.get("prompt").is_some_and(|prompt| prompt.get("id").is_some())
    {
        Ok(Shape::Responses)
    } else {
        Err(body.invalid(
            "needs \"messages\" (Chat Completions, Anthropic, Converse), \"input\" (Responses) \
             or \"contents\" (Gemini)",
        ))
    }
}

/// Whether the body asks for embeddings, and not for a reply.
pub fn is_embedding(body: &Node) -> bool {
    let Some(input) = body.json.get("input") else { return false };
    let is_text_or_ids =
        |it: &Json| matches!(it, Json::String(_) | Json::Number(_) | Json::Array(_));
    body.json.text("model").is_some_and(|model| model.contains("embed"))
        || body.has("encoding_format")
        || body.has("dimensions")
        || input.items().first().is_some_and(is_text_or_ids)
}

/// Whether the body has parts that we accept but that its shape's own HTTP API would refuse.
pub fn is_mixed(body: &Node, shape: Shape) -> bool {
    let has_parts = |item: &Json| item.get("parts").is_some();
    let (mut history, mut tools) =
        (listed(body.json, shape.history_key()), listed(body.json, "tools"));
    match shape {
        Shape::Chat => {
            history.any(has_parts)
                || body.has("functions")
                || tools.any(|tool| tool.get("function").is_none())
        }
        Shape::Responses => tools.any(|tool| tool.get("function").is_some()),
        Shape::Anthropic => history.any(has_parts) || has_words_of_chat(body.json),
        Shape::Gemini => history.len() == 0 || !history.all(has_parts),
        Shape::Converse => false,
    }
}

/// Converse has keys of its own, and its blocks have no `type`.
fn has_words_of_converse(body: &Node) -> bool {
    let is_untyped = |block: &Json| !block.fields().is_empty() && block.get("type").is_none();
    ["model_id", "inference_config", "additional_model_request_fields"]
        .iter()
        .any(|it| body.has(it))
        || body.get("tool_config").is_some_and(|config| config.has("tools"))
        || blocks(body.json).next().is_some() && blocks(body.json).all(is_untyped)
}

fn has_words_of_chat(body: &Json) -> bool {
    // Anthropic takes a system message too, but not as the first.
    let is_shared = |(index, message): (usize, &Json)| match message.text("role") {
        Some("user" | "assistant") => message.get("tool_calls").is_none(),
        role => role == Some("system") && index > 0,
    };
    body.get("response_format").is_some()
        || !listed(body, "messages").enumerate().all(is_shared)
        || listed(body, "tools")
            .any(|tool| tool.get("function").or(tool.get("parameters")).is_some())
        || blocks(body).any(|block| block.get("image_url").or(block.get("file")).is_some())
}

fn blocks(body: &Json) -> impl Iterator<Item = &Json> {
    listed(body, "messages").flat_map(|message| listed(message, "content"))
}

fn listed<'a>(object: &'a Json, key: &str) -> std::slice::Iter<'a, Json> {
    object.get(key).map(Json::items).unwrap_or_default().iter()
}
