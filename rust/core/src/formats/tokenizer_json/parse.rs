//! Parses JSON without a [`Value`] for each merge of a `tokenizer.json`. Gemma has half a million,
//! and making and freeing them would take a quarter of its first load.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::formats::token_strings::merge_parts;

/// The two tokens of each merge, laid end to end.
#[derive(Default)]
pub struct MergeList {
    text: String,
    ends: Vec<[usize; 2]>,
}

impl MergeList {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let starts = [0].into_iter().chain(self.ends.iter().map(|ends| ends[1]));
        let parts = |(start, &[middle, end]): (usize, &[usize; 2])| {
            (&self.text[start..middle], &self.text[middle..end])
        };
        starts.zip(&self.ends).map(parts)
    }

    fn push(&mut self, left: &str, right: &str) {
        self.text.extend([left, right]);
        self.ends.push([self.text.len() - right.len(), self.text.len()]);
    }
}

/// Parses an object, and returns its `model.merges` separately. Returns `None` for anything
/// unusual, which a plain parse must then read or report.
pub fn parse(bytes: &[u8]) -> Option<(Value, Option<MergeList>)> {
    let (mut parser, mut merges) = (serde_json::Deserializer::from_slice(bytes), None);
    let json = Node { place: Place::Top, merges: &mut merges }.deserialize(&mut parser).ok()?;
    parser.end().ok().map(|()| (json, merges))
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    Model,
    Vocab,
    Merges,
    Merge,
}

struct Node<'a> {
    place: Place,
    merges: &'a mut Option<MergeList>,
}

#[derive(Deserialize)]
struct Token<'a>(#[serde(borrow)] Cow<'a, str>);

impl Node<'_> {
    fn child(&mut self, place: Place) -> Node<'_> {
        Node { place, merges: self.merges }
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        match self.place {
            Place::Top | Place::Model => parser.deserialize_map(self),
            Place::Merges => parser.deserialize_seq(self),
            Place::Vocab | Place::Merge => parser.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an ordinary tokenizer.json")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            let value = match (self.place, &*key) {
                (Place::Top, "model") => {
                    *self.merges = None;
                    map.next_value_seed(self.child(Place::Model))?
                }
                (Place::Model, "vocab") => map.next_value_seed(self.child(Place::Vocab))?,
                (Place::Model, "merges") => map.next_value_seed(self.child(Place::Merges))?,
                _ => map.next_value()?,
            };
            entries.push((key, value));
        }
        if self.place == Place::Merge {
            return Err(Error::custom("not a merge"));
        }
        // Sorting the keys by their first bytes is much quicker than finding each one's place.
        entries.sort_by_cached_key(|(key, _)| {
            u128::from_be_bytes(std::array::from_fn(|at| *key.as_bytes().get(at).unwrap_or(&0)))
        });
        Ok(entries.into_iter().collect())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Value, A::Error> {
        if self.place == Place::Vocab {
            return std::iter::from_fn(|| items.next_element::<Value>().transpose()).collect();
        } else if self.place == Place::Merges {
            *self.merges = Some(MergeList::default());
            while items.next_element_seed(self.child(Place::Merge))?.is_some() {}
        } else {
            let parts = items.next_element()?.zip(items.next_element()?);
            let (Token(left), Token(right)) = parts.ok_or_else(|| Error::custom("not a merge"))?;
            self.merges.get_or_insert_default().push(&left, &right);
        }
        Ok(Value::Array(Vec::new()))
    }

    fn visit_str<E: Error>(self, line: &str) -> Result<Value, E> {
        let parts = merge_parts(line).filter(|_| self.place == Place::Merge);
        let (left, right) = parts.ok_or_else(|| E::custom("not a merge"))?;
        self.merges.get_or_insert_default().push(left, right);
        Ok(Value::Null)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_parse_or_gives_up() {
        let file = |vocab, merges| json!({"z": [1], "model": {"vocab": vocab, "merges": merges}});
        let read = |json: Value| parse(json.to_string().as_bytes());
        for vocab in [json!({"b": 0, "\"": 1}), json!([["a", -1.5]])] {
            let (json, merges) = read(file(vocab.clone(), json!(["a \n", ["\" ", "é"]]))).unwrap();
            assert_eq!(json, file(vocab, json!([])));
            assert_eq!(merges.unwrap().iter().collect::<Vec<_>>(), [("a", "\n"), ("\" ", "é")]);
        }
        for merge in [json!("a"), json!(["a"]), json!(["a", "b", "c"]), json!(1), json!({})] {
            assert!(read(file(json!({}), json!([merge]))).is_none());
        }
    }
}
