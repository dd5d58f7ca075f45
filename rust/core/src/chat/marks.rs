//! Follows each message of a chat into its prompt.
//!
//! The chat is written again with a numbered mark at both ends of each text, and after the name of
//! each call. If that prompt is the real one once the marks are taken out, their positions say who
//! wrote what, and a mark that is missing says what the format left out.

use bstr::ByteSlice;

use super::conversation::{
    Chat, REASONING_KEYS, calls, field_mut, function_mut, is_reply, items_mut,
};
use super::guard::nonce;
use crate::error::Result;
use crate::request::Json;

/// The digits of a mark's number.
const DIGIT_COUNT: usize = 8;

/// What a mark stands beside.
#[derive(Clone, Copy, PartialEq)]
pub enum Spot {
    /// The start of some content or reasoning.
    Start,
    /// The end of a message's content.
    ContentEnd,
    ReasoningEnd,
    /// The name of the message's call with this index.
    Call(usize),
}

#[derive(Clone, Copy)]
pub struct Mark {
    /// The index of its message.
    pub message: usize,
    pub spot: Spot,
    /// Its position in the prompt.
    pub byte_offset: usize,
}

/// How carefully marks are placed. A template that inspects a text may treat a marked one
/// differently, so each level is tried in turn.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Care {
    /// Around every text, and after each call's name.
    None,
    /// Not in empty texts, and not at the start of a text.
    Some,
    /// Not in calls either. A message that is not a reply is marked only after its first word,
    /// which keeps JSON valid.
    Most,
}

/// The marks that reached a prompt, and those that did not.
pub struct Trace {
    /// In the prompt's order.
    pub found: Vec<Mark>,
    pub lost: Vec<Mark>,
    pub has_marks_in_calls: bool,
}

impl Trace {
    /// Traces `chat` into `prompt`, which `write` made from it. `write` returns `None` for a chat
    /// that the format refuses. The result is `None` if every way of marking changes the prompt.
    pub fn new(
        chat: &Chat,
        prompt: &[u8],
        write: impl Fn(&Chat) -> Result<Option<Vec<u8>>>,
    ) -> Result<Option<Self>> {
        for care in [Care::None, Care::Some, Care::Most] {
            let mut marker = Marker { nonce: nonce(), care, marks: Vec::new() };
            let mut marked = chat.clone();
            for (index, message) in marked.messages.iter_mut().enumerate() {
                marker.mark_message(index, message);
            }
            if let Some(trace) = write(&marked)?.and_then(|text| marker.find(&text, prompt)) {
                return Ok(Some(trace));
            }
        }
        Ok(None)
    }
}

struct Marker {
    nonce: String,
    care: Care,
    /// By their numbers.
    marks: Vec<Mark>,
}

impl Marker {
    fn mark_message(&mut self, index: usize, message: &mut Json) {
        let is_reply = is_reply(message);
        // Templates test for empty content beside a call all the time.
        let marks_empty = self.care == Care::None && calls(message).is_empty();
        for key in REASONING_KEYS {
            if let Some(Json::String(text)) = field_mut(message, key) {
                self.mark_text(text, index, Spot::ReasoningEnd, false);
            }
        }
        let mut texts = Vec::new();
        field_mut(message, "content").into_iter().for_each(|it| collect_texts(it, &mut texts));
        for text in texts {
            match self.care == Care::Most && !is_reply {
                true => self.mark_first_word(text, index),
                false => self.mark_text(text, index, Spot::ContentEnd, marks_empty),
            }
        }
        for (number, call) in items_mut(message, "tool_calls").iter_mut().enumerate() {
            if let Some(Json::String(name)) = field_mut(function_mut(call), "name")
                && self.care < Care::Most
            {
                *name += &self.add(index, Spot::Call(number));
            }
        }
    }

    /// Marks go inside a text's outer whitespace, so that trimming it still works.
    fn mark_text(&mut self, text: &mut String, index: usize, end: Spot, marks_empty: bool) {
        let (start, trimmed) = (text.len() - text.trim_start().len(), text.trim());
        if trimmed.is_empty() && !(marks_empty && text.is_empty()) {
            return;
        }
        let first = if self.care == Care::None { self.add(index, Spot::Start) } else { "".into() };
        let (last, rest) = (self.add(index, end), &text[start + trimmed.len()..]);
        *text = [&text[..start], &first, trimmed, &last, rest].concat();
    }

    fn mark_first_word(&mut self, text: &mut String, index: usize) {
        let mut before = ' ';
        let start = text.find(|c: char| {
            let before = std::mem::replace(&mut before, c);
            // Not in an escape or a tag.
            c.is_alphabetic() && !before.is_alphanumeric() && !"\\</_".contains(before)
        });
        if let Some(start) = start {
            let length = text[start..].find(|c: char| !c.is_alphabetic());
            let mark = self.add(index, Spot::ContentEnd);
            text.insert_str(length.map_or(text.len(), |length| start + length), &mark);
        }
    }

    /// Makes a mark, and returns its text.
    fn add(&mut self, message: usize, spot: Spot) -> String {
        self.marks.push(Mark { message, spot, byte_offset: 0 });
        format!("{}{:0DIGIT_COUNT$}", self.nonce, self.marks.len() - 1)
    }

    /// Finds the marks in `marked`. Returns `None` if the rest of it differs from `prompt`.
    fn find(&self, marked: &[u8], prompt: &[u8]) -> Option<Trace> {
        let (mut found, mut is_found) = (Vec::new(), vec![false; self.marks.len()]);
        let mut pieces = marked.split_str(&self.nonce);
        let mut rest = prompt.strip_prefix(pieces.next()?)?;
        for piece in pieces {
            let (digits, text) = piece.split_at_checked(DIGIT_COUNT)?;
            let number: usize = digits.to_str().ok()?.parse().ok()?;
            let mark = Mark { byte_offset: prompt.len() - rest.len(), ..*self.marks.get(number)? };
            // A call's name may come again in the header of its result.
            let is_repeated = std::mem::replace(&mut is_found[number], true);
            if !(is_repeated && matches!(mark.spot, Spot::Call(_))) {
                found.push(mark);
            }
            rest = rest.strip_prefix(text)?;
        }
        let lost = self.marks.iter().zip(is_found).filter(|(_, is_found)| !is_found);
        let lost = lost.map(|(mark, _)| *mark).collect();
        rest.is_empty().then_some(Trace { found, lost, has_marks_in_calls: self.care < Care::Most })
    }
}

/// Gathers the texts of some content: itself, those of its parts, or the strings in its data.
fn collect_texts<'a>(content: &'a mut Json, texts: &mut Vec<&'a mut String>) {
    match content {
        Json::String(text) => texts.push(text),
        Json::Array(items) => items.iter_mut().for_each(|item| collect_texts(item, texts)),
        Json::Object(fields) => {
            let is_part = fields.iter().any(|(key, _)| key == "type");
            let is_wanted = |key: &str| !is_part || matches!(key, "text" | "thinking");
            let values = fields.iter_mut().filter(|(key, _)| is_wanted(key));
            values.for_each(|(_, value)| collect_texts(value, texts));
        }
        _ => {}
    }
}
