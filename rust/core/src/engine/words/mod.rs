//! Our engine for the tokenizers of embedding models: BERT's WordPiece, and Unigram as XLM-R, T5
//! and Flan-T5 have it.
//!
//! Raw text is split at safe cuts, and each piece is looked up in the cache as it stands. Only a
//! new piece is normalized and divided into tokens.

mod compile;
mod normalize;
mod normalized_tokens;
mod offsets;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use omnitok_model::Bpe;
use omnitok_split::{Pattern, Pieces};
use once_cell::race::OnceBox;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::added::AddedTokens;
use super::offsets::to_chars;
use super::sink::check_pieces;
use super::{DigitRun, Engine, Part, Tables, TokenSink};
use crate::error::{Error, Result, interrupt};
use crate::spec::{AddedToken, Stage, TokenFormat, wordpiece_bytes};
pub use compile::compile;
use normalize::Normalizer;
use normalized_tokens::NormalizedTokens;

/// What [`Words`] needs to know of a model besides its tables.
#[derive(Serialize, Deserialize)]
pub struct WordsSpec {
    pub kind: Kind,
    pub added: Vec<AddedToken>,
    /// As the `tokenizer.json` has it.
    pub normalizer: Value,
    pub unknown_id: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Kind {
    /// Split at whitespace and punctuation. With `cleanup`, decoding closes up before `.` and
    /// the like.
    WordPiece { prefix: String, cleanup: bool },
    /// Split at whitespace, with U+2581 before each word. The tables have a space for it.
    Unigram {
        /// Whether a run of spaces is kept as one, and not dropped. It is then part of the next
        /// word, or else a token at the end of the text.
        keeps_spaces: bool,
    },
}

pub struct Words {
    kind: Kind,
    added: AddedTokens,
    pattern: Pattern,
    block: Tables,
    tables: Bpe,
    /// The same tables, but they never choose a control token. They are opened on first use.
    without_control: OnceBox<Bpe>,
    normalizer: Arc<Normalizer>,
    unknown_id: u32,
    /// The token for a space alone, in a model that keeps spaces.
    space_id: Option<u32>,
    normalized_tokens: NormalizedTokens,
}

impl Words {
    pub fn new(spec: WordsSpec, block: Tables) -> Result<Self> {
        let WordsSpec { kind, added, normalizer, unknown_id } = spec;
        let normalizer = Arc::new(Normalizer::new(&kind, &normalizer)?);
        let tables = open(&block, &normalizer).map_err(unusable)?;
        let pattern = match kind {
            Kind::WordPiece { .. } => Pattern::BlanksAndPunctuation,
            Kind::Unigram { .. } => Pattern::Blanks,
        };
        let keeps_spaces = matches!(kind, Kind::Unigram { keeps_spaces: true });
        Ok(Self {
            space_id: tables.whole_piece(b" ").filter(|_| keeps_spaces),
            normalized_tokens: NormalizedTokens::new(&added),
            kind,
            added: AddedTokens::new(added, false),
            pattern,
            block,
            tables,
            without_control: OnceBox::new(),
            normalizer,
            unknown_id,
        })
    }

    /// The tables that divide a part's words. A Unigram vocabulary holds its control tokens, such
    /// as `<s>`, with the best of all scores. WordPiece's are never one word; see [`compile`].
    fn tables_for(&self, part: Part) -> Result<&Bpe> {
        if part.parse_special || matches!(self.kind, Kind::WordPiece { .. }) {
            return Ok(&self.tables);
        }
        self.without_control.get_or_try_init(|| {
            let control = self.added.all().iter().filter(|token| token.is_control());
            let ids = control.map(|token| token.id).filter(|&id| self.tables.token(id).is_some());
            let tables = open(&self.block, &self.normalizer).map_err(unusable)?;
            tables.avoiding(&ids.collect::<Vec<_>>()).map(Box::new).map_err(unusable)
        })
    }

    /// Visits the stretches of a text in order: each added token with its id, and what lies between.
    #[inline]
    fn walk(
        &self,
        Part { text, parse_special, .. }: Part,
        mut visit: impl FnMut(Range<usize>, Option<u32>) -> Result<()>,
    ) -> Result<()> {
        self.added.split(text, Stage::Raw, parse_special, |bytes, id| match id {
            Some(_) => visit(bytes, id),
            None => self.normalized_tokens.split(
                &self.normalizer,
                text,
                bytes,
                parse_special,
                &mut visit,
            ),
        })
    }

    /// The token that ends a stretch of ordinary text besides those of its words, if any does.
    fn last_space(&self, text: &str) -> Option<u32> {
        self.space_id.filter(|_| self.normalizer.ends_with_space(text))
    }

    fn keeps_added_whole(&self, before: char, after: char) -> bool {
        self.added.can_cut(before, after)
            && self.normalized_tokens.can_cut(&self.normalizer, before, after)
    }

    /// Appends a token to decoded text, as the decoders of `tokenizers` do.
    fn append(&self, token: &[u8], is_first: bool, text: &mut Vec<u8>) {
        match &self.kind {
            Kind::Unigram { .. } if is_first => {
                text.extend(token.iter().filter(|&&byte| byte != b' '))
            }
            Kind::Unigram { .. } => text.extend_from_slice(token),
            Kind::WordPiece { .. } if is_first => text.extend_from_slice(token),
            Kind::WordPiece { prefix, cleanup } => {
                let closing = [".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"];
                let closes_up =
                    || *cleanup && closing.iter().any(|start| token.starts_with(start.as_bytes()));
                let continuing = token.strip_prefix(prefix.as_bytes());
                text.extend((continuing.is_none() && !closes_up()).then_some(b' '));
                text.extend_from_slice(continuing.unwrap_or(token));
            }
        }
    }

