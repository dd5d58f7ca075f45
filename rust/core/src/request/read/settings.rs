//! Reads the keys of a body other than its conversation, and lists those that cost nothing.

use super::node::Node;
use super::{Reader, content, could_hold_content, new_message};
use crate::error::Result;
use crate::request::form::{Cause, Clearing, Content, Role, Shape, Skipped, Trigger};
use crate::request::json::Json;

/// The keys that are read, here or with the conversation and the tools.
const READ: &str = "messages input contents system instructions system_instruction tools functions \
    tool_choice function_call tool_config response_format output_format output_config text \
    response_schema response_json_schema media_resolution thinking reasoning reasoning_config \
    context_management thread resumption documents";

/// The keys under which the SDKs and Converse keep more settings.
const NESTED: &str =
    "config generation_config additional_model_request_fields http_options extra_body";

/// Settings that add nothing to the prompt, one string for each source. A key that takes only
/// numbers or flags is free without being listed.
const FREE: [&str; 7] = [
    // OpenAI
    "access_programs audio background_options encoding_format image include logit_bias metadata \
     modalities model moderation prediction prompt_cache_key prompt_cache_options \
     prompt_cache_retention reasoning_effort safety_identifier service_tier stop storage_routing \
     stream_options truncation user verbosity",
    // Anthropic
    "anthropic_beta anthropic_version betas billing_policy cache_control compaction diagnostics \
     fallback_credit_token fallbacks inference_geo speed stop_sequences user_profile_id workspace_id",
    // Google
    "audio_transcription_config automatic_continuation automatic_function_calling \
     generation_output_config image_config labels model_armor_config model_selection_config \
     response_mime_type response_modalities routing_config safety_settings speech_config \
     thinking_config thinking_level thinking_summaries translation_config",
    // Amazon
    "additional_model_response_field_paths guardrail_config inference_config model_id \
     performance_config request_metadata",
    // Options of the clients themselves
    "aiohttp_client api_base api_key api_version async_client_args base_url \
     base_url_resource_scope client_args custom_llm_provider extra_headers extra_query headers \
     httpx_async_client httpx_client retry_options timeout",
    // Gateways, hosts of open models and coding agents
    "citation_options client_metadata models provider provider_options reasoning_format route \
     session_id trace transforms usage",
    // Servers of open models. They constrain a reply as they sample it.
    "bad_words cache_salt chat_template_kwargs grammar guided_choice guided_decoding_backend \
     guided_grammar guided_json guided_regex keep_alive options request_id samplers stop_token_ids \
     structured_outputs",
];

/// Keys that add to the prompt what only the provider knows.
const HELD_BY_PROVIDER: [(&str, &str); 16] = [
    ("previous_response_id", KEPT_CONVERSATION),
    ("previous_interaction_id", KEPT_CONVERSATION),
    ("conversation", KEPT_CONVERSATION),
    ("continuation_token", KEPT_CONVERSATION),
    ("prompt", KEPT_PROMPT),
    ("prompt_variables", KEPT_PROMPT),
    ("personality", KEPT_PROMPT),
    ("preset", KEPT_PROMPT),
    ("cached_content", "content that the provider keeps"),
    ("container", "a container on the provider's side"),
    ("chat_template", "a template for the server to run"),
    ("mcp_servers", "a server-side tool"),
    ("plugins", "a server-side tool"),
    ("compound_custom", "a server-side tool"),
    ("search_settings", "a server-side tool"),
    ("web_search_options", "a server-side tool"),
];
const KEPT_CONVERSATION: &str = "a conversation that the provider keeps";
const KEPT_PROMPT: &str = "a prompt that the provider keeps";

/// How a model's name starts in a request to OpenRouter or to Vercel's gateway.
const GATEWAY_PREFIXES: [&str; 4] = ["openai/", "google/", "openrouter/", "vercel_ai_gateway/"];

/// Anthropic's documented defaults for `clear_tool_uses`.
const CLEARING_TRIGGER: Trigger = Trigger::Tokens(100_000);
const CLEARING_KEEPS: usize = 3;

impl<'a> Reader<'a> {
    /// Reads the settings of a body, and then those that are nested in it.
    pub(super) fn settings(&mut self, node: &Node<'a>) -> Result<()> {
        let held = HELD_BY_PROVIDER.map(|(key, _)| key);
        self.check_keys(node, &[&[READ, NESTED], &FREE[..], &held].concat(), Cause::UnknownSetting);
        self.stored_state(node);
        if let Some(resolution) = node.text("media_resolution")? {
            self.detail = content::detail(resolution);
        }
        self.system(node)?;
        self.tools(node)?;
        self.output(node)?;
        self.billed_settings(node);
        self.context_management(node)?;
        for key in NESTED.split(' ') {
            let Some(nested) = node.object(key)? else { continue };
            let conversations = ["messages", "input", "contents"].map(|key| nested.get(key));
            for conversation in conversations.into_iter().flatten() {
                let what = "a conversation outside the top level of the request".into();
                let (path, cause) = (conversation.path, Cause::UnknownSetting);
                self.request.skipped.push(Skipped { path, what, cause });
            }
            self.settings(&nested)?;
        }
        Ok(())
    }

