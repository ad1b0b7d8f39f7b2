//! Python objects as a `Sink` and a `Source`.

mod names;
mod scalars;
mod sink;
mod source;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyType, PyTzInfo};

pub(crate) use sink::{ObjectSink, SinkBuffers, Tuples};
pub(crate) use source::{Conventions, ObjectSource, SourceBuffers};

/// What values are made of, besides the built-in types.
struct Classes {
    datetime: Py<PyType>,
    date: Py<PyType>,
    time: Py<PyType>,
    decimal: Py<PyType>,
    uuid: Py<PyType>,
    nano_datetime: Py<PyType>,
    utc: Py<PyTzInfo>,
    /// The functions of `schemaduct._values`.
    duration: Py<PyAny>,
    plain: Py<PyAny>,
}

impl Classes {
    #[inline]
    fn get(py: Python<'_>) -> PyResult<&'static Self> {
        static CLASSES: PyOnceLock<Classes> = PyOnceLock::new();
        CLASSES.get_or_try_init(py, || {
            let class = |module: &str, name: &str| -> PyResult<_> {
                Ok(py.import(module)?.getattr(name)?.cast_into::<PyType>()?.unbind())
            };
            Ok(Self {
                datetime: class("datetime", "datetime")?,
                date: class("datetime", "date")?,
                time: class("datetime", "time")?,
                decimal: class("decimal", "Decimal")?,
                uuid: class("uuid", "UUID")?,
                nano_datetime: class("schemaduct._values", "NanoDatetime")?,
                utc: PyTzInfo::utc(py)?.to_owned().unbind(),
                duration: py.import("schemaduct._values")?.getattr("duration")?.unbind(),
                plain: py.import("schemaduct._values")?.getattr("plain")?.unbind(),
            })
        })
    }
}
