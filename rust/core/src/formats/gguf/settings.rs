//! Corrects the settings that some GGUF files state wrongly.
//!
//! Ollama's own converter wrote some files that llama.cpp would misread. Ollama corrects them at
//! load, by architecture, and so does this.

use base64::prelude::{BASE64_STANDARD, Engine};
use omnitok_catalog::Pre;

use super::head::Head;
use crate::error::Result;
use crate::formats::invalid;
use crate::formats::pieces::Piece;

const CHARSMAP: &str = "tokenizer.ggml.precompiled_charsmap";
const LLAMA_3_END_OF_TEXT: u64 = 128_001;
const LLAMA_3_END_OF_TURN: u64 = 128_009;

pub struct Settings<'a> {
    pub model: &'a str,
    pub pre: &'a str,
    pub adds_bos: Option<bool>,
    pub eos_id: Option<u64>,
    pub charsmap: Vec<u8>,
}

impl<'a> Settings<'a> {
    pub fn stated(head: &'a Head) -> Self {
        Self {
            model: head.text("tokenizer.ggml.model").unwrap_or_default(),
            pre: head.text("tokenizer.ggml.pre").filter(|pre| !pre.is_empty()).unwrap_or("default"),
            adds_bos: head.flag("tokenizer.ggml.add_bos_token"),
            eos_id: head.integer("tokenizer.ggml.eos_token_id"),
            charsmap: head.integers(CHARSMAP).into_iter().flatten().map(|n| n as u8).collect(),
        }
    }

    pub fn corrected(mut self, head: &Head, pieces: &[Piece]) -> Result<Self> {
        let has = |id: u64, text| pieces.get(id as usize).is_some_and(|piece| piece.text == text);
        match (head.text("general.architecture").unwrap_or_default(), self.pre) {
            ("gptoss", _) => self.pre = "gpt-4o",
            ("glmocr", _) => self.pre = "chatglm-bpe",
            ("glm4moelite", _) => self.pre = "glm4",
            ("lfm2", "default") => self.pre = "lfm2",
            ("mistral3", "default") => self.pre = "tekken",
            ("gemma3n", _) => self.model = "llama",
            ("gemma4", _) if self.model == "llama" => self.model = "gemma4",
            ("llama", "default") if has(LLAMA_3_END_OF_TURN, "<|eot_id|>") => {
                self.pre = "llama-bpe";
                let eos_id = self.eos_id.filter(|&id| id != LLAMA_3_END_OF_TEXT);
                self.eos_id = eos_id.or(Some(LLAMA_3_END_OF_TURN));
            }
            _ => {}
        }
        let forces_bos = || Pre::find(self.pre).is_some_and(|pre| pre.forces_bos);
        if self.model == "gemma4" || self.model == "gpt2" && forces_bos() {
            self.adds_bos = Some(true);
        }
        // Base64, with a string for each of its characters.
        let encoded = head.texts(CHARSMAP)?.concat();
        if !encoded.is_empty() {
            let decoded = BASE64_STANDARD.decode(encoded);
            self.charsmap = decoded.map_err(|_| invalid(format!("its {CHARSMAP} is damaged")))?;
        }
        Ok(self)
    }
}
