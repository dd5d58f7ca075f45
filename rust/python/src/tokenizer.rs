//! The classes that Python sees. Arguments are positional here; the package gives them names.

use std::ffi::OsStr;
use std::path::Path;

use omnitok::{Sliceable, Text, memory};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

use crate::decoder::StreamDecoder;
use crate::document::Document;
use crate::encoding::Encoding;
use crate::errors::{to_core, to_python};
use crate::ids;
use crate::info::ModelInfo;
use crate::lists;
use crate::text::{Input, Lazy, detach_if_long};
use crate::vocab::Vocab;

/// How many ids go into a long list before another thread may have the GIL.
const IDS_IN_A_TURN: usize = 1 << 13;

/// A text's ids and its number of characters.
type Encoded = (Py<PyList>, usize);

/// A chunk's characters, its number of tokens and its headings.
type Chunk = ((usize, usize), usize, Vec<String>);

/// Takes the results of a batch as they come.
type Deliver<'a, R> = &'a mut dyn FnMut(Vec<omnitok::Result<R>>) -> PyResult<()>;

#[pyclass(frozen, module = "omnitok._native")]
pub struct Tokenizer(pub omnitok::Tokenizer);

#[pymethods]
impl Tokenizer {
    #[getter]
    fn engine(&self) -> &str {
        self.0.engine_name()
    }

    #[getter]
    fn vocab(&self) -> Vocab {
        Vocab::new(self.0.clone())
    }

