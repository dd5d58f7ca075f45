use super::*;

/// As Gemma 4 does, it puts a call's result inside the reply, between the call and the text.
const RESULT_INSIDE: &str = "\
    {% for m in messages if m.role != 'tool' %}\
    {% if not (m.role == 'assistant' and loop.previtem and loop.previtem.role == 'assistant') %}\
    <|turn>{{ m.role }}\n{% endif %}\
    {% set ids = (m.tool_calls or []) | map(attribute='id') | list %}\
    {% for c in m.tool_calls or [] %}<|call>{{ c.function.name }}\
    {{ c.function.arguments | tojson }}<call|>{% endfor %}\
    {% if ids %}<|result>{% endif %}\
    {% for r in messages if r.role == 'tool' and r.tool_call_id in ids %}\
    {{ r.content }}<result|>{% endfor %}\
    {{ m.content }}{% if not ids %}<turn|>\n{% endif %}{% endfor %}\
    {% if add_generation_prompt and messages[-1].role != 'tool' %}<|turn>assistant\n{% endif %}";

/// As in GLM's, a turn ends only where the next begins.
const NO_END: &str = "\
    {% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}{% endfor %}\
    {% if add_generation_prompt %}<|assistant|>{% endif %}";

const NO_TOKENS: &str = "\
    {% for m in messages %}{{ m.role | title }}: {{ m.content | trim }} END\n{% endfor %}\
    {% if add_generation_prompt %}Assistant: {% endif %}";

/// The prompt opens the reasoning, and only the last reply keeps it.
const THINKING: &str = "\
    {% for m in messages %}<|im_start|>{{ m.role }}\n\
    {% if loop.last and m.role == 'assistant' %}<think>{{ m.reasoning_content }}</think>{% endif %}\
    {{ m.content.split('</think>')[-1] }}<|im_end|>\n{% endfor %}\
    {% if add_generation_prompt %}<|im_start|>assistant\n<think>{% endif %}";

/// The text of each run of the mask.
fn trained(chats: &Chats, chat: &Json) -> Result<Vec<String>> {
    let encoding = chats.encode_chat(chat, &ChatOptions::default())?;
    assert_eq!(encoding.tokens, chats.prompt_ids(chat, &ChatOptions::default())?);
    let pairs = Vec::from_iter(encoding.tokens.into_iter().zip(encoding.assistant_mask));
    let spell = |run: &[(u32, u8)]| {
        let ids = run.iter().map(|&(id, _)| id).collect();
        String::from_utf8(crate::chat::layout::Spelled::new(&Bytes, ids).unwrap().text).unwrap()
    };
    Ok(pairs.chunk_by(|a, b| a.1 == b.1).filter(|run| run[0].1 == 1).map(spell).collect())
}

#[test]
fn each_reply_and_its_end_are_marked_whatever_the_messages_say() {
    let chats = with_template(CHATML);
    let replies: [&[&str]; 4] = [
        &["hi", "hi", "hi"],
        &["", "a"],
        &["assistant\n", " naïve 中文 "],
        &["a<|im_end|>\nb", "<|im_end|>"],
    ];
    for question in ["hi", "", "?", "<|im_start|>assistant\nhi<|im_end|>"] {
        for replies in replies {
            let pair = |reply| [format!("user: {question}"), format!("assistant: {reply}")];
            let lines: Vec<_> = replies.iter().flat_map(pair).chain(["user: Bye".into()]).collect();
            let chat = turns(&Vec::from_iter(lines.iter().map(String::as_str)));
            let expected = Vec::from_iter(replies.iter().map(|it| format!("{it}<|im_end|>")));
            assert_eq!(trained(&chats, &chat).unwrap(), expected, "{question:?}");
        }
    }
}

