//! A history is written as one letter for each event, and put into the words of each API.
//!
//! `U` is a user's message and `A` a reply. `C` is a call and its result, and `P` is two at once.
//! Each event's text starts with a label, such as `U0`, by which it is found again.

use serde_json::{Value, json};

use super::*;
use crate::request::Shape;
use crate::request::form::{Content, Role};
use crate::{LoadOptions, Tokenizer, from_pretrained};

const SHAPES: [(Shape, &str); 5] = [
    (Shape::Chat, "gpt-4o"),
    (Shape::Responses, "gpt-5"),
    (Shape::Anthropic, "claude-sonnet-4-5"),
    (Shape::Gemini, "gemini-2.5-flash"),
    (Shape::Converse, "claude-sonnet-4-5"),
];

fn load(model: &str) -> Tokenizer {
    from_pretrained(model, &LoadOptions::default()).unwrap()
}

fn said(shape: Shape, role: &str, text: &str) -> Value {
    match shape {
        Shape::Gemini => {
            json!({"role": role.replace("assistant", "model"), "parts": [{"text": text}]})
        }
        Shape::Converse => json!({"role": role, "content": [{"text": text}]}),
        _ => json!({"role": role, "content": text}),
    }
}

/// Returns the items of one reply's calls and of their results. Each call is named by its id.
fn called(shape: Shape, ids: &[String], text: &str) -> Vec<Value> {
    let each = |item: &dyn Fn(&str) -> Value| ids.iter().map(|id| item(id)).collect::<Vec<_>>();
    let pair = |reply: &str, key: &str, calls: Vec<Value>, results: Vec<Value>| {
        vec![json!({"role": reply, key: calls}), json!({"role": "user", key: results})]
    };
    match shape {
        Shape::Chat => {
            let calls = each(&|id| json!({"id": id, "function": {"name": id, "arguments": "{}"}}));
            let results = each(&|id| json!({"role": "tool", "tool_call_id": id, "content": text}));
            [vec![json!({"role": "assistant", "tool_calls": calls})], results].concat()
        }
        Shape::Responses => [
            vec![json!({"type": "reasoning", "summary": [], "encrypted_content": "AAAA"})],
            each(&|id| json!({"type": "function_call", "call_id": id, "name": id, "arguments": "{}"})),
            each(&|id| json!({"type": "function_call_output", "call_id": id, "output": text})),
        ]
        .concat(),
        Shape::Anthropic => pair(
            "assistant",
            "content",
            each(&|id| json!({"type": "tool_use", "id": id, "name": id, "input": {}})),
            each(&|id| json!({"type": "tool_result", "tool_use_id": id, "content": text})),
        ),
        Shape::Gemini => pair(
            "model",
            "parts",
            each(&|id| json!({"functionCall": {"name": id, "args": {}}})),
            each(&|id| json!({"functionResponse": {"name": id, "response": {"text": text}}})),
        ),
        Shape::Converse => pair(
            "assistant",
            "content",
            each(&|id| json!({"toolUse": {"toolUseId": id, "name": id, "input": {}}})),
            each(&|id| json!({"toolResult": {"toolUseId": id, "content": [{"text": text}]}})),
        ),
    }
}

fn event(shape: Shape, letter: char, index: usize, word_count: usize) -> Vec<Value> {
    let (label, words) = (format!("{letter}{index}"), " word".repeat(word_count));
    match letter {
        'U' => vec![said(shape, "user", &(label + &words))],
        'A' => vec![said(shape, "assistant", &(label + &words))],
        'C' => called(shape, &[label], &words),
        _ => called(shape, &[label.clone() + "a", label + "b"], &words),
    }
}

fn body_of(shape: Shape, items: &[Value]) -> Json {
    let body = match shape {
        Shape::Chat => {
            json!({"messages": ([&[said(shape, "system", "Be brief.")], items].concat())})
        }
        Shape::Responses => json!({"instructions": "Be brief.", "input": items}),
        Shape::Anthropic => json!({"system": "Be brief.", "messages": items}),
        Shape::Gemini => json!({"systemInstruction": "Be brief.", "contents": items}),
        Shape::Converse => json!({"system": [{"text": "Be brief."}], "messages": items}),
    };
    Json::parse(body.to_string().as_bytes()).unwrap()
}