    fn document(
        &self,
        text: &Bound<PyAny>,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<Document> {
        Document::new(&self.0, text, self.0.options(parse_special, add_special_tokens))
    }

    #[getter]
    fn exact(&self) -> bool {
        self.0.info().exact
    }

    #[getter]
    fn fingerprint(&self) -> &str {
        &self.0.info().fingerprint
    }

    #[getter]
    fn path(&self) -> Option<&OsStr> {
        self.0.info().path.as_deref().map(Path::as_os_str)
    }

    #[getter]
    fn context_window(&self) -> Option<u64> {
        self.0.info().context_window
    }

    #[getter]
    fn info(&self) -> ModelInfo {
        ModelInfo(self.0.clone())
    }

    pub fn encode(
        &self,
        text: &Bound<PyAny>,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<Encoded> {
        let (py, options) = (text.py(), self.0.options(parse_special, add_special_tokens));
        if let Some(long) = Lazy::if_very_long(text)? {
            let list = PyList::empty(py).unbind();
            let extend = |py: Python, ids: &[u32]| {
                long.give_way(py);
                ids::extend(list.bind(py), ids)
            };
            let deliver = |ids: &[u32]| {
                Python::attach(|py| ids.chunks(IDS_IN_A_TURN).try_for_each(|ids| extend(py, ids)))
                    .map_err(to_core)
            };
            let encode = || self.0.encode_long(&long, options, deliver);
            detach_if_long(py, long.unit_count(), encode).map_err(to_python)?;
            return Ok((list, text.len()?));
        }
        let input = Input::new(text)?;
        let encoding = run(py, &input, |text| self.0.encode(text, options))?;
        encoded(py, &input, &encoding.tokens, encoding.num_chars)
    }

    fn encode_array<'py>(
        &self,
        text: &Bound<'py, PyAny>,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, options) = (text.py(), self.0.options(parse_special, add_special_tokens));
        ids::to_array(py, &run(py, &Input::new(text)?, |text| self.0.encode(text, options))?.tokens)
    }

    pub fn count(
        &self,
        text: &Bound<PyAny>,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<usize> {
        let options = self.0.options(parse_special, add_special_tokens);
        if let Some(long) = Lazy::if_very_long(text)? {
            let count = || self.0.count_long(&long, options);
            return detach_if_long(text.py(), long.unit_count(), count).map_err(to_python);
        }
        run(text.py(), &Input::new(text)?, |text| self.0.count(text, options))
    }

    fn encode_halves(&self, text: &str, parse_special: bool) -> PyResult<Vec<(usize, Vec<u32>)>> {
        self.0.encode_halves(text, parse_special).map_err(to_python)
    }

    fn counter(&self, parse_special: Option<bool>, add_special_tokens: bool) -> Counter {
        Counter(Some(self.0.counter(self.0.options(parse_special, add_special_tokens))))
    }

    fn encode_batch(
        &self,
        py: Python,
        texts: Vec<Bound<PyAny>>,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<Vec<Py<Encoding>>> {
        let options = self.0.options(parse_special, add_special_tokens);
        run_batch(
            py,
            &texts,
            |texts, deliver| self.0.encode_batch(texts, options, deliver),
            |py, inputs, encodings, all| {
                for ((ids, num_chars), input) in encodings.iter().zip(inputs) {
                    let (tokens, num_chars) = encoded(py, input, ids, num_chars)?;
                    all.push(Py::new(py, Encoding { tokens, num_chars })?);
                }
                Ok(())
            },
        )
    }

    fn count_batch(
        &self,
        py: Python,
        texts: Vec<Bound<PyAny>>,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<Vec<usize>> {
        let options = self.0.options(parse_special, add_special_tokens);
        run_batch(
            py,
            &texts,
            |texts, deliver| self.0.count_batch(texts, options, deliver),
            |_, _, count, all| {
                all.push(count);
                Ok(())
            },
        )
    }

    fn offsets<'py>(
        &self,
        text: &Bound<'py, PyAny>,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let (input, options) =
            (Input::new(text)?, self.0.options(parse_special, add_special_tokens));
        let offsets = input.offsets(run(text.py(), &input, |text| self.0.offsets(text, options))?);
        lists::of_pairs(text.py(), &offsets)
    }

    fn fits(
        &self,
        text: &Bound<PyAny>,
        max_tokens: usize,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<bool> {
        let (lazy, options) = (Lazy::new(text)?, self.0.options(parse_special, add_special_tokens));
        detach_if_long(text.py(), lazy.unit_count(), || self.0.fits(&lazy, max_tokens, options))
            .map_err(to_python)
    }

    fn truncate(
        &self,
        text: &Bound<PyAny>,
        max_tokens: usize,
        keep: &str,
        ellipsis: &str,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<String> {
        let (lazy, options) = (Lazy::new(text)?, self.0.options(parse_special, add_special_tokens));
        let truncate = || self.0.truncate(&lazy, max_tokens, keep.parse()?, ellipsis, options);
        detach_if_long(text.py(), lazy.unit_count(), truncate).map_err(to_python)
    }

    fn chunk(
        &self,
        text: &Bound<PyAny>,
        max_tokens: usize,
        overlap: usize,
        format: &str,
        parse_special: Option<bool>,
        add_special_tokens: bool,
    ) -> PyResult<Vec<Chunk>> {
        let (input, options) =
            (Input::new(text)?, self.0.options(parse_special, add_special_tokens));
        let chunks = run(text.py(), &input, |text| {
            self.0.chunk(text, max_tokens, overlap, format.parse()?, options)
        })?;
        let spans = input.offsets(chunks.iter().map(|chunk| chunk.chars.clone()).collect());
        let convert = |(span, chunk): (_, omnitok::Chunk)| {
            (span, chunk.num_tokens, chunk.headings.iter().map(ToString::to_string).collect())
        };
        Ok(spans.into_iter().zip(chunks).map(convert).collect())
    }

    fn stream_decoder(
        &self,
        prompt: &Bound<PyAny>,
        skip_special_tokens: bool,
    ) -> PyResult<StreamDecoder> {
        let (py, prompt) = (prompt.py(), ids::extract(&self.0, prompt)?);
        detach_if_long(py, prompt.len(), || self.0.stream_decoder(&prompt, skip_special_tokens))
            .map(StreamDecoder::new)
            .map_err(to_python)
    }

    fn decode<'py>(
        &self,
        ids: &Bound<'py, PyAny>,
        skip_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyString>> {
        let (py, ids) = (ids.py(), ids::extract(&self.0, ids)?);
        let bytes =
            detach_if_long(py, ids.len(), || self.0.decode_bytes(&ids, skip_special_tokens))
                .map_err(to_python)?;
        // Python validates as it converts, so the core is asked only if that fails.
        PyString::from_bytes(py, &bytes).or_else(|_| {
            memory::ensure(3 * bytes.len(), "the decoded text").map_err(to_python)?;
            PyString::from_bytes(py, Text::Bytes(&bytes).repaired().as_bytes())
        })
    }

    fn decode_bytes<'py>(
        &self,
        ids: &Bound<'py, PyAny>,
        skip_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let (py, ids) = (ids.py(), ids::extract(&self.0, ids)?);
        let bytes =
            detach_if_long(py, ids.len(), || self.0.decode_bytes(&ids, skip_special_tokens));
        Ok(PyBytes::new(py, &bytes.map_err(to_python)?))
    }
}

/// Counts a text that arrives in parts.
#[pyclass(module = "omnitok._native")]
pub struct Counter(Option<omnitok::Stream>);

#[pymethods]
impl Counter {
    fn push(&mut self, text: &Bound<PyAny>) -> PyResult<()> {
        let stream = self.0.as_mut().ok_or_else(finished)?;
        run(text.py(), &Input::new(text)?, |text| stream.push(text.as_bytes()))
    }

    fn finish(&mut self, py: Python) -> PyResult<(usize, usize)> {
        let stream = self.0.take().ok_or_else(finished)?;
        detach_if_long(py, usize::MAX, || stream.finish()).map_err(to_python)
    }
}

fn finished() -> PyErr {
    PyValueError::new_err("this counter has finished; make a new one")
}

fn encoded(py: Python, input: &Input, ids: &[u32], num_chars: usize) -> PyResult<Encoded> {
    Ok((ids::to_list(py, ids)?.unbind(), input.char_count(num_chars)))
}

fn run<R: Send>(
    py: Python,
    input: &Input,
    work: impl FnOnce(Text) -> omnitok::Result<R> + Send,
) -> PyResult<R> {
    detach_if_long(py, input.byte_count(), || work(input.text())).map_err(to_python)
}

/// Runs `work` without the GIL, which each delivery takes to convert results and look for Ctrl-C.
/// One result may cover several texts. `convert` gets the inputs that have no value yet, and
/// appends a value for each text that the result covers.
fn run_batch<R, Converted: Send>(
    py: Python,
    texts: &[Bound<PyAny>],
    work: impl FnOnce(&[Text], Deliver<R>) -> PyResult<()> + Send,
    convert: impl Fn(Python, &[Input], R, &mut Vec<Converted>) -> PyResult<()> + Sync,
) -> PyResult<Vec<Converted>> {
    memory::ensure(256 * texts.len(), "the batch's results").map_err(to_python)?;
    let mut inputs = Vec::with_capacity(texts.len());
    for text in texts {
        let input = Input::new(text)?;
        if inputs.len() % 1024 == 0 || input.byte_count() > 1024 {
            py.check_signals()?;
        }
        inputs.push(input);
    }
    let texts: Vec<Text> = inputs.iter().map(Input::text).collect();
    let mut converted = Vec::with_capacity(texts.len());
    let mut deliver = |results: Vec<omnitok::Result<R>>| {
        Python::attach(|py| {
            lists::without_collecting(py, || {
                results.into_iter().try_for_each(|result| {
                    let inputs = &inputs[converted.len()..];
                    convert(py, inputs, result.map_err(to_python)?, &mut converted)
                })
            })?;
            // Rust must not be the one to find the memory gone.
            let headroom = if converted.len() < texts.len() { 16 << 20 } else { 0 };
            memory::ensure(headroom, "the batch's results").map_err(to_python)?;
            py.check_signals()
        })
    };
    let byte_count = inputs.iter().map(|input| input.byte_count() + 1).sum();
    detach_if_long(py, byte_count, || work(&texts, &mut deliver))?;
    Ok(converted)
}
