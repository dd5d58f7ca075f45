//! Finds where source code is best broken, by its indentation and its blank lines.
//!
//! No language is parsed. A block's lines are indented more than its first one, so the least
//! indented line in reach starts one of the outermost blocks.

use std::cmp::Reverse;
use std::ops::Range;

/// How far to read past a chunk's longest possible end, to see the next line.
pub const LOOKAHEAD_BYTES: usize = 1024;

const TAB_WIDTH: usize = 4;

/// The words that continue the statement above them, although they are not indented further.
const CONTINUATIONS: [&str; 14] = [
    "catch", "done", "elif", "else", "elseif", "elsif", "end", "ensure", "esac", "except", "fi",
    "finally", "rescue", "where",
];

/// In C, a `#` before one of these words does not start a comment.
const DIRECTIVES: [&str; 5] = ["define", "endif", "include", "pragma", "undef"];

/// A place between two lines.
pub struct Break {
    pub byte_offset: usize,
    /// How deep inside blocks it is. It is 0 between the outermost ones, and `usize::MAX` between
    /// lines that belong together, such as a comment and the function under it.
    pub depth: usize,
    is_at_blank_line: bool,
}

/// Returns the places in `bytes` where a chunk of `text` may end, the best first.
pub fn breaks(text: &str, bytes: Range<usize>) -> Vec<Break> {
    let (mut found, mut above) = (Vec::new(), None::<Line>);
    // The indentation of a decorator or a block comment that goes on over several lines.
    let mut open_preamble = None;
    // The index of the first break that has been followed only by comments so far.
    let mut before_comments = 0;
    for line in lines(text) {
        let goes_on = line.continues_statement();
        let is_in_preamble = open_preamble.is_some();
        if open_preamble.is_some_and(|indent| line.indent <= indent && !goes_on) {
            open_preamble = None;
        }
        if open_preamble.is_none() && line.opens_preamble() {
            open_preamble = Some(line.indent);
        }
        if let Some(above) = above.replace(line).filter(|above| above.end > bytes.start) {
            if above.end > bytes.end {
                break;
            }
            let is_at_blank_line = above.end < line.start;
            let is_bound = goes_on || !is_at_blank_line && (is_in_preamble || above.is_preamble());
            found.push(Break {
                // Blank lines go with the code above them, if there is room.
                byte_offset: if line.start <= bytes.end { line.start } else { above.end },
                depth: if is_bound { usize::MAX } else { line.indent },
                is_at_blank_line,
            });
        }
        // A comment at the margin, in the middle of a block, is as deep as the code after it.
        if !line.is_preamble() && open_preamble.is_none() {
            for earlier in &mut found[before_comments..] {
                earlier.depth = earlier.depth.max(line.indent);
            }
            before_comments = found.len();
        }
    }
    found.sort_by_key(|it| (it.depth, !it.is_at_blank_line, Reverse(it.byte_offset)));
    found
}

/// A line that is not blank.
#[derive(Clone, Copy)]
struct Line<'a> {
    start: usize,
    /// After its line break.
    end: usize,
    indent: usize,
    /// Without the whitespace around it.
    code: &'a str,
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut end = 0;
    text.split_inclusive('\n').filter_map(move |line| {
        end += line.len();
        let margin = line.bytes().take_while(|byte| matches!(byte, b' ' | b'\t'));
        let indent = margin.map(|byte| if byte == b'\t' { TAB_WIDTH } else { 1 }).sum();
        let code = line.trim_ascii().trim_start_matches('\u{FEFF}');
        (!code.is_empty()).then_some(Line { start: end - line.len(), end, indent, code })
    })
}

impl Line<'_> {
    /// Whether it is a comment, a decorator or an attribute, which belongs to the line under it.
    fn is_preamble(&self) -> bool {
        let code = self.code;
        // These marks also start blocks, as in JavaScript's `#private() {` and CSS's `@media {`.
        let opens_block = code.ends_with('{');
        match code.strip_prefix('#').map(first_word) {
            Some(word) => word.is_empty() || !opens_block && !DIRECTIVES.contains(&word),
            None => {
                ["//", "/*", "*/", "--", ";", "%"].iter().any(|it| code.starts_with(it))
                    || !opens_block && (code.starts_with("* ") || code.starts_with('@'))
                    || code == "*"
                    || code.starts_with('[') && code.ends_with(']')
            }
        }
    }

    /// Whether it starts a decorator, an attribute or a block comment that it does not finish.
    fn opens_preamble(&self) -> bool {
        let code = self.code;
        let is_unclosed = || code.matches(['(', '[']).count() > code.matches([')', ']']).count();
        (code.starts_with('@') || code.starts_with("#[")) && is_unclosed()
            || code.starts_with("/*") && !code.contains("*/")
    }

    fn continues_statement(&self) -> bool {
        self.code.starts_with([')', ']', '}'])
            || self.code.starts_with("*/")
            || self.code == "{"
            || CONTINUATIONS.contains(&first_word(self.code))
    }
}

fn first_word(code: &str) -> &str {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}
