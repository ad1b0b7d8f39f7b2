//! The keywords for numbers, for strings, and for lists of values.

use std::cmp::Ordering;
use std::collections::HashSet;

use schemaduct_json_schema::{Node, Types, canonical_form, is_multiple};
use schemaduct_value::{Digits, Value, compare_numbers, excerpt};

use super::comparison::Reason;
use super::writer::Writer;

/// A limit on numbers, and whether the limit itself is excluded.
type Bound<'a> = (&'a Option<Digits>, bool);

pub(super) fn compare(reader: &Node, writer: &Writer<'_>) -> Vec<Reason> {
    let lists =
        [("enum", reader.enumeration.as_deref()), ("const", reader.constant.as_ref().map(std::slice::from_ref))];
    let mut reasons: Vec<_> = lists.into_iter().filter_map(|(keyword, list)| listed(keyword, list?, writer)).collect();
    if writer.types().intersects(Types::NUMBER) {
        reasons.extend(numbers(reader, &writer.of_types(Types::NUMBER)));
    }
    if writer.types().has(Types::STRING) {
        reasons.extend(strings(reader, &writer.of_types(Types::STRING)));
    }
    reasons
}

fn listed(keyword: &str, allowed: &[Value], writer: &Writer<'_>) -> Option<Reason> {
    let forms: HashSet<_> = allowed.iter().map(canonical_form).collect();
    let is_allowed = |value: &Value| forms.contains(&canonical_form(value));
    let refused = match writer.values() {
        Some(mut values) => values.find(|value| !is_allowed(value))?.to_string(),
        None if (Types::NULL | Types::BOOLEAN).has(writer.types()) => {
            let mut values = [Value::Null, Value::Bool(false), Value::Bool(true)].into_iter();
            values.find(|value| writer.types().has(Types::of(value)) && !is_allowed(value))?.to_string()
        }
        None => return Some(Reason::new(format_args!("the writer may send values that the reader's {keyword} lacks"))),
    };
    let shown = excerpt(refused.trim_matches('"').as_bytes());
    Some(Reason::new(format_args!("the writer may send {shown}, which the reader's {keyword} lacks")))
}

fn numbers(reader: &Node, writer: &Writer<'_>) -> Vec<Reason> {
    fn lower(node: &Node) -> [Bound<'_>; 2] {
        [(&node.minimum, false), (&node.exclusive_minimum, true)]
    }
    fn upper(node: &Node) -> [Bound<'_>; 2] {
        [(&node.maximum, false), (&node.exclusive_maximum, true)]
    }
    let sides = [
        (["minimum", "exclusiveMinimum"], lower as fn(&Node) -> [Bound<'_>; 2], Ordering::Greater),
        (["maximum", "exclusiveMaximum"], upper, Ordering::Less),
    ];
    let mut reasons = Vec::new();
    for (keywords, bounds, inward) in sides {
        for (keyword, (limit, is_exclusive)) in keywords.into_iter().zip(bounds(reader)) {
            let Some(limit) = limit else { continue };
            let is_inside = |number: &str, is_excluded: bool| match compare_numbers(number, limit) {
                Some(Ordering::Equal) => is_excluded || !is_exclusive,
                order => order == Some(inward),
            };
            let mut own = writer.nodes().flat_map(bounds);
            if !own.any(|(own, is_excluded)| own.as_ref().is_some_and(|own| is_inside(own, is_excluded)))
                && !lists_only(writer, |value| is_inside(&value.to_string(), false))
            {
                reasons.push(Reason::stricter(keyword, &**limit));
            }
        }
    }
    if let Some(divisor) = &reader.multiple_of {
        let own = writer.nodes().filter_map(|node| node.multiple_of.as_deref());
        let mut own = own.chain((writer.types() == Types::INTEGER).then_some("1"));
        if !own.any(|own| is_multiple(own, divisor))
            && !lists_only(writer, |value| is_multiple(&value.to_string(), divisor))
        {
            reasons.push(Reason::stricter("multipleOf", &**divisor));
        }
    }
    reasons
}

fn strings(reader: &Node, writer: &Writer<'_>) -> Vec<Reason> {
    let lists_only = |fits: &dyn Fn(&str) -> bool| lists_only(writer, |value| value.as_str().is_some_and(fits));
    let length = |text: &str| text.chars().count() as u64;
    let mut reasons = Vec::new();
    if writer.least(|node| node.min_length) < reader.min_length
        && !lists_only(&|text| length(text) >= reader.min_length)
    {
        reasons.push(Reason::stricter("minLength", reader.min_length));
    }
    if let Some(limit) = reader.max_length
        && writer.most(|node| node.max_length) > limit
        && !lists_only(&|text| length(text) <= limit)
    {
        reasons.push(Reason::stricter("maxLength", limit));
    }
    // The string is the base64 of the digits, so the scale says where the point is.
    if let Some((own, scale)) = writer.nodes().find_map(Node::connect_scale).zip(reader.connect_scale())
        && own != scale
    {
        reasons.push(Reason::new(format_args!("the writer's decimal has a scale of {own}, and the reader's {scale}")));
    }
    if let Some(pattern) = &reader.pattern
        && !writer.nodes().filter_map(|node| node.pattern.as_ref()).any(|own| own.as_str() == pattern.as_str())
        && !lists_only(&|text| pattern.is_match(text.as_bytes()).unwrap_or(false))
    {
        reasons.push(Reason::stricter("pattern", excerpt(pattern.as_str().as_bytes())));
    }
    reasons
}

/// Whether the writer lists its values, and all of them fit.
fn lists_only(writer: &Writer<'_>, fits: impl FnMut(&Value) -> bool) -> bool {
    writer.values().is_some_and(|mut values| values.all(fits))
}
