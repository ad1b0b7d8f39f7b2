//! Python objects as the values to encode.
//!
//! The content of a container is copied to a list of nodes when a writer first enters it. A mark is a position there,
//! and Python code that runs meanwhile, such as that of a time zone, cannot change what is being read.

use foldhash::HashSet;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDate, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use pyo3::{PyTypeInfo, intern};
use schemaduct_registry_client::Format;
use schemaduct_value::accept::unexpected;
use schemaduct_value::{Decimal, Error, Kind, Label, Limits, ObjectKind, Result, Scalar, Source, Span};

use super::Classes;
use super::scalars::{read_date, read_time};
use crate::errors::Pending;

/// What objects mean for one schema.
pub(crate) struct Conventions {
    pub(crate) format: Format,
    /// The names of the branches of its unions. A pair that begins with one chooses a branch, and any other is a list.
    pub(crate) branches: HashSet<String>,
    /// Those of them that are records. A dict can name one under the key `-type`, which is otherwise a key like any.
    pub(crate) records: HashSet<String>,
    pub(crate) limits: Limits,
}

/// What outlasts a value.
#[derive(Default)]
pub(crate) struct SourceBuffers {
    nodes: Vec<Node>,
    bytes: Vec<u8>,
}

pub(crate) struct ObjectSource<'a, 'py> {
    py: Python<'py>,
    classes: &'static Classes,
    conventions: &'a Conventions,
    buffers: &'a mut SourceBuffers,
    at: usize,
    pub(crate) pending: Pending,
}

struct Node {
    object: Py<PyAny>,
    class: Class,
    /// The items of a list, or the keys and values of an object in turn, once it has been entered.
    content: Option<Cursor>,
}

#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    next: u32,
    end: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    None,
    Bool,
    Int,
    Float,
    Str,
    Dict,
    List,
    Bytes,
    Datetime,
    Date,
    Time,
    Decimal,
    Uuid,
    Tuple,
    /// `(name, value)`, which is read as an object of one member.
    Branch,
    Unknown,
}

impl<'a, 'py> ObjectSource<'a, 'py> {
    #[inline]
    pub(crate) fn new(
        root: &Bound<'py, PyAny>,
        conventions: &'a Conventions,
        buffers: &'a mut SourceBuffers,
    ) -> PyResult<Self> {
        let (py, pending) = (root.py(), Pending::default());
        let mut source = Self { py, classes: Classes::get(py)?, conventions, buffers, at: 0, pending };
        if source.push(root.clone()) {
            source.adapt(0)?;
        }
        Ok(source)
    }

    #[inline(always)]
    fn node(&self) -> (Class, &Bound<'py, PyAny>) {
        let node = &self.buffers.nodes[self.at];
        (node.class, node.object.bind(self.py))
    }

    /// Adds a node without running any Python code, and says whether it has yet to be [adapted](Self::adapt).
    #[inline(always)]
    fn push(&mut self, object: Bound<'py, PyAny>) -> bool {
        let class = self.classify(&object);
        self.buffers.nodes.push(Node { object: object.unbind(), class, content: None });
        matches!(class, Class::Tuple | Class::Unknown) || class == Class::Dict && !self.conventions.records.is_empty()
    }

