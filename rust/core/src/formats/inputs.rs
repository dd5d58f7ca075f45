//! Reads how a model takes a batch. Nothing here fails a load: most callers only encode.

use serde::Deserialize;
use serde_json::Value;

use super::Config;
use super::limits::FRAMING_TOKENS;
use crate::spec::inputs::{
    InputFormat, Slot, Template, TrimOffsets, Truncation, bert_pair, roberta_pair,
};
use crate::spec::{as_id, flatten};

/// The tokenizer classes of transformers that pad on the left unless told otherwise.
const PAD_LEFT: [&str; 5] = ["CodeLlama", "Cohere", "Gemma", "Llama", "XLNet"];

/// `json` is the `tokenizer.json`, if there is one. As in transformers, the configuration wins.
pub fn read(json: &Value, config: &Config) -> InputFormat {
    let (truncation, padding) = (&json["truncation"], &json["padding"]);
    let class = config.tokenizer["tokenizer_class"].as_str().unwrap_or_default();
    let is_left = |key: &str, stated: &Value| {
        let side = config.tokenizer[key].as_str().or(stated["direction"].as_str());
        side.map(|side| side.eq_ignore_ascii_case("left"))
    };
    let mut format = InputFormat {
        takes_type_ids: takes_type_ids(config, class),
        truncation: Truncation::deserialize(&truncation["strategy"]).unwrap_or_default(),
        truncates_left: is_left("truncation_side", truncation).unwrap_or(false),
        pads_left: is_left("padding_side", padding)
            .unwrap_or_else(|| PAD_LEFT.iter().any(|family| class.starts_with(family))),
        pad_id: as_id(&padding["pad_id"]),
        pad_type_id: as_id(&padding["pad_type_id"]).unwrap_or(0),
        ..InputFormat::default()
    };
    for processor in flatten(&json["post_processor"], "processors") {
        if processor["trim_offsets"] == true {
            let has_prefix_space = processor["add_prefix_space"] == true;
            format.trim_offsets = Some(TrimOffsets { has_prefix_space });
        }
        if processor["single"].is_array() {
            format.single = template(processor, "single");
            format.pair = Some(template(processor, "pair").unwrap_or_default());
        } else if let Some((cls, sep)) =
            as_id(&processor["cls"][1]).zip(as_id(&processor["sep"][1]))
        {
            let is_roberta = processor["trim_offsets"].is_boolean();
            format.pair =
                Some(if is_roberta { roberta_pair(cls, sep) } else { bert_pair(cls, sep) });
        }
    }
    format
}

fn takes_type_ids(config: &Config, class: &str) -> Option<bool> {
    if let Some(names) = config.tokenizer["model_input_names"].as_array() {
        return Some(names.iter().any(|name| name == "token_type_ids"));
    }
    // DeBERTa takes type ids although it has no embeddings for them.
    let has_none = config.model["model_type"].as_str().is_some_and(|model_type| {
        config.model["type_vocab_size"].as_u64() < Some(2) && !model_type.starts_with("deberta")
    });
    (has_none || class.starts_with("DistilBert")).then_some(false)
}

fn template(processor: &Value, key: &str) -> Option<Template> {
    let mut template = Template::new();
    for item in processor[key].as_array()? {
        if let Some(name) = item["SpecialToken"]["id"].as_str() {
            let type_id = as_id(&item["SpecialToken"]["type_id"])?;
            for id in processor["special_tokens"][name]["ids"].as_array()? {
                template.push((Slot::Special(as_id(id)?), type_id));
            }
        } else {
            let text = ["A", "B"].iter().position(|name| item["Sequence"]["id"] == *name)?;
            template.push((Slot::Text(text), as_id(&item["Sequence"]["type_id"])?));
        }
        FRAMING_TOKENS.check(template.len() / 2).ok()?;
    }
    Some(template)
}
