//! Reads a string constant from a Python script, which is never run.

/// The string that a line of `script` assigns to `name`, if that is made of plain literals.
pub fn assigned(script: &str, name: &str) -> Option<String> {
    let starts = script.rmatch_indices(name).map(|(at, _)| at);
    let mut starts = starts.filter(|&at| at == 0 || script.as_bytes()[at - 1] == b'\n');
    let value = starts.find_map(|at| {
        let rest = script[at + name.len()..].trim_start_matches(' ');
        let annotated = || rest.strip_prefix(':')?.trim_start().strip_prefix("str");
        annotated().unwrap_or(rest).trim_start_matches(' ').strip_prefix('=')
    })?;
    let value = value.trim_start_matches(' ');
    let (mut rest, is_wrapped) = value.strip_prefix('(').map_or((value, false), |it| (it, true));
    let mut text = String::new();
    loop {
        rest = if is_wrapped { rest.trim_start() } else { rest.trim_start_matches(' ') };
        match rest.chars().next() {
            Some('"' | '\'') => rest = read_literal(rest, &mut text)?,
            Some(')') if is_wrapped => return Some(text),
            None | Some('\n' | '#') if !is_wrapped => return Some(text),
            _ => return None,
        }
    }
}

/// Appends the value of the literal that `source` starts with, and returns what follows it.
fn read_literal<'a>(source: &'a str, out: &mut String) -> Option<&'a str> {
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| source.starts_with(quote))?;
    let mut chars = source[quote.len()..].chars();
    loop {
        if let Some(rest) = chars.as_str().strip_prefix(quote) {
            return Some(rest);
        }
        match chars.next()? {
            '\\' => match chars.next()? {
                '\n' => {}
                'n' => out.push('\n'),
                't' => out.push('\t'),
                escaped @ ('\\' | '"' | '\'') => out.push(escaped),
                // A wrong reading would give a wrong count, so any other escape is not guessed at.
                _ => return None,
            },
            other => out.push(other),
        }
    }
}
