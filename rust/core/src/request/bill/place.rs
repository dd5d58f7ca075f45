//! Where each message stands in the conversation, which decides how its blocks are billed.

use crate::request::form::{Content, Message, Role};

/// Where a block is.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub message: &'a Message<'a>,
    pub previous: Option<&'a Message<'a>>,
    /// Whether only system prompts come before it.
    pub is_first_spoken: bool,
    pub is_last: bool,
    /// Whether the user has not spoken since, other than to answer calls.
    pub is_in_last_turn: bool,
    /// How many of the turns after this one have thinking.
    pub later_thinking_turns: usize,
    /// How many calls the message has.
    pub call_count: usize,
    /// The blocks of the message on either side of this one.
    pub block_before: Option<&'a Content<'a>>,
    pub block_after: Option<&'a Content<'a>>,
    pub is_in_result: bool,
}

/// Returns the place of each message, or `None` for one that the provider hides from the model.
pub fn places<'a>(messages: &[&'a Message<'a>]) -> impl Iterator<Item = Option<Place<'a>>> {
    let compaction = messages.iter().rposition(|it| it.is_compaction()).unwrap_or(0);
    let last_of_user = messages.iter().rposition(|it| it.role == Role::User).unwrap_or(0);
    let last_turn = messages.iter().rposition(|it| it.opens_turn()).unwrap_or(0);

    let mut later_thinking_turns = vec![0; messages.len()];
    let (mut turn_count, mut turn_thinks) = (0, false);
    for (later, message) in later_thinking_turns.iter_mut().zip(messages).rev() {
        *later = turn_count;
        turn_thinks |= message
            .blocks
            .iter()
            .any(|block| matches!(block.content, Content::Thinking(_) | Content::Encrypted { .. }));
        if message.opens_turn() {
            turn_count += usize::from(std::mem::take(&mut turn_thinks));
        }
    }

    let (mut previous, mut has_spoken) = (None, false);
    messages.iter().enumerate().map(move |(index, &message)| {
        let is_system_prompt = message.role == Role::System && !has_spoken;
        let is_summarized = index < compaction && !is_system_prompt;
        let is_first_spoken =
            message.role != Role::System && !std::mem::replace(&mut has_spoken, true);
        if is_summarized || message.is_temporary && index < last_of_user {
            return None;
        }
        Some(Place {
            message,
            previous: previous.replace(message),
            is_first_spoken,
            is_last: index + 1 == messages.len(),
            is_in_last_turn: index >= last_turn,
            later_thinking_turns: later_thinking_turns[index],
            call_count: message.calls().count(),
            block_before: None,
            block_after: None,
            is_in_result: false,
        })
    })
}
