//! The split pattern that a GGUF names.

use omnitok_catalog::Pre;
use omnitok_split::Pattern;

use crate::error::{Error, Result};
use crate::spec::{Dialect, Split};

pub fn find(name: &str) -> Result<Pre> {
    Pre::find(name).ok_or_else(|| {
        Error::Unsupported(format!(
            "its tokenizer.ggml.pre is {name:?}, which names no split pattern that omnitok knows; \
             load the model's tokenizer.json, or a GGUF that was converted again"
        ))
    })
}

/// `None` for a model that does not split.
pub fn split(pre: &Pre) -> Option<Split> {
    let regexes = pre.split.as_ref()?.iter().flat_map(|regex| {
        let named = Pattern::ALL.into_iter().find(|pattern| format!("{pattern:?}") == *regex);
        named.map_or(vec![regex.as_str()], |pattern| pattern.regexes().to_vec())
    });
    Some(Split::Regexes(Dialect::Oniguruma, regexes.map(String::from).collect()))
}
