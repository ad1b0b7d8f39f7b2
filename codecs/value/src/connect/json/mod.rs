//! The messages of Kafka's `JsonConverter`, which have a `schema` beside their `payload`.

mod compile;
mod read;

use std::cell::RefCell;

use super::{DecimalType, Layout};
use crate::{
    Arena, Datum, DatumSink, DatumSource, Label, Limits, NameIndex, Result, Sink, Source, TemporalType, Type, Value,
};

/// The `schema` of such a message, compiled. It gives payloads their types.
///
/// ```
/// use schemaduct_value::{Arena, Datum, Limits, connect::ConnectSchema};
///
/// let schema = ConnectSchema::parse(br#"{"type": "int32", "name": "io.debezium.time.Date"}"#, &Limits::default())?;
/// assert_eq!(schema.convert(&Datum::Int(3653), &Arena::default())?.to_string(), r#""1980-01-02""#);
/// # Ok::<(), schemaduct_value::Error>(())
/// ```
#[derive(Debug)]
pub struct ConnectSchema {
    root: Step,
    value_type: Type,
    limits: Limits,
}

#[derive(Debug)]
struct Step {
    is_optional: bool,
    op: Op,
}

#[derive(Debug)]
enum Op {
    Boolean,
    Int32,
    Int64,
    Float,
    Double,
    String,
    Bytes,
    Temporal(TemporalType),
    Decimal(DecimalType),
    Array(Box<Step>),
    /// A map whose keys are strings, which is an object.
    Map(Box<Step>),
    /// Any other map. It is an array of pairs, and each becomes an object of these two fields.
    Entries(Box<[(Label, Step); 2]>),
    Struct(Struct),
    Composite(Layout, Struct),
}

#[derive(Debug, Default)]
struct Struct {
    fields: Vec<(Label, Step)>,
    positions: NameIndex,
}

impl ConnectSchema {
    /// Compiles the JSON text of a schema.
    pub fn parse(schema: &[u8], limits: &Limits) -> Result<Self> {
        limits.check_schema(schema.len())?;
        // A struct takes two levels of JSON: itself, and the list of its fields.
        let json_limits = Limits { nesting: limits.nesting.saturating_mul(2).saturating_add(2), ..*limits };
        Self::from_value(&Value::from_json(schema, &json_limits)?, limits)
    }

    /// Compiles a schema that has been parsed.
    pub fn from_value(schema: &Value, limits: &Limits) -> Result<Self> {
        let (root, value_type) = compile::compile(schema, limits)?;
        Ok(Self { root, value_type, limits: *limits })
    }

    /// The type of the values that it gives.
    pub fn value_type(&self) -> &Type {
        &self.value_type
    }

    /// Takes the payload that the source stands at, and pushes it into a sink, which an error leaves as it was.
    ///
    /// A struct has all its fields, in the schema's order. Null stays null, even where the schema has a default.
    pub fn decode(&self, payload: &mut impl Source, sink: &mut impl Sink) -> Result<()> {
        thread_local!(static BUFFERS: RefCell<[Vec<u8>; 2]> = RefCell::default());
        let mark = sink.mark();
        BUFFERS
            .with_borrow_mut(|buffers| {
                read::Reader { source: payload, sink, buffers, limits: &self.limits }.value(&self.root)
            })
            .inspect_err(|_| sink.roll_back(mark))
    }

    /// Like [`Self::decode`], from one tree to another.
    pub fn convert<'a>(&self, payload: &Datum<'_>, arena: &'a Arena) -> Result<Datum<'a>> {
        let mut sink = DatumSink::new(arena);
        self.decode(&mut DatumSource::new(payload), &mut sink).map(|()| sink.take())
    }
}
