//! The base class of `schemaduct.Serializer`.
//!
//! The subclass names subjects (`_subject`), chooses their schemas (`_plan`) and edits headers (`_set_headers`). Its
//! answers are kept here, so that most calls run no Python code.

mod plan;

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use schemaduct_registry_client::{Format, Resolved, SchemaId};
use schemaduct_serdes::wire::{IdPlacement, Side};
use schemaduct_serdes::{Cache, EncodeOptions, ParsedSchema, SchemaOrigin, avro};

pub(crate) use self::plan::Plan;
use self::plan::{Buffers, Compiled};
use crate::errors::{SIGNAL_PERIOD, exception, raise_or_return};
use crate::kafka::{Headers, side_named, side_of};
use crate::pool::Pool;
use crate::registry::{Client, PythonSource, format_of, read_schema, read_version};

type Object<'py> = Bound<'py, PyAny>;

/// Encodes values with the schemas of subjects.
#[pyclass(frozen, subclass, module = "schemaduct._native")]
pub(crate) struct Encoder(OnceLock<Open>);

/// Python has checked that each text is one of its choices.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Arguments {
    /// What the subject follows from: `nothing`, the context's `topic` and field, or a `call`.
    subject_depends_on: String,
    field: String,
    format: Option<String>,
    message: Option<String>,
    id_placement: String,
    connect_types: bool,
    validate: bool,
    unknown_fields: String,
    rules: String,
    threads: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Naming {
    Constant,
    ByTopic,
    ByCall,
}

struct Open {
    source: PythonSource,
    options: EncodeOptions,
    naming: Naming,
    side: Side,
    message: Option<String>,
    ignores_rules: bool,
    threads: Option<NonZeroUsize>,
    states: Pool<State>,
}

#[derive(Default)]
struct State {
    /// By what their subjects follow from, each with the time when it is to be asked for again.
    plans: Cache<Vec<u8>, (Arc<Compiled>, Option<Instant>)>,
    key: Vec<u8>,
    buffers: Buffers,
}

#[pymethods]
impl Encoder {
    /// The arguments are for the subclass.
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Object<'_>, _kwargs: Option<&Object<'_>>) -> Self {
        Self(OnceLock::new())
    }

    fn _open(&self, registry: Py<PyAny>, client: Option<&Client>, given: Arguments) -> PyResult<()> {
        let source = PythonSource::new(registry, client);
        let open = Open {
            options: given.options(&source)?,
            source,
            naming: match &*given.subject_depends_on {
                "nothing" => Naming::Constant,
                "topic" => Naming::ByTopic,
                _ => Naming::ByCall,
            },
            side: side_named(&given.field).unwrap_or(Side::Value),
            message: given.message,
            ignores_rules: given.rules == "ignore",
            threads: given.threads,
            states: Pool::default(),
        };
        self.0.set(open).map_err(|_| exception("ConfigError", "the serializer has its settings already"))
    }

    /// Checks that values can be written with a schema, and gives its record's name, if it has one.
    fn _check(&self, schema: &Object<'_>) -> PyResult<Option<String>> {
        let (open, schema) = (self.open()?, read_schema(schema)?);
        let text = open.source.resolve("", schema.into())?;
        let compiled = open.compile(None, text).map_err(|why| exception("SchemaError", why))?;
        Ok(match compiled.parsed {
            ParsedSchema::Avro(schema) => Some(schema.root().branch_name().into()),
            ParsedSchema::Protobuf(_, message) => Some(message.full_name().into()),
            ParsedSchema::JsonSchema(_) => None,
        })
    }

    /// The plan of a `SchemaVersion`, which errors call `name`.
    fn _compile(&self, version: &Object<'_>, name: &str) -> PyResult<Plan> {
        let (open, found) = (self.open()?, read_version(version)?);
        if found.schema.has_rules && !open.ignores_rules {
            let why = "has a ruleSet, such as field encryption, which would not be applied; set `rules: ignore`";
            return Err(exception("ConfigError", format_args!("{name} {why} to write without it")));
        }
        let id = open.options.wire.id_of(&found, open.options.id_placement);
        let compiled = open.compile(Some(id), open.source.resolve(&found.subject, found.schema)?);
        Ok(Plan(compiled.map_err(|why| exception("SchemaError", format_args!("{name}: {why}")))?.into()))
    }

    /// The message of one value. `ctx` names its topic, and takes its headers.
    #[pyo3(signature = (value, ctx = None))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        value: &Object<'py>,
        ctx: Option<&Object<'py>>,
    ) -> PyResult<Option<Bound<'py, PyBytes>>> {
        if value.is_none() {
            return Ok(None);
        }
        Self::with_plan(this, ctx, |plan, buffers| {
            plan.encode(value, buffers)?.map(Some).map_err(|fault| fault.encode_error(this.py()))
        })
    }

    fn _encode_batch<'py>(
        this: &Bound<'py, Self>,
        values: &Object<'py>,
        context: Option<&Object<'py>>,
        raises: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, messages) = (this.py(), PyList::empty(this.py()));
        Self::with_plan(this, context, |plan, buffers| {
            for (index, value) in values.try_iter()?.enumerate() {
                if index.is_multiple_of(SIGNAL_PERIOD) {
                    py.check_signals()?;
                }
                let value = value?;
                let message =
                    if value.is_none() { Ok(value) } else { plan.encode(&value, buffers)?.map(Bound::into_any) };
                messages
                    .append(message.or_else(|fault| raise_or_return(py, fault.at(index).encode_error(py), raises))?)?;
            }
            Ok(messages)
        })
    }

    fn _from_arrow<'py>(
        this: &Bound<'py, Self>,
        table: &Object<'py>,
        context: Option<&Object<'py>>,
        raises: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let threads = this.get().open()?.threads;
        Self::with_plan(this, context, |plan, _| plan.encode_table(table, threads, raises))
    }
}

