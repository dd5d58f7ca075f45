//! A request's body from Python, and its count back.

use omnitok::{CountedBy, Json, Opened, RequestOptions, RequestPart, Shape, Written, memory};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::errors::to_python;
use crate::text::{Input, detach_if_long};
use crate::tokenizer::Tokenizer;

/// A copy of a body.
#[pyclass(frozen, module = "omnitok._native")]
pub struct Request(Json);

/// A body's JSON in another shape, unless it needs no change, and the paths of what was left out.
type Converted = (Option<String>, Vec<String>);

#[pymethods]
impl Request {
    /// `to_plain` gives the data of an object that is not built in, or else the object itself.
    #[new]
    fn new(body: &Bound<PyAny>, to_plain: &Bound<PyAny>) -> PyResult<Self> {
        if body.is_instance_of::<PyString>() || body.is_instance_of::<PyBytes>() {
            let input = Input::new(body)?;
            let bytes = input.text().as_bytes();
            let json = detach_if_long(body.py(), bytes.len(), || Json::parse(bytes));
            return json.map(Json::with_extra_body).map(Self).map_err(to_python);
        }
        let mut failure = None;
        let json = Json::copy(body.clone(), |value| {
            let opened = if failure.is_none() { open(&value, Some(to_plain)) } else { Ok(NULL) };
            opened.unwrap_or_else(|error| {
                failure = Some(error);
                NULL
            })
        });
        failure.map_or_else(|| json.map(Json::with_extra_body).map(Self).map_err(to_python), Err)
    }

    fn count(
        &self,
        py: Python,
        tokenizer: &Tokenizer,
        skip_unknown: bool,
        parse_special: bool,
    ) -> PyResult<(usize, bool, Parts, Vec<String>)> {
        let options = RequestOptions { skip_unknown, parse_special };
        let count = self.with(py, |request| tokenizer.0.count_request(request, options))?;
        Ok((count.total, count.exact, Parts(count.parts), count.skipped))
    }

    fn trim(
        &self,
        py: Python,
        tokenizer: &Tokenizer,
        max_tokens: usize,
        skip_unknown: bool,
    ) -> PyResult<(&'static str, Option<Vec<usize>>)> {
        let options = RequestOptions { skip_unknown, ..RequestOptions::default() };
        self.with(py, |request| {
            let kept = tokenizer.0.trim_request(request, max_tokens, options)?;
            Ok((request.shape().history_key(), kept))
        })
    }

    fn trim_by(
        &self,
        max_tokens: usize,
        is_remote: bool,
        count: &Bound<PyAny>,
    ) -> PyResult<(&'static str, Option<Vec<usize>>)> {
        let request = omnitok::Request::read(&self.0).map_err(to_python)?;
        let key = request.shape().history_key();
        let count = |kept: Option<&[usize]>| {
            count.call1((key, kept)).and_then(|total| total.extract()).map_err(Failure)
        };
        request
            .trim_by(max_tokens, is_remote, count)
            .map(|kept| (key, kept))
            .map_err(|failure| failure.0)
    }

    fn for_template(&self, py: Python, skip_unknown: bool) -> PyResult<Converted> {
        self.with(py, |request| request.for_template(skip_unknown).map(converted))
    }

    fn for_server(&self, py: Python, shape: &str, skip_unknown: bool) -> PyResult<Converted> {
        let shape = Shape::named(shape).ok_or_else(|| PyValueError::new_err("no such shape"))?;
        self.with(py, |request| request.for_server(shape, skip_unknown).map(converted))
    }

    fn json(&self) -> String {
        self.0.to_string()
    }

    fn template_parts(
        &self,
        py: Python,
        total: usize,
        tokenizer: &Tokenizer,
        shows_tools: bool,
    ) -> PyResult<Parts> {
        let counted_by = CountedBy::Template { tokenizer: &tokenizer.0, shows_tools };
        self.with(py, |request| request.apportion(total, counted_by).map(Parts))
    }

    fn server_parts(&self, py: Python, total: usize, model: &str) -> PyResult<Parts> {
        self.with(py, |request| request.apportion(total, CountedBy::Server(model)).map(Parts))
    }
}

impl Request {
    fn with<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&omnitok::Request) -> omnitok::Result<R> + Send,
    ) -> PyResult<R> {
        detach_if_long(py, usize::MAX, || work(&omnitok::Request::read(&self.0)?))
            .map_err(to_python)
    }
}

/// A count's parts. Most callers want only the total, so they become objects when asked for.
#[pyclass(frozen, module = "omnitok._native")]
pub struct Parts(Vec<RequestPart>);

#[pymethods]
impl Parts {
    fn rows(&self) -> Vec<(&str, &str, &str, usize)> {
        self.0.iter().map(|it| (it.kind.name(), &*it.path, &*it.name, it.num_tokens)).collect()
    }
}

/// The core's error, or one that a callback raised.
struct Failure(PyErr);

impl From<omnitok::Error> for Failure {
    fn from(error: omnitok::Error) -> Self {
        Self(to_python(error))
    }
}

fn converted(written: Written) -> Converted {
    (written.body.map(|body| body.to_string()), written.skipped)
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

/// Checks that there is memory to take apart a list or a dict with so many items.
fn make_room(item_count: usize) -> PyResult<()> {
    memory::ensure(128 * item_count, "the request").map_err(to_python)
}

fn text(string: &Bound<PyAny>) -> PyResult<String> {
    let input = Input::new(string)?;
    memory::ensure(input.byte_count(), "the request").map_err(to_python)?;
    Ok(input.text().repaired().into_owned())
}
