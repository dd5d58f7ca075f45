//! The YAML between two `---` lines at the start of a skill, a subagent or a rule.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser};

/// The first value of each key. A key within another is written `outer.inner`.
#[derive(Default)]
pub struct FrontMatter(HashMap<String, String>);

/// A mapping or a list that the parser is inside.
enum Open {
    /// It holds the key whose value comes next, if one does.
    Mapping(Option<String>),
    List,
}

impl FrontMatter {
    /// Splits a file into its front matter, which may be empty, and its body.
    pub fn split(text: &str) -> (&str, &str) {
        let mut lines = text.split_inclusive('\n');
        let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else {
            return ("", text);
        };
        let mut end = first.len();
        for line in lines {
            if line.trim_end() == "---" {
                return (&text[first.len()..end], &text[end + line.len()..]);
            }
            end += line.len();
        }
        ("", text)
    }

    /// Reads the front matter of a file.
    pub fn parse(text: &str) -> Self {
        let yaml = Self::split(text).0;
        // People write `description: Use it when: ...`, which is not YAML. Its text still counts.
        Self::from_yaml(yaml).unwrap_or_else(|| {
            let pairs = yaml.lines().filter_map(|line| line.split_once(':'));
            Self(pairs.map(|(key, value)| (key.into(), value.trim().into())).collect())
        })
    }

    /// Reads YAML, or returns `None` if it is not valid. Aliases are not expanded.
    pub fn from_yaml(yaml: &str) -> Option<Self> {
        let (mut fields, mut open) = (HashMap::new(), Vec::new());
        for event in Parser::new_from_str(yaml) {
            match event.ok()?.0 {
                Event::Scalar(text, ..) => match &mut open[..] {
                    [.., Open::Mapping(key @ None)] => {
                        *key = Some(text.into());
                        continue;
                    }
                    [Open::Mapping(Some(key))] | [Open::Mapping(Some(key)), Open::List] => {
                        fields.entry(key.clone()).or_insert(text.into());
                    }
                    [Open::Mapping(Some(outer)), Open::Mapping(Some(inner))] => {
                        fields.insert(format!("{outer}.{inner}"), text.into());
                    }
                    _ => {}
                },
                Event::MappingStart(..) => open.push(Open::Mapping(None)),
                Event::SequenceStart(..) => {
                    open.push(Open::List);
                    continue;
                }
                Event::MappingEnd | Event::SequenceEnd => _ = open.pop(),
                _ => {}
            }
            // A value has ended, so a key comes next.
            if let Some(Open::Mapping(key)) = open.last_mut() {
                *key = None;
            }
        }
        Some(Self(fields))
    }

    /// Returns a key's value, unless it is empty.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| value.trim()).filter(|value| !["", "~"].contains(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_as_people_write_them() {
        let cases = [
            ("a: one", Some("one")),
            ("a: \"one: \\\"two\\\"\" # note", Some("one: \"two\"")),
            ("a: >-\n  one\n  two\nb: c", Some("one two")),
            ("b:\n  a: inner\na: |\n  one\n  two", Some("one\ntwo")),
            ("b: [x, y]\na:\n  - one\n  - two", Some("one")),
            ("a: Use it when: asked", Some("Use it when: asked")),
            ("a: **/*.ts", Some("**/*.ts")),
            ("a: []", None),
            ("a:\nb: c", None),
            ("b:\n  a: inner", None),
        ];
        for (yaml, expected) in cases {
            let text = format!("---\n{yaml}\n---\nbody\n---\n");
            assert_eq!(FrontMatter::parse(&text).get("a"), expected, "{yaml}");
            assert_eq!(FrontMatter::split(&text).1, "body\n---\n");
        }
    }
}
