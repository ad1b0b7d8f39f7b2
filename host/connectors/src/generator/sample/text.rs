//! Plausible strings and times. Host names, addresses and telephone numbers are those that are set aside for examples.

use fastrand::Rng;
use schemaduct_value::{Scalar, Temporal, TemporalKind};

use super::meaning::{Meaning, When};
use super::place::Place;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

const FIRST_NAMES: &str = "Ada Amara Ben Carlos Chen Dana Elif Emma Farid Grace Hana Ivan Jonas Kofi Lena Luis Maya \
    Mei Nina Noah Olga Omar Priya Rosa Sam Sofia Tariq Tom Vera Yuki";
const LAST_NAMES: &str = "Adeyemi Andersen Baker Costa Dubois Fischer Garcia Haddad Ito Jansen Khan Kim Kowalski Lopez \
    Meyer Murphy Nguyen Novak Okafor Patel Rossi Sato Silva Smith Wang Yilmaz";
const ADJECTIVES: &str = "amber bright calm classic compact deep fresh golden green light modern quick quiet red \
    round silver small smart solid warm";
const NOUNS: &str = "basket bottle bridge cable chair clock desk forest garden harbor kettle lamp maple meadow mill \
    notebook river stone table valley";
const PRODUCTS: &str = "Backpack Blanket Bottle Chair Clock Desk Headphones Jacket Kettle Keyboard Lamp Mug Notebook";

/// Each has a city, its country, the country's code, a language and a currency.
const CITIES: [[&str; 5]; 14] = [
    ["Amsterdam", "Netherlands", "NL", "nl", "EUR"],
    ["Berlin", "Germany", "DE", "de", "EUR"],
    ["Chicago", "United States", "US", "en", "USD"],
    ["Lagos", "Nigeria", "NG", "en", "NGN"],
    ["Lisbon", "Portugal", "PT", "pt", "EUR"],
    ["London", "United Kingdom", "GB", "en", "GBP"],
    ["Madrid", "Spain", "ES", "es", "EUR"],
    ["Mumbai", "India", "IN", "hi", "INR"],
    ["Paris", "France", "FR", "fr", "EUR"],
    ["Seattle", "United States", "US", "en", "USD"],
    ["Stockholm", "Sweden", "SE", "sv", "SEK"],
    ["Sydney", "Australia", "AU", "en", "AUD"],
    ["Tokyo", "Japan", "JP", "ja", "JPY"],
    ["Toronto", "Canada", "CA", "en", "CAD"],
];

/// A string that suits the name of the place.
pub(super) fn plausible(place: &mut Place<'_>) -> String {
    match (place.meaning, place.owner) {
        (Meaning::Name, Meaning::Unknown) => of(Meaning::Person, place),
        (Meaning::Name, owner) => of(owner.name(), place),
        (meaning, _) => of(meaning, place),
    }
}

