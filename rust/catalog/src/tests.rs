//! Which name leads to which model.

use crate::{CATALOG, Entry};

const VERTEX: &str = "projects/p/locations/global/publishers";
const BEDROCK: &str = "arn:aws:bedrock:us-east-1:123456789012:inference-profile";

fn known(name: &str) -> Entry {
    CATALOG
        .find(name)
        .filter(|entry| !entry.is_newer)
        .unwrap_or_else(|| panic!("{name} is unknown"))
}

#[test]
fn a_name_is_understood_as_each_service_spells_it() {
    for (name, model, window) in [
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", "claude-sonnet-4", 200_000),
        ("bedrock/anthropic.claude-sonnet-4-20250514-v1:0", "claude-sonnet-4", 200_000),
        ("bedrock/us-gov-west-1/anthropic.claude-opus-4-7", "claude-opus-4-7", 1_000_000),
        ("bedrock:global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6", 1_000_000),
        (&format!("{BEDROCK}/eu.anthropic.claude-sonnet-5"), "claude-sonnet-5", 1_000_000),
        ("anthropic.claude-3-haiku-20240307-v1:0:200k", "claude-3-haiku", 200_000),
        ("openai.gpt-oss-120b-1:0", "gpt-oss-120b", 131_072),
        ("vertex_ai/claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet", 200_000),
        (
            &format!("{VERTEX}/anthropic/models/claude-opus-4-8@default"),
            "claude-opus-4-8",
            1_000_000,
        ),
        (&format!("{VERTEX}/google/models/gemini-2.0-flash-001"), "gemini-2.0-flash", 1_048_576),
        ("models/gemini-2.5-flash", "gemini-2.5-flash", 1_048_576),
        ("google-gla:gemini-2.5-pro", "gemini-2.5-pro", 1_048_576),
        ("azure/eu/gpt-4o-2024-08-06", "gpt-4o", 128_000),
        ("gpt-oss:20b", "gpt-oss-20b", 131_072),
        ("anthropic/claude-sonnet-4.5", "claude-sonnet-4-5", 200_000),
        ("openrouter/anthropic/claude-3.7-sonnet:thinking", "claude-3-7-sonnet", 200_000),
        ("claude-3.5-sonnet", "claude-3-5-sonnet", 200_000),
        ("claude-4.7-opus", "claude-opus-4-7", 1_000_000),
        ("claude-sonnet-4-0", "claude-sonnet-4", 200_000),
        ("claude-opus-4-8[1m]", "claude-opus-4-8", 1_000_000),
        ("claude-sonnet-4-5-20250929[1M]", "claude-sonnet-4-5", 1_000_000),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0[1m]", "claude-sonnet-4-5", 1_000_000),
        ("github_copilot/claude-opus-4.7-1m", "claude-opus-4-7", 1_000_000),
        ("gpt-audio", "gpt-audio", 128_000),
        ("computer-use-preview", "computer-use-preview", 8192),
        ("ft:gpt-4.1-mini-2025-04-14:owner:suffix:id", "gpt-4.1-mini", 1_047_576),
        ("openai/FT:o4-mini-2025-04-16", "o4-mini", 200_000),
        ("ft:gpt-4-0613:owner::id", "gpt-4", 8192),
    ] {
        let (entry, plain) = (known(name), known(model));
        assert!(entry.model.starts_with(model), "{name} is {}", entry.model);
        assert_eq!(entry.context_window, Some(window), "{name}");
        assert_eq!((entry.encoding, entry.exact), (plain.encoding, plain.exact), "{name}");
    }
}

