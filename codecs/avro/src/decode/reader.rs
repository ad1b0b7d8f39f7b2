//! The one Avro reader: it follows a plan over the bytes and pushes events into any sink.

use schemaduct_value::{
    Decimal, Discard, Error, JsonSink, JsonSource, Label, Limits, ObjectKind, Result, Scalar, Sink, Span, Temporal,
    TemporalKind, TemporalType, accept,
};

use super::input::Input;
use super::plan::{Action, Branch, Field, Number, Op, Plan, Print, Rare, Record, Step, Stored, Wanted};
use super::skip::{Skip, Skipper};
use crate::TypeId;
use crate::dialect::DAY_OF_TIMES;
use crate::schema::Composite;
use crate::union::UnionForm;

/// Buffers that outlive a datum.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    /// Where the fields that were passed over start, for each open record.
    passed: Vec<usize>,
    json: Vec<u8>,
    text: String,
    /// The text of a record that stands for a single value.
    single: Vec<u8>,
    /// A record that a column holds as JSON text.
    record: Vec<u8>,
    /// In a plan for columns, the open records that might lie within themselves.
    open: Vec<TypeId>,
    pub(super) prefixed: Vec<u8>,
}

pub(super) struct Reader<'a> {
    input: Input<'a>,
    plan: &'a Plan,
    limits: &'a Limits,
    scratch: &'a mut Scratch,
    discard: Discard,
    /// How many more values may be skipped.
    skip_budget: usize,
    /// Set while a value is read only to look at it or to pass over it, when its own unions need no second look.
    probing: bool,
}

/// A number as the reader's schema wants it.
#[derive(Clone, Copy)]
enum Numeric {
    Integer(i64),
    Float(f32),
    Double(f64),
    Ticks(TemporalType, i64),
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub(super) fn new(plan: &'a Plan, limits: &'a Limits, scratch: &'a mut Scratch, data: &'a [u8]) -> Self {
        scratch.passed.clear();
        scratch.open.clear();
        let (discard, skip_budget) = (Discard::default(), Skipper::budget_for(data));
        Self { input: Input::new(data), plan, limits, scratch, discard, skip_budget, probing: false }
    }

    /// Reads the datum and returns its length.
    #[inline(always)]
    pub(super) fn root(mut self, root: &'a Step, sink: &mut impl Sink) -> Result<usize> {
        self.nested(root, sink, 0)?;
        Ok(self.input.at)
    }

    /// [`Self::any`], without the call in between for a record.
    #[inline(always)]
    fn nested(&mut self, step: &'a Step, sink: &mut impl Sink, depth: usize) -> Result<()> {
        match *step {
            Step { null_branch: None, op: Op::Record(index) } => self.record(index, sink, depth + 1),
            _ => self.any(step, sink, depth),
        }
    }

    /// [`Self::step`] as a call, for where a copy of it would not pay.
    #[inline(never)]
    fn any(&mut self, step: &'a Step, sink: &mut impl Sink, depth: usize) -> Result<()> {
        self.step(step, sink, depth)
    }

    /// Reads a value that lies within `depth` containers.
    #[inline(always)]
    fn step(&mut self, step: &'a Step, sink: &mut impl Sink, depth: usize) -> Result<()> {
        if let Some(null_branch) = step.null_branch {
            let branch = match self.input.bytes.get(self.input.at) {
                Some(&byte @ (0 | 2)) => {
                    self.input.at += 1;
                    byte / 2
                }
                _ => self.unusual_branch()?,
            };
            if branch == null_branch {
                return sink.scalar(Scalar::Null);
            }
        }
        match &step.op {
            Op::Boolean => sink.scalar(Scalar::Bool(self.input.boolean()?))?,
            Op::Int => sink.scalar(Scalar::Int(self.input.int()?.into()))?,
            Op::Long => sink.scalar(Scalar::Int(self.input.long()?))?,
            Op::Double => sink.scalar(Scalar::Double(f64::from_le_bytes(self.input.array()?)))?,
            Op::String => {
                let text = self.input.sized()?;
                sink.scalar(Scalar::String(text)).map_err(|error| error.at(self.input.at - text.len()))?;
            }
            Op::Record(index) => self.record(*index, sink, depth + 1)?,
            Op::Union(branches) => self.union(branches, sink, depth)?,
            Op::Rare(rare) => self.rare(rare, sink, depth)?,
        }
        Ok(())
    }

