use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::settings::Scalar;
use schemaduct_sdk::{Batch, Condition, ConfiguredProcessor, Content, Context, Form, Instance, Needs, Part, Usage};

use crate::{batch_of, field, outcomes, output, tree};

/// A step that marks the rows where `condition` holds.
fn mark(condition: &str) -> Box<dyn Instance> {
    let mark = |batch: &mut Batch| batch.upsert(&field(".Payload.After.seen"), |_, editor, _| output("true", editor));
    let step = ConfiguredProcessor::from_fn(Usage::TREES, mark).with_condition(Condition::parse(condition).unwrap());
    step.open(&Context::default()).unwrap()
}

#[test]
fn a_condition_hides_rows_from_one_step_even_when_they_are_postponed() {
    let rows = [r#"{"n":2}"#, r#"{"n":1}"#, r#"{"n":3}"#, "null", r#"{"n":0}"#, r#"{"n":"x"}"#].map(tree);
    let mut step = mark("{{ gt .Payload.After.n 1 }}").fork();
    for budget in [usize::MAX, 0] {
        let (mut batch, mut seen) = (batch_of(rows.clone()), Vec::new());
        loop {
            batch.run_step(0, budget, |batch| step.run(batch)).unwrap();
            seen.extend(outcomes(&batch));
            if batch.resume().is_none() {
                break;
            }
        }
        assert_eq!(seen[..5], [r#"{"n":2,"seen":true}"#, r#"{"n":1}"#, r#"{"n":3,"seen":true}"#, "", r#"{"n":0}"#]);
        assert!(seen[5].contains("cannot compare text with a number"), "{seen:?}");
    }
}

#[test]
fn a_condition_must_print_a_boolean() {
    let mut batch = batch_of([r#"{"on":true}"#, r#"{"on":"F"}"#, r#"{"on":"yes"}"#].map(tree));
    mark("{{ .Payload.After.on }}\n").run(&mut batch).unwrap();
    let outcomes = outcomes(&batch);
    assert_eq!(outcomes[..2], [r#"{"on":true,"seen":true}"#, r#"{"on":"F"}"#]);
    assert!(outcomes[2].contains("neither true nor false"));
    assert!(Condition::parse(r#"eq .Metadata.a "b""#).is_err());
}

#[test]
fn needs_pass_through_a_step_that_may_not_replace_the_data() {
    let after = field(".Payload.After");
    let encoder = Usage::NONE.replaces(&after, Content::Raw);
    assert_eq!(encoder.needs(Needs::TREES).form(&after), Form::Json);
    assert_eq!(Condition::parse("true").unwrap().usage(encoder.clone()).needs(Needs::TREES).form(&after), Form::Tree);
    let before_as_tree = Usage::NONE.reads(&Part::Before.into(), Form::Tree).needs(Needs::JSON);
    assert_eq!(encoder.moves(Part::After, Part::Before).needs(before_as_tree).form(&after), Form::Tree);
}
