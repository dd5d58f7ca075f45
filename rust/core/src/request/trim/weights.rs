//! Estimates what each cut would save.
//!
//! A message's weight does not depend on the messages after it, as far as the counter allows.
//! That is what keeps the places of batches from moving as a history grows.

use std::collections::HashMap;

use super::edit::Editor;
use crate::error::Result;
use crate::request::bill::Bill;
use crate::request::form::{Block, Content, Special};
use crate::request::{Counter, Request};

/// More than most templates put around a message, a call or a result. An estimate that is too high
/// only brings a batch forward, but one that is too low lets a batch's position move.
const FRAME_TOKENS: usize = 16;

/// If the estimates fall short of the total, they are scaled up in steps of `1 / SCALE_STEPS`, so
/// that the weights seldom change.
const SCALE_STEPS: usize = 16;

pub struct Weights<'a> {
    /// The tokens that belong to no message.
    pub fixed: usize,
    pub messages: Vec<usize>,
    /// How much of each message's weight is thinking.
    pub thinking: Vec<usize>,
    /// The results that clearing would shorten, the oldest first.
    pub results: Vec<Clearable<'a>>,
}

pub struct Clearable<'a> {
    pub message: usize,
    pub path: &'a str,
    pub saving: usize,
}

impl<'a> Weights<'a> {
    /// Weighs a request that has `total` tokens.
    pub fn new(counter: &Counter, editor: &Editor<'a>, total: usize) -> Result<Self> {
        let messages = &editor.request.messages;
        let results = || {
            let blocks = messages.iter().enumerate();
            let blocks = blocks.flat_map(|(index, it)| it.blocks.iter().map(move |it| (index, it)));
            blocks.filter(|(_, block)| is_clearable(block))
        };
        let mut clear_all = editor.patch(&[]);
        results().for_each(|(_, result)| editor.clear(&mut clear_all, &result.path));
        let whole = counter.estimate(editor.request)?;
        let cleared = match results().next() {
            Some(_) => counter.estimate(&Request::read(&clear_all.applied_to(editor.body))?)?,
            None => Bill::default(),
        };
        let (before, after) = (by_path(&whole), by_path(&cleared));
        let tokens_in = |parts: &HashMap<&str, usize>, block: &Block| -> usize {
            block.with_inner().filter_map(|it| parts.get(&*it.path)).sum()
        };

        let frame = if matches!(counter, Counter::Rules(_)) { 0 } else { FRAME_TOKENS };
        let texts = whole.message_totals();
        let fixed = whole.total() - texts.iter().sum::<usize>();
        let framed = texts.iter().zip(messages).map(|(text, it)| text + frame * it.blocks.len());
        let estimate = fixed + framed.clone().sum::<usize>();
        let scale = (SCALE_STEPS * total).div_ceil(estimate.max(1)).max(SCALE_STEPS);
        let scaled = |tokens: usize| tokens * scale / SCALE_STEPS;

        let thinking = messages.iter().map(|message| {
            let is_thinking = |it: &&Block| {
                matches!(it.content, Content::Thinking(_) | Content::Encrypted { .. })
            };
            scaled(message.blocks.iter().filter(is_thinking).map(|it| tokens_in(&before, it)).sum())
        });
        let results = results().map(|(message, block)| {
            let saving = tokens_in(&before, block).saturating_sub(tokens_in(&after, block));
            Clearable { message, path: &block.path, saving: scaled(saving) }
        });
        Ok(Self {
            fixed: scaled(fixed),
            messages: framed.map(scaled).collect(),
            thinking: thinking.collect(),
            results: results.filter(|it| it.saving > 0).collect(),
        })
    }
}

/// Whether a block is a result that may be cleared. One that loads a tool must stay.
fn is_clearable(block: &Block) -> bool {
    let loads_tool = |it: &Block| {
        matches!(it.content, Content::Special(Special::ToolReference(_) | Special::Tools(_)))
    };
    matches!(block.content, Content::Result(_)) && !block.with_inner().any(loads_tool)
}

fn by_path(bill: &Bill) -> HashMap<&str, usize> {
    let mut tokens = HashMap::new();
    for part in &bill.parts {
        *tokens.entry(&*part.path).or_default() += part.num_tokens;
    }
    tokens
}
