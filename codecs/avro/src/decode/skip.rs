//! Passes over values without building them.
//!
//! It checks their framing: lengths, counts, indexes, booleans and the size of integers. It gives no reasons. At a
//! fault, or near a limit, it gives up, and the datum is then read whole.

use schemaduct_value::varint;

use super::input::Input;
use super::plan::{Action, Number, Op, Print, Rare, Record, Step, Stored};

/// How to pass over one value.
#[derive(Clone, Debug)]
pub(super) struct Skip {
    /// For a union of null and one type, the byte that means null, and that `op` is for the other branch.
    null: Option<u8>,
    op: SkipOp,
}

/// Its tags lie far apart, so that the compiler tells them by branches and not by a slower jump table.
#[derive(Clone, Debug)]
#[repr(u8)]
enum SkipOp {
    Sized = 0,
    /// An int, or if it is wide a long.
    Integer {
        wide: bool,
    } = 85,
    Fixed(u32) = 170,
    Rare(RareSkip) = 255,
}

#[derive(Clone, Debug)]
#[repr(u8)]
enum RareSkip {
    Boolean,
    /// An enum of this many symbols.
    Enum(u32),
    /// By its index in the plan.
    Record(usize),
    /// An array or a map.
    Blocks(Item),
    /// A union, or an enum of which the reader's schema lacks some symbols.
    Choice(Box<[Skip]>),
    /// The reader's schema cannot take the value.
    Refuse,
}

/// What each item of an array consists of, or each entry of a map.
#[derive(Clone, Debug)]
enum Item {
    /// The fields of a record, since a call for each item would cost as much as a small record does.
    Record(usize),
    Values(Box<[Skip]>),
}

/// Runs skips on one datum.
pub(super) struct Skipper<'a> {
    pub(super) bytes: &'a [u8],
    /// The [fields](Skip::fields) of each record of the plan.
    pub(super) records: &'a [Box<[Skip]>],
    /// How many more values it may pass. Some take no bytes, so without this a few bytes could take any time.
    pub(super) budget: usize,
}

impl Skip {
    /// The skip for what `step` would read.
    pub(super) fn new(step: &Step) -> Self {
        let op = match &step.op {
            Op::Boolean => RareSkip::Boolean.into(),
            Op::Int => SkipOp::INT,
            Op::Long => SkipOp::LONG,
            Op::Double => SkipOp::Fixed(8),
            Op::String => SkipOp::Sized,
            Op::Record(index) => RareSkip::Record(*index).into(),
            Op::Union(branches) => RareSkip::Choice(branches.iter().map(Self::new).collect()).into(),
            Op::Rare(rare) => SkipOp::of(rare),
        };
        Self { null: step.null_branch.map(|branch| 2 * branch), op }
    }

    /// The skips for the fields of a record, in their order on the wire.
    pub(super) fn fields(record: &Record) -> Box<[Self]> {
        let actions = match record {
            Record::Plain(fields) => return fields.iter().map(|field| Self::new(&field.step)).collect(),
            Record::Reshaped { actions, .. } => actions,
        };
        let (mut skips, mut passed) = (Vec::new(), Vec::new());
        for action in actions {
            match action {
                Action::Read(field) => skips.push(Self::new(&field.step)),
                Action::Pass(field) => {
                    passed.push(skips.len());
                    skips.push(Self::new(&field.step));
                }
                // This step knows what the reader's schema refuses.
                Action::Revisit(nth, field) => skips[passed[*nth]] = Self::new(&field.step),
                Action::Skip(more) => skips.extend_from_slice(more),
                Action::Default(..) => {}
            }
        }
        skips.into()
    }
}

impl From<SkipOp> for Skip {
    fn from(op: SkipOp) -> Self {
        Self { null: None, op }
    }
}

impl From<RareSkip> for SkipOp {
    fn from(rare: RareSkip) -> Self {
        Self::Rare(rare)
    }
}

impl SkipOp {
    const INT: Self = Self::Integer { wide: false };
    const LONG: Self = Self::Integer { wide: true };

    fn of(rare: &Rare) -> Self {
        match rare {
            Rare::Null | Rare::RootNull(_) => Self::Fixed(0),
            Rare::Number(number) | Rare::Timestamp(number) => Self::number(*number),
            Rare::Enum(symbols) if symbols.iter().all(Result::is_ok) => RareSkip::Enum(symbols.len() as u32).into(),
            Rare::Enum(symbols) => {
                let symbol = |is_known| if is_known { Self::Fixed(0) } else { RareSkip::Refuse.into() }.into();
                RareSkip::Choice(symbols.iter().map(Result::is_ok).map(symbol).collect()).into()
            }
            Rare::Bytes(size) | Rare::CodePoints(size) | Rare::Decimal { size, .. } => {
                size.map_or(Self::Sized, Self::Fixed)
            }
            Rare::BigDecimal | Rare::UuidText => Self::Sized,
            Rare::DecimalNumber(decimal) => Self::of(decimal),
            Rare::Uuid => Self::Fixed(16),
            Rare::Duration | Rare::MarkedDuration(_) => Self::Fixed(12),
            Rare::Array(item) => Self::Rare(RareSkip::Blocks(match Skip::new(item) {
                Skip { null: None, op: Self::Rare(RareSkip::Record(index)) } => Item::Record(index),
                item => Item::Values([item].into()),
            })),
            Rare::Map(value) => RareSkip::Blocks(Item::Values([Self::Sized.into(), Skip::new(value)].into())).into(),
            Rare::Branch(branch) => match &branch.print {
                // A branch is no union, so its step has no null of its own.
                Print::Bare(step) | Print::Wrapped(step) | Print::GuardedObject(step) => Skip::new(step).op,
                Print::Number(number) => Self::number(*number),
            },
            Rare::ColumnRecord { index, .. } | Rare::Composite { index, .. } => RareSkip::Record(*index).into(),
            Rare::Refuse(_) => RareSkip::Refuse.into(),
        }
    }

