//! A file as an editor holds it, addressed as the Language Server Protocol does.
//!
//! The editor's text may have a BOM and CRLF, and the text that is counted has neither. A line and
//! a column mean the same in both, so only the counted text is kept, with a note of the BOM and of
//! each CRLF.

use std::ops::Range;

use super::positions::Unit;
use super::{Document, Section};
use crate::error::{Error, Result};

const BOM: &str = "\u{FEFF}";

/// A line and a column, both from 0. LF, CRLF and CR each end a line.
pub type Position = (usize, usize);

/// A file that is open in an editor. It is counted as the editor shows it: without a BOM, and with
/// LF in place of CRLF.
///
/// ```
/// use omnitok::{Buffer, Document, LoadOptions, Options, Unit};
///
/// let tokenizer = omnitok::from_pretrained("gpt-4o", &LoadOptions::default())?;
/// let mut buffer = Buffer::new(&Document::new(tokenizer, Options::default()), Unit::Utf16);
/// buffer.replace((0, 0)..(0, 0), "😀\r\nHello")?;
/// buffer.replace((0, 2)..(0, 2), "!")?;
/// assert_eq!(buffer.document().text(), "😀!\nHello");
/// # Ok::<(), omnitok::Error>(())
/// ```
pub struct Buffer {
    document: Document,
    /// What a column counts.
    unit: Unit,
    has_bom: bool,
    /// For each LF of the document, whether the editor has CRLF there.
    is_crlf: Vec<bool>,
}

impl Buffer {
    /// Makes an empty buffer with the model and the options of `like`.
    pub fn new(like: &Document, unit: Unit) -> Self {
        let document = Document::new(like.tokenizer.clone(), like.options);
        Self { document, unit, has_bom: false, is_crlf: Vec::new() }
    }

    /// Returns the text that is counted.
    pub fn document(&self) -> &Document {
        &self.document
    }

    /// Returns the text as the editor has it.
    pub fn text(&self) -> String {
        let mut text = String::from(if self.has_bom { BOM } else { "" });
        text.push_str(&self.editor_text(0..self.document.num_bytes()));
        text
    }

    /// Replaces a range with `text`. After an error, the buffer is unchanged.
    pub fn replace(&mut self, range: Range<Position>, text: &str) -> Result<()> {
        let document = &self.document;
        let line_count = document.units_before(Unit::LineEnd, document.num_bytes()) + 1;
        if range.start > range.end || range.start.0 > line_count {
            let (first, last) = (range.start.0 + 1, range.end.0 + 1);
            return Err(Error::Argument(format!("lines {first} to {last} of {line_count}")));
        }
        // The edit may join a CR to an LF, or move a BOM to the start. So it is widened to include
        // any such neighbour.
        let edited = self.offset(range.start)..self.offset(range.end);
        let follows_cr = document.bytes(edited.start.saturating_sub(1)..edited.start) == b"\r";
        let next = document.bytes(edited.end..document.num_bytes().min(edited.end + BOM.len()));
        let taken = ["\n", BOM].into_iter().find(|it| next.starts_with(it.as_bytes()));
        let bytes = edited.start - usize::from(follows_cr)..edited.end + taken.map_or(0, str::len);
        let bom_if = |is_there: bool| if self.has_bom && is_there { BOM } else { "" };
        let joined = [
            bom_if(bytes.start == 0 && !self.is_before_bom(range.start)),
            &self.editor_text(bytes.start..edited.start),
            text,
            bom_if(self.is_before_bom(range.end)),
            &self.editor_text(edited.end..bytes.end),
        ]
        .concat();

        let without_bom = joined.strip_prefix(BOM).filter(|_| bytes.start == 0);
        let text = without_bom.unwrap_or(&joined);
        let line_feeds = document.byte_to_line(bytes.start)..document.byte_to_line(bytes.end);
        self.document.replace(bytes.clone(), text.replace("\r\n", "\n").as_str().into())?;
        let is_crlf = text.match_indices('\n').map(|(at, _)| text[..at].ends_with('\r'));
        self.is_crlf.splice(line_feeds, is_crlf);
        if bytes.start == 0 {
            self.has_bom = without_bom.is_some();
        }
        Ok(())
    }

    /// Returns the Markdown sections whose headings start on these lines.
    pub fn sections(&mut self, lines: Range<usize>) -> Result<Vec<Section>> {
        self.document.sections(self.line_start(lines.start)..self.line_start(lines.end))
    }

    /// Returns a position's byte offset in the document. A position past the end of its line, or
    /// of the text, stands for that end. One inside a character stands for that character's start.
    pub fn offset(&self, (line, column): Position) -> usize {
        let before = self.document.units_before(self.unit, self.line_start(line));
        let index = before.saturating_add(column.saturating_sub(self.bom_width(line)));
        let offset = self.document.offset_of(self.unit, index);
        offset.min(self.document.offset_of(Unit::LineEnd, line))
    }

    /// Returns the position of a byte offset in the document.
    pub fn position(&self, byte_offset: usize) -> Position {
        let line = self.document.units_before(Unit::LineEnd, byte_offset);
        let before = |offset| self.document.units_before(self.unit, offset);
        (line, before(byte_offset) - before(self.line_start(line)) + self.bom_width(line))
    }

    /// Returns the position at the end of the line that a byte offset lies on.
    pub fn line_end(&self, byte_offset: usize) -> Position {
        let line = self.document.units_before(Unit::LineEnd, byte_offset);
        self.position(self.document.offset_of(Unit::LineEnd, line))
    }

    fn line_start(&self, line: usize) -> usize {
        let Some(above) = line.checked_sub(1) else { return 0 };
        self.document.num_bytes().min(self.document.offset_of(Unit::LineEnd, above) + 1)
    }

    /// Returns how many columns of a line the BOM takes.
    fn bom_width(&self, line: usize) -> usize {
        if self.has_bom && line == 0 { self.unit.count(BOM.as_bytes()) } else { 0 }
    }

    fn is_before_bom(&self, (line, column): Position) -> bool {
        column < self.bom_width(line)
    }

    /// Returns a range of the document with the editor's line endings.
    fn editor_text(&self, range: Range<usize>) -> String {
        let mut is_crlf = self.is_crlf[self.document.byte_to_line(range.start)..].iter();
        let mut text = String::with_capacity(range.len());
        for c in self.document.slice(range).chars() {
            if c == '\n' && is_crlf.next() == Some(&true) {
                text.push('\r');
            }
            text.push(c);
        }
        text
    }
}