    #[cold]
    fn unusual_branch(&mut self) -> Result<u8> {
        self.input.choice(&[0, 1], "union").copied()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn record(&mut self, index: usize, sink: &mut impl Sink, depth: usize) -> Result<()> {
        match &self.plan.records[index] {
            Record::Plain(fields) => self.plain(fields, sink, depth),
            Record::Reshaped { actions, field_count } => self.reshaped(actions, *field_count, sink, depth),
        }
    }

    #[inline(never)]
    fn plain(&mut self, fields: &'a [Field], sink: &mut impl Sink, depth: usize) -> Result<()> {
        self.check_nesting(depth)?;
        sink.begin_object(ObjectKind::Typed, fields.len());
        for field in fields {
            self.field(field, sink, depth)?;
        }
        sink.end_object();
        self.check_size(sink.size())
    }

    /// Columns have a fixed depth, so a record within another of its type is put out as JSON text.
    #[inline(never)]
    fn column_record(&mut self, record: usize, type_id: TypeId, sink: &mut impl Sink, depth: usize) -> Result<()> {
        let Some(plan) = self.plan.json.as_deref().filter(|_| self.scratch.open.contains(&type_id)) else {
            self.scratch.open.push(type_id);
            return self.record(record, sink, depth).inspect(|()| _ = self.scratch.open.pop());
        };
        let mut json = std::mem::take(&mut self.scratch.record);
        json.clear();
        let own = std::mem::replace(&mut self.plan, plan);
        self.record(record, &mut JsonSink::new(&mut json), depth)?;
        sink.scalar(Scalar::String((&json).into()))?;
        (self.plan, self.scratch.record) = (own, json);
        Ok(())
    }

    #[inline(never)]
    fn reshaped(
        &mut self,
        actions: &'a [Action],
        field_count: usize,
        sink: &mut impl Sink,
        depth: usize,
    ) -> Result<()> {
        self.check_nesting(depth)?;
        sink.begin_object(ObjectKind::Typed, field_count);
        let first_passed = self.scratch.passed.len();
        for action in actions {
            match action {
                Action::Read(field) => self.field(field, sink, depth)?,
                Action::Skip(skips) => self.skip(skips, depth)?,
                Action::Pass(Field { step, label }) => {
                    self.scratch.passed.push(self.input.at);
                    self.pass(step, depth).map_err(|error| error.in_field(label.text()))?;
                }
                Action::Revisit(nth, field) => {
                    let passed = Input { at: self.scratch.passed[first_passed + nth], ..self.input };
                    self.detour(passed, field, sink, depth)?;
                }
                Action::Default(bytes, field) => self.detour(Input::new(bytes), field, sink, depth)?,
            }
        }
        self.scratch.passed.truncate(first_passed);
        sink.end_object();
        self.check_size(sink.size())
    }

    #[inline(always)]
    fn field(&mut self, Field { step, label }: &'a Field, sink: &mut impl Sink, depth: usize) -> Result<()> {
        sink.field(label);
        self.step(step, sink, depth).map_err(|error| error.in_field(label.text()))
    }

    /// Reads a field from `input`, and then goes on where it was.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn detour(&mut self, input: Input<'a>, field: &'a Field, sink: &mut impl Sink, depth: usize) -> Result<()> {
        let resume = std::mem::replace(&mut self.input, input);
        self.field(field, sink, depth)?;
        self.input = resume;
        Ok(())
    }

