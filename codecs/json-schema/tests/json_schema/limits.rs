//! Input that would take too much stack or time. Without its bound, each of these would not end.

use crate::{MODERN, assert_mentions, decode, parse, plan};

fn nested(depth: usize, open: &str, innermost: &str, close: &str) -> String {
    [open.repeat(depth), innermost.into(), close.repeat(depth)].concat()
}

#[test]
fn nesting_is_bounded() {
    for plan in [plan("{}"), plan("{'anyOf':[{'maxItems':0},{'allOf':[{'items':{'$ref':'#'}},{}]}]}")] {
        assert!(decode(&plan, nested(100, "[", "", "]")).is_ok());
        assert_mentions(decode(&plan, nested(100_000, "[", "", "]")), "limits.nesting");
    }
    assert_mentions(parse(&nested(100_000, "{'not':", "{}", "}"), &[]), "limits.nesting");
    let applicators = plan(&nested(40, "{'allOf':[{},", "{'items':{'$ref':'#'}}", "]}"));
    assert_mentions(decode(&applicators, nested(100, "[", "", "]")), "limits.nesting");
}

#[test]
fn a_recursive_union_takes_no_exponential_time() {
    let branch = |op| format!("{{'properties':{{'arg':{{'$ref':'#'}},'op':{{'const':{op}}}}}}}");
    let plan = plan(&format!("{{{MODERN},'oneOf':[{},{}],'unevaluatedProperties':false}}", branch(1), branch(2)));
    assert!(decode(&plan, nested(60, "{'arg':", "{'op':1}", ",'op':2}")).is_ok());
    assert_mentions(decode(&plan, nested(60, "{'arg':", "{'op':3}", ",'op':2}")), "arg.op: expected 1, found 3");
}

#[test]
fn references_that_multiply_are_refused() {
    let twice = |n| format!("'d{n}':{{'allOf':[{{'$ref':'#/$defs/d{0}'}},{{'$ref':'#/$defs/d{0}'}}]}}", n + 1);
    let definitions: Vec<_> = (0..60).map(twice).collect();
    let text = format!("{{'$ref':'#/$defs/d0','$defs':{{{},'d60':true}}}}", definitions.join(","));
    assert_mentions(parse(&text, &[]), "subschemas to one value");
}

#[test]
fn the_time_of_a_pattern_is_bounded() {
    let text = format!("'{}!'", "a".repeat(100));
    assert_mentions(decode(&plan("{'pattern':'^(a+)+$'}"), &text), "does not match");
    assert_mentions(decode(&plan("{'not':{'pattern':'^(a+)+\\\\1$'}}"), &text), "over the limit");
}
