//! A request is refused with an error, or else its parts add up, it trims to what it should, and
//! it reads again once it is written in another shape.
//!
//! An input is a body's JSON. Most mutations break that, and such an input then picks a
//! mutation of a seed's values instead.

use std::sync::LazyLock;

use omnitok::{Counter, Json, LoadOptions, Request, RequestOptions, Shape, Tokenizer, TrimOptions};

const OPTIONS: RequestOptions = RequestOptions { skip_unknown: true, parse_special: false };

static TOKENIZERS: LazyLock<[Tokenizer; 6]> = LazyLock::new(|| {
    let gemini = ["gemini-2.0-flash", "gemini-2.5-flash", "gemini-3-flash-preview"];
    ["gpt-4o", "gpt-5-mini", "claude-sonnet-4-5", gemini[0], gemini[1], gemini[2]]
        .map(|name| omnitok::from_pretrained(name, &LoadOptions::default()).unwrap())
});

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAlUAAAI2AQAAAABRHUDr";
const SCHEMA: &str = r##"{"type":"object","required":["a"],"$defs":{"n":{"properties":{"k":{"items":
{"$ref":"#/$defs/n"}}}}},"properties":{"a":{"$ref":"#/$defs/n"},"b":{"anyOf":[{"enum":["x",1]},
{"type":["integer","null"]}],"description":"b\nb","default":2}}}"##;

const BODIES: [&str; 4] = [
    r#"{"messages":[{"role":"system","content":"s"},{"role":"user","name":"n","content":[{"type":
"image_url","image_url":{"url":"data:image/png;base64,PNG"}}]},{"role":"assistant","tool_calls":[{
"id":"1","function":{"name":"f","arguments":"{\"a\":1}"}}]},{"role":"tool","tool_call_id":"1",
"content":"r"},{"role":"user","content":"u"}],"tools":[{"type":"function","function":{"name":"f",
"parameters":SCHEMA}}],"tool_choice":"required"}"#,
    r#"{"instructions":"s","input":[{"role":"user","content":"u"},{"type":"reasoning","summary":[],
"encrypted_content":"e"},{"type":"function_call","call_id":"1","name":"f","arguments":"{}"},{"type":
"function_call_output","call_id":"1","output":"r"},{"role":"user","content":[{"type":"input_text",
"text":"u"}]}],"text":{"format":{"type":"json_schema","name":"o","schema":SCHEMA}}}"#,
    r#"{"system":"s","messages":[{"role":"user","content":[{"type":"document","source":{"type":"text",
"data":"d"}}]},{"role":"assistant","content":[{"type":"thinking","thinking":"t"},{"type":"tool_use",
"id":"1","name":"f","input":{"a":[1]}}]},{"role":"user","content":[{"type":"tool_result",
"tool_use_id":"1","content":[{"type":"image","source":{"type":"base64","media_type":"image/png",
"data":"PNG"}}]}]},{"role":"user","content":"u"}],"tools":[{"name":"f","input_schema":SCHEMA}]}"#,
    r#"{"contents":[{"parts":[{"inlineData":{"mimeType":"image/png","data":"PNG"}}]},{"role":"model",
"parts":[{"functionCall":{"name":"f","args":{"a":"b"}},"thoughtSignature":"e"}]},{"role":"user",
"parts":[{"functionResponse":{"name":"f","response":{"r":1}}}]},"u"],"tools":[{
"functionDeclarations":[{"name":"f","parameters":SCHEMA}]}]}"#,
];

pub fn seeds() -> Vec<Vec<u8>> {
    BODIES.map(|body| body.replace("SCHEMA", SCHEMA).replace("PNG", PNG).into_bytes()).into()
}

pub fn check(input: &[u8]) -> bool {
    let body = Json::parse(input).unwrap_or_else(|_| with_swapped_values(input));
    let Ok(request) = Request::read(&body) else { return false };
    let tokenizer = &TOKENIZERS[input.len() % TOKENIZERS.len()];
    let Ok(count) = tokenizer.count_request(&request, OPTIONS) else { return false };
    assert_eq!(count.parts.iter().map(|part| part.num_tokens).sum::<usize>(), count.total);

    let trimmed = |max_tokens| {
        let options = TrimOptions { skip_unknown: true, ..TrimOptions::default() };
        Counter::Rules(tokenizer).trim(&body, max_tokens, options).map(|it| it.applied_to(&body))
    };
    if body.clone().with_extra_body() == body {
        assert_eq!(trimmed(count.total).unwrap(), body);
    }
    if let Ok(shorter) = trimmed(count.total.saturating_sub(1)) {
        let total = Counter::Rules(tokenizer).total(&shorter.with_extra_body(), OPTIONS);
        assert!(total.unwrap() < count.total.max(1));
    }
    for shape in [Shape::Chat, Shape::Responses, Shape::Anthropic, Shape::Gemini] {
        if let Some(written) = request.for_server(shape, true).unwrap().body {
            // It may be refused, as when all of it was skipped, but it may not panic.
            let _ = Request::read(&written).map(|again| tokenizer.count_request(&again, OPTIONS));
        }
    }
    true
}

/// A seed in which one value has taken another's place, as the bytes of `input` choose.
fn with_swapped_values(input: &[u8]) -> Json {
    fn pick<'a>(json: &'a mut Json, random: &mut fastrand::Rng) -> &'a mut Json {
        let len = match json {
            Json::Array(items) => items.len(),
            Json::Object(fields) => fields.len(),
            _ => 0,
        };
        if len == 0 || random.u8(..8) == 0 {
            return json;
        }
        match json {
            Json::Array(items) => pick(&mut items[random.usize(..len)], random),
            Json::Object(fields) => pick(&mut fields[random.usize(..len)].1, random),
            scalar => scalar,
        }
    }
    let seed =
        input.iter().fold(0, |hash: u64, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let (mut random, seeds) = (fastrand::Rng::with_seed(seed), seeds());
    let [mut body, mut other] =
        [(); 2].map(|()| Json::parse(&seeds[random.usize(..seeds.len())]).unwrap());
    let value = pick(&mut other, &mut random).clone();
    *pick(&mut body, &mut random) = value;
    body
}
