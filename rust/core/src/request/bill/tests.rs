//! Each provider's rules, on small requests. `benchmarks.accuracy` holds them to real bills.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::load::LoadOptions;
use crate::request::PartKind::{self, *};
use crate::request::{Json, PdfPage, Request, RequestCount, RequestOptions, set_pdf_reader};
use crate::tokenizer::{Options, Tokenizer, from_pretrained};

/// A model for each way of billing.
pub const MODELS: [&str; 9] = [
    "gpt-4",
    "gpt-4o",
    "gpt-5",
    "claude-sonnet-4-5",
    "claude-sonnet-5",
    "gemini-2.0-flash",
    "gemini-2.5-flash",
    "gemini-3-flash-preview",
    "vertex_ai/gemini-3-flash-preview",
];
const SONNET: &str = "claude-sonnet-4-5";

fn load(model: &str) -> Tokenizer {
    from_pretrained(model, &LoadOptions { estimate: true, ..LoadOptions::default() }).unwrap()
}

pub fn try_count(model: &str, body: &str, skip_unknown: bool) -> Result<RequestCount> {
    let body = Json::parse(body.as_bytes())?.with_extra_body();
    let options = RequestOptions { skip_unknown, ..RequestOptions::default() };
    load(model).count_request(&Request::read(&body)?, options)
}

fn count(model: &str, body: &Value) -> RequestCount {
    try_count(model, &body.to_string(), false).unwrap_or_else(|error| panic!("{model}: {error}"))
}

pub fn total(model: &str, body: &Value) -> usize {
    count(model, body).total
}

fn tokens(model: &str, body: &Value, kind: PartKind) -> usize {
    count(model, body).parts.iter().filter(|it| it.kind == kind).map(|it| it.num_tokens).sum()
}

fn text_tokens(model: &str, text: &str) -> usize {
    let options = Options { parse_special: false, add_special_tokens: false };
    load(model).count(text.into(), options).unwrap()
}

/// A body in which the user sends these parts.
pub fn asking(parts: Value) -> Value {
    json!({"messages": [{"role": "user", "content": parts}]})
}

pub fn with(mut body: Value, key: &str, value: Value) -> Value {
    body[key] = value;
    body
}

/// Returns a text of about `count` tokens in every vocabulary.
pub fn words(count: usize) -> String {
    " word".repeat(count)
}

/// The header of a PNG, in base64.
pub fn png(width: u32, height: u32) -> String {
    let sides = [width.to_be_bytes(), height.to_be_bytes()].concat();
    STANDARD.encode([b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", &sides[..], &[0; 9]].concat())
}

fn schema() -> Value {
    json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]})
}

