//! Arrays and tables from other libraries, through Arrow's PyCapsule interface.

use arrow_array::ArrayRef;
use arrow_schema::FieldRef;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3_arrow::input::AnyArray;

pub(crate) fn is_arrow(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(object.hasattr("__arrow_c_stream__")? || object.hasattr("__arrow_c_array__")?)
}

/// The chunks, and their type.
pub(crate) fn import(object: &Bound<'_, PyAny>) -> PyResult<(Vec<ArrayRef>, FieldRef)> {
    let reader = object.extract::<AnyArray>()?.into_reader()?;
    let field = reader.field().clone();
    let chunks = reader.collect::<Result<_, _>>().map_err(|why| {
        // Polars exports its type Null with a buffer, which the interface forbids.
        let advice = "if it is from Polars and has a column of the type Null, cast that, or give its `to_arrow()`";
        PyTypeError::new_err(format!("the Arrow data cannot be read ({why}); {advice}"))
    })?;
    Ok((chunks, field))
}