impl Encoder {
    #[inline]
    fn open(&self) -> PyResult<&Open> {
        self.0.get().ok_or_else(|| exception("ConfigError", "Serializer.__init__ has not been called"))
    }

    /// Gives `encode` the plan of the context's subject, and then the context its schema headers.
    #[inline]
    fn with_plan<T>(
        this: &Bound<'_, Self>,
        context: Option<&Object<'_>>,
        encode: impl FnOnce(&Compiled, &mut Buffers) -> PyResult<T>,
    ) -> PyResult<T> {
        let (py, open) = (this.py(), this.get().open()?);
        let subject = || this.call_method1(intern!(py, "_subject"), (context,));
        let side = || PyResult::Ok(context.map(side_of).transpose()?.flatten().unwrap_or(open.side));
        open.states.with(State::default, |State { plans, key, buffers }| {
            let called = (open.naming == Naming::ByCall).then(subject).transpose()?;
            key.clear();
            if let Some(subject) = &called {
                key.extend_from_slice(subject.extract::<&str>()?.as_bytes());
            } else if let (Naming::ByTopic, Some(context)) = (open.naming, context) {
                key.push(side()? as u8);
                let topic = context.getattr(intern!(py, "topic"))?;
                key.extend_from_slice(topic.extract::<Option<&str>>()?.unwrap_or_default().as_bytes());
            }
            let find = || {
                let found = this.call_method1(intern!(py, "_plan"), (called.clone().map_or_else(subject, Ok)?,))?;
                let (plan, lifetime): (Bound<'_, Plan>, Option<f64>) = found.extract()?;
                let expiry =
                    lifetime.and_then(|seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?));
                PyResult::Ok((plan.get().0.clone(), expiry))
            };
            let mut is_new = false;
            let known = plans.get(&key[..], || find().map(|found| (found, 0)).inspect(|_| is_new = true))?;
            if !is_new && known.1.is_some_and(|expiry| expiry <= Instant::now()) {
                *known = find()?;
            }
            let encoded = encode(&known.0, buffers)?;

            // Consumers would believe a header from before the record was decoded, rather than the new prefix.
            let (framer, present) =
                (known.0.framer(), context.map(Headers::of_context).transpose()?.unwrap_or_default());
            if framer.has_headers() || !present.is_empty() {
                let side = side()?;
                let outdated = Vec::from_iter(present.of_schema(side).iter().flat_map(|headers| headers.names(side)));
                if framer.has_headers() || !outdated.is_empty() {
                    let new = Vec::from_iter(framer.headers(side));
                    this.call_method1(intern!(py, "_set_headers"), (context, outdated, new))?;
                }
            }
            Ok(encoded)
        })
    }
}

impl Open {
    fn compile(&self, id: Option<SchemaId>, text: Resolved) -> schemaduct_value::Result<Compiled> {
        let message = self.message.clone().filter(|_| text.root.format == Format::Protobuf);
        Compiled::new(&SchemaOrigin { id, text, message }, &self.options, self.source.limits)
    }
}

impl Arguments {
    fn options(&self, source: &PythonSource) -> PyResult<EncodeOptions> {
        let mut options = EncodeOptions {
            wire: source.wire,
            connect_types: self.connect_types,
            id_placement: if self.id_placement == "header" { IdPlacement::Header } else { IdPlacement::Prefix },
            ..EncodeOptions::new(source.limits)
        };
        let (format, drops) = (self.format.as_deref().map(format_of).transpose()?, self.unknown_fields == "drop");
        let takes = |own| format.is_none_or(|format| format == own);
        options.avro = options.avro.filter(|_| takes(Format::Avro)).map(|avro| avro::EncodeOptions {
            dialect: avro::Dialect::Fastavro { raw_unions: true },
            drop_unknown_fields: drops,
            ..avro
        });
        options.protobuf = options.protobuf.filter(|_| takes(Format::Protobuf));
        options.protobuf.iter_mut().for_each(|protobuf| protobuf.drop_unknown = drops);
        options.json_schema = options.json_schema.filter(|_| takes(Format::Json));
        options.json_schema.iter_mut().for_each(|json| (json.validate, json.drop_unknown) = (self.validate, drops));
        Ok(options)
    }
}