    fn stored_state(&mut self, node: &Node<'a>) {
        for (key, what) in HELD_BY_PROVIDER {
            let is_empty = |it: &Node| matches!(it.json, Json::Array(items) if items.is_empty());
            if let Some(held) = node.get(key).filter(|it| !is_empty(it)) {
                self.skip(&held, what);
            }
        }
        for (key, field) in [("thread", "previous_message_id"), ("resumption", "token")] {
            if let Some(held) = node.get(key).filter(|it| it.has(field)) {
                self.skip(&held, KEPT_CONVERSATION);
            }
        }
    }

    fn system(&mut self, node: &Node<'a>) -> Result<()> {
        for key in ["system", "instructions", "system_instruction"] {
            let Some(system) = node.get(key) else { continue };
            let mut message = new_message(&system, Role::System, "system");
            if system.has("parts") {
                self.check_fields(&system, "role parts");
            }
            self.content(system.get("parts").unwrap_or(system), &mut message.blocks)?;
            // An empty system prompt is billed as if there were none.
            if message.blocks.iter().any(|block| !matches!(block.content, Content::Text(""))) {
                self.request.messages.push(message);
            }
        }
        Ok(())
    }

    fn billed_settings(&mut self, node: &Node<'a>) {
        let settings = &mut self.request.settings;
        let field = |outer, inner| node.json.get(outer).and_then(|it| it.get(inner));
        let is = |outer, inner, value| field(outer, inner).and_then(Json::as_str) == Some(value);
        settings.extended_thinking |=
            is("thinking", "type", "enabled") || is("reasoning_config", "type", "enabled");
        // Gateways turn `reasoning` in a body for Chat Completions into Claude's `thinking`.
        settings.extended_thinking |= self.request.shape == Shape::Chat
            && node.has("reasoning")
            && field("reasoning", "enabled") != Some(&Json::Bool(false))
            && !is("reasoning", "effort", "none");
        settings.no_parallel_calls |=
            node.json.get("parallel_tool_calls") == Some(&Json::Bool(false));
        settings.through_gateway |= node
            .json
            .text("model")
            .is_some_and(|model| GATEWAY_PREFIXES.iter().any(|prefix| model.starts_with(prefix)));
        settings.pro_mode |= is("reasoning", "mode", "pro");
        settings.no_generation_prompt |=
            node.json.get("add_generation_prompt") == Some(&Json::Bool(false));
        settings.task_budget |= field("output_config", "task_budget").is_some();
        for (context, turn_count) in [("current_turn", 1), ("all_turns", usize::MAX)] {
            if is("reasoning", "context", context) {
                settings.thinking_turns = Some(turn_count);
            }
        }
        if let Some(documents) = node.get("documents").filter(|it| could_hold_content(it.json)) {
            settings.documents = Some(documents.path);
        }
    }

    /// Reads the edits that the provider makes to the conversation before it bills it.
    fn context_management(&mut self, node: &Node<'a>) -> Result<()> {
        let Some(management) = node.get("context_management") else { return Ok(()) };
        let edits = match management.json {
            Json::Array(_) => management.items()?,
            _ => management.into_object()?.list("edits")?,
        };
        for edit in edits {
            let edit = edit.into_object()?;
            match edit.required_text("type")? {
                // To write its summary, the provider reads and bills the whole conversation.
                "compaction" | "compact_20260112" => {}
                "clear_thinking_20251015" => {
                    let turn_count = match edit.get("keep") {
                        Some(keep) => keep.number("value")?.unwrap_or(usize::MAX),
                        None => 1,
                    };
                    self.request.settings.thinking_turns = Some(turn_count);
                }
                "clear_tool_uses_20250919" if self.request.clearing.is_none() => {
                    self.leave_to_rules(&edit, "an edit that clears old results");
                    self.request.clearing = Some(clearing(&edit)?);
                }
                kind => self.skip(&edit, format!("an edit of type {kind:?}")),
            }
        }
        Ok(())
    }
}

fn clearing<'a>(edit: &Node<'a>) -> Result<Clearing<'a>> {
    let value = |key| Ok(edit.object(key)?.map(|it| it.number("value")).transpose()?.flatten());
    let value: &dyn Fn(&'static str) -> Result<Option<usize>> = &value;
    let names = |key| {
        edit.json.get(key).iter().flat_map(|it| it.items()).filter_map(Json::as_str).collect()
    };
    let counts_calls = edit.json.get("trigger").and_then(|it| it.text("type")) == Some("tool_uses");
    let trigger =
        value("trigger")?.map(if counts_calls { Trigger::Calls } else { Trigger::Tokens });
    Ok(Clearing {
        trigger: trigger.unwrap_or(CLEARING_TRIGGER),
        kept_calls: value("keep")?.unwrap_or(CLEARING_KEEPS),
        min_tokens: value("clear_at_least")?.unwrap_or(0),
        excluded_tools: names("exclude_tools"),
        cleared_inputs: (!edit.is_true("clear_tool_inputs")).then(|| names("clear_tool_inputs")),
    })
}
