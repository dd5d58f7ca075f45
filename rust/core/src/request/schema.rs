//! A JSON Schema with its references followed, as providers write one out for a model.
//!
//! A schema may contain itself, as a tree's node does. The inner copy is then left open. A loop of
//! nothing but `$ref`s is an error. A `$ref` that leads out of the schema, or to nothing, cannot be
//! counted.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::ptr;

use super::form::SchemaField;
use super::json::{Json, MAX_DEPTH};
use crate::error::{Error, Result, memory};

/// The most bytes that following one request's references may add. Each copied schema costs
/// [`SCHEMA_BYTES`] plus its text. Without a limit, a few definitions that each use the next one
/// twice would expand to billions.
const MAX_ADDED_BYTES: usize = 1 << 24;
const SCHEMA_BYTES: usize = 64;

static OPEN: Json = Json::Null;

pub struct Schema<'a> {
    /// The schema as written, and the target of its `$ref`. The first one's keywords win.
    sources: [&'a Json; 2],
    pub alternatives: Vec<Schema<'a>>,
    pub items: Option<Box<Schema<'a>>>,
    pub properties: Vec<Property<'a>>,
}

pub struct Property<'a> {
    pub name: &'a str,
    pub is_required: bool,
    pub schema: Schema<'a>,
}

impl<'a> Schema<'a> {
    pub fn get(&self, keyword: &str) -> Option<&'a Json> {
        self.sources.iter().find_map(|source| source.get(keyword))
    }

    /// Returns a keyword's value even if it is null, as a `default` may be.
    pub fn get_or_null(&self, keyword: &str) -> Option<&'a Json> {
        let mut fields = self.sources.iter().flat_map(|source| source.fields());
        fields.find(|(key, _)| key == keyword).map(|(_, value)| value)
    }

    pub fn text(&self, keyword: &str) -> &'a str {
        self.get(keyword).and_then(Json::as_str).unwrap_or_default()
    }

    /// Returns the names of its types. Without a `type`, they are inferred from its other keywords.
    pub fn types(&self) -> Vec<&'a str> {
        match self.get("type") {
            Some(Json::String(name)) => vec![name],
            Some(names) => {
                // A name that came twice would have its schema written twice, at every level.
                let mut seen = HashSet::new();
                names
                    .items()
                    .iter()
                    .filter_map(Json::as_str)
                    .filter(|&it| seen.insert(it))
                    .collect()
            }
            None if !self.properties.is_empty() => vec!["object"],
            None if self.items.is_some() => vec!["array"],
            None => Vec::new(),
        }
    }

    /// The values that it allows, if it lists them.
    pub fn values(&self) -> &'a [Json] {
        let only = || self.get("const").map(std::slice::from_ref);
        self.get("enum").map(Json::items).or_else(only).unwrap_or_default()
    }
}

/// Refuses a schema with a `$ref` that loops.
pub fn check(schema: &Json, path: &str) -> Result<()> {
    let mut references = References::new(schema);
    schema.find_path(&mut |json| references.follow(json).is_none()).map_or(Ok(()), |(steps, _)| {
        Err(Error::Argument(format!(
            "{path}{steps}.$ref loops, or passes through more than {MAX_DEPTH} others, and reaches \
             no schema; point it at one"
        )))
    })
}

/// Follows the references of one request's schemas.
#[derive(Default)]
pub struct Expander {
    added_bytes: Cell<usize>,
}

impl Expander {
    pub fn expand<'a>(&self, field: &'a SchemaField) -> Result<Schema<'a>> {
        let root = &*field.json;
        let (references, added_bytes) = (References::new(root), &self.added_bytes);
        let mut walk =
            Walk { references, enclosing: Vec::new(), added_bytes, is_out_of_memory: false };
        let schema = walk.schema(root, false);
        if walk.is_out_of_memory {
            return Err(Error::Memory("the request"));
        }
        if let Some(pointer) = walk.references.dangling {
            let what = format!("a schema whose $ref {pointer:?} leads to nothing in it");
            return Err(Error::Unsupported(what));
        }
        schema.ok_or_else(|| {
            Error::Limit(format!(
                "{} is over {} MiB or nested more than {MAX_DEPTH} deep once each $ref is \
                 followed; simplify it",
                field.path,
                MAX_ADDED_BYTES >> 20
            ))
        })
    }
}

struct Walk<'a, 'b> {
    references: References<'a>,
    enclosing: Vec<&'a Json>,
    added_bytes: &'b Cell<usize>,
    is_out_of_memory: bool,
}