/// One conversation in the five shapes: Chat Completions, Responses, Anthropic, Gemini, Converse.
fn shapes() -> [Value; 5] {
    let (system, question, result, answer) =
        ("Be brief.", "Next train?", "9:04 Zürich", "At 9:04.");
    let (name, about, input) = ("find_train", "Find a train.", json!({"city": "Zürich"}));
    let function = json!({"name": name, "description": about, "parameters": schema()});
    let said = |role: &str, content: Value| json!({"role": role, "content": content});
    let part = |role: &str, part: Value| json!({"role": role, "parts": [part]});
    let call = json!({"id": "a", "function": {"name": name, "arguments": input.to_string()}});
    [
        json!({"tools": [{"type": "function", "function": function}], "messages": [
            said("system", json!(system)),
            said("user", json!(question)),
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": result},
            said("assistant", json!(answer)),
            said("user", json!("Thanks!")),
        ]}),
        json!({"tools": [function], "instructions": system, "input": [
            said("user", json!([{"type": "input_text", "text": question}])),
            {"type": "function_call", "call_id": "a", "name": name, "arguments": input.to_string()},
            {"type": "function_call_output", "call_id": "a", "output": result},
            said("assistant", json!([{"type": "output_text", "text": answer}])),
            said("user", json!("Thanks!")),
        ]}),
        json!({"tools": [{"name": name, "description": about, "input_schema": schema()}],
            "system": system, "messages": [
            said("user", json!(question)),
            said("assistant", json!([{"type": "tool_use", "id": "a", "name": name, "input": input}])),
            said("user", json!([{"type": "tool_result", "tool_use_id": "a", "content": result}])),
            said("assistant", json!([{"type": "text", "text": answer}])),
            said("user", json!("Thanks!")),
        ]}),
        json!({"tools": [{"functionDeclarations": [function]}],
            "systemInstruction": {"parts": [{"text": system}]}, "contents": [
            part("user", json!({"text": question})),
            part("model", json!({"functionCall": {"name": name, "args": input}})),
            part("user", json!({"functionResponse": {"name": name, "response": {"content": result}}})),
            part("model", json!({"text": answer})),
            part("user", json!({"text": "Thanks!"})),
        ]}),
        json!({"toolConfig": {"tools": [
            {"toolSpec": {"name": name, "description": about, "inputSchema": {"json": schema()}}},
            {"cachePoint": {"type": "default"}},
        ]}, "system": [{"text": system}, {"cachePoint": {"type": "default"}}], "messages": [
            said("user", json!([{"text": question}])),
            said("assistant", json!([{"toolUse": {"toolUseId": "a", "name": name, "input": input}}])),
            said("user", json!([{"toolResult": {"toolUseId": "a", "content": [{"text": result}]}}])),
            said("assistant", json!([{"text": answer}])),
            said("user", json!([{"text": "Thanks!"}])),
        ]}),
    ]
}

#[test]
fn any_shape_goes_with_any_model_and_the_parts_add_up() {
    for (model, body) in MODELS.iter().flat_map(|model| shapes().map(|body| (model, body))) {
        let found = count(model, &body);
        assert!(!found.exact && found.skipped.is_empty());
        assert_eq!(found.parts.iter().map(|it| it.num_tokens).sum::<usize>(), found.total);
        let kinds: Vec<_> = found.parts.iter().map(|it| it.kind).collect();
        assert_eq!(
            kinds,
            [Tool, System, Message, ToolCall, ToolResult, Message, Message, Overhead]
        );
        assert!(found.parts[..7].iter().all(|it| it.num_tokens > 0), "{model}: {body}");
    }
}

#[test]
fn one_conversation_costs_the_same_in_another_shape() {
    let [chat, responses, anthropic, gemini, converse] = shapes();
    for model in MODELS {
        let mut same = vec![&anthropic, &converse];
        same.extend((!model.starts_with("gpt")).then_some(&responses));
        same.extend(model.contains("gemini").then_some(&gemini));
        for body in same {
            assert_eq!(total(model, body), total(model, &chat), "{model}: {body}");
        }
    }
}

#[test]
fn parts_say_where_they_are() {
    let parts = count(SONNET, &shapes()[4]).parts;
    let places: Vec<_> = parts[..5].iter().map(|it| (&*it.path, &*it.name)).collect();
    assert_eq!(
        places,
        [
            ("toolConfig.tools[0]", "find_train"),
            ("system[0]", "system"),
            ("messages[0].content[0]", "user"),
            ("messages[1].content[0]", "find_train"),
            ("messages[2].content[0]", "find_train"),
        ]
    );
}

#[test]
fn converse_has_anthropics_settings_under_other_keys() {
    let [.., anthropic, _, converse] = shapes();
    let thinking = json!({"type": "enabled", "budget_tokens": 1024});
    let format = json!({"structure": {"jsonSchema": {"schema": schema().to_string()}}});
    let choosing = |choice| with(converse["toolConfig"].clone(), "toolChoice", choice);
    for (key, value, converse_key, converse_value) in [
        (
            "thinking",
            thinking.clone(),
            "additionalModelRequestFields",
            json!({"thinking": thinking}),
        ),
        ("tool_choice", json!({"type": "any"}), "toolConfig", choosing(json!({"any": {}}))),
        (
            "tool_choice",
            json!({"name": "f"}),
            "toolConfig",
            choosing(json!({"tool": {"name": "f"}})),
        ),
        (
            "output_format",
            json!({"type": "json_schema", "schema": schema()}),
            "outputConfig",
            json!({"textFormat": format}),
        ),
    ] {
        let expected = total(SONNET, &with(anthropic.clone(), key, value));
        assert!(expected > total(SONNET, &anthropic));
        assert_eq!(total(SONNET, &with(converse.clone(), converse_key, converse_value)), expected);
    }
}

