//! Sets of paths, by what they select.

use fastrand::Rng;
use schemaduct_value::Paths;
use serde_json::json;

use crate::random_paths::{random_path, random_paths, select};

#[test]
fn a_merged_set_has_the_paths_of_either() {
    let inner = json!({"a": {"a": 1, "b": 2}, "b": 3});
    let sample = json!({"a": inner, "b": inner, "c": 4});
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let (left, right) = (random_paths(rng, &sample), random_paths(rng, &sample));
        let [mut merged, mut reversed] = [left.clone(), right.clone()];
        merged.merge(&right);
        reversed.merge(&left);
        assert_eq!(merged, reversed);
        for _ in 0..10 {
            let path = random_path(rng, &sample);
            assert_eq!(merged.at(&path).is_some(), left.at(&path).or(right.at(&path)).is_some(), "seed {seed}");
        }
    }
}

#[test]
fn what_is_removed_and_added_again_is_all() {
    let mut paths = Paths::ALL;
    paths.remove(&["a", "b"]);
    assert_eq!(select(&json!({"a": {"b": 1, "c": 2}}), &paths), r#"{"a":{"c":2}}"#);
    paths.add(&["a", "b"], &Paths::ALL);
    assert!(paths.is_all());
}

#[test]
fn a_very_long_path_counts_as_more_than_it_names() {
    let (path, mut some, mut all) = (vec!["a"; 100_000], Paths::NONE, Paths::ALL);
    some.add(&path, &Paths::NONE);
    assert_eq!((some.at(&path), some.member("b")), (Some(&Paths::ALL), None));
    all.remove(&path);
    assert!(all.is_all());
}
