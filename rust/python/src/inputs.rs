//! A model's inputs: as the arrays of `model_inputs`, and as rows for an accelerated tokenizer.

use std::str::FromStr;

use omnitok::{Field, InputOptions, ModelInputs, Options, Pad, Padding, Text, memory};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyList};

use crate::column::run;
use crate::errors::to_python;
use crate::rows::Column;
use crate::tokenizer::Tokenizer;
use crate::{capsules, ids, lists};

/// The options of `Tokenizer.model_inputs`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Keywords {
    max_tokens: Option<usize>,
    truncate: Option<PyBackedStr>,
    truncate_side: Option<PyBackedStr>,
    stride: Option<usize>,
    pad: PyBackedStr,
    pad_side: Option<PyBackedStr>,
    offsets: bool,
    parse_special: Option<bool>,
    add_special_tokens: bool,
}

#[pyfunction]
pub fn model_inputs<'py>(
    tokenizer: &Tokenizer,
    texts: &Bound<'py, PyAny>,
    pairs: Option<&Bound<PyAny>>,
    options: Keywords,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, width) = (texts.py(), parse(&options.pad)?);
    let side = options.pad_side.as_deref().map(parse).transpose()?;
    let is_padded = &*options.pad != "none";
    let options = InputOptions {
        text: tokenizer.0.options(options.parse_special, options.add_special_tokens),
        max_tokens: options.max_tokens,
        truncate: options.truncate.as_deref().map(parse).transpose()?,
        truncate_side: options.truncate_side.as_deref().map(parse).transpose()?,
        stride: options.stride,
        padding: Padding { width, side, ..Padding::default() },
        offsets: options.offsets,
    };
    let inputs = Column::new(texts)?.with_rows(|texts| match pairs {
        Some(pairs) => Column::new(pairs)?
            .with_rows(|pairs| encode(py, tokenizer, texts, Some(pairs), options)),
        None => encode(py, tokenizer, texts, None, options),
    })?;

    let (result, rows) = (PyDict::new(py), 0..inputs.row_count());
    for (name, field) in inputs.fields() {
        if is_padded {
            result.set_item(name, to_array(py, &inputs, field)?)?;
        } else {
            let lists = PyList::empty(py);
            rows.clone().try_for_each(|row| lists.append(to_list(py, &inputs, field, row)?))?;
            result.set_item(name, lists)?;
        }
    }
    if options.stride.is_some() {
        let samples = PyList::new(py, rows.map(|row| inputs.sample(row)))?.into_any();
        let as_array = |list| py.import("numpy")?.call_method1("array", (list, "int64"));
        let mapping = if is_padded { as_array(samples)? } else { samples };
        result.set_item("overflow_to_sample_mapping", mapping)?;
    }
    Ok(result)
}

/// The `truncation` of a `tokenizers.Tokenizer`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct TruncationSettings {
    max_length: usize,
    stride: usize,
    strategy: PyBackedStr,
    direction: PyBackedStr,
}

/// The `padding` of a `tokenizers.Tokenizer`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct PaddingSettings {
    length: Option<usize>,
    pad_to_multiple_of: Option<usize>,
    direction: PyBackedStr,
    pad_id: u32,
    pad_type_id: u32,
}

/// A batch of texts, or of pairs.
#[derive(FromPyObject)]
enum Samples {
    Texts(Vec<PyBackedStr>),
    Pairs(Vec<(PyBackedStr, PyBackedStr)>),
}

/// The rows that a `tokenizers.Tokenizer` with these settings makes of a batch.
#[pyclass(frozen, module = "omnitok._native")]
pub struct Rows {
    inputs: ModelInputs,
    has_offsets: bool,
}