#[test]
fn openai_bills_tools_as_typescript() {
    let body = r##"{"messages": [{"role": "user", "content": "Hi"}], "tools": [
        {"name": "find_train", "description": "Find the next train.", "parameters": {
            "required": ["city"], "properties": {
                "city": {"type": "string", "description": "Where to go, such as Zürich."},
                "seat": {"enum": ["first", "second"], "description": "The class of seat"}}}},
        {"name": "ping", "parameters": {
            "properties": {"hosts": {"type": "array", "items": {"$ref": "#/$defs/host"}}},
            "$defs": {"host": {"properties": {
                "port": {"anyOf": [{"type": "integer"}, {"type": "null"}]}}}}}}]}"##;
    let declarations = r#"namespace functions {

// Find the next train.
type find_train = (_: {
// Where to go, such as Zürich.
city: string,
// The class of seat
seat?: "first" | "second",
}) => any;

type ping = (_: { hosts?: { port?: number | null }[] }) => any;

} // namespace functions"#;
    assert_eq!(total("gpt-4o", &asking(json!("Hi"))), 3 + 4 + 1);
    let expected = 8 + 9 + text_tokens("gpt-4o", declarations);
    assert_eq!(try_count("gpt-4o", body, false).unwrap().total, expected);
}

#[test]
fn openai_bills_a_schema_less_what_only_the_sampler_needs() {
    let shown = json!({"properties": {"required": {"type": "string"}}, "type": "object"});
    let strict = with(
        with(shown.clone(), "required", json!(["required"])),
        "additionalProperties",
        json!(false),
    );
    let format = json!({"type": "json_schema", "name": "a", "schema": strict});
    let expected = text_tokens("gpt-5", &format!("# Response Formats\n\n## a\n\n{shown}"));
    assert_eq!(
        tokens("gpt-5", &json!({"input": "Hi", "text": {"format": format}}), Schema),
        expected
    );
}

