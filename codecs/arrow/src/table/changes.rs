//! The columns of a change table, which follow those of the changed row.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{
    ArrayBuilder, Int64Builder, ListBuilder, StringBuilder, TimestampMicrosecondBuilder, UInt64Builder,
};
use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use schemaduct_value::{Arena, Datum, ObjectKind, is_unavailable};

pub(crate) const NAMES: [&str; 5] = ["__op", "__committed_at", "__position", "__position_index", "__unavailable"];

/// What a change event says besides its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    /// Debezium's letter for it.
    pub op: &'static str,
    /// When its transaction was committed, in Unix microseconds.
    pub committed_at: Option<i64>,
    /// Its place in the database's log, and its number among the changes there.
    pub position: Option<(u64, u32)>,
}

pub(super) struct ChangeBuilder {
    ops: StringBuilder,
    times: TimestampMicrosecondBuilder,
    positions: UInt64Builder,
    indexes: Int64Builder,
    unavailable: ListBuilder<StringBuilder>,
}

pub(super) fn fields() -> Vec<FieldRef> {
    let time = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let types = [DataType::Utf8, time, DataType::UInt64, DataType::Int64, DataType::new_list(DataType::Utf8, true)];
    NAMES.into_iter().zip(types).map(|(name, of)| Arc::new(Field::new(name, of, true))).collect()
}

impl ChangeBuilder {
    pub(super) fn new() -> Self {
        Self {
            ops: StringBuilder::with_capacity(0, 0),
            times: TimestampMicrosecondBuilder::with_capacity(0).with_timezone("UTC"),
            positions: UInt64Builder::with_capacity(0),
            indexes: Int64Builder::with_capacity(0),
            unavailable: ListBuilder::with_capacity(StringBuilder::with_capacity(0, 0), 0),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, change: Option<Change>) {
        let position = change.and_then(|change| change.position);
        self.ops.append_option(change.map(|change| change.op));
        self.times.append_option(change.and_then(|change| change.committed_at));
        self.positions.append_option(position.map(|(log, _)| log));
        self.indexes.append_option(position.map(|(_, index)| index.into()));
    }

    /// The next row without the columns that hold a placeholder for a value which the event lacks. It notes their names.
    pub(super) fn available<'a>(&mut self, row: Datum<'a>, arena: &'a Arena) -> Datum<'a> {
        let (kind, members) = match row {
            Datum::Object(kind, members) if members.iter().any(|(_, value)| is_unavailable(value)) => (kind, members),
            _ => {
                self.unavailable.append(false);
                // A truncate has no row.
                return if matches!(row, Datum::Null) { Datum::Object(ObjectKind::Typed, &[]) } else { row };
            }
        };
        let (kept, mut count) = (arena.copy(members), 0);
        for &(name, value) in members {
            if is_unavailable(&value) {
                self.unavailable.values().append_value(String::from_utf8_lossy(name));
            } else {
                kept[count] = (name, value);
                count += 1;
            }
        }
        self.unavailable.append(true);
        Datum::Object(kind, &kept[..count])
    }

    /// The columns. The builder is then empty.
    pub(super) fn finish(&mut self) -> [ArrayRef; 5] {
        self.unavailable.append_nulls(self.ops.len() - self.unavailable.len());
        let Self { ops, times, positions, indexes, unavailable } = self;
        let columns: [&mut dyn ArrayBuilder; 5] = [ops, times, positions, indexes, unavailable];
        columns.map(ArrayBuilder::finish)
    }
}
