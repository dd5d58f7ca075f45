//! Our own engine. Added tokens are matched first; the text between them is normalized, matched
//! again and split into pieces; and each piece is merged into tokens.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use omnitok_model::{Bpe, Encoder};

use super::added::AddedTokens;
use super::normalize::Normalized;
use super::splitter::Splitter;
use super::{Engine, Part, TokenSink, offsets};
use crate::error::Result;
use crate::spec::{Normalizer, PrefixSpace, Spec, Stage, TokenFormat, Unigram, byte_token};

/// A [`Spec`] that is ready to run.
pub struct Pipeline {
    added: AddedTokens,
    normalizer: Normalizer,
    prefix_space: PrefixSpace,
    splitter: Splitter,
    bpe: Arc<Bpe>,
    unigram: Option<Unigram>,
    byte_ids: Vec<u32>,
    unknown_id: Option<u32>,
    token_format: TokenFormat,
    strips_space: bool,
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
        Ok(Self {
            added: AddedTokens::new(spec.added, restarts),
            normalizer: spec.normalizer,
            prefix_space: spec.prefix_space,
            splitter: Splitter::new(spec.split)?,
            bpe,
            unigram: spec.unigram,
            byte_ids: spec.byte_ids,
            unknown_id: spec.unknown_id,
            token_format: spec.token_format,
            strips_space: spec.strips_space,
        })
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
            segment = self.normalizer.apply(source, continued && raw.start == 0, &self.added);
            self.added.split(segment.text(), Stage::Normalized, parse_special, |bytes, id| {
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
        encoder: &mut Encoder,
        text: &str,
        sink: &mut TokenSink,
        mut then: impl FnMut(Range<usize>, &mut TokenSink),
    ) -> Result<()> {
        if let Some(unigram) = &self.unigram {
            self.encode_unigram(unigram, text, sink);
            then(0..text.len(), sink);
            return Ok(());
        }
        self.splitter.split(text, |bounds| {
            sink.add_pieces(encoder, text, bounds)?;
            then(bounds[0]..bounds[bounds.len() - 1], sink);
            Ok(())
        })
    }

    fn encode_unigram(&self, unigram: &Unigram, text: &str, sink: &mut TokenSink) {
        let mut follows_unknown = false;
        unigram.spell(&self.bpe, text, self.splitter.keeps_words_apart(), |token, id| {
            match (id, self.unknown_id) {
                (Some(id), _) => sink.push(id),
                (None, Some(_)) if follows_unknown => {}
                (None, Some(unknown_id)) => sink.push(unknown_id),
                (None, None) => {
                    let ids = token.bytes().filter_map(|byte| self.byte_ids.get(usize::from(byte)));
                    ids.for_each(|&id| sink.push(id));
                }
            }
            follows_unknown = id.is_none();
        });
    }
}

impl Engine for Pipeline {
    fn name(&self) -> &'static str {
        "omnitok"
    }

    fn run(&self, part: Part, sink: &mut TokenSink) -> Result<()> {
        self.bpe.with_encoder(|encoder| {
            self.walk(part, |stretch, _| match stretch {
                Stretch::Added(id) => {
                    sink.push(id);
                    Ok(())
                }
                Stretch::Ordinary(text) => self.encode(encoder, text, sink, |_, _| {}),
            })
        })
    }

    fn offsets(&self, part: Part) -> Result<Vec<Range<usize>>> {
        let mut ranges = Vec::new();
        self.bpe.with_encoder(|encoder| {
            self.walk(part, |stretch, origin| {
                let Stretch::Ordinary(text) = stretch else {
                    ranges.push(origin.of(0..origin.bytes.len()));
                    return Ok(());
                };
                self.encode(encoder, text, &mut TokenSink::Ids(Vec::new()), |span, sink| {
                    let ids = std::mem::replace(sink, TokenSink::Ids(Vec::new())).into_ids();
                    let text = &text[..span.end];
                    let found = offsets::locate(&self.bpe, self.unknown_id, text, span.start, &ids);
                    ranges.extend(found.map(|bytes| origin.of(bytes)));
                })
            })
        })?;
        offsets::to_chars(part.text, &mut ranges);
        Ok(ranges)
    }

    fn can_cut(&self, before: char, after: char) -> bool {
        let normalized = self.normalizer.stable(before).zip(self.normalizer.stable(after));
        normalized.is_some_and(|(a, b)| self.splitter.can_cut(a, b) && self.added.can_cut(a, b))
            && self.added.can_cut(before, after)
            && self.unigram.is_none()
    }

    fn has_safe_cuts(&self) -> bool {
        self.splitter.has_safe_cuts() && self.normalizer.is_local() && self.unigram.is_none()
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
            if !(added.special && skip_special_tokens) {
                bytes.extend(self.token_format.decode(&added.text));
            }
            rest = later;
        }
        if self.strips_space && bytes.first() == Some(&b' ') {
            bytes.remove(0);
        }
        Ok(Ok(bytes))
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

    fn id_of_bytes(&self, bytes: &[u8]) -> Option<u32> {
        // The tables index only the tokens that text can reach. From the top, so that a byte
        // token, which SentencePiece numbers low, comes last.
        let search = || (0..self.id_count() as u32).rfind(|&id| self.bpe.token(id) == Some(bytes));
        self.bpe.whole_piece(bytes).or_else(search)
    }
}
