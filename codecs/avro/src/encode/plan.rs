//! What the writer does for each value, settled when the schema is compiled.

use std::sync::Arc;

use foldhash::HashMap;
use schemaduct_value::accept::Symbols;
use schemaduct_value::connect::DecimalType;
use schemaduct_value::{Error, Label, Limits, NameIndex, Result, TemporalKind, TemporalType, varint};

use super::key_order::Slots;
use crate::Dialect;
use crate::dialect::debezium_type;
use crate::representation::Representation;
use crate::schema::{self, Base, Composite, Defaults, Logical, Node, Schema, Type};
use crate::union::{Class, UnionForm};

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) root: Step,
    /// Records refer to each other by their index here, so that they may be recursive.
    pub(super) records: Vec<Record>,
    pub(super) unions: Vec<Union>,
    /// In a plan for columns, the plan for the records that a column holds as JSON text. Their indexes are the same.
    pub(super) json: Option<Box<Plan>>,
}

#[derive(Debug)]
pub(super) struct Step {
    /// For the commonest union, null beside one type that is no object. `op` then writes that type.
    pub(super) nullable: Option<Nullable>,
    pub(super) op: Op,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Nullable {
    /// The index of the null branch as it is on the wire. That of the other is this with bit 1 flipped.
    pub(super) null_byte: u8,
    /// The whole union, for values that come wrapped.
    pub(super) union: u32,
}

/// The common types are written in the loop over a record's fields. A [`Rare`] one costs a call.
#[derive(Clone, Debug)]
#[repr(u8)]
pub(super) enum Op {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    Enum(Arc<Enum>),
    Array(Arc<Step>),
    Map(Arc<Step>),
    Record(usize),
    Union(usize),
    Rare(Rare),
}

#[derive(Clone, Debug)]
#[repr(u8)]
pub(super) enum Rare {
    Null,
    /// The root of the schema `"null"`, which decoders print as a wrapper.
    RootNull,
    Ticks {
        wide: bool,
        temporal_type: TemporalType,
    },
    /// Of this fixed size, or else after a length.
    Bytes {
        size: Option<u32>,
    },
    /// The same, given as text with a character for each byte.
    CodePoints {
        size: Option<u32>,
    },
    Decimal {
        size: Option<u32>,
        precision: u32,
        scale: u32,
    },
    BigDecimal,
    ConnectDecimal(DecimalType),
    /// A record that stands for a single value. It may also be given as the record at this index.
    Composite(Arc<Composite>, usize),
    Uuid,
    Duration,
    /// A type whose values the dialect spells in a way of its own.
    Respelled(Box<Rare>),
}

#[derive(Debug)]
pub(super) struct Enum {
    pub(super) description: String,
    pub(super) symbols: Symbols,
}

#[derive(Debug)]
pub(super) struct Record {
    pub(super) fields: Box<[Field]>,
    pub(super) names: NameIndex,
    /// What is written for each field when the input lacks it.
    pub(super) absent: Box<[Result<Box<[u8]>>]>,
    pub(super) key_order: Slots,
    pub(super) name: String,
}

#[derive(Debug)]
pub(super) struct Field {
    pub(super) step: Step,
    pub(super) label: Label,
}

#[derive(Debug)]
pub(super) struct Union {
    pub(super) form: UnionForm,
    pub(super) mixes_objects_and_wrappers: bool,
    /// The first key of the record that a bare object means, unless a wrapper could have that key too.
    pub(super) record_key: Option<Label>,
    /// The branch for a decoded string. It and `double` are found once, since they are the commonest typed values.
    pub(super) string: Option<usize>,
    pub(super) double: Option<usize>,
    /// If `string` is a `uuid`, the enums. That branch takes any text, but a symbol is hardly meant as a UUID.
    pub(super) rival_enums: Box<[usize]>,
    pub(super) steps: Box<[Step]>,
}

impl Plan {
    pub(super) fn new(schema: &Schema, representation: Representation, dialect: Dialect, limits: Limits) -> Self {
        let mut compiler = Compiler {
            dialect,
            representation,
            root: schema.root(),
            defaults: Defaults::new(limits),
            named: HashMap::default(),
            records: Vec::new(),
            unions: Vec::new(),
        };
        let root = compiler.step(schema.root());
        // Records wait in a queue, since a chain of names can be far deeper than the stack.
        let mut records = Vec::new();
        while let Some(&(node, fields)) = compiler.records.get(records.len()) {
            records.push(compiler.record(node, fields));
        }
        Self { root, records, unions: compiler.unions, json: None }
    }
}

struct Compiler<'a> {
    representation: Representation,
    dialect: Dialect,
    root: Node<'a>,
    defaults: Defaults,
    named: HashMap<*const Type, Op>,
    records: Vec<(Node<'a>, &'a schema::Record)>,
    unions: Vec<Union>,
}

impl<'a> Compiler<'a> {
    fn step(&mut self, node: Node<'a>) -> Step {
        let op = match self.named.get(&node.identity()) {
            Some(op) => op.clone(),
            None => self.op(node),
        };
        if node.name.is_some() {
            self.named.insert(node.identity(), op.clone());
        }
        if let Op::Union(index) = op
            && let Union { form, steps, .. } = &self.unions[index]
            && let [first, second] = &form.branches[..]
            && let Some(null) = [first.class, second.class].iter().position(|&class| class == Class::Null)
            && form.branches[1 - null].class != Class::Object
        {
            let nullable = Nullable { null_byte: 2 * null as u8, union: index as u32 };
            return Step { nullable: Some(nullable), op: steps[1 - null].op.clone() };
        }
        Step { nullable: None, op }
    }

