//! Jinja's filters. minijinja's own are used where they agree with jinja2 and have a bound.

use std::collections::BTreeSet;

use minijinja::formatting::FormatStyle;
use minijinja::value::{Kwargs, ValueKind};
use minijinja::{State, Value, filters as builtin};

use crate::arguments::{self, Argument, bind, text_of, to_count};
use crate::budget::{self, ITEM_BYTES, READ_BYTES_PER_STEP};
use crate::error::{Result, failure, limit, unsupported};
use crate::values::{self, GENERATOR, as_dict, as_float, as_int, as_slice, iterate, text_like};
use crate::{methods, operators, print};

/// Every filter that jinja2 has.
pub const NAMES: [&str; 54] = [
    "abs",
    "attr",
    "batch",
    "capitalize",
    "center",
    "count",
    "d",
    "default",
    "dictsort",
    "e",
    "escape",
    "filesizeformat",
    "first",
    "float",
    "forceescape",
    "format",
    "groupby",
    "indent",
    "int",
    "items",
    "join",
    "last",
    "length",
    "list",
    "lower",
    "map",
    "max",
    "min",
    "pprint",
    "random",
    "reject",
    "rejectattr",
    "replace",
    "reverse",
    "round",
    "safe",
    "select",
    "selectattr",
    "slice",
    "sort",
    "string",
    "striptags",
    "sum",
    "title",
    "tojson",
    "trim",
    "truncate",
    "unique",
    "upper",
    "urlencode",
    "urlize",
    "wordcount",
    "wordwrap",
    "xmlattr",
];

/// `map('map', 'map', ...)` recurses once for each argument.
const MAX_MAP_ARGUMENTS: usize = 8;

/// Applies `value|name(arguments)`.
pub fn apply(state: &mut State, name: &str, value: &Value, arguments: &[Value]) -> Result<Value> {
    let (positional, named) = arguments::split(arguments);
    let texts = positional.iter().chain(named.iter().map(|(_, value)| value));
    let argument_steps =
        texts.filter_map(Value::as_str).map(str::len).sum::<usize>() / READ_BYTES_PER_STEP;
    budget::spend(1 + arguments.len() + argument_steps)?;
    budget::keep(match name {
        "default" | "d" => {
            let [default, if_false] = bind(arguments, ["default_value", "boolean"])?;
            let is_missing = value.is_undefined() || (if_false.is_true() && !value.is_true());
            if is_missing { default.0.unwrap_or("".into()) } else { value.clone() }
        }
        "length" | "count" if values::is_generator(value) => {
            return Err(failure("a generator has no length"));
        }
        "length" | "count" => builtin::length(value)?.into(),
        "string" if value.kind() == ValueKind::String => value.clone(),
        "tojson" => print::to_json(value, arguments)?,
        "escape" | "e" => print::escape(value)?,
        "abs" | "float" | "int" | "round" => of_number(state, name, value, arguments)?,
        "items" if value.is_undefined() => values::view(GENERATOR, Vec::new()),
        "items" => {
            let dict = as_dict(value).ok_or_else(|| failure("only a dict has items"))?;
            values::view(GENERATOR, values::pairs(dict))
        }
        "dictsort" => {
            let [case_sensitive, by, reverse] =
                bind(arguments, ["case_sensitive", "by", "reverse"])?;
            let dict = as_dict(value).ok_or_else(|| failure("dictsort takes a dict"))?;
            let position = Argument(Some(usize::from(by.optional_text()? == Some("value")).into()));
            sorted(keyed(values::pairs(dict), &position, &case_sensitive)?, &reverse)?
        }
        "last" if values::is_generator(value) => {
            return Err(failure("a generator has no last item"));
        }
        "last" if value.kind() == ValueKind::String => operators::item(value, &(-1).into())?,
        "first" | "last" => {
            let items = as_slice(value).map_or_else(|| iterate(value), |items| Ok(items.into()))?;
            if name == "first" { items.first() } else { items.last() }.cloned().unwrap_or_default()
        }
        "map" | "reject" | "rejectattr" | "select" | "selectattr" if !value.is_true() => {
            values::view(GENERATOR, Vec::new())
        }
        "reverse" if value.kind() == ValueKind::String => of_text(state, name, value, arguments)?,
        "batch" | "join" | "list" | "map" | "max" | "min" | "reject" | "rejectattr" | "reverse"
        | "select" | "selectattr" | "sort" | "sum" | "unique" => {
            let items = iterate(value)?.into_owned();
            // The arguments may be read again for each item.
            budget::spend(items.len().saturating_mul(arguments.len() + argument_steps))?;
            of_items(state, name, items, arguments)?
        }
        _ => of_text(state, name, value, arguments)?,
    })
}

