//! Our engine for Claude, after the method that ctok reconstructed. Text is normalized, its words
//! and capitals are marked, and the result is tiled with the fewest tokens.
//!
//! Raw text is split into pieces that can be encoded separately, and each raw piece is looked up in
//! the cache. Only a new piece goes through the three steps. A text's first and last pieces always
//! do, because the message around the text changes their tokens.

mod markers;
mod normalize;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use omnitok_catalog::ClaudeRow;
use omnitok_model::Bpe;
use omnitok_split::claude::{self, Pieces};

use super::sink::check_pieces;
use super::{AddedTokens, Engine, Part, TokenSink, offsets};
use crate::error::{Result, interrupt};
use markers::{Before, CAPS, END, Marking, NAMES, SHIFT, START, unmark};
use normalize::normalize;

/// What follows the text in a message. It costs one token, which the text's own trailing line feeds
/// may share.
const FRAME_END: &str = "\n\n";

pub struct Claude {
    row: &'static ClaudeRow,
    tables: Arc<Bpe>,
    /// Claude has none.
    added: AddedTokens,
}

impl Claude {
    /// Opens a vocabulary's tables. Models that differ only in their frame can share the result.
    pub fn open(
        row: &'static ClaudeRow,
        tables: &'static [u8],
    ) -> Result<Bpe, omnitok_model::Error> {
        let marking = Marking { before: Before::Piece, ends_text: false, has_caps: row.has_caps };
        let mark = move |piece: &str, marked: &mut String| {
            marking.mark(&normalize(piece, row.folds_quotes), |c, _| marked.push(c));
        };
        Bpe::with_normalizer(tables, Box::new(mark))
    }

    pub fn new(row: &'static ClaudeRow, tables: Arc<Bpe>) -> Self {
        Self { row, tables, added: AddedTokens::new(Vec::new(), false) }
    }

    fn marking(&self, part: Part, ends_text: bool) -> Marking {
        let before = match (part.continued, self.row.frame_is_space) {
            (true, _) => Before::Piece,
            (false, true) => Before::Frame { has_space: part.text.starts_with(' ') },
            (false, false) => Before::Nothing,
        };
        Marking { before, ends_text, has_caps: self.row.has_caps }
    }

    /// Encodes without the splitter and the cache, so it is also the reference for them.
    fn run_whole(&self, part: Part, ends_text: bool, sink: &mut TokenSink) -> Result<()> {
        check_pieces(&[0, part.text.len()])?;
        let (mut marked, mut ids) = (String::with_capacity(part.text.len() + 8), Vec::new());
        let text = normalize(part.text, self.row.folds_quotes);
        self.marking(part, ends_text).mark(&text, |c, _| marked.push(c));
        let meets_frame = ends_text && marked.ends_with('\n');
        marked.extend(meets_frame.then_some(FRAME_END));
        self.tables.tile(marked.as_bytes(), &mut ids);
        interrupt::check()?;
        sink.extend(&ids[..ids.len() - usize::from(meets_frame)])
    }

    /// For each byte of the marked text, the bytes of `part` that it stands for.
    fn sources(&self, part: Part) -> Vec<Range<usize>> {
        let (mut text, mut origins) = (String::new(), Vec::new());
        normalize::for_each_char(part.text, self.row.folds_quotes, |c, source| {
            text.push(c);
            origins.resize(text.len(), source);
        });
        let mut sources = Vec::new();
        self.marking(part, true).mark(&text, |c, Range { start, end }| {
            // A marker that stands for no text gets the position of the character that it marks.
            let (first, last) = match c {
                END => (end - 1, end - 1),
                _ => (start, end.max(start + 1) - 1),
            };
            let source = match (origins.get(first), origins.get(last)) {
                (Some(first), Some(last)) => first.start..last.end,
                _ => 0..part.text.len(),
            };
            sources.resize(sources.len() + c.len_utf8(), source);
        });
        sources
    }
}

