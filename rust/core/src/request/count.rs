//! A request's count, and where its tokens go.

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
    /// All of them, cached ones included.
    pub total: usize,
    /// False, since no provider publishes all of its rules.
    pub exact: bool,
    /// They add up to the total.
    pub parts: Vec<RequestPart>,
    /// The paths of what was left out, because it cannot be counted offline.
    pub skipped: Vec<String>,
}

pub fn total(parts: &[RequestPart]) -> usize {
    parts.iter().map(|part| part.num_tokens).sum()
}

/// Makes parts add up to `wanted`. The overhead, which is last, takes up the difference. If that
/// is not enough, the others shrink in proportion.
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
