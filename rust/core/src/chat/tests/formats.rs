use super::*;
use crate::chat::python_strings;
use crate::load::LoadOptions;

#[test]
fn grok_strips_each_turn_but_the_assistants() {
    let chats = model("grok2", ChatInfo::default());
    let chat = turns(&["system:  a ", "user:  b\n", "assistant:  c "]);
    assert_eq!(
        text(&chats, &chat, r#"{"add_generation_prompt": true}"#).unwrap(),
        "System: a<|separator|>\n\nHuman: b<|separator|>\n\nAssistant:  c <|separator|>\n\nAssistant:"
    );
    assert_eq!(text(&model("grok2", info("own")), &chat, "{}").unwrap(), "own");
    assert_fails(text(&chats, &with_tools(TOOL_USE), "{}"), "has no tools");
    assert_fails(text(&chats, &turns(&["tool: a"]), "{}"), "no role 'tool'");
}

#[test]
fn deepseek_refuses_a_chat_that_it_cannot_hold() {
    let chats = model("deepseek_v32", ChatInfo::default());
    let calling = |arguments: &str| {
        let call = format!(r#"{{"name": "f", "arguments": "{arguments}"}}"#);
        json(&format!(r#"[{{"role": "assistant", "tool_calls": [{call}]}}]"#))
    };
    let extra_result =
        TOOL_USE.replace(r#""assistant", "content": "It"#, r#""tool", "content": "It"#);
    for (chat, words) in [
        (json(&extra_result), "messages[3] is the result of no tool call"),
        (turns(&["tool: a"]), "no tool call"),
        (turns(&["user: a", "assistant: b"]), "needs reasoning_content"),
        (turns(&["developer: "]), "needs content"),
        (turns(&["narrator: a"]), "no role"),
        (calling("{"), "JSON object"),
        (calling("[1]"), "JSON object"),
        (with_tools(TOOL_USE), "encoding_dsv32.py"),
    ] {
        assert_fails(text(&chats, &chat, r#"{"thinking": true}"#), words);
    }
}

#[test]
fn a_scripts_strings_are_read_as_python_reads_them() {
    for (script, expected) in [
        ("A = 'a'", Some("a")),
        ("AB = 'x'\nA: str = (\n 'a\\n' \"b\\\"\"\n)\n", Some("a\nb\"")),
        ("A = \"\"\"a \"b\"\n\\\nc\"\"\"  # A = 'x'\n", Some("a \"b\"\nc")),
        ("A = 'a' + B", None),
        ("A = '\\x41'", None),
        ("A = 'a", None),
        ("B = 'a'", None),
    ] {
        assert_eq!(python_strings::assigned(script, "A").as_deref(), expected, "{script}");
    }
}

#[test]
fn gpt_oss_keeps_reasoning_until_it_leads_to_an_answer() {
    let tokenizer = crate::tokenizer::from_pretrained("gpt-oss-20b", &LoadOptions::default());
    let chats = Chats::new(&tokenizer.unwrap());
    let chat = json(
        &TOOL_USE.replace(r#""role": "assistant","#, r#""role": "assistant", "reasoning": "Hm.","#),
    );
    let thought_count = |messages: &[Json], options| {
        text(&chats, &Json::Array(messages.to_vec()), options).unwrap().matches("Hm.").count()
    };
    assert_eq!(thought_count(&chat.items()[..3], "{}"), 1);
    assert_eq!(thought_count(chat.items(), "{}"), 1);
    assert_eq!(thought_count(chat.items(), r#"{"add_generation_prompt": true}"#), 0);
    let continued = text(&chats, &chat, r#"{"continue_final_message": true}"#).unwrap();
    assert!(continued.ends_with("<|channel|>final<|message|>It is high."));
}

#[test]
fn gpt_oss_reads_the_schema_of_its_reply() {
    let tokenizer = crate::tokenizer::from_pretrained("gpt-oss", &LoadOptions::default()).unwrap();
    let chats = Chats::new(&tokenizer);
    let total = |body| chats.counter().total(&json(body), Default::default()).unwrap();
    let section = r#"<|start|>developer<|message|># Response Formats

## tide

{"type":"number"}<|end|>"#;
    let added = tokenizer.count(section.into(), Default::default()).unwrap();
    for body in [
        r#"{"input": "Hi", "text": {"format":
            {"type": "json_schema", "name": "tide", "schema": {"type": "number"}}}}"#,
        r#"{"messages": [{"role": "user", "content": "Hi"}], "response_format":
            {"type": "json_schema", "json_schema": {"name": "tide", "schema": {"type": "number"}}}}"#,
    ] {
        assert_eq!(total(body), total(r#"{"input": "Hi"}"#) + added, "{body}");
    }
}
