//! Arrow's PyCapsule interface: columns cross in both directions without a copy.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::{Array as _, ArrayRef, FixedSizeBinaryArray, make_array, new_null_array};
use arrow_schema::{ArrowError, DataType, Field};
use proofmill_engine::columns::Input;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use crate::InputError;

/// `ArrowArrayStream`. The library's own reader takes only streams of tables, not of one column's chunks.
#[repr(C)]
struct Stream {
    get_schema: unsafe extern "C" fn(*mut Stream, *mut FFI_ArrowSchema) -> c_int,
    get_next: unsafe extern "C" fn(*mut Stream, *mut FFI_ArrowArray) -> c_int,
    get_last_error: unsafe extern "C" fn(*mut Stream) -> *const c_char,
    release: Option<unsafe extern "C" fn(*mut Stream)>,
    private_data: *mut c_void,
}

fn content<T>(capsule: &Bound<PyCapsule>, name: &CStr) -> PyResult<*mut T> {
    Ok(capsule.pointer_checked(Some(name))?.as_ptr().cast())
}

/// The buffers may come straight from an opponent's file, so every offset and view is checked.
fn chunk(array: FFI_ArrowArray, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    if array.is_released() {
        return Err(ArrowError::CDataInterface("the array has already been taken".to_owned()));
    } else if *data_type == DataType::Null {
        return Ok(new_null_array(data_type, array.len()));
    }
    // SAFETY: the exporter vouches that the array follows the C data interface and has the type of its schema.
    let data = unsafe { from_ffi_and_data_type(array, data_type.clone()) }?;
    data.validate_full().map(|()| make_array(data))
}

/// Takes anything that has `__arrow_c_stream__` or `__arrow_c_array__`.
pub fn import(column: &Bound<PyAny>, name: &str) -> PyResult<Input> {
    let unreadable = |cause: &dyn std::fmt::Display| InputError::new_err(format!("column \"{name}\": {cause}"));
    let type_of = |schema: &FFI_ArrowSchema| DataType::try_from(schema).map_err(|error| unreadable(&error));
    // Polars exports such a column as the objects' addresses, with nothing to tell them from binary values.
    if column.getattr_opt("dtype")?.is_some_and(|dtype| dtype.to_string() == "Object") {
        return Err(unreadable(&"it holds Python objects; give large integers as bytes"));
    }
    if column.hasattr("__arrow_c_array__")? {
        let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) =
            column.call_method0("__arrow_c_array__")?.extract()?;
        let (schema, array) = (content(&schema, c"arrow_schema")?, content(&array, c"arrow_array")?);
        // SAFETY: capsules with these names hold these structures, and they live until this block ends.
        let (data_type, array) = unsafe { (type_of(&*schema)?, FFI_ArrowArray::from_raw(array)) };
        let chunks = vec![chunk(array, &data_type).map_err(|error| unreadable(&error))?];
        return Ok(Input::new(name.to_owned(), data_type, chunks));
    }
    if !column.hasattr("__arrow_c_stream__")? {
        let found = column.get_type().name()?;
        return Err(unreadable(&format_args!("it is a {found}, not an Arrow array such as pyarrow and Polars make")));
    }
    let capsule: Bound<PyCapsule> = column.call_method0("__arrow_c_stream__")?.extract()?;
    let stream: *mut Stream = content(&capsule, c"arrow_array_stream")?;
    let succeed =
        |status| if status == 0 { Ok(()) } else { Err(unreadable(&format_args!("its stream failed ({status})"))) };
    // SAFETY: a capsule with this name holds a stream. If that is live, the capsule releases it when it is dropped.
    if unsafe { (*stream).release }.is_none() {
        return Err(unreadable(&"its stream has already been read"));
    }
    let mut schema = FFI_ArrowSchema::empty();
    // SAFETY: the stream is live.
    succeed(unsafe { ((*stream).get_schema)(stream, &mut schema) })?;
    let (data_type, mut chunks) = (type_of(&schema)?, Vec::new());
    loop {
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: as above. The chunks do not depend on the stream.
        succeed(unsafe { ((*stream).get_next)(stream, &mut array) })?;
        if array.is_released() {
            return Ok(Input::new(name.to_owned(), data_type, chunks));
        }
        chunks.push(chunk(array, &data_type).map_err(|error| unreadable(&error))?);
    }
}

/// A column of results.
#[pyclass(frozen, module = "proofmill")]
pub struct Array(pub ArrayRef);

#[pymethods]
impl Array {
    #[staticmethod]
    fn from_bytes(data: &[u8], width: i32) -> PyResult<Self> {
        if width < 1 || !data.len().is_multiple_of(width as usize) {
            return Err(InputError::new_err(format!("{} bytes are not whole values of {width}", data.len())));
        }
        Ok(Self(Arc::new(FixedSizeBinaryArray::new(width, data.into(), None))))
    }

    #[pyo3(signature = (requested_schema = None))]
    pub fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        // The interface lets the consumer cast instead.
        drop(requested_schema);
        let schema = FFI_ArrowSchema::try_from(Field::new("", self.0.data_type().clone(), true));
        let schema = schema.map_err(|error| InputError::new_err(error.to_string()))?;
        let array = FFI_ArrowArray::new(&self.0.to_data());
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, array, c"arrow_array")?,
        ))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    /// Otherwise `if group.contains(column):` would be true for any column that has a row.
    fn __bool__(&self) -> PyResult<bool> {
        Err(PyTypeError::new_err("a column has no truth value: use all(column.to_list())"))
    }

    fn to_list<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        match self.0.data_type() {
            DataType::Boolean => PyList::new(py, self.0.as_boolean()),
            DataType::LargeUtf8 => PyList::new(py, self.0.as_string::<i64>()),
            DataType::LargeBinary => PyList::new(py, self.0.as_binary::<i64>()),
            _ => PyList::new(py, self.0.as_fixed_size_binary()),
        }
    }
}
