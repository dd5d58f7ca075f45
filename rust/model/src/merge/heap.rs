//! The textbook merger: a linked list of tokens and a heap of candidates, in n log n time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::model::NONE;

/// A token, kept at the position of its first symbol.
#[derive(Clone, Copy)]
struct Node {
    id: u32,
    /// The rank and the result of merging with the next token.
    merge: Option<(u32, u32)>,
    previous: usize,
    next: usize,
}

/// Buffers that are reused from one piece to the next.
#[derive(Default)]
pub struct HeapMerger {
    nodes: Vec<Node>,
    candidates: BinaryHeap<Reverse<(u32, usize)>>,
}

impl HeapMerger {
    /// The tokens that `symbols` merge into. `rule` gives the rank and the result of a merge.
    pub fn merge(
        &mut self,
        symbols: &[u32],
        rule: &dyn Fn(u32, u32) -> Option<(u32, u32)>,
    ) -> impl Iterator<Item = u32> + use<'_> {
        self.nodes.clear();
        self.nodes.extend(symbols.iter().enumerate().map(|(at, &id)| Node {
            id,
            merge: None,
            previous: at.wrapping_sub(1),
            next: at + 1,
        }));
        for at in 0..symbols.len() {
            self.consider(at, rule);
        }
        while let Some(Reverse((rank, at))) = self.candidates.pop() {
            let node = self.nodes[at];
            // A candidate goes stale when either of its tokens merges with another.
            let Some((_, merged)) = node.merge.filter(|merge| merge.0 == rank) else { continue };
            let next = self.nodes[node.next].next;
            self.nodes[node.next] = Node { id: NONE, merge: None, ..node };
            self.nodes[at] = Node { id: merged, next, ..node };
            if let Some(after) = self.nodes.get_mut(next) {
                after.previous = at;
            }
            self.consider(at, rule);
            if at > 0 {
                self.consider(node.previous, rule);
            }
        }
        self.nodes.iter().map(|node| node.id).filter(|&id| id != NONE)
    }

    fn consider(&mut self, at: usize, rule: impl Fn(u32, u32) -> Option<(u32, u32)>) {
        let node = self.nodes[at];
        let merge = self.nodes.get(node.next).and_then(|next| rule(node.id, next.id));
        self.nodes[at].merge = merge;
        self.candidates.extend(merge.map(|(rank, _)| Reverse((rank, at))));
    }
}
