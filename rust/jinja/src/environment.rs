//! Gathers all that a template can call: filters, tests, globals, and the functions that `program`
//! puts in place of minijinja's instructions. Those have names in parentheses, which no template
//! can write as a filter.

use std::cmp::Ordering;
use std::fmt::Write;

use minijinja::value::{Kwargs, Object, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, State, Value, functions, tests};
use omnitok_error::interrupt;

use crate::arguments::{self, text_of};
use crate::budget::{self, ITEM_BYTES, READ_BYTES_PER_STEP};
use crate::error::{Result, carry, failure, refusal, unsupported};
use crate::values::{self, Dict, Namespace, as_dict, as_slice, iterate};
use crate::{filters, methods, operators, print};

type Arguments = Rest<ValueOrKwargs>;
type Comparison = fn(&Value, &Value) -> Result<bool>;

/// Each comparison, with its name as an instruction and then its names as a test.
const COMPARISONS: [(&str, &[&str], Comparison); 7] = [
    ("(==)", &["==", "eq", "equalto"], operators::equal),
    ("(!=)", &["!=", "ne"], |a, b| operators::equal(a, b).map(|is_equal| !is_equal)),
    ("(<)", &["<", "lt", "lessthan"], |a, b| operators::order(a, b).map(Ordering::is_lt)),
    ("(<=)", &["<=", "le"], |a, b| operators::order(a, b).map(Ordering::is_le)),
    ("(>)", &[">", "gt", "greaterthan"], |a, b| operators::order(a, b).map(Ordering::is_gt)),
    ("(>=)", &[">=", "ge"], |a, b| operators::order(a, b).map(Ordering::is_ge)),
    ("(in)", &["in"], operators::is_in),
];

pub fn new() -> Environment<'static> {
    let mut environment = Environment::empty();
    add_instructions(&mut environment);
    add_tests(&mut environment);
    add_globals(&mut environment);
    for name in filters::NAMES {
        environment.add_filter(name, move |state: &mut State, value: &Value, rest: Arguments| {
            filters::apply(state, name, value, &rest.into_values())
        });
    }
    environment.set_unknown_method_callback(methods::call);
    environment.set_formatter(|out, _, value| {
        let text = print::text(value)?;
        budget::occupy(text.len())?;
        Ok(out.write_str(&text)?)
    });
    environment
}

fn add_instructions(environment: &mut Environment) {
    environment.add_filter("(+)", operators::add);
    environment.add_filter("(*)", operators::multiply);
    environment.add_filter("(%)", operators::remainder);
    environment.add_filter("(**)", operators::power);
    environment.add_filter("(~)", operators::concatenate);
    environment.add_filter("(item)", operators::item);
    environment.add_filter("(slice)", operators::slice);
    environment.add_filter("(attribute)", operators::attribute);
    for (name, _, compare) in COMPARISONS {
        environment.add_filter(name, compare);
    }
    environment.add_filter("(compared)", |value: Value| {
        operators::pay_for_comparing(&value).map(|()| value)
    });
    environment.add_filter("(assign)", |value: Value, target: &Value, name: &str| {
        let namespace = target.downcast_object_ref::<Namespace>();
        namespace
            .ok_or_else(|| failure("only a namespace's attributes can be set"))?
            .set(name, value)
    });
    environment.add_filter("(dict)", |items: &[Value]| {
        let pairs = items.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone()));
        budget::keep(Value::from_object(values::dict(pairs)?))
    });
    environment
        .add_filter("(keep)", |value: &Value| budget::keep_borrowed(value).map(|()| value.clone()));
    environment.add_filter("(spread)", |named: Kwargs| -> Result<Value> {
        budget::spend(named.args().map(|name| 4 + name.len() / READ_BYTES_PER_STEP).sum())?;
        Ok(named.into())
    });
    environment.add_filter("(list)", list);
    environment.add_filter("(iterable)", |value: &Value| {
        // A loop may call none of our other functions.
        interrupt::check().map_err(carry)?;
        let is_ready = as_slice(value).is_some() || values::is_range(value);
        if is_ready { Ok(value.clone()) } else { list(value) }
    });
    environment.add_filter("(call)", call);
    environment.add_filter("(parameter)", |value: Value| {
        if value.downcast_object_ref::<PassedUndefined>().is_some() {
            Value::UNDEFINED
        } else {
            value
        }
    });
    // A macro keeps the variables around it until the rendering ends.
    environment
        .add_filter("(closure)", |name_count: usize| budget::occupy(name_count * 3 * ITEM_BYTES));
}

fn list(value: &Value) -> Result<Value> {
    budget::keep_flat(iterate(value)?.into_owned().into())
}

/// An undefined argument on its way to a macro. minijinja would replace it with the default.
#[derive(Debug)]
struct PassedUndefined;

impl Object for PassedUndefined {}

/// Calls the last argument with the others.
fn call(state: &mut State, arguments: Arguments) -> Result<Value> {
    let mut arguments = arguments.into_values();
    let function = arguments.pop().unwrap_or_default();
    let is_macro = function.kind() == ValueKind::Map;
    if is_macro {
        let marked = |value: &Value| match value.is_undefined() {
            true => Value::from_object(PassedUndefined),
            false => value.clone(),
        };
        let (positional, named) = arguments::split(&arguments);
        let named = named.iter().filter_map(|(name, value)| Some((name.as_str()?, marked(value))));
        let named = (positional.len() < arguments.len()).then(|| Kwargs::from_iter(named).into());
        arguments = positional.iter().map(marked).chain(named).collect();
    }
    budget::spend(8)?;
    budget::keep(function.call(state, &arguments)?)
}

