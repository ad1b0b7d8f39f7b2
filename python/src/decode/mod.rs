//! The base class of `schemaduct.Deserializer`.

mod batch;
mod options;
mod table;

use std::sync::{Arc, OnceLock};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use schemaduct_registry_client::{self as registry, Format};
use schemaduct_serdes::wire::SchemaHeaders;
use schemaduct_serdes::{Body, Deserializer};
use schemaduct_value as value;

use self::batch::Messages;
use self::options::{Arguments, Options};
pub(crate) use self::table::Batches;
use self::table::Tables;
use crate::errors::{Fault, SIGNAL_PERIOD, exception, raise_or_return};
use crate::kafka::{Headers, Message, side_of};
use crate::pool::Pool;
use crate::registry::{Client, PythonSource};
use crate::values::{ObjectSink, SinkBuffers};

type Object<'py> = Bound<'py, PyAny>;
/// A message's value, or its own fault. Any other failure is outside it.
type Outcome<T> = PyResult<Result<T, Fault>>;

/// Decodes frames, each by the schema that it names.
#[pyclass(frozen, subclass, module = "schemaduct._native")]
pub(crate) struct Decoder(OnceLock<Open>);

struct Open {
    source: Arc<PythonSource>,
    options: Options,
    states: Pool<State>,
    tables: Tables,
}

/// What one call has to itself. States share no plans, and so no lock that a `fork` could leave held.
struct State {
    /// For Python objects, whose Avro has a dialect of its own.
    objects: Deserializer,
    /// For JSON and Arrow.
    exact: Deserializer,
    buffers: SinkBuffers,
    json: Vec<u8>,
}

#[pymethods]
impl Decoder {
    /// The arguments are for the subclass.
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Object<'_>, _kwargs: Option<&Object<'_>>) -> Self {
        Self(OnceLock::new())
    }

    fn _open(&self, registry: Py<PyAny>, client: Option<&Client>, arguments: Arguments<'_>) -> PyResult<()> {
        let source = Arc::new(PythonSource::new(registry, client));
        let options = Options::new(arguments, &source)?;
        let open = Open { source, options, states: Pool::default(), tables: Tables::default() };
        self.0.set(open).map_err(|_| exception("ConfigError", "the deserializer has its settings already"))
    }

    #[pyo3(signature = (data, ctx = None))]
    fn __call__<'py>(&self, data: &Object<'py>, ctx: Option<&Object<'py>>) -> PyResult<Object<'py>> {
        let (py, open) = (data.py(), self.open()?);
        let value = open.one(data, ctx, |state, data, headers| open.object(py, state, data, headers))?;
        value.map_err(|fault| fault.decode_error(py))
    }

    fn _decode_batch<'py>(&self, messages: &Object<'py>, raises: bool) -> PyResult<Bound<'py, PyList>> {
        let (py, open) = (messages.py(), self.open()?);
        let (messages, values) = (Messages::new(messages, open.options.side, false)?, PyList::empty(py));
        open.with_state(|state| {
            for (index, frame) in messages.frames().iter().enumerate() {
                if index.is_multiple_of(SIGNAL_PERIOD) {
                    py.check_signals()?;
                }
                let value = match frame.parts(open.options.side) {
                    Ok(None) => Ok(py.None().into_bound(py)),
                    Ok(Some((data, headers))) => open.object(py, state, data, headers.as_ref())?,
                    Err(fault) => Err(fault),
                };
                values.append(value.or_else(|fault| raise_or_return(py, fault.at(index).decode_error(py), raises))?)?;
            }
            Ok(values)
        })
    }

    fn _to_json<'py>(&self, messages: &Object<'py>, raises: bool) -> PyResult<Object<'py>> {
        let (py, open) = (messages.py(), self.open()?);
        if !Message::is_one(messages)? {
            let messages = Messages::new(messages, open.options.side, false)?;
            return open
                .with_state(|state| batch::to_json(py, messages.frames(), &mut state.exact, &open.options, raises));
        }
        let json = open.one(messages, None, |State { exact, json, .. }, data, headers| {
            json.clear();
            let printed = with_body(exact, data, headers, |body| Ok(body.decode_json(json)))?;
            Ok(printed.map(|()| PyBytes::new(py, json).into_any()))
        })?;
        json.or_else(|fault| raise_or_return(py, fault.decode_error(py), raises))
    }

    fn _to_arrow(
        &self,
        messages: &Object<'_>,
        schema: Option<&Object<'_>>,
        message: Option<String>,
        raises: bool,
    ) -> PyResult<(Batches, Vec<PyErr>)> {
        let (py, open) = (messages.py(), self.open()?);
        let given = schema.map(|schema| open.tables.given(schema, message, &open.source, &open.options)).transpose()?;
        let messages = Messages::new(messages, open.options.side, true)?;
        let (batches, faults) = open.with_state(|state| {
            let messages = messages.frames();
            py.detach(|| open.tables.convert(messages, given.as_deref(), &mut state.exact, &open.options))
        })?;
        match faults.first() {
            Some(first) if raises => Err(first.decode_error(py)),
            _ => Ok((batches?, faults.iter().map(|fault| fault.decode_error(py)).collect())),
        }
    }
}

