//! The calls that take a column, and their results.

use std::sync::Arc;

use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::{DataType, Field};
use omnitok::{Text, memory};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::capsules::{self, Capsules};
use crate::errors::to_python;
use crate::ids;
use crate::rows::Column;
use crate::text::detach_if_long;
use crate::tokenizer::Tokenizer;

/// What a short list takes in Python, with its places in the list of all rows.
const LIST_BYTES: usize = 128;

/// Each row's number of tokens: an Arrow array of `uint32`.
#[pyclass(frozen, module = "omnitok._native")]
pub struct CountColumn(ArrayData);

#[pymethods]
impl CountColumn {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __repr__(&self) -> String {
        format!("<omnitok column of {} counts>", self.0.len())
    }

    /// Exports the column. It ignores the requested schema, as the protocol allows.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Capsules<'py>> {
        capsules::export(py, &self.0)
    }

    /// As in pyarrow, a column with nulls becomes floats, with NaN for each null.
    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let numpy = py.import("numpy")?;
        let counts = match self.0.null_count() {
            0 => self._values(py)?,
            _ => numpy.call_method1("array", (self.tolist(py)?, "float64"))?,
        };
        numpy.call_method1(if copy == Some(true) { "array" } else { "asarray" }, (counts, dtype))
    }

    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let counts = self._values(py)?.call_method0("tolist")?;
        for index in (0..self.0.len()).filter(|&index| self.0.is_null(index)) {
            counts.set_item(index, py.None())?;
        }
        Ok(counts)
    }

    #[getter]
    fn _values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        capsules::view(py, &self.0.buffers()[0], "I")
    }

    #[getter]
    fn _null_count(&self) -> usize {
        self.0.null_count()
    }
}

/// Each row's ids: an Arrow array of `large_list<uint32>`.
#[pyclass(frozen, module = "omnitok._native")]
pub struct IdColumn(ArrayData);

#[pymethods]
impl IdColumn {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __repr__(&self) -> String {
        format!("<omnitok column of {} rows with {} ids>", self.0.len(), self.values().len())
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Capsules<'py>> {
        capsules::export(py, &self.0)
    }

    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Vec<Option<Bound<'py, PyList>>>> {
        let byte_count = LIST_BYTES * self.0.len() + 8 * self.values().len();
        memory::ensure(byte_count, "the lists of ids").map_err(to_python)?;
        let (all, offsets) = (self.values().buffer::<u32>(0), self.0.buffer::<i64>(0));
        let row = |index: usize| &all[offsets[index] as usize..offsets[index + 1] as usize];
        let list = |index| self.0.is_valid(index).then(|| ids::to_list(py, row(index))).transpose();
        (0..self.0.len()).map(list).collect()
    }

    #[getter]
    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        capsules::view(py, &self.values().buffers()[0], "I")
    }

    #[getter]
    fn offsets<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        capsules::view(py, &self.0.buffers()[0], "q")
    }

    #[getter]
    fn _null_count(&self) -> usize {
        self.0.null_count()
    }
}

impl IdColumn {
    fn values(&self) -> &ArrayData {
        &self.0.child_data()[0]
    }
}

#[pyfunction]
pub fn count_column(
    tokenizer: &Tokenizer,
    texts: &Bound<PyAny>,
    parse_special: Option<bool>,
    add_special_tokens: bool,
) -> PyResult<CountColumn> {
    let options = tokenizer.0.options(parse_special, add_special_tokens);
    Column::new(texts)?.with_rows(|rows| {
        let counts = run(texts.py(), &[rows], || tokenizer.0.count_column(rows, options))?;
        build(uint32_array(counts).nulls(nulls(rows))).map(CountColumn)
    })
}

#[pyfunction]
#[pyo3(signature = (tokenizer, texts, parse_special, add_special_tokens, eos=None))]
pub fn encode_column(
    tokenizer: &Tokenizer,
    texts: &Bound<PyAny>,
    parse_special: Option<bool>,
    add_special_tokens: bool,
    eos: Option<u32>,
) -> PyResult<IdColumn> {
    let options = tokenizer.0.options(parse_special, add_special_tokens);
    Column::new(texts)?.with_rows(|rows| {
        let encode = || tokenizer.0.encode_column(rows, options, eos);
        let column = run(texts.py(), &[rows], encode)?;
        let item = Arc::new(Field::new_list_field(DataType::UInt32, true));
        let list = ArrayData::builder(DataType::LargeList(item))
            .len(rows.len())
            .nulls(nulls(rows))
            .add_buffer(Buffer::from_vec(column.offsets))
            .add_child_data(build(uint32_array(column.ids))?);
        build(list).map(IdColumn)
    })
}

/// Runs work on columns, without the GIL if they are long.
pub fn run<R: Send>(
    py: Python,
    columns: &[&[Option<Text>]],
    work: impl FnOnce() -> omnitok::Result<R> + Send,
) -> PyResult<R> {
    let texts = columns.iter().copied().flatten().flatten();
    let byte_count = texts.map(|text| text.as_bytes().len() + 1).sum();
    detach_if_long(py, byte_count, work).map_err(to_python)
}

fn nulls(rows: &[Option<Text>]) -> Option<NullBuffer> {
    rows.iter().any(Option::is_none).then(|| rows.iter().map(Option::is_some).collect())
}

fn uint32_array(values: Vec<u32>) -> ArrayDataBuilder {
    ArrayData::builder(DataType::UInt32).len(values.len()).add_buffer(Buffer::from_vec(values))
}

fn build(array: ArrayDataBuilder) -> PyResult<ArrayData> {
    array.build().map_err(|error| PyValueError::new_err(error.to_string()))
}
