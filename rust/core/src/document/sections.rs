//! The sections of a Markdown document, kept up to date through edits.
//!
//! No block is open at the end of a section's heading, so parsing can start there afresh. After an
//! edit, only the text between the nearest headings that are untouched is parsed again.

use std::ops::Range;

use super::Document;
use crate::error::{Result, interrupt};
use crate::markdown::{self, MAX_FRONT_MATTER_BYTES};

/// A heading and the text under it, up to the next heading of the same or a higher level.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section {
    /// The section's byte range, from the start of its heading's line.
    pub bytes: Range<usize>,
    /// The level of its heading, from 1 to 6.
    pub level: u8,
    /// How many tokens it has as a text of its own.
    pub num_tokens: usize,
}

struct Heading {
    /// Its whole lines.
    bytes: Range<usize>,
    level: u8,
    /// The count of its section, once that has been asked for.
    num_tokens: Option<usize>,
}

/// The headings as they were last parsed, and what has changed since then.
#[derive(Default)]
pub struct Headings {
    list: Vec<Heading>,
    /// The length of the text that was parsed.
    byte_count: usize,
    /// After an edit, how many bytes at the start and at the end of the text are still untouched.
    untouched: Option<(usize, usize)>,
}

impl Headings {
    /// Notes that `range` is replaced, in a text of `byte_count` bytes.
    pub fn note_edit(&mut self, range: &Range<usize>, byte_count: usize) {
        let (head, tail) = self.untouched.unwrap_or((usize::MAX, usize::MAX));
        self.untouched = Some((head.min(range.start), tail.min(byte_count - range.end)));
    }
}

impl Document {
    /// Reads the text as Markdown, and returns the sections that start within `range`.
    pub fn sections(&mut self, range: Range<usize>) -> Result<Vec<Section>> {
        self.update_headings()?;
        let before = |at| self.headings.list.partition_point(|heading| heading.bytes.start < at);
        (before(range.start)..before(range.end)).map(|index| self.section(index)).collect()
    }

    fn section(&mut self, index: usize) -> Result<Section> {
        let (heading, later) = (&self.headings.list[index], &self.headings.list[index + 1..]);
        let level = heading.level;
        let next = later.iter().find(|next| next.level <= level);
        let bytes = heading.bytes.start..next.map_or(self.num_bytes(), |next| next.bytes.start);
        let num_tokens = heading.num_tokens.map_or_else(|| self.count(bytes.clone()), Ok)?;
        self.headings.list[index].num_tokens = Some(num_tokens);
        Ok(Section { bytes, level, num_tokens })
    }

    fn update_headings(&mut self) -> Result<()> {
        let Headings { ref list, byte_count: old_len, untouched } = self.headings;
        let Some((head, tail)) = untouched else { return Ok(()) };
        let len = self.num_bytes();
        let moved = |old_offset: usize| old_offset + len - old_len;

        // An edit near the start may open or close front matter, so all of that is parsed again.
        let may_change_front_matter =
            head <= MAX_FRONT_MATTER_BYTES && self.may_have_front_matter();
        let (head, min_end) = match may_change_front_matter {
            true => (0, MAX_FRONT_MATTER_BYTES + len.saturating_sub(old_len)),
            false => (head, 0),
        };
        let first = list.partition_point(|heading| heading.bytes.end < head);
        let start = first.checked_sub(1).map_or(0, |index| list[index].bytes.end);
        let mut last = list.partition_point(|heading| {
            heading.bytes.start < old_len - tail || moved(heading.bytes.end) < min_end
        });
        let found = loop {
            let end = list.get(last).map_or(len, |heading| moved(heading.bytes.end));
            let found = self.parse_headings(start..end)?;
            if last == list.len() || found.last().is_some_and(|it| it.bytes.end == end) {
                break found;
            }
            // The edit has opened a fence or a comment, which hides that heading.
            last = list.len().min(last + (last - first).max(1));
        };

        let list = &mut self.headings.list;
        let kept_from = list.len().min(last + 1);
        for heading in &mut list[kept_from..] {
            heading.bytes = moved(heading.bytes.start)..moved(heading.bytes.end);
        }
        // The sections that are open at `start` hold the edit.
        let mut level = u8::MAX;
        for heading in list[..first].iter_mut().rev() {
            if heading.level < level {
                (level, heading.num_tokens) = (heading.level, None);
            }
        }
        list.splice(first..kept_from, found);
        (self.headings.byte_count, self.headings.untouched) = (len, None);
        Ok(())
    }

    fn may_have_front_matter(&self) -> bool {
        let start = self.ascii_repaired(0..self.num_bytes().min(6));
        start.trim_start_matches('\u{FEFF}').starts_with("---")
    }

    fn parse_headings(&self, range: Range<usize>) -> Result<Vec<Heading>> {
        let text = self.ascii_repaired(range.clone());
        let body_start = if range.start == 0 { markdown::body_start(&text) } else { 0 };
        let mut headings = Vec::new();
        for step in markdown::parse(&text, body_start)? {
            let Some(level) = step.section_level() else { continue };
            interrupt::check()?;
            let line = text[..step.bytes.start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
            let bytes = range.start + line..range.start + step.bytes.end;
            headings.push(Heading { bytes, level, num_tokens: None });
        }
        Ok(headings)
    }

    /// Returns a range's text with `?` for each invalid byte, so that every offset stays the same.
    fn ascii_repaired(&self, range: Range<usize>) -> String {
        String::from_utf8(self.bytes(range)).unwrap_or_else(|error| {
            let runs = error.as_bytes().utf8_chunks();
            runs.map(|run| run.valid().to_owned() + &"?".repeat(run.invalid().len())).collect()
        })
    }
}