/// A string of this meaning, whatever the name of the place.
pub(super) fn of(meaning: Meaning, place: &mut Place<'_>) -> String {
    let mut shared = place.shared_random();
    let [first, last] = [FIRST_NAMES, LAST_NAMES].map(|names| pick(names, &mut shared));
    let [city, country, country_code, language, currency] = CITIES[shared.usize(..CITIES.len())];
    let random = &mut place.random;
    match meaning {
        Meaning::Person | Meaning::Name => format!("{first} {last}"),
        Meaning::FirstName => first.to_owned(),
        Meaning::LastName => last.to_owned(),
        Meaning::Username => format!("{first}{}", random.u8(1..100)).to_lowercase(),
        Meaning::Email => format!("{first}.{last}@example.{}", pick("com org net", random)).to_lowercase(),
        Meaning::Phone => format!("+1{}55501{:02}", pick("202 212 312 415 617", random), random.u8(..100)),
        Meaning::Company => format!("{} {}", pick(LAST_NAMES, random), pick("Foods Labs Logistics Trading", random)),
        Meaning::Product => format!("{} {}", capitalized(pick(ADJECTIVES, random)), pick(PRODUCTS, random)),
        Meaning::Street => {
            let name = capitalized(pick(NOUNS, random));
            format!("{} {name} {}", random.u8(1..200), pick("Street Road Avenue Lane", random))
        }
        Meaning::City => city.to_owned(),
        Meaning::Country => country.to_owned(),
        Meaning::CountryCode => country_code.to_owned(),
        Meaning::Language => language.to_owned(),
        Meaning::Currency => currency.to_owned(),
        Meaning::PostalCode => random.u32(10_000..100_000).to_string(),
        Meaning::Id | Meaning::Uuid => {
            uuid::Builder::from_random_bytes(random.u128(..).to_le_bytes()).into_uuid().to_string()
        }
        Meaning::Sku => format!("{}{}-{:04}", random.uppercase(), random.uppercase(), random.u16(..10_000)),
        Meaning::Status => pick("new pending active completed cancelled", random).to_owned(),
        Meaning::Colour => pick("black blue green orange red white yellow", random).to_owned(),
        Meaning::Sentence => {
            let [adjective, noun, link, other] =
                [ADJECTIVES, NOUNS, "by for near with", NOUNS].map(|words| pick(words, random));
            format!("The {adjective} {noun} {link} the {other}.")
        }
        Meaning::Url => format!("https://example.com/{}/{}", word(random), random.u16(1..10_000)),
        Meaning::Host => format!("{}-{}.example.com", word(random), random.u8(1..20)),
        Meaning::Ip => format!("{}.{}", pick("192.0.2 198.51.100 203.0.113", random), random.u8(1..255)),
        Meaning::Timestamp(_) => time(TemporalKind::Timestamp, place),
        Meaning::Date(_) => time(TemporalKind::Date, place),
        Meaning::Amount => format!("{}.{:02}", random.u16(1..500), random.u8(..100)),
        Meaning::Number { min, max, .. } => random.i64(min..=max).to_string(),
        Meaning::Unknown => format!("{} {}", pick(ADJECTIVES, random), word(random)),
    }
}

pub(super) fn word(random: &mut Rng) -> &'static str {
    pick(NOUNS, random)
}

/// A time of the last 30 days, in seconds since 1970. Those of one record lie within two days, in a likely order.
pub(super) fn recent(place: &mut Place<'_>) -> i64 {
    let begun = place.until() - place.shared_random().i64(2 * DAY..30 * DAY);
    match place.meaning {
        Meaning::Timestamp(When::Birth) | Meaning::Date(When::Birth) => begun - place.random.i64(6_600..29_000) * DAY,
        Meaning::Timestamp(When::Later) | Meaning::Date(When::Later) => begun + place.random.i64(HOUR..2 * DAY),
        _ => begun + place.random.i64(0..HOUR),
    }
}

/// The JSON form of a [`recent`] date or time. Milliseconds fit every unit.
pub(super) fn time(kind: TemporalKind, place: &mut Place<'_>) -> String {
    let (seconds, nanos) = (recent(place), place.random.u32(..1000) * 1_000_000);
    let time = match kind {
        TemporalKind::Date => Temporal::new(kind, seconds - seconds.rem_euclid(DAY), 0),
        TemporalKind::Time => Temporal::new(kind, seconds.rem_euclid(DAY), 0),
        TemporalKind::Timestamp | TemporalKind::LocalTimestamp => Temporal::new(kind, seconds, nanos),
    };
    time.map(|time| Scalar::Temporal(time).to_string()).unwrap_or_default()
}

/// The base64 of `size` random bytes.
pub(super) fn base64(size: usize, random: &mut Rng) -> String {
    let mut bytes = vec![0; size];
    random.fill(&mut bytes);
    base64_simd::STANDARD.encode_to_string(bytes)
}

/// One of the words of `list`.
pub(super) fn pick(list: &'static str, random: &mut Rng) -> &'static str {
    let count = list.split(' ').count();
    list.split(' ').nth(random.usize(..count)).unwrap_or_default()
}

fn capitalized(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}
