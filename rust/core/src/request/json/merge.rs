//! Turns the arguments of an SDK's call into the body that the SDK sends.

use std::collections::{HashMap, HashSet};

use super::Json;

/// The keys of a conversation. Trimming edits the caller's own list, so one that is given in
/// `extra_body` stays there, where the reader refuses it.
const HISTORY_KEYS: [&str; 3] = ["messages", "input", "contents"];

type Fields = Vec<(String, Json)>;

impl Json {
    /// Merges `extra_body` into a request's body, as each SDK does before it sends the request.
    ///
    /// OpenAI's and Anthropic's SDKs replace whole keys. Google's takes `extra_body` in
    /// `config.http_options`, and also merges the objects that are inside it.
    pub fn with_extra_body(mut self) -> Self {
        let Self::Object(body) = &mut self else { return self };
        // Gemini's `countTokens` wraps a whole request in this key.
        let wrapped = object(body, "generate_content_request").map(std::mem::take);
        replace(body, wrapped.unwrap_or_default());
        let extra = take_extra_body(body);
        replace(body, extra);
        let options = object(body, "config").and_then(|config| object(config, "http_options"));
        let mut extra = options.map(take_extra_body).unwrap_or_default();
        // The SDK's `config` holds the fields of both the body and its `generationConfig`.
        let generation = object(&mut extra, "generation_config").map(std::mem::take);
        extra.extend(generation.unwrap_or_default());
        if let Some(config) = object(body, "config") {
            merge(config, extra);
        }
        self
    }
}

/// Takes the fields of `extra_body` out of its owner, except a conversation.
fn take_extra_body(owner: &mut Fields) -> Fields {
    let Some(extra) = object(owner, "extra_body") else { return Vec::new() };
    extra.extract_if(.., |(key, _)| !HISTORY_KEYS.contains(&&**key)).collect()
}

/// Adds the fields, each in place of the one that has its key.
fn replace(target: &mut Fields, fields: Fields) {
    let keys: HashSet<_> = fields.iter().map(|(key, _)| folded(key)).collect();
    target.retain(|(key, _)| !keys.contains(&folded(key)));
    target.extend(fields);
}

/// Adds the fields as [`replace`] does, except that two objects under one key are merged too.
fn merge(target: &mut Fields, mut fields: Fields) {
    let mut old: HashMap<_, _> = target.iter_mut().map(|(key, it)| (folded(key), it)).collect();
    for (key, value) in &mut fields {
        if let (Some(Json::Object(inner)), Json::Object(new)) = (old.remove(&folded(key)), value) {
            merge(inner, std::mem::take(new));
            std::mem::swap(inner, new);
        }
    }
    replace(target, fields);
}

fn object<'a>(fields: &'a mut Fields, key: &str) -> Option<&'a mut Fields> {
    fields.iter_mut().rev().find_map(|(name, value)| match value {
        Json::Object(inner) if folded(name) == folded(key) => Some(inner),
        _ => None,
    })
}

/// Returns a spelling of the key that is the same for snake case and camel case.
fn folded(key: &str) -> String {
    key.replace('_', "").to_ascii_lowercase()
}