fn of_number(state: &mut State, name: &str, value: &Value, arguments: &[Value]) -> Result<Value> {
    if value.is_undefined() {
        return Err(failure(format!("{name} does not apply to an undefined value")));
    }
    budget::spend(value.as_str().map_or(0, str::len) / READ_BYTES_PER_STEP)?;
    let digits = value.as_str().map(|text| text.trim_matches(methods::is_space).replace('_', ""));
    let float = digits.as_ref().map_or_else(|| as_float(value), |digits| digits.parse().ok());
    let value = &as_int(value).map_or(value.clone(), Value::from);
    let none = || Kwargs::from_iter([] as [(&str, Value); 0]);
    match name {
        "abs" => builtin::abs(value.clone()),
        "float" => {
            let [default] = bind(arguments, ["default"])?;
            Ok(float.map(Value::from).or(default.0).unwrap_or(0.0.into()))
        }
        "int" => {
            let [default, base] = bind(arguments, ["default", "base"])?;
            let default = default.0.unwrap_or(0.into());
            let base = base.int()?.and_then(|base| base.try_into().ok());
            match float {
                Some(float) if !float.is_finite() => Ok(default),
                Some(float) if float.abs() >= i128::MAX as f64 => {
                    Err(unsupported("so large an integer"))
                }
                _ if value.is_none() => Ok(default),
                _ => {
                    let number = digits.map_or_else(|| value.clone(), Value::from);
                    Ok(builtin::int(state, &number, None, base, none()).unwrap_or(default))
                }
            }
        }
        _ => {
            // minijinja rounds by writing a thousand digits.
            budget::spend(1000)?;
            let [precision, method] = bind(arguments, ["precision", "method"])?;
            let precision = precision.int()?.map(i32::try_from).transpose();
            let precision = precision.map_err(|_| limit("rounds to too many digits"))?;
            let method = method.optional_text()?.filter(|&method| method != "common");
            let number = as_int(value)
                .filter(|_| method.is_some())
                .map_or(value.clone(), |it| (it as f64).into());
            builtin::round(number, precision, method, none())
        }
    }
}

fn of_items(
    state: &mut State,
    name: &str,
    mut items: Vec<Value>,
    arguments: &[Value],
) -> Result<Value> {
    let generator = |items| values::view(GENERATOR, items);
    Ok(match name {
        "list" => items.into(),
        "reverse" => {
            items.reverse();
            generator(items)
        }
        "join" => {
            let [separator, path] = bind(arguments, ["d", "attribute"])?;
            let separator = separator.0.unwrap_or_default();
            methods::join(&attributes(items, &path)?, &print::text(&separator)?)?
        }
        "sum" => {
            let [path, start] = bind(arguments, ["attribute", "start"])?;
            let start = start.0.unwrap_or(0.into());
            attributes(items, &path)?.iter().try_fold(start, |sum, it| operators::add(&sum, it))?
        }
        "batch" => {
            let [size, fill] = bind(arguments, ["linecount", "fill_with"])?;
            let size = to_count(size.int()?.unwrap_or(0));
            budget::allow(size, ITEM_BYTES)?;
            let batches = builtin::batch(state, items.into(), size, fill.given().cloned())?;
            generator(batches.try_iter()?.collect())
        }
        "map" => generator(map(state, items, arguments)?),
        "select" | "reject" | "selectattr" | "rejectattr" => {
            generator(select(state, name, items, arguments)?)
        }
        "sort" => {
            let [reverse, case_sensitive, path] =
                bind(arguments, ["reverse", "case_sensitive", "attribute"])?;
            sorted(keyed(items, &path, &case_sensitive)?, &reverse)?
        }
        _ => {
            let [case_sensitive, path] = bind(arguments, ["case_sensitive", "attribute"])?;
            let mut keyed = keyed(items, &path, &case_sensitive)?;
            if name == "unique" {
                let mut seen = BTreeSet::new();
                keyed.retain(|(key, _)| seen.insert(key.clone()));
                return Ok(generator(keyed.into_iter().map(|(_, item)| item).collect()));
            }
            sorted(keyed, &Argument(Some((name == "max").into())))?.get_item_by_index(0)?
        }
    })
}

/// Pairs each item with the key that it is sorted by. `paths` may list several, with commas.
fn keyed(
    items: Vec<Value>,
    paths: &Argument,
    case_sensitive: &Argument,
) -> Result<Vec<(Value, Value)>> {
    let paths = match paths.given() {
        Some(paths) if paths.kind() == ValueKind::String => {
            values::collect(text_of(paths)?.split(','))?
        }
        path => path.cloned().into_iter().collect(),
    };
    let mut total_bytes = 0;
    let mut folded = |key: Value| {
        let bytes = budget::weigh(&key)?;
        total_bytes += bytes;
        // Sorting compares each key several times.
        budget::check_size(total_bytes).and(budget::spend(4 + bytes / READ_BYTES_PER_STEP))?;
        let lowered = key.as_str().filter(|_| !case_sensitive.is_true()).map(str::to_lowercase);
        Ok(lowered.map_or(key, Value::from))
    };
    let pair = |item: Value| {
        let key = match &paths[..] {
            [] => folded(item.clone())?,
            [path] => folded(follow(&item, path, None)?)?,
            _ => paths
                .iter()
                .map(|path| folded(follow(&item, path, None)?))
                .collect::<Result<_>>()?,
        };
        Ok((key, item))
    };
    items.into_iter().map(pair).collect()
}