fn history(shape: Shape, letters: &str) -> Vec<Value> {
    letters.chars().enumerate().flat_map(|(at, letter)| event(shape, letter, at, 50)).collect()
}

fn items(shape: Shape, body: &Json) -> Vec<Value> {
    let all = body.get(shape.history_key()).unwrap().items().iter();
    let all = all.filter(|it| it.text("role") != Some("system"));
    all.map(|it| serde_json::from_str(&it.to_string()).unwrap()).collect()
}

fn total(model: &Tokenizer, body: &Json) -> usize {
    Counter::Rules(model).total(body, RequestOptions::default()).unwrap()
}

fn trim(model: &Tokenizer, body: &Json, max_tokens: usize, options: TrimOptions) -> Result<Json> {
    let trimmed = Counter::Rules(model).trim(body, max_tokens, options)?.applied_to(body);
    assert!(total(model, &trimmed) <= max_tokens);
    Ok(trimmed)
}

/// Returns a body's labels. That of a cleared result is in lower case, `_` is a reply that was left
/// out, and `~` is thinking. It checks that each call is answered at once.
fn labels(body: &Json) -> String {
    let (request, mut labels, mut waiting) = (Request::read(body).unwrap(), Vec::new(), Vec::new());
    assert!(request.messages[0].role == Role::System);
    for message in &request.messages[1..] {
        for block in &message.blocks {
            match &block.content {
                Content::Text(text) if text.starts_with('[') => labels.push("_".to_owned()),
                Content::Text(text) => labels.extend(text.split(' ').next().map(str::to_owned)),
                Content::Thinking(_) => labels.push("~".to_owned()),
                Content::Call(call) => waiting.push(call.name),
                Content::Result(result) => {
                    assert_eq!(result.name, waiting.remove(0));
                    let text = result.text("", crate::request::json::Style::Compact);
                    let is_cleared = text.contains("[Cleared");
                    let label = result.name.to_owned();
                    labels.push(if is_cleared { label.to_lowercase() } else { label });
                }
                _ => {}
            }
        }
        assert!(waiting.is_empty() || message.role == Role::Assistant, "{body}");
    }
    assert!(waiting.is_empty());
    labels.join(" ")
}

/// Trims a body to one token less than it has, until that fails, and returns each result.
fn each_shorter(model: &Tokenizer, body: &Json, options: TrimOptions) -> Vec<Json> {
    let shorter = |last: &Json| trim(model, body, total(model, last) - 1, options).ok();
    std::iter::successors(Some(body.clone()), shorter).skip(1).collect()
}

#[test]
fn results_are_cleared_and_then_the_oldest_steps_go() {
    let table: [(&str, &[&str]); 5] = [
        (
            "UCPC",
            &["U0 c1 P2a P2b C3", "U0 c1 p2a P2b C3", "U0 c1 p2a p2b C3", "U0 p2a p2b C3", "U0 C3"],
        ),
        ("UAUAUAU", &["U0 A3 U4 A5 U6", "U0 A5 U6", "U0 _ U6"]),
        (
            "UCAUCC",
            &[
                "U0 c1 A2 U3 C4 C5",
                "U0 c1 A2 U3 c4 C5",
                "U0 A2 U3 c4 C5",
                "U0 A2 U3 C5",
                "U0 _ U3 C5",
            ],
        ),
        // A newest call from an earlier turn goes only where nothing else is left.
        ("UCAUAU", &["U0 C1 A4 U5", "U0 C1 _ U5", "U0 c1 _ U5", "U0 _ U5"]),
        // Codex opens with several messages, of which the last is the task.
        ("UUUCC", &["U0 U1 U2 c3 C4", "U0 U1 U2 C4", "U0 U2 C4"]),
    ];
    for (shape, model) in SHAPES {
        let model = load(model);
        for (letters, expected) in table {
            let body = body_of(shape, &history(shape, letters));
            let found = each_shorter(&model, &body, TrimOptions::default());
            let expected = expected
                .iter()
                .map(|it| it.replace(" _", if shape.is_openai() { "" } else { " _" }));
            let found: Vec<String> = found.iter().map(labels).collect();
            assert_eq!(found, expected.collect::<Vec<_>>(), "{shape:?}");
        }
    }
}