    fn op(&mut self, node: Node<'a>) -> Op {
        let is_root = node.identity() == self.root.identity();
        let size = match node.base {
            Base::Fixed(size) => Some(size as u32),
            _ => None,
        };
        let marked =
            || debezium_type(&node).filter(|_| !matches!(self.dialect, Dialect::Lossless | Dialect::Fastavro { .. }));
        let logical = self.representation.logical(node).filter(|&logical| !self.dialect.lacks(logical));
        let rare = match (&node.get().base, logical.or_else(marked)) {
            (base, Some(Logical::Temporal(temporal_type))) => {
                Rare::Ticks { wide: matches!(base, Base::Long), temporal_type }
            }
            (Base::Boolean, _) => return Op::Boolean,
            (Base::Int, _) => return Op::Int,
            (Base::Long, _) => return Op::Long,
            (Base::Double, _) => return Op::Double,
            (Base::String, _) => return Op::String,
            (Base::Record(fields), logical) => {
                let index = self.records.len();
                self.records.push((node, fields));
                return match logical.and_then(|_| node.composite()) {
                    Some(composite) => Op::Rare(Rare::Composite(composite.into(), index)),
                    None => Op::Record(index),
                };
            }
            (Base::Union(branches), _) => {
                let form = self.representation.union_form(node, branches, is_root);
                let steps: Box<[Step]> = branches.iter().map(|&id| self.step(node.to(id))).collect();
                let string = steps.iter().position(|step| matches!(step.op, Op::String));
                let double = steps.iter().position(|step| matches!(step.op, Op::Double));
                let is_uuid = string.is_some_and(|at| node.to(branches[at]).get().logical == Some(Logical::Uuid));
                let rival_enums =
                    (0..steps.len()).filter(|&at| is_uuid && matches!(steps[at].op, Op::Enum(_))).collect();
                let record_key = match form.object.map(|branch| &node.to(branches[branch]).get().base) {
                    Some(Base::Record(record)) => record.fields.first().map(schema::Field::key),
                    _ => None,
                };
                let record_key = record_key.filter(|&key| form.named(key).is_none()).map(|key| Label::new(key, 0));
                let mixes_objects_and_wrappers = form.mixes_objects_and_wrappers();
                self.unions.push(Union {
                    form,
                    mixes_objects_and_wrappers,
                    record_key,
                    string,
                    double,
                    rival_enums,
                    steps,
                });
                return Op::Union(self.unions.len() - 1);
            }
            (_, Some(Logical::Decimal { precision, scale })) => Rare::Decimal { size, precision, scale },
            (_, Some(Logical::ConnectDecimal(decimal))) => Rare::ConnectDecimal(decimal),
            (_, Some(Logical::BigDecimal)) => Rare::BigDecimal,
            (_, Some(Logical::Uuid)) => Rare::Uuid,
            (_, Some(Logical::Duration)) => Rare::Duration,
            (Base::Null, _) if is_root => Rare::RootNull,
            (Base::Null, _) => Rare::Null,
            (Base::Float, _) => return Op::Float,
            (Base::Bytes | Base::Fixed(_), _) if self.representation.is_avro_json() => Rare::CodePoints { size },
            (Base::Bytes | Base::Fixed(_), _) => Rare::Bytes { size },
            (Base::Enum { symbols, .. }, _) => {
                let symbols = Symbols::new(node.branch_name(), symbols.iter().map(String::as_str).zip(0..));
                return Op::Enum(Arc::new(Enum { description: format!("a symbol of {}", *node), symbols }));
            }
            (Base::Array(items), _) => return Op::Array(self.step(node.to(*items)).into()),
            (Base::Map(values), _) => return Op::Map(self.step(node.to(*values)).into()),
        };
        let is_respelled = match (self.dialect, &rare) {
            (Dialect::Lossless | Dialect::Fastavro { .. }, _) | (_, Rare::Null | Rare::RootNull) => false,
            (_, Rare::Ticks { temporal_type, .. }) => temporal_type.kind != TemporalKind::Timestamp,
            (dialect, _) => matches!(dialect, Dialect::AvroJson { .. }),
        };
        Op::Rare(if is_respelled { Rare::Respelled(rare.into()) } else { rare })
    }

    fn record(&mut self, node: Node<'a>, schema::Record { fields, keys }: &'a schema::Record) -> Record {
        let field = |(index, field): (usize, &schema::Field)| Field {
            step: self.step(node.to(field.type_id)),
            label: Label::new(field.key(), index),
        };
        Record {
            fields: fields.iter().enumerate().map(field).collect(),
            names: keys.clone(),
            absent: fields.iter().map(|field| self.absent(node, field)).collect(),
            key_order: Slots::of(node.branch_name(), fields.len()),
            name: node.branch_name().into(),
        }
    }

    fn absent(&mut self, record: Node<'a>, field: &schema::Field) -> Result<Box<[u8]>> {
        if let Some(default) = self.defaults.of(record, field) {
            return default;
        }
        let is_null = |&id: &usize| matches!(record.to(id).base, Base::Null);
        let mut bytes = Vec::new();
        match &record.to(field.type_id).base {
            Base::Null => {}
            Base::Union(branches) if let Some(null) = branches.iter().position(is_null) => {
                varint::write(&mut bytes, varint::zigzag(null as i64));
            }
            _ => return Err(Error::mismatch("the field is missing, and has no default")),
        }
        Ok(bytes.into())
    }
}