    #[inline(always)]
    fn skip(&mut self, skips: &[Skip], depth: usize) -> Result<()> {
        let Input { bytes, at } = self.input;
        let mut skipper = Skipper { bytes, records: &self.plan.skips, budget: self.skip_budget };
        let end = skipper.run(skips, at, self.limits.nesting - depth);
        self.input.at = end.ok_or_else(|| Error::malformed("the fields cannot be skipped"))?;
        self.skip_budget = skipper.budget;
        Ok(())
    }

    fn pass(&mut self, step: &'a Step, depth: usize) -> Result<()> {
        let mut discard = std::mem::take(&mut self.discard);
        self.probe(step, &mut discard, depth)?;
        self.discard = discard;
        Ok(())
    }

    fn probe(&mut self, step: &'a Step, sink: &mut impl Sink, depth: usize) -> Result<()> {
        let was_probing = std::mem::replace(&mut self.probing, true);
        self.any(step, sink, depth)?;
        self.probing = was_probing;
        Ok(())
    }

    #[inline(never)]
    fn rare(&mut self, rare: &'a Rare, sink: &mut impl Sink, depth: usize) -> Result<()> {
        let start = self.input.at;
        match rare {
            Rare::Null => sink.scalar(Scalar::Null),
            Rare::Number(number) => match self.number(*number)? {
                Numeric::Integer(value) => sink.scalar(Scalar::Int(value)),
                Numeric::Float(value) => sink.scalar(Scalar::Float(value)),
                Numeric::Double(value) => sink.scalar(Scalar::Double(value)),
                Numeric::Ticks(_, ticks) if self.plan.keeps_ticks => sink.scalar(Scalar::Int(ticks)),
                Numeric::Ticks(of, ticks) => sink.scalar(Scalar::Temporal(Temporal::from_ticks(of, ticks))),
            },
            Rare::Enum(symbols) => {
                sink.symbol(self.input.choice(symbols, "enum")?.as_ref().map_err(|error| error.clone().at(start))?)
            }
            Rare::Bytes(size) => sink.scalar(Scalar::Bytes(self.bytes(*size)?)),
            Rare::CodePoints(size) => self.code_points(*size, sink),
            Rare::DecimalNumber(decimal) => self.decimal_number(decimal, sink, depth),
            Rare::Timestamp(number) => self.timestamp(*number, sink),
            Rare::Decimal { size, scale } => Decimal::new(self.bytes(*size)?.bytes(), *scale)
                .and_then(|value| sink.scalar(Scalar::Decimal(value)))
                .map_err(|error| error.at(start)),
            Rare::BigDecimal => self.big_decimal(sink).map_err(|error| error.at(start)),
            Rare::Composite { composite, index, has_column } => match self.composite(composite, sink)? {
                true => Ok(()),
                false if *has_column => {
                    Err(Error::mismatch(format_args!("its fields are not {}", composite.layout.describe())).at(start))
                }
                false => self.record(*index, sink, depth + 1),
            },
            Rare::Uuid => sink.scalar(Scalar::Uuid(self.input.array()?)),
            Rare::UuidText => {
                let text = self.input.sized()?;
                let uuid = accept::uuid_of(text.bytes());
                sink.scalar(uuid.map_or(Scalar::String(text), Scalar::Uuid)).map_err(|error| error.at(start))
            }
            Rare::Duration => self.duration(sink),
            Rare::MarkedDuration(mark) => {
                sink.begin_object(ObjectKind::Branch, 1);
                sink.field(mark);
                self.duration(sink).map(|()| sink.end_object())
            }
            Rare::Array(item) => self.array(item, sink, depth + 1),
            Rare::Map(value) => self.map(value, sink, depth + 1),
            Rare::Branch(branch) => self.branch(branch, sink, depth),
            Rare::ColumnRecord { index, type_id } => self.column_record(*index, *type_id, sink, depth + 1),
            Rare::RootNull(label) => wrapped(label, sink, |sink| sink.scalar(Scalar::Null)),
            Rare::Refuse(error) => Err(error.clone().at(start)),
        }
    }

