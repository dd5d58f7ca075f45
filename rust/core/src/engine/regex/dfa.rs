//! Runs a split pattern on a lazy DFA, several times as fast as by backtracking.
//!
//! A DFA cannot look ahead, but split patterns do so only in their usual ending, which is matched
//! by hand here. A pattern is accepted only if every dialect reads it the same way.

use std::ops::Range;

use omnitok_model::Pool;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::util::start;
use regex_automata::{Anchored, hybrid};
use regex_syntax::ast::{self, Ast, ClassSetItem, ClassUnicodeKind, GroupKind, LiteralKind};
use regex_syntax::hir::{Hir, HirKind};

use super::{WorkLimit, gave_up};
use crate::error::Result;

/// These endings match a run of whitespace, except for its last character if a word follows.
const ENDINGS: [&str; 2] = [r"|\s+(?!\S)|\s+", r"|\s+(?!\S)|\s"];

/// The bytes that are read between two checks of the limit.
const CHECKED_BYTES: usize = 1 << 16;

pub struct Dfa {
    dfa: DFA,
    has_ending: bool,
    caches: Pool<Cache>,
}

impl Dfa {
    pub fn new(pattern: &str) -> Option<Self> {
        let body = ENDINGS.iter().find_map(|ending| pattern.strip_suffix(ending));
        let (has_ending, body) = (body.is_some(), body.unwrap_or(pattern));
        ast::visit(&ast::parse::Parser::new().parse(body).ok()?, Portable(body)).ok()?;
        let hir = regex_syntax::parse(body).ok()?;
        if may_be_empty(&hir) || repeats_what_may_be_empty(&hir) {
            return None;
        }
        let limit = regex_automata::nfa::thompson::Config::new().nfa_size_limit(Some(1 << 20));
        let dfa = DFA::builder().thompson(limit).build(body).ok()?;
        Some(Self { dfa, has_ending, caches: Pool::default() })
    }

    pub fn for_each_match(
        &self,
        text: &str,
        limit: &mut WorkLimit,
        mut visit: impl FnMut(Range<usize>, &mut WorkLimit) -> Result<()>,
    ) -> Result<()> {
        self.caches.with(|place| {
            let cache = place.get_or_insert_with(|| self.dfa.create_cache().into());
            let (mut at, mut checked, mut read_count) = (0, 0, 0);
            while at < text.len() {
                let rest = &text[at..];
                let len =
                    self.match_len(cache, rest.as_bytes(), &mut read_count).map_err(gave_up)?;
                let len = if len == 0 && self.has_ending { whitespace_len(rest) } else { len };
                if len > 0 {
                    visit(at..at + len, limit)?;
                }
                at += if len > 0 { len } else { rest.chars().next().map_or(1, char::len_utf8) };
                if read_count > CHECKED_BYTES {
                    limit.check(at - checked)?;
                    (checked, read_count) = (at, 0);
                }
            }
            // Many short texts may share the limit.
            limit.check(at - checked)
        })
    }

    /// The length of the match at the start of `bytes`, or 0.
    #[inline]
    fn match_len(
        &self,
        cache: &mut Cache,
        bytes: &[u8],
        read_count: &mut usize,
    ) -> Result<usize, hybrid::CacheError> {
        let anchored = start::Config::new().anchored(Anchored::Yes);
        let mut state = self.dfa.start_state(cache, &anchored).expect("it never gives up");
        let mut len = 0;
        for (at, &byte) in bytes.iter().enumerate() {
            // The DFA reports a match one byte after its end.
            state = self.dfa.next_state(cache, state, byte)?;
            len = if state.is_match() { at } else { len };
            if state.is_dead() {
                *read_count += at + 1;
                return Ok(len);
            }
        }
        *read_count += bytes.len();
        Ok(if self.dfa.next_eoi_state(cache, state)?.is_match() { bytes.len() } else { len })
    }
}

/// What the [`ENDINGS`] match.
fn whitespace_len(text: &str) -> usize {
    let run = &text[..text.len() - text.trim_start().len()];
    match run.char_indices().next_back() {
        Some((last, _)) if last > 0 && run.len() < text.len() => last,
        _ => run.len(),
    }
}

