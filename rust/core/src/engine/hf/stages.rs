//! The crate's normalizers and BERT's split, for engines that divide the words themselves.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tokenizers::normalizers::{Precompiled, Sequence};
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::{
    NormalizedString, Normalizer, NormalizerWrapper, OffsetReferential, OffsetType,
    PreTokenizedString, PreTokenizer, normalizer,
};

use super::guarded;
use crate::error::{Error, Result};

/// The stages before a model, without the rest of a tokenizer.
pub struct TextStages(NormalizerWrapper);

impl TextStages {
    pub fn new(normalizer: &Value) -> Result<Self> {
        guarded(|| read_normalizer(normalizer))
            .map(Self)
            .map_err(|error| Error::Format(format!("its normalizer is not valid: {error}")))
    }

    pub fn normalize(&self, text: &str) -> String {
        normalize(Some(&self.0), text)
    }

    /// Each character of the normalized text, with the bytes of `text` that it came from.
    pub fn normalize_aligned(&self, text: &str) -> Vec<(char, Range<usize>)> {
        // The crate shifts every range if the first character is removed, so one is put before.
        let mut text = NormalizedString::from(format!("\n{text}"));
        if guarded(|| self.0.normalize(&mut text)).is_err() {
            return Vec::new();
        }
        let aligned = |(at, c): (usize, char)| {
            let bytes = normalizer::Range::Normalized(at..at + c.len_utf8());
            let Range { start, end } = text.convert_offsets(bytes)?;
            Some((c, start.checked_sub(1)?..end - 1))
        };
        text.get().char_indices().filter_map(aligned).collect()
    }

    /// The words and punctuation marks of `text`, as BERT tells them apart.
    pub fn bert_words(text: &str) -> Vec<String> {
        let mut words = PreTokenizedString::from(text);
        BertPreTokenizer.pre_tokenize(&mut words).expect("it only looks at characters");
        let words = words.get_splits(OffsetReferential::Normalized, OffsetType::None);
        words.into_iter().map(|(word, ..)| word.to_owned()).collect()
    }
}

/// The crate's own reader goes over a table of 300 kB three times, which doubles a load.
fn read_normalizer(json: &Value) -> tokenizers::Result<NormalizerWrapper> {
    let (stages, table) = (json["normalizers"].as_array(), json["precompiled_charsmap"].as_str());
    Ok(match (json["type"].as_str(), stages, table) {
        (Some("Sequence"), Some(stages), _) => {
            Sequence::new(stages.iter().map(read_normalizer).collect::<Result<_, _>>()?).into()
        }
        (Some("Precompiled"), _, Some(table)) => {
            Precompiled::from(&BASE64_STANDARD.decode(table)?)?.into()
        }
        _ => serde_json::from_str(&json.to_string())?,
    })
}

/// Empty if the normalizer fails.
pub fn normalize(normalizer: Option<&NormalizerWrapper>, text: &str) -> String {
    let mut text = NormalizedString::from(text);
    let done = guarded(|| normalizer.map_or(Ok(()), |stage| stage.normalize(&mut text)));
    if done.is_ok() { text.get().to_owned() } else { String::new() }
}
