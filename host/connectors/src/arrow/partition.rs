//! `partitionBy`: the folder of each row, such as `orders/day=2024-10-04/country=DE`.
//!
//! The names follow Hive's conventions, as far as Spark, DuckDB, Polars and pyarrow agree on them. Those readers make a
//! column of each `NAME=VALUE`, with a type that they guess. So a file keeps the exact values too, under another name.

use std::fmt::Write;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int32Type, Int64Type, UInt64Type};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, FieldRef};
use foldhash::HashSet;
use jiff::{SignedDuration, civil};
use schemaduct_arrow::{Envelope, RowError};
use schemaduct_value::{Error, ErrorKind, Result, excerpt};

use super::FileFormat;
use super::lake::MAX_NAME_BYTES;

/// Hive's name for null. It stands for an empty string too, since Spark refuses a name that ends with `=`.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// Readers would pass over a folder called [`NULL`].
const NO_TOPIC: &str = "no-topic";
/// A key of S3 has at most 1,024 bytes, with its prefix and the name of its file.
const MAX_FOLDER_BYTES: usize = 700;
const MILLIS_PER_HOUR: i64 = 3_600_000;
const TIMESTAMP: &str = "__timestamp";

/// The levels of folders, outermost first. There may be none.
#[derive(Clone, Default)]
pub(super) struct Partitioning {
    levels: Vec<Level>,
}

