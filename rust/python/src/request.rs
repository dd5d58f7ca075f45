//! A request's body from Python, and its count back.

use omnitok::{Json, Opened, RequestGroup, RequestPart, Shape, memory};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::errors::to_python;
use crate::text::{Input, detach_if_long};

/// Reads the body that an SDK would send, given these arguments or this JSON text.
pub fn body(body: &Bound<PyAny>, to_plain: &Bound<PyAny>) -> PyResult<Json> {
    given(body, to_plain).map(Json::with_extra_body)
}

/// Reads a body from JSON text, or copies it from Python's objects.
pub fn given(body: &Bound<PyAny>, to_plain: &Bound<PyAny>) -> PyResult<Json> {
    if !body.is_instance_of::<PyString>() && !body.is_instance_of::<PyBytes>() {
        return copy(body, to_plain);
    }
    let input = Input::new(body)?;
    let bytes = input.text().as_bytes();
    detach_if_long(body.py(), bytes.len(), || Json::parse(bytes)).map_err(to_python)
}

/// Returns the name of the API that a body is for, so that the command can tell if it needs a model.
#[pyfunction]
pub fn request_shape(text: &str) -> PyResult<&'static str> {
    let body = Json::parse(text.as_bytes()).map_err(to_python)?.with_extra_body();
    Ok(omnitok::Request::read(&body).map_err(to_python)?.shape().name())
}

/// Copies a value. `to_plain` gives the data of an object that is not built in, or else the object.
pub fn copy(value: &Bound<PyAny>, to_plain: &Bound<PyAny>) -> PyResult<Json> {
    let mut failure = None;
    let json = Json::copy(value.clone(), |value| {
        let opened = if failure.is_none() { open(&value, Some(to_plain)) } else { Ok(NULL) };
        opened.unwrap_or_else(|error| {
            failure = Some(error);
            NULL
        })
    });
    failure.map_or_else(|| json.map_err(to_python), Err)
}

/// A body on its way to a server.
#[pyclass(frozen, module = "omnitok._native")]
pub struct Request(pub Json);

/// A body's JSON in another shape, unless it needs no change, and the paths of what was left out.
type Converted = (Option<String>, Vec<String>);

#[pymethods]
impl Request {
    fn for_server(&self, py: Python, shape: &str, skip_unknown: bool) -> PyResult<Converted> {
        let shape = Shape::named(shape).ok_or_else(|| PyValueError::new_err("no such shape"))?;
        let write = || omnitok::Request::read(&self.0)?.for_server(shape, skip_unknown);
        let written = detach_if_long(py, usize::MAX, write).map_err(to_python)?;
        Ok((written.body.map(|body| body.to_string()), written.skipped))
    }

    fn json(&self) -> String {
        self.0.to_string()
    }
}

/// A count's parts. Most callers want only the total, so they become objects when asked for.
#[pyclass(frozen, module = "omnitok._native")]
pub struct Parts(pub Vec<RequestPart>);

#[pymethods]
impl Parts {
    fn rows(&self) -> Vec<(&str, &str, &str, usize)> {
        self.0.iter().map(|it| (it.kind.name(), &*it.path, &*it.name, it.num_tokens)).collect()
    }
}

/// Sums parts by their kind and name. Each part is a row of [`Parts`], and so is kept in a pickle.
#[pyfunction]
pub fn request_groups(
    parts: Vec<(String, String, String, usize)>,
) -> Vec<(String, String, usize, usize)> {
    let groups =
        RequestGroup::of(parts.iter().map(|(kind, _, name, size)| (&**kind, &**name, *size)));
    groups.iter().map(|it| (it.kind.into(), it.name.into(), it.num_tokens, it.num_parts)).collect()
}

type OpenedObject<'py> = Opened<Bound<'py, PyAny>>;

const NULL: OpenedObject = Opened::Scalar(Json::Null);

fn open<'py>(
    value: &Bound<'py, PyAny>,
    to_plain: Option<&Bound<'py, PyAny>>,
) -> PyResult<OpenedObject<'py>> {
    Ok(if value.is_instance_of::<PyString>() {
        Opened::Scalar(text(value)?.into())
    } else if let Ok(dict) = value.cast::<PyDict>() {
        value.py().check_signals()?;
        // A key's `__str__` could change the dict, so its items are taken first.
        make_room(dict.len())?;
        let items: Vec<_> = dict.iter().collect();
        let fields = items.into_iter().map(|(key, value)| match key.is_instance_of::<PyString>() {
            true => Ok((text(&key)?, value)),
            false => Ok((key.str()?.to_string(), value)),
        });
        Opened::Object(fields.collect::<PyResult<_>>()?)
    } else if let Ok(list) = value.cast::<PyList>() {
        make_room(list.len())?;
        Opened::Array(list.iter().collect())
    } else if let Ok(tuple) = value.cast::<PyTuple>() {
        make_room(tuple.len())?;
        Opened::Array(tuple.iter().collect())
    } else if value.is_none() {
        NULL
    } else if let Ok(boolean) = value.cast::<PyBool>() {
        Opened::Scalar(Json::Bool(boolean.is_true()))
    } else if let Some(Ok(number)) = value.is_instance_of::<PyInt>().then(|| value.extract()) {
        Opened::Scalar(Json::from_i64(number))
    } else if value.is_instance_of::<PyFloat>() || value.is_instance_of::<PyInt>() {
        Opened::Scalar(Json::from_f64(value.extract().unwrap_or(f64::MAX)))
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        memory::ensure(3 * bytes.as_bytes().len(), "the request").map_err(to_python)?;
        Opened::Bytes(bytes.as_bytes().to_vec())
    } else if let Some(to_plain) = to_plain {
        open(&to_plain.call1((value,))?, None)?
    } else {
        Opened::Scalar(Json::Foreign(value.get_type().name()?.to_string()))
    })
}

/// Checks that there is memory to take apart a list or a dict of `item_count` items.
fn make_room(item_count: usize) -> PyResult<()> {
    memory::ensure(128 * item_count, "the request").map_err(to_python)
}

fn text(string: &Bound<PyAny>) -> PyResult<String> {
    let input = Input::new(string)?;
    memory::ensure(input.byte_count(), "the request").map_err(to_python)?;
    Ok(input.text().repaired().into_owned())
}
