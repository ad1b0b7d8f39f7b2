//! Parquet's old INT96 timestamps, which Spark, Hive and Impala still write.
//!
//! They hold nanoseconds in any year. The library reads them as 64 bits of nanoseconds, and so turns the 9999-12-31 that
//! stands for "never" into a day in 1816.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::Type;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int96Type;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::input::Input;
use super::reader::{CHUNK_ROWS, Result};

/// The schema to read the file with, if its own would change a timestamp.
pub(super) fn exact_schema(file: &Input, metadata: &ArrowReaderMetadata) -> Result<Option<SchemaRef>> {
    let (file, leaves) = (Arc::new(file.clone()), 0..metadata.parquet_schema().num_columns());
    let leaves = leaves.map(|leaf| needs_micros(&file, metadata.metadata(), leaf)).collect::<Result<Vec<_>>>()?;
    Ok(leaves.contains(&true).then(|| {
        let (own, mut leaves) = (metadata.schema(), leaves.into_iter());
        let fields: Vec<_> = own.fields().iter().map(|field| with_micros(field, &mut leaves)).collect();
        Arc::new(Schema::new(fields).with_metadata(own.metadata().clone()))
    }))
}

/// Whether a column has a time that is too far off for nanoseconds. It fails if microseconds will not do either.
fn needs_micros(file: &Arc<Input>, metadata: &ParquetMetaData, leaf: usize) -> Result<bool> {
    let column = metadata.file_metadata().schema_descr().column(leaf);
    if column.physical_type() != Type::INT96 {
        return Ok(false);
    }
    let (mut fits_nanos, mut fits_micros) = (true, true);
    for group in metadata.row_groups() {
        let pages = SerializedPageReader::new(file.clone(), group.column(leaf), group.num_rows().try_into()?, None)?;
        let mut reader = ColumnReaderImpl::<Int96Type>::new(column.clone(), Box::new(pages));
        let mut times = Vec::new();
        while reader.read_records(CHUNK_ROWS, Some(&mut Vec::new()), Some(&mut Vec::new()), &mut times)?.2 > 0 {
            for time in times.drain(..) {
                // Seconds cannot wrap, and a count that has wrapped is far from them.
                let is_near = |count: i64, per_second: i64| (count / per_second).abs_diff(time.to_seconds()) <= 1;
                fits_nanos &= is_near(time.to_nanos(), 1_000_000_000);
                fits_micros &=
                    is_near(time.to_micros(), 1_000_000) && time.to_micros().wrapping_mul(1_000) == time.to_nanos();
            }
        }
    }
    if !fits_nanos && !fits_micros {
        let why = "has a time outside 1677 to 2262, and one that microseconds cannot hold";
        return Err(format!("the column {} {why}", column.path().string()).into());
    }
    Ok(!fits_nanos)
}

/// `leaves` tells, for each column without children in turn, whether it is to be a timestamp in microseconds.
fn with_micros(field: &FieldRef, leaves: &mut impl Iterator<Item = bool>) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(|field| with_micros(field, leaves)).collect()),
        List(item) => List(with_micros(item, leaves)),
        LargeList(item) => LargeList(with_micros(item, leaves)),
        ListView(item) => ListView(with_micros(item, leaves)),
        LargeListView(item) => LargeListView(with_micros(item, leaves)),
        FixedSizeList(item, size) => FixedSizeList(with_micros(item, leaves), *size),
        Map(entries, is_sorted) => Map(with_micros(entries, leaves), *is_sorted),
        leaf if leaves.next() != Some(true) => leaf.clone(),
        Timestamp(_, zone) => Timestamp(TimeUnit::Microsecond, zone.clone()),
        _ => Timestamp(TimeUnit::Microsecond, None),
    };
    field.as_ref().clone().with_data_type(data_type).into()
}
