//! Values that Avro can encode, but for which other tools would refuse a whole file.

use arrow_array::cast::AsArray;
use arrow_array::types::{Time32MillisecondType, Time64MicrosecondType, Time64NanosecondType};
use arrow_array::{Array, ArrayRef, MapArray, RecordBatch};
use arrow_schema::{DataType, Fields, TimeUnit};
use foldhash::HashSet;
use schemaduct_value::{Error, excerpt};

use crate::RowError;

const MILLIS_PER_DAY: i64 = 86_400_000;
/// Up to this many keys, comparing each pair is quicker than hashing.
const FEW_KEYS: usize = 8;

/// Rows, each with its fault. A row may come several times.
type Faults = Vec<(usize, Error)>;

/// The rows that have a time of day outside the day, or a key twice in one map.
pub(super) fn unreadable_rows(batch: &RecordBatch) -> Vec<RowError> {
    let faults = in_columns(batch.schema_ref().fields(), batch.columns());
    faults.into_iter().map(|(row, cause)| RowError { row, cause }).collect()
}

fn in_columns(fields: &Fields, columns: &[ArrayRef]) -> Faults {
    let faults = fields.iter().zip(columns).flat_map(|(field, column)| {
        in_column(column).into_iter().map(|(row, error)| (row, error.in_field(field.name())))
    });
    faults.collect()
}

fn in_column(column: &dyn Array) -> Faults {
    match column.data_type() {
        DataType::Struct(fields) => in_columns(fields, column.as_struct().columns()),
        DataType::List(_) => in_items(column.as_list::<i32>().offsets(), column.as_list::<i32>().values()),
        DataType::Map(..) => {
            let map = column.as_map();
            [repeated_keys(map), in_items(map.offsets(), map.values())].concat()
        }
        DataType::Time32(TimeUnit::Millisecond) => {
            let times = column.as_primitive::<Time32MillisecondType>().values();
            outside_day(times.iter().map(|&time| time.into()), MILLIS_PER_DAY)
        }
        DataType::Time64(TimeUnit::Microsecond) => {
            let times = column.as_primitive::<Time64MicrosecondType>().values();
            outside_day(times.iter().copied(), MILLIS_PER_DAY * 1_000)
        }
        DataType::Time64(TimeUnit::Nanosecond) => {
            let times = column.as_primitive::<Time64NanosecondType>().values();
            outside_day(times.iter().copied(), MILLIS_PER_DAY * 1_000_000)
        }
        _ => Vec::new(),
    }
}

fn in_items(offsets: &[i32], items: &dyn Array) -> Faults {
    let row_of = |item: usize| offsets.partition_point(|&start| start as usize <= item) - 1;
    in_column(items).into_iter().map(|(item, error)| (row_of(item), error)).collect()
}

/// Only Protobuf has keys that are not strings, and there the last of a key has replaced the others.
fn repeated_keys(map: &MapArray) -> Faults {
    let Some(keys) = map.keys().as_string_opt::<i32>() else { return Vec::new() };
    let mut seen = HashSet::default();
    let faults = map.offsets().windows(2).enumerate().filter_map(|(row, ends)| {
        let mut keys = (ends[0]..ends[1]).map(|entry| keys.value(entry as usize));
        let key = if keys.len() <= FEW_KEYS {
            keys.clone().enumerate().find(|&(count, key)| keys.clone().take(count).any(|earlier| earlier == key))?.1
        } else {
            seen.clear();
            keys.find(|&key| !seen.insert(key))?
        };
        Some((row, Error::mismatch(format_args!("the key {} is given twice", excerpt(key)))))
    });
    faults.collect()
}

fn outside_day(times: impl Iterator<Item = i64>, day: i64) -> Faults {
    let outside = times.enumerate().filter(|(_, time)| !(0..day).contains(time));
    outside.map(|(row, time)| (row, Error::mismatch(format_args!("{time} is not a time within a day")))).collect()
}
