//! Strings of a format, a length and a pattern.

use schemaduct_serdes::json_schema::Pattern;
use schemaduct_value::{Error, Result, TemporalKind, excerpt};

use super::Writer;
use super::pattern;
use super::rules::Rules;
use crate::generator::sample::meaning::Meaning;
use crate::generator::sample::place::{Length, Place};
use crate::generator::sample::text;

/// How many random strings are tried against the patterns.
const DRAWS: usize = 96;

impl Writer {
    pub(super) fn string(&self, rules: &Rules<'_>, place: &mut Place<'_>) -> Result<String> {
        let is_base64 = rules.nodes.iter().any(|node| node.is_base64());
        let format = if is_base64 { Some("byte") } else { rules.annotation("format") };
        let likely = match of_format(format, place) {
            Some(address) if format == Some("email") && address.len() > length(rules).max => {
                let domain = if length(rules).max < "a@example.org".len() { "x.test" } else { "example.org" };
                format!("{}@{domain}", place.random.lowercase())
            }
            Some(formatted) => formatted,
            None if place.meaning == Meaning::Country && length(rules).max <= 3 => {
                text::of(Meaning::CountryCode, place)
            }
            None if place.is_redrawn && place.random.bool() => {
                (0..place.random.usize(..12)).map(|_| place.random.alphanumeric()).collect()
            }
            None => text::plausible(place),
        };
        self.fitted(likely, rules, None, place)
    }

    /// `likely`, cut or lengthened if need be; or else a string that is made from the patterns.
    pub(super) fn fitted(
        &self,
        likely: String,
        rules: &Rules<'_>,
        also: Option<&Pattern>,
        place: &mut Place<'_>,
    ) -> Result<String> {
        let length = length(rules);
        if length.min > length.max {
            return Err(Error::mismatch("minLength is above maxLength"));
        }
        let patterns: Vec<_> = rules.nodes.iter().filter_map(|node| node.pattern.as_ref()).chain(also).collect();
        let fit = |text: String, place: &mut Place<'_>| {
            place.spend(text.len().max(length.min))?;
            let text = resized(text, length, place);
            let matches = |pattern: &&Pattern| pattern.is_match(text.as_bytes()).unwrap_or(false);
            Ok::<_, Error>(patterns.iter().all(matches).then_some(text))
        };
        if let Some(text) = fit(likely, place)? {
            return Ok(text);
        }
        for draw in 0..DRAWS {
            let drawn = self.patterns.draw(patterns[draw % patterns.len()], length, draw, &mut place.random);
            if let Some(text) = fit(drawn, place)? {
                return Ok(text);
            }
        }
        let unmatched = || {
            let pattern = excerpt(patterns[0].as_str());
            Error::mismatch(format_args!("no string of an allowed length was found for the pattern {pattern}"))
        };
        fit(pattern::shortest(&patterns), place)?.ok_or_else(unmatched)
    }
}

fn length(rules: &Rules<'_>) -> Length {
    rules.length(|node| (node.min_length, node.max_length))
}

fn resized(text: String, Length { min, max }: Length, place: &mut Place<'_>) -> String {
    let missing = min.saturating_sub(text.chars().count());
    text.chars().take(max).chain((0..missing).map(|_| place.random.lowercase())).collect()
}

/// The formats of the specification, and the commonest others.
fn of_format(format: Option<&str>, place: &mut Place<'_>) -> Option<String> {
    Some(match format? {
        "date-time" => text::time(TemporalKind::Timestamp, place),
        "date" => text::time(TemporalKind::Date, place),
        "time" => text::time(TemporalKind::Time, place) + "Z",
        "duration" => format!("PT{}M", place.random.u8(1..60)),
        "email" | "idn-email" => text::of(Meaning::Email, place),
        "hostname" | "idn-hostname" => text::of(Meaning::Host, place),
        "ipv4" => text::of(Meaning::Ip, place),
        "ipv6" => format!("2001:db8::{:x}", place.random.u16(1..)),
        "uri" | "uri-reference" | "uri-template" | "iri" | "iri-reference" | "url" => text::of(Meaning::Url, place),
        "uuid" | "uuid4" => text::of(Meaning::Uuid, place),
        "json-pointer" => format!("/{}", text::word(&mut place.random)),
        "relative-json-pointer" => format!("0/{}", text::word(&mut place.random)),
        "regex" => format!("^{}$", text::word(&mut place.random)),
        "byte" => text::base64(3 * place.random.usize(2..6), &mut place.random),
        "decimal" => text::of(Meaning::Amount, place),
        _ => return None,
    })
}
