//! The offsets that a destination holds, as values: their arithmetic and their stored form.

use std::collections::BTreeSet;

use fastrand::Rng;
use schemaduct_pipeline::{OffsetRanges, OffsetSet, PartitionId};
use serde_json::json;

#[test]
fn ranges_agree_with_a_set_of_numbers() {
    let mut rng = Rng::with_seed(1);
    let (mut ranges, mut model) = (OffsetRanges::new(), BTreeSet::new());
    for _ in 0..3000 {
        let start = rng.u64(..60);
        let range = start..start + rng.u64(..8);
        let (inside, outside): (Vec<_>, Vec<_>) = range.clone().partition(|offset| model.contains(offset));
        assert_eq!(Vec::from_iter(ranges.intersection(&range.clone().into()).iter().flatten()), inside);
        assert_eq!(Vec::from_iter(ranges.gaps(range.clone()).flatten()), outside);
        assert_eq!(ranges.overlaps(range.clone()), !inside.is_empty());
        assert_eq!(Some(ranges.next_missing(start)), (start..99).find(|offset| !model.contains(offset)));
        if rng.bool() {
            ranges.insert(range.clone());
            model.extend(range);
        } else {
            ranges.remove(range.clone());
            model.retain(|offset| !range.contains(offset));
        }
        assert!(ranges.iter().flatten().eq(model.iter().copied()));
        let starts = model.iter().filter(|&&offset| offset == 0 || !model.contains(&(offset - 1)));
        assert_eq!(ranges.iter().len(), starts.count(), "{ranges} is not merged");
        assert_eq!(ranges.to_string().parse(), Ok(ranges.clone()));
    }
}

#[test]
fn the_stored_form_is_fixed() {
    let stored = |offsets| json!([{"cluster": "c", "topic": "t", "topicId": "i", "partition": 3, "offsets": offsets}]);
    let partition = PartitionId { cluster: "c".into(), topic: "t".into(), topic_id: "i".into(), partition: 3 };
    let mut set = OffsetSet::default();
    [200..250, 0..100, 100..120].into_iter().for_each(|offsets| set.insert(&partition, offsets));
    assert_eq!(serde_json::to_value(&set).unwrap(), stored("0..120,200..250"));
    assert_eq!(serde_json::from_value::<OffsetSet>(stored("0..120,200..250")).unwrap(), set);
    assert!(set.get(&PartitionId { topic_id: "recreated".into(), ..partition }).is_empty());
    for damaged in ["5", "5..5", "7..5", "-1..5", "0..9223372036854775808", "0..1,,2..3"] {
        let error = serde_json::from_value::<OffsetSet>(stored(damaged)).unwrap_err();
        assert!(error.to_string().contains("is no range of offsets"), "{damaged}: {error}");
    }
}
