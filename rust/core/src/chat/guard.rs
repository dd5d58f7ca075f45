//! Encodes a prompt so that only the format, and never a message, can write a control token.
//!
//! Control tokens give a chat its structure. Every special token is one. So are some added tokens
//! that a model's files fail to flag as special, such as DeepSeek's `<｜User｜>` and Qwen's
//! `<tool_call>`. Other added tokens are ordinary words, such as runs of spaces and `<table>`.
//!
//! Rendering loses track of who wrote what. So the chat is rendered again with a nonce after each
//! character that could open a control token. A token with a nonce inside came from a message.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use bstr::ByteSlice;

use super::conversation::Chat;
use super::format::unless_refused;
use super::layout::Spelled;
use super::model::{ChatBackend, ChatModel, ChatToken};
use crate::engine::AddedTokens;
use crate::error::{Error, Result, interrupt, memory};
use crate::request::Json;
use crate::spec::{AddedToken, Stage};

const MAX_NONCES: usize = 1 << 22;

/// A character that no token of a real vocabulary joins to what follows.
const UNMERGED_CHAR: &str = "\u{10fffd}";
/// Callers write these into an assistant's messages themselves, and templates look for them there.
const REASONING_TAGS: [&str; 2] = ["<think>", "</think>"];

type Render<'a> = &'a dyn Fn(&Chat) -> Result<String>;

/// A number that nobody can guess. Digits survive JSON and a change of case, and its first and
/// last digits occur nowhere else in it, so it cannot overlap itself.
pub fn nonce() -> String {
    format!("9{:016o}8", RandomState::new().hash_one(0) >> 16)
}

/// The control tokens of a model and a template.
pub struct ControlTokens {
    tokens: AddedTokens,
    /// Those that `parse_special=False` would still match.
    unflagged: AddedTokens,
    /// The first character of each control token. `first_bytes` has the first byte.
    openers: Vec<char>,
    first_bytes: Vec<u8>,
    unk_id: Option<u32>,
}

/// The text between two of the format's own tokens. At the prompt's ends, that token is empty.
struct Gap<'a> {
    before: &'a str,
    bytes: Range<usize>,
    after: &'a str,
    /// Whether a message wrote a control token in it.
    has_typed_token: bool,
}

impl ControlTokens {
    pub fn new(model: &ChatModel, template: &str) -> Self {
        let is_unflagged = |token: &&ChatToken| {
            let text = &*token.text;
            let is_end = [model.bos_id, model.eos_id].contains(&Some(token.id));
            !token.is_special
                && text.chars().count() > 2
                && !REASONING_TAGS.contains(&text)
                && (is_end || is_barred(text) || is_tag(text) && template.contains(text))
        };
        let all = || model.added.iter().filter(|it| it.is_special || is_unflagged(it));
        let index = |tokens: &mut dyn Iterator<Item = &ChatToken>| {
            AddedTokens::new(tokens.map(|it| AddedToken::special(&it.text, it.id)).collect(), false)
        };
        let mut openers = Vec::from_iter(all().filter_map(|token| token.text.chars().next()));
        openers.sort_unstable();
        openers.dedup();
        Self {
            tokens: index(&mut all()),
            unflagged: index(&mut model.added.iter().filter(is_unflagged)),
            first_bytes: openers.iter().map(|c| c.encode_utf8(&mut [0; 4]).as_bytes()[0]).collect(),
            openers,
            unk_id: model.unk_id,
        }
    }

    /// Encodes `text`, which `render` made of `chat`.
    pub fn encode(
        &self,
        backend: &dyn ChatBackend,
        chat: &Chat,
        text: &str,
        render: Render,
    ) -> Result<Vec<u32>> {
        let traced = self.trace(chat, text, render)?;
        let (text, tagged_at) = traced.as_ref().map_or((text, &[][..]), |(text, at)| (text, at));
        let mut gaps = self.gaps(text, tagged_at);
        let ids = self.encode_with_gaps(backend, text, &gaps)?;
        // A model that matches tokens after normalizing also finds them in look-alikes.
        let control_count = |ids: &[u32]| {
            ids.iter().filter(|&&id| self.tokens.has_id(id) && Some(id) != self.unk_id).count()
        };
        if control_count(&ids) < gaps.len() {
            return Ok(ids);
        }
        for gap in gaps.iter_mut().filter(|gap| !gap.has_typed_token) {
            gap.has_typed_token =
                control_count(&backend.encode(&text[gap.bytes.clone()], true)?) > 0;
        }
        self.encode_with_gaps(backend, text, &gaps)
    }

