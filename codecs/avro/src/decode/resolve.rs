//! Schema resolution: a writer's schema and a reader's become one plan. Reading a schema as itself is the plain case.
//!
//! See <https://avro.apache.org/docs/1.12.0/specification/#schema-resolution>.

use std::mem::discriminant;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use schemaduct_value::{Error, Label, Limits, Result, TemporalKind, excerpt};

use super::plan::{Action, Branch, Field, Number, Op, Plan, Print, Rare, Record, Step, Stored, Wanted};
use crate::Dialect;
use crate::representation::Representation;
use crate::schema::{self, Base, DURATION_PARTS, Defaults, Logical, Name, Node, Type, TypeId};
use crate::union::{Class, UnionForm, Wrap};

/// The plan, and the places where the schemas do not match.
pub(super) fn resolve<'a>(
    writer: Node<'a>,
    reader: Node<'a>,
    representation: Representation,
    limits: Limits,
) -> (Plan, Vec<Error>) {
    let mut resolver = Resolver {
        representation,
        reader_root: reader,
        defaults: Defaults::new(limits),
        records: Vec::new(),
        record_indexes: HashMap::default(),
        enums: HashMap::default(),
        reused: if matches!(representation, Representation::Columns { .. }) {
            reader.schema().reused_types()
        } else {
            HashMap::default()
        },
        path: None,
        faults: Vec::new(),
    };
    let root = resolver.step(writer, reader);
    // Records wait in a queue, since a chain of names can be far deeper than the stack.
    let mut records = Vec::new();
    while let Some((writer, reader, path)) = resolver.records.get(records.len()).cloned() {
        records.push(resolver.record(writer, reader, path));
    }
    let duration_parts = std::array::from_fn(|index| Label::new(DURATION_PARTS[index], index));
    let keeps_ticks = representation.is_avro_json();
    (Plan { root, records, skips: Vec::new(), duration_parts, keeps_ticks, json: None }, resolver.faults)
}

type Pair = (*const Type, *const Type);

/// The last few fields on the way to a type, for the list of faults.
type Path<'a> = Option<Rc<[&'a str]>>;

struct Resolver<'a> {
    representation: Representation,
    reader_root: Node<'a>,
    defaults: Defaults,
    records: Vec<(Node<'a>, Node<'a>, Path<'a>)>,
    record_indexes: HashMap<Pair, usize>,
    enums: HashMap<Pair, Arc<[Result<Label>]>>,
    reused: HashMap<*const Type, TypeId>,
    path: Path<'a>,
    faults: Vec<Error>,
}