    fn number(number: Number) -> Self {
        match number.stored {
            Stored::Int => Self::INT,
            Stored::Long => Self::LONG,
            Stored::Float => Self::Fixed(4),
            Stored::Double => Self::Fixed(8),
        }
    }
}

impl Skipper<'_> {
    /// The budget for all the skips in a datum. Ordinary data, whose values take a byte or more, stays well below it.
    #[inline(always)]
    pub(super) fn budget_for(datum: &[u8]) -> usize {
        datum.len().saturating_add(1024).saturating_mul(4)
    }

    /// Passes over `skips` from `at`, and gives the offset after them. They may open `levels` of containers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn run(&mut self, skips: &[Skip], at: usize, levels: usize) -> Option<usize> {
        self.charge(skips, 1)?;
        self.pass(skips, at, levels).filter(|&end| end <= self.bytes.len())
    }

    /// [`Self::run`] as a call, for what is nested.
    #[inline(never)]
    fn values(&mut self, skips: &[Skip], at: usize, levels: usize) -> Option<usize> {
        self.run(skips, at, levels)
    }

    /// Takes from the budget what `count` passes over `skips` cost.
    #[inline(always)]
    fn charge(&mut self, skips: &[Skip], count: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(count.checked_mul(skips.len() + 1)?)?;
        Some(())
    }

    /// An offset may run past the end of the data. The next value, or else [`Self::run`], finds that out.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn pass(&mut self, skips: &[Skip], mut at: usize, levels: usize) -> Option<usize> {
        let bytes = self.bytes;
        for Skip { null, op } in skips {
            if let Some(null) = *null {
                let branch = *bytes.get(at)?;
                at += 1;
                if branch == null {
                    continue;
                } else if branch != null ^ 2 {
                    return None;
                }
            }
            at = match op {
                SkipOp::Sized => size(bytes, at).map(|(len, start)| start + len)?,
                // Up to that many bytes, the value is sure to be in range.
                SkipOp::Integer { wide } => match varint::short_end(bytes, at, if *wide { 8 } else { 4 }) {
                    Some(end) => end,
                    None => read(bytes, at, |input| input.integer(*wide))?.1,
                },
                SkipOp::Fixed(len) => at.checked_add(*len as usize)?,
                SkipOp::Rare(rare) => self.rare(rare, at, levels)?,
            };
        }
        Some(at)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn rare(&mut self, rare: &RareSkip, at: usize, levels: usize) -> Option<usize> {
        match rare {
            RareSkip::Boolean => (*self.bytes.get(at)? < 2).then_some(at + 1),
            RareSkip::Enum(symbols) => {
                size(self.bytes, at).filter(|&(index, _)| index < *symbols as usize).map(|(_, end)| end)
            }
            RareSkip::Record(index) => self.values(&self.records[*index], at, levels.checked_sub(1)?),
            RareSkip::Blocks(item) => self.blocks(item, at, levels.checked_sub(1)?),
            RareSkip::Choice(branches) => {
                let (index, start) = size(self.bytes, at)?;
                self.values(std::slice::from_ref(branches.get(index)?), start, levels)
            }
            RareSkip::Refuse => None,
        }
    }

    /// The size that a block may state is not relied on, since the reader does not check it either.
    #[inline(never)]
    fn blocks(&mut self, item: &Item, mut at: usize, levels: usize) -> Option<usize> {
        let (skips, levels) = match item {
            Item::Record(index) => (&self.records[*index], levels.checked_sub(1)?),
            Item::Values(skips) => (skips, levels),
        };
        loop {
            let (count, start) = size(self.bytes, at).or_else(|| {
                let (count, start) = read(self.bytes, at, Input::block)?;
                Some((count.try_into().ok()?, start))
            })?;
            if count == 0 {
                return Some(start);
            }
            self.charge(skips, count)?;
            at = start;
            for _ in 0..count {
                at = self.pass(skips, at, levels)?;
            }
        }
    }
}

/// A length, a count or an index that is not negative, and the offset after it. Their sum cannot overflow.
#[inline(always)]
fn size(bytes: &[u8], at: usize) -> Option<(usize, usize)> {
    let byte = *bytes.get(at)?;
    if byte & 0x81 == 0 {
        return Some((usize::from(byte / 2), at + 1));
    }
    let (value, end) = read(bytes, at, Input::int)?;
    Some((value.try_into().ok()?, end))
}

/// An uncommon value, as the reader would take it, and the offset after it.
#[inline(never)]
fn read<'a, T, E>(bytes: &'a [u8], at: usize, take: impl FnOnce(&mut Input<'a>) -> Result<T, E>) -> Option<(T, usize)> {
    let mut input = (at < bytes.len()).then_some(Input { bytes, at })?;
    Some((take(&mut input).ok()?, input.at))
}