fn may_be_empty(hir: &Hir) -> bool {
    hir.properties().minimum_len().is_none_or(|len| len == 0)
}

/// Whether a loop's body can match nothing. Engines differ in when such a loop ends.
fn repeats_what_may_be_empty(hir: &Hir) -> bool {
    matches!(hir.kind(), HirKind::Repetition(repetition) if may_be_empty(&repetition.sub))
        || hir.kind().subs().iter().any(repeats_what_may_be_empty)
}

/// Refuses syntax that Oniguruma, fancy-regex and the DFA may read differently.
struct Portable<'a>(&'a str);

impl Portable<'_> {
    fn text(&self, span: &ast::Span) -> &str {
        &self.0[span.start.offset..span.end.offset]
    }

    fn allows_literal(literal: &ast::Literal) -> bool {
        matches!(
            literal.kind,
            LiteralKind::Verbatim
                | LiteralKind::Meta
                | LiteralKind::Superfluous
                | LiteralKind::Special(_)
                | LiteralKind::HexBrace(ast::HexLiteralKind::X)
        )
    }

    /// General categories, and the scripts that split patterns name.
    fn allows_class(class: &ast::ClassUnicode) -> bool {
        let scripts = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Latin"];
        matches!(&class.kind, ClassUnicodeKind::Named(name) if name.len() <= 2 || scripts.contains(&&**name))
    }

    /// Whether a group is portable. Only contractions may ignore case, since Oniguruma would also
    /// match `ß` for `ss`, and so on.
    fn allows_group(&self, group: &ast::Group) -> bool {
        let inner = self.text(group.ast.span());
        match &group.kind {
            GroupKind::NonCapturing(flags) if self.text(&flags.span) == "i" => {
                inner.chars().all(|c| "'|sdmtlver".contains(c))
                    && !inner.contains("ss")
                    && !inner.contains("st")
            }
            GroupKind::NonCapturing(flags) => flags.items.is_empty(),
            GroupKind::CaptureIndex(_) => true,
            GroupKind::CaptureName { .. } => false,
        }
    }
}

impl ast::Visitor for Portable<'_> {
    type Output = ();
    type Err = ();

    fn finish(self) -> Result<(), ()> {
        Ok(())
    }

    fn visit_pre(&mut self, ast: &Ast) -> Result<(), ()> {
        let is_portable = match ast {
            Ast::Flags(_) | Ast::Assertion(_) | Ast::Empty(_) => false,
            Ast::Literal(literal) => Self::allows_literal(literal),
            Ast::ClassUnicode(class) => Self::allows_class(class),
            Ast::ClassPerl(class) => class.kind != ast::ClassPerlKind::Word,
            // `++` is possessive, and `{2}?` is optional to Oniguruma.
            Ast::Repetition(repetition) => {
                repetition.greedy
                    && !matches!(*repetition.ast, Ast::Repetition(_))
                    && !self.text(&repetition.op.span).contains(char::is_whitespace)
            }
            Ast::Group(group) => self.allows_group(group),
            Ast::Dot(_) | Ast::ClassBracketed(_) | Ast::Alternation(_) | Ast::Concat(_) => true,
        };
        is_portable.then_some(()).ok_or(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), ()> {
        let is_portable = match item {
            ClassSetItem::Ascii(_) | ClassSetItem::Empty(_) => false,
            ClassSetItem::Literal(literal) => Self::allows_literal(literal),
            ClassSetItem::Range(range) => {
                Self::allows_literal(&range.start) && Self::allows_literal(&range.end)
            }
            ClassSetItem::Unicode(class) => Self::allows_class(class),
            ClassSetItem::Perl(class) => class.kind != ast::ClassPerlKind::Word,
            ClassSetItem::Bracketed(_) | ClassSetItem::Union(_) => true,
        };
        is_portable.then_some(()).ok_or(())
    }

    fn visit_class_set_binary_op_pre(&mut self, op: &ast::ClassSetBinaryOp) -> Result<(), ()> {
        (op.kind == ast::ClassSetBinaryOpKind::Intersection).then_some(()).ok_or(())
    }
}