impl<'a> Resolver<'a> {
    fn step(&mut self, writer: Node<'a>, reader: Node<'a>) -> Step {
        let is_root = reader.identity() == self.reader_root.identity();
        let reader_union = match &reader.get().base {
            Base::Union(branches) => {
                Some((branches, Arc::new(self.representation.union_form(reader, branches, is_root))))
            }
            _ => None,
        };
        let mut single = |position: usize, single: Node<'a>| match &reader_union {
            None => self.single(single, reader),
            Some((branches, form)) => {
                let is_same = writer.identity() == reader.identity();
                match if is_same { Some(position) } else { best_branch(single, reader, branches) } {
                    Some(index) => self.branch(single, reader.to(branches[index]), form, index),
                    None => self.refuse(format!("the reader's union has no branch for the writer's {}", *single)),
                }
            }
        };
        match &writer.get().base {
            Base::Union(branches) => {
                union(branches.iter().enumerate().map(|(position, &id)| single(position, writer.to(id))).collect())
            }
            _ => single(0, writer),
        }
    }

    fn branch(&mut self, writer: Node<'a>, reader: Node<'a>, form: &Arc<UnionForm>, index: usize) -> Step {
        let step = self.single(writer, reader);
        let branch = &form.branches[index];
        let print = match (branch.wrap, number(&writer, &reader)) {
            _ if matches!(step.op, Op::Rare(Rare::Refuse(_))) => return step,
            (Wrap::Always, _) => Print::Wrapped(step),
            (Wrap::Sometimes, Some(number)) => Print::Number(number),
            _ if branch.class == Class::Object && form.mixes_objects_and_wrappers() => match &reader.base {
                Base::Map(_) => Print::GuardedObject(step),
                Base::Record(record)
                    if let [only] = &record.fields[..]
                        && form.named(only.key().as_bytes()).is_some() =>
                {
                    Print::GuardedObject(step)
                }
                _ => Print::Bare(step),
            },
            _ => Print::Bare(step),
        };
        Rare::Branch(Box::new(Branch { form: form.clone(), index, print })).into()
    }

    /// The step for two types, neither of which is a union.
    fn single(&mut self, writer: Node<'a>, reader: Node<'a>) -> Step {
        let differ = || format!("the writer's {} cannot be read as {}", *writer, *reader);
        match likeness(&writer, &reader) {
            None if writer.name.is_some() && same_base(&writer, &reader) && names(&writer, &reader).is_none() => {
                return self.refuse(differ() + ": the names differ, and no alias joins them");
            }
            None => return self.refuse(differ()),
            // In a table, the bytes of the text "12.30" must not pass for a decimal.
            Some(_) if self.representation.lists_losses() && has_meaning(&writer) != has_meaning(&reader) => {
                return self.refuse(differ());
            }
            Some(Likeness::OtherUnit) => drop(self.fault(differ() + " by other Avro libraries, as the units differ")),
            Some(Likeness::Rounded) if self.representation.lists_losses() => {
                drop(self.fault(differ() + " without rounding"))
            }
            Some(_) => {}
        }
        let is_native = self.representation.is_native();
        match (number(&writer, &reader), self.representation.logical(reader)) {
            (Some(mut number), Some(Logical::Temporal(temporal_type))) if is_native => {
                if number.wanted == Wanted::Integer {
                    number.wanted = Wanted::Ticks { temporal_type, stored_unit: temporal_type.unit };
                }
                return Rare::Timestamp(number).into();
            }
            (Some(number), _) => return number.into(),
            (None, _) => {}
        }
        let decimal = |rare: Rare| if is_native { Rare::DecimalNumber(rare.into()) } else { rare };
        let size = match reader.base {
            Base::Fixed(size) => Some(size as u32),
            _ => None,
        };
        match (&writer.get().base, &reader.get().base, self.representation.logical(reader)) {
            (_, Base::Boolean, _) => Op::Boolean.into(),
            (_, Base::String, Some(Logical::Uuid)) if self.representation.is_fastavro() => Rare::UuidText.into(),
            (_, Base::String, _) => Op::String.into(),
            (_, _, Some(Logical::Decimal { scale, .. })) => decimal(Rare::Decimal { size, scale: scale as i32 }).into(),
            (_, _, Some(Logical::ConnectDecimal(own))) => Rare::Decimal { size, scale: own.scale }.into(),
            (_, _, Some(Logical::BigDecimal)) => decimal(Rare::BigDecimal).into(),
            (_, _, Some(Logical::Uuid)) => Rare::Uuid.into(),
            (_, _, Some(Logical::Duration)) if self.representation.is_fastavro() => {
                Rare::MarkedDuration(Label::new(Dialect::DURATION_MARK, 0).into()).into()
            }
            (_, _, Some(Logical::Duration)) => Rare::Duration.into(),
            (_, Base::Bytes | Base::Fixed(_), _) if self.representation.is_avro_json() => Rare::CodePoints(size).into(),
            (_, Base::Bytes | Base::Fixed(_), _) => Rare::Bytes(size).into(),
            (Base::Array(from), Base::Array(to), _) => {
                Rare::Array(self.step(writer.to(*from), reader.to(*to)).into()).into()
            }
            (Base::Map(from), Base::Map(to), _) => Rare::Map(self.step(writer.to(*from), reader.to(*to)).into()).into(),
            (Base::Enum { symbols: written, .. }, Base::Enum { symbols, default }, _) => {
                Rare::Enum(self.symbols((writer.identity(), reader.identity()), written, symbols, *default)).into()
            }
            (_, Base::Record(_), _) => {
                let index = *self.record_indexes.entry((writer.identity(), reader.identity())).or_insert_with(|| {
                    self.records.push((writer, reader, self.path.clone()));
                    self.records.len() - 1
                });
                let composite = self.representation.logical(reader).and_then(|_| writer.composite());
                match self.reused.get(&reader.identity()) {
                    _ if let Some(composite) = composite => {
                        let has_column = matches!(self.representation, Representation::Columns { .. });
                        Rare::Composite { composite: composite.into(), index, has_column }.into()
                    }
                    Some(&type_id) => Rare::ColumnRecord { index, type_id }.into(),
                    None => Op::Record(index).into(),
                }
            }
            _ if reader.identity() == self.reader_root.identity() => {
                Rare::RootNull(Label::new("null", 0).into()).into()
            }
            _ => Rare::Null.into(),
        }
    }

    fn symbols(
        &mut self,
        pair: Pair,
        written: &[String],
        known: &[String],
        default: Option<usize>,
    ) -> Arc<[Result<Label>]> {
        if let Some(labels) = self.enums.get(&pair) {
            return labels.clone();
        }
        let indexes: HashMap<_, _> = known.iter().zip(0..).collect();
        let label = |symbol: &String| match indexes.get(symbol).copied().or(default) {
            Some(index) => {
                if known[index] != *symbol && self.representation.lists_losses() {
                    self.fault(format!("the reader's enum has no symbol {}", excerpt(symbol)));
                }
                Ok(Label::new(&known[index], index))
            }
            None => Err(self.fault(format!("the reader's enum has no symbol {} and no default", excerpt(symbol)))),
        };
        let labels: Arc<[_]> = written.iter().map(label).collect();
        self.enums.insert(pair, labels.clone());
        labels
    }

    fn record(&mut self, writer: Node<'a>, reader: Node<'a>, path: Path<'a>) -> Record {
        let (Base::Record(written), Base::Record(wanted)) = (&writer.get().base, &reader.get().base) else {
            unreachable!("only records are queued");
        };
        let (written, wanted) = (&written.fields, &wanted.fields);
        let sources = sources(written, wanted);
        if self.representation.lists_losses()
            && let used = sources.iter().flatten().copied().collect::<HashSet<_>>()
            && let Some((_, lost)) = written.iter().enumerate().find(|(position, _)| !used.contains(position))
        {
            let step = self.refuse("no column can keep this field (unknownFields: drop)".into());
            if self.representation.refuses_unknown() {
                return Record::Plain([Field { step, label: Label::new(lost.key(), 0) }].into());
            }
        }
        let mut actions = Vec::new();
        // The writer's fields before `next` have been read or passed over. Those passed over are numbered in `passed`.
        let (mut next, mut passed) = (0, HashMap::default());
        let mut pass_until = |this: &mut Self, actions: &mut Vec<_>, next: &mut usize, end: usize| {
            for (position, field) in written.iter().enumerate().take(end).skip(*next) {
                let node = writer.to(field.type_id);
                passed.insert(position, passed.len());
                actions.push(Action::Pass(Field {
                    step: this.step(node, node),
                    label: Label::new(field.key(), position),
                }));
            }
            *next = (*next).max(end + 1);
            passed.get(&end).copied()
        };
        for (index, (field, source)) in wanted.iter().zip(sources).enumerate() {
            const KEPT: usize = 16;
            let outer = path.as_deref().unwrap_or_default();
            self.path = Some(outer[outer.len().saturating_sub(KEPT)..].iter().copied().chain([&*field.name]).collect());
            let (node, label) = (reader.to(field.type_id), Label::new(field.key(), index));
            let Some(position) = source else {
                actions.push(match self.defaults.of(reader, field) {
                    Some(Ok(bytes)) => Action::Default(bytes, Field { step: self.step(node, node), label }),
                    Some(Err(error)) => Action::Read(Field { step: self.refuse(error.to_string()), label }),
                    None => {
                        let step = self.refuse("the writer has no such field, and the reader gives no default".into());
                        Action::Read(Field { step, label })
                    }
                });
                continue;
            };
            let field = Field { step: self.step(writer.to(written[position].type_id), node), label };
            let action = match pass_until(self, &mut actions, &mut next, position) {
                Some(nth) => Action::Revisit(nth, field),
                None => Action::Read(field),
            };
            actions.push(action);
        }
        pass_until(self, &mut actions, &mut next, written.len());
        if !actions.iter().all(|action| matches!(action, Action::Read(_))) {
            return Record::Reshaped { actions: actions.into(), field_count: wanted.len() };
        }
        Record::Plain(
            actions
                .into_iter()
                .filter_map(|action| if let Action::Read(field) = action { Some(field) } else { None })
                .collect(),
        )
    }

    fn refuse(&mut self, why: String) -> Step {
        Rare::Refuse(self.fault(why)).into()
    }

    /// Lists a fault with its path. The error returned has none, since decoding adds the path that the data took.
    fn fault(&mut self, why: String) -> Error {
        let error = Error::mismatch(why);
        let path = self.path.as_deref().unwrap_or_default();
        self.faults.push(path.iter().rev().fold(error.clone(), Error::in_field));
        error
    }
}

