//! Our own engine. Added tokens are matched first; the text between them is normalized, matched
//! again and split into pieces; and each piece is merged into tokens.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bstr::ByteSlice;
use omnitok_model::{Bpe, Encoder};
use omnitok_split::{Pattern, Pieces};
use once_cell::race::OnceBox;

use super::added::{AddedTokens, Bits};
use super::normalize::{Normalized, PlainBytes};
use super::regex::WorkLimit;
use super::splitter::Splitter;
use super::{DigitRun, Engine, Part, TokenSink, offsets};
use crate::error::Result;
use crate::spec::{
    AddedToken, METASPACE, Normalizer, PrefixSpace, Spec, Stage, TokenFormat, WORD_END, byte_token,
};

/// The pieces of a text that is no longer than this all come in one batch.
const SHORT_BYTES: usize = 1024;

/// A [`Spec`] that is ready to run.
pub struct Pipeline {
    added: AddedTokens,
    /// The normalized ones as they are matched, if they take the dummy prefix.
    prefixed: Option<AddedTokens>,
    normalizer: Normalizer,
    plain_bytes: PlainBytes,
    prefix_space: PrefixSpace,
    splitter: Splitter,
    bpe: Arc<Bpe>,
    /// The tables for text whose special tokens are not parsed, if `bpe` could make one of them.
    without_control: Option<Bpe>,
    /// SentencePiece's Unigram sums scores from the start of the text, so no cut is safe in it.
    is_unigram: bool,
    byte_ids: Vec<u32>,
    unknown_id: Option<u32>,
    token_format: TokenFormat,
    strips_space: bool,
    /// The [`pair_hash`] of each two characters that some token has side by side.
    char_pairs: OnceBox<Bits>,
    digit_run: OnceBox<Option<DigitRun>>,
}

/// What text consists of before it is split.
enum Stretch<'a> {
    Added(u32),
    Ordinary(&'a str),
}

/// Where a [`Stretch`] came from.
struct Origin<'a> {
    /// The text between two raw added tokens, and where it starts in the part.
    segment: &'a Normalized<'a>,
    segment_start: usize,
    /// The stretch within that text, once normalized.
    bytes: Range<usize>,
    padded: bool,
}

impl Origin<'_> {
    /// Whether [`of`](Self::of) changes no range.
    fn is_identity(&self) -> bool {
        self.segment_start + self.bytes.start == 0 && !self.padded && self.segment.is_unchanged()
    }

    /// The bytes of the part that became these bytes of the stretch.
    fn of(&self, bytes: Range<usize>) -> Range<usize> {
        let source = |at: usize| {
            self.segment.source_of(self.bytes.start + at.saturating_sub(self.padded.into()))
        };
        let (first, last) = (source(bytes.start), source(bytes.end.saturating_sub(1)));
        self.segment_start + first.start..self.segment_start + last.end
    }
}

impl Pipeline {
    pub fn new(spec: Spec, bpe: Arc<Bpe>) -> Result<Self> {
        let restarts = spec.prefix_space != PrefixSpace::Never
            || matches!(spec.normalizer, Normalizer::SentencePiece { dummy_prefix: true, .. });
        let normalized = spec.added.iter().filter(|token| token.stage == Stage::Normalized);
        let prefixed = normalized
            .map(|token| AddedToken { text: format!(" {}", token.text), ..token.clone() });
        let prefixed = spec.prefixes_added.then(|| AddedTokens::new(prefixed.collect(), false));
        let added = AddedTokens::new(spec.added, restarts);
        Ok(Self {
            plain_bytes: spec.normalizer.plain_bytes(&added),
            prefixed,
            added,
            normalizer: spec.normalizer,
            prefix_space: spec.prefix_space,
            splitter: Splitter::new(spec.split)?,
            bpe,
            without_control: None,
            is_unigram: spec.unigram.is_some(),
            byte_ids: spec.byte_ids,
            unknown_id: spec.unknown_id,
            token_format: spec.token_format,
            strips_space: spec.strips_space,
            char_pairs: OnceBox::new(),
            digit_run: OnceBox::new(),
        })
    }

    /// The control tokens that merging can make of ordinary text, as with Code Llama's `▁<PRE>`.
    /// Few models have any. With `whole_pieces`, a token needs no merges but must be one piece.
    pub fn reachable_control_ids(&self, whole_pieces: bool) -> Vec<u32> {
        let comes_out = |id, bytes: &[u8]| {
            let mut sink = TokenSink::Ids(Vec::new());
            let part = Part { text: &bytes.to_str_lossy(), continued: true, parse_special: false };
            self.run(part, &mut sink).is_ok() && matches!(sink, TokenSink::Ids(ids) if ids == [id])
        };
        let is_reachable = |&id: &u32| {
            self.bpe.token(id).is_some_and(|bytes| {
                self.bpe.whole_piece(bytes) == Some(id) && (!whole_pieces || comes_out(id, bytes))
            })
        };
        let control = self.added.all().iter().filter(|token| token.is_control());
        control.map(|token| token.id).filter(is_reachable).collect()
    }