impl Engine for Claude {
    fn name(&self) -> &'static str {
        "omnitok"
    }

    fn run(&self, part: Part, sink: &mut TokenSink) -> Result<()> {
        let text = part.text;
        if text.is_empty() {
            return Ok(());
        }
        let is_boundary = |&at: &usize| claude::is_boundary(text, at);
        let Some(last) = (1..text.len()).rfind(is_boundary) else {
            return self.run_whole(part, true, sink);
        };
        let first = (1..last).find(is_boundary).unwrap_or(last);
        self.run_whole(Part { text: &text[..first], ..part }, false, sink)?;
        self.tables.with_encoder(|encoder| -> Result<()> {
            let mut pieces = Pieces::new(&text[first..last]);
            while let Some(bounds) = pieces.next_batch() {
                sink.add_pieces(encoder, &text[first..last], bounds)?;
            }
            Ok(())
        })??;
        self.run_whole(Part { text: &text[last..], continued: true, ..part }, true, sink)
    }

    fn offsets(&self, part: Part) -> Result<Vec<Range<usize>>> {
        let mut sink = TokenSink::Ids(Vec::new());
        self.run(part, &mut sink)?;
        let (sources, mut end) = (self.sources(part), 0);
        let locate = |id| {
            let start = end;
            end += self.tables.token(id).map_or(0, <[u8]>::len);
            // The last line feeds of a token may be the frame's.
            let source = |at: usize| &sources[at.min(sources.len() - 1)];
            source(start).start..source(end - 1).end
        };
        let mut ranges: Vec<_> = sink.into_ids().into_iter().map(locate).collect();
        offsets::to_chars(part.text, &mut ranges);
        Ok(ranges)
    }

    fn can_cut(&self, before: char, after: char) -> bool {
        claude::can_cut(before, after)
    }

    fn has_safe_cuts(&self) -> bool {
        true
    }

    fn copies_text(&self) -> bool {
        false
    }

    fn decode(&self, ids: &[u32], _skip_special_tokens: bool) -> Result<Result<Vec<u8>, u32>> {
        let mut marked = Vec::with_capacity(ids.len() * 5);
        let known_count = self.tables.decode(ids, |_| false, &mut marked);
        Ok(ids.get(known_count).map_or_else(|| Ok(unmark(&marked)), |&id| Err(id)))
    }

    /// A case marker changes letters up to the end of its word.
    fn decodes_with_next(&self, id: u32, decodes_with_last: bool) -> bool {
        self.tables.token(id).is_some_and(|token| {
            let marks_case = matches!(char::from(token[0]), SHIFT | CAPS);
            (decodes_with_last || marks_case) && !token.ends_with(&[END as u8])
        })
    }

    fn added(&self) -> &AddedTokens {
        &self.added
    }

    fn id_count(&self) -> usize {
        self.tables.id_count()
    }

    fn token(&self, id: u32) -> Option<String> {
        let token = self.tables.token(id)?;
        Some(match str::from_utf8(token) {
            Ok(text) => NAMES.iter().fold(text.into(), |text, &(c, name)| text.replace(c, name)),
            Err(_) => token.iter().map(|byte| format!("⟨0x{byte:02X}⟩")).collect(),
        })
    }

    fn id(&self, token: &str) -> Option<u32> {
        let byte = |escape: &str| u8::from_str_radix(escape.strip_prefix("⟨0x")?, 16).ok();
        let bytes = token.split_terminator('⟩').map(byte).collect::<Option<_>>();
        let bytes: Vec<u8> = bytes.unwrap_or_else(|| {
            let unname = |text: String, &(c, name): &(char, _)| text.replace(name, &c.to_string());
            NAMES.iter().fold(token.into(), unname).into_bytes()
        });
        self.tables.whole_piece(&bytes).filter(|&id| self.token(id).as_deref() == Some(token))
    }

    fn token_bytes(&self, id: u32) -> Option<Cow<'_, [u8]>> {
        Some(unmark(&[&[END as u8], self.tables.token(id)?].concat()).into())
    }

    /// Finds a token by its bytes. If several differ only in their markers, returns one of them.
    fn id_of_bytes(&self, bytes: &[u8]) -> Option<u32> {
        let mut spellings = vec![bytes.to_vec()];
        if let Some(word) = str::from_utf8(bytes).ok().and_then(|text| text.strip_prefix(' ')) {
            let small: String = word.chars().map(markers::small).collect();
            spellings.push(format!("{START}{word}").into());
            spellings.extend([SHIFT, CAPS].map(|case| format!("{case}{START}{small}").into()));
        }
        let ended =
            spellings.into_iter().flat_map(|open| [[&open[..], &[END as u8]].concat(), open]);
        let mut ids = ended.filter_map(|token| self.tables.whole_piece(&token));
        ids.find(|&id| self.token_bytes(id).as_deref() == Some(bytes))
    }
}