    /// Goes by the exact type, since a subclass may mean something else.
    #[inline(always)]
    fn classify(&self, object: &Bound<'py, PyAny>) -> Class {
        let (py, classes, of) = (self.py, self.classes, object.get_type_ptr());
        match of {
            _ if of == PyString::type_object_raw(py) => Class::Str,
            _ if of == PyInt::type_object_raw(py) => Class::Int,
            _ if of == PyFloat::type_object_raw(py) => Class::Float,
            _ if object.is_none() => Class::None,
            _ if of == PyBool::type_object_raw(py) => Class::Bool,
            _ if of == PyDict::type_object_raw(py) => Class::Dict,
            _ if of == PyList::type_object_raw(py) => Class::List,
            _ if of == PyBytes::type_object_raw(py) => Class::Bytes,
            _ if of == PyTuple::type_object_raw(py) => Class::Tuple,
            _ if of.cast() == classes.datetime.as_ptr() || of.cast() == classes.nano_datetime.as_ptr() => {
                Class::Datetime
            }
            _ if of.cast() == classes.decimal.as_ptr() => Class::Decimal,
            _ if of.cast() == classes.date.as_ptr() => Class::Date,
            _ if of.cast() == classes.time.as_ptr() => Class::Time,
            _ if of.cast() == classes.uuid.as_ptr() => Class::Uuid,
            _ => Class::Unknown,
        }
    }