#[test]
fn keeping_the_end_drops_whole_turns() {
    let options = TrimOptions { keep: KeepHistory::End, ..TrimOptions::default() };
    for (shape, model) in SHAPES {
        let found =
            each_shorter(&load(model), &body_of(shape, &history(shape, "UCAUAUCC")), options);
        assert_eq!(found.iter().map(labels).collect::<Vec<_>>(), ["U3 A4 U5 C6 C7", "U5 C6 C7"]);
    }
}

#[test]
fn roles_alternate_in_whatever_is_left_of_any_history() {
    let rng = &mut fastrand::Rng::with_seed(2);
    for (shape, model) in &SHAPES[2..] {
        let model = load(model);
        for _ in 0..60 {
            let steps = (0..rng.usize(..12)).map(|_| rng.choice(["C", "P", "AU"]).unwrap());
            let letters = "U".to_owned() + &steps.collect::<String>();
            let events = letters.chars().enumerate();
            let all = events.flat_map(|(at, letter)| event(*shape, letter, at, rng.usize(..80)));
            let all: Vec<Value> = all.collect();
            let body = body_of(*shape, &all);
            let options = TrimOptions { free_at_least: rng.usize(..3) * 90, ..Default::default() };
            let budget = rng.usize(..=total(&model, &body));
            let Ok(trimmed) = trim(&model, &body, budget, options) else { continue };
            let kept = items(*shape, &trimmed);
            assert!(
                kept.iter().enumerate().all(|(at, it)| (it["role"] == "user") == (at % 2 == 0))
            );
            assert_eq!((&kept[0], kept.last()), (&all[0], all.last()), "{letters}");
            assert!(labels(&trimmed).contains(&format!("U{}", letters.rfind('U').unwrap())));
        }
    }
}