/// The step for a writer's union, given those of its branches.
fn union(mut branches: Vec<Step>) -> Step {
    fn bare(step: &Step, position: usize) -> Option<&Step> {
        match &step.op {
            Op::Rare(Rare::Branch(branch)) if branch.index == position => match &branch.print {
                Print::Bare(step) => Some(step),
                _ => None,
            },
            _ => None,
        }
    }
    let is_null =
        |position: usize| bare(&branches[position], position).map(|step| matches!(step.op, Op::Rare(Rare::Null)));
    let null_branch = match branches.len() {
        2 => is_null(0).zip(is_null(1)).and_then(|nulls| [nulls.0, nulls.1].iter().position(|&is_null| is_null)),
        _ => None,
    };
    if let Some(null) = null_branch
        && let Op::Rare(Rare::Branch(branch)) = branches.swap_remove(1 - null).op
        && let Print::Bare(step) = branch.print
    {
        return Step { null_branch: Some(null as u8), op: step.op };
    }
    Op::Union(branches.into()).into()
}

/// For each of the reader's fields, the position of the writer's field that fills it: by name, or else by alias.
fn sources(written: &[schema::Field], wanted: &[schema::Field]) -> Vec<Option<usize>> {
    let mut unclaimed: HashMap<_, _> = written.iter().map(|field| &field.name).zip(0..).collect();
    let by_name: Vec<_> = wanted.iter().map(|field| unclaimed.remove(&field.name)).collect();
    let or_by_alias = |(source, field): (Option<usize>, &schema::Field)| {
        source.or_else(|| field.aliases.iter().find_map(|alias| unclaimed.remove(alias)))
    };
    by_name.into_iter().zip(wanted).map(or_by_alias).collect()
}

