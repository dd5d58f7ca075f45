//! Describes changes to a body separately from it, so that untouched parts stay exactly as given.

use std::collections::BTreeMap;

use crate::request::Json;

/// A change to a JSON value.
#[derive(Debug, Clone, PartialEq)]
pub enum Patch {
    /// The value is taken out of its list or its object.
    Remove,
    /// This takes the value's place.
    Set(Json),
    /// The value is an object, and these of its fields change.
    Fields(BTreeMap<String, Patch>),
    /// The value is a list, and these of its items change.
    Items(BTreeMap<usize, Patch>),
}

impl Patch {
    /// Returns a changed copy of the value that this patch was made for.
    pub fn applied_to(&self, value: &Json) -> Json {
        let changed = |patch: Option<&Self>, value: &Json| match patch {
            None => Some(value.clone()),
            Some(Self::Remove) => None,
            Some(patch) => Some(patch.applied_to(value)),
        };
        match self {
            Self::Remove => Json::Null,
            Self::Set(new) => new.clone(),
            Self::Fields(patches) => {
                let field = |(key, value): &(String, Json)| {
                    Some((key.clone(), changed(patches.get(key), value)?))
                };
                Json::Object(value.fields().iter().filter_map(field).collect())
            }
            Self::Items(patches) => {
                let item = |(index, value)| changed(patches.get(&index), value);
                Json::Array(value.items().iter().enumerate().filter_map(item).collect())
            }
        }
    }

    /// Changes the value at a path, such as `messages[3].content`, in place of any earlier change.
    pub(super) fn set(&mut self, path: &str, patch: Self) {
        let mut place = self;
        for step in steps(path) {
            match (step, &*place) {
                (Step::Key(_), Self::Fields(_)) | (Step::Index(_), Self::Items(_)) => {}
                (Step::Key(_), _) => *place = Self::Fields(BTreeMap::new()),
                (Step::Index(_), _) => *place = Self::Items(BTreeMap::new()),
            }
            place = match (step, place) {
                (Step::Key(key), Self::Fields(it)) => it.entry(key.into()).or_insert(Self::Remove),
                (Step::Index(index), Self::Items(it)) => it.entry(index).or_insert(Self::Remove),
                _ => unreachable!("the patch was just made to suit the step"),
            };
        }
        *place = patch;
    }
}

/// Returns the value at a path.
pub fn value_at<'a>(body: &'a Json, path: &str) -> Option<&'a Json> {
    steps(path).try_fold(body, |value, step| match step {
        Step::Key(key) => value.get(key),
        Step::Index(index) => value.items().get(index),
    })
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

fn steps(path: &str) -> impl Iterator<Item = Step<'_>> {
    path.split(['.', '[']).map(|step| {
        let index = step.strip_suffix(']').and_then(|digits| digits.parse().ok());
        index.map_or(Step::Key(step), Step::Index)
    })
}
