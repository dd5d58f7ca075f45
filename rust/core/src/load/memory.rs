//! Loads a tokenizer that another library holds in memory. The compiled cache knows it by the hash
//! of its content.

use bstr::ByteSlice;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};
use xxhash_rust::xxh3::xxh3_128;

use super::{LoadOptions, Loaded, build, from_cache, naming};
use crate::cache::Key;
use crate::error::Result;
use crate::formats::{Companions, Config, Contents, Overrides, Scope, check_file_size};
use crate::spec::ModelInfo;

/// Loads the content of a `tokenizer.json` or a rank file. No other file adds to it.
pub fn from_memory(name: &str, content: &[u8], overrides: Overrides) -> Result<Loaded> {
    let key = Key::new([].into_iter(), format!("memory {:x} {overrides:?}", xxh3_128(content)));
    let compile = || {
        check_file_size(content.len() as u64)?;
        let mut contents = Contents::new(content.to_vec())?;
        contents
            .json
            .pointer_mut("/model/vocab")
            .and_then(|vocab| read_scores_exactly(vocab, content));
        let config = Config::new(Companions([].into()), Scope::File)?;
        let options = LoadOptions { overrides, ..LoadOptions::default() };
        build(contents, &config, "hf".into(), &options, key.as_ref())
    };
    let (info, engine) = match key.as_ref().and_then(from_cache) {
        Some(cached) => cached,
        None => compile().map_err(|error| naming(name, "", error))?,
    };
    Ok(Loaded { info: ModelInfo { name: name.to_owned(), ..info }, engine, mistral_file: None })
}

/// Reads the scores of a Unigram vocabulary again, if that is what `vocab` is.
///
/// serde_json can be off in a float's last bit. That is right for a file, which `tokenizers` reads
/// in the same way. But these scores are already in its memory, and the last bit breaks ties.
fn read_scores_exactly(vocab: &mut Value, json: &[u8]) -> Option<()> {
    let entries = vocab.as_array_mut()?;
    let (_, mut rest) = json.rsplit_once_str(br#""vocab":["#)?;
    for entry in entries {
        (_, rest) = rest.split_once_str(b"[")?;
        let mut token = Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
        token.next()?.ok()?;
        let score;
        (score, rest) = rest[token.byte_offset()..].strip_prefix(b",")?.split_once_str(b"]")?;
        *entry.get_mut(1)? = score.to_str().ok()?.parse::<f64>().ok()?.into();
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_come_back_to_the_last_bit() {
        let rng = &mut fastrand::Rng::with_seed(0);
        let entries: Vec<_> =
            (0..1000).map(|_| (r#"]",["#, f64::from(-20.0 * rng.f32()))).collect();
        let json = serde_json::json!({"vocab": entries});
        let text = json.to_string();
        let mut parsed: Value = serde_json::from_str(&text).unwrap();
        assert_ne!(parsed, json, "serde_json now reads floats exactly");
        read_scores_exactly(&mut parsed["vocab"], text.as_bytes());
        assert_eq!(parsed, json);
    }
}