    /// Returns the prompt, and the position after each opener that came from a message. Returns
    /// `None` if no message has an opener.
    fn trace(
        &self,
        chat: &Chat,
        text: &str,
        render: Render,
    ) -> Result<Option<(String, Vec<usize>)>> {
        let mut opener_count = 0;
        let given = chat.messages.iter().chain(chat.tools.iter().flatten());
        for json in given.chain(chat.variables.iter().map(|(_, value)| value)) {
            visit_texts(json, &mut |text| opener_count += self.openers_in(text).count());
        }
        if opener_count == 0 {
            return Ok(None);
        }
        if opener_count > MAX_NONCES {
            return Err(Error::Limit(format!(
                "the chat has more than {MAX_NONCES} characters that could open a special token; \
                 shorten it or, if you trust it, pass parse_special=True"
            )));
        }
        let nonce = nonce();
        memory::ensure(4 * opener_count * nonce.len(), "the chat's prompt")?;
        // Every opener is tagged, since a template may cut and join texts into a token.
        let tagged = unless_refused(render(&self.tagged(chat, &nonce, &|_| true)))?;
        if let Some(traced) = tagged.map(|it| untagged(&it, &nonce)).filter(|it| it.0 == text) {
            return Ok(Some(traced));
        }
        // Those nonces hid a tag such as `</think>` from a template that looks for it.
        let tagged = self.tagged(chat, &nonce, &|rest| self.may_start(rest));
        Ok(Some(untagged(&render(&tagged)?, &nonce)))
    }

    /// Copies a chat, and adds the nonce after each opener if `wants` accepts the text from there.
    fn tagged(&self, chat: &Chat, nonce: &str, wants: &dyn Fn(&str) -> bool) -> Chat {
        let mut tag = |text: &mut String| {
            let (mut tagged, mut done, end) = (String::new(), 0, text.trim_end().len());
            for opener in self.openers_in(text) {
                if wants(&text[opener.start..end.max(opener.end)]) {
                    tagged.extend([&text[done..opener.end], nonce]);
                    done = opener.end;
                }
            }
            if done > 0 {
                *text = tagged + &text[done..];
            }
        };
        let mut chat = chat.clone();
        // A variable such as `bos_token` speaks for the template, not for a user.
        let variables = chat.variables.iter_mut().filter(|(name, _)| !name.ends_with("_token"));
        let given = chat.messages.iter_mut().chain(chat.tools.iter_mut().flatten());
        given.chain(variables.map(|(_, it)| it)).for_each(|json| change_texts(json, &mut tag));
        chat
    }

