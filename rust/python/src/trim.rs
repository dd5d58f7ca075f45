//! Applies a trimmed request's changes to the caller's own objects.

use omnitok::Patch;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};

type Object<'py> = Bound<'py, PyAny>;

/// Returns a patched copy of a body. The unchanged parts are shared with the original.
pub fn patched<'py>(
    body: &Object<'py>,
    patch: &Patch,
    to_plain: &Object<'py>,
) -> PyResult<Object<'py>> {
    let text = match body.is_instance_of::<PyBytes>() {
        true => body.call_method1("decode", ("utf-8", "replace"))?,
        false if body.is_instance_of::<PyString>() => body.clone(),
        false => return changed(body, patch, to_plain),
    };
    changed(&parse(text.call_method1("lstrip", ("\u{FEFF}",))?)?, patch, to_plain)
}

fn changed<'py>(
    value: &Object<'py>,
    patch: &Patch,
    to_plain: &Object<'py>,
) -> PyResult<Object<'py>> {
    let py = value.py();
    let is_plain = value.is_instance_of::<PyDict>()
        || value.is_instance_of::<PyList>()
        || value.is_instance_of::<PyTuple>();
    let plain = || if is_plain { Ok(value.clone()) } else { to_plain.call1((value,)) };
    let inner = |patch: Option<&Patch>, value: Object<'py>| match patch {
        None => Ok(Some(value)),
        Some(Patch::Remove) => Ok(None),
        Some(patch) => changed(&value, patch, to_plain).map(Some),
    };
    match patch {
        Patch::Remove => Ok(py.None().into_bound(py)),
        Patch::Set(new) => parse(PyString::new(py, &new.to_string()).into_any()),
        Patch::Fields(patches) => {
            let copy = PyDict::new(py);
            // `to_plain` runs Python's code, which could change the dict in mid-loop.
            for (key, value) in plain()?.cast_into::<PyDict>()?.copy()? {
                let name = key.cast::<PyString>().ok().and_then(|name| name.to_str().ok());
                if let Some(value) = inner(name.and_then(|name| patches.get(name)), value)? {
                    copy.set_item(key, value)?;
                }
            }
            Ok(copy.into_any())
        }
        Patch::Items(patches) => {
            let copy = PyList::empty(py);
            for (index, item) in plain()?.try_iter()?.enumerate() {
                if let Some(item) = inner(patches.get(&index), item?)? {
                    copy.append(item)?;
                }
            }
            Ok(copy.into_any())
        }
    }
}

fn parse(text: Object) -> PyResult<Object> {
    text.py().import("json")?.call_method1("loads", (text,))
}
