//! Decoded values as Python objects.
//!
//! Keys and values wait on one stack until their container ends. A list is then made at its final size, and going back
//! to a mark is only cutting the stack.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyList, PyString, PyTuple};
use schemaduct_serdes::avro::Dialect;
use schemaduct_value::{Label, ObjectKind, Result, Scalar, Sink, Span, Text};

use super::Classes;
use super::names::Names;
use crate::errors::Pending;

/// About what Python takes for a value, and for a container besides, which count towards `limits.decoded`.
const VALUE_BYTES: usize = 16;
const CONTAINER_BYTES: usize = 64;
/// Longer keys of maps seldom come again.
const MAX_KEY_BYTES: usize = 22;

/// Which values of unions are given as `(name, value)`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tuples {
    None,
    Records,
    All,
}

/// What outlasts a message.
#[derive(Default)]
pub(crate) struct SinkBuffers {
    stack: Vec<Py<PyAny>>,
    /// Where the content of each open container starts on the stack.
    open: Vec<(usize, Container)>,
    names: Names,
    text: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Container {
    List,
    /// An object whose keys so far are all named by the schema.
    Record,
    Map,
    /// The wrapper of a union's value.
    Branch,
}

pub(crate) struct ObjectSink<'a, 'py> {
    py: Python<'py>,
    classes: &'static Classes,
    buffers: &'a mut SinkBuffers,
    tuples: Tuples,
    /// Whether values are only those that `json.loads` gives.
    is_plain_json: bool,
    size: usize,
    pending: Pending,
}

impl<'a, 'py> ObjectSink<'a, 'py> {
    #[inline]
    pub(crate) fn new(
        py: Python<'py>,
        buffers: &'a mut SinkBuffers,
        tuples: Tuples,
        is_plain_json: bool,
    ) -> PyResult<Self> {
        Ok(Self {
            py,
            classes: Classes::get(py)?,
            buffers,
            tuples,
            is_plain_json,
            size: 0,
            pending: Pending::default(),
        })
    }

    /// The value, or `None` if the reader has failed.
    #[inline]
    pub(crate) fn finish(mut self) -> PyResult<Bound<'py, PyAny>> {
        let root = self.buffers.stack.pop().unwrap_or_else(|| self.py.None()).into_bound(self.py);
        self.pending.check().map(|()| root)
    }

    #[inline(always)]
    fn push(&mut self, object: Bound<'py, PyAny>) {
        self.size += VALUE_BYTES;
        self.buffers.stack.push(object.unbind());
    }

    #[inline(always)]
    fn push_label(&mut self, label: &Label) {
        let (py, names) = (self.py, &mut self.buffers.names);
        let object = names.get(py, label.text().span()).unwrap_or_else(|| names.insert(py, label.text()));
        self.push(object);
    }

    #[inline(always)]
    fn string(&mut self, text: Span<'_>) -> Result<Bound<'py, PyAny>> {
        self.size += text.len();
        match PyString::from_bytes(self.py, text.bytes()) {
            Ok(string) => Ok(string.into_any()),
            Err(error) => Err(Text::from_utf8(text).err().unwrap_or_else(|| self.pending.note(self.py, error))),
        }
    }

    #[inline(never)]
    fn other_scalar(&mut self, value: Scalar<'_>) -> Result<Bound<'py, PyAny>> {
        let (py, classes, text) = (self.py, self.classes, &mut self.buffers.text);
        text.clear();
        let made = match value {
            Scalar::UInt(value) => value.into_bound_py_any(py),
            Scalar::Number(digits) | Scalar::Exact(digits) => classes.number(py, digits, self.is_plain_json),
            Scalar::Bytes(bytes) if !self.is_plain_json => {
                self.size += bytes.len();
                Ok(PyBytes::new(py, bytes.bytes()).into_any())
            }
            Scalar::Temporal(value) if !self.is_plain_json => classes.temporal(py, value),
            Scalar::Uuid(bytes) if !self.is_plain_json => classes.uuid(py, bytes),
            Scalar::Decimal(_) if !self.is_plain_json => {
                value.print_text(text);
                classes.decimal(py, text)
            }
            _ => {
                value.print_text(text);
                PyString::from_bytes(py, text).map(Bound::into_any)
            }
        };
        self.size += CONTAINER_BYTES + text.len();
        made.map_err(|error| self.pending.note(py, error))
    }

    #[inline(always)]
    fn begin(&mut self, container: Container) {
        self.size += CONTAINER_BYTES;
        self.buffers.open.push((self.buffers.stack.len(), container));
    }

    #[inline(always)]
    fn end(&mut self, made: PyResult<Bound<'py, PyAny>>) {
        let object = made.unwrap_or_else(|error| {
            self.pending.keep(error);
            self.py.None().into_bound(self.py)
        });
        self.push(object);
    }

    #[inline(always)]
    fn drain(&mut self, start: usize) -> impl ExactSizeIterator<Item = Bound<'py, PyAny>> {
        let py = self.py;
        self.buffers.stack.drain(start..).map(move |object| object.into_bound(py))
    }

    fn dict(&mut self, start: usize, is_record: bool) -> PyResult<Bound<'py, PyAny>> {
        let SinkBuffers { stack, names, .. } = &mut *self.buffers;
        let blank = if is_record { names.blank_record(self.py, stack[start..].as_chunks().0) } else { Ok(None) };
        let (py, mut members) = (self.py, self.drain(start));
        let (is_blank, dict) = blank?.map_or_else(|| (false, PyDict::new(py)), |blank| (true, blank));
        while let (Some(key), Some(value)) = (members.next(), members.next()) {
            if !(is_blank && value.is_none()) {
                dict.set_item(key, value)?;
            }
        }
        Ok(dict.into_any())
    }

