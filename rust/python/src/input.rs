//! For the shell command: choosing, reading and counting files, and parsing amounts.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use omnitok::{Error, Result};
use omnitok_input::{self as input, CountOptions, Decode, Filter, Input, Model, ReadOptions};
use pyo3::exceptions::{PyException, PyMemoryError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{raised, to_core, to_python};
use crate::text::detach_if_long;
use crate::tokenizer::Tokenizer;

/// The fields of [`input::Selection`], in order.
type Selection = (Vec<(OsString, bool)>, Vec<OsString>, usize, Vec<(OsString, String)>);

/// A file's tokens for each model, its characters, whether its encoding is a guess, and a warning.
type Count = (Vec<usize>, usize, bool, Option<String>);

/// What became of a file that was not skipped.
#[derive(IntoPyObject)]
enum Outcome {
    Counted(Count),
    Failed(String),
}

#[pyclass(frozen, module = "omnitok._native")]
pub struct Files {
    selector: input::Selector,
    reading: ReadOptions,
}

#[pymethods]
impl Files {
    #[new]
    fn new(
        include: Vec<String>,
        exclude: Vec<String>,
        use_ignore_files: bool,
        new_decoder: Option<Py<PyAny>>,
        raw: bool,
    ) -> PyResult<Self> {
        let filter = Filter::new(&include, &exclude).map_err(to_python)?;
        let reading = ReadOptions { encoding: new_decoder.map(Codec::maker), raw, max_bytes: None };
        Ok(Self { selector: input::Selector { filter, use_ignore_files }, reading })
    }

    fn select(&self, py: Python, named: Vec<PathBuf>, once: bool) -> PyResult<Selection> {
        let selection = run(py, || self.selector.select(&named, once))?;
        let inputs = selection.inputs.into_iter().map(|input| (input.path.into(), input.is_named));
        let problems = selection.problems.into_iter().map(|(path, cause)| (path.into(), cause));
        let filtered = selection.filtered.into_iter().map(OsString::from);
        Ok((inputs.collect(), filtered.collect(), selection.link_count, problems.collect()))
    }

    fn keeps(&self, named: PathBuf, inner: Option<PathBuf>) -> bool {
        let filter = &self.selector.filter;
        inner.map_or_else(|| filter.keeps_named(&named), |inner| filter.keeps(&named, &inner))
    }

    fn open(&self, py: Python, path: PathBuf, is_named: bool) -> PyResult<Option<Reader>> {
        let reader = run(py, || input::Reader::open(&Input { path, is_named }, &self.reading))?;
        Ok(reader.map(|reader| Reader(Mutex::new(reader))))
    }

    fn count(
        &self,
        py: Python,
        inputs: Vec<(PathBuf, bool)>,
        models: Vec<Bound<PyAny>>,
        parse_special: Option<bool>,
        add_special_tokens: bool,
        progress: Py<PyAny>,
    ) -> PyResult<Vec<Option<Outcome>>> {
        let inputs = inputs.into_iter().map(|(path, is_named)| Input { path, is_named });
        let inputs: Vec<_> = inputs.collect();
        let models = models.iter().map(|model| to_model(model, parse_special, add_special_tokens));
        let models: Vec<_> = models.collect();
        let options = CountOptions { reading: &self.reading, uses_all_cores: true };
        let progress = |bytes| Python::attach(|py| progress.call1(py, (bytes,)).map(drop));
        let progress = |bytes| progress(bytes).map_err(to_core);
        let counts = run(py, || input::count_files(&inputs, &models, &options, progress))?;
        let convert = |count: Result<Option<input::FileCount>>| match count {
            Ok(count) => count.map(|count| {
                Outcome::Counted((
                    count.num_tokens,
                    count.num_chars,
                    count.is_guessed,
                    count.warning,
                ))
            }),
            Err(error) => Some(Outcome::Failed(error.to_string())),
        };
        Ok(counts.into_iter().map(convert).collect())
    }
}

/// An iterator over the parts of a file's text.
#[pyclass(frozen, module = "omnitok._native")]
pub struct Reader(Mutex<input::Reader>);

impl Reader {
    fn with<R>(&self, work: impl FnOnce(&mut input::Reader) -> R) -> R {
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[pymethods]
impl Reader {
    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&self, py: Python) -> PyResult<Option<String>> {
        run(py, || self.with(input::Reader::next_part))
    }

    #[getter]
    fn is_guessed(&self) -> bool {
        self.with(|reader| reader.is_guessed())
    }

    #[getter]
    fn warning(&self) -> Option<String> {
        self.with(|reader| reader.warning())
    }
}

/// An incremental decoder of Python's, which has more encodings than `encoding_rs`.
struct Codec(Py<PyAny>);

impl Codec {
    fn maker(new_decoder: Py<PyAny>) -> input::NamedEncoding {
        Box::new(move |head| {
            let start = &head[..head.len().min(4)];
            let decoder = call(|py| new_decoder.call1(py, (PyBytes::new(py, start),)))?;
            Ok(Box::new(Self(decoder)))
        })
    }
}

impl Decode for Codec {
    fn decode(&mut self, block: Vec<u8>, is_last: bool) -> Result<String> {
        call(|py| {
            self.0.call_method1(py, "decode", (PyBytes::new(py, &block), is_last))?.extract(py)
        })
    }

    fn doubt(&self) -> Option<input::Doubt> {
        let message = call(|py| self.0.getattr(py, "warning")?.extract::<Option<String>>(py));
        Some(input::Doubt { message: message.ok()??, is_guessed: false })
    }
}

/// Takes a native tokenizer, or a function that counts a text.
pub fn to_model<'a>(
    model: &'a Bound<PyAny>,
    parse_special: Option<bool>,
    add_special_tokens: bool,
) -> Model<'a> {
    if let Ok(native) = model.cast::<Tokenizer>() {
        let tokenizer = &native.get().0;
        return Model::Native(tokenizer, tokenizer.options(parse_special, add_special_tokens));
    }
    let count = model.as_unbound();
    Model::Other(Box::new(move |text| call(|py| count.call1(py, (text,))?.extract(py))))
}

/// Calls Python for one file. An exception fails that file, but Ctrl-C ends the whole work.
fn call<R>(work: impl FnOnce(Python) -> PyResult<R>) -> Result<R> {
    Python::attach(|py| {
        work(py).map_err(|error| {
            match error.is_instance_of::<PyException>(py)
                && !error.is_instance_of::<PyMemoryError>(py)
            {
                true => Error::Argument(error.value(py).to_string()),
                false => to_core(error),
            }
        })
    })
}

/// Runs `work` without the GIL, until Ctrl-C.
pub fn run<R: Send>(py: Python, work: impl FnOnce() -> Result<R> + Send) -> PyResult<R> {
    let result = detach_if_long(py, usize::MAX, work).map_err(to_python)?;
    raised().map(|()| result)
}

#[pyfunction]
pub fn parse_amount(text: &str) -> Option<u64> {
    input::parse_amount(text)
}

/// The number of characters before the last safe cut: no later text changes their tokens.
#[pyfunction]
pub fn last_cut(tokenizer: &Tokenizer, text: &str) -> usize {
    text[..tokenizer.0.last_cut(text.into())].chars().count()
}
