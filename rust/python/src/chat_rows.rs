//! The calls that take the chats of a data set. An exception has the index of its row as `row`.

use arrow_buffer::Buffer;
use omnitok::{Json, RowError};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::chat::Chats;
use crate::errors::to_python;
use crate::text::detach_if_long;
use crate::tokenizer::Tokenizer;
use crate::{capsules, request};

type View<'py> = Bound<'py, PyAny>;

/// Returns each row's count, the tokens that are trained on, and whether the counts are exact.
#[pyfunction]
pub fn count_chats(
    chats: &Chats,
    rows: &Bound<PyList>,
    parse_special: bool,
) -> PyResult<(Vec<usize>, Option<usize>, bool)> {
    let found = run(chats, rows, |rows| chats.chats.count_rows(rows, parse_special))?;
    Ok((found.counts, found.trained, found.exact))
}

/// Returns the ids, the offsets of the rows, and the mask.
#[pyfunction]
pub fn encode_chats<'py>(
    chats: &Chats,
    rows: &Bound<'py, PyList>,
    parse_special: bool,
) -> PyResult<(View<'py>, View<'py>, View<'py>)> {
    let (column, mask) = run(chats, rows, |rows| chats.chats.encode_rows(rows, parse_special))?;
    Ok((
        capsules::view(rows.py(), &Buffer::from_vec(column.ids), "I")?,
        capsules::view(rows.py(), &Buffer::from_vec(column.offsets), "q")?,
        capsules::view(rows.py(), &Buffer::from_vec(mask), "B")?,
    ))
}

#[pyfunction]
pub fn chat_fingerprint(tokenizer: &Tokenizer) -> String {
    tokenizer.0.chat_fingerprint()
}

fn run<R: Send>(
    chats: &Chats,
    rows: &Bound<PyList>,
    work: impl FnOnce(&[Json]) -> Result<R, RowError> + Send,
) -> PyResult<R> {
    let py = rows.py();
    let in_row = |index, error: PyErr| error.value(py).setattr("row", index).err().unwrap_or(error);
    let copy = |(index, row)| {
        request::copy(&row, chats.to_plain.bind(py)).map_err(|error| in_row(index, error))
    };
    let rows = rows.iter().enumerate().map(copy).collect::<PyResult<Vec<_>>>()?;
    detach_if_long(py, usize::MAX, || work(&rows))
        .map_err(|(index, error)| in_row(index, to_python(error)))
}