#[derive(Clone)]
struct Level {
    /// What stands before the `=`. A topic that comes first has no name, since each topic is a table of its own.
    name: Option<String>,
    column: String,
    transform: Transform,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transform {
    Identity,
    Day,
    Hour,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Value<'a> {
    Null,
    Text(&'a str),
    Integer(i128),
    Boolean(bool),
    /// Days since 1970.
    Date(i64),
}

/// Gives the value of a row.
type Values<'a> = Box<dyn Fn(usize) -> Value<'a> + 'a>;

impl Partitioning {
    /// An error says what is wrong with the setting.
    pub(super) fn new(setting: &[String]) -> std::result::Result<Self, String> {
        let mut names = HashSet::default();
        let levels = setting.iter().enumerate().map(|(position, given)| {
            let (column, transform) = match given.as_str() {
                "topic" => ("__topic", Transform::Identity),
                "day" => (TIMESTAMP, Transform::Day),
                "hour" => (TIMESTAMP, Transform::Hour),
                column => (column, Transform::Identity),
            };
            // Readers pass over a folder that begins with `_`, and not all of them decode an escaped name.
            let name = given.replace(|letter: char| !letter.is_alphanumeric(), "_").trim_start_matches('_').to_owned();
            if name.is_empty() || name.len() + 1 + NULL.len() > MAX_NAME_BYTES {
                return Err(format!("has {}, after which no folder can be named", excerpt(given)));
            }
            if !names.insert(name.to_lowercase()) {
                return Err(format!("has two levels called `{name}`"));
            }
            Ok(Level { name: (position > 0 || given != "topic").then_some(name), column: column.into(), transform })
        });
        Ok(Self { levels: levels.collect::<std::result::Result<_, _>>()? })
    }

    /// The columns that readers make of the path.
    pub(super) fn names(&self) -> Vec<String> {
        self.levels.iter().filter_map(|level| level.name.clone()).collect()
    }

    /// Refuses a directory that has a file at `path` under other levels. Readers would lose a column of some files.
    pub(super) fn check_matches(&self, path: &str) -> std::result::Result<(), String> {
        let found = Vec::from_iter(path.split('/').filter_map(|name| Some(name.split_once('=')?.0)));
        if found == self.names() {
            return Ok(());
        }
        let advice = "keep the setting that it was written with, or name another directory";
        Err(format!("it has {path:?}, whose folders are not those of `partitionBy`; {advice}"))
    }

    /// The rows whose values make no folder.
    pub(super) fn failures(&self, batch: &RecordBatch) -> Vec<RowError> {
        let mut failures = Vec::new();
        if self.levels.iter().any(|level| level.transform == Transform::Identity) {
            self.for_each_run(batch, |rows, folder| {
                if let Err(cause) = folder {
                    failures.extend(rows.map(|row| RowError { row, cause: cause.clone() }));
                }
            });
        }
        failures
    }

    /// The columns that it names and `batch` lacks. They count as null.
    pub(super) fn missing(&self, batch: &RecordBatch) -> impl Iterator<Item = &str> {
        self.levels.iter().map(|level| level.column.as_str()).filter(|column| find(batch, column).is_none())
    }

    /// Gives `take` each run of rows that have the same values, in order, with its folder.
    pub(super) fn for_each_run(&self, batch: &RecordBatch, mut take: impl FnMut(Range<usize>, Result<&str>)) {
        let rows = batch.num_rows();
        let levels = match self.levels.iter().map(|level| level.values(batch)).collect::<Result<Vec<_>>>() {
            Ok(levels) => levels,
            Err(error) => return take(0..rows, Err(error)),
        };
        let (mut start, mut values, mut folder) = (0, Vec::new(), String::new());
        while start < rows {
            values.clear();
            values.extend(levels.iter().map(|level| level(start)));
            let differs = |&row: &usize| levels.iter().zip(&values).any(|(level, &value)| level(row) != value);
            let end = if levels.is_empty() { rows } else { (start + 1..rows).find(differs).unwrap_or(rows) };
            take(start..end, self.write_folder(&values, &mut folder).map(|()| folder.as_str()));
            start = end;
        }
    }

    fn write_folder(&self, values: &[Value<'_>], folder: &mut String) -> Result<()> {
        folder.clear();
        for (level, &value) in self.levels.iter().zip(values) {
            if !folder.is_empty() {
                folder.push('/');
            }
            let start = folder.len();
            level.write_name(value, folder);
            if folder.len() - start > MAX_NAME_BYTES || folder.len() > MAX_FOLDER_BYTES {
                let limits = format_args!("a name has at most {MAX_NAME_BYTES} bytes, and all have {MAX_FOLDER_BYTES}");
                let why = format_args!("the value is too long for a folder of `partitionBy`: {limits}");
                return Err(Error::new(ErrorKind::Limit, why).in_field(&level.column));
            }
        }
        Ok(())
    }
}

impl Level {
    fn values<'a>(&self, batch: &'a RecordBatch) -> Result<Values<'a>> {
        let Some(path) = find(batch, &self.column) else { return Ok(Box::new(|_| Value::Null)) };
        let array = path[path.len() - 1];
        let values: Values<'a> = match (array.data_type(), self.transform) {
            (DataType::Null, _) => Box::new(|_| Value::Null),
            (DataType::Int64, Transform::Day) => {
                let millis = array.as_primitive::<Int64Type>();
                Box::new(|row| Value::Date(millis.value(row).div_euclid(24 * MILLIS_PER_HOUR)))
            }
            (DataType::Int64, Transform::Hour) => {
                let millis = array.as_primitive::<Int64Type>();
                Box::new(|row| Value::Integer(millis.value(row).div_euclid(MILLIS_PER_HOUR).rem_euclid(24).into()))
            }
            (DataType::Int32, _) => integers(array.as_primitive::<Int32Type>().values()),
            (DataType::Int64, _) => integers(array.as_primitive::<Int64Type>().values()),
            (DataType::UInt64, _) => integers(array.as_primitive::<UInt64Type>().values()),
            (DataType::Date32, _) => {
                let days = array.as_primitive::<Date32Type>();
                Box::new(|row| Value::Date(days.value(row).into()))
            }
            (DataType::Boolean, _) => {
                let flags = array.as_boolean();
                Box::new(|row| Value::Boolean(flags.value(row)))
            }
            (DataType::Utf8, _) => {
                let texts = array.as_string::<i32>();
                Box::new(|row| Value::Text(texts.value(row)))
            }
            (other, _) => {
                let why = format_args!("`partitionBy` takes text, integers, booleans and dates, and this is {other}");
                return Err(Error::mismatch(why).in_field(&self.column));
            }
        };
        let nulls: Vec<_> = path.into_iter().filter_map(Array::nulls).collect();
        if nulls.is_empty() {
            return Ok(values);
        }
        Ok(Box::new(move |row| if nulls.iter().any(|nulls| nulls.is_null(row)) { Value::Null } else { values(row) }))
    }

