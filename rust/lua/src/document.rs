//! A buffer's text and count. Positions are Neovim's: a line and a byte column, both from 0.
//!
//! Each method gives a [`Job`], which has finished already if the work was small. The caller waits
//! for one job before it starts the next, so the lock is never contended.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mlua::prelude::*;
use omnitok::{Options, Result, Tokenizer};

use crate::job::Job;
use crate::tokenizer;

/// The most text that our engine encodes on the editor's thread.
const QUICK_BYTES: usize = 8 << 10;

/// The same for the `tokenizers` crate, which is far slower.
const TOKENIZERS_QUICK_BYTES: usize = 512;

pub struct Document {
    shared: Arc<Mutex<omnitok::Document>>,
    tokenizer: Tokenizer,
    options: Options,
}

/// A start and an end, each as a line and a column.
type Region = [usize; 4];

impl Document {
    pub fn new(tokenizer: Tokenizer, options: Options) -> Self {
        let document = omnitok::Document::new(tokenizer.clone(), options);
        Self { shared: Arc::new(Mutex::new(document)), tokenizer, options }
    }

    /// Runs `work`, which encodes `byte_count` bytes besides the chunks at its ends.
    fn run<R: IntoLuaMulti + Send + 'static>(
        &self,
        byte_count: usize,
        work: impl FnOnce(&mut omnitok::Document) -> Result<R> + Send + 'static,
    ) -> LuaResult<Job> {
        let is_ours = self.tokenizer.engine_name() == "omnitok";
        let limit = if is_ours { QUICK_BYTES } else { TOKENIZERS_QUICK_BYTES };
        let mut document = lock(&self.shared);
        if byte_count.saturating_add(document.longest_chunk_bytes()) <= limit {
            return Ok(Job::now(|| work(&mut document)));
        }
        let shared = Arc::clone(&self.shared);
        Ok(Job::spawn(move || work(&mut lock(&shared))))
    }
}

impl LuaUserData for Document {
    fn add_methods<M: LuaUserDataMethods<Self>>(methods: &mut M) {
        // Replaces the lines from `first` up to `last`, and gives the new count and longest chunk.
        methods.add_method("replace", |_, this, (first, last, parts): (_, _, LuaTable)| {
            let text = join(&parts)?;
            this.run(text.len(), move |document| {
                let range = document.line_to_byte(first)..document.line_to_byte(last);
                document.replace(range, text[..].into())?;
                Ok((document.num_tokens(), document.longest_chunk_bytes()))
            })
        });
        methods.add_method("count", |_, this, region: Region| {
            this.run(0, move |document| document.count(byte_range(document, region)))
        });
        // Counts text that is not one stretch of the document, such as a block.
        methods.add_method("count_text", |_, this, parts: LuaTable| {
            let (text, tokenizer, options) = (join(&parts)?, this.tokenizer.clone(), this.options);
            this.run(text.len(), move |_| tokenizer.count(text[..].into(), options))
        });
        // Counts the whole text with another model.
        methods.add_method("count_with", |_, this, other: LuaUserDataRef<tokenizer::Tokenizer>| {
            let (tokenizer, options) = (other.0.clone(), this.options);
            this.run(usize::MAX, move |document| {
                tokenizer.count(document.text()[..].into(), options)
            })
        });
        // Returns the position where `budget` tokens run out, with BOS and EOS included.
        methods.add_method("budget_end", |_, this, budget: usize| {
            this.run(0, move |document| {
                let offset = document.budget_end(budget)?;
                let line = document.byte_to_line(offset);
                Ok((line, offset - document.line_to_byte(line)))
            })
        });
        methods.add_method("tokens", |_, this, region: Region| {
            this.run(usize::MAX, move |document| tokens(document, region))
        });
        // The Markdown sections whose headings are on the lines from `first` up to `last`.
        methods.add_method("sections", |_, this, (first, last): (usize, usize)| {
            this.run(usize::MAX, move |document| sections(document, first..last))
        });
        // Frees the document now. Lua's collector does not know its size, and would be in no hurry.
        methods.add_function("close", |_, this: LuaAnyUserData| this.destroy());
    }
}

/// The tokens that overlap a region, each as its id and its region, clipped to those lines.
fn tokens(document: &omnitok::Document, region: Region) -> Result<Vec<[usize; 5]>> {
    let (first_line, last_line) = (region[0], region[2].min(document.byte_to_line(usize::MAX)));
    let range = byte_range(document, region);
    let starts: Vec<_> = (first_line..=last_line).map(|line| document.line_to_byte(line)).collect();
    let position = |offset: usize| {
        let offset = offset.max(starts[0]);
        let index = starts.partition_point(|&start| start <= offset) - 1;
        (first_line + index, offset - starts[index])
    };
    let tokens = document.tokens(range)?.into_iter().map(|(id, span)| {
        let (start, end) = (position(span.start), position(span.end));
        [id as usize, start.0, start.1, end.0, end.1]
    });
    Ok(tokens.collect())
}

/// Returns each section as its first line, the line after its last, its level and its count.
fn sections(document: &mut omnitok::Document, lines: Range<usize>) -> Result<Vec<[usize; 4]>> {
    let range = document.line_to_byte(lines.start)..document.line_to_byte(lines.end);
    let sections = document.sections(range)?.into_iter().map(|section| {
        let first = document.byte_to_line(section.bytes.start);
        let last = document.byte_to_line(section.bytes.end - 1);
        [first, last + 1, section.level.into(), section.num_tokens]
    });
    Ok(sections.collect())
}

/// Converts a region to bytes. A column past the end of its line means the start of the next line.
fn byte_range(document: &omnitok::Document, region: Region) -> Range<usize> {
    let offset = |line: usize, column: usize| {
        document.line_to_byte(line).saturating_add(column).min(document.line_to_byte(line + 1))
    };
    offset(region[0], region[1])..offset(region[2], region[3])
}

/// Joins the parts one by one, since mlua can hold only a few thousand strings at once.
fn join(parts: &LuaTable) -> LuaResult<Vec<u8>> {
    let parts = || parts.sequence_values::<LuaString>();
    let mut text = Vec::with_capacity(parts().flatten().map(|part| part.as_bytes().len()).sum());
    for part in parts() {
        text.extend_from_slice(&part?.as_bytes());
    }
    Ok(text)
}

/// Locks the document, even after a panic. An edit changes it only once nothing can fail.
fn lock(shared: &Mutex<omnitok::Document>) -> MutexGuard<'_, omnitok::Document> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
