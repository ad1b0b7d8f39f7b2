//! Functions and methods on time.

use jiff::tz::TimeZone;

use super::{Builtin, Call, Parameter, Prepare, builtin, optional, required};
use crate::error::Result;
use crate::run::{Number, Val};
use crate::time::{Layout, Moment};

const SECOND: i128 = 1_000_000_000;
const MILLI: i128 = 1_000_000;
const MICRO: i128 = 1_000;

const STRFTIME: Parameter = required("format").prepared::<Strftime>();
const OPTIONAL_LAYOUT: Parameter = optional("format").prepared::<Layout>();
const OPTIONAL_ZONE: Parameter = optional("tz").prepared::<TimeZone>();

pub(super) static FUNCTIONS: &[Builtin] = &[
    builtin("now", &[], |_, call| text(&Moment::now().local(), Layout::rfc_3339(), call)),
    builtin("timestamp_unix", &[], |_, _| ticks(&Moment::now(), SECOND)),
    builtin("timestamp_unix_milli", &[], |_, _| ticks(&Moment::now(), MILLI)),
    builtin("timestamp_unix_micro", &[], |_, _| ticks(&Moment::now(), MICRO)),
    builtin("timestamp_unix_nano", &[], |_, _| ticks(&Moment::now(), 1)),
];

pub(super) static METHODS: &[Builtin] = &[
    builtin("ts_parse", &[required("format").prepared::<Layout>()], |value, call| time(parse(value, call)?, call)),
    builtin("parse_timestamp", &[OPTIONAL_LAYOUT], |value, call| text(&parse(value, call)?, Layout::rfc_3339(), call)),
    builtin("ts_strptime", &[STRFTIME], |value, call| time(strptime(value, call)?, call)),
    builtin("parse_timestamp_strptime", &[STRFTIME], |value, call| {
        text(&strptime(value, call)?, Layout::rfc_3339(), call)
    }),
    builtin("ts_tz", &[required("tz").prepared::<TimeZone>()], |value, call| time(in_zone(value, call, 0)?, call)),
    builtin("ts_format", &[OPTIONAL_LAYOUT, OPTIONAL_ZONE], format).also(&["format_timestamp", "ts_format_iso8601"]),
    builtin("ts_strftime", &[STRFTIME, OPTIONAL_ZONE], strftime).also(&["format_timestamp_strftime"]),
    builtin("ts_unix", &[], |value, _| ticks(&Moment::of(value)?, SECOND)).also(&["format_timestamp_unix"]),
    builtin("ts_unix_milli", &[], |value, _| ticks(&Moment::of(value)?, MILLI))
        .also(&["format_timestamp_unix_milli", "unix_milli"]),
    builtin("ts_unix_micro", &[], |value, _| ticks(&Moment::of(value)?, MICRO)).also(&["format_timestamp_unix_micro"]),
    builtin("ts_unix_nano", &[], |value, _| ticks(&Moment::of(value)?, 1)).also(&["format_timestamp_unix_nano"]),
];

struct Strftime(Layout);

impl Prepare for Layout {
    fn prepare(layout: &str) -> Result<Self> {
        Ok(Self::go(layout))
    }
}

impl Prepare for Strftime {
    fn prepare(format: &str) -> Result<Self> {
        Layout::strftime(format).map(Self)
    }
}

impl Prepare for TimeZone {
    fn prepare(name: &str) -> Result<Self> {
        Moment::zone(name)
    }
}

fn parse<'a>(value: Val<'a>, call: Call<'_, 'a>) -> Result<Moment> {
    if call.has(0) { call.prepared::<Layout>(0)?.parse(value.spelled_time(call.arena())?) } else { Moment::of(value) }
}

fn strptime<'a>(value: Val<'a>, call: Call<'_, 'a>) -> Result<Moment> {
    call.prepared::<Strftime>(0)?.0.parse(value.spelled_time(call.arena())?)
}

fn format<'a>(value: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    let layout = call.has(0).then(|| call.prepared::<Layout>(0)).transpose()?;
    text(&in_zone(value, call, 1)?, layout.as_deref().unwrap_or_else(|| Layout::rfc_3339()), call)
}

fn strftime<'a>(value: Val<'a>, call: Call<'_, 'a>) -> Result<Val<'a>> {
    text(&in_zone(value, call, 1)?, &call.prepared::<Strftime>(0)?.0, call)
}

/// The time in the zone that the argument `at` names, or else in its own.
fn in_zone<'a>(value: Val<'a>, call: Call<'_, 'a>, at: usize) -> Result<Moment> {
    let moment = Moment::of(value)?;
    Ok(if call.has(at) { moment.in_zone(&*call.prepared(at)?) } else { moment })
}

fn time<'a>(moment: Moment, call: Call<'_, 'a>) -> Result<Val<'a>> {
    Ok(Val::Time(call.arena().keep(moment)?))
}

fn text<'a>(moment: &Moment, layout: &Layout, call: Call<'_, 'a>) -> Result<Val<'a>> {
    call.arena().write(|out| layout.format(moment, out)).map(Val::Text)
}

#[inline]
fn ticks<'a>(moment: &Moment, nanoseconds: i128) -> Result<Val<'a>> {
    Number::narrow(Some(moment.nanoseconds().div_euclid(nanoseconds)), false).map(Val::from)
}
