//! Gives times back the [digits, days and texts](crate::Columns::nanos) that their columns had no room for.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_schema::DataType;
use foldhash::HashMap;
use schemaduct_value::{Error, Result, TemporalKind};

use super::view::{Shape, View};
use crate::columns::{DAYS, NANOS, TEXTS, is_remainder, nanos_name, remainder_name};
use crate::extended::NANOS_PER_DAY;
use crate::text_time::TimeColumn;

/// Adds the nanoseconds that `batch` has to the timestamps within `root`.
pub(super) fn restore(root: &mut View, batch: &RecordBatch) -> Result<()> {
    let names = batch.schema_ref().fields().iter().map(|field| field.name().as_str());
    let is_used = |(name, array): &(&str, &ArrayRef)| is_remainder(name) && array.logical_null_count() < array.len();
    let columns: HashMap<_, _> = names.zip(batch.columns()).filter(is_used).collect();
    if columns.is_empty() { Ok(()) } else { visit(root, NANOS, &Vec::from_iter(0..=batch.num_rows()), &columns) }
}

/// `starts` has where the cells of each row begin in `view`, and then where the last end.
fn visit(view: &mut View, name: &str, starts: &[usize], columns: &HashMap<&str, &ArrayRef>) -> Result<()> {
    if let Some(column) = columns.get(name).filter(|_| view.shape == Shape::Ticks) {
        let mismatch = || Error::mismatch("it does not have 0 to 999 nanoseconds for each timestamp").in_field(name);
        view.nanos = digits(column, starts).ok_or_else(mismatch)?;
    }
    if (view.shape, view.time) == (Shape::Ticks, TemporalKind::Time)
        && let Some((name, column)) = columns.get_key_value(&*remainder_name(DAYS, name))
    {
        let mismatch = || Error::mismatch("it does not have a count of days for each time").in_field(*name);
        view.values = with_days(view, column, starts).ok_or_else(mismatch)?;
    }
    if let Some(kind) = TimeColumn::of_field(&view.field)
        && let Some((name, column)) = columns.get_key_value(&*remainder_name(TEXTS, name))
    {
        let mismatch = || Error::mismatch("it does not have a text or null for each time").in_field(*name);
        let (given, usual) = (texts(column, starts).ok_or_else(mismatch)?, view.bytes.clone());
        let ticks = |text| kind.parse(text).ok().map(|ticks| ticks.count);
        let chosen = given.into_iter().enumerate().map(|(cell, given)| {
            let usual = &usual[view.range(cell)];
            // Another tool may have changed the time, and left its text.
            given.filter(|&given| ticks(given) == ticks(usual)).or(Some(usual))
        });
        view.copy(chosen.collect::<Vec<_>>().into_iter())?;
    }
    let items: Option<Vec<_>> = matches!(view.shape, Shape::List | Shape::Map)
        .then(|| starts.iter().map(|&start| view.narrow(start) as usize).collect());
    view.children.iter_mut().try_for_each(|child| {
        let name = nanos_name(name, &view.field, &child.field);
        visit(child, &name, items.as_deref().unwrap_or(starts), columns)
    })
}

fn digits(column: &ArrayRef, starts: &[usize]) -> Option<Vec<u16>> {
    let values = items(column).as_primitive_opt::<Int16Type>()?.values();
    cells(column, starts, |at| u16::try_from(values[at]).ok().filter(|&value| value < 1_000))
}

fn with_days(view: &View, column: &ArrayRef, starts: &[usize]) -> Option<Buffer> {
    let days = items(column).as_primitive_opt::<Int32Type>()?.values();
    let (days, day) = (cells(column, starts, |at| Some(days[at]))?, NANOS_PER_DAY / view.tick);
    let sum = |(ticks, days)| i64::try_from(i128::from(ticks) + i128::from(days) * i128::from(day)).ok();
    view.ticks().zip(days).map(sum).collect::<Option<Vec<_>>>().map(Buffer::from_vec)
}

fn texts<'a>(column: &'a ArrayRef, starts: &[usize]) -> Option<Vec<Option<&'a [u8]>>> {
    let values = items(column);
    let text = |at| match values.data_type() {
        DataType::Utf8 => Some(values.as_string::<i32>().value(at)),
        DataType::LargeUtf8 => Some(values.as_string::<i64>().value(at)),
        _ => Some(values.as_string_view_opt()?.value(at)),
    };
    cells(column, starts, |at| Some(values.is_valid(at).then_some(text(at)?.as_bytes())))
}

fn items(column: &ArrayRef) -> &ArrayRef {
    column.as_list_opt::<i32>().map_or(column, |lists| lists.values())
}

/// What `read` makes of the [item](items) for each cell.
fn cells<T: Clone + Default>(column: &ArrayRef, starts: &[usize], read: impl Fn(usize) -> Option<T>) -> Option<Vec<T>> {
    let lists = column.as_list_opt::<i32>();
    let mut all = vec![T::default(); *starts.last()?];
    for row in (0..column.len()).filter(|&row| column.is_valid(row)) {
        let given =
            lists.map_or(row..row + 1, |lists| lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize);
        let cells = Some(&mut all[starts[row]..starts[row + 1]]).filter(|cells| cells.len() == given.len())?;
        for (cell, at) in cells.iter_mut().zip(given) {
            *cell = read(at)?;
        }
    }
    Some(all)
}