    /// From the node at `start` on, gives other types their plain equivalents, and finds what chooses a union's branch.
    #[inline(never)]
    fn adapt(&mut self, start: usize) -> PyResult<()> {
        let (py, Conventions { branches, records, .. }) = (self.py, self.conventions);
        let is_in = |names: &HashSet<String>, name: &Bound<'_, PyAny>| {
            name.extract::<&str>().is_ok_and(|name| names.contains(name))
        };
        for at in start..self.buffers.nodes.len() {
            if self.buffers.nodes[at].class == Class::Unknown {
                let plain = self
                    .classes
                    .plain
                    .bind(py)
                    .call1((&self.buffers.nodes[at].object, self.conventions.format.as_str()))?;
                self.buffers.nodes[at] = Node { class: self.classify(&plain), object: plain.unbind(), content: None };
            }
            let Node { object, class, .. } = &mut self.buffers.nodes[at];
            if *class == Class::Tuple {
                let tuple = object.bind(py).cast::<PyTuple>()?;
                *class =
                    if tuple.len() == 2 && is_in(branches, &tuple.get_item(0)?) { Class::Branch } else { Class::List };
            } else if *class == Class::Dict && !records.is_empty() {
                let (dict, hint) = (object.bind(py).cast::<PyDict>()?, intern!(py, "-type"));
                if let Some(name) = dict.get_item(hint)?.filter(|name| is_in(records, name)) {
                    let record = dict.copy()?;
                    record.del_item(hint)?;
                    (*object, *class) =
                        (PyTuple::new(py, [name, record.into_any()])?.into_any().unbind(), Class::Branch);
                }
            }
        }
        Ok(())
    }

    fn enter(&mut self) -> Result<Cursor> {
        if let Some(content) = self.buffers.nodes[self.at].content {
            return Ok(content);
        }
        let (container, start, mut needs_adapting) = (self.node().1.clone(), self.buffers.nodes.len(), false);
        if let Ok(dict) = container.cast_exact::<PyDict>() {
            for (key, value) in dict {
                needs_adapting |= self.push(key) | self.push(value);
            }
        } else if let Ok(list) = container.cast_exact::<PyList>() {
            list.iter().for_each(|item| needs_adapting |= self.push(item));
        } else if let Ok(tuple) = container.cast_exact::<PyTuple>() {
            tuple.iter().for_each(|item| needs_adapting |= self.push(item));
        }
        // A list that holds another many times over can be far larger than its memory.
        self.conventions.limits.check_decoded(self.buffers.nodes.len() * size_of::<u64>())?;
        if needs_adapting {
            self.adapt(start).map_err(|error| self.pending.note(self.py, error))?;
        }
        let content = Cursor { next: start as u32, end: self.buffers.nodes.len() as u32 };
        Ok(*self.buffers.nodes[self.at].content.insert(content))
    }

    #[inline(always)]
    fn text_at(&self, at: usize) -> Option<&[u8]> {
        let text = self.buffers.nodes[at].object.bind(self.py).cast_exact::<PyString>().ok()?;
        text.to_str().ok().map(str::as_bytes)
    }

    /// The keys of a Protobuf map may also be integers and booleans.
    #[cold]
    fn other_key(&mut self, at: usize) -> Result<Span<'_>> {
        let Node { object, class, .. } = &self.buffers.nodes[at];
        let key = object.bind(self.py);
        let text = match (class, self.conventions.format) {
            (Class::Int | Class::Bool, Format::Protobuf) => key.to_string().to_ascii_lowercase(),
            (Class::Str, _) => return Err(Error::mismatch("a key has a lone surrogate, which UTF-8 cannot hold")),
            _ => return Err(Error::mismatch(format_args!("expected a str as a key, found {}", type_name(key)))),
        };
        self.buffers.bytes = text.into();
        Ok((&self.buffers.bytes).into())
    }

    fn read_scalar(&mut self) -> Result<Scalar<'_>> {
        let (py, SourceBuffers { nodes, bytes }) = (self.py, &mut *self.buffers);
        let (class, object) = (nodes[self.at].class, nodes[self.at].object.bind(py));
        let is_json = self.conventions.format == Format::Json;
        let mut fail = |error: PyErr| self.pending.note(py, error);
        const CLASSIFIED: &str = "its class was checked";
        Ok(match class {
            Class::None => Scalar::Null,
            Class::Bool => Scalar::Bool(object.cast::<PyBool>().expect(CLASSIFIED).is_true()),
            Class::Int => match object.extract().map(Scalar::Int).or_else(|_| object.extract().map(Scalar::UInt)) {
                Ok(integer) => integer,
                Err(_) => {
                    *bytes = object.str().map_err(fail)?.to_string().into();
                    Scalar::Exact(bytes)
                }
            },
            Class::Float => match object.cast::<PyFloat>().expect(CLASSIFIED).value() {
                value if is_json && !value.is_finite() => {
                    return Err(Error::mismatch(format_args!("{value} is no number in JSON")));
                }
                value => Scalar::Double(value),
            },
            Class::Str => {
                let text = object.cast::<PyString>().expect(CLASSIFIED).to_str().map_err(fail)?.into();
                // Typed text is never read as base64. For a JSON Schema, text is the message's own.
                if is_json { Scalar::Text(text) } else { Scalar::String(text) }
            }
            Class::Bytes => Scalar::Bytes(object.cast::<PyBytes>().expect(CLASSIFIED).as_bytes().into()),
            Class::Datetime => {
                Scalar::Temporal(self.classes.read_datetime(object.cast().expect(CLASSIFIED)).map_err(fail)?)
            }
            Class::Date => Scalar::Temporal(read_date(object.cast::<PyDate>().expect(CLASSIFIED))),
            Class::Time => Scalar::Temporal(read_time(object.cast().expect(CLASSIFIED)).map_err(fail)?),
            Class::Decimal => {
                let text = object.str().map_err(&mut fail)?;
                let digits = text.to_str().map_err(fail)?.as_bytes();
                if !is_json {
                    return Decimal::parse(digits, bytes).map(Scalar::Decimal);
                }
                // In JSON it stands for a number, where a schema that allows any value would make a decimal text.
                Decimal::parse(digits, bytes)?;
                digits.clone_into(bytes);
                Scalar::Exact(bytes)
            }
            Class::Uuid => {
                let number = object.getattr(intern!(py, "int")).and_then(|number| number.extract::<u128>());
                Scalar::Uuid(number.map_err(fail)?.to_be_bytes())
            }
            _ => return Err(unknown(object)),
        })
    }
}

impl Source for ObjectSource<'_, '_> {
    type Mark = usize;
    type Cursor = Cursor;

    #[inline]
    fn mark(&self) -> usize {
        self.at
    }

    #[inline]
    fn rewind(&mut self, mark: usize) {
        self.at = mark;
    }

