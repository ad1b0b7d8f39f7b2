//! What a field is likely to hold, by its name.

use heck::ToSnakeCase;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Unknown,
    /// The name of whatever the record around it is.
    Name,
    Person,
    FirstName,
    LastName,
    Username,
    Email,
    Phone,
    Company,
    Product,
    Street,
    City,
    PostalCode,
    Country,
    CountryCode,
    Language,
    Currency,
    Id,
    Uuid,
    Sku,
    Status,
    Colour,
    Sentence,
    Url,
    Host,
    Ip,
    Timestamp(When),
    Date(When),
    Amount,
    /// A number from `min` to `max`, with at most so many digits after the point.
    Number {
        min: i64,
        max: i64,
        places: u32,
    },
}

/// Where a time lies among those of its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum When {
    Birth,
    First,
    Later,
}

const BIRTH: &str = "birth birthday birthdate born dob";
const LATER: &str = "updated update modified changed last end ended finished completed closed paid shipped delivered deleted expires due";

impl Meaning {
    /// The last words of a name say most, as in `customer_email`. Words that say nothing are passed over, as in
    /// `address_line_1`.
    pub(super) fn of(name: &str) -> Self {
        let name = name.rsplit('.').next().unwrap_or(name).to_snake_case();
        let words: Vec<_> = name.split('_').map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit())).collect();
        let has_any = |list: &str| list.split(' ').any(|word| words.contains(&word));
        let when = match (has_any(BIRTH), has_any(LATER)) {
            (true, _) => When::Birth,
            (_, true) => When::Later,
            _ => When::First,
        };
        let ending_at = |end: usize| {
            let pair = end.checked_sub(1).and_then(|start| Self::of_phrase(&words[start..=end].concat(), when));
            pair.or_else(|| Self::of_phrase(words[end], when))
        };
        let mut meanings = (0..words.len()).rev().filter_map(ending_at);
        match meanings.next() {
            Some(Self::Name) if words.len() > 1 => meanings.next().map_or(Self::Unknown, Self::name),
            meaning => meaning.unwrap_or(Self::Unknown),
        }
    }

    /// What the name of such a thing is.
    pub(super) fn name(self) -> Self {
        match self {
            Self::Company | Self::Product | Self::Street | Self::City | Self::Country | Self::Host | Self::Colour => {
                self
            }
            Self::Person | Self::Username => Self::Person,
            _ => Self::Unknown,
        }
    }

    /// `phrase` is one or two words, run together, and may be a plural.
    fn of_phrase(phrase: &str, when: When) -> Option<Self> {
        let singulars = [Some(phrase), phrase.strip_suffix('s'), phrase.strip_suffix("es")];
        singulars.into_iter().flatten().find_map(|phrase| Self::of_singular(phrase, when))
    }

    fn of_singular(phrase: &str, when: When) -> Option<Self> {
        let number = |min, max, places| Self::Number { min, max, places };
        Some(match phrase {
            "name" => Self::Name,
            "fullname" | "displayname" | "person" | "customer" | "user" | "author" | "owner" | "employee" | "buyer"
            | "contact" | "recipient" | "sender" | "member" | "patient" | "student" => Self::Person,
            "firstname" | "givenname" | "forename" => Self::FirstName,
            "lastname" | "familyname" | "surname" => Self::LastName,
            "username" | "login" | "nickname" | "handle" | "by" => Self::Username,
            "email" | "mail" | "emailaddress" | "mailaddress" => Self::Email,
            "phone" | "phonenumber" | "telephone" | "mobile" | "fax" => Self::Phone,
            "company" | "organization" | "organisation" | "merchant" | "vendor" | "supplier" | "brand" | "shop"
            | "store" => Self::Company,
            "product" | "item" | "article" | "title" => Self::Product,
            "street" | "address" => Self::Street,
            "city" | "cities" | "town" | "locality" | "location" => Self::City,
            "zip" | "zipcode" | "postcode" | "postalcode" => Self::PostalCode,
            "country" | "countries" => Self::Country,
            "countrycode" | "regioncode" => Self::CountryCode,
            "language" | "languagecode" | "lang" | "locale" => Self::Language,
            "currency" | "currencycode" => Self::Currency,
            "id" | "number" | "key" | "ref" | "reference" => Self::Id,
            "uuid" | "guid" => Self::Uuid,
            "sku" => Self::Sku,
            "status" | "state" => Self::Status,
            "color" | "colour" => Self::Colour,
            "description" | "comment" | "note" | "message" | "text" | "body" | "summary" | "reason" => Self::Sentence,
            "url" | "uri" | "link" | "website" | "href" => Self::Url,
            "host" | "hostname" | "domain" | "server" => Self::Host,
            "ip" | "ipv" | "ipaddress" => Self::Ip,
            "at" | "time" | "timestamp" | "ts" | "datetime" | "created" | "updated" | "modified" => {
                Self::Timestamp(when)
            }
            "date" | "on" | "dob" | "birth" | "birthday" | "birthdate" => Self::Date(when),
            "amount" | "price" | "total" | "subtotal" | "cost" | "balance" | "fee" | "tax" | "discount" | "revenue"
            | "salary" => Self::Amount,
            "cent" => number(100, 50_000, 0),
            "quantity" | "qty" | "count" | "version" | "priority" | "attempt" => number(1, 10, 0),
            "age" => number(18, 80, 0),
            "year" => number(2015, 2026, 0),
            "month" => number(1, 12, 0),
            "day" => number(1, 28, 0),
            "hour" => number(0, 23, 0),
            "minute" | "second" => number(0, 59, 0),
            "nano" => number(0, 0, 0),
            "latitude" | "lat" => number(-60, 70, 4),
            "longitude" | "lon" | "lng" => number(-180, 180, 4),
            "percent" | "percentage" | "pct" | "humidity" | "score" => number(0, 100, 1),
            "ratio" | "rate" | "probability" | "confidence" => number(0, 1, 3),
            "temperature" | "temp" | "celsius" => number(-10, 35, 1),
            "rating" | "star" => number(1, 5, 1),
            "port" => number(1024, 65_535, 0),
            _ => return None,
        })
    }
}
