//! The time and memory that one rendering may take. Each limit grows with the size of the chat.
//!
//! Time is counted in steps, so a template ends in the same way on every machine. minijinja counts
//! its own instructions as fuel, and this module counts the work inside our functions.
//!
//! Memory has two rules. No value may pass a certain size or depth, and a function whose result can
//! dwarf its arguments calls [`allow`] before it allocates. All new values together may not pass a
//! larger size, and a value stops counting once the template has dropped it.

use std::any::Any;
use std::cell::RefCell;
use std::sync::{Arc, Weak};

use minijinja::Value;
use minijinja::value::{Tuple, ValueKind};
use omnitok_error::{interrupt, memory};

use crate::error::{Result, carry, limit, out_of_steps, too_deep, unsupported};
use crate::values::{self, Dict, View};

/// Tests divide the limits by this, so that small values reach them.
const SHRINK: usize = if cfg!(test) { 1 << 10 } else { 1 };

/// Each limit is a constant, and a multiple of the chat's size in bytes that is added to it.
const MAX_STEPS: (usize, usize) = ((1 << 25) / SHRINK, 32);
const MAX_VALUE_BYTES: (usize, usize) = ((1 << 24) / SHRINK, 10);
const MAX_TOTAL_BYTES: (usize, usize) = ((1 << 27) / SHRINK, 100);
const MAX_DEPTH: usize = 300;

/// The size of one place in a list.
pub const ITEM_BYTES: usize = size_of::<Value>();
/// A step pays for this many bytes of copying or comparing, as in minijinja's fuel.
pub const COPIED_BYTES_PER_STEP: usize = 64;
/// A step pays for this many bytes of work that looks at each character.
pub const READ_BYTES_PER_STEP: usize = 8;
const STEPS_BETWEEN_INTERRUPTS: usize = 1 << 14;
/// Dropped values are looked for when the total has doubled, but not below this size.
const FIRST_SWEEP_BYTES: usize = (1 << 20) / SHRINK;

#[derive(Default)]
struct Budget {
    steps_left: usize,
    max_value_bytes: usize,
    max_total_bytes: usize,
    total_bytes: usize,
    next_sweep_bytes: usize,
    /// The values that the template has made, with their sizes.
    made: Vec<(Allocation, usize)>,
}

enum Allocation {
    Text(Weak<str>),
    Container(Weak<dyn Any>),
}

thread_local! {
    static BUDGET: RefCell<Budget> = RefCell::default();
}

/// Runs `render` with a budget that suits `variables`, and tells it how many steps it has.
pub fn within<T>(variables: &Value, render: impl FnOnce(u64) -> Result<T>) -> Result<T> {
    let mut chat = Scale { max_bytes: usize::MAX, bytes: 0, items: 0 };
    chat.add(variables, 0)?;
    let scaled = |(base, factor): (usize, usize)| chat.bytes.saturating_mul(factor) + base;
    // A signal handler may render a template in the middle of another.
    let outer = BUDGET.replace(Budget {
        steps_left: scaled(MAX_STEPS),
        max_value_bytes: scaled(MAX_VALUE_BYTES),
        max_total_bytes: scaled(MAX_TOTAL_BYTES),
        next_sweep_bytes: FIRST_SWEEP_BYTES,
        ..Budget::default()
    });
    let result = render(scaled(MAX_STEPS) as u64);
    BUDGET.set(outer);
    result
}

/// Pays for work, and now and then lets the user interrupt.
pub fn spend(steps: usize) -> Result<()> {
    let is_time_to_ask = BUDGET.with_borrow_mut(|budget| -> Result<bool> {
        let before = budget.steps_left;
        budget.steps_left = before.checked_sub(steps).ok_or_else(out_of_steps)?;
        Ok(before / STEPS_BETWEEN_INTERRUPTS != budget.steps_left / STEPS_BETWEEN_INTERRUPTS)
    })?;
    if is_time_to_ask { interrupt::check().map_err(carry) } else { Ok(()) }
}

/// Fails if one value may not have this size.
pub fn check_size(bytes: usize) -> Result<()> {
    let max_bytes = BUDGET.with_borrow(|budget| budget.max_value_bytes);
    if bytes > max_bytes { Err(too_large(max_bytes)) } else { Ok(()) }
}

/// Fails unless a value of `count` times `bytes` may be made now, and pays for filling it.
pub fn allow(count: usize, bytes: usize) -> Result<()> {
    let bytes = count.saturating_mul(bytes);
    check_size(bytes)?;
    spend(bytes / COPIED_BYTES_PER_STEP)?;
    // A text is built, and then copied into its value.
    memory::ensure(2 * bytes, "a chat template's values").map_err(carry)
}

