//! Messages and contexts, as confluent-kafka, kafka-python and aiokafka have them.

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyMemoryView, PyString};
use schemaduct_arrow::Record;
use schemaduct_serdes::wire::{SchemaHeaders, Side};

type Object<'py> = Bound<'py, PyAny>;

/// The bytes to decode, and what came with them.
pub(crate) struct Message {
    /// `None` is a tombstone.
    pub(crate) data: Option<PyBackedBytes>,
    pub(crate) envelope: Option<Box<Envelope>>,
}

/// The rest of a Kafka message. Only its headers and its error are read unless a table is to have the others.
#[derive(Default)]
pub(crate) struct Envelope {
    pub(crate) headers: Headers,
    /// confluent-kafka gives its errors as messages too.
    pub(crate) error: Option<String>,
    pub(crate) topic: Option<PyBackedStr>,
    key: Option<PyBackedBytes>,
    timestamp: Option<i64>,
    partition: Option<i32>,
    offset: Option<i64>,
}

#[derive(Default)]
pub(crate) struct Headers(Vec<[Option<PyBackedBytes>; 2]>);

impl Message {
    /// Whether `object` is one message, and so no batch.
    pub(crate) fn is_one(object: &Object<'_>) -> PyResult<bool> {
        let py = object.py();
        Ok(object.is_none()
            || is_binary(object)
            || object.hasattr(intern!(py, "offset"))? && object.hasattr("topic")?)
    }

    /// Takes bytes, `None`, or one `side` of a Kafka message.
    #[inline]
    pub(crate) fn new(object: &Object<'_>, side: Side, is_whole: bool) -> PyResult<Self> {
        match object.cast_exact::<PyBytes>() {
            Ok(bytes) => Ok(Self { data: Some(bytes.clone().into()), envelope: None }),
            Err(_) if object.is_none() || is_binary(object) => Ok(Self { data: binary(object)?, envelope: None }),
            Err(_) => Self::of_kafka(object, side, is_whole),
        }
    }

    fn of_kafka(message: &Object<'_>, side: Side, is_whole: bool) -> PyResult<Self> {
        let py = message.py();
        let name = if side == Side::Key { intern!(py, "key") } else { intern!(py, "value") };
        let data = message.getattr_opt(name)?.ok_or_else(|| wrong_type("bytes, None or a Kafka message", message))?;
        // confluent-kafka has methods where the others have attributes.
        let has_methods = data.is_callable();
        let get = |name| if has_methods { message.call_method0(name) } else { message.getattr(name) };
        let mut envelope = Box::<Envelope>::default();
        if has_methods
            && let error = get(intern!(py, "error"))?
            && !error.is_none()
        {
            envelope.error = Some(error.to_string());
            return Ok(Self { data: None, envelope: Some(envelope) });
        }
        envelope.headers = Headers::new(&get(intern!(py, "headers"))?)?;
        if is_whole {
            let timestamp = get(intern!(py, "timestamp"))?;
            let timestamp: Option<i64> = if has_methods { timestamp.get_item(1)? } else { timestamp }.extract()?;
            envelope.timestamp = timestamp.filter(|&millis| millis != -1);
            envelope.topic = get(intern!(py, "topic"))?.extract()?;
            envelope.key = binary_or_text(&get(intern!(py, "key"))?)?;
            envelope.partition = get(intern!(py, "partition"))?.extract()?;
            envelope.offset = get(intern!(py, "offset"))?.extract()?;
        }
        Ok(Self { data: binary(&if has_methods { data.call0()? } else { data })?, envelope: Some(envelope) })
    }
}

impl Envelope {
    /// Puts all but the value into `record`.
    pub(crate) fn fill<'a, 'b>(&'a self, record: &'b mut Record<'a>) -> &'b Record<'a> {
        (record.key, record.timestamp) = (self.key.as_deref(), self.timestamp);
        (record.partition, record.offset) = (self.partition, self.offset);
        record.headers.clear();
        record.headers.extend(self.headers.iter());
        record
    }
}

impl Headers {
    /// Takes `None`, a dict, or pairs.
    pub(crate) fn new(headers: &Object<'_>) -> PyResult<Self> {
        if headers.is_none() {
            return Ok(Self::default());
        }
        let pairs = headers.cast::<PyDict>().map_or_else(|_| headers.clone(), |dict| dict.items().into_any());
        let header = |pair: PyResult<Object<'_>>| {
            let pair = pair?;
            Ok([binary_or_text(&pair.get_item(0)?)?, binary_or_text(&pair.get_item(1)?)?])
        };
        pairs.try_iter()?.map(header).collect::<PyResult<_>>().map(Self)
    }

    /// Those of a `SerializationContext`.
    #[inline]
    pub(crate) fn of_context(context: &Object<'_>) -> PyResult<Self> {
        context
            .getattr_opt(intern!(context.py(), "headers"))?
            .map_or_else(|| Ok(Self::default()), |all| Self::new(&all))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn of_schema(&self, side: Side) -> Option<SchemaHeaders<'_>> {
        SchemaHeaders::find(side, self.iter())
    }

    fn iter(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        self.0.iter().map(|[name, value]| (name.as_deref().unwrap_or_default(), value.as_deref()))
    }
}

/// The side that a `SerializationContext` names, if any.
pub(crate) fn side_of(context: &Object<'_>) -> PyResult<Option<Side>> {
    let field = context.getattr(intern!(context.py(), "field"))?;
    Ok(field.extract::<&str>().ok().and_then(side_named))
}

pub(crate) fn side_named(field: &str) -> Option<Side> {
    match field {
        "key" => Some(Side::Key),
        "value" => Some(Side::Value),
        _ => None,
    }
}

fn is_binary(object: &Object<'_>) -> bool {
    object.is_instance_of::<PyBytes>()
        || object.is_instance_of::<PyByteArray>()
        || object.is_instance_of::<PyMemoryView>()
}

/// What can be changed is copied, since it may be read without the GIL.
fn binary(object: &Object<'_>) -> PyResult<Option<PyBackedBytes>> {
    match object.cast::<PyMemoryView>() {
        Ok(view) => Ok(Some(view.call_method0("tobytes")?.extract()?)),
        Err(_) => object.extract().map_err(|_| wrong_type("bytes or None", object)),
    }
}

fn binary_or_text(object: &Object<'_>) -> PyResult<Option<PyBackedBytes>> {
    object.cast::<PyString>().map_or_else(|_| binary(object), |text| Ok(Some(text.encode_utf8()?.into())))
}

#[cold]
pub(crate) fn wrong_type(wanted: &str, found: &Object<'_>) -> PyErr {
    let name = found.get_type().name();
    name.map_or_else(|error| error, |name| PyTypeError::new_err(format!("expected {wanted}, found {name}")))
}