    /// Uses `bpe` for text whose special tokens are not parsed.
    pub fn without_control(self, bpe: Bpe) -> Self {
        Self { without_control: Some(bpe), ..self }
    }

    /// The tables that encode `part` first. A model that has pieces uses `without_control` only
    /// for the pieces that need it; see [`add_ordinary`](Self::add_ordinary).
    #[inline]
    fn tables_for(&self, part: Part) -> &Bpe {
        let has_pieces = !self.is_unigram && !matches!(self.splitter, Splitter::Clip(_));
        self.tables_without_control(part).filter(|_| !has_pieces).unwrap_or(&self.bpe)
    }

    #[inline]
    fn tables_without_control(&self, part: Part) -> Option<&Bpe> {
        self.without_control.as_ref().filter(|_| !part.parse_special)
    }

    /// Adds the pieces' tokens, and merges again by `without_control` each piece that became a
    /// control token. Other pieces keep their ids, even if they passed through such a token.
    fn add_ordinary(
        &self,
        (encoder, without_control): (&mut Encoder, &Bpe),
        text: &str,
        bounds: &[usize],
        sink: &mut TokenSink,
    ) -> Result<()> {
        let mut found = TokenSink::Ids(Vec::new());
        found.add_pieces(encoder, text, bounds)?;
        let ids = found.into_ids();
        if !ids.iter().any(|&id| self.added.by_id(id).is_some_and(AddedToken::is_control)) {
            sink.extend(&ids)
        } else if bounds.len() == 2 {
            without_control.with_encoder(|encoder| sink.add_pieces(encoder, text, bounds))?
        } else {
            let add = |piece| self.add_ordinary((encoder, without_control), text, piece, sink);
            bounds.windows(2).try_for_each(add)
        }
    }

    /// Returns the split pattern if `part` is short and needs only splitting and merging. Such a
    /// text skips [`walk`](Self::walk), which would be a sixth of the time of its call.
    #[inline]
    fn pattern_if_plain(&self, Part { text, parse_special, .. }: Part) -> Option<Pattern> {
        let Splitter::Scanner(pattern) = self.splitter else { return None };
        let is_plain = text.len() <= SHORT_BYTES
            && self.prefix_space == PrefixSpace::Never
            && !self.is_unigram
            && self.normalizer.surely_keeps(text)
            && self.prefixed.is_none()
            && self.without_control.is_none()
            && !self.added.may_occur_in(text, parse_special);
        is_plain.then_some(pattern)
    }

    /// Visits the stretches of `part` in order.
    #[inline]
    fn walk(&self, part: Part, mut visit: impl FnMut(Stretch, Origin) -> Result<()>) -> Result<()> {
        let Part { text, continued, parse_special } = part;
        self.added.split(text, Stage::Raw, parse_special, |raw, id| {
            let origin =
                |segment, bytes| Origin { segment, segment_start: raw.start, bytes, padded: false };
            let source = &text[raw.clone()];
            let segment;
            if let Some(id) = id {
                segment = Normalized::unchanged(source);
                return visit(Stretch::Added(id), origin(&segment, 0..source.len()));
            }
            let continues = continued && raw.start == 0;
            segment = self.normalizer.apply(source, continues, &self.added, &self.plain_bytes);
            let normalized = self.prefixed.as_ref().unwrap_or(&self.added);
            normalized.split(segment.text(), Stage::Normalized, parse_special, |bytes, id| {
                let (text, is_first) =
                    (&segment.text()[bytes.clone()], raw.start + bytes.start == 0);
                let origin = origin(&segment, bytes);
                let pads = match self.prefix_space {
                    PrefixSpace::Never => false,
                    PrefixSpace::First => is_first && !continued,
                    PrefixSpace::Always => !(is_first && continued),
                };
                match id {
                    Some(id) => visit(Stretch::Added(id), origin),
                    None if pads && !text.starts_with(' ') => visit(
                        Stretch::Ordinary(&[" ", text].concat()),
                        Origin { padded: true, ..origin },
                    ),
                    None => visit(Stretch::Ordinary(text), origin),
                }
            })
        })
    }

