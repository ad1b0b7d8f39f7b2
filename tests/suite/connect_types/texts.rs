//! The dates, times and intervals that Debezium gives as text.

use schemaduct_value::Infinity::{Negative, Positive};
use schemaduct_value::connect::TextTime::{Date, Time, Timestamp, ZonedTime, ZonedTimestamp};
use schemaduct_value::connect::{Interval, Moment};
use schemaduct_value::{Spelling, Temporal, TemporalKind};

#[test]
fn a_text_is_read_as_postgres_reads_it() {
    let at = |seconds, nanos, offset| Moment::Finite { seconds, nanos, offset };
    // Postgres's first and last days are 2,440,588 days before 1970 and 2,145,042,905 after it.
    let texts = [
        (Date, "-4713-11-24Z", at(-2_440_588 * 86_400, 0, 0)),
        (Date, "+5874897-12-31", at(2_145_042_905 * 86_400, 0, 0)),
        (Date, "-5877611-06-22Z", Moment::Infinite(Negative)),
        (Time, "24:00:00", at(86_400, 0, 0)),
        (ZonedTime, "12:00-05:30:15", at(43_200, 0, -19_815)),
        (Timestamp, "+294247-01-10T04:00:25.2Z", Moment::Infinite(Positive)),
        (ZonedTimestamp, "1970-01-01T02:00:00.25+02:00[Europe/Athens]", at(7_200, 250_000_000, 7_200)),
        (ZonedTimestamp, "infinity[precision=3]", Moment::Infinite(Positive)),
    ];
    texts.into_iter().for_each(|(kind, text, moment)| assert_eq!(kind.parse(text.as_bytes()), Ok(moment), "{text}"));
    let others = [
        (Date, "0000-00-00"),
        (Date, "2023-02-29"),
        (Date, ""),
        (Time, "24:00:00.1"),
        (Time, "infinity"),
        (Time, "12:60:00"),
        (Timestamp, "2024-10-04T12:00:00+02:00"),
        (ZonedTimestamp, "2024-10-04T12:00:00"),
        (ZonedTimestamp, "2024-10-04T12:00:00.1234567891Z"),
    ];
    others.into_iter().for_each(|(kind, text)| assert!(kind.parse(text.as_bytes()).is_err(), "{text}"));
}

#[test]
fn any_moment_is_printed_and_read_back() {
    let mut random = fastrand::Rng::with_seed(19);
    for _ in 0..2_000 {
        let bound = 1_i64 << random.u32(20..48);
        let (seconds, nanos, mut text) = (random.i64(-bound..bound), random.u32(..1_000_000_000), Vec::new());
        ZonedTimestamp.print(seconds, nanos, &mut text);
        assert_eq!(ZonedTimestamp.parse(&text), Ok(Moment::Finite { seconds, nanos, offset: 0 }));
        if let Some(usual) = Temporal::new(TemporalKind::Timestamp, seconds, nanos) {
            assert_eq!(Temporal::parse(TemporalKind::Timestamp, &text, Spelling::Strict), Ok(usual));
        }
    }
}

#[test]
fn each_part_of_an_interval_has_its_own_sign() {
    let parse = |text: &str| {
        Interval::parse(text.as_bytes()).ok().map(|Interval { months, days, nanos }| (months, days, nanos))
    };
    assert_eq!(parse("P1Y2M3DT4H5M6.78S"), Some((14, 3, 14_706_780_000_000)));
    assert_eq!(parse("P-1Y2M-3DT0H0M-0.5S"), Some((-10, -3, -500_000_000)));
    assert_eq!((parse("P5M"), parse("PT5M")), (Some((5, 0, 0)), Some((0, 0, 300_000_000_000))));
    for text in ["", "P", "PT", "P1", "P1D2Y", "P1.5Y", "P1H", "P999999999999999999Y"] {
        assert_eq!(parse(text), None, "{text}");
    }
}