impl Decoder {
    #[inline]
    fn open(&self) -> PyResult<&Open> {
        self.0.get().ok_or_else(|| exception("ConfigError", "Deserializer.__init__ has not been called"))
    }
}

impl Open {
    #[inline]
    fn with_state<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        let make = || State {
            objects: Deserializer::new(self.source.clone(), self.options.for_objects.clone()),
            exact: Deserializer::new(self.source.clone(), self.options.exact.clone()),
            buffers: SinkBuffers::default(),
            json: Vec::new(),
        };
        self.states.with(make, work)
    }

    /// Gives `decode` the bytes and the schema headers of one message, unless it is a tombstone.
    #[inline]
    fn one<'py>(
        &self,
        data: &Object<'py>,
        context: Option<&Object<'py>>,
        decode: impl Fn(&mut State, &[u8], Option<&SchemaHeaders<'_>>) -> Outcome<Object<'py>>,
    ) -> Outcome<Object<'py>> {
        let headers = context.map(Headers::of_context).transpose()?.filter(|headers| !headers.is_empty());
        if let (Ok(bytes), None) = (data.cast_exact::<PyBytes>(), &headers) {
            return self.with_state(|state| decode(state, bytes.as_bytes(), None));
        }
        let side = context.map(side_of).transpose()?.flatten().unwrap_or(self.options.side);
        let message = Message::new(data, side, false)?;
        match batch::Frame::of(&message).parts(side) {
            Ok(None) => Ok(Ok(data.py().None().into_bound(data.py()))),
            Ok(Some((data, own))) => {
                let headers = own.or_else(|| headers.as_ref()?.of_schema(side));
                self.with_state(|state| decode(state, data, headers.as_ref()))
            }
            Err(fault) => Ok(Err(fault)),
        }
    }

    fn object<'py>(
        &self,
        py: Python<'py>,
        State { objects, buffers, .. }: &mut State,
        data: &[u8],
        headers: Option<&SchemaHeaders<'_>>,
    ) -> Outcome<Object<'py>> {
        with_body(objects, data, headers, |body| {
            let is_json = || body.schema().origin().is_some_and(|origin| origin.format() == Format::Json);
            let mut sink = ObjectSink::new(py, buffers, self.options.tuples, self.options.plain_json && is_json())?;
            let decoded = body.decode(&mut sink);
            sink.finish().map(|object| decoded.map(|()| object))
        })
    }
}

/// What `read` makes of the body of a frame.
#[inline]
fn with_body<'a, T>(
    frames: &'a mut Deserializer,
    data: &'a [u8],
    headers: Option<&SchemaHeaders<'a>>,
    read: impl FnOnce(&mut Body<'a>) -> PyResult<value::Result<T>>,
) -> Outcome<T> {
    match frames.resolve(data, headers) {
        Ok(mut body) => Ok(read(&mut body)?.map_err(|cause| Fault::new(Some(body.id), cause))),
        Err(error) => frame_fault(error).map(Err),
    }
}

/// The fault of a message whose plan was not found, unless the registry is to blame.
#[cold]
fn frame_fault(error: registry::Error) -> PyResult<Fault> {
    if error.fails_record() {
        Ok(Fault::new(None, value::Error::malformed(error)))
    } else {
        Err(PythonSource::exception(&error))
    }
}
