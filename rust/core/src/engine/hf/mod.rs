//! The `tokenizers` crate, which runs every `tokenizer.json` that our engine does not. Nothing
//! outside this folder imports it.
//!
//! Its stages are called one by one. That leaves out padding, truncation and its thread pool,
//! and lets `parse_special` differ between threads.

mod alignment;
mod control;
mod splits;
mod stages;
mod word_cuts;

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::race::OnceBox;
use serde::Deserialize;
use serde_json::Value;
use tokenizers::{
    AddedVocabulary, DecoderWrapper, Model, ModelWrapper, OffsetReferential, OffsetType,
    PreTokenizedString,
};

use super::added::AddedTokens;
use super::{Engine, Part, TokenSink, offsets};
use crate::error::{Error, Result, interrupt};
use crate::spec::{AddedToken, Stage, TokenFormat, byte_token, wordpiece_bytes};
use splits::Splits;
pub use stages::TextStages;

pub struct HfEngine {
    tokenizer: tokenizers::Tokenizer,
    /// Its added tokens, set to take special ones for ordinary text.
    without_special: AddedVocabulary,
    /// Its model less the control tokens. It is made when ordinary text first becomes one.
    without_control: OnceBox<ModelWrapper>,
    added: AddedTokens,
    splits: Splits,
    id_count: usize,
    ids_by_bytes: OnceBox<HashMap<Vec<u8>, u32>>,
    cuts_after_words: bool,
}

impl HfEngine {
    /// Reads a `tokenizer.json`, whose flattened stages the caller has at hand.
    pub fn new(json: &Value, normalizers: &[&Value], pre_tokenizers: &[&Value]) -> Result<Self> {
        // Not through text, from which a score can come back a bit off, and break a tie otherwise.
        let tokenizer = guarded(|| Ok(tokenizers::Tokenizer::deserialize(json)?))
            .map_err(|error| Error::Format(format!("it is not a valid tokenizer.json: {error}")))?;
        let mut without_special = tokenizer.get_added_vocabulary().clone();
        without_special.set_encode_special_tokens(true);
        let added =
            without_special.get_added_tokens_decoder().iter().map(|(&id, token)| AddedToken {
                text: token.content.clone(),
                id,
                special: token.special,
                stage: if token.normalized { Stage::Normalized } else { Stage::Raw },
                lstrip: token.lstrip,
                rstrip: token.rstrip,
                single_word: token.single_word,
            });
        let added = AddedTokens::new(added.collect(), false);
        let highest_id = tokenizer.get_model().get_vocab().into_values().max();
        let id_count = highest_id.map_or(0, |id| id as usize + 1);
        let mut hf = Self {
            splits: Splits::new(tokenizer.get_pre_tokenizer())?,
            tokenizer,
            without_special,
            without_control: OnceBox::new(),
            added,
            id_count,
            ids_by_bytes: OnceBox::new(),
            cuts_after_words: false,
        };

        hf.refuse_duplicates()?;

        // What bonds a normalized token has cannot be told from the text as it stands.
        let is_one_word = |token: &AddedToken| {
            !token.rstrip && !hf.normalize(&token.text).contains(char::is_whitespace)
        };
        let mut normalized = hf.added.all().iter().filter(|token| token.stage == Stage::Normalized);
        hf.cuts_after_words = word_cuts::are_safe(normalizers, pre_tokenizers)
            && hf.normalize("a b").contains(' ')
            && normalized.all(is_one_word);
        Ok(hf)
    }

    /// Of two added tokens that normalize alike, the crate takes one at random on each load.
    fn refuse_duplicates(&self) -> Result<()> {
        let mut seen = HashMap::new();
        for token in self.added.all().iter().filter(|token| token.stage == Stage::Normalized) {
            let normalized = self.normalize(&token.text);
            if !normalized.is_empty()
                && let Some(other) = seen.insert(normalized, &token.text)
            {
                return Err(Error::Format(format!(
                    "its added tokens {other:?} and {:?} are the same once normalized, so their \
                     text has no one id; remove one of them",
                    token.text
                )));
            }
        }
        Ok(())
    }

    fn tokenize(&self, part: Part) -> Result<PreTokenizedString> {
        let added = match part.parse_special {
            true => self.tokenizer.get_added_vocabulary(),
            false => &self.without_special,
        };
        let tokenize = || {
            let mut text = added.extract_and_normalize(self.tokenizer.get_normalizer(), part.text);
            if let Some(pre_tokenizer) = self.tokenizer.get_pre_tokenizer() {
                self.splits.pre_tokenize(pre_tokenizer, &mut text)?;
            }
            text.tokenize(|piece| {
                interrupt::check()?;
                match part.parse_special {
                    true => self.tokenizer.get_model().tokenize(piece.get()),
                    false => self.tokenize_ordinary(piece.get()),
                }
            })?;
            Ok(text)
        };
        guarded(tokenize).map_err(|error| match error.downcast::<Error>() {
            Ok(ours) => *ours,
            Err(error) => Error::Format(format!(
                "the model's tokenizer.json cannot encode this text: {error}"
            )),
        })
    }

