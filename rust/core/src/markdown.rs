//! Reads the structure of Markdown, for chunks and for a document's sections.
//!
//! This is the one place that decides which headings start a section.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::error::{Result, memory};

/// The parser holds a node of 48 bytes for each line and each mark, in a vector that doubles.
const MEMORY_PER_BYTE: usize = 16;

/// Front matter must end within this many bytes. So an edit further on cannot open or close it.
pub const MAX_FRONT_MATTER_BYTES: usize = if cfg!(any(test, fuzzing)) { 64 } else { 64 << 10 };

/// One of the parser's events, with its place in the text.
pub struct Step<'a> {
    pub event: Event<'a>,
    pub bytes: Range<usize>,
    /// How many elements, such as quotes and lists, are open around it.
    depth: usize,
}

impl Step<'_> {
    /// Returns the level, from 1 to 6, of the section that starts here. A heading inside a quote
    /// or a list starts none, because the text after that quote or list is not under it.
    pub fn section_level(&self) -> Option<u8> {
        match self.event {
            Event::Start(Tag::Heading { level, .. }) if self.depth == 0 => Some(level as u8),
            _ => None,
        }
    }
}

/// Returns where the Markdown of a file starts, which is after a BOM and YAML front matter.
pub fn body_start(text: &str) -> usize {
    let bom_len = if text.starts_with('\u{FEFF}') { 3 } else { 0 };
    let mut lines = text[bom_len..].split_inclusive('\n').scan(bom_len, |end, line| {
        *end += line.len();
        (*end <= MAX_FRONT_MATTER_BYTES).then_some((line.trim_end(), *end))
    });
    // A rule with a blank line under it is only a rule.
    let is_opened = matches!(lines.next(), Some(("---", _)));
    let mut lines = lines.peekable();
    if !is_opened || matches!(lines.peek(), Some(("", _))) {
        return bom_len;
    }
    lines.find(|(line, _)| matches!(*line, "---" | "...")).map_or(bom_len, |(_, end)| end)
}

/// Parses `text` from the byte `start`, at which no block may be open.
pub fn parse(text: &str, start: usize) -> Result<impl Iterator<Item = Step<'_>>> {
    memory::ensure(text.len().saturating_mul(MEMORY_PER_BYTE), "the structure of the text")?;
    let events = Parser::new_ext(&text[start..], Options::ENABLE_TABLES).into_offset_iter();
    let mut open_count = 0;
    Ok(events.map(move |(event, bytes)| {
        open_count -= usize::from(matches!(event, Event::End(_)));
        let depth = open_count;
        open_count += usize::from(matches!(event, Event::Start(_)));
        Step { event, bytes: start + bytes.start..start + bytes.end, depth }
    }))
}