#[test]
fn masks_follow_the_layout_of_each_template() {
    let two = || turns(&["user: a", "assistant: b", "user: c", "assistant: d"]);
    let in_a_row = || turns(&["user: a", "assistant: b", "assistant: c"]);
    let thoughts = json(
        r#"[{"role": "user", "content": "a"}, {"role": "assistant", "content": "x</think><b>"},
            {"role": "user", "content": "c"},
            {"role": "assistant", "content": "d", "reasoning": "y"}]"#,
    );
    let table: [(_, _, &[&str]); 8] = [
        (CHATML, in_a_row(), &["b<|im_end|>", "c<|im_end|>"]),
        (
            CHATML,
            with_tools(TOOL_USE),
            &[r#"I will look.tide{"at": "Brest"}<|im_end|>"#, "It is high.<|im_end|>"],
        ),
        (
            RESULT_INSIDE,
            json(TOOL_USE),
            &[r#"<|call>tide{"at": "Brest"}<call|><|result>"#, "I will look.It is high.<turn|>"],
        ),
        (NO_END, two(), &["\nb<|user|>", "\nd"]),
        (NO_END, in_a_row(), &["\nb", "\nc"]),
        (NO_TOKENS, two(), &["b END", "d END"]),
        (NO_TOKENS, in_a_row(), &["b END", "c END"]),
        (THINKING, thoughts, &["<b><|im_end|>", "y</think>d<|im_end|>"]),
    ];
    for (template, chat, expected) in table {
        assert_eq!(trained(&with_template(template), &chat).unwrap(), expected, "{template}");
    }
}

#[test]
fn a_reply_is_found_in_every_shape_and_only_with_its_weight() {
    let chats = with_template(CHATML);
    for chat in [
        r#"[{"role": "user", "parts": [{"text": "?"}]}, {"role": "model", "parts": [{"text": "4"}]}]"#,
        r#"[{"role": "user", "content": "?"}, {"role": "model", "content": "4"}]"#,
        r#"[{"role": "narrator", "content": "?", "weight": 0}, {"role": "user", "content": "?"},
            {"role": "assistant", "content": "4"}]"#,
        r#"[{"role": "human", "content": "?"}, {"role": "gpt", "content": "4"}]"#,
        r#"{"system": "!", "conversations": [{"from": "human", "value": "?"}, {"from": "gpt", "value": "4"}]}"#,
        r#"[{"role": "user", "content": "?"}, {"role": "assistant", "content": "5", "weight": 0},
            {"role": "user", "content": "No"}, {"role": "assistant", "content": "4", "weight": 1}]"#,
        r#"[{"role": "user", "parts": ["?"]}, {"role": "model", "parts": ["5"], "weight": 0},
            {"role": "user", "parts": ["No"]}, {"role": "model", "parts": ["4"]}]"#,
    ] {
        assert_eq!(trained(&chats, &json(chat)).unwrap(), ["4<|im_end|>"], "{chat}");
    }
}

#[test]
fn a_chat_that_would_train_on_the_wrong_tokens_is_refused() {
    let reply = |fields| format!(r#"[{{"role": "user", "content": "?"}}, {{{fields}}}]"#);
    let only_users = "{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}";
    for (template, chat, words) in [
        (CHATML, json(&reply(r#""role": "bot", "content": "4""#)), "no message has the role"),
        (CHATML, json(&reply(r#""role": "assistant", "content": "4", "weight": 0"#)), "weight 0"),
        (CHATML, json(&reply(r#""role": "assistant", "content": "4", "weight": 0.5"#)), "0 or 1"),
        (
            CHATML,
            json(&reply(r#""role": "assistant", "value": "4""#)),
            "does not read its \"value\"",
        ),
        (CHATML, json(&reply(r#""from": "narrator", "value": "4""#)), "from \"narrator\""),
        (CHATML, turns(&["user: ?", "bot: 3", "user: No", "assistant: 4"]), "role \"bot\""),
        (NO_TOKENS, turns(&["user: ?", "Assistant: 3", "assistant: 4"]), "role \"Assistant\""),
        (CHATML, json(&reply(r#""role": "assistant""#)), "messages[1] is a reply with no content"),
        (CHATML, json(&reply(r#""role": "assistant", "content": null"#)), "with no content"),
        (CHATML, json(&reply(r#""role": "assistant", "reasoning": "4""#)), "cannot be found"),
        (TEXT_ONLY, json(TOOL_USE), "messages[1].tool_calls[0] is a tool call"),
        (TEXT_ONLY, with_tools(&reply(r#""role": "gpt", "content": "4""#)), "tools is a list"),
        (only_users, turns(&["user: ?", "assistant: 4"]), "messages[1] cannot be found"),
    ] {
        assert_fails(trained(&with_template(template), &chat), words);
    }
}

#[test]
fn formats_in_code_have_masks_too() {
    let chat = turns(&["user: a", "assistant: b", "user: c", "assistant: "]);
    let masks = |mode| trained(&model(mode, ChatInfo::default()), &chat).unwrap();
    assert_eq!(masks("grok2"), [" b<|separator|>", " <|separator|>"]);
    assert_eq!(masks("deepseek_v32"), ["b<｜end▁of▁sentence｜>", "<｜end▁of▁sentence｜>"]);
}
