//! Checks a template's size, and rewrites the parts that minijinja would read differently from
//! jinja2. Lines keep their numbers.

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use crate::error::{Result, limit, too_deep, unsupported};

const MAX_CHARS: usize = 1 << 20;
const MAX_TOKENS: usize = 1 << 17;
/// minijinja may recurse once for each token of a tag, and for each `elif`.
const MAX_TAG_TOKENS: usize = 1 << 12;
const MAX_ELIFS: usize = 1 << 11;
/// Looking a name up costs one step, however long the name is.
const MAX_NAME_BYTES: usize = 128;

/// A filter that changes nothing. It keeps minijinja's compiler from applying an operator to
/// constants, which it would do by its own rules and with no budget.
pub const NOT_CONSTANT: &str = "_not_constant";

const UNSUPPORTED_TAGS: [&str; 7] =
    ["autoescape", "block", "do", "extends", "from", "import", "include"];

pub fn syntax() -> SyntaxConfig {
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    syntax.expect("the delimiters are the default ones")
}

/// Returns the source that minijinja is to compile.
pub fn prepare(source: &str) -> Result<String> {
    if source.chars().count() > MAX_CHARS {
        return Err(limit("is longer than 1,048,576 characters"));
    }
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let (mut prepared, mut copied_to) = (String::new(), 0);
    let (mut tag_start, mut elif_count) = (0, 0);
    let mut previous = Token::BlockEnd;
    for (index, token) in tokenize(&source, false, syntax()).enumerate() {
        let (token, span) = token?;
        let (start, end) = (span.start_offset as usize, span.end_offset as usize);
        let mut replace = |replacement: &str| {
            prepared.extend([&source[copied_to..start], replacement]);
            copied_to = end;
        };
        match (&previous, &token) {
            _ if index >= MAX_TOKENS => return Err(limit("has too many words and symbols")),
            (_, Token::BlockStart | Token::VariableStart) => tag_start = index,
            _ if index - tag_start > MAX_TAG_TOKENS => return Err(limit("has too long a tag")),
            (_, Token::Ident(name)) if name.len() > MAX_NAME_BYTES => {
                return Err(limit("has too long a name"));
            }
            (_, Token::Int(0..=0x7fff_ffff_ffff_ffff)) => {}
            (_, Token::Int(_) | Token::Int128(_)) => return Err(limit("has too large a number")),
            (Token::BlockStart, Token::Ident(tag)) => match *tag {
                // This tag marks what the assistant wrote, for training. It changes no text.
                "generation" => replace("with"),
                "endgeneration" => replace("endwith"),
                "elif" if elif_count == MAX_ELIFS => return Err(too_deep()),
                "elif" => elif_count += 1,
                _ if UNSUPPORTED_TAGS.contains(tag) => {
                    return Err(unsupported(format!("the tag `{tag}`")));
                }
                _ => {}
            },
            (Token::ParenOpen | Token::Comma, Token::Mul) => {
                return Err(unsupported("`*` to spread the arguments of a call"));
            }
            (_, Token::Plus | Token::Mul | Token::Tilde) => {
                replace(&format!("|{NOT_CONSTANT} {}", &source[start..end]));
            }
            (_, Token::String(_)) => replace(&with_python_escapes(&source[start..end])?),
            _ => {}
        }
        previous = token;
    }
    Ok(prepared + &source[copied_to..])
}

/// Rewrites the escapes of a string literal that mean something else to minijinja.
fn with_python_escapes(literal: &str) -> Result<String> {
    let mut rewritten = String::new();
    let mut chars = literal.chars();
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            None => rewritten.push(c),
            Some('/') => rewritten += r"\\/",
            Some('a') => rewritten += r"\x07",
            Some('v') => rewritten += r"\x0b",
            // This joins two lines. Adjacent literals are joined too.
            Some('\n') => rewritten.extend([&literal[..1], "\n", &literal[..1]]),
            Some('U') => {
                let digits: String = chars.by_ref().take(8).collect();
                let c = u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32);
                let c = c.ok_or_else(|| unsupported(r"a `\U` escape that is no character"))?;
                let mut units = [0; 2];
                rewritten
                    .extend(c.encode_utf16(&mut units).iter().map(|it| format!(r"\u{it:04x}")));
            }
            Some('N') => return Err(unsupported(r"the escape `\N`")),
            Some(other) => rewritten.extend([c, other]),
        }
    }
    Ok(rewritten)
}
