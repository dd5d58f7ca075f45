use super::*;
use crate::request::RequestOptions;

#[test]
fn messages_are_converted_to_what_a_template_takes() {
    let arguments = |expression| {
        format!(
            "{{% set it = messages[1].tool_calls[0].function.arguments %}}{{{{ {expression} }}}}"
        )
    };
    let as_text = TOOL_USE.replace(r#"{"at": "Brest"}"#, r#""{\"at\":\"Brest\"}""#);
    for template in ["'' + it", "it", "it | tojson"].map(arguments) {
        for chat in [TOOL_USE, &as_text] {
            let written = text(&with_template(&template), &json(chat), "{}");
            assert_eq!(written.unwrap(), r#"{"at": "Brest"}"#, "{template}");
        }
    }
    let only_parts =
        "{% for m in messages %}{% for p in m.content %}{{ p.text }}{% endfor %}{% endfor %}";
    let all = "{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}";
    let data = "{{ messages[-1].content | tojson }}";
    for (template, message, expected) in [
        (only_parts, r#"{"role": "user", "content": "a"}"#, "a"),
        (
            all,
            r#"{"role": "user", "content": ["a", {"type": "input_text", "text": "b"}]}"#,
            "user: a\nb",
        ),
        (all, r#"{"role": "developer", "content": "a"}"#, "system: a"),
        (all, r#"{"role": "assistant", "content": null}"#, "assistant: "),
        (data, r#"{"role": "tool", "content": [{"height": 4}]}"#, r#"[{"height": 4}]"#),
        (data, r#"{"role": "tool", "content": 4}"#, "4"),
    ] {
        let chat = Json::Array(vec![json(message)]);
        assert_eq!(text(&with_template(template), &chat, "{}").unwrap(), expected, "{message}");
    }
}

#[test]
fn a_tool_loses_the_nulls_that_arrow_pads_it_with() {
    let tool = r#"{"name": "f", "other": null, "default": null, "enum": [null, {"a": null}]}"#;
    let chat = json(&format!(r#"{{"messages": {TOOL_USE}, "tools": [{tool}]}}"#));
    let written = text(&with_template("{{ tools[0] | tojson }}"), &chat, "{}").unwrap();
    assert_eq!(written, tool.replace(r#""other": null, "#, ""));
}

#[test]
fn a_template_is_chosen_by_its_name_or_by_the_tools() {
    let templates = ["default", "tool_use", "rag"].map(|name| (name.into(), format!("the {name}")));
    let chats = model("hf", ChatInfo { templates: templates.into(), ..ChatInfo::default() });
    for (chat, options, expected) in [
        (json(TOOL_USE), "{}", "the default"),
        (with_tools(TOOL_USE), "{}", "the tool_use"),
        (json(TOOL_USE), r#"{"chat_template": "rag"}"#, "the rag"),
        (json(TOOL_USE), r#"{"chat_template": "another"}"#, "another"),
    ] {
        assert_eq!(text(&chats, &chat, options).unwrap(), expected);
    }
}

#[test]
fn what_a_template_leaves_out_is_refused_or_skipped() {
    let chats = with_template(TEXT_ONLY);
    let count = |body: &Json, skip_unknown| {
        chats.counter().count(body, RequestOptions { skip_unknown, ..RequestOptions::default() })
    };
    let body = with_tools(TOOL_USE);
    assert_fails(count(&body, false), "tools is a list of tools, which the chat template");
    assert_fails(chats.count_messages(&body, &ChatOptions::default()), "tools is a list of tools");
    let rest = count(&body, true).unwrap();
    assert_eq!(rest.skipped, ["tools", "messages[1].tool_calls[0]", "messages[2]"]);
    let free = rest.parts.iter().filter(|part| part.num_tokens == 0).map(|part| &*part.path);
    assert_eq!(Vec::from_iter(free), ["tools[0]", "messages[1].tool_calls[0]", "messages[2]"]);
    assert!(!rest.exact);

    let body = json(r#"{"system": "Tides.", "messages": [{"role": "user", "content": "?"}]}"#);
    let without_system = count(&body, false).unwrap();
    assert_eq!((without_system.exact, without_system.skipped), (false, vec!["system".into()]));
    let body =
        json(r#"{"documents": [{"text": "a"}], "messages": [{"role": "user", "content": "?"}]}"#);
    assert_fails(count(&body, false), "documents is a list of documents");
}

#[test]
fn an_ollama_model_brings_its_own_messages() {
    let chats = model(
        "hf",
        ChatInfo {
            default_system: Some("Tides.".into()),
            preset_messages: vec![("user".into(), "a".into()), ("assistant".into(), "b".into())],
            is_estimate: true,
            ..info("{{ messages | map(attribute='content') | join(' ') }}")
        },
    );
    assert_eq!(text(&chats, &turns(&["user: c"]), "{}").unwrap(), "Tides. a b c");
    assert_eq!(text(&chats, &turns(&["system: Own."]), "{}").unwrap(), "a b Own.");
    let body = Json::object([("messages", turns(&["user: c"]))]);
    let count = chats.counter().count(&body, RequestOptions::default()).unwrap();
    assert_eq!((count.total, count.exact), (12, false));
}