    fn crate_offsets(&self, part: Part) -> Result<Vec<Range<usize>>> {
        let text = self.tokenize(part)?;
        let encoding = guarded(|| text.into_encoding(None, 0, OffsetType::Byte))
            .map_err(|error| Error::Format(format!("the model gives no offsets: {error}")))?;
        let mut ranges: Vec<_> =
            encoding.get_offsets().iter().map(|&(start, end)| start..end).collect();
        offsets::to_chars(part.text, &mut ranges);
        Ok(ranges)
    }

    pub fn normalize(&self, text: &str) -> String {
        stages::normalize(self.tokenizer.get_normalizer(), text)
    }

    fn is_byte_level(&self) -> bool {
        matches!(self.tokenizer.get_decoder(), Some(DecoderWrapper::ByteLevel(_)))
    }
}

impl Engine for HfEngine {
    fn name(&self) -> &'static str {
        "tokenizers"
    }

    fn run(&self, part: Part, sink: &mut TokenSink) -> Result<()> {
        let text = self.tokenize(part)?;
        for (_, _, tokens) in text.get_splits(OffsetReferential::Normalized, OffsetType::None) {
            tokens.iter().flatten().try_for_each(|token| sink.push(token.id))?;
        }
        Ok(())
    }

    fn offsets(&self, part: Part) -> Result<Vec<Range<usize>>> {
        self.corrected_offsets(part)
    }

    fn can_cut(&self, before: char, after: char) -> bool {
        let stays_in_word = || {
            self.normalize(before.encode_utf8(&mut [0; 4])).ends_with(|c: char| !c.is_whitespace())
        };
        self.cuts_after_words
            && after == ' '
            && word_cuts::can_end_word(before)
            && self.added.can_cut(before, after)
            && (before.is_ascii() || stays_in_word())
    }

    fn has_safe_cuts(&self) -> bool {
        self.cuts_after_words
    }

    fn copies_text(&self) -> bool {
        true
    }

    fn memory_per_byte(&self) -> usize {
        160
    }

    fn decode(&self, ids: &[u32], skip_special_tokens: bool) -> Result<Result<Vec<u8>, u32>> {
        let mut bytes = Vec::new();
        for &id in ids {
            let Some(token) = self.tokenizer.id_to_token(id) else { return Ok(Err(id)) };
            // Its own decoder would replace the bytes of a broken character.
            if self.is_byte_level()
                && !(skip_special_tokens && self.without_special.is_special_token(&token))
            {
                bytes.extend(TokenFormat::ByteLevel.decode(&token));
            }
        }
        if self.is_byte_level() {
            return Ok(Ok(bytes));
        }
        match guarded(|| self.tokenizer.decode(ids, skip_special_tokens)) {
            Ok(text) => Ok(Ok(text.into_bytes())),
            Err(error) => Err(Error::Format(format!("the model cannot decode these ids: {error}"))),
        }
    }

    fn added(&self) -> &AddedTokens {
        &self.added
    }

    fn id_count(&self) -> usize {
        self.id_count
    }

    fn token(&self, id: u32) -> Option<String> {
        self.tokenizer.get_model().id_to_token(id)
    }

    fn id(&self, token: &str) -> Option<u32> {
        self.tokenizer.get_model().token_to_id(token)
    }

    fn token_bytes(&self, id: u32) -> Option<Cow<'_, [u8]>> {
        let token = self.token(id)?;
        let bytes = match (self.tokenizer.get_decoder(), byte_token(&token)) {
            (Some(DecoderWrapper::ByteLevel(_)), _) => TokenFormat::ByteLevel.decode(&token),
            (Some(DecoderWrapper::WordPiece(decoder)), _) => {
                wordpiece_bytes(token.as_bytes(), &decoder.prefix).into_owned()
            }
            (Some(DecoderWrapper::BPE(decoder)), _) => token.replace(&decoder.suffix, " ").into(),
            (_, Some(byte)) => vec![byte],
            (_, None) => TokenFormat::Metaspace.decode(&token),
        };
        Some(Cow::Owned(bytes))
    }

    fn id_of_bytes(&self, bytes: &[u8]) -> Option<u32> {
        let entry = |id| Some((self.token_bytes(id)?.into_owned(), id));
        let index = || Box::new((0..self.id_count as u32).filter_map(entry).collect());
        self.ids_by_bytes.get_or_init(index).get(bytes).copied()
    }
}

/// The crate panics on some damaged files, and when a regex backtracks too far. Such a panic
/// becomes an error, and is not printed.
fn guarded<T>(work: impl FnOnce() -> tokenizers::Result<T>) -> tokenizers::Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HAS_HOOK: AtomicBool = AtomicBool::new(false);
    if !HAS_HOOK.load(Ordering::Relaxed) && !HAS_HOOK.swap(true, Ordering::Relaxed) {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                print(panic);
            }
        }));
    }
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(was_guarded);
    outcome.unwrap_or_else(|panic| {
        Err(panic.downcast_ref::<String>().map_or("it is inconsistent", String::as_str).into())
    })
}
