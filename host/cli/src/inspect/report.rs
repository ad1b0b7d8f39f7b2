//! What `inspect` prints of a topic or a file: a table of its groups, and then the reason for each failure.

use std::collections::BTreeSet;

use indicatif::{BinaryBytes, HumanCount};
use schemaduct_value::{Arena, Datum};

use super::table::Column::{Bar, Number, Text};
use super::table::{BAR, Table};
use super::tally::{Group, Groups, Kind, Tally};
use crate::envelope::{self, schema_label};
use crate::escape::escaped;
use crate::reading::{Place, time};
use crate::screen::{ERROR, PLAIN, STRONG, Screen, bar};
use crate::transfer::Wording;

/// `--json` has more.
const MOST_PLACES: usize = 10;

struct Report {
    screen: Screen,
    messages: u64,
    /// Whether there are several, so that each place must name its own.
    names_topics: bool,
    table: Table,
    /// Two lines for each failure.
    failures: Vec<[String; 2]>,
}

pub(super) fn of(tally: &Tally, screen: Screen) -> Vec<String> {
    let spans = || tally.values.by_kind.values().flat_map(|group| &group.spans);
    let topics: BTreeSet<_> = spans().filter_map(|((topic, _), _)| topic.as_deref()).collect();
    let times = || spans().flat_map(|(_, span)| [span.first.time, span.last.time]).flatten();
    let (messages, period) = (tally.values.messages(), times().min().zip(times().max()));
    if messages == 0 {
        return vec!["no messages".into()];
    }
    let source = match (topics.first(), topics.len()) {
        (None, _) => String::new(),
        (Some(topic), 1) => format!("{}: ", escaped(topic)),
        (_, count) => format!("{count} topics: "),
    };
    let period_text = period.map(|(first, last)| format!(", from {} to {}", time(first, 0), time(last, 0)));
    let (plural, bytes) =
        (if messages == 1 { "" } else { "s" }, BinaryBytes(tally.values.bytes() + tally.keys.bytes()));
    let title = format!("{source}{} message{plural}, {bytes}{}", HumanCount(messages), period_text.unwrap_or_default());

    let table = Table::new(&[Text, Number, Bar, Number, Text, Text, Text]);
    let mut report = Report { screen, messages, names_topics: topics.len() > 1, table, failures: Vec::new() };
    report.section("DEAD LETTERS", &tally.dead_letters, "");
    report.section("VALUES", &tally.values, "tombstones");
    if tally.keys.by_kind.keys().any(|kind| *kind != Kind::Null) {
        report.section("KEYS", &tally.keys, "none");
    }
    let mut lines = vec![screen.paint(STRONG, title).to_string(), String::new()];
    lines.extend(report.table.lines(screen));
    lines.extend(report.failures.into_iter().flat_map(|[reason, places]| [String::new(), reason, places]));
    lines
}

impl Report {
    /// `null` is the name of the group that has no data.
    fn section(&mut self, name: &str, groups: &Groups, null: &str) {
        if groups.by_kind.is_empty() {
            return;
        }
        let has_times = groups.by_kind.values().any(|group| group.ends().1.time.is_some());
        let last_seen = if has_times { "LAST SEEN" } else { "" };
        self.table.heading(&[name, "COUNT", "", "BYTES MIN/MEAN/MAX", "FIRST", "LAST", last_seen]);
        // The commonest failures come first.
        let mut groups: Vec<_> = groups.by_kind.iter().collect();
        groups.sort_by_key(|&(kind, group)| {
            group.reason.as_ref().map(|_| (*kind == Kind::OtherFailures, std::cmp::Reverse(group.messages)))
        });
        for (kind, group) in groups {
            let label = match kind {
                Kind::Schema(schema) => {
                    let arena = Arena::default();
                    schema_label(
                        Datum::from_json(schema.json.as_bytes(), &arena, &envelope::limits()).unwrap_or_default(),
                    )
                }
                Kind::Structured => "records, sized as JSON".into(),
                Kind::Json => "plain JSON".into(),
                Kind::Scalar => "of the named type".into(),
                Kind::Text => "text".into(),
                Kind::Binary => "binary".into(),
                Kind::Null => null.into(),
                Kind::Failure(_) => self.explain(format!("failure {}", self.failures.len() + 1), ":", group),
                Kind::OtherFailures => self.explain("other failures".into(), ", such as", group),
            };
            let (first, last) = group.ends();
            let sizes = format!("{}/{}/{}", group.sizes.min, group.mean_size(), group.sizes.max);
            let cells = [
                label,
                HumanCount(group.messages).to_string(),
                bar(group.messages, self.messages, BAR),
                if *kind == Kind::Null { String::new() } else { sizes },
                self.place(&first.place),
                self.place(&last.place),
                last.time.map(|millis| time(millis, 0)).unwrap_or_default(),
            ];
            self.table.row(if group.reason.is_some() { ERROR } else { PLAIN }, cells);
        }
    }

    /// Adds the reason and the places of a failure below the table. Returns `label`.
    fn explain(&mut self, label: String, link: &str, group: &Group) -> String {
        let reason = Wording::Urls.apply(group.reason.as_deref().unwrap_or_default());
        let places: Vec<_> = group.places.iter().take(MOST_PLACES).map(|place| self.place(place)).collect();
        let more = match group.messages - places.len() as u64 {
            0 => String::new(),
            count => format!(" and {} more", HumanCount(count)),
        };
        let reason = format!("{}{link} {}", self.screen.paint(ERROR, &label), escaped(&reason));
        self.failures.push([reason, format!("  at {}{more}", places.join(", "))]);
        label
    }

    fn place(&self, place: &Place) -> String {
        Place { topic: place.topic.clone().filter(|_| self.names_topics), ..*place }.to_string()
    }
}
