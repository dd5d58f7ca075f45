//! Finds the `@path` imports in a file. Neither Claude Code nor Gemini CLI imports from code, but
//! they differ on what code is.

use std::ops::Range;
use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeWithOffset};

use super::loader::{Loader, start_of};

/// Limits the imports followed for one agent. Files that all import each other exceed it.
pub const MAX_IMPORTS: usize = 5000;

pub struct Import {
    /// The path as it is written.
    pub path: String,
    /// The line that holds it, from 1.
    pub line: usize,
}

impl Import {
    /// Reports that the import loads nothing, unless it was never meant as an import, like `@alice`
    /// or a `@cache` in a source file.
    pub fn refuse(&self, loader: &mut Loader, importer: &Path, cause: &str) {
        let is_meant = self.path.contains(['/', '.']) || self.path.starts_with(char::is_uppercase);
        if is_meant && importer.extension().is_some_and(|extension| extension == "md") {
            let path = start_of(&self.path, 200);
            loader.notice(importer, self.line, format!("the import @{path} {cause}"));
        }
    }
}

/// Claude Code's imports, which are in the text of the Markdown. A backslash escapes a space.
pub fn in_markdown(markdown: &str) -> Vec<Import> {
    let (mut found, mut is_code) = (Vec::new(), false);
    // An escaped `@` starts no import, and the parser would drop its backslash.
    let markdown = &markdown.replace("\\@", "at");
    for (event, range) in TextMergeWithOffset::new(Parser::new(markdown).into_offset_iter()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(text) if !is_code => {
                let text = text.replace("\\ ", "\0");
                let path =
                    |word: &str| word.split('#').next().unwrap_or_default().replace('\0', " ");
                found.extend(words(&text).map(|(_, word)| (range.start, path(word))));
            }
            _ => {}
        }
    }
    let starts_a_path = |char: char| char.is_ascii_alphanumeric() || "./~_-".contains(char);
    found.retain(|(_, path)| path.starts_with(starts_a_path));
    with_lines(markdown, found)
}

/// Gemini CLI's imports, which are anywhere but between backticks.
pub fn outside_backticks(text: &str) -> Vec<Import> {
    let mut code = between_backticks(text).into_iter().peekable();
    let is_import = |&(offset, path): &(usize, &str)| {
        while code.next_if(|range| range.end <= offset).is_some() {}
        path.starts_with(|char: char| char.is_ascii_alphabetic() || "./".contains(char))
            && !code.peek().is_some_and(|range| range.contains(&offset))
    };
    with_lines(text, words(text).filter(is_import).map(|(at, path)| (at, path.into())).collect())
}

/// Returns the Markdown without the HTML comments that are blocks, as Claude Code loads it.
pub fn without_comments(markdown: &str) -> String {
    let (mut kept, mut done) = (String::new(), 0);
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        let block = &markdown[range.clone()];
        if matches!(event, Event::Start(Tag::HtmlBlock))
            && block.trim_start().starts_with("<!--")
            && let Some((_, rest)) = block.split_once("-->")
        {
            kept += &markdown[done..range.start];
            done = range.end - if rest.trim().is_empty() { 0 } else { rest.len() };
        }
    }
    kept + &markdown[done..]
}

/// Yields each word that starts with `@`: its offset, and the rest of it.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let offset = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    text.split_ascii_whitespace()
        .filter_map(move |word| Some((offset(word), word.strip_prefix('@')?)))
}

fn between_backticks(text: &str) -> Vec<Range<usize>> {
    let (mut ranges, mut done) = (Vec::new(), 0);
    while let Some(start) = text[done..].find('`').map(|offset| done + offset) {
        // The cap bounds the number of searches that fail, each of which reads to the end.
        let length = text[start..].bytes().take(16).take_while(|&byte| byte == b'`').count();
        done = start + length;
        if let Some(offset) = text[done..].find(&text[start..done]) {
            done += offset + length;
            ranges.push(start..done);
        }
    }
    ranges
}

fn with_lines(text: &str, found: Vec<(usize, String)>) -> Vec<Import> {
    let (mut line, mut done) = (1, 0);
    let import = |(offset, path): (usize, String)| {
        line += text[done..offset.max(done)].matches('\n').count();
        done = offset.max(done);
        Import { path, line }
    };
    found.into_iter().take(MAX_IMPORTS + 1).map(import).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agent_finds_its_own_imports() {
        let cases: [(&str, &[&str], &[&str]); 10] = [
            (
                "See @README and @docs/a_b.md",
                &["README", "docs/a_b.md"],
                &["README", "docs/a_b.md"],
            ),
            ("me@example.com, @ home, @!, \\@a", &[], &[]),
            ("` @a` and ``x ` @b`` @c", &["c"], &["c"]),
            ("```\n@a\n```\n@b", &["b"], &["b"]),
            ("~~~\n@a\n~~~\n\n    @b", &[], &["a", "b"]),
            ("- **@a.md**\n> @b.md#part", &["a.md", "b.md"], &["b.md#part"]),
            ("@~/a.md @/b @../c", &["~/a.md", "/b", "../c"], &["/b", "../c"]),
            ("@my\\ notes.md", &["my notes.md"], &["my\\"]),
            ("<!--\n@a.md\n-->", &[], &["a.md"]),
            ("<rules>\n@a.md\n</rules>", &[], &["a.md"]),
        ];
        let paths = |found: Vec<Import>| found.into_iter().map(|i| i.path).collect::<Vec<_>>();
        for (text, claude, gemini) in cases {
            assert_eq!(paths(in_markdown(text)), claude, "{text}");
            assert_eq!(paths(outside_backticks(text)), gemini, "{text}");
        }
    }

    #[test]
    fn only_comments_that_are_blocks_are_dropped() {
        let kept = "a <!-- b -->\n\n```\n<!-- c -->\n```\n";
        assert_eq!(without_comments(&format!("<!-- one\n\ntwo -->\n{kept}")), kept);
        assert_eq!(without_comments("<!-- one --> rest\n<!-- open"), " rest\n<!-- open");
    }
}