    #[inline]
    fn kind(&self) -> Result<Kind> {
        let (class, object) = self.node();
        Ok(match class {
            Class::None => Kind::Null,
            Class::Bool => Kind::Bool,
            Class::Int => Kind::Number,
            Class::Decimal if self.conventions.format == Format::Json => Kind::Number,
            Class::Float if object.cast_exact::<PyFloat>().is_ok_and(|float| float.value().is_finite()) => Kind::Number,
            Class::Dict | Class::Branch => Kind::Object,
            Class::List | Class::Tuple => Kind::List,
            Class::Unknown => return Err(unknown(object)),
            _ => Kind::Text,
        })
    }

    #[inline]
    fn object_kind(&self) -> Option<ObjectKind> {
        match self.node().0 {
            Class::Dict if self.conventions.format == Format::Json => Some(ObjectKind::Untyped),
            Class::Dict => Some(ObjectKind::Typed),
            Class::Branch => Some(ObjectKind::Branch),
            _ => None,
        }
    }

    #[inline]
    fn null(&mut self) -> bool {
        self.node().0 == Class::None
    }

    #[inline]
    fn scalar(&mut self) -> Result<Scalar<'_>> {
        if matches!(self.node().0, Class::Dict | Class::Branch | Class::List | Class::Tuple) {
            return Err(unexpected(self, "a single value"));
        }
        self.read_scalar()
    }

    #[inline]
    fn bool(&mut self) -> Option<bool> {
        self.node().1.cast_exact::<PyBool>().ok().map(|value| value.is_true())
    }

    #[inline]
    fn integer(&mut self) -> Option<i64> {
        self.node().1.cast_exact::<PyInt>().ok()?.extract().ok()
    }

    /// Python has one type of float, so a field of 32 bits rounds it. A union prefers its `double`.
    #[inline]
    fn float(&mut self) -> Option<f32> {
        self.double().map(|value| value as f32).filter(|value| value.is_finite())
    }

    #[inline]
    fn double(&mut self) -> Option<f64> {
        self.node().1.cast_exact::<PyFloat>().ok().map(|value| value.value())
    }

    #[inline]
    fn string(&mut self) -> Option<Span<'_>> {
        self.text_at(self.at).map(Span::from)
    }

    #[inline]
    fn begin_list(&mut self) -> Result<Cursor> {
        if self.node().0 == Class::List { self.enter() } else { Err(unexpected(self, Kind::List)) }
    }

    #[inline]
    fn next_item(&mut self, list: &mut Cursor) -> Result<bool> {
        let has_item = list.next < list.end;
        if has_item {
            self.at = list.next as usize;
            list.next += 1;
        }
        Ok(has_item)
    }

    #[inline]
    fn begin_object(&mut self) -> Result<Cursor> {
        if self.object_kind().is_some() { self.enter() } else { Err(unexpected(self, Kind::Object)) }
    }

    #[inline]
    fn next_key_is(&mut self, object: &mut Cursor, guess: &Label) -> bool {
        let key = object.next as usize;
        let is_next = object.next < object.end && self.text_at(key) == Some(guess.text().as_bytes());
        if is_next {
            (self.at, object.next) = (key + 1, object.next + 2);
        }
        is_next
    }

    #[inline]
    fn next_key(&mut self, object: &mut Cursor) -> Result<Option<Span<'_>>> {
        if object.next == object.end {
            return Ok(None);
        }
        let key = object.next as usize;
        (self.at, object.next) = (key + 1, object.next + 2);
        if self.text_at(key).is_none() {
            return self.other_key(key).map(Some);
        }
        Ok(self.text_at(key).map(Span::from))
    }

    #[inline]
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Drop for ObjectSource<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        self.buffers.nodes.drain(..).for_each(|node| node.object.drop_ref(self.py));
    }
}

#[cold]
fn unknown(object: &Bound<'_, PyAny>) -> Error {
    Error::mismatch(format_args!("a value of type {} cannot be encoded", type_name(object)))
}

fn type_name(object: &Bound<'_, PyAny>) -> String {
    object.get_type().name().map(|name| name.to_string()).unwrap_or_default()
}