#[pymethods]
impl Rows {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are Python's arguments")]
    fn new(
        py: Python,
        tokenizer: &Tokenizer,
        samples: Samples,
        add_special_tokens: bool,
        truncation: Option<TruncationSettings>,
        padding: Option<PaddingSettings>,
        offsets: bool,
        overflow: bool,
    ) -> PyResult<Self> {
        let mut options = InputOptions {
            text: Options { parse_special: true, add_special_tokens },
            padding: Padding { width: Pad::To(0), ..Padding::default() },
            offsets,
            ..InputOptions::default()
        };
        if let Some(truncation) = truncation {
            options.max_tokens = Some(truncation.max_length);
            options.stride = overflow.then_some(truncation.stride);
            options.truncate = Some(parse(&truncation.strategy)?);
            options.truncate_side = Some(parse(&truncation.direction)?);
        }
        if let Some(padding) = padding {
            options.padding = Padding {
                width: padding.length.map_or(Pad::Longest, Pad::To),
                multiple: padding.pad_to_multiple_of.unwrap_or(0),
                side: Some(parse(&padding.direction)?),
                id: Some(padding.pad_id),
                type_id: Some(padding.pad_type_id),
            };
        }
        fn row(text: &PyBackedStr) -> Option<Text<'_>> {
            Some(Text::Str(text))
        }
        let inputs = match &samples {
            Samples::Texts(texts) => {
                encode(py, tokenizer, &texts.iter().map(row).collect::<Vec<_>>(), None, options)
            }
            Samples::Pairs(pairs) => {
                let (first, second): (Vec<_>, Vec<_>) =
                    pairs.iter().map(|(a, b)| (row(a), row(b))).unzip();
                encode(py, tokenizer, &first, Some(&second), options)
            }
        };
        Ok(Self { inputs: inputs?, has_offsets: offsets })
    }

    /// Returns how many rows a sample has.
    fn count(&self, sample: u32) -> usize {
        self.inputs.rows_of(sample as usize).len()
    }

    /// Returns an attribute of `tokenizers.Encoding`, for one of a sample's rows.
    fn get<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        sample: u32,
        index: usize,
    ) -> PyResult<Bound<'py, PyList>> {
        let field = match name {
            "ids" => Field::Ids,
            "type_ids" => Field::TypeIds,
            "attention_mask" => Field::AttentionMask,
            "special_tokens_mask" => Field::SpecialTokensMask,
            "sequence_ids" => Field::TextNumbers,
            "offsets" if self.has_offsets => Field::Offsets,
            _ => return Err(PyValueError::new_err(format!("these rows have no {name}"))),
        };
        let row = self.inputs.rows_of(sample as usize).nth(index);
        to_list(py, &self.inputs, field, row.ok_or_else(|| PyIndexError::new_err("no such row"))?)
    }
}

fn encode(
    py: Python,
    tokenizer: &Tokenizer,
    texts: &[Option<Text>],
    pairs: Option<&[Option<Text>]>,
    options: InputOptions,
) -> PyResult<ModelInputs> {
    run(py, &[texts, pairs.unwrap_or_default()], || tokenizer.0.model_inputs(texts, pairs, options))
}

fn parse<T: FromStr<Err = omnitok::Error>>(name: &str) -> PyResult<T> {
    name.parse().map_err(to_python)
}

fn to_array<'py>(
    py: Python<'py>,
    inputs: &ModelInputs,
    field: Field,
) -> PyResult<Bound<'py, PyAny>> {
    let shape = [inputs.row_count(), inputs.width(), field.depth()];
    let fill = |array: &mut [i64]| {
        let rows = array.chunks_exact_mut(shape[1] * shape[2]).enumerate();
        rows.for_each(|(row, out)| inputs.write(field, row, out));
    };
    capsules::new_array(py, if field == Field::Offsets { &shape } else { &shape[..2] }, &fill)
}

fn to_list<'py>(
    py: Python<'py>,
    inputs: &ModelInputs,
    field: Field,
    row: usize,
) -> PyResult<Bound<'py, PyList>> {
    /// What a tuple of two ints takes in Python.
    const PAIR_BYTES: usize = 128;
    let numbers = inputs.read(field, row).map_err(to_python)?;
    match field {
        Field::Offsets => {
            memory::ensure(PAIR_BYTES * inputs.row_len(row), "the offsets").map_err(to_python)?;
            let pairs =
                numbers.as_chunks().0.iter().map(|&[start, end]| (start as usize, end as usize));
            lists::of_pairs(py, &pairs.collect::<Vec<_>>())
        }
        Field::TextNumbers => PyList::new(py, numbers.iter().map(|number| number.checked_sub(1))),
        _ => ids::to_list(py, &numbers),
    }
}
