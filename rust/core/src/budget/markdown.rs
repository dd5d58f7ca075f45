//! The structure of a Markdown text, as far as it decides where chunks end.

use std::ops::Range;
use std::sync::Arc;

use pulldown_cmark::{Event, Tag, TagEnd};

use crate::error::{Result, interrupt};
use crate::markdown::{self, Step};

/// Limits a title, which every chunk under it repeats. Even a whole paragraph becomes a heading if
/// `---` follows it.
const MAX_HEADING_CHARS: usize = 500;

struct Heading {
    /// Where its first line starts.
    start: usize,
    level: u8,
    title: Arc<str>,
    parent: Option<usize>,
}

/// Places are byte offsets, and each list is in order. Plain text has an empty outline.
#[derive(Default)]
pub struct Outline {
    headings: Vec<Heading>,
    /// Each run of headings, up to the first text under them.
    openings: Vec<Range<usize>>,
    /// The first line of each block that is not the first under a heading.
    block_starts: Vec<usize>,
    /// The tables and code blocks.
    solids: Vec<Range<usize>>,
}

impl Outline {
    pub fn of(whole: &str) -> Result<Self> {
        let mut steps = markdown::parse(whole, markdown::body_start(whole))?;
        let (mut outline, mut opening) = (Self::default(), None);
        let (mut line, mut scanned) = (0, 0);
        while let Some(step) = steps.next() {
            let (section_level, Step { event, bytes, .. }) = (step.section_level(), step);
            if let Event::End(end) = event {
                if matches!(end, TagEnd::Paragraph | TagEnd::Item | TagEnd::TableRow) {
                    interrupt::check()?;
                }
                continue;
            }
            if let Some(passed) = whole.get(scanned..bytes.start) {
                line = passed.rfind(['\n', '\r']).map_or(line, |at| scanned + at + 1);
                scanned = bytes.start;
            }
            match event {
                Event::Start(Tag::Heading { .. }) => {
                    let is_inside = |it: &Step| !matches!(it.event, Event::End(TagEnd::Heading(_)));
                    let parts = steps.by_ref().take_while(is_inside).map(|step| step.bytes);
                    let title = parts.reduce(|all, part| all.start..all.end.max(part.end));
                    if let Some(level) = section_level {
                        outline.add_heading(line, level, title.map_or("", |bytes| &whole[bytes]));
                    }
                    opening.get_or_insert(line);
                    continue;
                }
                // These containers may still turn out to start with a heading.
                Event::Start(Tag::List(_) | Tag::Item | Tag::BlockQuote(_)) => {
                    outline.block_starts.push(line);
                    continue;
                }
                Event::Start(Tag::Table(_) | Tag::CodeBlock(_)) => {
                    outline.block_starts.push(line);
                    outline.solids.push(line..bytes.start + whole[bytes.clone()].trim_end().len());
                }
                Event::Start(Tag::Paragraph | Tag::HtmlBlock) | Event::Rule => {
                    outline.block_starts.push(line);
                }
                _ => {}
            }
            outline.openings.extend(opening.take().map(|start| start..bytes.start));
        }
        outline.openings.extend(opening.map(|start| start..whole.len()));
        let mut starts = std::mem::take(&mut outline.block_starts);
        starts.dedup();
        starts.retain(|&at| outline.opening_at(at).is_none());
        Ok(Self { block_starts: starts, ..outline })
    }

    fn add_heading(&mut self, start: usize, level: u8, title: &str) {
        let parent = self.ancestors(self.headings.len().checked_sub(1));
        let parent = { parent }.find(|&index| self.headings[index].level < level);
        let title = title.chars().take(MAX_HEADING_CHARS).collect::<String>().into();
        self.headings.push(Heading { start, level, title, parent });
    }

    /// Returns the places in `bytes` where a chunk may end, best first: before the last heading,
    /// before a block, or right after a table or a code block.
    pub fn breaks(&self, bytes: Range<usize>) -> impl Iterator<Item = usize> {
        let sections = within(&self.openings, |opening| opening.start, &bytes);
        let mut blocks: Vec<usize> = within(&self.block_starts, |&at| at, &bytes).collect();
        blocks.extend(within(&self.solids, |solid| solid.end, &bytes));
        blocks.sort_unstable();
        sections.rev().chain(blocks.into_iter().rev())
    }

    /// Returns where the text under the headings at `at` starts, or `at` if there are none.
    pub fn skip_headings(&self, at: usize) -> usize {
        self.opening_at(at).map_or(at, |opening| opening.end)
    }

    /// Whether a table or a code block has text on both sides of `at`.
    pub fn is_inside_solid(&self, at: usize) -> bool {
        let next = self.solids.partition_point(|solid| solid.end <= at);
        self.solids.get(next).is_some_and(|solid| solid.start < at)
    }

    /// Returns the titles of the sections that `at` lies in, the outermost first.
    pub fn headings_at(&self, at: usize) -> Vec<Arc<str>> {
        let last = self.headings.partition_point(|heading| heading.start <= at).checked_sub(1);
        let mut titles: Vec<_> =
            self.ancestors(last).map(|index| self.headings[index].title.clone()).collect();
        titles.reverse();
        titles
    }

    fn ancestors(&self, heading: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(heading, |&index| self.headings[index].parent)
    }

    fn opening_at(&self, at: usize) -> Option<&Range<usize>> {
        let next = self.openings.partition_point(|opening| opening.end < at);
        self.openings.get(next).filter(|opening| opening.start <= at)
    }
}

/// Returns the places of those items that lie in `bytes`.
fn within<'a, T>(
    items: &'a [T],
    place: fn(&T) -> usize,
    bytes: &Range<usize>,
) -> impl DoubleEndedIterator<Item = usize> + use<'a, T> {
    let before = |limit: usize| items.partition_point(|item| place(item) < limit);
    items[before(bytes.start)..before(bytes.end.max(bytes.start))].iter().map(place)
}