    /// Adds the tokens of ordinary text to `sink`, a batch at a time. After each batch, `then`
    /// learns which bytes it spelled.
    #[inline]
    fn encode(
        &self,
        (encoder, without_control): (&mut Encoder, Option<&Bpe>),
        text: &str,
        limit: &mut Option<WorkLimit>,
        sink: &mut TokenSink,
        mut then: impl FnMut(Range<usize>, &mut TokenSink),
    ) -> Result<()> {
        if self.is_unigram {
            sink.add_whole(encoder, text)?;
            then(0..text.len(), sink);
            return Ok(());
        }
        if let Splitter::Clip(words) = &self.splitter {
            words.encode(encoder, text, sink)?;
            then(0..text.len(), sink);
            return Ok(());
        }
        self.splitter.split(text, limit, |bounds| {
            match without_control {
                None => sink.add_pieces(encoder, text, bounds)?,
                Some(tables) => self.add_ordinary((encoder, tables), text, bounds, sink)?,
            }
            then(bounds[0]..bounds[bounds.len() - 1], sink);
            Ok(())
        })
    }
}

impl Engine for Pipeline {
    fn name(&self) -> &'static str {
        "omnitok"
    }

    fn run(&self, part: Part, sink: &mut TokenSink) -> Result<()> {
        if let Some(pattern) = self.pattern_if_plain(part) {
            let mut pieces = Pieces::new(pattern, part.text);
            let Some(bounds) = pieces.next_batch() else { return Ok(()) };
            let add = |encoder: &mut Encoder| sink.add_few_pieces(encoder, part.text, bounds);
            return self.bpe.with_encoder(add);
        }
        let (without_control, mut limit) = (self.tables_without_control(part), None);
        self.tables_for(part).with_encoder(|encoder| {
            self.walk(part, |stretch, _| match stretch {
                Stretch::Added(id) => sink.push(id),
                Stretch::Ordinary(text) => {
                    self.encode((encoder, without_control), text, &mut limit, sink, |_, _| {})
                }
            })
        })?
    }

    fn offsets(&self, part: Part) -> Result<Vec<Range<usize>>> {
        let (mut ranges, mut limit) = (Vec::with_capacity(part.text.len() / 3), None);
        let mut sink = TokenSink::Ids(Vec::new());
        let without_control = self.tables_without_control(part);
        self.tables_for(part).with_encoder(|encoder| {
            self.walk(part, |stretch, origin| {
                let Stretch::Ordinary(text) = stretch else {
                    ranges.push(origin.of(0..origin.bytes.len()));
                    return Ok(());
                };
                let first = ranges.len();
                self.encode(
                    (encoder, without_control),
                    text,
                    &mut limit,
                    &mut sink,
                    |span, sink| {
                        let TokenSink::Ids(ids) = sink else { unreachable!("it was made for ids") };
                        if let Splitter::Clip(words) = &self.splitter {
                            words.locate(&self.bpe, text, ids, &mut ranges);
                        } else if self.unknown_id.is_some_and(|unknown| ids.contains(&unknown))
                            || !offsets::by_lengths(&self.bpe, ids, span.clone(), &mut ranges)
                        {
                            let text = &text[..span.end];
                            ranges.extend(offsets::locate(
                                &self.bpe,
                                self.unknown_id,
                                text,
                                span.start,
                                ids,
                            ));
                        }
                        ids.clear();
                    },
                )?;
                if !origin.is_identity() {
                    ranges[first..].iter_mut().for_each(|bytes| *bytes = origin.of(bytes.clone()));
                }
                Ok(())
            })
        })??;
        offsets::to_chars(part.text, &mut ranges);
        Ok(ranges)
    }

    fn can_cut(&self, before: char, after: char) -> bool {
        let normalized = self.normalizer.stable(before).zip(self.normalizer.stable(after));
        normalized.is_some_and(|(a, b)| self.splitter.can_cut(a, b) && self.added.can_cut(a, b))
            && self.added.can_cut(before, after)
            && !self.is_unigram
    }

    fn vocabulary_allows_cut(&self, before: char, after: char) -> bool {
        let merges_chars = self.splitter.is_only_for_speed()
            && self.token_format == TokenFormat::Metaspace
            && !matches!(self.normalizer, Normalizer::Nfc)
            && self.has_safe_cuts();
        // Unknown characters are joined to their neighbours, or dropped.
        let is_known = |c: char| {
            !self.byte_ids.is_empty()
                || self.bpe.whole_piece(c.encode_utf8(&mut [0; 4]).as_bytes()).is_some()
        };
        let find_pairs = || {
            let mut pairs = Bits::default();
            for token in (0..self.id_count() as u32).filter_map(|id| self.bpe.token(id)) {
                pairs.extend(token.chars().zip(token.chars().skip(1)).map(pair_hash));
            }
            Box::new(pairs)
        };
        merges_chars
            && [before, after].iter().all(|&c| c != ' ' && c != METASPACE && is_known(c))
            && self.added.can_cut(before, after)
            && !self.char_pairs.get_or_init(find_pairs).contains(pair_hash((before, after)))
    }

    fn digit_run(&self) -> Option<DigitRun> {
        let find = || {
            let joins_digits = |id| {
                let token = self.bpe.token(id).unwrap_or_default();
                !self.added.has_id(id)
                    && token.windows(2).any(|both| both.iter().all(u8::is_ascii_digit))
            };
            let keeps_digits_apart = || {
                self.splitter.is_only_for_speed() && !(0..self.id_count() as u32).any(joins_digits)
            };
            let digit_count = match self.splitter.groups_three_digits() {
                true => 3,
                false => keeps_digits_apart().then_some(1)?,
            };
            let is_token = |number| {
                self.bpe.whole_piece(format!("{number:0digit_count$}").as_bytes()).is_some()
            };
            let holds = self.has_safe_cuts()
                && self.added.ignore_digit_runs()
                && (0..10_u32.pow(digit_count as u32)).all(is_token);
            holds.then_some(DigitRun { digit_count, token_count: 1 })
        };
        *self.digit_run.get_or_init(|| find().into())
    }

    fn memory_per_byte(&self) -> usize {
        if self.is_unigram { 32 } else { 4 }
    }

    fn has_safe_cuts(&self) -> bool {
        self.splitter.has_safe_cuts() && self.normalizer.is_local() && !self.is_unigram
    }

    fn copies_text(&self) -> bool {
        !matches!(self.normalizer, Normalizer::None) || self.prefix_space != PrefixSpace::Never
    }

    fn decode(&self, ids: &[u32], skip_special_tokens: bool) -> Result<Result<Vec<u8>, u32>> {
        let mut bytes = Vec::with_capacity(ids.len() * 5);
        let mut rest = ids;
        while let [id, later @ ..] =
            &rest[self.bpe.decode(rest, |id| self.added.has_id(id), &mut bytes)..]
        {
            let Some(added) = self.added.by_id(*id) else { return Ok(Err(*id)) };
            // `tokenizers` decodes a token as it matches it, and then misses that it is special.
            if let Some(prefixed) = self.prefixed.as_ref().and_then(|tokens| tokens.by_id(*id)) {
                bytes.extend(prefixed.text.bytes());
            } else if !(added.special && skip_special_tokens) {
                bytes.extend(self.token_format.decode(&added.text));
            }
            rest = later;
        }
        if self.token_format == TokenFormat::EndOfWord {
            // As in `tokenizers`, whose decoder knows nothing of it.
            bytes = bytes.replace(" ", WORD_END);
        }
        if self.strips_space {
            let most = if self.normalizer.collapses_spaces() { bytes.len() } else { 1 };
            bytes.drain(..bytes.iter().take(most).take_while(|&&byte| byte == b' ').count());
        }
        Ok(Ok(bytes))
    }

    /// Spaces at the start are dropped, so what a token adds cannot be told after one alone.
    fn decodes_with_next(&self, id: u32, _decodes_with_last: bool) -> bool {
        self.normalizer.collapses_spaces() && self.bpe.token(id) == Some(b" ")
    }

    fn added(&self) -> &AddedTokens {
        &self.added
    }

    fn id_count(&self) -> usize {
        self.bpe.id_count()
    }

    fn token(&self, id: u32) -> Option<String> {
        Some(match self.bpe.token(id)? {
            &[byte] if self.byte_ids.get(usize::from(byte)) == Some(&id) => {
                format!("<0x{byte:02X}>")
            }
            bytes => self.token_format.write(bytes),
        })
    }

    fn id(&self, token: &str) -> Option<u32> {
        let id = match byte_token(token).and_then(|byte| self.byte_ids.get(usize::from(byte))) {
            Some(&id) => id,
            None => self.id_of_bytes(&self.token_format.read(token)?)?,
        };
        (self.token(id)? == token).then_some(id)
    }

    fn token_bytes(&self, id: u32) -> Option<Cow<'_, [u8]>> {
        self.bpe.token(id).map(Cow::Borrowed)
    }

    fn spell_ordinary(&self, ids: &[u32], text: &mut Vec<u8>, ends: &mut Vec<usize>) -> usize {
        let mut end = text.len();
        let count = self.bpe.decode(ids, |id| self.added.has_id(id), text);
        ends.extend(ids[..count].iter().map(|&id| {
            end += self.bpe.token_len(id);
            end
        }));
        count
    }

    fn id_of_bytes(&self, bytes: &[u8]) -> Option<u32> {
        // The tables index only the tokens that text can reach. From the top, so that a byte
        // token, which SentencePiece numbers low, comes last.
        let search = || (0..self.id_count() as u32).rfind(|&id| self.bpe.token(id) == Some(bytes));
        self.bpe.whole_piece(bytes).or_else(search)
    }
}

/// Pairs that collide only lose a cut.
fn pair_hash((first, second): (char, char)) -> usize {
    ((u64::from(first) << 21 | u64::from(second)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 42)
        as usize
}
