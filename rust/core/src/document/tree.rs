//! A B-tree of chunks with their sums, so that finding or replacing one takes logarithmic time.
//!
//! Every chunk lies at the same depth, and no node is empty.

use std::ops::{Add, Range};

const MAX_CHILDREN: usize = if cfg!(any(test, fuzzing)) { 4 } else { 16 };

/// What a stretch of text adds up to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Sums {
    pub bytes: usize,
    pub chars: usize,
    /// The characters that take two units in UTF-16.
    pub surrogate_pairs: usize,
    pub line_feeds: usize,
    /// Line feeds and carriage returns.
    pub line_ends: usize,
    pub tokens: usize,
    pub longest_chunk_bytes: usize,
}

impl Add for Sums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            bytes: self.bytes + other.bytes,
            chars: self.chars + other.chars,
            surrogate_pairs: self.surrogate_pairs + other.surrogate_pairs,
            line_feeds: self.line_feeds + other.line_feeds,
            line_ends: self.line_ends + other.line_ends,
            tokens: self.tokens + other.tokens,
            longest_chunk_bytes: self.longest_chunk_bytes.max(other.longest_chunk_bytes),
        }
    }
}

pub struct Node {
    sums: Sums,
    content: Content,
}

enum Content {
    Chunk(Box<[u8]>),
    Children(Vec<Node>),
}

impl Node {
    pub fn chunk(bytes: &[u8], sums: Sums) -> Self {
        Self { sums, content: Content::Chunk(bytes.into()) }
    }

    fn branch(children: Vec<Self>) -> Self {
        Self { sums: total(&children), content: Content::Children(children) }
    }

    fn children(&self) -> Option<&[Self]> {
        match &self.content {
            Content::Chunk(_) => None,
            Content::Children(children) => Some(children),
        }
    }

    fn into_children(self) -> Vec<Self> {
        match self.content {
            Content::Chunk(_) => unreachable!("every chunk lies at the same depth"),
            Content::Children(children) => children,
        }
    }
}

/// A chunk, and where it lies.
#[derive(Default)]
pub struct Found<'a> {
    pub bytes: &'a [u8],
    /// The sums of all the text before it.
    pub before: Sums,
    /// The sums of all the text up to its end.
    pub after: Sums,
}

#[derive(Default)]
pub struct Tree {
    top: Vec<Node>,
    sums: Sums,
}

impl Tree {
    pub fn sums(&self) -> Sums {
        self.sums
    }

    /// Finds the chunk that holds the unit with this index, or the last chunk if none does.
    pub fn find(&self, unit: impl Fn(&Sums) -> usize, index: usize) -> Found<'_> {
        let (mut nodes, mut before) = (&self.top[..], Sums::default());
        while let [node, rest @ ..] = nodes {
            let after = before + node.sums;
            if unit(&after) <= index && !rest.is_empty() {
                (nodes, before) = (rest, after);
                continue;
            }
            match &node.content {
                Content::Chunk(bytes) => return Found { bytes, before, after },
                Content::Children(children) => nodes = children,
            }
        }
        Found::default()
    }

    /// The chunks that overlap a range of bytes, which must lie within the text.
    pub fn overlapping(&self, range: Range<usize>) -> impl Iterator<Item = Found<'_>> {
        let mut next = range.start;
        std::iter::from_fn(move || {
            let found = (next < range.end).then(|| self.find(|sums| sums.bytes, next))?;
            next = found.after.bytes;
            Some(found)
        })
    }

    /// Appends a range of the text to `out`.
    pub fn copy(&self, range: Range<usize>, out: &mut Vec<u8>) {
        for Found { bytes, before, .. } in self.overlapping(range.clone()) {
            let end = bytes.len().min(range.end - before.bytes);
            out.extend_from_slice(&bytes[range.start.saturating_sub(before.bytes)..end]);
        }
    }

    /// Replaces the chunks that make up a range of bytes, which is empty only if the tree is.
    pub fn splice(&mut self, range: Range<usize>, chunks: Vec<Node>) {
        let mut top = std::mem::take(&mut self.top);
        splice(&mut top, range, chunks);
        while top.len() > MAX_CHILDREN {
            top = group(top);
        }
        while matches!(&top[..], [only] if only.children().is_some()) {
            top = top.remove(0).into_children();
        }
        *self = Self { sums: total(&top), top };
    }
}

/// Replaces the chunks in a range below one level, which may end up with any number of nodes.
fn splice(nodes: &mut Vec<Node>, range: Range<usize>, chunks: Vec<Node>) {
    let (mut touched, mut start, mut offset) = (0..0, 0, 0);
    for node in nodes.iter() {
        if offset >= range.end {
            break;
        }
        offset += node.sums.bytes;
        touched.end += 1;
        if offset <= range.start {
            (touched.start, start) = (touched.end, offset);
        }
    }
    let Some(children) = nodes.get(touched.start).and_then(Node::children) else {
        nodes.splice(touched, chunks);
        return;
    };
    // A branch that has grown thin is regrouped with a neighbour.
    if children.len() < MAX_CHILDREN / 2 {
        if touched.end < nodes.len() {
            touched.end += 1;
        } else if touched.start > 0 {
            touched.start -= 1;
            start -= nodes[touched.start].sums.bytes;
        }
    }
    let joined = nodes.drain(touched.clone()).map(Node::into_children).reduce(|mut all, more| {
        all.extend(more);
        all
    });
    let mut children = joined.unwrap_or_default();
    splice(&mut children, range.start - start..range.end - start, chunks);
    nodes.splice(touched.start..touched.start, group(children));
}

/// The fewest branches that hold these nodes, evenly filled.
fn group(mut nodes: Vec<Node>) -> Vec<Node> {
    let branch_count = nodes.len().div_ceil(MAX_CHILDREN);
    if branch_count == 1 {
        nodes.shrink_to(MAX_CHILDREN);
        return vec![Node::branch(nodes)];
    }
    let mut nodes = nodes.into_iter();
    let take_share = |branches_left| {
        let share = nodes.len() / branches_left;
        Node::branch(nodes.by_ref().take(share).collect())
    };
    (1..=branch_count).rev().map(take_share).collect()
}

fn total(nodes: &[Node]) -> Sums {
    nodes.iter().fold(Sums::default(), |sums, node| sums + node.sums)
}

#[cfg(test)]
impl Tree {
    /// Checks the invariants, and gives the number of levels.
    pub fn checked_depth(&self) -> usize {
        fn depth(nodes: &[Node], sums: Sums) -> usize {
            assert!(nodes.len() <= MAX_CHILDREN && total(nodes) == sums);
            assert!(nodes.iter().all(|node| node.sums.bytes > 0));
            let below = |node: &Node| node.children().map_or(0, |nodes| depth(nodes, node.sums));
            let depths: Vec<usize> = nodes.iter().map(below).collect();
            assert!(depths.iter().all(|&depth| depth == depths[0]));
            depths.first().map_or(0, |depth| depth + 1)
        }
        depth(&self.top, self.sums)
    }
}
