//! Python's types as minijinja's values.
//!
//! A `list` is a `Vec<Value>`, a `dict` is a [`Dict`], and `Markup` is a safe string. This module
//! adds the types that minijinja lacks.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::atomic::{self, AtomicBool};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use indexmap::IndexMap;
use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr, Tuple, ValueKind};
use minijinja::{State, Value};

use crate::budget::{self, ITEM_BYTES};
use crate::error::{Result, failure, forbidden, unsupported};

pub type Dict = IndexMap<Value, Value>;

pub fn as_dict(value: &Value) -> Option<&Dict> {
    value.downcast_object_ref()
}

/// Returns the items of a list or a tuple.
pub fn as_slice(value: &Value) -> Option<&[Value]> {
    let list = value.downcast_object_ref::<Vec<Value>>().map(Vec::as_slice);
    list.or_else(|| value.downcast_object_ref::<Tuple>().map(|tuple| &**tuple))
}

/// Returns an `int` or a `bool` as a number.
pub fn as_int(value: &Value) -> Option<i128> {
    let is_whole = value.is_integer() || value.kind() == ValueKind::Bool;
    is_whole.then(|| value.clone().try_into().ok()).flatten()
}

/// Returns any number, or a `bool`, as a float.
pub fn as_float(value: &Value) -> Option<f64> {
    as_int(value).map(|int| int as f64).or_else(|| value.clone().try_into().ok())
}

pub fn is_range(value: &Value) -> bool {
    value.kind() == ValueKind::Iterable && value.downcast_object_ref::<View>().is_none()
}

pub fn is_generator(value: &Value) -> bool {
    value.downcast_object_ref::<View>().is_some_and(|view| view.name == GENERATOR)
}

/// Returns all that a container holds, a dict's keys included.
pub fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let items =
        as_slice(value).or_else(|| value.downcast_object_ref::<View>().map(|it| &*it.items));
    let pairs = as_dict(value).into_iter().flatten().flat_map(|(key, value)| [key, value]);
    items.into_iter().flatten().chain(pairs)
}

/// Returns what Python's `for` would get from a value, and pays a step for each item.
pub fn iterate(value: &Value) -> Result<Cow<'_, [Value]>> {
    let items = if let Some(items) = as_slice(value) {
        items.into()
    } else if let Some(view) = value.downcast_object_ref::<View>() {
        let is_used_up =
            view.name == GENERATOR && view.was_read.swap(true, atomic::Ordering::Relaxed);
        if is_used_up { Cow::default() } else { view.items.as_slice().into() }
    } else if value.is_none() {
        return Err(failure("none is not iterable"));
    } else {
        budget::allow(value.len().unwrap_or(0), ITEM_BYTES)?;
        value.try_iter()?.collect::<Vec<_>>().into()
    };
    budget::spend(items.len())?;
    Ok(items)
}

/// Collects a list whose length is not known beforehand.
pub fn collect<T: Into<Value>>(items: impl Iterator<Item = T>) -> Result<Vec<Value>> {
    let mut list = Vec::new();
    for item in items {
        budget::check_size(list.len() * ITEM_BYTES)?;
        list.push(item.into());
    }
    Ok(list)
}

/// Makes a dict. Its keys must be of types whose hashes a template cannot make collide.
pub fn dict(pairs: impl IntoIterator<Item = (Value, Value)>) -> Result<Dict> {
    let checked = pairs.into_iter().map(|(key, value)| match key.kind() {
        ValueKind::String | ValueKind::None | ValueKind::Undefined | ValueKind::Bool => {
            budget::spend(key.as_str().map_or(0, str::len) / budget::READ_BYTES_PER_STEP)?;
            Ok((key, value))
        }
        ValueKind::Number if key.as_i64().is_some() => Ok((key, value)),
        kind => Err(unsupported(format!("this kind of {kind} as the key of a dict"))),
    });
    checked.collect()
}

pub fn pairs(dict: &Dict) -> Vec<Value> {
    dict.iter().map(|(key, value)| Tuple::from([key.clone(), value.clone()]).into()).collect()
}

/// Makes a text that is `Markup` if `original` is.
pub fn text_like(original: &Value, text: &str) -> Value {
    if original.is_safe() { Value::from_safe_string(text.into()) } else { text.into() }
}

pub const GENERATOR: &str = "generator";

/// A dict's keys, values or items, or the generator that a filter such as `select` returns.
///
/// A generator differs from a list: it is true even if empty, and it can be read only once.
#[derive(Debug)]
pub struct View {
    pub name: &'static str,
    pub items: Vec<Value>,
    was_read: AtomicBool,
}

pub fn view(name: &'static str, items: Vec<Value>) -> Value {
    Value::from_object(View { name, items, was_read: false.into() })
}

impl Object for View {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let view = self.clone();
        Enumerator::Iter(Box::new((0..self.items.len()).map(move |at| view.items[at].clone())))
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.name == GENERATOR || !self.items.is_empty()
    }
}

/// A method that was named and not called. `schema.items` gives one, even if that is a key too.
#[derive(Debug)]
pub struct Method;

impl Object for Method {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, _: &mut State, _: &[Value]) -> Result<Value> {
        Err(unsupported("a method that it stored in a variable"))
    }
}

type Attributes = Mutex<BTreeMap<Box<str>, Value>>;

/// What `namespace()` returns: the one value that can change.
///
/// The rendering owns the attributes, so namespaces that hold each other neither leak nor nest.
#[derive(Debug)]
pub struct Namespace(Weak<Attributes>);

impl Namespace {
    /// What a `BTreeMap` allocates for its first entry.
    const BYTES: usize = 512;

    pub fn new(state: &mut State) -> Result<Self> {
        budget::occupy(Self::BYTES)?;
        let attributes = Arc::default();
        let namespace = Self(Arc::downgrade(&attributes));
        state.get_or_insert_extension_with(Vec::<Arc<Attributes>>::new).push(attributes);
        Ok(namespace)
    }

    pub fn set(&self, name: &str, value: Value) -> Result<()> {
        if name.starts_with('_') {
            return Err(forbidden("begins the name of a namespace's attribute with an underscore"));
        }
        let attributes = self.0.upgrade().expect("the rendering is not over");
        let mut attributes = attributes.lock().unwrap_or_else(PoisonError::into_inner);
        match attributes.insert(name.into(), value) {
            None => budget::occupy(name.len() + 4 * ITEM_BYTES),
            Some(_) => Ok(()),
        }
    }
}

impl Object for Namespace {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        self.0.upgrade()?.lock().ok()?.get(name).cloned()
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.0.as_ptr().cmp(&other.downcast_ref::<Self>()?.0.as_ptr()))
    }
}