fn sorted(mut keyed: Vec<(Value, Value)>, reverse: &Argument) -> Result<Value> {
    // minijinja can order any two values, and Python cannot.
    for pair in keyed.windows(2).filter(|pair| pair[0].0 != pair[1].0) {
        operators::order(&pair[0].0, &pair[1].0)?;
    }
    keyed.sort_by(|(a, _), (b, _)| if reverse.is_true() { b.cmp(a) } else { a.cmp(b) });
    Ok(keyed.into_iter().map(|(_, item)| item).collect())
}

fn map(state: &mut State, items: Vec<Value>, arguments: &[Value]) -> Result<Vec<Value>> {
    match arguments {
        _ if arguments.len() > MAX_MAP_ARGUMENTS => Err(failure("map has too many arguments")),
        [name, rest @ ..] if !name.is_kwargs() => {
            let name = text_of(name)?;
            if !NAMES.contains(&name) {
                return Err(failure(format!("filter {name} is unknown")));
            }
            let mapped = items.iter().map(|item| {
                // minijinja charges this for a filter that it calls itself.
                budget::spend(item.as_str().map_or(0, str::len) / budget::COPIED_BYTES_PER_STEP)?;
                apply(state, name, item, rest)
            });
            mapped.collect()
        }
        _ => {
            let [path, default] = bind(arguments, ["attribute", "default"])?;
            items.iter().map(|item| follow(item, path.required()?, default.given())).collect()
        }
    }
}

fn select(
    state: &mut State,
    name: &str,
    items: Vec<Value>,
    arguments: &[Value],
) -> Result<Vec<Value>> {
    let (path, test) = match arguments {
        [path, test @ ..] if name.ends_with("attr") => (Some(path), test),
        test => (None, test),
    };
    let mut kept = Vec::new();
    for item in items {
        let tested = path.map_or(Ok(item.clone()), |path| follow(&item, path, None))?;
        let passes = match test {
            [] => tested.is_true(),
            [test, rest @ ..] => state.perform_test(text_of(test)?, &[&[tested], rest].concat())?,
        };
        if passes == name.starts_with("select") {
            kept.push(item);
        }
    }
    Ok(kept)
}

fn attributes(items: Vec<Value>, path: &Argument) -> Result<Vec<Value>> {
    match path.given() {
        Some(path) => items.iter().map(|item| follow(item, path, None)).collect(),
        None => Ok(items),
    }
}

/// Follows a path such as `function.name` or `content.0`.
fn follow(item: &Value, path: &Value, default: Option<&Value>) -> Result<Value> {
    let step = |item: Value, key: Value| {
        budget::spend(1)?;
        let found = operators::item(&item, &key)?;
        Ok(default.filter(|_| found.is_undefined()).cloned().unwrap_or(found))
    };
    let Some(path) = path.as_str() else { return step(item.clone(), path.clone()) };
    let mut keys = path.split('.').map(|key| key.parse::<u32>().map_or(key.into(), Value::from));
    keys.try_fold(item.clone(), step)
}

fn of_text(state: &mut State, name: &str, value: &Value, arguments: &[Value]) -> Result<Value> {
    let text = &*print::text(value)?;
    budget::check_size(text.len())?;
    budget::spend(text.len() / READ_BYTES_PER_STEP)?;
    let like = |text: &str| text_like(value, text);
    Ok(match name {
        "string" => text.into(),
        "safe" => Value::from_safe_string(text.into()),
        "forceescape" => print::escape(&text.into())?,
        "capitalize" | "lower" | "upper" => methods::call(state, &like(text), name, arguments)?,
        "title" => builtin::title(text.into()).into(),
        "reverse" => like(&text.chars().rev().collect::<String>()),
        "format" => print::format(FormatStyle::Printf, &like(text), arguments)?,
        "trim" => {
            let [chars] = bind(arguments, ["chars"])?;
            like(methods::strip(text, "strip", chars.optional_text()?)?)
        }
        "center" => {
            let [width] = bind(arguments, ["width"])?;
            like(&methods::pad(text, name, width.int()?.unwrap_or(80), " ")?)
        }
        "replace" => {
            let [old, new, max_count] = bind(arguments, ["old", "new", "count"])?;
            let (old, new) = (print::text(old.required()?)?, print::text(new.required()?)?);
            methods::replace(text, &old, &new, max_count.max_count()?)?
        }
        "indent" => like(&indent(text_of(value)?, arguments)?),
        _ => return Err(unsupported(format!("the filter `{name}`"))),
    })
}

fn indent(text: &str, arguments: &[Value]) -> Result<String> {
    let [width, first, blank] = bind(arguments, ["width", "first", "blank"])?;
    let indentation = print::indentation(&width.0.unwrap_or(4.into()))?;
    let mut out = String::new();
    for (index, line) in methods::lines(&format!("{text}\n"), false).enumerate() {
        let is_indented =
            if index == 0 { first.is_true() } else { blank.is_true() || !line.is_empty() };
        out.extend([
            if index > 0 { "\n" } else { "" },
            if is_indented { &indentation } else { "" },
            line,
        ]);
        budget::check_size(out.len()).and(budget::spend(1))?;
    }
    Ok(out)
}
