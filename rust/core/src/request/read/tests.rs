//! Nothing in a request is dropped silently, and what is wrong with one is named by its path.

use serde_json::{Value, json};

use crate::error::Error;
use crate::request::bill::tests::{MODELS, asking, png, total, try_count, with};
use crate::request::{Json, Request, Shape};

const PART: &str = "messages[0].content[1]";

fn part(part: Value) -> Value {
    asking(json!(["a", part]))
}

fn setting(key: &str, value: Value) -> Value {
    with(asking(json!("a")), key, value)
}

fn with_schema(schema: Value) -> Value {
    setting("tools", json!([{"name": "f", "input_schema": schema}]))
}

fn nested(depth: usize, wrap: impl Fn(Value) -> Value) -> Value {
    (0..depth).fold(json!({}), |inner, _| wrap(inner))
}

#[test]
fn what_cannot_be_counted_is_an_error_or_is_listed() {
    let user = json!({"role": "user", "content": "a"});
    let reply =
        |key: &str, value: Value| json!({"messages": [user, {"role": "assistant", key: value}]});
    let item = |item: Value| json!({"input": [user, item]});
    let gemini = |part: Value| json!({"contents": [{"parts": ["a", part]}]});
    let converse = |block: Value| asking(json!([{"text": "a"}, block]));
    let pdf = json!({"type": "base64", "media_type": "application/pdf", "data": "AAAA"});
    let cases = [
        // Content that is not in the body, or that no rule measures
        (part(json!({"type": "hologram"})), PART),
        (part(json!({"type": "image_url", "image_url": {"url": "https://example.com/a"}})), PART),
        (part(json!({"type": "image", "source": {"type": "file", "file_id": "a"}})), PART),
        (part(json!({"type": "file", "file": {"file_id": "a"}})), PART),
        (part(json!({"type": "document", "source": pdf})), PART),
        (part(json!({"type": "input_audio", "input_audio": {"data": "AAAA"}})), PART),
        (
            part(json!({"type": "tool_result", "content": [{"type": "hologram"}]})),
            "messages[0].content[1].content[0]",
        ),
        (part(json!({"type": "tool_reference", "tool_name": "absent"})), PART),
        (gemini(json!({"fileData": {"fileUri": "b"}})), "contents[0].parts[1]"),
        (converse(json!({"video": {"format": "mp4"}})), PART),
        (converse(json!({"image": {"source": {"s3Location": {"uri": "b"}}}})), PART),
        // Tools
        (setting("tools", json!([{"type": "web_search_20250305", "name": "a"}])), "tools[0]"),
        (setting("tools", json!([{"type": "bash_20250124", "name": "bash"}])), "tools[0]"),
        (
            setting("toolConfig", json!({"tools": [{"systemTool": {"name": "a"}}]})),
            "toolConfig.tools[0]",
        ),
        (json!({"contents": "a", "tools": [{"googleSearch": {}}]}), "tools[0].googleSearch"),
        (setting("search_settings", json!({"country": "b"})), "search_settings"),
        (with_schema(json!({"properties": {"a": {"$ref": "#/$defs/absent"}}})), "tools[0]"),
        (with_schema(json!({"properties": {"a": {"$ref": "https://example.com/a"}}})), "tools[0]"),
        // State that the provider keeps
        (json!({"input": "a", "previous_response_id": "b"}), "previous_response_id"),
        (json!({"input": "a", "previous_interaction_id": "b"}), "previous_interaction_id"),
        (json!({"contents": "a", "config": {"cached_content": "b"}}), "config.cached_content"),
        (setting("thread", json!({"type": "continue", "previous_message_id": "b"})), "thread"),
        (item(json!({"type": "item_reference", "id": "b"})), "input[1]"),
        (item(json!({"type": "reasoning", "id": "b", "summary": []})), "input[1]"),
        (
            reply("reasoning_details", json!([{"type": "reasoning.encrypted"}])),
            "messages[1].reasoning_details",
        ),
        // A second conversation
        (setting("input", json!("b")), "input"),
        (setting("contents", json!("b")), "contents"),
        (json!({"contents": "a", "input": "b"}), "input"),
        (setting("extra_body", json!({"messages": [user]})), "extra_body.messages"),
        // Unknown keys, at each level
        (setting("preamble", json!("b")), "preamble"),
        (setting("extra_body", json!({"preamble": "b"})), "preamble"),
        (setting("documents", json!([{"text": "b"}])), "documents"),
        (setting("output_config", json!({"style": "b"})), "output_config.style"),
        (
            setting("additionalModelRequestFields", json!({"style": "b"})),
            "additionalModelRequestFields.style",
        ),
        (
            setting("context_management", json!({"edits": [{"type": "b"}]})),
            "context_management.edits[0]",
        ),
        (
            setting("tools", json!([{"function": {"name": "f", "hint": "b"}}])),
            "tools[0].function.hint",
        ),
        (json!({"contents": "a", "generationConfig": {"style": "b"}}), "generationConfig.style"),
        (reply("text", json!("b")), "messages[1].text"),
        (
            reply("tool_calls", json!([{"name": "f", "args": {"a": 1}}])),
            "messages[1].tool_calls[0].args",
        ),
        (part(json!({"type": "text", "text": "a", "note": "b"})), "messages[0].content[1].note"),
        (item(json!({"type": "function_call", "name": "f", "note": "b"})), "input[1].note"),
        (gemini(json!({"text": "a", "note": "b"})), "contents[0].parts[1].note"),
        (
            converse(json!({"toolUse": {"name": "f", "note": "b"}})),
            "messages[0].content[1].toolUse.note",
        ),
    ];
    for (body, path) in cases {
        let body = body.to_string();
        match try_count("gpt-4o", &body, false) {
            Err(Error::Unsupported(message)) => {
                assert!(message.starts_with(&format!("{path} is ")), "{message}");
                assert!(message.contains("skip_unknown"), "{message}");
            }
            other => panic!("{body}: {other:?}"),
        }
        let found = try_count("gpt-4o", &body, true).unwrap();
        assert!(found.skipped == [path] && found.total > 0, "{body}: {found:?}");
    }
}

