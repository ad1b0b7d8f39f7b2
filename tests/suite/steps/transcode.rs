use serde_json::json;

use super::{check, decoded};
use crate::support::Pipeline;

#[test]
fn json_is_decoded_and_encoded_without_loss() {
    let exact = r#"{"z":18446744073709551615,"a":-9007199254740993,"d":0.10000000000000000000010,"e":1E400,"s":"<é>"}"#;
    let deep = "[".repeat(101);
    check(
        &decoded().step("json.encode", json!({"field": ".Payload.After"})),
        &[
            (exact, Ok(exact)),
            (r#" { "a" : [ 1 , "\u0062" ] } "#, Ok(r#"{"a":[1,"b"]}"#)),
            ("[1]", Ok("[1]")),
            (r#""text""#, Ok(r#""text""#)),
            ("null", Ok("null")),
            (r#"{"a":[1,}"#, Err("field a[1]: invalid JSON")),
            ("{} {}", Err("nothing after the document")),
            (&deep, Err("limits.nesting")),
        ],
    );
}

#[test]
fn nested_json_is_a_string() {
    let field = json!({"field": ".Payload.After.a"});
    let (text, structured) = (r#"{"a":"{\"b\":\"\\n\"}"}"#, r#"{"a":{"b":"\n"}}"#);
    let unchanged = [("{}", Ok("{}")), (r#"{"a":null}"#, Ok(r#"{"a":null}"#)), ("null", Ok("null"))];
    let [decode, encode] = ["json.decode", "json.encode"].map(|plugin| decoded().step(plugin, field.clone()));
    check(&decode, &[(text, Ok(structured)), (structured, Ok(structured)), (r#"{"a":""}"#, Ok(r#"{"a":null}"#))]);
    check(&encode, &[(structured, Ok(text))]);
    check(&decode, &unchanged);
    check(&encode, &unchanged);
}

#[test]
fn base64_goes_both_ways() {
    let [whole, nested] = [".Payload.After", ".Payload.After.a"].map(|field| json!({"field": field}));
    check(&Pipeline::new().step("base64.encode", whole.clone()), &[("a?>b", Ok("YT8+Yg=="))]);
    check(
        &Pipeline::new().step("base64.decode", whole),
        &[("YT8+Yg==", Ok("a?>b")), ("YT8-Yg", Ok("a?>b")), ("YT8+Y!==", Err("is not base64"))],
    );
    check(
        &decoded().step("base64.decode", nested.clone()),
        &[(r#"{"a":"YT8+\r\nYg=="}"#, Ok(r#"{"a":"a?>b"}"#)), (r#"{"a":1}"#, Err("is a number")), ("{}", Ok("{}"))],
    );
    check(
        &decoded().step("base64.decode", nested.clone()).step("base64.encode", nested.clone()),
        &[(r#"{"a":"/wA="}"#, Ok(r#"{"a":"/wA="}"#))],
    );
    check(
        &decoded().step("base64.encode", nested),
        &[(r#"{"a":1.50}"#, Ok(r#"{"a":"MS41MA=="}"#)), (r#"{"a":[]}"#, Err("is an array")), ("null", Ok("null"))],
    );
}