impl<'a> Walk<'a, '_> {
    /// Expands a schema, or returns `None` past a limit. `is_copy` means that a reference led here.
    fn schema(&mut self, written: &'a Json, is_copy: bool) -> Option<Schema<'a>> {
        // Pydantic 1 wraps a reference in `allOf`, to give it a description.
        let wrapped = written.get("allOf").map(Json::items).filter(|all| all.len() == 1);
        let mut target = self.references.follow(wrapped.map_or(written, |all| &all[0]))?;
        if self.enclosing.iter().any(|&outer| ptr::eq(outer, target)) {
            target = &OPEN;
        }
        let is_copy = is_copy || !ptr::eq(written, target);
        if is_copy {
            let before = self.added_bytes.get();
            let after = before + SCHEMA_BYTES + own_bytes(written) + own_bytes(target);
            self.added_bytes.set(after);
            // Each time the copies double, there must be room for twice as many, and their text.
            if before.leading_zeros() != after.leading_zeros() {
                self.is_out_of_memory |= memory::ensure(32 * after, "the request").is_err();
            }
        }
        if self.is_out_of_memory {
            return None;
        }
        if self.added_bytes.get() > MAX_ADDED_BYTES || self.enclosing.len() > MAX_DEPTH {
            return None;
        }

        self.enclosing.push(target);
        let (alternatives, properties) = (Vec::new(), Vec::new());
        let mut schema =
            Schema { sources: [written, target], alternatives, items: None, properties };
        for inner in
            ["anyOf", "oneOf"].iter().filter_map(|key| target.get(key)).flat_map(Json::items)
        {
            schema.alternatives.push(self.schema(inner, is_copy)?);
        }
        if let Some(items) = schema.get("items") {
            schema.items = Some(Box::new(self.schema(items, is_copy)?));
        }
        let required = schema.get("required").map(Json::items).unwrap_or_default();
        let required: HashSet<_> = required.iter().filter_map(Json::as_str).collect();
        for (name, inner) in schema.get("properties").map(Json::fields).unwrap_or_default() {
            let (is_required, inner) = (required.contains(&**name), self.schema(inner, is_copy)?);
            schema.properties.push(Property { name, is_required, schema: inner });
        }
        for part in target.get("allOf").map(Json::items).unwrap_or_default() {
            schema.properties.append(&mut self.schema(part, is_copy)?.properties);
        }
        self.enclosing.pop();
        Some(schema)
    }
}

/// Estimates the bytes of a schema's own text, without the schemas inside it.
fn own_bytes(schema: &Json) -> usize {
    fn all_bytes(json: &Json) -> usize {
        let fields = json.fields().iter().map(|(key, value)| key.len() + all_bytes(value));
        let inner: usize = fields.chain(json.items().iter().map(all_bytes)).sum();
        1 + inner + json.as_str().map_or(0, str::len)
    }
    let own = schema.fields().iter().map(|(keyword, value)| match &**keyword {
        "properties" => value.fields().iter().map(|(name, _)| name.len()).sum(),
        "items" | "anyOf" | "oneOf" | "allOf" | "$defs" | "definitions" => 0,
        _ => all_bytes(value),
    });
    own.sum()
}

/// Finds what the references in one schema point at.
struct References<'a> {
    root: &'a Json,
    /// An index of each object that a pointer has passed through, to keep lookups quick.
    indexes: HashMap<*const Json, HashMap<&'a str, &'a Json>>,
    /// Where each pointer that has been followed ends.
    targets: HashMap<&'a str, &'a Json>,
    /// The schemas that have a name, by the reference to it. It is filled on first use.
    anchors: Option<HashMap<String, &'a Json>>,
    /// The first reference that led to nothing.
    dangling: Option<&'a str>,
}

impl<'a> References<'a> {
    fn new(root: &'a Json) -> Self {
        Self {
            root,
            indexes: HashMap::new(),
            targets: HashMap::new(),
            anchors: None,
            dangling: None,
        }
    }

    /// Follows references from `json` to a schema that is not one. Returns `None` for a loop.
    fn follow(&mut self, json: &'a Json) -> Option<&'a Json> {
        self.follow_within(json, MAX_DEPTH)
    }

    fn follow_within(&mut self, json: &'a Json, max_steps: usize) -> Option<&'a Json> {
        let Some(pointer) = json.text("$ref") else { return Some(json) };
        if let Some(target) = self.targets.get(pointer) {
            return Some(target);
        }
        let next = self.find(pointer).unwrap_or_else(|| {
            self.dangling.get_or_insert(pointer);
            &OPEN
        });
        let target = self.follow_within(next, max_steps.checked_sub(1)?)?;
        self.targets.insert(pointer, target);
        Some(target)
    }

    fn find(&mut self, reference: &str) -> Option<&'a Json> {
        // A reference may start with the schema's own `$id`.
        let own_id = self.root.text("$id").unwrap_or_default();
        let local = reference.strip_prefix(own_id).unwrap_or(reference);
        let found = [local.into(), percent_decoded(local)]
            .iter()
            .find_map(|it: &String| self.at_pointer(it));
        let root = self.root;
        found.or_else(|| self.anchors.get_or_insert_with(|| anchors(root)).get(local).copied())
    }

    fn at_pointer(&mut self, fragment: &str) -> Option<&'a Json> {
        let pointer = if fragment.is_empty() { "" } else { fragment.strip_prefix('#')? };
        let mut steps = pointer.split('/');
        steps.next().filter(|before_first| before_first.is_empty())?;
        steps.try_fold(self.root, |json, step| {
            if let Json::Array(items) = json {
                return items.get(step.parse::<usize>().ok()?);
            }
            let index = || json.fields().iter().map(|(key, value)| (&**key, value)).collect();
            let key = step.replace("~1", "/").replace("~0", "~");
            self.indexes.entry(json).or_insert_with(index).get(&*key).copied()
        })
    }
}

/// Finds each schema that has an `$anchor` or an `$id`.
fn anchors(root: &Json) -> HashMap<String, &Json> {
    let mut found = HashMap::new();
    root.find_path(&mut |json| {
        found.extend(json.text("$anchor").map(|name| (format!("#{name}"), json)));
        found.extend(json.text("$id").map(|id| (id.to_owned(), json)));
        false
    });
    found
}

fn percent_decoded(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(b"%".iter().chain(piece.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