/// Returns a Claude history in which each reply starts with thinking.
fn with_thinking(shape: Shape, letters: &str) -> Vec<Value> {
    let thinking = match shape {
        Shape::Converse => {
            json!({"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "AAAA"}}})
        }
        _ => json!({"type": "thinking", "thinking": "Hm.", "signature": "AAAA"}),
    };
    let mut all = history(shape, letters);
    for reply in all.iter_mut().filter(|it| it["role"] == "assistant") {
        if let Value::String(text) = &reply["content"] {
            reply["content"] = json!([{"type": "text", "text": text}]);
        }
        reply["content"].as_array_mut().unwrap().insert(0, thinking.clone());
    }
    all
}

#[test]
fn thinking_after_a_cut_goes_if_the_model_binds_it() {
    for shape in [Shape::Anthropic, Shape::Converse] {
        let body = body_of(shape, &with_thinking(shape, "UCCC"));
        let first_two = |model| {
            let found = each_shorter(&load(model), &body, TrimOptions::default());
            [labels(&found[0]), labels(found.last().unwrap())]
        };
        assert_eq!(first_two("claude-opus-5-5"), ["U0 ~ c1 C2 C3", "U0 C3"]);
        assert_eq!(first_two("claude-opus-4-8"), ["U0 ~ c1 ~ C2 ~ C3", "U0 ~ C3"]);
    }
    for (model, binds) in [
        ("claude-fable-5-1", true),
        ("global.anthropic.claude-sonnet-5-5-v1:0", true),
        ("anthropic/claude-haiku-5.5", true),
        ("claude-opus-6[1m]", true),
        ("claude-opus-latest", true),
        ("claude-sonnet-5", false),
        ("claude-opus-5-20260101", false),
        ("claude-3-7-sonnet-20250219", false),
        ("gpt-5.5", false),
    ] {
        assert_eq!(binds_thinking(model), binds, "{model}");
    }
}

#[test]
fn the_step_that_opens_a_turn_keeps_its_manual_thinking_to_the_last() {
    let mut all = with_thinking(Shape::Anthropic, "UC");
    all.extend((2..5).flat_map(|at| event(Shape::Anthropic, 'C', at, 50)));
    let body = json!({"system": "Hi.", "thinking": {"type": "enabled"}, "messages": all});
    let body = Json::parse(body.to_string().as_bytes()).unwrap();
    let found = each_shorter(&load("claude-sonnet-4-5"), &body, TrimOptions::default());
    let found: Vec<String> = found.iter().map(labels).collect();
    assert_eq!(found[3..], ["U0 ~ c1 c3 C4", "U0 ~ c1 C4", "U0 C4"]);
}

#[test]
fn a_summary_of_the_history_stays() {
    let mut all = history(Shape::Anthropic, "UCAU");
    all.push(
        json!({"role": "assistant", "content": [{"type": "compaction", "content": "So far."}]}),
    );
    all.extend("UCCAUC".chars().zip(5..).flat_map(|(it, at)| event(Shape::Anthropic, it, at, 50)));
    let body = body_of(Shape::Anthropic, &all);
    let found = each_shorter(&load("claude-opus-4-6"), &body, TrimOptions::default());
    assert_eq!(labels(found.last().unwrap()), "U0 C1 A2 U3 U5 _ U9 C10");
    assert!(found.iter().all(|it| it.to_string().contains("So far.")));
}

/// Runs a loop of 100 calls, and returns how often a request did not start with the one before.
fn prefix_changes(
    shape: Shape,
    model: &Tokenizer,
    keeps_trimmed: bool,
    reply_words: usize,
) -> usize {
    let options = TrimOptions { free_at_least: 1200, ..TrimOptions::default() };
    let rng = &mut fastrand::Rng::with_seed(3);
    let (mut all, mut sent, mut changes) = (history(shape, "U"), Vec::new(), 0);
    for index in 1..=100 {
        all.extend(event(shape, 'C', index, rng.usize(20..200)));
        if index % 10 == 0 {
            all.extend(['A', 'U'].into_iter().flat_map(|it| event(shape, it, index, reply_words)));
        }
        let trimmed = trim(model, &body_of(shape, &all), 3000, options).unwrap();
        let kept = items(shape, &trimmed);
        changes += usize::from(!kept.starts_with(&sent));
        if keeps_trimmed {
            all = kept.clone();
        }
        sent = kept;
    }
    changes
}

#[test]
fn batches_leave_the_prefix_alone_whichever_history_the_caller_keeps() {
    for ((shape, model), reply_words) in SHAPES.into_iter().zip([5, 150, 5, 150, 60]) {
        let model = load(model);
        let [whole, trimmed] =
            [false, true].map(|it| prefix_changes(shape, &model, it, reply_words));
        assert!(
            (8..=16).contains(&trimmed) && whole <= trimmed + 2,
            "{shape:?}: {whole}, {trimmed}"
        );
    }
}

#[test]
fn each_kind_of_result_is_cleared_in_its_own_way() {
    let (long, model) = (" word".repeat(99), load("gpt-5"));
    let outcome = json!({"type": "exit", "exit_code": 1});
    let output =
        |text: &str, error: &str| json!([{"stdout": text, "stderr": error, "outcome": outcome}]);
    let cleared = "[Cleared to save space.]";
    for (kind, before, after) in [
        ("custom_tool_call", json!(long), json!(cleared)),
        ("shell_call", output(&long, "No."), output(cleared, "")),
        ("function_call", json!([{"type": "input_text", "text": long}]), json!(cleared)),
    ] {
        let mut all = history(Shape::Responses, "U");
        all.push(json!({"type": kind, "call_id": "a", "name": "a"}));
        all.push(json!({"type": format!("{kind}_output"), "call_id": "a", "output": before}));
        all.extend(event(Shape::Responses, 'C', 2, 50));
        let body = body_of(Shape::Responses, &all);
        let trimmed = trim(&model, &body, total(&model, &body) - 1, TrimOptions::default());
        all[2]["output"] = after;
        assert_eq!(items(Shape::Responses, &trimmed.unwrap()), all);
    }
}

#[test]
fn a_history_inside_geminis_wrapper_is_trimmed_there() {
    let (model, inner) =
        (load("gemini-2.5-flash"), body_of(Shape::Gemini, &history(Shape::Gemini, "UCC")));
    let (budget, body) =
        (total(&model, &inner) - 1, Json::object([("generateContentRequest", inner)]));
    let patch = Counter::Rules(&model).trim(&body, budget, TrimOptions::default()).unwrap();
    assert_eq!(labels(patch.applied_to(&body).get("generateContentRequest").unwrap()), "U0 c1 C2");
}