    fn branch(&mut self, start: usize) -> PyResult<Bound<'py, PyAny>> {
        let (py, classes, tuples, mut pair) = (self.py, self.classes, self.tuples, self.drain(start));
        let [name, value] = [(); 2].map(|()| pair.next().expect("a wrapper has one member"));
        let is_named = |wanted: &str| name.cast::<PyString>().is_ok_and(|name| name == wanted);
        if is_named(Dialect::DURATION_MARK) {
            return classes.duration.bind(py).call1((value,));
        }
        let is_record = || value.is_instance_of::<PyDict>() && !is_named("map");
        if tuples == Tuples::All || tuples == Tuples::Records && is_record() {
            return PyTuple::new(py, [name, value]).map(Bound::into_any);
        }
        Ok(value)
    }
}

impl Sink for ObjectSink<'_, '_> {
    type Mark = [usize; 3];

    #[inline]
    fn mark(&self) -> Self::Mark {
        [self.buffers.stack.len(), self.buffers.open.len(), self.size]
    }

    fn roll_back(&mut self, [stack, open, size]: Self::Mark) {
        self.buffers.stack.truncate(stack);
        self.buffers.open.truncate(open);
        self.size = size;
    }

    #[inline]
    fn size(&self) -> usize {
        self.size
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
        let py = self.py;
        let object = match value {
            Scalar::Null => py.None().into_bound(py),
            Scalar::Bool(value) => PyBool::new(py, value).to_owned().into_any(),
            Scalar::Int(value) => {
                let Ok(integer) = value.into_pyobject(py);
                integer.into_any()
            }
            Scalar::Float(value) => PyFloat::new(py, value.into()).into_any(),
            Scalar::Double(value) | Scalar::Computed(value) => PyFloat::new(py, value).into_any(),
            Scalar::String(text) | Scalar::Symbol(text) | Scalar::Text(text) => self.string(text)?,
            _ => self.other_scalar(value)?,
        };
        self.push(object);
        Ok(())
    }

    #[inline]
    fn symbol(&mut self, symbol: &Label) -> Result<()> {
        self.push_label(symbol);
        Ok(())
    }

    #[inline]
    fn begin_object(&mut self, kind: ObjectKind, _: usize) {
        self.begin(if kind == ObjectKind::Branch { Container::Branch } else { Container::Record });
    }

    #[inline]
    fn field(&mut self, field: &Label) {
        self.push_label(field);
    }

    #[inline]
    fn key(&mut self, key: Span<'_>) -> Result<()> {
        if let Some((_, container @ Container::Record)) = self.buffers.open.last_mut() {
            *container = Container::Map;
        }
        if key.len() > MAX_KEY_BYTES {
            return self.scalar(Scalar::String(key));
        }
        let object = match self.buffers.names.get(self.py, key) {
            Some(known) => known,
            None => self.buffers.names.insert(self.py, &Text::from_utf8(key)?),
        };
        self.size += key.len();
        self.push(object);
        Ok(())
    }

    fn end_object(&mut self) {
        let made = match self.buffers.open.pop().expect("an object is open") {
            (start, Container::Branch) => self.branch(start),
            (start, container) => self.dict(start, container == Container::Record),
        };
        self.end(made);
    }

    #[inline]
    fn begin_list(&mut self, _: usize) {
        self.begin(Container::List);
    }

    #[inline]
    fn item(&mut self) {}

    fn end_list(&mut self) {
        let (start, _) = self.buffers.open.pop().expect("a list is open");
        let made = PyList::new(self.py, self.drain(start)).map(Bound::into_any);
        self.end(made);
    }
}
