//! Matches the arguments of a call to parameters, by position or by name, as Python does.

use minijinja::Value;

use crate::error::{Result, failure};
use crate::values::as_int;

/// Splits a call's arguments into the positional ones and the pairs of names and values.
pub fn split(arguments: &[Value]) -> (&[Value], Vec<(Value, Value)>) {
    match arguments.split_last() {
        Some((last, positional)) if last.is_kwargs() => {
            let pairs = last.as_object().and_then(|named| named.try_iter_pairs());
            (positional, pairs.into_iter().flatten().collect())
        }
        _ => (arguments, Vec::new()),
    }
}

/// Returns the argument for each of `parameters`.
pub fn bind<const N: usize>(arguments: &[Value], parameters: [&str; N]) -> Result<[Argument; N]> {
    let (positional, named) = split(arguments);
    if positional.len() > N {
        return Err(failure("a call has too many arguments"));
    }
    let mut bound: [_; N] = std::array::from_fn(|at| Argument(positional.get(at).cloned()));
    for (name, value) in named {
        match parameters.iter().position(|&parameter| name.as_str() == Some(parameter)) {
            Some(at) if at >= positional.len() => bound[at] = Argument(Some(value)),
            _ => return Err(failure(format!("a call has the unexpected argument {name}"))),
        }
    }
    Ok(bound)
}

/// An argument that may have been left out.
pub struct Argument(pub Option<Value>);

impl Argument {
    pub fn required(&self) -> Result<&Value> {
        self.0.as_ref().ok_or_else(|| failure("a call lacks an argument"))
    }

    /// Returns the value, unless it was left out or is `None`.
    pub fn given(&self) -> Option<&Value> {
        self.0.as_ref().filter(|value| !value.is_none())
    }

    pub fn is_true(&self) -> bool {
        self.0.as_ref().is_some_and(Value::is_true)
    }

    pub fn text(&self) -> Result<&str> {
        text_of(self.required()?)
    }

    pub fn optional_text(&self) -> Result<Option<&str>> {
        self.given().map(text_of).transpose()
    }

    pub fn int(&self) -> Result<Option<i128>> {
        let wrong = |value: &Value| failure(format!("expected an integer, not {}", value.kind()));
        self.given().map(|value| as_int(value).ok_or_else(|| wrong(value))).transpose()
    }

    /// Returns the most times that something is to be done. A negative number sets no limit.
    pub fn max_count(&self) -> Result<usize> {
        Ok(self.int()?.and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX))
    }
}

pub fn text_of(value: &Value) -> Result<&str> {
    value.as_str().ok_or_else(|| failure(format!("expected a string, not {}", value.kind())))
}

/// Returns a width or a number of repetitions. A negative one is zero.
pub fn to_count(number: i128) -> usize {
    number.max(0).try_into().unwrap_or(usize::MAX)
}
