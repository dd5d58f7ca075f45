//! A column of texts, from Arrow or from a list, as the core's rows. No text is copied from Arrow.

use arrow_buffer::ArrowNativeType;
use arrow_data::ArrayData;
use arrow_schema::DataType;
use omnitok::{Text, memory};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::capsules::{self, unreadable};
use crate::errors::to_python;
use crate::text::Input;

/// An Arrow view of at most this many bytes stores them inline.
const INLINE_BYTES: usize = 12;

/// An argument that is a column. It keeps the texts alive.
pub enum Column<'py> {
    Arrow(Vec<ArrayData>),
    List(Vec<Bound<'py, PyAny>>),
}

impl<'py> Column<'py> {
    pub fn new(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(match capsules::import(object, check_type)? {
            Some(chunks) => Self::Arrow(chunks),
            None => {
                let mut items = room_for(object.len()?)?;
                for item in object.try_iter()? {
                    items.push(item?);
                }
                Self::List(items)
            }
        })
    }

    /// Lends `work` each row's text, or `None` for a null.
    pub fn with_rows<R>(&self, work: impl FnOnce(&[Option<Text>]) -> PyResult<R>) -> PyResult<R> {
        match self {
            Self::List(items) => {
                let (mut inputs, mut rows) = (room_for(items.len())?, room_for(items.len())?);
                for item in items {
                    item.py().check_signals()?;
                    inputs.push((!item.is_none()).then(|| Input::new(item)).transpose()?);
                }
                rows.extend(inputs.iter().map(|row| row.as_ref().map(Input::text)));
                work(&rows)
            }
            Self::Arrow(chunks) => {
                let mut rows = room_for(chunks.iter().map(ArrayData::len).sum())?;
                for chunk in chunks {
                    for index in 0..chunk.len() {
                        let row = row(chunk, index)
                            .ok_or_else(|| unreadable(format!("row {} is damaged", rows.len())))?;
                        rows.push(row.map(Text::Bytes));
                    }
                }
                work(&rows)
            }
        }
    }
}

/// Returns an empty vector with room for a value for each row, or raises `MemoryError`.
fn room_for<T>(row_count: usize) -> PyResult<Vec<T>> {
    let mut rows = Vec::new();
    memory::reserve(&mut rows, row_count, "the column's rows").map_err(to_python)?;
    Ok(rows)
}

fn check_type(data_type: &DataType) -> PyResult<()> {
    let column = match data_type {
        // A table, or the result of a query.
        DataType::Struct(fields) if fields.len() == 1 => fields[0].data_type(),
        DataType::Struct(fields) => {
            let names: Vec<_> = fields.iter().map(|field| field.name()).collect();
            let message = format!("a column must hold text, not a struct or table of {names:?}");
            return Err(PyTypeError::new_err(format!("{message}; select one column")));
        }
        other => other,
    };
    let values = if let DataType::Dictionary(_, values) = column { values } else { column };
    match values {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Null => Ok(()),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Ok(()),
        DataType::FixedSizeBinary(_) => Ok(()),
        _ => {
            let name = column.to_string().to_lowercase().replace("utf8", "string");
            Err(PyTypeError::new_err(format!("a column must hold strings or bytes, not {name}")))
        }
    }
}

/// Returns a row's bytes, `Some(None)` for a null, and `None` if it points outside its buffers.
fn row(data: &ArrayData, index: usize) -> Option<Option<&[u8]>> {
    if index >= data.len() {
        return None;
    }
    if data.is_null(index) {
        return Some(None);
    }
    let (at, buffers) = (data.offset() + index, data.buffers());
    let bytes = match data.data_type() {
        DataType::Utf8 | DataType::Binary => between_offsets::<i32>(data, index),
        DataType::LargeUtf8 | DataType::LargeBinary => between_offsets::<i64>(data, index),
        DataType::Utf8View | DataType::BinaryView => {
            let view = buffers[0].as_chunks::<16>().0.get(at)?;
            let word = |index: usize| u32::from_ne_bytes(view.as_chunks().0[index]) as usize;
            match word(0) {
                len @ ..=INLINE_BYTES => view[4..].get(..len),
                len => buffers[1..].get(word(2))?.get(word(3)..)?.get(..len),
            }
        }
        &DataType::FixedSizeBinary(len) => buffers[0].get(at * len as usize..)?.get(..len as usize),
        DataType::Dictionary(key_type, _) => {
            return row(&data.child_data()[0], key(data, key_type, index)?);
        }
        DataType::Struct(_) => return row(&data.child_data()[0], at),
        _ => return Some(None),
    };
    bytes.map(Some)
}

fn between_offsets<T: ArrowNativeType>(data: &ArrayData, index: usize) -> Option<&[u8]> {
    data.buffers()[1].get(number::<T>(data, index)?..number::<T>(data, index + 1)?)
}

fn key(data: &ArrayData, key_type: &DataType, index: usize) -> Option<usize> {
    match key_type {
        DataType::Int8 => number::<i8>(data, index),
        DataType::Int16 => number::<i16>(data, index),
        DataType::Int32 => number::<i32>(data, index),
        DataType::Int64 => number::<i64>(data, index),
        DataType::UInt8 => number::<u8>(data, index),
        DataType::UInt16 => number::<u16>(data, index),
        DataType::UInt32 => number::<u32>(data, index),
        DataType::UInt64 => number::<u64>(data, index),
        _ => None,
    }
}

fn number<T: ArrowNativeType>(data: &ArrayData, index: usize) -> Option<usize> {
    data.buffer::<T>(0).get(index)?.to_usize()
}
