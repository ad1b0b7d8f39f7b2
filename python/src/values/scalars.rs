//! Dates, times, UUIDs and the numbers of JSON text, to and from Python's types for them.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDate, PyDateAccess, PyDateTime, PyDelta, PyDeltaAccess, PyFloat, PyInt, PyString};
use pyo3::types::{PyTime, PyTimeAccess, PyTzInfoAccess};
use pyo3::{IntoPyObjectExt, intern};
use schemaduct_value::{Datum, DatumSource, Temporal, TemporalKind, Unit, accept};

use super::Classes;

type Object<'py> = Bound<'py, PyAny>;

impl Classes {
    /// What Python's types cannot hold stays its stored integer. So do all nanoseconds of Avro, as in fastavro.
    pub(super) fn temporal<'py>(&self, py: Python<'py>, value: Temporal) -> PyResult<Object<'py>> {
        if let Some(unit) = value.unit().filter(|&unit| unit == Unit::Nanos || !value.has_text()) {
            return value.to_ticks(unit).expect("it is in that unit").into_bound_py_any(py);
        }
        let [hour, minute, second, nanos] = value.time();
        let (hour, minute, second, micros) = (hour as u8, minute as u8, second as u8, nanos as u32 / 1000);
        if value.kind() == TemporalKind::Time {
            return match nanos % 1000 {
                0 => Ok(PyTime::new(py, hour, minute, second, micros, None)?.into_any()),
                _ => value.to_string().into_bound_py_any(py),
            };
        }
        let [year, month, day] = value.date().expect("a value without a unit has text");
        let (month, day) = (month as u8, day as u8);
        let zone = (value.kind() == TemporalKind::Timestamp).then(|| self.utc.bind(py));
        match (value.kind(), nanos % 1000) {
            (TemporalKind::Date, _) => Ok(PyDate::new(py, year, month, day)?.into_any()),
            (_, 0) => Ok(PyDateTime::new(py, year, month, day, hour, minute, second, micros, zone)?.into_any()),
            (_, rest) => {
                let made = self.nano_datetime.bind(py).call1((year, month, day, hour, minute, second, micros, zone))?;
                made.setattr(intern!(py, "nanosecond"), rest).map(|()| made)
            }
        }
    }

    pub(super) fn uuid<'py>(&self, py: Python<'py>, bytes: [u8; 16]) -> PyResult<Object<'py>> {
        self.uuid.bind(py).call1((py.None(), PyBytes::new(py, &bytes)))
    }

    pub(super) fn decimal<'py>(&self, py: Python<'py>, text: &[u8]) -> PyResult<Object<'py>> {
        self.decimal.bind(py).call1((PyString::from_bytes(py, text)?,))
    }

    /// A JSON number that is no 64-bit integer. Unless it `may_round`, one that no float stands for is a `Decimal`.
    pub(super) fn number<'py>(&self, py: Python<'py>, digits: &[u8], may_round: bool) -> PyResult<Object<'py>> {
        let text = || PyString::from_bytes(py, digits);
        if !digits.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) {
            // Python has a limit on the digits of an `int`.
            return py.get_type::<PyInt>().call1((text()?,)).or_else(|_| self.decimal(py, digits));
        }
        // A float keeps any fifteen digits, which spares most numbers the check.
        let is_short = digits.len() <= 16 && !digits.iter().any(|byte| matches!(byte, b'e' | b'E'));
        let number = if may_round || is_short { Datum::Number(digits) } else { Datum::Exact(digits) };
        match accept::double(&mut DatumSource::new(&number)) {
            Ok(value) => Ok(PyFloat::new(py, value).into_any()),
            Err(_) if may_round => py.get_type::<PyFloat>().call1((text()?,)),
            Err(_) => self.decimal(py, digits),
        }
    }

    /// A `datetime` with a zone is an instant, and one without is a local timestamp.
    pub(super) fn read_datetime(&self, value: &Bound<'_, PyDateTime>) -> PyResult<Temporal> {
        let py = value.py();
        let offset = match value.get_tzinfo() {
            None => None,
            Some(zone) if zone.is(&self.utc) => Some(0),
            Some(_) => value.call_method0(intern!(py, "utcoffset"))?.cast_into::<PyDelta>().ok().map(|offset| {
                let seconds = i64::from(offset.get_days()) * 86_400 + i64::from(offset.get_seconds());
                seconds * 1_000_000 + i64::from(offset.get_microseconds())
            }),
        };
        let rest: u32 = match value.get_type_ptr() == self.nano_datetime.as_ptr().cast() {
            true => value.getattr(intern!(py, "nanosecond"))?.extract()?,
            false => 0,
        };
        let micros = (read_date(value).seconds() + seconds_of(value)) * 1_000_000 + i64::from(value.get_microsecond());
        let micros = micros - offset.unwrap_or(0);
        let kind = if offset.is_some() { TemporalKind::Timestamp } else { TemporalKind::LocalTimestamp };
        if rest > 999 {
            return Err(PyValueError::new_err("the datetime's nanosecond is not from 0 to 999"));
        }
        Temporal::new(kind, micros.div_euclid(1_000_000), micros.rem_euclid(1_000_000) as u32 * 1000 + rest)
            .ok_or_else(|| PyValueError::new_err("in UTC, the datetime lies outside the years 1 to 9999"))
    }
}

pub(super) fn read_date(value: &impl PyDateAccess) -> Temporal {
    Temporal::from_date(value.get_year(), value.get_month().into(), value.get_day().into())
        .expect("Python has the same calendar")
}

pub(super) fn read_time(value: &Bound<'_, PyTime>) -> PyResult<Temporal> {
    let time = Temporal::new(TemporalKind::Time, seconds_of(value), value.get_microsecond() * 1000);
    time.filter(|_| value.get_tzinfo().is_none())
        .ok_or_else(|| PyValueError::new_err("the time of day has a zone, which no schema keeps"))
}

fn seconds_of(value: &impl PyTimeAccess) -> i64 {
    i64::from(value.get_hour()) * 3600 + i64::from(value.get_minute()) * 60 + i64::from(value.get_second())
}
