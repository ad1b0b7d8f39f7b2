//! What the reader does for each value, settled when the schemas are resolved.

use std::sync::Arc;

use schemaduct_value::{Error, Label, Result, TemporalType, Unit};

use super::skip::Skip;
use crate::TypeId;
use crate::schema::Composite;
use crate::union::UnionForm;

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) root: Step,
    /// Records refer to each other by their index here, so that they may be recursive.
    pub(super) records: Vec<Record>,
    /// In a plan that is pruned, how to pass over each of the whole records.
    pub(super) skips: Vec<Box<[Skip]>>,
    pub(super) duration_parts: [Label; 3],
    /// Whether dates and times are given as their stored integers.
    pub(super) keeps_ticks: bool,
    /// In a plan for columns, the plan for the records that a column holds as JSON text. Their indexes are the same.
    pub(super) json: Option<Box<Plan>>,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    /// For the commonest union, null beside one bare type: which branch is null, and that `op` reads the other.
    pub(super) null_branch: Option<u8>,
    pub(super) op: Op,
}

/// The common types are read in the loop over a record's fields. A [`Rare`] one costs a call.
#[derive(Clone, Debug)]
#[repr(u8)]
pub(super) enum Op {
    Boolean,
    Int,
    Long,
    Double,
    String,
    Record(usize),
    /// The writer's union. Each of its branches is read by its own step.
    Union(Box<[Step]>),
    Rare(Rare),
}

#[derive(Clone, Debug)]
#[repr(u8)]
pub(super) enum Rare {
    Null,
    Number(Number),
    Enum(Arc<[Result<Label>]>),
    /// Of this fixed size, or else after a length.
    Bytes(Option<u32>),
    /// The same, as text with a character for each.
    CodePoints(Option<u32>),
    /// Of this fixed size, or else after a length.
    Decimal {
        size: Option<u32>,
        scale: i32,
    },
    BigDecimal,
    /// A record that stands for a single value. One that does not is read as the record at `index`, unless a column is
    /// to hold it.
    Composite {
        composite: Arc<Composite>,
        index: usize,
        has_column: bool,
    },
    /// A decimal of either kind, given as a JSON number.
    DecimalNumber(Box<Rare>),
    /// A date, a time or a local timestamp, given as a timestamp.
    Timestamp(Number),
    Uuid,
    /// A string, given as a UUID if it spells one.
    UuidText,
    Duration,
    /// A duration in a wrapper with this key.
    MarkedDuration(Box<Label>),
    Array(Box<Step>),
    Map(Box<Step>),
    /// A value that takes a branch of the reader's union.
    Branch(Box<Branch>),
    /// In a plan for columns, a record whose type the schema names more than once, so that it may lie within itself.
    ColumnRecord {
        index: usize,
        type_id: TypeId,
    },
    /// The root of the schema `"null"`, printed as a wrapper since a bare null is a tombstone.
    RootNull(Box<Label>),
    /// The reader's schema cannot take the value.
    Refuse(Error),
}

/// A number as the writer stored it and as the reader wants it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    pub(super) stored: Stored,
    pub(super) wanted: Wanted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stored {
    Int,
    Long,
    Float,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wanted {
    Integer,
    Float,
    Double,
    Ticks { temporal_type: TemporalType, stored_unit: Unit },
}

#[derive(Clone, Debug)]
pub(super) struct Branch {
    pub(super) form: Arc<UnionForm>,
    pub(super) index: usize,
    pub(super) print: Print,
}

#[derive(Clone, Debug)]
pub(super) enum Print {
    Bare(Step),
    Wrapped(Step),
    /// Wrapped if its bare text would encode to another branch.
    Number(Number),
    /// Bare, and refused if it would pass for a wrapper.
    GuardedObject(Step),
}

#[derive(Clone, Debug)]
pub(super) enum Record {
    /// The reader's fields are the writer's, in the same order.
    Plain(Box<[Field]>),
    Reshaped {
        actions: Box<[Action]>,
        field_count: usize,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub(super) step: Step,
    pub(super) label: Label,
}

#[derive(Clone, Debug)]
#[repr(u8)]
pub(super) enum Action {
    /// Reads the next field on the wire.
    Read(Field),
    /// Passes over the next field on the wire, and notes where it starts.
    Pass(Field),
    /// Reads the n-th field that was passed over.
    Revisit(usize, Field),
    /// Reads a field from the bytes of its default.
    Default(Box<[u8]>, Field),
    /// Passes over the next fields on the wire, which nothing reads.
    Skip(Vec<Skip>),
}

impl From<Op> for Step {
    fn from(op: Op) -> Self {
        Self { null_branch: None, op }
    }
}

impl From<Rare> for Step {
    fn from(rare: Rare) -> Self {
        Op::Rare(rare).into()
    }
}

impl From<Number> for Step {
    fn from(number: Number) -> Self {
        match (number.stored, number.wanted) {
            (Stored::Int, Wanted::Integer) => Op::Int.into(),
            (Stored::Long, Wanted::Integer) => Op::Long.into(),
            (Stored::Double, _) => Op::Double.into(),
            _ => Rare::Number(number).into(),
        }
    }
}
