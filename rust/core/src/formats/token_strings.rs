//! Vocabularies that write tokens as text, and merges as pairs of such texts.

use foldhash::{HashMap, HashMapExt};
use omnitok_model::Alphabet;

use super::invalid;
use super::limits::checked_id;
use crate::error::Result;
use crate::spec::{AddedToken, Normalizer, Spec, Split, TokenFormat, byte_token};

/// Puts each token at its id, and leaves `T::default()` in the gaps.
pub fn by_id<T: Default + PartialEq>(tokens: impl IntoIterator<Item = (T, u64)>) -> Result<Vec<T>> {
    let mut slots = Vec::new();
    for (token, id) in tokens {
        let index = checked_id(id)? as usize;
        slots.resize_with(slots.len().max(index + 1), T::default);
        if std::mem::replace(&mut slots[index], token) != T::default() {
            return Err(invalid(format!("it gives the id {id} to two tokens")));
        }
    }
    Ok(slots)
}

/// The two tokens of a merge that is written on one line.
pub fn merge_parts(line: &str) -> Option<(&str, &str)> {
    let (space, _) = line.match_indices(' ').find(|&(at, _)| at > 0)?;
    Some((&line[..space], &line[space + 1..]))
}

pub struct TokenStrings<'a> {
    /// Each token's bytes, as a [`Model`](omnitok_model::Model) takes them.
    pub tokens: Vec<Vec<u8>>,
    /// All 256 byte tokens, or none.
    pub byte_ids: Vec<u32>,
    ids: HashMap<&'a str, u32>,
    token_strings: &'a [Option<&'a str>],
}

impl<'a> TokenStrings<'a> {
    /// Indexes the token strings. If two tokens are spelled alike, text encodes to the later one.
    pub fn new(
        token_strings: &'a [Option<&'a str>],
        token_format: TokenFormat,
        has_byte_tokens: bool,
    ) -> Self {
        let numbered =
            || token_strings.iter().zip(0..).filter_map(|(text, id)| Some(((*text)?, id)));
        let mut ids = HashMap::with_capacity(token_strings.len());
        ids.extend(numbered());
        let byte_id = |byte: u8| ids.get(&*format!("<0x{byte:02X}>")).copied();
        // Gemma 2 has a token for the tab, and so no byte token for it. That slot is never read, so
        // any id can fill it.
        let is_spelled =
            |byte: u8| byte.is_ascii() && ids.contains_key(&*char::from(byte).to_string());
        let byte_ids =
            (0..=u8::MAX).map(|byte| byte_id(byte).or(byte_id(0xFF).filter(|_| is_spelled(byte))));
        let byte_ids: Vec<u32> =
            byte_ids.collect::<Option<_>>().filter(|_| has_byte_tokens).unwrap_or_default();

        let mut tokens = vec![Vec::new(); token_strings.len()];
        let has_repeats = ids.len() < numbered().count();
        for (text, id) in numbered().filter(|(text, id)| !has_repeats || ids[text] == *id) {
            tokens[id as usize] = match byte_token(text).filter(|_| !byte_ids.is_empty()) {
                Some(byte) => vec![byte],
                None => token_format.read(text).unwrap_or_default(),
            };
        }
        Self { tokens, byte_ids, ids, token_strings }
    }

    pub fn id(&self, token_format: &str) -> Option<u32> {
        self.ids.get(token_format).copied()
    }

    /// Returns the merges as ids, and whether all of them were kept. A merge is left out if one of
    /// its parts, or its result, does not stand for its own text.
    pub fn merges<'m>(
        &self,
        pairs: impl Iterator<Item = Option<(&'m str, &'m str)>>,
    ) -> Result<(Vec<(u32, u32)>, bool)> {
        let (mut merges, mut are_all, mut joined) = (Vec::new(), true, String::new());
        let mut made = 0;
        for (pair, number) in pairs.zip(1..) {
            let (left, right) =
                pair.ok_or_else(|| invalid(format!("merge {number} is not a pair of tokens")))?;
            let id = |text: &str| {
                self.id(text).ok_or_else(|| {
                    invalid(format!(
                        "merge {number} needs {text:?}, which is not in the vocabulary"
                    ))
                })
            };
            joined.clear();
            joined.extend([left, right]);
            // Merges mostly come in the order of the tokens that they make, which spares a lookup.
            let is_joined = |&id: &u32| {
                self.token_strings.get(id as usize) == Some(&Some(&joined))
                    && !self.tokens[id as usize].is_empty()
            };
            let expected = [made + 1, made].into_iter().find(is_joined);
            let ids = [id(left)?, id(right)?, expected.map_or_else(|| id(&joined), Ok)?];
            made = ids[2];
            let [a, b, both] = ids.map(|id| &self.tokens[id as usize]);
            if !a.is_empty() && !b.is_empty() && a.len() + b.len() == both.len() {
                merges.push((ids[0], ids[1]));
            } else {
                are_all = false;
            }
        }
        Ok((merges, are_all))
    }

    /// Returns an alphabet of characters. Others become byte tokens, or else `unknown_id`.
    pub fn char_alphabet(&self, unknown_id: Option<u32>) -> Alphabet {
        let byte_ids = self.byte_ids.clone().try_into().ok();
        Alphabet::Chars { unknown_id: unknown_id.filter(|_| byte_ids.is_none()), byte_ids }
    }

    /// Returns the spec that goes with [`char_alphabet`](Self::char_alphabet), for a model that
    /// does not split.
    pub fn char_spec(&self, unknown_id: Option<u32>, added: Vec<AddedToken>) -> Spec {
        Spec {
            normalizer: Normalizer::metaspace(false),
            byte_ids: self.byte_ids.clone(),
            unknown_id: unknown_id.filter(|_| self.byte_ids.is_empty()),
            token_format: TokenFormat::Metaspace,
            ..Spec::new(Split::words(&self.tokens), added)
        }
    }

    /// Adds to `added` the tokens that are neither there nor in the tables, so that they decode.
    pub fn keep_the_rest(&self, added: &mut Vec<AddedToken>) {
        let mut is_kept: Vec<bool> = self.tokens.iter().map(|token| !token.is_empty()).collect();
        for token in added.iter() {
            if let Some(is_kept) = is_kept.get_mut(token.id as usize) {
                *is_kept = true;
            }
        }
        let rest = self.token_strings.iter().zip(0..).filter(|&(_, id)| !is_kept[id as usize]);
        added.extend(rest.filter_map(|(text, id)| Some(AddedToken::unreachable((*text)?, id))));
    }
}
