//! Reads the `source` of an event: its table, its time, and its place in the log of each kind of database.

use schemaduct_sdk::change::{Change, ChangeKind, LogPosition};
use schemaduct_value::{Datum, Member, accept};

const MICROS_PER_MILLI: i64 = 1_000;
const MILLIS_PER_SECOND: u64 = 1_000;

/// The fields of `source` that say more than metadata does.
#[derive(Clone, Copy)]
enum Name {
    Database,
    Schema,
    Table,
    Millis,
    Micros,
    /// Oracle's `ts_ms` is the time of the change, and this that of its commit.
    CommitMillis,
    // Postgres
    Lsn,
    Sequence,
    // MySQL and MariaDB
    File,
    Pos,
    Row,
    // SQL Server
    ChangeLsn,
    CommitLsn,
    SerialNumber,
    // Oracle
    Scn,
    TransactionSequence,
    // MongoDB
    Ordinal,
}

/// The value of each [`Name`]. A number may be text, as it is in a header.
pub(super) struct Source<'a>([&'a Datum<'a>; Name::Ordinal as usize + 1]);

impl Name {
    #[inline(always)]
    fn of(key: &[u8]) -> Option<Self> {
        Some(match key {
            b"db" => Self::Database,
            b"schema" => Self::Schema,
            b"table" | b"collection" => Self::Table,
            b"ts_ms" => Self::Millis,
            b"ts_us" => Self::Micros,
            b"commit_ts_ms" => Self::CommitMillis,
            b"lsn" => Self::Lsn,
            b"sequence" => Self::Sequence,
            b"file" => Self::File,
            b"pos" => Self::Pos,
            b"row" => Self::Row,
            b"change_lsn" => Self::ChangeLsn,
            b"commit_lsn" => Self::CommitLsn,
            b"event_serial_no" => Self::SerialNumber,
            b"scn" => Self::Scn,
            b"txSeq" => Self::TransactionSequence,
            b"ord" => Self::Ordinal,
            _ => return None,
        })
    }
}

impl<'a> Source<'a> {
    pub(super) const EMPTY: Self = Self([&Datum::Null; _]);

    #[inline]
    pub(super) fn read(members: &'a [Member<'a>]) -> Self {
        let mut source = Self::EMPTY;
        members.iter().for_each(|(key, value)| source.set(key, value));
        source
    }

    /// Whether [`Self::set`] has a use for this field.
    pub(super) fn knows(key: &[u8]) -> bool {
        Name::of(key).is_some()
    }

    #[inline(always)]
    pub(super) fn set(&mut self, key: &[u8], value: &'a Datum<'a>) {
        if let Some(name) = Name::of(key) {
            self.0[name as usize] = value;
        }
    }

    #[inline]
    pub(super) fn change(&self, kind: ChangeKind) -> Change<'a> {
        let micros = |name| self.number::<i64>(name)?.checked_mul(MICROS_PER_MILLI);
        let committed_at = micros(Name::CommitMillis).or_else(|| self.number(Name::Micros));
        let database = self.text(Name::Database);
        Change {
            kind,
            database,
            schema: self.text(Name::Schema).or(database),
            table: self.text(Name::Table),
            committed_at: committed_at.or_else(|| micros(Name::Millis)),
            position: self.position(kind == ChangeKind::Snapshot),
            is_key_change: false,
        }
    }

    /// A snapshot is at the place where the next record will begin, so its rows need a lower index than that record's.
    #[inline]
    fn position(&self, is_snapshot: bool) -> Option<LogPosition> {
        let at = |log, index: u32| LogPosition { log, index: if is_snapshot { 0 } else { index.saturating_add(1) } };
        if let Some(lsn) = self.number(Name::Lsn) {
            Some(at(lsn, 0))
        } else if let Some(file) = self.text(Name::File) {
            let file: u32 = parse(file.rsplit(|&byte| byte == b'.').next()?, 10)?;
            let log = join(file, self.number(Name::Pos)?);
            Some(at(log, self.number(Name::Row).unwrap_or(0)))
        } else if let Some(lsn) = self.text(Name::ChangeLsn).or(self.text(Name::CommitLsn)) {
            let mut parts = lsn.split(|&byte| byte == b':').map(|part| parse(part, 16));
            let (log, slot) = (join(parts.next()??, parts.next()??), u16::try_from(parts.next()??).ok()?);
            Some(at(log, u32::from(slot) << u16::BITS | u32::from(self.number::<u16>(Name::SerialNumber).unwrap_or(0))))
        } else if let Some(scn) = self.number(Name::Scn) {
            Some(at(scn, self.number(Name::TransactionSequence).unwrap_or(0)))
        } else if let Some(ordinal) = self.number(Name::Ordinal) {
            let seconds = self.number::<u64>(Name::Millis)? / MILLIS_PER_SECOND;
            Some(at(join(seconds.try_into().ok()?, ordinal), 0))
        } else {
            // The rows of an incremental snapshot have their LSN only here, as in `["24023128","24023256"]`.
            let lsn = self.text(Name::Sequence)?.strip_suffix(br#""]"#)?.rsplit(|&byte| byte == b'"').next()?;
            Some(at(accept::integer_text(lsn).ok()?, 0))
        }
    }

    /// Protobuf has empty text for null.
    #[inline]
    fn text(&self, name: Name) -> Option<&'a [u8]> {
        self.0[name as usize].as_text().filter(|text| !text.is_empty())
    }

    #[inline]
    fn number<T: TryFrom<i64>>(&self, name: Name) -> Option<T> {
        let number = match *self.0[name as usize] {
            Datum::Int(number) => number,
            other => accept::integer_text(other.as_text()?).ok()?,
        };
        number.try_into().ok()
    }
}

fn parse(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << u32::BITS | u64::from(low)
}