#[test]
fn a_model_has_its_encoding_and_is_exact_only_where_its_maker_says_so() {
    for (name, encoding, exact) in [
        ("claude-3-opus-latest", "claude_3", false),
        ("claude-sonnet-4-20250514", "claude_3", false),
        ("claude-opus-4-6", "claude_3", false),
        ("claude-opus-4-7-20260416", "claude_4_7", false),
        ("claude-opus-4-8", "claude_4_8", false),
        ("claude-opus-5-6", "claude_4_8", false),
        ("claude-mythos-preview", "claude_4_8", false),
        ("gemini-2.5-pro", "gemma3", true),
        ("gemini-3-flash-preview", "gemma3", true),
        ("gemini-1.5-pro", "gemma3", false),
        ("gemini-2.5-flash-image", "gemma3", false),
        ("gemini-3.5-flash", "gemma3", false),
        ("gpt-audio", "o200k_base", true),
        ("computer-use-preview", "o200k_base", true),
        ("gpt-6-sol", "o200k_base", false),
        ("gpt-daybreak-blue-latest", "o200k_base", false),
    ] {
        let entry = known(name);
        assert_eq!((entry.encoding, entry.exact), (encoding, exact), "{name}");
    }
}

#[test]
fn a_window_leaves_out_what_is_set_aside_for_output() {
    for (name, context) in [
        ("gpt-5", 400_000),
        ("gpt-5.1-codex", 400_000),
        ("gpt-5.4", 1_050_000),
        ("gpt-5.5-pro", 1_050_000),
        ("gpt-6.1-sol-healthcare", 1_050_000),
    ] {
        assert_eq!(known(name).context_window, Some(context - 128_000), "{name}");
    }
    assert_eq!(known("gpt-rosalind-research").context_window, None);
}

#[test]
fn a_newer_model_has_a_stand_in_and_no_window() {
    for (name, encoding) in [
        ("gpt-9-sol", "o200k_base"),
        ("openai/gpt-6.9-terra", "o200k_base"),
        ("claude-opus-4-10", "claude_4_8"),
        ("claude-opus-5-7", "claude_4_8"),
        ("us.anthropic.claude-saga-9-v1:0", "claude_4_8"),
        ("claude-2.1", "claude_3"),
        ("gemini-9-pro", "gemma3"),
    ] {
        let entry = CATALOG.find(name).unwrap();
        assert!(entry.is_newer && !entry.is_misspelled && !entry.exact, "{name}");
        assert_eq!((entry.encoding, entry.context_window), (encoding, None), "{name}");
    }
}

#[test]
fn nothing_is_guessed_from_a_slip() {
    for name in [
        "claude-sonet-5",
        "anthropic/claude-sonnet-4-5x",
        "claude-opus-4-8[2m]",
        "claude-opus-4-8 (1M context)",
        "gemini-2.5-flahs",
        "gpt-6-sool",
    ] {
        assert!(CATALOG.find(name).is_some_and(|it| it.is_newer && it.is_misspelled), "{name}");
    }
}

#[test]
fn a_repository_or_a_path_is_not_in_the_catalog() {
    for name in ["", "\0", "someone/gpt-4-tuned", "gpt-4-fans/model", "models/gpt2", "me/claude-1m"]
    {
        assert!(CATALOG.find(name).is_none(), "{name}");
    }
}

#[test]
fn each_listed_name_is_known() {
    for name in CATALOG.names() {
        assert!(!known(name).is_misspelled, "{name}");
    }
}

#[test]
fn a_suggestion_helps() {
    for (name, suggestion) in [
        ("gpt4o", "are gpt-4o"),
        ("o200k", "are o200k_base"),
        ("cl100k-base", "are cl100k_base"),
        ("claude-sonet-5", "are claude-sonnet-5"),
        ("opus", "are claude-opus-5-6, claude-opus-5-5, claude-opus-5"),
        ("Sonnet 4.5", "are claude-sonnet-4-5"),
        ("llama3", "such as meta-llama/"),
        ("qwen3:8b", "such as Qwen/"),
        ("zebra", "`omnitok models`"),
    ] {
        let found = CATALOG.suggestion(name);
        assert!(found.contains(suggestion), "{name}: {found}");
    }
}
