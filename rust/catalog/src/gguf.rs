//! The split patterns that GGUF files name. They have a file of their own, since most processes
//! never need them.

use serde::Deserialize;

/// What a `tokenizer.ggml.pre` stands for.
#[derive(Deserialize)]
pub struct Pre {
    names: Vec<String>,
    /// Each regex in turn splits the pieces of the one before. One may be the name of a `Pattern`
    /// in `rust/split`. With none, the model merges characters and not bytes, as Gemma does.
    pub split: Option<Vec<String>>,
    /// Whether a piece that is in the vocabulary is one token, even if no merges lead to it.
    #[serde(default)]
    pub whole_pieces: bool,
    /// Whether BOS is added, for a file that does not say.
    #[serde(default)]
    pub adds_bos: bool,
    /// Whether it is added whatever the file says.
    #[serde(default)]
    pub forces_bos: bool,
}

impl Pre {
    /// Looks up a name.
    pub fn find(name: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Table {
            pre: Vec<Pre>,
        }
        let table: Table = toml::from_str(include_str!("../gguf.toml")).expect("it is valid");
        table.pre.into_iter().find(|pre| pre.names.iter().any(|known| known == name))
    }
}
