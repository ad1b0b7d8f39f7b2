//! The processors that hold others, and inputs that hold one.

use super::{folder, printed, run};

fn lines(processors: &str, input: &str) -> Vec<String> {
    printed(&folder(), &format!("pipeline:\n  processors:{processors}"), input).lines().map(String::from).collect()
}

#[test]
fn a_switch_gives_each_message_to_its_first_case() {
    let switch = "
    - switch:
        - check: this.n == 1
          processors: [mapping: root.n = 2]
        - check: this.n == 2
          processors: [mutation: root.two = true]
          fallthrough: true
        - check: this.n == 3
          processors:
            - switch: [{check: this.two.or(false), processors: [mutation: root.inner = true]}]
            - mutation: root.three = true
        - processors: [mapping: root = deleted()]";
    let expected = [r#"{"n":2}"#, r#"{"n":2,"two":true,"inner":true,"three":true}"#, r#"{"n":3,"three":true}"#];
    assert_eq!(lines(switch, r#"{"n":1} {"n":2} {"n":4} {"n":3}"#), expected);
}

#[test]
fn a_switch_neither_clears_a_failure_nor_catches_one_from_outside() {
    let processors = "
    - mapping: root = if this < 3 { throw(this.string()) } else { this }
    - switch:
        - check: errored() && this == 1
          processors: [mapping: root = deleted()]
    - switch:
        - check: 'true'
          processors: [catch: [mapping: root = 0]]
    - catch:
        - switch: [{check: 'false', processors: []}]
        - mapping: root = [error().has_suffix(\"2\")]";
    assert_eq!(lines(processors, "1\n2\n3"), ["[true]", "3"]);

    let config = "pipeline: {processors: [switch: [{check: this.n, processors: []}]]}";
    run(&folder(), config, r#"{"n":5}"#).failed(1, &["expected a bool"]);
}

#[test]
fn a_branch_puts_its_result_into_the_message() {
    let branch = "
    - branch:
        request_map: |
          root = if this.n == 0 { deleted() } else { this.n }
          meta inner = \"yes\"
        processors: [for_each: [mapping: 'root.tenth = if this == 2 { throw(\"two\") } else { this / 10 }']]
        result_map: |
          root.tenth = this.tenth
          meta copied = metadata(\"inner\")
    - catch: [mutation: root.failed = error().has_suffix(\"two\")]
    - mutation: root.seen = [@inner, @copied]";
    let expected = [
        r#"{"n":1,"tenth":0.1,"seen":[null,"yes"]}"#,
        r#"{"n":0,"seen":[null,null]}"#,
        r#"{"n":2,"failed":true,"seen":[null,null]}"#,
    ];
    assert_eq!(lines(branch, r#"{"n":1} {"n":0} {"n":2}"#), expected);
}

#[test]
fn a_branch_leaves_a_payload_that_it_does_not_assign_and_cannot_add_to_text() {
    let config = |result: &str| {
        format!(
            "input: {{stdin: {{}}}}\npipeline: {{processors: [branch: {{request_map: root = 1, result_map: {result}}}]}}"
        )
    };
    let input = "{ \"spaced\": 1.0 }\nplain text\n";
    assert_eq!(printed(&folder(), &config("meta one = this"), input), input);
    assert_eq!(printed(&folder(), &config("root = this"), input), "1\n1\n");
    let ran = run(&folder(), &config("root.one = this"), input);
    assert_eq!(ran.failed(1, &["branch"]).stdout, b"{\"spaced\":1.0,\"one\":1}\n");
}

#[test]
fn a_sequence_of_one_input_is_that_input_and_a_log_has_fields() {
    let config = "
input:
  sequence:
    inputs:
      - generate: {mapping: root = 1, count: 1}
        processors: [mapping: root = this + 1]
  processors:
    - mapping: root = this * 10
    - log: {level: WARN, message: made, fields_mapping: root.n = this}";
    let ran = run(&folder(), config, "");
    assert_eq!(ran.failed(0, &[r#"made {"n":20}"#]).stdout, b"20\n");
    let two = "input: {sequence: {inputs: [stdin: {}, stdin: {}]}}";
    run(&folder(), two, "").failed(2, &["`sequence`: only `inputs` with one input is supported"]);
}