#[test]
fn settings_and_keys_that_cannot_hold_content_are_free() {
    for (key, value) in [
        ("temperature", json!(0.5)),
        ("metadata", json!({"user": "b"})),
        ("extra_headers", json!({"a": "b"})),
        ("extra_body", json!({"top_k": 5, "service_tier": "flex"})),
        ("reasoning_format", json!("parsed")),
        ("min_p", json!(0.1)),
        ("new_flag", json!(true)),
        ("new_list", json!([])),
        ("new_text", Value::Null),
    ] {
        assert_eq!(total("gpt-4o", &setting(key, value)), 8, "{key}");
    }
}

#[test]
fn extra_body_is_merged_as_each_sdk_merges_it() {
    let merged = |body: Value| Json::parse(body.to_string().as_bytes()).unwrap().with_extra_body();
    let replaced = merged(json!({"a": {"b": 1}, "extra_body": {"a": {"c": 2}}}));
    assert_eq!(replaced.get("a").unwrap().to_string(), r#"{"c":2}"#);

    let extra = json!({"generationConfig": {"thinkingConfig": {"c": 2}}});
    let google = merged(
        json!({"config": {"thinking_config": {"b": 1}, "http_options": {"extra_body": extra}}}),
    );
    let thinking = google.get("config").unwrap().get("thinkingConfig").unwrap();
    assert_eq!(thinking.to_string(), r#"{"b":1,"c":2}"#);
}

#[test]
fn each_shape_is_recognized() {
    for (body, shape) in [
        (asking(json!("a")), Shape::Chat),
        (setting("model", json!("claude-sonnet-4-5")), Shape::Anthropic),
        (setting("anthropic_version", json!("bedrock-2023-05-31")), Shape::Anthropic),
        (json!({"input": "a"}), Shape::Responses),
        (json!({"contents": "a"}), Shape::Gemini),
        (asking(json!([{"text": "a"}])), Shape::Converse),
        (setting("modelId", json!("a")), Shape::Converse),
    ] {
        let json = Json::parse(body.to_string().as_bytes()).unwrap();
        assert_eq!(Request::read(&json).unwrap().shape(), shape, "{body}");
    }
}

#[test]
fn a_wrong_body_is_an_error_that_names_the_path() {
    let image = |data: &str| {
        part(json!({"type": "image_url", "image_url": format!("data:image/png;base64,{data}")}))
    };
    let endless = json!({"$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"$ref": "#/$defs/a"}}});
    let texts = [
        (
            r#"{"messages": [{"content": tru}]}"#.into(),
            "Argument",
            "messages[0].content is not valid",
        ),
        (String::new(), "Argument", "not valid JSON"),
        (format!(r#"{{"input":{}"#, "[".repeat(100_000)), "Limit", "input[0][0]"),
    ];
    let values = [
        (json!([1]), "Type", "the request must be an object"),
        (json!({"model": "gpt-4o"}), "Argument", r#"needs "messages""#),
        (json!({"messages": []}), "Argument", "empty"),
        (json!({"messages": "a"}), "Type", "messages must be a list"),
        (asking(json!(3)), "Type", "messages[0].content must be"),
        (json!({"messages": [{"role": 3}]}), "Type", "messages[0].role must be a string"),
        (part(json!({"type": "text", "text": ["a"]})), "Type", "content[1].text must be"),
        (setting("tools", json!({})), "Type", "tools must be a list"),
        (
            setting("tools", json!([{"type": "function", "function": {}}])),
            "Argument",
            "tools[0].function",
        ),
        (json!({"input": ["a", {"role": "user"}]}), "Type", "input[1] must be a string"),
        (image("AAAA"), "Argument", "content[1] is a broken image"),
        (image(&png(9, 9)[..16]), "Argument", "content[1] is a broken image"),
        (image("@#!"), "Argument", "content[1] is a broken image"),
        (with_schema(endless), "Argument", "tools[0].input_schema.$defs.a.$ref loops"),
        (with_schema(json!({"$ref": "#"})), "Argument", "tools[0].input_schema.$ref loops"),
        (
            with_schema(nested(100, |it| json!({"properties": {"a": it}}))),
            "Limit",
            "input_schema.properties.a.",
        ),
    ];
    for (body, kind, words) in
        values.map(|(body, kind, words)| (body.to_string(), kind, words)).into_iter().chain(texts)
    {
        let error = try_count("gpt-4o", &body, true).unwrap_err();
        assert!(
            format!("{error:?}").starts_with(kind) && error.to_string().contains(words),
            "{error:?}"
        );
    }
}

#[test]
fn a_schema_may_hold_itself() {
    let tree = json!({"properties": {"children": {"type": "array", "items": {"$ref": "#"}}}});
    for model in MODELS {
        assert!(total(model, &with_schema(tree.clone())) < 700, "{model}");
    }
}

#[test]
fn a_small_schema_cannot_unfold_into_a_huge_one() {
    let twice = |index: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", index + 1)});
        (index.to_string(), json!({"properties": {"a": next, "b": next}}))
    };
    let mut definitions = Value::from_iter((0..60).map(twice));
    definitions["60"] = json!({});
    let bomb = with_schema(json!({"$ref": "#/$defs/0", "$defs": definitions}));
    let error = try_count("gpt-4o", &bomb.to_string(), false).unwrap_err();
    assert!(
        matches!(error, Error::Limit(it) if it.starts_with("tools[0].input_schema is over 16 MiB"))
    );

    let repeated = nested(40, |it| json!({"type": ["object", "object"], "properties": {"a": it}}));
    let wrapped = nested(22, |it| json!({"allOf": [{"properties": {"a": it}}]}));
    for schema in [repeated, wrapped] {
        assert!(total("gpt-4o", &with_schema(schema)) < 300);
    }
}