    /// The text is given as a symbol, so that no encoder takes it for base64, for a number or for its own UTF-8.
    #[inline(never)]
    fn code_points(&mut self, size: Option<u32>, sink: &mut impl Sink) -> Result<()> {
        let bytes = self.bytes(size)?.bytes();
        self.scratch.text.clear();
        self.scratch.text.extend(bytes.iter().copied().map(char::from));
        sink.scalar(Scalar::Symbol((&self.scratch.text).into()))
    }

    #[inline(never)]
    fn decimal_number(&mut self, decimal: &'a Rare, sink: &mut impl Sink, depth: usize) -> Result<()> {
        let mut quoted = std::mem::take(&mut self.scratch.json);
        quoted.clear();
        self.rare(decimal, &mut JsonSink::new(&mut quoted), depth)?;
        sink.scalar(Scalar::Number(&quoted[1..quoted.len() - 1]))?;
        self.scratch.json = quoted;
        Ok(())
    }

    #[inline(never)]
    fn timestamp(&mut self, number: Number, sink: &mut impl Sink) -> Result<()> {
        let Numeric::Ticks(of, ticks) = self.number(number)? else { unreachable!("the plan asks for ticks") };
        let value = Temporal::from_ticks(of, ticks);
        let origin = if of.kind == TemporalKind::Time { DAY_OF_TIMES } else { 0 };
        let timestamp = Temporal::new(TemporalKind::Timestamp, value.seconds().saturating_add(origin), value.nanos());
        sink.scalar(Scalar::Temporal(timestamp.filter(|_| value.has_text()).unwrap_or(value)))
    }

