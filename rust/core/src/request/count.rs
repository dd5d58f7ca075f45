//! A request's count, and where its tokens go.

use std::cmp::Reverse;
use std::collections::HashMap;

/// What a part of a request is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum PartKind {
    System,
    Message,
    Tool,
    ToolCall,
    ToolResult,
    Thinking,
    Image,
    Document,
    Schema,
    /// What the provider or the chat template adds to the request as a whole.
    Overhead,
}

impl PartKind {
    /// Its name in Python and Lua.
    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Message => "message",
            Self::Tool => "tool",
            Self::ToolCall => "tool_call",
            Self::ToolResult => "tool_result",
            Self::Thinking => "thinking",
            Self::Image => "image",
            Self::Document => "document",
            Self::Schema => "schema",
            Self::Overhead => "overhead",
        }
    }
}

/// A part of a request, with its tokens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RequestPart {
    /// What it is.
    pub kind: PartKind,
    /// Where it is in the body, such as `messages[3].content[1]`. The overhead has no path.
    pub path: String,
    /// The role of its message, or the name of its tool or schema.
    pub name: String,
    /// Its tokens. The first part of a message also has those of the message's frame.
    pub num_tokens: usize,
}

/// A request's input tokens.
#[derive(Debug, Clone)]
pub struct RequestCount {
    /// All of its tokens, including cached ones.
    pub total: usize,
    /// Whether the total is exact. It never is by a provider's rules, since no provider publishes
    /// all of them.
    pub exact: bool,
    /// The parts, whose tokens add up to the total.
    pub parts: Vec<RequestPart>,
    /// The paths of what was left out, because it cannot be counted offline.
    pub skipped: Vec<String>,
}

/// The parts of a request that have the same kind and name, such as all the results of one tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RequestGroup<'a> {
    /// The [name](PartKind::name) of their kind.
    pub kind: &'a str,
    /// Their role, or the name of their tool or schema.
    pub name: &'a str,
    /// The sum of their tokens.
    pub num_tokens: usize,
    /// How many there are.
    pub num_parts: usize,
}

impl<'a> RequestGroup<'a> {
    /// Sums parts, each given as its kind, its name and its tokens. The largest group comes first,
    /// and equal ones are in the order of the request.
    pub fn of(parts: impl IntoIterator<Item = (&'a str, &'a str, usize)>) -> Vec<Self> {
        let (mut groups, mut indexes) = (Vec::new(), HashMap::new());
        for (kind, name, num_tokens) in parts {
            let index = *indexes.entry((kind, name)).or_insert_with(|| {
                groups.push(Self { kind, name, num_tokens: 0, num_parts: 0 });
                groups.len() - 1
            });
            groups[index].num_tokens += num_tokens;
            groups[index].num_parts += 1;
        }
        groups.sort_by_key(|group| Reverse(group.num_tokens));
        groups
    }
}

impl RequestCount {
    /// Sums the parts by their kind and name, the largest group first.
    pub fn groups(&self) -> Vec<RequestGroup<'_>> {
        RequestGroup::of(self.parts.iter().map(|it| (it.kind.name(), &*it.name, it.num_tokens)))
    }
}

pub fn total(parts: &[RequestPart]) -> usize {
    parts.iter().map(|part| part.num_tokens).sum()
}

/// Makes the parts add up to `wanted`. The overhead, which is last, absorbs the difference. If the
/// other parts alone exceed `wanted`, they shrink in proportion.
pub fn scaled_to(mut parts: Vec<RequestPart>, wanted: usize) -> Vec<RequestPart> {
    let (overhead, others) = parts.split_last_mut().expect("a bill ends in its overhead");
    let found = total(others);
    overhead.num_tokens = wanted.saturating_sub(found);
    if found > wanted {
        let (mut sum, mut given) = (0, 0);
        for part in others {
            sum += part.num_tokens as u128;
            part.num_tokens = (sum * wanted as u128 / found as u128) as usize - given;
            given += part.num_tokens;
        }
    }
    parts
}