    /// A token as the tables have it.
    fn in_tables<'a>(&self, token: &'a str) -> Cow<'a, [u8]> {
        match self.kind {
            Kind::WordPiece { .. } => token.as_bytes().into(),
            Kind::Unigram { .. } => TokenFormat::Metaspace.decode(token).into(),
        }
    }
}

fn open(block: &Tables, normalizer: &Arc<Normalizer>) -> Result<Bpe, omnitok_model::Error> {
    let normalizer = normalizer.clone();
    let normalize = move |piece: &str, words: &mut String| normalizer.apply(piece, words);
    Bpe::with_normalizer(block.clone(), Box::new(normalize))
}

fn unusable(error: omnitok_model::Error) -> Error {
    Error::Format(error.to_string())
}

impl Engine for Words {
    fn name(&self) -> &'static str {
        "omnitok"
    }

    fn run(&self, part: Part, sink: &mut TokenSink) -> Result<()> {
        self.tables_for(part)?.with_encoder(|encoder| {
            self.walk(part, |bytes, id| {
                if let Some(id) = id {
                    return sink.push(id);
                }
                let text = &part.text[bytes];
                let mut pieces = Pieces::new(self.pattern, text);
                while let Some(bounds) = pieces.next_batch() {
                    sink.add_pieces(encoder, text, bounds)?;
                }
                sink.extend(self.last_space(text).as_slice())
            })
        })?
    }

    fn offsets(&self, part: Part) -> Result<Vec<Range<usize>>> {
        let mut ranges = Vec::with_capacity(part.text.len() / 3);
        let (mut ids, mut counts) = (Vec::new(), Vec::new());
        self.tables_for(part)?.with_encoder(|encoder| {
            self.walk(part, |bytes, id| {
                if id.is_some() {
                    ranges.push(bytes);
                    return Ok(());
                }
                let text = &part.text[bytes.clone()];
                let mut pieces = Pieces::new(self.pattern, text);
                while let Some(bounds) = pieces.next_batch() {
                    check_pieces(bounds)?;
                    encoder.encode_by_piece(text, bounds, &mut ids, &mut counts);
                    interrupt::check()?;
                    let mut rest = &ids[..];
                    for (piece, count) in bounds.windows(2).zip(counts.drain(..)) {
                        let own = rest.split_off(..count).expect("the counts add up");
                        self.locate(
                            &text[piece[0]..piece[1]],
                            bytes.start + piece[0],
                            own,
                            &mut ranges,
                        );
                    }
                    if self.space_id.is_some() {
                        let first = ranges.len() - ids.len();
                        self.cover_spaces(
                            &part.text[..bytes.end],
                            bytes.start,
                            &ids,
                            &mut ranges[first..],
                        );
                    }
                    ids.clear();
                }
                ranges.extend(self.last_space(text).map(|_| bytes.end - 1..bytes.end));
                Ok(())
            })
        })??;
        to_chars(part.text, &mut ranges);
        Ok(ranges)
    }

    fn vocabulary_allows_cut(&self, before: char, after: char) -> bool {
        self.normalizer.parts_words(before, after) && self.keeps_added_whole(before, after)
    }

    fn digit_run(&self) -> Option<DigitRun> {
        let is_one_unknown = self.tables.max_word_chars()? < 2 * DigitRun::KEPT;
        (is_one_unknown && self.added.ignore_digit_runs())
            .then_some(DigitRun { digit_count: 1, token_count: 0 })
    }

    fn can_cut(&self, before: char, after: char) -> bool {
        self.pattern.can_cut(before, after)
            && self.keeps_added_whole(before, after)
            && (self.space_id.is_none() || self.normalizer.ends_word(before))
    }

    fn has_safe_cuts(&self) -> bool {
        true
    }

    fn copies_text(&self) -> bool {
        false
    }

    fn decode(&self, ids: &[u32], skip_special_tokens: bool) -> Result<Result<Vec<u8>, u32>> {
        let (mut text, mut is_first) = (Vec::with_capacity(ids.len() * 5), true);
        for &id in ids {
            match (self.added.by_id(id), self.tables.token(id)) {
                (Some(added), _) if added.special && skip_special_tokens => continue,
                (Some(added), _) => self.append(&self.in_tables(&added.text), is_first, &mut text),
                (None, Some(token)) => self.append(token, is_first, &mut text),
                (None, None) => return Ok(Err(id)),
            }
            is_first = false;
        }
        Ok(Ok(text))
    }

    fn added(&self) -> &AddedTokens {
        &self.added
    }

    fn id_count(&self) -> usize {
        self.tables.id_count()
    }

    fn token(&self, id: u32) -> Option<String> {
        // WordPiece's tokens have no spaces, so this leaves them as they are.
        self.tables.token(id).map(|token| TokenFormat::Metaspace.write(token))
    }

    fn id(&self, token: &str) -> Option<u32> {
        self.tables.whole_piece(&self.in_tables(token)).filter(|_| !token.contains(' '))
    }

    fn token_bytes(&self, id: u32) -> Option<Cow<'_, [u8]>> {
        let token = self.tables.token(id)?;
        Some(match &self.kind {
            Kind::WordPiece { prefix, .. } => wordpiece_bytes(token, prefix),
            Kind::Unigram { .. } => token.into(),
        })
    }

    fn id_of_bytes(&self, bytes: &[u8]) -> Option<u32> {
        match (&self.kind, bytes) {
            (Kind::Unigram { .. }, token) | (_, [b' ', token @ ..]) => {
                self.tables.whole_piece(token)
            }
            (Kind::WordPiece { prefix, .. }, _) => {
                self.tables.whole_piece(&[prefix.as_bytes(), bytes].concat())
            }
        }
    }
}
