//! Makes up a value for a JSON Schema, which says more about one than a `Type` can.
//!
//! It aims at all that the schema asks for. What a value must *not* be, as with `not` and the other branches of a
//! `oneOf`, is left to the validator, whose refusal has that part drawn again.

mod connect;
mod containers;
mod pattern;
mod rules;
mod string;

use schemaduct_serdes::json_schema::{Node, NodeId, Schema, Types};
use schemaduct_value::{Digits, Error, Result};

use self::pattern::Patterns;
use self::rules::Rules;
use super::number::{Bound, Exact, Numbers};
use super::place::{Place, write_literal, write_string};

/// For how many of one value's choices every branch is tried. Trying all combinations could take for ever.
const CHOICES_RETRIED: usize = 3;
const TYPES: [Types; 6] = [Types::STRING, Types::NUMBER, Types::OBJECT, Types::ARRAY, Types::BOOLEAN, Types::NULL];

pub(super) struct Writer {
    schema: Schema,
    patterns: Patterns,
}

impl Writer {
    pub(super) fn new(schema: Schema) -> Self {
        Self { schema, patterns: Patterns::default() }
    }

    pub(super) fn write_root(&self, place: &mut Place<'_>, out: &mut Vec<u8>) -> Result<()> {
        self.write(&[self.schema.root()], place, out)
    }

    /// Writes a value for all of `subschemas`.
    fn write(&self, subschemas: &[NodeId], place: &mut Place<'_>, out: &mut Vec<u8>) -> Result<()> {
        self.decide(Rules::new(&self.schema, subschemas.iter().copied()), CHOICES_RETRIED, place, out)
    }

    fn decide(&self, mut rules: Rules<'_>, retried: usize, place: &mut Place<'_>, out: &mut Vec<u8>) -> Result<()> {
        while let Some(mut branches) = rules.next_choice(place) {
            branches.retain(|&branch| self.schema.types(branch).intersects(rules.types));
            if retried == 0
                && let Some(&first) = branches.first()
            {
                rules.add(first);
                continue;
            }
            return place.choose(&branches, out, |place, branch, out| {
                let mut rules = rules.clone();
                rules.add(branch);
                self.decide(rules, retried - 1, place, out)
            });
        }
        place.spend(rules.nodes.len())?;
        place.name_type(rules.annotation("title").unwrap_or_default());
        if let Some(values) = rules.nodes.iter().filter_map(|node| node.values()).min_by_key(|values| values.len()) {
            let fitting: Vec<_> = values.iter().filter(|value| rules.types.has(Types::of(value))).collect();
            let value =
                place.random.choice(fitting).ok_or_else(|| Error::mismatch("no value of enum or const fits"))?;
            value.write_json(out);
            return Ok(());
        }
        let types = types_to_try(&rules, place);
        place.choose(&types, out, |place, chosen, out| match chosen {
            _ if let Some(logical) = connect::logical_type(&rules, chosen) => super::typed::write(&logical, place, out),
            Types::STRING => self.string(&rules, place).map(|text| write_string(&text, out)),
            Types::NUMBER => write_literal(&numbers(&rules)?.draw(place)?, out),
            Types::OBJECT => self.write_object(&rules, place, out),
            Types::ARRAY => self.write_array(&rules, place, out),
            Types::BOOLEAN => write_literal(if place.random.bool() { "true" } else { "false" }, out),
            _ => write_literal("null", out),
        })
    }
}

/// Where the schema leaves the type open, its other keywords tell which one is meant.
fn types_to_try(rules: &Rules<'_>, place: &mut Place<'_>) -> Vec<Types> {
    let meant = match rules.nodes.iter().fold(Types::NONE, |types, node| types | implied_types(node)) {
        _ if rules.types != Types::ALL || (place.is_redrawn && place.random.bool()) => rules.types,
        Types::NONE if place.is_root() => Types::OBJECT,
        Types::NONE => Types::STRING,
        implied => implied,
    };
    let order = place.shuffled(TYPES.len()).into_iter().map(|index| TYPES[index]);
    let mut order: Vec<_> = order.filter(|&types| meant.intersects(types)).collect();
    let wants_value = place.fills();
    order.sort_by_key(|&types| (types == Types::NULL) == wants_value);
    order
}

fn implied_types(node: &Node) -> Types {
    let has_bound = [&node.minimum, &node.maximum, &node.exclusive_minimum, &node.exclusive_maximum, &node.multiple_of];
    let describes_members = node.additional_properties.is_some() || !node.pattern_properties.is_empty();
    let implied = [
        (Types::OBJECT, describes_members || !node.properties.is_empty() || !node.required.is_empty()),
        (Types::ARRAY, node.items.is_some() || node.contains.is_some() || !node.prefix_items.is_empty()),
        (Types::NUMBER, has_bound.iter().any(|bound| bound.is_some())),
    ];
    implied.into_iter().filter(|(_, is_implied)| *is_implied).fold(Types::NONE, |all, (types, _)| all | types)
}

fn numbers(rules: &Rules<'_>) -> Result<Numbers> {
    // OpenAPI and Kafka Connect name the width of an integer, and their consumers rely on it.
    let mut numbers = match rules.annotation("connect.type").or_else(|| rules.annotation("format")) {
        Some("int8") => Numbers::integers(i8::MIN, i8::MAX),
        Some("int16") => Numbers::integers(i16::MIN, i16::MAX),
        Some("int32") => Numbers::integers(i32::MIN, i32::MAX),
        _ => Numbers::default(),
    };
    numbers.places = if rules.types.has(Types::FRACTION) { numbers.places } else { Some(0) };
    let exact = |digits: &Option<Digits>| digits.as_deref().map(Exact::parse).transpose();
    let bound = |digits, is_exclusive| Ok::<_, Error>(exact(digits)?.map(|value| Bound { value, is_exclusive }));
    for node in &rules.nodes {
        numbers.minimums.extend(bound(&node.minimum, false)?.into_iter().chain(bound(&node.exclusive_minimum, true)?));
        numbers.maximums.extend(bound(&node.maximum, false)?.into_iter().chain(bound(&node.exclusive_maximum, true)?));
        numbers.multiples.extend(exact(&node.multiple_of)?);
    }
    Ok(numbers)
}
