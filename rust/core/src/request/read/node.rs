//! A value in a body with its path, so that whatever is wrong with it can be named.

use crate::error::{Error, Result};
use crate::request::json::{self, Json};

#[derive(Clone)]
pub struct Node<'a> {
    pub json: &'a Json,
    pub path: String,
}

impl<'a> Node<'a> {
    /// Returns the field, unless it is missing or null. Camel case matches too, as at Google.
    pub fn get(&self, key: &str) -> Option<Self> {
        self.find(key).map(|(key, json)| self.field(key, json))
    }

    /// Each field that is not null, with its key.
    pub fn fields(&self) -> impl Iterator<Item = (&'a str, Self)> {
        let fields = self.json.fields().iter().filter(|(_, json)| *json != Json::Null);
        fields.map(|(key, json)| (&**key, self.field(key, json)))
    }

    pub fn field(&self, key: &str, json: &'a Json) -> Self {
        let path = if self.path.is_empty() { key.into() } else { [&self.path, ".", key].concat() };
        Self { json, path }
    }

    fn find(&self, key: &str) -> Option<(&'a str, &'a Json)> {
        let mut fields = self.json.fields().iter().rev().map(|(name, value)| (&**name, value));
        fields.find(|&(name, value)| spells(name, key) && !matches!(value, Json::Null))
    }

    /// The first of these fields that it has.
    pub fn any(&self, keys: &[&str]) -> Option<Self> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub fn has(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    pub fn is_true(&self, key: &str) -> bool {
        matches!(self.find(key), Some((_, Json::Bool(true))))
    }

    pub fn required(&self, key: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| self.invalid(&format!("needs {key:?}")))
    }

    /// The field if it is there, which must then be an object.
    pub fn object(&self, key: &str) -> Result<Option<Self>> {
        self.get(key).map(Self::into_object).transpose()
    }

    pub fn required_object(&self, key: &str) -> Result<Self> {
        self.required(key)?.into_object()
    }

    /// The field if it is there, which must then be a string.
    pub fn text(&self, key: &str) -> Result<Option<&'a str>> {
        match self.find(key) {
            None => Ok(None),
            Some((_, Json::String(text))) => Ok(Some(text)),
            Some(_) => Err(self.required(key)?.wrong_type("a string")),
        }
    }

    pub fn required_text(&self, key: &str) -> Result<&'a str> {
        self.text(key)?.ok_or_else(|| self.invalid(&format!("needs {key:?}, as a string")))
    }

    /// The field if it is there, which must then be a whole number.
    pub fn number(&self, key: &str) -> Result<Option<usize>> {
        let Some(field) = self.get(key) else { return Ok(None) };
        let number = if let Json::Number(number) = field.json { number.as_f64() } else { None };
        let whole = number.filter(|it| *it >= 0.0 && it.fract() == 0.0);
        whole.map(|it| Some(it as usize)).ok_or_else(|| field.wrong_type("a whole number"))
    }

    /// The items of a field that must be a list if it is there.
    pub fn list(&self, key: &str) -> Result<Vec<Self>> {
        self.get(key).map_or(Ok(Vec::new()), |list| list.items())
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        let Json::Array(items) = self.json else { return Err(self.wrong_type("a list")) };
        let item = |(index, json)| Self { json, path: format!("{}[{index}]", self.path) };
        Ok(items.iter().enumerate().map(item).collect())
    }

    /// Returns the items of a list, or else the value alone.
    pub fn one_or_more(self) -> Vec<Self> {
        if let Json::Array(_) = self.json { self.items().unwrap_or_default() } else { vec![self] }
    }

    /// Checks that this is an object. An empty list passes, since Lua writes both as `{}`.
    pub fn into_object(self) -> Result<Self> {
        match self.json {
            Json::Object(_) => Ok(self),
            Json::Array(items) if items.is_empty() => Ok(self),
            _ => Err(self.wrong_type("an object")),
        }
    }

    /// Returns the value, after checking that all of it is JSON and so can be counted.
    pub fn data(&self) -> Result<&'a Json> {
        match self.json.find_path(&mut |json| matches!(json, Json::Foreign(_))) {
            None => Ok(self.json),
            Some((steps, json)) => {
                Err(Self { json, path: [&*self.path, &steps].concat() }.wrong_type("JSON data"))
            }
        }
    }

    pub fn wrong_type(&self, expected: &str) -> Error {
        let found = match self.json {
            Json::Foreign(name) => &format!("a value of type {name}, which cannot be counted"),
            Json::Null => "null",
            Json::Bool(_) => "a boolean",
            Json::Number(_) => "a number",
            Json::String(_) => "a string",
            Json::Array(_) => "a list",
            Json::Object(_) => "an object",
        };
        Error::Type(format!("{} must be {expected}, not {found}", json::shown(&self.path)))
    }

    pub fn invalid(&self, problem: &str) -> Error {
        Error::Argument(format!("{} {problem}", json::shown(&self.path)))
    }
}

/// Whether a field's name is this key, in snake case or in camel case.
pub fn spells(name: &str, key: &str) -> bool {
    let letters = name.bytes().map(|byte| byte.to_ascii_lowercase());
    name == key || name.len() < key.len() && letters.eq(key.bytes().filter(|&byte| byte != b'_'))
}
