//! Python's operators, where minijinja's differ or have no bound.

use std::cmp::Ordering;

use minijinja::formatting::FormatStyle;
use minijinja::value::{Tuple, ValueKind};
use minijinja::{Error, Value};

use crate::arguments::{Argument, text_of, to_count};
use crate::budget::{self, COPIED_BYTES_PER_STEP, ITEM_BYTES, READ_BYTES_PER_STEP};
use crate::error::{Result, failure, limit};
use crate::values::{self, as_dict, as_float, as_int, as_slice, text_like};
use crate::{methods, print};

pub fn add(left: &Value, right: &Value) -> Result<Value> {
    if let (Some(a), Some(b)) = (left.as_str(), right.as_str()) {
        if !left.is_safe() && !right.is_safe() {
            return joined(a, b);
        }
        // `Markup` escapes what is added to it.
        let (left, right) = (print::escape(left)?, print::escape(right)?);
        let sum = joined(text_of(&left)?, text_of(&right)?)?;
        return budget::keep(text_like(&left, text_of(&sum)?));
    }
    match (as_slice(left), as_slice(right)) {
        (Some(a), Some(b)) if left.is_tuple() == right.is_tuple() => {
            budget::allow(a.len() + b.len(), ITEM_BYTES)?;
            sequence_like(left, [a, b].concat())
        }
        _ => arithmetic("+", left, right, i128::checked_add, |a, b| a + b),
    }
}

/// Applies `~`.
pub fn concatenate(left: &Value, right: &Value) -> Result<Value> {
    joined(&print::text(left)?, &print::text(right)?)
}

fn joined(left: &str, right: &str) -> Result<Value> {
    budget::allow(1, left.len() + right.len())?;
    budget::keep([left, right].concat().into())
}

pub fn multiply(left: &Value, right: &Value) -> Result<Value> {
    let (repeated, count) = if as_int(left).is_some() { (right, left) } else { (left, right) };
    match (repeated.as_str(), as_slice(repeated), as_int(count).map(to_count)) {
        (Some(text), _, Some(count)) => {
            budget::allow(count, text.len())?;
            budget::keep(text_like(repeated, &text.repeat(count)))
        }
        (_, Some(items), Some(count)) => {
            budget::allow(count, items.len() * ITEM_BYTES)?;
            let items = items.iter().cycle().take(count * items.len());
            sequence_like(repeated, items.cloned().collect())
        }
        _ => arithmetic("*", left, right, i128::checked_mul, |a, b| a * b),
    }
}

pub fn remainder(left: &Value, right: &Value) -> Result<Value> {
    if left.kind() == ValueKind::String {
        let one = std::slice::from_ref(right);
        let arguments = as_slice(right).filter(|_| right.is_tuple()).unwrap_or(one);
        return budget::keep(print::format(FormatStyle::Printf, left, arguments)?);
    }
    if as_float(right) == Some(0.0) {
        return Err(failure("division by zero"));
    }
    // The result has the sign of the divisor.
    let of_ints = |a: i128, b| a.checked_rem(b)?.checked_add(b)?.checked_rem(b);
    let of_floats = |a: f64, b: f64| match a % b {
        0.0 => 0.0_f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    arithmetic("%", left, right, of_ints, of_floats)
}

pub fn power(base: &Value, exponent: &Value) -> Result<Value> {
    match as_int(exponent) {
        Some(negative @ ..0) => power(base, &(negative as f64).into()),
        _ => arithmetic("**", base, exponent, |a, b| a.checked_pow(b.try_into().ok()?), f64::powf),
    }
}

fn arithmetic(
    symbol: &str,
    left: &Value,
    right: &Value,
    of_ints: fn(i128, i128) -> Option<i128>,
    of_floats: fn(f64, f64) -> f64,
) -> Result<Value> {
    if let (Some(a), Some(b)) = (as_int(left), as_int(right)) {
        let result = of_ints(a, b).ok_or_else(|| limit("makes a number of more than 127 bits"))?;
        return Ok(i64::try_from(result).map_or_else(|_| result.into(), Value::from));
    }
    let floats = as_float(left).zip(as_float(right));
    floats.map(|(a, b)| of_floats(a, b).into()).ok_or_else(|| mismatch(symbol, left, right))
}

fn mismatch(symbol: &str, left: &Value, right: &Value) -> Error {
    failure(format!("{symbol} does not apply to {} and {}", left.kind(), right.kind()))
}

fn sequence_like(original: &Value, items: Vec<Value>) -> Result<Value> {
    budget::keep_flat(if original.is_tuple() { Tuple::from(items).into() } else { items.into() })
}

/// Pays for comparing a value with any other.
pub fn pay_for_comparing(value: &Value) -> Result<()> {
    budget::spend(budget::weigh(value)? / COPIED_BYTES_PER_STEP)
}

pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    match (left.as_str(), right.as_str()) {
        (Some(a), Some(b)) if a.len() == b.len() => budget::spend(a.len() / COPIED_BYTES_PER_STEP)?,
        _ if left.as_object().is_some() && right.as_object().is_some() => {
            pay_for_comparing(left)?;
            pay_for_comparing(right)?;
        }
        _ => {}
    }
    Ok(left == right)
}

