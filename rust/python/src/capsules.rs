//! Memory that is shared with other libraries: through Arrow's PyCapsule interface, and through
//! the buffer protocol. Each function checks what it can, and trusts the protocol for the rest.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type, to_ffi};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyMemoryView};
use pyo3::{ffi, intern};

/// A schema and an array, as `__arrow_c_array__` returns them.
pub type Capsules<'py> = (Bound<'py, PyCapsule>, Bound<'py, PyCapsule>);

/// Returns the chunks of an Arrow array or stream, or `None` for any other object. `accept` sees
/// the type before any data is read.
pub fn import(
    object: &Bound<PyAny>,
    accept: impl Fn(&DataType) -> PyResult<()>,
) -> PyResult<Option<Vec<ArrayData>>> {
    let py = object.py();
    let data_type = |schema: &FFI_ArrowSchema| {
        let found = DataType::try_from(schema).map_err(|_| {
            let format = schema.format();
            PyTypeError::new_err(format!("a column must hold text, not Arrow's type {format:?}"))
        })?;
        accept(&found).map(|()| found)
    };
    if let Some(method) = object.getattr_opt(intern!(py, "__arrow_c_array__"))? {
        let (schema, array): Capsules = method.call0()?.extract()?;
        let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
        let array = array.pointer_checked(Some(c"arrow_array"))?.cast();
        // SAFETY: capsules with these names hold these structs, and live until this block ends.
        // Moving the array out marks the capsule's own as released.
        let (schema, array) =
            unsafe { (schema.as_ref(), FFI_ArrowArray::from_raw(array.as_ptr())) };
        if array.is_released() {
            return Err(unreadable("it has been read already"));
        }
        return Ok(Some(vec![chunk(array, &data_type(schema)?)?]));
    }
    let Some(method) = object.getattr_opt(intern!(py, "__arrow_c_stream__"))? else {
        return Ok(None);
    };
    let capsule = method.call0()?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast();
    // SAFETY: as for the array above.
    let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(stream.as_ptr()) };
    let (Some(get_schema), Some(get_next), Some(_)) =
        (stream.get_schema(), stream.get_next(), stream.release())
    else {
        return Err(unreadable("it has been read already"));
    };
    let mut schema = FFI_ArrowSchema::empty();
    // SAFETY: the stream is not released, and `schema` is there to be written.
    check(unsafe { get_schema(&mut stream, &mut schema) }, &mut stream)?;
    let (data_type, mut chunks) = (data_type(&schema)?, Vec::new());
    loop {
        let mut array = FFI_ArrowArray::empty();
        // A database runs its query now, on threads that may need the GIL.
        // SAFETY: as for the schema.
        check(py.detach(|| unsafe { get_next(&mut stream, &mut array) }), &mut stream)?;
        if array.is_released() {
            return Ok(Some(chunks));
        }
        chunks.push(chunk(array, &data_type)?);
        py.check_signals()?;
    }
}

fn chunk(array: FFI_ArrowArray, data_type: &DataType) -> PyResult<ArrayData> {
    // Polars gives a column of nulls a buffer, which arrow-rs would refuse.
    let is_null = |data_type: &DataType| *data_type == DataType::Null;
    if is_null(data_type)
        || matches!(data_type, DataType::Struct(fields) if is_null(fields[0].data_type()))
    {
        return Ok(ArrayData::new_null(&DataType::Null, array.len()));
    }
    // SAFETY: the producer vouches that the array has the type of its schema.
    unsafe { from_ffi_and_data_type(array, data_type.clone()) }.map_err(unreadable)
}

fn check(status: c_int, stream: &mut FFI_ArrowArrayStream) -> PyResult<()> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the last call failed, so there may be a message, which lasts until the next call.
    let message = stream.get_last_error().and_then(|get_message| unsafe {
        let message = get_message(stream);
        (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned())
    });
    Err(unreadable(message.unwrap_or_else(|| format!("error {status}"))))
}

pub fn unreadable(cause: impl std::fmt::Display) -> PyErr {
    PyValueError::new_err(format!("the Arrow column cannot be read: {cause}"))
}

pub fn export<'py>(py: Python<'py>, data: &ArrayData) -> PyResult<Capsules<'py>> {
    let (array, schema) =
        to_ffi(data).map_err(|error: ArrowError| PyValueError::new_err(error.to_string()))?;
    Ok((
        PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
        PyCapsule::new_with_value(py, array, c"arrow_array")?,
    ))
}

/// Lends an Arrow buffer's bytes, to be read only.
#[pyclass(frozen, module = "omnitok._native")]
struct Lender(Buffer);

#[pymethods]
impl Lender {
    unsafe fn __getbuffer__(
        this: Bound<Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let buffer = &this.get().0;
        let (bytes, len) = (buffer.as_ptr().cast_mut().cast(), buffer.len() as isize);
        // SAFETY: the view is read-only, and holds a reference to the owner of the bytes.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), bytes, len, 1, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

/// Returns a `memoryview` of the buffer, whose items have this code of the `struct` module.
pub fn view<'py>(py: Python<'py>, buffer: &Buffer, code: &str) -> PyResult<Bound<'py, PyAny>> {
    let lender = Bound::new(py, Lender(buffer.clone()))?;
    PyMemoryView::from(lender.as_any())?.call_method1(intern!(py, "cast"), (code,))
}

/// Makes an `int64` array by `numpy.zeros`, and has `fill` write it without the GIL.
pub fn new_array<'py>(
    py: Python<'py>,
    shape: &[usize],
    fill: &(dyn Fn(&mut [i64]) + Sync),
) -> PyResult<Bound<'py, PyAny>> {
    let numpy = py.import(intern!(py, "numpy"))?;
    let array = numpy.call_method1(intern!(py, "zeros"), (shape.to_vec(), intern!(py, "int64")))?;
    let buffer = PyBuffer::<i64>::get(&array)?;
    let len = buffer.item_count();
    if len > 0 && buffer.is_c_contiguous() && !buffer.readonly() {
        // SAFETY: the cells are writable, aligned and contiguous. The array is new, so nothing
        // else reads or writes it, and `buffer` keeps it alive.
        let items = unsafe { std::slice::from_raw_parts_mut(buffer.buf_ptr().cast(), len) };
        crate::text::detach_if_long(py, len / 4, || fill(items));
    }
    Ok(array)
}
