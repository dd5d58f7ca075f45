//! What the core's chats ask of Python: another backend's ids, mistral-common, and servers.

use omnitok::{ChatInfo, ChatModel, ChatToken, Error, Json, Result};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::errors::to_core;
use crate::request::Request;

/// Describes `omnitok.chat.model.Model`, whose texts `backend` encodes.
pub fn model(model: &Bound<PyAny>, backend: &Bound<PyAny>) -> PyResult<ChatModel> {
    let (info, vocab) = (model.getattr("info")?, backend.getattr("vocab")?);
    let special = vocab.getattr("special")?;
    let token = |(text, id): (Bound<PyAny>, Bound<PyAny>)| {
        Ok(ChatToken {
            is_special: special.contains(&text)?,
            text: text.extract()?,
            id: id.extract()?,
        })
    };
    let added = vocab.getattr("added")?.cast_into::<PyDict>()?;
    Ok(ChatModel {
        name: model.getattr("name")?.extract()?,
        mode: info.getattr("mode")?.extract()?,
        encoding: None,
        info: ChatInfo {
            templates: info.getattr("templates")?.extract()?,
            named_tokens: model.getattr("tokens")?.extract()?,
            deepseek_script: info.getattr("deepseek_script")?.extract()?,
            ..ChatInfo::default()
        },
        added: added.iter().map(token).collect::<PyResult<_>>()?,
        bos_id: vocab.getattr("bos_id")?.extract()?,
        eos_id: vocab.getattr("eos_id")?.extract()?,
        unk_id: vocab.getattr("unk_id")?.extract()?,
        backend: Box::new(Backend {
            encode: backend.getattr("encode")?.unbind(),
            token_bytes: vocab.getattr("token_bytes")?.unbind(),
        }),
        assembler: None,
    })
}

struct Backend {
    encode: Py<PyAny>,
    token_bytes: Py<PyAny>,
}

impl omnitok::ChatBackend for Backend {
    fn encode(&self, text: &str, parse_special: bool) -> Result<Vec<u32>> {
        call(|py| self.encode.bind(py).call1((text, parse_special, false))?.get_item(0)?.extract())
    }

    fn spell(&self, ids: &[u32], text: &mut Vec<u8>, ends: &mut Vec<usize>) -> Result<()> {
        call(|py| {
            for id in ids {
                text.extend(self.token_bytes.bind(py).call1((id,))?.cast::<PyBytes>()?.as_bytes());
                ends.push(text.len());
            }
            Ok(())
        })
    }
}

/// An `omnitok.chat.mistral.Assembler`.
pub struct Assembler(pub Py<PyAny>);

impl omnitok::Assembler for Assembler {
    fn assemble(&self, chat: &Json, parse_special: bool) -> Result<Vec<u32>> {
        let arguments = (chat.to_string(), parse_special);
        Python::attach(|py| {
            let ids =
                self.0.bind(py).call_method1("assemble", arguments).and_then(|it| it.extract());
            // The core tries some chats out, and must be able to tell a refusal from a failure.
            ids.map_err(|error| match error.is_instance_of::<PyValueError>(py) {
                true => Error::Argument(error.value(py).to_string()),
                false => to_core(error),
            })
        })
    }

    fn decode(&self, ids: &[u32]) -> Result<String> {
        call(|py| self.0.bind(py).call_method1("decode", (ids,))?.extract())
    }
}

pub struct Server {
    pub model: String,
    /// Takes a [`Request`] and `skip_unknown`.
    pub count: Py<PyAny>,
}

impl omnitok::Server for Server {
    fn model(&self) -> &str {
        &self.model
    }

    fn count(&self, body: &Json, skip_unknown: bool) -> Result<(usize, Vec<String>)> {
        call(|py| self.count.bind(py).call1((Request(body.clone()), skip_unknown))?.extract())
    }
}

/// Runs Python code for the core. What it raises is raised again when the core returns.
fn call<R>(work: impl FnOnce(Python) -> PyResult<R>) -> Result<R> {
    Python::attach(work).map_err(to_core)
}
