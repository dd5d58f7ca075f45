//! What Meta defines in code for the rank files of Llama 3 and 4.

use std::ops::Range;

use omnitok_split::Pattern;

use crate::spec::{AddedToken, ModelInfo, Spec, Split};

const LLAMA_3: &str = "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55";
const LLAMA_4: &str = "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed";

/// Returns the pattern and special tokens of the Llama whose rank file has this SHA-256.
pub fn recognize(hash: &str) -> Option<(Spec, ModelInfo)> {
    let (pattern, first_id, names) = match hash {
        LLAMA_3 => (Pattern::Llama3, 128_000, llama_3_names()),
        LLAMA_4 => (Pattern::O200k, 200_000, llama_4_names()),
        _ => return None,
    };
    let numbered = || names.iter().zip(first_id..);
    let mut info = ModelInfo::default();
    info.framing.before.push(first_id);
    info.special_ids.pad =
        numbered().find(|(name, _)| name.contains("right_pad")).map(|(_, id)| id);
    let added = numbered().map(|(name, id)| AddedToken::special(format!("<|{name}|>"), id));
    Some((Spec::new(Split::known(pattern), added.collect()), info))
}

fn llama_3_names() -> Vec<String> {
    [
        named("begin_of_text end_of_text"),
        reserved("", 0..2),
        named("finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id"),
        named("python_tag image"),
        reserved("", 2..246),
    ]
    .concat()
}

fn llama_4_names() -> Vec<String> {
    [
        named("begin_of_text end_of_text fim_prefix fim_middle fim_suffix"),
        named("header_start header_end eom eot step"),
        reserved("text_post_train_", 0..6),
        named("python_start python_end finetune_right_pad"),
        reserved("text_post_train_", 8..69),
        named("image_start image_end"),
        reserved("vision_", 0..2),
        named("tile_x_separator tile_y_separator"),
        reserved("vision_", 2..6),
        named("image"),
        reserved("vision_", 6..7),
        named("patch"),
        reserved("vision_", 7..1048),
        reserved("reasoning_", 0..8),
        named("reasoning_thinking_start reasoning_thinking_end"),
        reserved("", 0..904),
    ]
    .concat()
}

fn named(names: &str) -> Vec<String> {
    names.split(' ').map(String::from).collect()
}

fn reserved(group: &str, numbers: Range<u32>) -> Vec<String> {
    numbers.map(|number| format!("{group}reserved_special_token_{number}")).collect()
}
