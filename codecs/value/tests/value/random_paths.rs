//! Random sets of paths, and what they mean. The tests of each codec include this file too.

use fastrand::Rng;
use schemaduct_value::Paths;
use serde_json::Value as Json;

/// A few paths, or all but a few. Most lead into `sample`, and some lead on into what it lacks or what is no object.
pub(crate) fn random_paths(rng: &mut Rng, sample: &Json) -> Paths {
    let mut paths = if rng.u8(..3) == 0 { Paths::ALL } else { Paths::NONE };
    for _ in 0..rng.usize(1..4) {
        let path = random_path(rng, sample);
        match rng.u8(..4) {
            _ if paths.has_others() => paths.remove(&path),
            0 => paths.add(&path, &Paths::NONE),
            _ => paths.add(&path, &Paths::ALL),
        }
    }
    paths
}

pub(crate) fn random_path(rng: &mut Rng, mut value: &Json) -> Vec<String> {
    let mut path = Vec::new();
    while path.is_empty() || rng.u8(..8) < if value.is_object() { 6 } else { 1 } {
        let key = value.as_object().and_then(|members| rng.choice(members.keys())).filter(|_| rng.u8(..8) > 0);
        path.push(key.map_or("other", String::as_str).to_owned());
        value = &value[&path[path.len() - 1]];
    }
    path
}

/// The JSON text of what `paths` have of `value`.
pub(crate) fn select(value: &Json, paths: &Paths) -> String {
    let Json::Object(members) = value else { return value.to_string() };
    let members = members.iter().filter_map(|(key, member)| {
        Some(format!("{}:{}", Json::from(key.as_str()), select(member, paths.member(key)?)))
    });
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}
