//! Debezium's dates and times that lie beyond the calendar or the day, in forms that other tools can read.
//!
//! An infinity becomes the largest count of its column, which DuckDB reads as one. Of a time outside the day, such as
//! MySQL's `-01:00:00`, a table has the time on the clock, and the whole days in a [further column](crate::Columns::nanos).

use arrow_array::Int32Array;
use arrow_schema::Field;
use schemaduct_value::types::{Meaning, Shape};
use schemaduct_value::{Infinity, Temporal, TemporalKind, TemporalType, Type, Unit};

use crate::Options;
use crate::columns::{Column, is_marked, marked};

/// Marks a column whose values have those forms.
pub(crate) const EXTENDED: &str = "schemaduct.extended";
pub(crate) const NANOS_PER_DAY: i64 = 86_400_000_000_000;

/// The type of such a column.
#[derive(Clone, Copy)]
pub(crate) struct Extended(TemporalType);

impl Extended {
    pub(crate) fn of(column: &Column) -> Option<Self> {
        let &Shape::Temporal(of) = column.value.shape() else { return None };
        is_marked(&column.field, EXTENDED).then_some(Self(of))
    }

    pub(crate) fn mark(field: Field, value: &Type, options: &Options) -> Field {
        let is_time = matches!(value.shape(), Shape::Temporal(TemporalType { kind: TemporalKind::Time, .. }));
        let is_extended = value.meaning() == Some(&Meaning::Extended) && (options.split_days || !is_time);
        if is_extended { marked(field, EXTENDED, "true") } else { field }
    }

    pub(crate) fn has_days(self) -> bool {
        self.0.kind == TemporalKind::Time
    }

    /// Turns the stored counts into those of the column. Returns the days that it has taken out of times, if any.
    pub(crate) fn fold(self, cells: &mut [u64]) -> Option<Int32Array> {
        if !self.has_days() {
            for cell in cells {
                if let Some(sign) = Temporal::from_ticks(self.0, *cell as i64).infinity() {
                    *cell = infinity(sign, self.0.unit) as u64;
                }
            }
            return None;
        }
        let day = match self.0.unit {
            Unit::Millis => NANOS_PER_DAY / 1_000_000,
            Unit::Micros => NANOS_PER_DAY / 1_000,
            Unit::Nanos | Unit::Days => NANOS_PER_DAY,
        };
        // As an unsigned number, a negative time is large too.
        cells.iter().any(|&cell| cell >= day as u64).then(|| {
            Int32Array::from_iter_values(cells.iter_mut().map(|cell| {
                let ticks = *cell as i64;
                *cell = ticks.rem_euclid(day) as u64;
                ticks.div_euclid(day) as i32
            }))
        })
    }
}

/// The count that Debezium stores for one of a column of dates or timestamps.
pub(crate) fn unfold(count: i64, unit: Unit) -> i64 {
    let sign = if count < 0 { Infinity::Negative } else { Infinity::Positive };
    if count == infinity(sign, unit) { sign.ticks(unit) } else { count }
}

/// The count that stands for an infinity in a column.
pub(crate) fn infinity(sign: Infinity, unit: Unit) -> i64 {
    let largest = if unit == Unit::Days { i32::MAX.into() } else { i64::MAX };
    if sign == Infinity::Negative { -largest } else { largest }
}
