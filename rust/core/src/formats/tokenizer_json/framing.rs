//! The ids that a `tokenizer.json`'s post-processor puts before one text, and after it.

use serde_json::Value;

use crate::error::{Error, Result};
use crate::formats::invalid;
use crate::formats::limits::FRAMING_TOKENS;
use crate::spec::{Framing, as_id, flatten};

pub fn read(post_processor: &Value) -> Result<Framing> {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for processor in flatten(post_processor, "processors") {
        if let Some(template) = processor["single"].as_array() {
            let text = template.iter().position(|item| item["Sequence"].is_object());
            let text = text.ok_or_else(unknown)?;
            before.splice(..0, ids_of(processor, &template[..text])?);
            after.extend(ids_of(processor, &template[text + 1..])?);
        } else if processor["type"] != "ByteLevel" {
            before.insert(0, as_id(&processor["cls"][1]).ok_or_else(unknown)?);
            after.push(as_id(&processor["sep"][1]).ok_or_else(unknown)?);
        }
        FRAMING_TOKENS.check(before.len() + after.len())?;
    }
    Ok(Framing { before, after })
}

/// The ids of these items of a template.
fn ids_of(processor: &Value, items: &[Value]) -> Result<Vec<u32>> {
    let mut ids = Vec::new();
    for item in items {
        let name = item["SpecialToken"]["id"].as_str().ok_or_else(unknown)?;
        for id in processor["special_tokens"][name]["ids"].as_array().ok_or_else(unknown)? {
            ids.push(as_id(id).ok_or_else(unknown)?);
        }
        FRAMING_TOKENS.check(ids.len())?;
    }
    Ok(ids)
}

fn unknown() -> Error {
    invalid("its post_processor is not one that tokenizers knows")
}
