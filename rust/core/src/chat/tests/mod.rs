//! Chats from tables, on a model that has a token for each byte. The tests that need a reference
//! library are in Python.

mod formats;
mod guard;
mod masks;
mod templates;

use super::{ChatBackend, ChatModel, ChatOptions, ChatToken, Chats};
use crate::error::Result;
use crate::request::Json;
use crate::spec::ChatInfo;

/// The special tokens, numbered from 256. The first is EOS.
const TAGS: [&str; 13] = [
    "<|im_end|>",
    "<|im_start|>",
    "<|separator|>",
    "<turn|>",
    "<|turn>",
    "<|call>",
    "<call|>",
    "<|result>",
    "<result|>",
    "<|user|>",
    "<|assistant|>",
    "<｜end▁of▁sentence｜>",
    "<｜Assistant｜>",
];

const CHATML: &str = "\
    {% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}\
    {% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}\
    {% for c in m.tool_calls or [] %}{{ c.function.name }}{{ c.function.arguments | tojson }}\
    {% endfor %}<|im_end|>\n{% endfor %}\
    {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

/// It knows nothing of tools.
const TEXT_ONLY: &str = "\
    {% for m in messages if m.role in ['user', 'assistant'] %}\
    <|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}\
    {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

const TOOL_USE: &str = r#"[
    {"role": "user", "content": "How is the sea?"},
    {"role": "assistant", "content": "I will look.", "tool_calls": [
        {"id": "a", "type": "function", "function": {"name": "tide", "arguments": {"at": "Brest"}}}]},
    {"role": "tool", "tool_call_id": "a", "content": "four metres"},
    {"role": "assistant", "content": "It is high."}]"#;

const TOOLS: &str = r#"[{"type": "function", "function": {"name": "tide"}}]"#;

struct Bytes;

impl ChatBackend for Bytes {
    fn encode(&self, text: &str, parse_special: bool) -> Result<Vec<u32>> {
        let (mut ids, mut rest) = (Vec::new(), text.as_bytes());
        while let [byte, ..] = rest {
            let tag = TAGS.iter().position(|tag| parse_special && rest.starts_with(tag.as_bytes()));
            ids.push(tag.map_or(u32::from(*byte), |index| 256 + index as u32));
            rest = &rest[tag.map_or(1, |index| TAGS[index].len())..];
        }
        Ok(ids)
    }

    fn spell(&self, ids: &[u32], text: &mut Vec<u8>, ends: &mut Vec<usize>) -> Result<()> {
        for &id in ids {
            match u8::try_from(id) {
                Ok(byte) => text.push(byte),
                Err(_) => text.extend(TAGS[id as usize - 256].bytes()),
            }
            ends.push(text.len());
        }
        Ok(())
    }
}

fn model(mode: &str, info: ChatInfo) -> Chats {
    let token = |(text, id): (&&str, _)| ChatToken { text: text.to_string(), id, is_special: true };
    Chats::of_model(ChatModel {
        name: "bytes".into(),
        mode: mode.into(),
        encoding: None,
        info,
        added: TAGS.iter().zip(256..).map(token).collect(),
        bos_id: None,
        eos_id: Some(256),
        unk_id: None,
        backend: Box::new(Bytes),
        assembler: None,
    })
}

fn info(template: &str) -> ChatInfo {
    ChatInfo { templates: [("default".into(), template.into())].into(), ..ChatInfo::default() }
}

fn with_template(template: &str) -> Chats {
    model("hf", info(template))
}

fn json(text: &str) -> Json {
    Json::parse(text.as_bytes()).unwrap()
}

/// Messages from lines such as `user: Hello`.
fn turns(lines: &[&str]) -> Json {
    let turn = |line: &&str| {
        let (role, text) = line.split_once(": ").unwrap();
        super::conversation::said(role, text)
    };
    Json::Array(lines.iter().map(turn).collect())
}

fn with_tools(messages: &str) -> Json {
    json(&format!(r#"{{"messages": {messages}, "tools": {TOOLS}}}"#))
}

/// Writes a chat with the options in a JSON object.
fn text(chats: &Chats, chat: &Json, options: &str) -> Result<String> {
    let options = json(options);
    chats.prompt_text(
        chat,
        &ChatOptions { template_options: options.fields(), ..Default::default() },
    )
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