    fn openers_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let mut at = 0;
        std::iter::from_fn(move || {
            loop {
                let start = at + text.as_bytes()[at..].find_byteset(&self.first_bytes)?;
                let opener = text[start..].chars().next()?;
                at = start + opener.len_utf8();
                if self.openers.contains(&opener) {
                    return Some(start..at);
                }
            }
        })
    }

    /// Whether `text` starts with a control token, or is the start of one that the next text could
    /// finish.
    fn may_start(&self, text: &str) -> bool {
        const LONGEST_TOKEN_BYTES: usize = 256;
        self.tokens.at_start(text.as_bytes(), Stage::Raw).is_some()
            || text.len() < LONGEST_TOKEN_BYTES
                && self.tokens.all().iter().any(|token| token.text.starts_with(text))
    }

    /// Splits a prompt at the format's own tokens.
    fn gaps<'a>(&self, text: &'a str, tagged_at: &[usize]) -> Vec<Gap<'a>> {
        let open = |before, start| Gap {
            before,
            bytes: start..text.len(),
            after: "",
            has_typed_token: false,
        };
        let (mut gaps, mut gap) = (Vec::new(), open("", 0));
        let Ok(()) = self.tokens.split::<Infallible>(text, Stage::Raw, true, |bytes, id| {
            let next_tag = tagged_at.get(tagged_at.partition_point(|&at| at <= bytes.start));
            match id {
                None => {}
                Some(_) if next_tag.is_some_and(|&at| at <= bytes.end) => {
                    gap.has_typed_token = true
                }
                Some(_) => {
                    (gap.bytes.end, gap.after) = (bytes.start, &text[bytes.clone()]);
                    let next = open(gap.after, bytes.end);
                    gaps.push(std::mem::replace(&mut gap, next));
                }
            }
            Ok(())
        });
        gaps.push(gap);
        gaps
    }

    /// Returns a place to cut each control token that `parse_special=False` would still match. It
    /// is the end of the token's first word, where nearly every model ends a piece anyway.
    fn cuts(&self, text: &str) -> Vec<usize> {
        let cut = |opener: Range<usize>| {
            let token =
                &self.unflagged.at_start(&text.as_bytes()[opener.start..], Stage::Raw)?.text;
            let word = token.find(char::is_alphabetic);
            let end =
                word.and_then(|at| Some(at + token[at..].find(|c: char| !c.is_alphabetic())?));
            Some(end.map_or(opener.end, |end| opener.start + end))
        };
        let mut cuts = Vec::from_iter(self.openers_in(text).filter_map(cut));
        cuts.sort_unstable();
        cuts.dedup();
        cuts
    }

    /// Encodes a prompt, with the gaps that have a typed token as ordinary text.
    fn encode_with_gaps(
        &self,
        backend: &dyn ChatBackend,
        text: &str,
        gaps: &[Gap],
    ) -> Result<Vec<u32>> {
        let (mut ids, mut done) = (Vec::new(), 0);
        for gap in gaps.iter().filter(|gap| gap.has_typed_token) {
            ids.extend(backend.encode(&text[done..gap.bytes.start], true)?);
            ids.extend(self.encode_as_text(backend, gap, text)?);
            done = gap.bytes.end;
        }
        let rest = backend.encode(&text[done..], true)?;
        Ok(if ids.is_empty() { rest } else { [ids, rest].concat() })
    }

    /// Encodes a gap as ordinary text.
    ///
    /// A token may swallow the whitespace beside it, and some models put a space in front of a
    /// text but not after a token. No backend tells which, so we try it out.
    fn encode_as_text(
        &self,
        backend: &dyn ChatBackend,
        gap: &Gap,
        prompt: &str,
    ) -> Result<Vec<u32>> {
        let ids = |parts: &[&str]| backend.encode(&parts.concat(), true);
        let (before, mut text, after) = (gap.before, &prompt[gap.bytes.clone()], gap.after);
        if !after.is_empty() && ids(&["a \n", after])? == ids(&["a", after])? {
            text = text.trim_end();
        }
        let (letter, after_token) = (ids(&["a"])?, ids(&[before, "a"])?);
        if !before.is_empty() && ids(&[before, " \na"])? == after_token {
            text = text.trim_start();
        }
        let spelled = Spelled::new(backend, letter.clone())?.text;
        let mut continues = after_token != [ids(&[before])?, letter].concat();
        let (mut found, mut start) = (Vec::new(), 0);
        for end in self.cuts(text).into_iter().chain([text.len()]) {
            interrupt::check()?;
            let lead = if continues { UNMERGED_CHAR } else { "" };
            let with_lead = backend.encode(&[lead, &text[start..end]].concat(), false)?;
            found.extend(with_lead.into_iter().skip(ids(&[lead])?.len()));
            (start, continues) = (end, spelled != b"a");
        }
        Ok(found)
    }
}

/// A text without its nonces, and the position of each in what is left.
fn untagged(tagged: &str, nonce: &str) -> (String, Vec<usize>) {
    let (mut text, mut positions) = (String::with_capacity(tagged.len()), Vec::new());
    for piece in tagged.split(nonce) {
        text += piece;
        positions.push(text.len());
    }
    positions.pop();
    (text, positions)
}

/// Whether a token has bars as `<|User|>`, `｜DSML｜` and `<turn|>` do.
fn is_barred(token: &str) -> bool {
    const BARS: [char; 2] = ['|', '｜'];
    let inner = token.strip_prefix(['<', '|', '｜']);
    !token.contains(char::is_whitespace) && inner.is_some_and(|inner| inner.contains(BARS))
}

/// Whether a token starts with a tag such as `<tool_call>` or `[INST]`.
fn is_tag(token: &str) -> bool {
    let word = token.split(char::is_whitespace).next().unwrap_or_default();
    let closes =
        |open, close| word.strip_prefix(open).and_then(|it: &str| it.rfind(close)) > Some(0);
    closes('<', '>') || closes('[', ']')
}

/// Visits each string in `json`, keys included.
fn visit_texts(json: &Json, visit: &mut impl FnMut(&str)) {
    json.as_str().into_iter().for_each(&mut *visit);
    json.items().iter().for_each(|item| visit_texts(item, visit));
    for (key, value) in json.fields() {
        visit(key);
        visit_texts(value, visit);
    }
}

fn change_texts(json: &mut Json, change: &mut impl FnMut(&mut String)) {
    match json {
        Json::String(text) => change(text),
        Json::Array(items) => items.iter_mut().for_each(|item| change_texts(item, change)),
        Json::Object(fields) => {
            for (key, value) in fields {
                change(key);
                change_texts(value, change);
            }
        }
        _ => {}
    }
}