/// How well a reader's type takes a writer's, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Same,
    /// The same bytes under another namespace, an alias, or a logical type on one side only.
    Relabelled,
    Promoted,
    /// Promoted to a float too narrow for every value.
    Rounded,
    OtherUnit,
}

/// The first of the branches that take the writer's type best. Java too prefers the same type to a promotion.
fn best_branch(writer: Node<'_>, union: Node<'_>, branches: &[TypeId]) -> Option<usize> {
    let ranked = branches.iter().zip(0..).filter_map(|(&id, index)| Some((likeness(&writer, &union.to(id))?, index)));
    ranked.min().map(|(_, index)| index)
}

fn likeness(writer: &Type, reader: &Type) -> Option<Likeness> {
    let of_bases = match (&writer.base, &reader.base) {
        _ if same_base(writer, reader) => names(writer, reader)?,
        (Base::Int, Base::Long | Base::Double) | (Base::Float, Base::Double) => Likeness::Promoted,
        (Base::String, Base::Bytes) | (Base::Bytes, Base::String) => Likeness::Promoted,
        (Base::Int | Base::Long, Base::Float) | (Base::Long, Base::Double) => Likeness::Rounded,
        _ => return None,
    };
    let of_logical_types = match (writer.logical, reader.logical) {
        (from, to) if from == to => Likeness::Same,
        (None, _) | (_, None) => Likeness::Relabelled,
        (Some(Logical::Temporal(from)), Some(Logical::Temporal(to))) if from.kind == to.kind => Likeness::OtherUnit,
        // A reader's schema may say that Debezium's timestamps are in UTC.
        (Some(Logical::Temporal(from)), Some(Logical::Temporal(to)))
            if writer.is_inferred
                && (from.kind, to.kind) == (TemporalKind::LocalTimestamp, TemporalKind::Timestamp) =>
        {
            if from.unit == to.unit { Likeness::Relabelled } else { Likeness::OtherUnit }
        }
        (Some(from), Some(to))
            if (writer.is_inferred || reader.is_inferred) && scale(from).is_some_and(|own| scale(to) == Some(own)) =>
        {
            Likeness::Relabelled
        }
        // The specification wants equal precisions too, but a wider one holds every value, and columns do grow.
        (Some(Logical::Decimal { precision, scale }), Some(Logical::Decimal { precision: wider, scale: same }))
            if scale == same && precision < wider =>
        {
            Likeness::Relabelled
        }
        _ => return None,
    };
    Some(of_bases.max(of_logical_types))
}