pub fn order(left: &Value, right: &Value) -> Result<Ordering> {
    match (left.kind(), right.kind()) {
        (ValueKind::Number | ValueKind::Bool, ValueKind::Number | ValueKind::Bool) => {}
        (ValueKind::String, ValueKind::String) | (ValueKind::Seq, ValueKind::Seq) => {
            pay_for_comparing(left)?;
            pay_for_comparing(right)?;
        }
        _ => return Err(mismatch("a comparison", left, right)),
    }
    Ok(left.cmp(right))
}

/// Applies `in`.
pub fn is_in(sought: &Value, container: &Value) -> Result<bool> {
    if let Some(text) = container.as_str() {
        let sought = text_of(sought)?;
        budget::spend((text.len() + sought.len()) / COPIED_BYTES_PER_STEP)?;
        return Ok(text.contains(sought));
    }
    if let Some(dict) = as_dict(container) {
        return Ok(dict.contains_key(hashable(sought)?));
    }
    for item in values::iterate(container)?.iter() {
        if equal(item, sought)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Pays for looking a key up in a dict, or fails if Python could not hash it.
pub fn hashable(key: &Value) -> Result<&Value> {
    if matches!(key.kind(), ValueKind::Seq | ValueKind::Map) && !key.is_tuple() {
        return Err(failure(format!("a {} cannot be the key of a dict", key.kind())));
    }
    budget::spend(budget::weigh(key)? / COPIED_BYTES_PER_STEP)?;
    Ok(key)
}

/// Applies `container[key]`. As in jinja2, an attribute stands in for a missing item.
pub fn item(container: &Value, key: &Value) -> Result<Value> {
    let found = match (key.as_str(), container.kind()) {
        (_, ValueKind::Undefined) => return Err(failure("it reads from an undefined value")),
        (Some(name), _) => {
            budget::spend(name.len() / READ_BYTES_PER_STEP)?;
            let found = container.get_attr(name)?;
            let attribute = || methods::python_attribute(container, name);
            return Ok(if found.is_undefined() { attribute()?.unwrap_or(found) } else { found });
        }
        (_, ValueKind::Map) if key.as_object().is_none() => container.get_item(key)?,
        (_, ValueKind::Seq | ValueKind::String) if as_int(key).is_some() => {
            container.get_item(key)?
        }
        (_, ValueKind::Iterable) if values::is_range(container) => {
            item(&values::iterate(container)?.into_owned().into(), key)?
        }
        _ => Value::UNDEFINED,
    };
    Ok(found
        .as_str()
        .filter(|_| container.is_safe())
        .map_or(found.clone(), |it| text_like(container, it)))
}

/// Applies `value.name`. As in jinja2, an item stands in for a missing attribute.
pub fn attribute(value: &Value, name: &Value) -> Result<Value> {
    methods::python_attribute(value, text_of(name)?)?.map_or_else(|| item(value, name), Ok)
}

/// Applies `value[start:stop:step]`.
pub fn slice(value: &Value, start: &Value, stop: &Value, step: &Value) -> Result<Value> {
    let [start, stop, step] = [start, stop, step].map(|it| Argument(Some(it.clone())).int());
    let (start, stop, step) = (start?, stop?, step?.unwrap_or(1));
    let length = match value.kind() {
        _ if step == 0 => return Err(failure("a slice's step cannot be zero")),
        ValueKind::String | ValueKind::Seq => value.len().unwrap_or(0),
        _ if values::is_range(value) => value.len().unwrap_or(0),
        kind => return Err(failure(format!("{kind} cannot be sliced"))),
    };
    // Going backwards, a bound counts from the other end.
    let position = |bound: i128| {
        let from_start = if bound < 0 { bound + length as i128 } else { bound };
        to_count(if step > 0 {
            from_start
        } else {
            (length as i128 - 1).saturating_sub(from_start)
        })
        .min(length)
    };
    let skipped = start.map_or(0, position);
    let taken = stop.map_or(length, position).saturating_sub(skipped);
    let stride = to_count(step.saturating_abs());
    if value.kind() != ValueKind::String {
        let items =
            as_slice(value).map_or_else(|| values::iterate(value), |items| Ok(items.into()))?;
        budget::allow(taken, ITEM_BYTES)?;
        let at = |index: usize| items[if step > 0 { index } else { length - 1 - index }].clone();
        return sequence_like(value, (skipped..skipped + taken).step_by(stride).map(at).collect());
    }
    let text = text_of(value)?;
    if step == 1 {
        let rest = skip_chars(text, skipped);
        return budget::keep(text_like(value, &rest[..rest.len() - skip_chars(rest, taken).len()]));
    }
    budget::spend(text.len() / READ_BYTES_PER_STEP)?;
    let picked: String = match step > 0 {
        true => text.chars().skip(skipped).take(taken).step_by(stride).collect(),
        false => text.chars().rev().skip(skipped).take(taken).step_by(stride).collect(),
    };
    budget::keep(text_like(value, &picked))
}

fn skip_chars(text: &str, count: usize) -> &str {
    let mut chars = text.chars();
    if count > 0 {
        chars.nth(count - 1);
    }
    chars.as_str()
}