/// Counts memory that stays in use until the rendering ends.
pub fn occupy(bytes: usize) -> Result<()> {
    BUDGET.with_borrow_mut(|budget| {
        budget.total_bytes += bytes;
        if budget.total_bytes <= budget.next_sweep_bytes {
            return Ok(());
        }
        let dropped = budget.made.extract_if(.., |(allocation, _)| match allocation {
            Allocation::Text(text) => text.strong_count() == 0,
            Allocation::Container(container) => container.strong_count() == 0,
        });
        budget.total_bytes -= dropped.map(|(_, bytes)| bytes).sum::<usize>();
        if budget.total_bytes > budget.max_total_bytes {
            return Err(limit("makes too much text along the way"));
        }
        let room = budget.total_bytes.clamp(FIRST_SWEEP_BYTES, budget.max_value_bytes);
        budget.next_sweep_bytes = budget.total_bytes + room;
        // The output grows by doubling.
        memory::ensure(2 * budget.next_sweep_bytes, "a chat template's values").map_err(carry)
    })
}

/// Returns the size of a value with all that it holds, or fails if that or its depth is too great.
///
/// A list that holds another twice counts it twice, as printing or comparing it would.
pub fn weigh(value: &Value) -> Result<usize> {
    let max_bytes = BUDGET.with_borrow(|budget| budget.max_value_bytes);
    let mut scale = Scale { max_bytes, bytes: 0, items: 0 };
    scale.add(value, 0)?;
    spend(scale.items)?;
    Ok(scale.bytes)
}

/// Counts a function's result, with each new value inside it.
pub fn keep(value: Value) -> Result<Value> {
    keep_borrowed(&value).map(|()| value)
}

pub fn keep_borrowed(value: &Value) -> Result<()> {
    fn count_all(value: &Value) -> Result<()> {
        values::children(value).try_for_each(|it| if count(it)? { count_all(it) } else { Ok(()) })
    }
    if count(value)? {
        weigh(value)?;
        count_all(value)?;
    }
    Ok(())
}

/// Counts a new list whose items came from other lists, and so need no second look.
pub fn keep_flat(list: Value) -> Result<Value> {
    count(&list)?;
    Ok(list)
}

/// Counts a value's own allocation if it is new, and returns whether it was.
fn count(value: &Value) -> Result<bool> {
    fn is_new<T: ?Sized>(copy: &Arc<T>) -> bool {
        Arc::strong_count(copy) == 2 && Arc::weak_count(copy) == 0
    }
    fn container<T: 'static>(
        value: &Value,
        length: fn(&T) -> usize,
    ) -> Option<(Allocation, usize)> {
        let copy = value.downcast_object::<T>().filter(is_new)?;
        let weak: Weak<T> = Arc::downgrade(&copy);
        Some((Allocation::Container(weak), ITEM_BYTES * (length(&copy) + 4)))
    }
    let found = match value.as_str() {
        // A short text is part of the place that holds it.
        Some(text) if text.len() < ITEM_BYTES => None,
        Some(_) => (value.to_str().filter(is_new))
            .map(|text| (Allocation::Text(Arc::downgrade(&text)), text.len() + 2 * ITEM_BYTES)),
        None => container::<Vec<Value>>(value, Vec::capacity)
            .or_else(|| container::<Tuple>(value, |tuple| tuple.len()))
            .or_else(|| container::<Dict>(value, |dict| 3 * dict.capacity()))
            .or_else(|| container::<View>(value, |view| view.items.capacity())),
    };
    let Some((allocation, bytes)) = found else { return Ok(false) };
    BUDGET.with_borrow_mut(|budget| budget.made.push((allocation, bytes)));
    occupy(bytes).map(|()| true)
}

struct Scale {
    max_bytes: usize,
    bytes: usize,
    items: usize,
}

impl Scale {
    fn add(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.items += 1;
        self.bytes += ITEM_BYTES + value.as_str().map_or(0, str::len);
        match value.kind() {
            _ if self.bytes > self.max_bytes => return Err(too_large(self.max_bytes)),
            _ if depth > MAX_DEPTH => return Err(too_deep()),
            ValueKind::Map if values::as_dict(value).is_none() => {
                // A loop holds its items where they cannot be weighed.
                return Err(unsupported("a loop or a macro as a value"));
            }
            ValueKind::Iterable if values::is_range(value) => {
                let length = value.len().unwrap_or(0);
                self.items += length;
                self.bytes += ITEM_BYTES * length;
            }
            ValueKind::Seq | ValueKind::Map | ValueKind::Iterable => {
                values::children(value).try_for_each(|child| self.add(child, depth + 1))?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn too_large(max_bytes: usize) -> minijinja::Error {
    limit(format!("makes a value of more than {} MB", max_bytes / 1_000_000))
}
