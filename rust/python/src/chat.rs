//! A model's chats and requests.

use std::ffi::CString;

use omnitok::{ChatModel, ChatOptions, Json, RequestOptions};
use pyo3::exceptions::{PyTypeError, PyUserWarning};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyMapping, PyString};

use crate::chat_callbacks::{self, Assembler, Server};
use crate::errors::to_python;
use crate::ids;
use crate::request::{self, Parts};
use crate::text::detach_if_long;
use crate::tokenizer::Tokenizer;

/// Limits the items taken from an iterator, which might never end.
const MAX_LISTED: usize = 1 << 20;

type List<'py> = Bound<'py, PyList>;

#[pyclass(frozen, module = "omnitok._native")]
pub struct Chats {
    pub chats: omnitok::Chats,
    /// Gives the data of an object that is not built in.
    pub to_plain: Py<PyAny>,
}

/// The messages, the tools, `parse_special` and the template's options.
#[derive(FromPyObject)]
struct Chat<'py>(
    Bound<'py, PyAny>,
    Option<Bound<'py, PyAny>>,
    Bound<'py, PyAny>,
    Bound<'py, PyDict>,
);

#[pymethods]
impl Chats {
    /// `assembler` is mistral-common's, for a model in the mode `mistral`.
    #[staticmethod]
    fn of_tokenizer(
        tokenizer: &Tokenizer,
        assembler: Option<Py<PyAny>>,
        to_plain: Py<PyAny>,
    ) -> Self {
        let chats = match assembler {
            None => omnitok::Chats::new(&tokenizer.0),
            Some(it) => omnitok::Chats::of_model(ChatModel {
                assembler: Some(Box::new(Assembler(it))),
                ..ChatModel::of(&tokenizer.0)
            }),
        };
        Self { chats, to_plain }
    }

    #[staticmethod]
    fn of_backend(
        model: &Bound<PyAny>,
        backend: &Bound<PyAny>,
        to_plain: Py<PyAny>,
    ) -> PyResult<Self> {
        Ok(Self {
            chats: omnitok::Chats::of_model(chat_callbacks::model(model, backend)?),
            to_plain,
        })
    }

    #[staticmethod]
    fn of_server(model: String, count: Py<PyAny>, to_plain: Py<PyAny>) -> Self {
        Self { chats: omnitok::Chats::of_server(Box::new(Server { model, count })), to_plain }
    }

    fn count_request(
        &self,
        body: &Bound<PyAny>,
        skip_unknown: bool,
    ) -> PyResult<(usize, bool, Vec<String>, Parts)> {
        let (py, options) = (body.py(), RequestOptions { skip_unknown, ..Default::default() });
        let body = request::body(body, self.to_plain.bind(py))?;
        let count = detach_if_long(py, usize::MAX, || self.chats.counter().count(&body, options));
        count.map(|it| (it.total, it.exact, it.skipped, Parts(it.parts))).map_err(to_python)
    }

    fn trim_request<'py>(
        &self,
        body: &Bound<'py, PyAny>,
        max_tokens: usize,
        keep: &str,
        free_at_least: usize,
        skip_unknown: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, keep) = (body.py(), keep.parse().map_err(to_python)?);
        let options = omnitok::TrimOptions { keep, free_at_least, skip_unknown };
        let given = request::given(body, self.to_plain.bind(py))?;
        let trim = || self.chats.counter().trim(&given, max_tokens, options);
        let patch = detach_if_long(py, usize::MAX, trim).map_err(to_python)?;
        crate::trim::patched(body, &patch, self.to_plain.bind(py))
    }

    fn count_messages(&self, chat: Chat) -> PyResult<usize> {
        self.run(chat, omnitok::Chats::count_messages)
    }

    fn prompt_text(&self, chat: Chat) -> PyResult<String> {
        self.run(chat, omnitok::Chats::prompt_text)
    }

    fn prompt_ids<'py>(&self, py: Python<'py>, chat: Chat) -> PyResult<List<'py>> {
        ids::to_list(py, &self.run(chat, omnitok::Chats::prompt_ids)?)
    }

    fn encode_chat<'py>(&self, py: Python<'py>, chat: Chat) -> PyResult<(List<'py>, List<'py>)> {
        let encoding = self.run(chat, omnitok::Chats::encode_chat)?;
        let mask = Vec::from_iter(encoding.assistant_mask.into_iter().map(u32::from));
        Ok((ids::to_list(py, &encoding.tokens)?, ids::to_list(py, &mask)?))
    }
}

impl Chats {
    /// Copies a chat, calls the core without the GIL, and passes on its warnings.
    fn run<R: Send>(
        &self,
        Chat(messages, tools, parse_special, options): Chat,
        work: fn(&omnitok::Chats, &Json, &ChatOptions) -> omnitok::Result<R>,
    ) -> PyResult<R> {
        let (py, row) = (messages.py(), PyDict::new(messages.py()));
        row.set_item("messages", listed(&messages, "messages")?)?;
        row.set_item("tools", tools.map(|tools| listed(&tools, "tools")).transpose()?)?;
        let row = request::copy(&row, self.to_plain.bind(py))?;
        let Json::Object(template_options) = &request::copy(&options, self.to_plain.bind(py))?
        else {
            unreachable!("a dict becomes an object");
        };
        let options = ChatOptions { parse_special: parse_special.is_truthy()?, template_options };
        let run = || Ok((work(&self.chats, &row, &options)?, self.chats.warnings(&row, &options)));
        let (result, warnings) = detach_if_long(py, usize::MAX, run).map_err(to_python)?;
        for warning in warnings {
            // The first frame is `Tokenizer`'s method, and the second is its caller.
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(warning)?, 2)?;
        }
        Ok(result)
    }
}

/// The items of any iterable.
fn listed<'py>(items: &Bound<'py, PyAny>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    if items.is_instance_of::<PyList>() {
        return Ok(items.clone());
    }
    let is_one = items.is_instance_of::<PyString>()
        || items.is_instance_of::<PyBytes>()
        || items.cast::<PyMapping>().is_ok();
    let Some(iterator) = items.try_iter().ok().filter(|_| !is_one) else {
        let found = items.get_type().name()?;
        return Err(PyTypeError::new_err(format!("{name} must be a list of dicts, not {found}")));
    };
    let taken = iterator.take(MAX_LISTED + 1).collect::<PyResult<Vec<_>>>()?;
    if taken.len() > MAX_LISTED {
        let message = format!("{name} has more than 1,048,576 values; shorten it");
        return Err(to_python(omnitok::Error::Limit(message)));
    }
    Ok(PyList::new(items.py(), taken)?.into_any())
}
