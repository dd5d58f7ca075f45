//! Chat templates and the special tokens that they use, wherever Transformers keeps them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::config::Config;
use crate::error::Result;
use crate::spec::ChatInfo;

/// Each `.jinja` file in this folder is a named template.
pub const TEMPLATE_FOLDER: &str = "additional_chat_templates";

/// DeepSeek V3.2 has no template. Its wording for tools is in this script.
pub const DEEPSEEK_SCRIPT: &str = "encoding/encoding_dsv32.py";

pub fn read(config: &Config) -> Result<ChatInfo> {
    let settings = &config.tokenizer;
    let extra = &settings["extra_special_tokens"];
    let named =
        settings.as_object().into_iter().flatten().filter(|(key, _)| key.ends_with("_token"));
    let named = named.chain(extra.as_object().into_iter().flatten());
    let listed = extra.as_array().or(settings["additional_special_tokens"].as_array());
    Ok(ChatInfo {
        templates: templates(config)?,
        named_tokens: named.map(|(key, token)| (key.clone(), content(token))).collect(),
        listed_tokens: listed.into_iter().flatten().filter_map(content).collect(),
        deepseek_script: source(config, DEEPSEEK_SCRIPT)?,
        ..ChatInfo::default()
    })
}

/// The templates by name. A `chat_template.jinja` replaces those in the configuration.
fn templates(config: &Config) -> Result<BTreeMap<String, String>> {
    let stated = &config.tokenizer["chat_template"];
    let named = |entry: &Value| Some((content(&entry["name"])?, content(&entry["template"])?));
    let file =
        config.companions.text("chat_template.jinja")?.map(|text| text.replace("\r\n", "\n"));
    let mut templates = match file.or_else(|| stated.as_str().map(String::from)) {
        Some(default) => BTreeMap::from([("default".into(), default)]),
        None => stated.as_array().into_iter().flatten().filter_map(named).collect(),
    };
    for file in config.companions.names() {
        let name = file.strip_prefix(TEMPLATE_FOLDER).and_then(|rest| rest.strip_suffix(".jinja"));
        if let Some(name) = name {
            templates.extend(source(config, file)?.map(|source| (name[1..].to_owned(), source)));
        }
    }
    Ok(templates)
}

/// Reads a file that few chats need. Bad UTF-8 is replaced, so that it does not stop a load.
fn source(config: &Config, file: &str) -> Result<Option<String>> {
    let bytes = config.companions.bytes(file)?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(bytes).replace("\r\n", "\n")))
}

fn content(token: &Value) -> Option<String> {
    token.as_str().or(token["content"].as_str()).map(String::from)
}