fn add_tests(environment: &mut Environment) {
    use ValueKind::{Bool, Iterable, Map, Number, Plain, Seq, String, Undefined};

    for (_, names, compare) in COMPARISONS {
        names.iter().for_each(|&name| environment.add_test(name, compare));
    }
    let kinds: [(_, &[_]); 6] = [
        ("boolean", &[Bool]),
        ("iterable", &[Undefined, String, Seq, Map, Iterable]),
        ("none", &[ValueKind::None]),
        ("number", &[Bool, Number]),
        ("string", &[String]),
        ("undefined", &[Undefined]),
    ];
    for (name, kinds) in kinds {
        environment.add_test(name, move |value: &Value| kinds.contains(&value.kind()));
    }
    environment.add_test("callable", |value: &Value| match value.kind() {
        Plain => value.downcast_object_ref::<Namespace>().is_none(),
        kind => kind == Undefined || (kind == Map && as_dict(value).is_none()),
    });
    environment.add_test("sequence", |value: &Value| {
        matches!(value.kind(), Undefined | String | Seq | Map) || values::is_range(value)
    });
    environment.add_test("mapping", |value: &Value| as_dict(value).is_some());
    environment.add_test("defined", tests::is_defined);
    environment.add_test("escaped", tests::is_safe);
    environment.add_test("false", tests::is_false);
    environment.add_test("true", tests::is_true);
    environment.add_test("float", tests::is_float);
    environment.add_test("integer", tests::is_integer);
    environment.add_test("filter", |name: &str| filters::NAMES.contains(&name));
    environment.add_test("test", tests::is_test);
    environment.add_test("sameas", |a: &Value, b: &Value| {
        operators::equal(a, b).map(|is_equal| is_equal && tests::is_sameas(a, b))
    });
    let leaves = |value: &Value, divisor: &Value, rest: i64| -> Result<bool> {
        Ok(operators::remainder(value, divisor)? == Value::from(rest))
    };
    environment.add_test("even", move |value: &Value| leaves(value, &2.into(), 0));
    environment.add_test("odd", move |value: &Value| leaves(value, &2.into(), 1));
    environment.add_test("divisibleby", move |value: &Value, by: &Value| leaves(value, by, 0));
    for (name, method) in [("lower", "islower"), ("upper", "isupper")] {
        environment.add_test(name, move |state: &mut State, value: &Value| -> Result<bool> {
            Ok(methods::call(state, &print::text(value)?.into_owned().into(), method, &[])?
                .is_true())
        });
    }
}

fn add_globals(environment: &mut Environment) {
    // With 32 bits, minijinja's arithmetic on the bounds cannot overflow.
    environment.add_function("range", |start: i32, stop: Option<i32>, step: Option<i32>| {
        functions::range(start as isize, stop.map(|it| it as isize), step.map(|it| it as isize))
    });
    environment
        .add_function("dict", |arguments: Arguments| dict(arguments).map(Value::from_object));
    environment.add_function(
        "namespace",
        |state: &mut State, arguments: Arguments| -> Result<Value> {
            let namespace = Namespace::new(state)?;
            for (name, value) in dict(arguments)? {
                namespace.set(text_of(&name)?, value)?;
            }
            Ok(Value::from_object(namespace))
        },
    );
    environment.add_function("raise_exception", |message: &Value| -> Result<Value> {
        Err(refusal(&print::text(message)?))
    });
    environment.add_function("strftime_now", strftime_now);
    for name in ["cycler", "joiner", "lipsum"] {
        environment.add_function(name, move |_: Arguments| -> Result<Value> {
            Err(unsupported(format!("the function `{name}`")))
        });
    }
}

/// Applies Python's `dict`, to a dict or a list of pairs and then to named arguments.
fn dict(arguments: Arguments) -> Result<Dict> {
    let arguments = arguments.into_values();
    let pair = |item: &Value| match &*iterate(item)? {
        [key, value] => Ok((key.clone(), value.clone())),
        _ => Err(failure("dict takes pairs")),
    };
    let (positional, named) = arguments::split(&arguments);
    let pairs: Vec<_> = match (positional, positional.first().and_then(as_dict)) {
        ([], _) => Vec::new(),
        ([_], Some(dict)) => dict.clone().into_iter().collect(),
        ([pairs], None) => iterate(pairs)?.iter().map(pair).collect::<Result<_>>()?,
        _ => return Err(failure("dict has too many arguments")),
    };
    budget::spend(4 * (pairs.len() + named.len()))?;
    values::dict(pairs.into_iter().chain(named))
}

fn strftime_now(pattern: &Value) -> Result<String> {
    /// `%c` gives 24 characters for two.
    const MAX_GROWTH: usize = 16;
    let pattern = text_of(pattern)?;
    budget::allow(pattern.len(), MAX_GROWTH)?;
    budget::spend(100 + MAX_GROWTH * pattern.len())?;
    let mut text = String::new();
    let written = write!(text, "{}", chrono::Local::now().naive_local().format(pattern));
    written.map(|()| text).map_err(|_| unsupported("this format of a date"))
}
