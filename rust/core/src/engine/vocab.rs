//! A model's tokens, by id and by token string.

use std::borrow::Cow;
use std::sync::Arc;

use super::Engine;
use crate::spec::{AddedToken, SpecialIds, Stage};

/// A model's tokens; see [`Tokenizer::vocab`](crate::Tokenizer::vocab).
#[derive(Clone)]
pub struct Vocab {
    pub(crate) engine: Arc<dyn Engine>,
    pub(crate) special_ids: SpecialIds,
}

impl Vocab {
    /// One more than the highest id. Some ids below it may have no token.
    pub fn id_count(&self) -> usize {
        let last_added = self.engine.added().all().last();
        self.engine.id_count().max(last_added.map_or(0, |token| token.id as usize + 1))
    }

    /// The bytes that a token stands for in running text, where `▁` is a space and `<0x41>` is `A`.
    pub fn token_bytes(&self, id: u32) -> Option<Cow<'_, [u8]>> {
        match self.engine.added().by_id(id) {
            Some(added) => Some(added.text.as_bytes().into()),
            None => self.engine.token_bytes(id),
        }
    }

    /// Appends each id's [`token_bytes`](Self::token_bytes) to `text`. After each id, it pushes
    /// the length of `text` to `ends`.
    pub(crate) fn spell(&self, mut ids: &[u32], text: &mut Vec<u8>, ends: &mut Vec<usize>) {
        while let [id, later @ ..] = &ids[self.engine.spell_ordinary(ids, text, ends)..] {
            text.extend_from_slice(&self.token_bytes(*id).unwrap_or_default());
            ends.push(text.len());
            ids = later;
        }
    }

    /// A token as the model's files spell it, with GPT-2's letters for the bytes of a rank file.
    pub fn token(&self, id: u32) -> Option<String> {
        match self.engine.added().by_id(id) {
            Some(added) if added.stage == Stage::Normalized => {
                self.engine.token(id).or_else(|| Some(added.text.clone()))
            }
            Some(added) => Some(added.text.clone()),
            None => self.engine.token(id),
        }
    }

    /// The inverse of [`token`](Self::token).
    pub fn id(&self, token: &str) -> Option<u32> {
        self.added_id(token.as_bytes()).or_else(|| self.engine.id(token))
    }

    /// The inverse of [`token_bytes`](Self::token_bytes). A byte token gives way to any other.
    pub fn id_of_bytes(&self, bytes: &[u8]) -> Option<u32> {
        self.added_id(bytes).or_else(|| self.engine.id_of_bytes(bytes))
    }

    /// The tokens that are matched before text is split, and all special ones, in order of id.
    pub fn added(&self) -> impl Iterator<Item = (&str, u32)> {
        self.added_where(|token| token.special || token.stage != Stage::Never)
    }

    /// The added tokens that are ordinary text without `parse_special`.
    pub fn special(&self) -> impl Iterator<Item = (&str, u32)> {
        self.added_where(|token| token.special)
    }

    /// The token that begins a text.
    pub fn bos_id(&self) -> Option<u32> {
        self.special_id(
            self.special_ids.bos,
            &["<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>"],
        )
    }

    /// The token that ends a text.
    pub fn eos_id(&self) -> Option<u32> {
        self.special_id(
            self.special_ids.eos,
            &["</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>"],
        )
    }

    /// The token that fills up a batch.
    pub fn pad_id(&self) -> Option<u32> {
        self.special_id(self.special_ids.pad, &["<pad>", "[PAD]"])
    }

    /// The token for what the others cannot spell.
    pub fn unk_id(&self) -> Option<u32> {
        self.special_id(self.special_ids.unk, &["<unk>", "[UNK]"])
    }

    /// The id that the files state, or else that of a special token with a customary name.
    fn special_id(&self, stated: Option<u32>, names: &[&str]) -> Option<u32> {
        let named = |name: &&str| self.special().find(|(text, _)| text == name).map(|(_, id)| id);
        stated.filter(|&id| self.token(id).is_some()).or_else(|| names.iter().find_map(named))
    }

    fn added_id(&self, text: &[u8]) -> Option<u32> {
        self.engine.added().by_text(text).map(|token| token.id)
    }

    fn added_where(&self, test: fn(&AddedToken) -> bool) -> impl Iterator<Item = (&str, u32)> {
        let tokens = self.engine.added().all().iter();
        tokens.filter(move |token| test(token)).map(|token| (&*token.text, token.id))
    }
}

#[cfg(test)]
mod tests {
    use crate::{LoadOptions, from_pretrained};

    #[test]
    fn many_ids_are_spelled_as_each_is_alone() {
        for name in ["o200k_harmony", "cl100k_base", "gemini-2.5-flash", "claude-sonnet-5"] {
            let vocab = from_pretrained(name, &LoadOptions::default()).unwrap().vocab();
            // Past the vocabulary's end too, and with the added tokens among the others.
            let mut ids = Vec::from_iter(0..270_000);
            fastrand::Rng::with_seed(1).shuffle(&mut ids);
            let (mut text, mut ends) = (b"before".to_vec(), Vec::new());
            let (mut expected_text, mut expected_ends) = (text.clone(), Vec::new());
            for &id in &ids {
                expected_text.extend_from_slice(&vocab.token_bytes(id).unwrap_or_default());
                expected_ends.push(expected_text.len());
            }
            vocab.spell(&ids, &mut text, &mut ends);
            assert!((text, ends) == (expected_text, expected_ends), "{name}");
        }
    }
}