    fn write_name(&self, value: Value<'_>, out: &mut String) {
        if let Some(name) = &self.name {
            out.extend([name, "="]);
        }
        _ = match value {
            Value::Integer(number) => write!(out, "{number}"),
            Value::Boolean(flag) => write!(out, "{flag}"),
            Value::Date(days) if let Some(date) = date(days) => write!(out, "{date}"),
            Value::Text(text) if !text.is_empty() => escape(text, self.name.is_none(), out),
            _ => out.write_str(if self.name.is_some() { NULL } else { NO_TOPIC }),
        };
    }
}

/// The column of this name, after the structs around it if the name has dots.
fn find<'a>(batch: &'a RecordBatch, name: &str) -> Option<Vec<&'a dyn Array>> {
    let column = |name: &str| {
        let fields = batch.schema_ref().fields();
        let only = |is_same: fn(&str, &str) -> bool| {
            let has_name =
                |field: &FieldRef| Envelope::Table.payload_name(field.name()).is_some_and(|own| is_same(own, name));
            let mut found = (0..fields.len()).filter(|&position| has_name(&fields[position]));
            found.next().filter(|_| found.next().is_none())
        };
        // Readers ignore case, so the level stands for a field that differs only in that.
        let renamed = || only(str::eq).or_else(|| only(str::eq_ignore_ascii_case));
        Some(batch.column(fields.find(name).map(|(position, _)| position).or_else(renamed)?).as_ref())
    };
    if let Some(array) = column(name) {
        return Some(vec![array]);
    }
    let mut names = name.split('.');
    let mut path = vec![column(names.next()?)?];
    for name in names {
        path.push(path[path.len() - 1].as_struct_opt()?.column_by_name(name)?.as_ref());
    }
    Some(path)
}

fn integers<T: Copy + Into<i128>>(numbers: &[T]) -> Values<'_> {
    Box::new(|row| Value::Integer(numbers[row].into()))
}

/// Readers take only the years 1 to 9999 for dates.
fn date(days: i64) -> Option<civil::Date> {
    let since_epoch = SignedDuration::from_secs(days.checked_mul(86_400)?);
    civil::date(1970, 1, 1).checked_add(since_epoch).ok().filter(|date| date.year() > 0)
}

/// Percent-encodes all that could mean something in a path, a glob or a URL. Spark would decode the bytes of other
/// letters one by one, so those stay as they are.
fn escape(text: &str, is_whole_name: bool, out: &mut String) -> std::fmt::Result {
    // A name that begins so is hidden, or is `..`. DuckDB takes `NULL` for null.
    let escapes_first =
        is_whole_name && text.starts_with(['.', '_']) || text == NULL || text.eq_ignore_ascii_case("null");
    // `**/*.parquet` would match a folder that ends so.
    let extension = text.rfind('.').filter(|_| FileFormat::of(format!("_{text}").as_ref()).is_some());
    for (position, letter) in text.char_indices() {
        let is_plain = letter.is_ascii_alphanumeric() || "-_.".contains(letter) || letter > '\u{9f}';
        if is_plain && !(position == 0 && escapes_first) && Some(position) != extension {
            out.push(letter);
        } else {
            letter.encode_utf8(&mut [0; 4]).bytes().try_for_each(|byte| write!(out, "%{byte:02X}"))?;
        }
    }
    Ok(())
}
