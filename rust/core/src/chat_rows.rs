//! Counts and encodes the chats of a data set, on all cores.
//!
//! A row is a null, a chat as [`Chats`] takes it, or an object with a whole request under `body`.

use xxhash_rust::xxh3::xxh3_128;

use crate::chat::{ChatEncoding, ChatOptions, Chats, has_weight, request_of_row};
use crate::column::IdColumn;
use crate::error::{Error, Result, interrupt, memory};
use crate::parallel;
use crate::request::{Counter, Json, PartKind, Request, RequestOptions, RequestPart};
use crate::tokenizer::Tokenizer;

/// The fixed cost of a chat, as the number of bytes of plain text that take as long to encode.
const CHAT_BYTES: usize = 4 << 10;

/// The index of a row, and why it was refused.
pub type RowError = (usize, Error);

/// The sizes of many chats.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChatCounts {
    /// Each row's tokens as a request, which is 0 for a null.
    pub counts: Vec<usize>,
    /// The tokens of all the replies that are trained on, or `None` if that is unknown for any row.
    pub trained: Option<usize>,
    /// Whether every count is exact.
    pub exact: bool,
}

impl Chats {
    /// Counts each row as a request.
    pub fn count_rows(&self, rows: &[Json], parse_special: bool) -> Result<ChatCounts, RowError> {
        let mut all = ChatCounts { counts: Vec::new(), trained: Some(0), exact: true };
        let count = |row: &Json| self.count_row(row, parse_special);
        for_each_row(rows, count, |found| {
            let (count, trained, exact) = found.unwrap_or((0, Some(0), true));
            all.counts.push(count);
            all.trained = all.trained.zip(trained).map(|(sum, more)| sum + more);
            all.exact &= exact;
            Ok(())
        })?;
        Ok(all)
    }

    /// Returns each row's ids from [`encode_chat`](Self::encode_chat), and the mask of all the ids.
    pub fn encode_rows(
        &self,
        rows: &[Json],
        parse_special: bool,
    ) -> Result<(IdColumn, Vec<u8>), RowError> {
        let (mut column, mut mask) = (IdColumn { ids: Vec::new(), offsets: vec![0] }, Vec::new());
        let encode = |row: &Json| self.encode_row(row, parse_special);
        for_each_row(rows, encode, |found| {
            if let Some(ChatEncoding { tokens, assistant_mask }) = found {
                memory::reserve(&mut column.ids, tokens.len(), "the chats' ids")?;
                memory::reserve(&mut mask, tokens.len(), "the chats' masks")?;
                column.ids.extend(tokens);
                mask.extend(assistant_mask);
            }
            column.offsets.push(column.ids.len() as i64);
            Ok(())
        })?;
        Ok((column, mask))
    }

    fn encode_row(&self, row: &Json, parse_special: bool) -> Result<ChatEncoding> {
        let options = ChatOptions { parse_special, template_options: &[] };
        match row.get("body") {
            Some(body) if body.get("messages").is_none() => {
                self.encode_chat(&Request::read(body)?.as_chat(false)?.0, &options)
            }
            body => self.encode_chat(body.unwrap_or(row), &options),
        }
    }

    /// Returns a row's total, how much of it is trained on, and whether the total is exact.
    fn count_row(&self, row: &Json, parse_special: bool) -> Result<(usize, Option<usize>, bool)> {
        let template_options = row.get("chat_template_kwargs").map_or(&[][..], Json::fields);
        let body = match row.get("body") {
            Some(body) => body,
            None => &request_of_row(row, &ChatOptions { parse_special, template_options })?,
        };
        let counter = self.counter();
        let count = counter.count(body, RequestOptions { parse_special, ..Default::default() })?;
        let replies: Vec<_> = count.parts.iter().filter(|part| is_trained(part, body)).collect();
        let trained = match counter {
            Counter::Prompt(_) if !replies.is_empty() => {
                match self.encode_row(row, parse_special) {
                    Ok(chat) => Some(chat.assistant_mask.into_iter().map(usize::from).sum()),
                    Err(Error::Argument(_) | Error::Unsupported(_)) => None,
                    Err(error) => return Err(error),
                }
            }
            _ => Some(replies.iter().map(|part| part.num_tokens).sum()),
        };
        Ok((count.total, trained, count.exact))
    }
}

impl Tokenizer {
    /// Returns a hash of what decides a chat's ids besides the vocabulary. Shards store it.
    pub fn chat_fingerprint(&self) -> String {
        let (mode, chat) = (&self.info().mode, &self.info().chat);
        let presets = (&chat.default_system, &chat.preset_messages);
        let settings = serde_json::json!([mode, chat.templates, chat.named_tokens, presets]);
        format!("{:032x}", xxh3_128(settings.to_string().as_bytes()))
    }
}

/// Whether a part of a request belongs to a reply that has no weight of zero.
fn is_trained(part: &RequestPart, body: &Json) -> bool {
    let item = || {
        let (key, rest) = part.path.split_once('[')?;
        body.get(key)?.items().get(rest.split_once(']')?.0.parse::<usize>().ok()?)
    };
    item().is_some_and(|item| {
        let is_reply = matches!(item.text("role"), Some("assistant" | "model"));
        (is_reply || part.kind == PartKind::ToolCall) && has_weight(item) != Some(false)
    })
}

/// Hands `gather` the result of `work` on each row in order, or `None` for a null.
fn for_each_row<R: Send>(
    rows: &[Json],
    work: impl Fn(&Json) -> Result<R> + Sync,
    mut gather: impl FnMut(Option<R>) -> Result<()>,
) -> Result<(), RowError> {
    let work = |row: &Json| (*row != Json::Null).then(|| work(row)).transpose();
    let mut index = 0;
    parallel::for_each(
        rows,
        |_| CHAT_BYTES,
        work,
        |results| {
            for result in results {
                // An error from a front's callback stays on its thread, so rerun the row to raise
                // it here.
                let result = result.map_err(|error| work(&rows[index]).err().unwrap_or(error));
                result.and_then(&mut gather).map_err(|error| (index, error))?;
                index += 1;
            }
            interrupt::check().map_err(|error| (index, error))
        },
    )
}
