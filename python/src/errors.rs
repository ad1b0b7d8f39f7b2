//! Our errors as the exceptions of `schemaduct._errors`, and Python's exceptions on their way through a codec.

use std::fmt::Display;

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyException, PyMemoryError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use schemaduct_registry_client::{self as registry, ErrorKind, SchemaId};
use schemaduct_value::{self as value, Segment};

/// How many messages of a batch are converted between two looks for Ctrl-C.
pub(crate) const SIGNAL_PERIOD: usize = 1024;

/// Why one message or value could not be converted.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    /// Its place in its batch.
    pub(crate) index: Option<usize>,
    pub(crate) id: Option<SchemaId>,
    pub(crate) cause: value::Error,
}

/// An exception that is raised once the codec in which it occurred has returned.
#[derive(Default)]
pub(crate) struct Pending(Option<PyErr>);

impl Fault {
    pub(crate) fn new(id: Option<SchemaId>, cause: value::Error) -> Self {
        Self { index: None, id, cause }
    }

    pub(crate) fn at(self, index: usize) -> Self {
        Self { index: Some(index), ..self }
    }

    pub(crate) fn decode_error(&self, py: Python<'_>) -> PyErr {
        self.exception(py, "DecodeError")
    }

    pub(crate) fn encode_error(&self, py: Python<'_>) -> PyErr {
        self.exception(py, "EncodeError")
    }

    #[cold]
    fn exception(&self, py: Python<'_>, class: &str) -> PyErr {
        let Self { index, id, cause } = self;
        let place = [index.map(|index| format!("index {index}: ")), id.map(|id| format!("{id}: "))];
        let text = format!("{}{cause}", place.into_iter().flatten().collect::<String>());
        let steps = cause.segments().map(|segment| match segment {
            Segment::Field(name) => name.into_bound_py_any(py),
            Segment::Item(index) => index.into_bound_py_any(py),
        });
        let path = steps.collect::<PyResult<Vec<_>>>().and_then(|steps| PyTuple::new(py, steps));
        let made = path.and_then(|path| self::class(py, class)?.call1((text, cause.message(), path, *index)));
        made.map_or_else(|error| error, PyErr::from_value)
    }
}

impl Pending {
    /// The error with which a codec stops. An ordinary exception is the value's fault, and any other, such as Ctrl-C,
    /// is kept to be raised as it is.
    #[cold]
    pub(crate) fn note(&mut self, py: Python<'_>, error: PyErr) -> value::Error {
        let fault = value::Error::mismatch(error.value(py));
        if !error.is_instance_of::<PyException>(py) || error.is_instance_of::<PyMemoryError>(py) {
            self.keep(error);
        }
        fault
    }

    #[cold]
    pub(crate) fn keep(&mut self, error: PyErr) {
        self.0.get_or_insert(error);
    }

    #[inline]
    pub(crate) fn check(&mut self) -> PyResult<()> {
        if self.0.is_none() { Ok(()) } else { self.0.take().map_or(Ok(()), Err) }
    }
}

/// What a batch has in the place of a bad message: its exception, unless that is to be raised.
pub(crate) fn raise_or_return(py: Python<'_>, error: PyErr, raises: bool) -> PyResult<Bound<'_, PyAny>> {
    if raises { Err(error) } else { Ok(error.into_value(py).into_bound(py).into_any()) }
}

pub(crate) fn registry_error(error: &registry::Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Outage | ErrorKind::Cancelled => "UnavailableError",
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::Rejected | ErrorKind::BadRecord => "SchemaError",
        _ => "ConfigError",
    };
    exception(class, error)
}

/// The exception of this class in `schemaduct._errors`.
#[cold]
pub(crate) fn exception(class: &str, message: impl Display) -> PyErr {
    Python::attach(|py| {
        let made = self::class(py, class).and_then(|class| class.call1((message.to_string(),)));
        made.map_or_else(|error| error, PyErr::from_value)
    })
}

pub(crate) fn class<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("schemaduct._errors")?.getattr(name)
}