fn scale(decimal: Logical) -> Option<i64> {
    match decimal {
        Logical::Decimal { scale, .. } => Some(scale.into()),
        Logical::ConnectDecimal(decimal) => Some(decimal.scale.into()),
        _ => None,
    }
}

/// Whether its values stand for something other than what its base type stores.
fn has_meaning(of: &Type) -> bool {
    of.logical.is_some() && !matches!(of.base, Base::String)
}

fn same_base(writer: &Type, reader: &Type) -> bool {
    match (&writer.base, &reader.base) {
        (Base::Fixed(from), Base::Fixed(to)) => from == to,
        (from, to) => discriminant(from) == discriminant(to),
    }
}

fn names(writer: &Type, reader: &Type) -> Option<Likeness> {
    let (Some(Name { full: written, .. }), Some(Name { full, aliases })) = (&writer.name, &reader.name) else {
        return Some(Likeness::Same);
    };
    if written == full {
        return Some(Likeness::Same);
    }
    let is_alike = written.rsplit('.').next() == full.rsplit('.').next() || aliases.contains(written);
    is_alike.then_some(Likeness::Relabelled)
}

fn number(writer: &Type, reader: &Type) -> Option<Number> {
    let stored = match writer.base {
        Base::Int => Stored::Int,
        Base::Long => Stored::Long,
        Base::Float => Stored::Float,
        Base::Double => Stored::Double,
        _ => return None,
    };
    let wanted = match (&reader.base, reader.logical, writer.logical) {
        (_, Some(Logical::Temporal(temporal_type)), Some(Logical::Temporal(written))) => {
            Wanted::Ticks { temporal_type, stored_unit: written.unit }
        }
        (_, Some(Logical::Temporal(temporal_type)), _) => {
            Wanted::Ticks { temporal_type, stored_unit: temporal_type.unit }
        }
        (Base::Float, ..) => Wanted::Float,
        (Base::Double, ..) => Wanted::Double,
        _ => Wanted::Integer,
    };
    Some(Number { stored, wanted })
}