    /// Bytes of this fixed size, or else after a length.
    #[inline(always)]
    fn bytes(&mut self, size: Option<u32>) -> Result<Span<'a>> {
        match size {
            Some(size) => self.input.take(size.into()),
            None => self.input.sized(),
        }
    }

    #[inline(never)]
    fn array(&mut self, item: &'a Step, sink: &mut impl Sink, depth: usize) -> Result<()> {
        self.check_nesting(depth)?;
        let (mut count, mut index) = (self.input.block()?, 0);
        sink.begin_list(self.expected(count));
        while count > 0 {
            if count > self.input.remaining() as u64 {
                self.check_empty_items(count, item, sink, depth).map_err(|error| error.in_item(index))?;
            }
            for _ in 0..count {
                sink.item();
                self.step(item, sink, depth).map_err(|error| error.in_item(index))?;
                self.check_size(sink.size())?;
                index += 1;
            }
            count = self.input.block()?;
        }
        sink.end_list();
        Ok(())
    }

    /// More items than bytes are possible only if each takes none. Then all are alike, and one tells the size of all.
    #[cold]
    fn check_empty_items(&mut self, count: u64, item: &'a Step, sink: &mut impl Sink, depth: usize) -> Result<()> {
        self.check_count(count)?;
        let (mark, size, start) = (sink.mark(), sink.size(), self.input.at);
        sink.item();
        self.any(item, sink, depth)?;
        if self.input.at > start {
            let left = self.input.bytes.len() - start;
            return Err(Error::malformed(format_args!(
                "the data ends too soon: {left} bytes cannot hold {count} items"
            ))
            .at(start));
        }
        let total = (sink.size() - size).saturating_mul(count.try_into().unwrap_or(usize::MAX));
        sink.roll_back(mark);
        self.check_size(total.saturating_add(size))
    }

    #[inline(never)]
    fn map(&mut self, value: &'a Step, sink: &mut impl Sink, depth: usize) -> Result<()> {
        self.check_nesting(depth)?;
        let mut count = self.input.block()?;
        sink.begin_object(ObjectKind::Typed, self.expected(count));
        while count > 0 {
            self.check_count(count)?;
            for _ in 0..count {
                let key = self.input.sized()?;
                sink.key(key).map_err(|error| error.in_field(key.bytes()).at(self.input.at - key.len()))?;
                self.step(value, sink, depth).map_err(|error| error.in_field(key.bytes()))?;
                self.check_size(sink.size())?;
            }
            count = self.input.block()?;
        }
        sink.end_object();
        Ok(())
    }

    /// Room for a block's items. The count is not to be trusted yet, and each level of nesting may claim as many.
    #[inline(always)]
    fn expected(&self, count: u64) -> usize {
        count.min(4096) as usize
    }

    #[inline(never)]
    fn union(&mut self, branches: &'a [Step], sink: &mut impl Sink, depth: usize) -> Result<()> {
        match self.input.choice(branches, "union")? {
            Step { op: Op::Rare(Rare::Branch(branch)), .. } => match &branch.print {
                Print::Bare(step) => self.step(step, sink, depth),
                Print::Number(number) => self.contested_number(&branch.form, branch.index, *number, sink),
                _ => self.branch(branch, sink, depth),
            },
            step => self.any(step, sink, depth),
        }
    }

    #[inline(never)]
    fn branch(&mut self, Branch { form, index, print }: &'a Branch, sink: &mut impl Sink, depth: usize) -> Result<()> {
        let label = &form.branches[*index].label;
        match print {
            Print::Bare(step) => self.any(step, sink, depth),
            Print::Wrapped(step) => wrapped(label, sink, |sink| self.nested(step, sink, depth))
                .map_err(|error| error.in_field(label.text())),
            Print::Number(number) => self.contested_number(form, *index, *number, sink),
            Print::GuardedObject(step) => {
                let start = self.input;
                let mut first_key = start;
                let is_suspect = !matches!(step.op, Op::Rare(Rare::Map(_)))
                    || (first_key.block()? == 1 && form.named(first_key.sized()?.bytes()).is_some());
                if is_suspect && !self.probing {
                    let mut json = Vec::new();
                    self.probe(step, &mut JsonSink::new(&mut json), depth)?;
                    if form.is_printed_wrapper(&mut JsonSource::new(&json))? {
                        let why = "this object would be taken for another branch of its union: set `unions: wrapped`";
                        return Err(Error::mismatch(why).at(start.at));
                    }
                    self.input = start;
                }
                self.any(step, sink, depth)
            }
        }
    }

    #[inline(always)]
    fn contested_number(&mut self, form: &UnionForm, index: usize, number: Number, sink: &mut impl Sink) -> Result<()> {
        let label = &form.branches[index].label;
        match self.number(number)? {
            Numeric::Integer(value) => {
                contested(form.for_integer(value) == Some(index), label, sink, Scalar::Int(value))
            }
            Numeric::Double(value) => {
                contested(form.for_floating(value) == Some(index), label, sink, Scalar::Double(value))
            }
            Numeric::Float(value) => {
                let is_bare = form.for_floating(self.printed_reading(value)?) == Some(index);
                contested(is_bare, label, sink, Scalar::Float(value))
            }
            Numeric::Ticks(temporal_type, ticks) => {
                let time = Temporal::from_ticks(temporal_type, ticks);
                contested(
                    time.has_text() || form.for_integer(ticks) == Some(index),
                    label,
                    sink,
                    Scalar::Temporal(time),
                )
            }
        }
    }

    /// What the printed digits of a float read as, in 64 bits.
    fn printed_reading(&mut self, value: f32) -> Result<f64> {
        self.scratch.json.clear();
        JsonSink::new(&mut self.scratch.json).float(value);
        accept::double(&mut JsonSource::new(&self.scratch.json))
    }

    #[inline(always)]
    fn number(&mut self, Number { stored, wanted }: Number) -> Result<Numeric> {
        let start = self.input.at;
        let value = match stored {
            Stored::Int | Stored::Long => self.input.integer(stored == Stored::Long)?,
            Stored::Double => return Ok(Numeric::Double(f64::from_le_bytes(self.input.array()?))),
            Stored::Float => {
                let value = f32::from_le_bytes(self.input.array()?);
                return Ok(if wanted == Wanted::Float { Numeric::Float(value) } else { Numeric::Double(value.into()) });
            }
        };
        Ok(match wanted {
            Wanted::Integer => Numeric::Integer(value),
            Wanted::Float => Numeric::Float(value as f32),
            Wanted::Double => Numeric::Double(value as f64),
            Wanted::Ticks { temporal_type, stored_unit } if stored_unit == temporal_type.unit => {
                Numeric::Ticks(temporal_type, value)
            }
            Wanted::Ticks { temporal_type, stored_unit } => {
                std::hint::cold_path();
                let stored = Temporal::from_ticks(TemporalType { unit: stored_unit, ..temporal_type }, value);
                Numeric::Ticks(temporal_type, stored.to_ticks(temporal_type.unit).map_err(|error| error.at(start))?)
            }
        })
    }

    /// Bytes that hold the unscaled value as bytes, and then the scale as an int.
    fn big_decimal(&mut self, sink: &mut impl Sink) -> Result<()> {
        let mut parts = Input::new(self.input.sized()?.bytes());
        match (parts.sized(), parts.int(), parts.remaining()) {
            (Ok(unscaled), Ok(scale), 0) => sink.scalar(Scalar::Decimal(Decimal::new(unscaled.bytes(), scale)?)),
            _ => Err(Error::malformed("the bytes are not a big-decimal")),
        }
    }

    /// Takes a record if it stands for a single value.
    #[inline(never)]
    fn composite(&mut self, composite: &Composite, sink: &mut impl Sink) -> Result<bool> {
        let mut input = self.input;
        let parts = super::composite::parts(composite, &mut input).ok();
        let Some(value) = parts.and_then(|parts| composite.layout.join(&parts, &mut self.scratch.single)) else {
            return Ok(false);
        };
        self.input = input;
        match value {
            Scalar::Decimal(decimal) => sink.scalar(Scalar::Decimal(decimal))?,
            Scalar::String(text) => sink.scalar(Scalar::String(text))?,
            _ => unreachable!("a single value is a decimal or text"),
        }
        Ok(true)
    }

    fn duration(&mut self, sink: &mut impl Sink) -> Result<()> {
        sink.begin_object(ObjectKind::Typed, self.plan.duration_parts.len());
        for part in &self.plan.duration_parts {
            sink.field(part);
            sink.scalar(Scalar::Int(u32::from_le_bytes(self.input.array()?).into()))?;
        }
        sink.end_object();
        Ok(())
    }

    #[inline(always)]
    fn check_nesting(&self, depth: usize) -> Result<()> {
        self.limits.check_nesting(depth).map_err(|error| error.at(self.input.at))
    }

    /// Each item of a block decodes to a byte at least.
    #[inline(always)]
    fn check_count(&self, count: u64) -> Result<()> {
        self.check_size(count.try_into().unwrap_or(usize::MAX))
    }

    #[inline(always)]
    fn check_size(&self, size: usize) -> Result<()> {
        self.limits.check_decoded(size).map_err(|error| error.at(self.input.at))
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn contested(is_bare: bool, branch: &Label, sink: &mut impl Sink, value: Scalar<'_>) -> Result<()> {
    if !is_bare {
        sink.begin_object(ObjectKind::Branch, 1);
        sink.field(branch);
    }
    sink.scalar(value)?;
    if !is_bare {
        sink.end_object();
    }
    Ok(())
}

#[inline(always)]
fn wrapped<S: Sink, T>(label: &Label, sink: &mut S, push: impl FnOnce(&mut S) -> T) -> T {
    sink.begin_object(ObjectKind::Branch, 1);
    sink.field(label);
    let result = push(sink);
    sink.end_object();
    result
}