#[test]
fn gpt_4o_escapes_the_results_of_parallel_calls() {
    let call = |id| json!({"id": id, "function": {"name": "f"}});
    let result = |id| json!({"role": "tool", "tool_call_id": id, "content": "a\n\"b\""});
    let calls = json!({"role": "assistant", "tool_calls": [call("1"), call("2")]});
    let body = json!({"messages": [calls, result("1"), result("2")]});
    assert_eq!(tokens("gpt-4o", &body, ToolResult), 2 * text_tokens("gpt-4o", r#"a\n\"b\""#));
}

#[test]
fn claude_frames_each_sentence_that_may_be_cited_and_each_citation() {
    let document = |enabled| {
        let source = json!({"type": "text", "data": "One. Two? Three."});
        asking(json!([{"type": "document", "source": source, "citations": {"enabled": enabled}}]))
    };
    assert_eq!(total(SONNET, &document(true)), total(SONNET, &document(false)) + 508 + 3 * 10);
    let reply = |citations| asking(json!([{"type": "text", "text": "a", "citations": citations}]));
    let cited = reply(json!([{"cited_text": words(100)}]));
    assert_eq!(total(SONNET, &cited), total(SONNET, &reply(json!([]))) + 19);
}

#[test]
fn a_gateway_sends_gpt_5_to_responses_and_gemini_to_vertex() {
    let chat = || shapes()[0].clone();
    let through = |model| with(chat(), "model", json!(model));
    assert_eq!(total("gpt-5", &through("openai/gpt-5")), total("gpt-5", &shapes()[1]));
    assert_eq!(total("gpt-4o", &through("openai/gpt-4o")), total("gpt-4o", &chat()));
    let on_vertex = total("vertex_ai/gemini-2.5-flash", &chat());
    assert_eq!(total("gemini-2.5-flash", &through("google/gemini-2.5-flash")), on_vertex);
}

#[test]
fn claude_bills_tools_as_json_and_a_hidden_prompt() {
    let text = text_tokens(SONNET, "Hi");
    assert_eq!(total(SONNET, &asking(json!("Hi"))), 7 + text);
    let shown = r#"<function>{"name": "f", "parameters": {"type": "object"}}</function>"#;
    let tools = json!([{"name": "f", "input_schema": {"type": "object"}}]);
    for (choice, documented) in [("auto", 496), ("any", 588)] {
        let body = with(
            with(asking(json!("Hi")), "tools", tools.clone()),
            "tool_choice",
            json!({"type": choice}),
        );
        assert_eq!(total(SONNET, &body), 7 + text + documented + text_tokens(SONNET, shown) + 1);
    }
}

#[test]
fn a_tool_that_its_provider_defines_has_a_fixed_price() {
    for (model, kind, expected) in [
        ("claude-sonnet-4-0", "bash_20250124", 557),
        ("claude-sonnet-4-0", "text_editor_20250728", 1077),
        ("claude-sonnet-4-0", "computer_20250124", 1635),
        (SONNET, "memory_20250818", 1565),
        ("claude-opus-4-8", "bash_20250124", 290 + 325),
        ("gpt-5.1", "apply_patch", 607 + 98),
    ] {
        let body = with(asking(json!("Hi")), "tools", json!([{"type": kind, "name": "a"}]));
        assert_eq!(total(model, &body) - total(model, &asking(json!("Hi"))), expected, "{kind}");
    }
}

#[test]
fn a_deferred_tool_is_billed_once_it_is_loaded() {
    let deferred = json!({"name": "far", "description": words(500), "defer_loading": true});
    let mut body = shapes()[2].clone();
    let before = [SONNET, "claude-sonnet-5"].map(|model| total(model, &body));
    body["tools"].as_array_mut().unwrap().push(deferred);
    assert_eq!([SONNET, "claude-sonnet-5"].map(|it| total(it, &body)), [before[0], before[1] + 93]);
    body["messages"][2]["content"][0]["content"] =
        json!([{"type": "tool_reference", "tool_name": "far"}]);
    assert!((500..550).contains(&(total(SONNET, &body) - before[0])));
}

#[test]
fn small_rules_of_claude() {
    let body = shapes()[2].clone();
    let mut failed = body.clone();
    failed["messages"][2]["content"][0]["is_error"] = json!(true);
    for (model, expected) in [(SONNET, 8), ("claude-opus-4-8", 6)] {
        assert_eq!(total(model, &failed), total(model, &body) + expected);
    }
    let header = json!({"type": "text", "text": "x-anthropic-billing-header: cc_version=2.1;"});
    let system = json!([header, {"type": "text", "text": body["system"]}]);
    assert_eq!(total(SONNET, &with(body.clone(), "system", system)), total(SONNET, &body));
}

/// A step of an agent that thinks, in the last turn or in the one before it.
fn thinking(text: &str, signature_chars: usize, is_last_turn: bool) -> Value {
    let mut body = shapes()[2].clone();
    let block =
        json!({"type": "thinking", "thinking": text, "signature": "A".repeat(signature_chars)});
    body["messages"][1]["content"].as_array_mut().unwrap().insert(0, block);
    body["messages"].as_array_mut().unwrap().truncate(if is_last_turn { 3 } else { 5 });
    body
}

#[test]
fn claude_bills_the_thinking_that_a_signature_holds() {
    let text = words(100);
    let shown = 8 + text_tokens(SONNET, &text);
    for (model, text, signature_chars, is_last_turn, expected) in [
        (SONNET, &*text, 900, true, shown),
        (SONNET, &text, 900, false, 0),
        ("claude-opus-4-5", &text, 900, false, shown),
        (SONNET, &text, 60 + 4852, true, 1000),
        ("claude-sonnet-4-6", "", 265 + 4852, true, 1000),
        ("claude-opus-4-7", "", 120 + 3522, true, 1000),
        ("claude-opus-4-8", "", 265 + 3572, false, 1000),
        ("claude-haiku-5-5", "", 265 + 3572, false, 1000),
    ] {
        let body = thinking(text, signature_chars, is_last_turn);
        let mut bare = body.clone();
        bare["messages"][1]["content"].as_array_mut().unwrap().remove(0);
        assert_eq!(
            total(model, &body) - total(model, &bare),
            expected,
            "{model} {signature_chars}"
        );
    }
}

#[test]
fn a_request_may_say_how_much_thinking_stays() {
    let keeping = |keep: Value| {
        let mut body = thinking(&words(100), 0, false);
        let turn = body["messages"].as_array().unwrap()[..4].to_vec();
        body["messages"].as_array_mut().unwrap().splice(..0, turn);
        let edit = json!({"type": "clear_thinking_20251015", "keep": keep});
        tokens(SONNET, &with(body, "context_management", json!({"edits": [edit]})), Thinking) / 100
    };
    assert_eq!(
        (keeping(json!("all")), keeping(json!({"type": "thinking_turns", "value": 1}))),
        (2, 1)
    );

    let reasoning =
        json!({"type": "reasoning", "id": "a", "encrypted_content": "A".repeat(900 + 650)});
    let body = json!({"input": [{"role": "user", "content": "a"}, reasoning, {"role": "user", "content": "b"}]});
    for (model, context, expected) in [
        ("gpt-5", "auto", 0),
        ("gpt-5", "all_turns", 100),
        ("gpt-5.6", "auto", 100),
        ("gpt-5.6", "current_turn", 0),
    ] {
        let body = with(body.clone(), "reasoning", json!({"context": context}));
        assert_eq!(tokens(model, &body, Thinking), expected, "{model} {context}");
    }
}

#[test]
fn gemini_bills_some_thought_signatures() {
    // One piece of thinking fills the first, and the second has more after its first piece.
    let whole = STANDARD.encode([&[0x0a, 0xe5, 0x07][..], &[0; 997]].concat());
    let streamed = STANDARD.encode([&[0x0a, 0x24][..], &[0; 998]].concat());
    let bare = STANDARD.encode([1; 1000]);
    for (model, signature, is_last_turn, is_billed) in [
        ("vertex_ai/gemini-3-flash-preview", &whole, true, false),
        ("vertex_ai/gemini-3-flash-preview", &bare, true, true),
        ("gemini-2.5-flash", &whole, true, false),
        ("gemini-2.5-flash", &streamed, true, true),
        ("gemini-2.5-flash", &streamed, false, false),
        ("vertex_ai/gemini-2.5-flash", &whole, true, true),
        ("gemini-3.1-pro-preview", &whole, true, true),
        ("gemini-3.1-pro-preview", &whole, false, false),
        ("gemini-3.5-flash", &whole, false, true),
    ] {
        let mut body = shapes()[3].clone();
        body["contents"][1]["parts"][0]["thoughtSignature"] = json!(signature);
        body["contents"].as_array_mut().unwrap().truncate(if is_last_turn { 3 } else { 5 });
        assert_eq!(tokens(model, &body, Thinking) > 150, is_billed, "{model} {is_last_turn}");
    }
}

#[test]
fn gemini_bills_a_frame_except_on_vertex() {
    let body = json!({"contents": "Next train?", "config": {"system_instruction": "Be brief."}});
    let model = "gemini-2.5-flash";
    let text = text_tokens(model, "Next train?") + text_tokens(model, "Be brief.");
    assert_eq!((total(model, &body), total("vertex_ai/gemini-2.5-flash", &body)), (text + 2, text));
}

/// Ten calls, whose results have 1,000 tokens each and whose arguments have 100.
fn long_run() -> Value {
    let mut body = asking(json!("Read the logs."));
    for id in (0..10).map(|index| index.to_string()) {
        let name = if id == "0" { "recall" } else { "read" };
        let call = json!({"type": "tool_use", "id": id, "name": name, "input": {"a": words(100)}});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": words(1000)});
        let step = [
            json!({"role": "assistant", "content": [call]}),
            json!({"role": "user", "content": [result]}),
        ];
        body["messages"].as_array_mut().unwrap().extend(step);
    }
    body
}

#[test]
fn results_that_the_provider_clears_are_not_billed() {
    let early = json!({"trigger": {"type": "input_tokens", "value": 5000}});
    let early_and = |key, value| with(early.clone(), key, value);
    for (edit, result_count, input_count) in [
        (json!({}), 10, 10),
        (early.clone(), 3, 10),
        (json!({"trigger": {"type": "tool_uses", "value": 10}}), 10, 10),
        (json!({"trigger": {"type": "tool_uses", "value": 9}}), 3, 10),
        (early_and("keep", json!({"type": "tool_uses", "value": 1})), 1, 10),
        (early_and("exclude_tools", json!(["recall"])), 4, 10),
        (early_and("clear_at_least", json!({"type": "input_tokens", "value": 8000})), 10, 10),
        (early_and("clear_tool_inputs", json!(true)), 3, 3),
        (early_and("clear_tool_inputs", json!(["recall"])), 3, 9),
    ] {
        let edits =
            json!({"edits": [with(edit.clone(), "type", json!("clear_tool_uses_20250919"))]});
        let parts = count(SONNET, &with(long_run(), "context_management", edits)).parts;
        let large = |kind| parts.iter().filter(|it| it.kind == kind && it.num_tokens > 100).count();
        assert_eq!((large(ToolResult), large(ToolCall)), (result_count, input_count), "{edit}");
    }
}

#[test]
fn what_a_summary_replaces_is_not_billed() {
    let user = |text: &str| json!({"role": "user", "content": text});
    let summary = |content: Value| json!({"role": "assistant", "content": [{"type": "compaction", "content": content}]});
    let encrypted = json!({"type": "compaction", "encrypted_content": "A".repeat(2000)});
    let temporary =
        json!({"role": "system", "content": words(1000), "clear_at": "next_user_message"});
    let reply = json!({"role": "assistant", "content": "a"});
    let long = || user(&words(1000));
    for (model, key, history, is_hidden) in [
        (SONNET, "messages", json!([long(), summary(json!("Words.")), user("b")]), true),
        (SONNET, "messages", json!([long(), summary(Value::Null), user("b")]), false),
        (SONNET, "messages", json!([user("a"), temporary, reply, user("b")]), true),
        (SONNET, "messages", json!([user("a"), temporary]), false),
        (
            "gpt-5",
            "input",
            json!([user("a"), {"role": "assistant", "content": words(1000)}, encrypted, user("b")]),
            true,
        ),
    ] {
        assert_eq!(total(model, &json!({key: history})) < 1000, is_hidden, "{history}");
    }
}

#[test]
fn text_is_billed_wherever_a_request_has_it() {
    let tool = |tool: Value| json!({"input": "a", "tools": [tool]});
    let item = |item: Value| json!({"input": [{"role": "user", "content": "a"}, item]});
    let part = |part: Value| json!({"contents": [{"parts": [part]}]});
    let referring = |to: &str, defs: Value| {
        tool(json!({"name": "f", "parameters": {"properties": {"a": {"$ref": to}}, "$defs": defs}}))
    };
    let text = "TEXT";
    let deep = json!({"type": "object", "properties": {"x": {"description": text}}});
    let function = json!({"type": "function", "name": "f", "description": text});
    let texts = json!([{"type": "text", "text": text}]);
    let (gpt, claude, gemini) = (&["gpt-5"][..], &[SONNET][..], &MODELS[5..]);
    let bodies = [
        (&MODELS[..], referring("#/$defs/Page", json!({"Page": deep}))),
        (&MODELS, referring("#/$defs/Page%5BItem%5D", json!({"Page[Item]": deep}))),
        (
            &MODELS,
            referring("#page", json!({"Page": with(deep.clone(), "$anchor", json!("page"))})),
        ),
        (&MODELS, asking(json!([{"type": "document", "source": {"type": "text", "data": text}}]))),
        (
            &MODELS,
            asking(
                json!([{"type": "search_result", "source": "a", "title": "b", "content": texts}]),
            ),
        ),
        (&MODELS, asking(json!([{"document": {"name": "a", "source": {"text": text}}}]))),
        (&MODELS, asking(json!([{"guardContent": {"text": {"text": text}}}]))),
        (&MODELS, asking(json!([{"toolResult": {"content": [{"json": {"a": text}}]}}]))),
        (&MODELS, json!({"input": "a", "extra_body": {"tools": [function]}})),
        (&MODELS, json!({"input": "a", "instructions": "b", "extra_body": {"instructions": text}})),
        (
            gemini,
            json!({"contents": "a", "config": {"http_options": {"extra_body": {"systemInstruction": text}}}}),
        ),
        (gemini, json!({"generateContentRequest": {"contents": text}})),
        (gemini, part(json!({"executableCode": {"language": "PYTHON", "code": text}}))),
        (gemini, part(json!({"code_execution_result": {"outcome": "OUTCOME_OK", "output": text}}))),
        (
            &gemini[1..3],
            json!({"contents": "a", "tools": [{"name": "f", "responseJsonSchema": deep}]}),
        ),
        (claude, tool(json!({"name": "f", "input_schema": {}, "input_examples": [{"a": text}]}))),
        (claude, asking(json!([{"type": "compaction", "content": text}]))),
        (claude, asking(json!([{"reasoningContent": {"reasoningText": {"text": text}}}]))),
        (
            gpt,
            tool(
                json!({"type": "custom", "name": "f", "format": {"type": "grammar", "definition": text}}),
            ),
        ),
        (gpt, tool(json!({"type": "custom", "custom": {"name": "f", "description": text}}))),
        (gpt, tool(json!({"type": "namespace", "name": "n", "tools": [function]}))),
        (gpt, tool(json!({"type": "tool_search", "execution": "client", "description": text}))),
        (gpt, item(json!({"type": "custom_tool_call", "name": "f", "input": text}))),
        (gpt, item(json!({"type": "custom_tool_call_output", "output": text}))),
        (gpt, item(json!({"type": "shell_call", "action": {"commands": [text]}}))),
        (gpt, item(json!({"type": "shell_call_output", "output": [{"stdout": text}]}))),
        (gpt, item(json!({"type": "apply_patch_call", "operation": {"diff": text}}))),
        (gpt, item(json!({"type": "additional_tools", "role": "developer", "tools": [function]}))),
        (gpt, item(json!({"type": "tool_search_output", "tools": [function]}))),
        (
            gpt,
            item(
                json!({"role": "assistant", "tool_calls": [{"type": "custom", "custom": {"name": "f", "input": text}}]}),
            ),
        ),
    ];
    for (models, body) in bodies {
        for model in models {
            let [short, long] = [1, 51].map(|word_count| {
                let body = body.to_string().replace(text, &format!("a{}", words(word_count)));
                try_count(model, &body, false).unwrap_or_else(|it| panic!("{body}: {it}")).total
            });
            assert_eq!(long, short + 50, "{model}: {body}");
        }
    }
}

#[test]
fn a_text_file_is_billed_in_every_shape() {
    let data = STANDARD.encode(words(1000));
    for body in [
        asking(
            json!([{"type": "file", "file": {"file_data": format!("data:text/plain;base64,{data}")}}]),
        ),
        asking(json!([{"document": {"name": "a", "format": "md", "source": {"bytes": data}}}])),
        json!({"contents": {"inline_data": {"mime_type": "text/plain", "data": data}}}),
    ] {
        for model in ["gpt-4o", SONNET, "gemini-2.5-flash"] {
            assert!((1000..1060).contains(&tokens(model, &body, Document)), "{model}: {body}");
        }
    }
}

#[test]
fn embeddings_bill_their_text_alone() {
    for (input, expected) in [
        (json!("hello world"), 2),
        (json!(["hello world", "hello"]), 3),
        (json!([5, 6, 7, 8]), 4),
        (json!([[5, 6], [7, 8, 9]]), 5),
    ] {
        assert_eq!(total("text-embedding-3-small", &json!({"input": input})), expected);
    }
}

#[test]
fn an_image_is_billed_by_its_size() {
    let image = |url: String, detail| json!({"type": "image_url", "image_url": {"url": url, "detail": detail}});
    for (model, (width, height), detail, expected) in [
        ("gpt-4o", (1024, 1024), "high", 85 + 4 * 170),
        ("gpt-4o", (2048, 4096), "auto", 85 + 6 * 170),
        ("gpt-4o", (4096, 8192), "low", 85),
        ("gpt-4.1-nano", (1800, 2400), "auto", 1 + 3572), // 1,452 patches
        (SONNET, (1000, 1000), "auto", 3 + 36 * 36),
        (SONNET, (4000, 4000), "auto", 3 + 39 * 39),
        ("gemini-2.5-flash", (300, 200), "auto", 258),
        ("gemini-2.5-flash", (300, 200), "low", 64),
        ("gemini-3-flash-preview", (1000, 1000), "auto", 33 * 33),
    ] {
        let body = asking(json!([
            "a",
            image(format!("data:image/png;base64,{}", png(width, height)), detail)
        ]));
        assert_eq!(tokens(model, &body, Image), expected, "{model} {width} {detail}");
    }
    let by_url = asking(json!(["a", image("https://example.com/a.png".into(), "low")]));
    assert_eq!(tokens("gpt-4o", &by_url, Image), 85);
    let parts = json!(["a", {"inlineData": {"mimeType": "image/png", "data": png(9, 9)}}]);
    let low = json!({"contents": parts, "config": {"media_resolution": "MEDIA_RESOLUTION_LOW"}});
    assert_eq!(tokens("gemini-2.5-flash", &low, Image), 64);
}

/// Stands in for PDFium. After `%PDF`, a file is the text of its pages, with a form feed after each.
fn read_pdf(file: &[u8]) -> Result<Vec<PdfPage>> {
    let text = str::from_utf8(file).ok().and_then(|it| it.strip_prefix("%PDF"));
    let text = text.ok_or_else(|| Error::Unsupported("a PDF that is damaged".into()))?;
    let page = |text: &str| PdfPage { size: (612.0, 792.0), text: text.into() };
    Ok(text.split_terminator('\x0c').map(page).collect())
}

#[test]
fn a_pdf_is_billed_by_its_pages_and_their_text() {
    set_pdf_reader(read_pdf);
    let page = format!("a{}", words(99));
    let file =
        |page_count| STANDARD.encode(format!("%PDF{}", format!("{page}\x0c").repeat(page_count)));
    let chat = |page_count| {
        asking(json!(["a", {"type": "file", "file": {"file_data": file(page_count)}}]))
    };
    let responses = json!({"input": chat(3)["messages"]});
    let converse = asking(
        json!([{"text": "a"}, {"document": {"format": "pdf", "source": {"bytes": file(3)}}}]),
    );
    let text = text_tokens(SONNET, &page);
    for (model, body, expected) in [
        (SONNET, chat(3), 3 * (1575 + text)),
        (SONNET, converse.clone(), 3 * (1575 + text)),
        ("claude-3-7-sonnet-20250219", converse, 38 + 3 * text),
        ("gpt-4o", chat(1), 216 + 100),
        ("gpt-5", responses, 1 + 3 * (13 + 100)),
        ("gemini-2.5-flash", chat(3), 3 * 258),
        ("vertex_ai/gemini-2.5-flash", chat(1), 1290),
        ("vertex_ai/gemini-2.5-flash", chat(3), 3 * 258),
        ("gemini-3-flash-preview", chat(3), 3 * 520),
    ] {
        assert_eq!(tokens(model, &body, Document), expected, "{model}");
    }
}
