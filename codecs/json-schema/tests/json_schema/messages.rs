//! Reading and validating messages.

use schemaduct_json_schema::{Options, Plan};

use crate::{MODERN, assert_mentions, decode, parse, plan};

#[test]
fn output_is_one_line_with_the_same_digits_wherever_the_spaces_are() {
    let any = plan("true");
    for padding in 0..70 {
        let text = "x y".repeat(30)[..padding].to_owned();
        let compact = format!("{{'{text}':[12.30,-0,1E+400,18446744073709551616,'\\'\\\\ é/']}}");
        for spelling in [compact.clone(), compact.replace(":[", ":\r\n ["), format!("\u{feff}{compact}")] {
            assert_eq!(decode(&any, spelling).unwrap(), compact);
        }
        assert_eq!(decode(&any, compact.replace('é', "\\u00e9")).unwrap(), compact);
        for (escape, printed) in [("\\u001b", "\\u001b"), ("\\u001B", "\\u001b"), ("\\u000a", "\\n")] {
            assert_eq!(decode(&any, compact.replace('é', escape)).unwrap(), compact.replace('é', printed));
        }
        assert_eq!(decode(&any, compact.replace('/', "\\/")).unwrap(), compact);
    }
}

#[test]
fn ill_formed_json_is_refused_even_without_validation() {
    let lenient = Plan::new(&parse("{'properties':{'a':{'type':'null'}}}", &[]).unwrap(), Options::default()).unwrap();
    assert_eq!(decode(&lenient, "{'a':1}").unwrap(), "{'a':1}");
    let broken: [&[u8]; 10] =
        [b"", b"{'a':1", b"{'a':01}", b"[1,]", b"{} {}", b"NaN", b"'\xff'", b"{'\xc3':1}", b"'\\ud800'", b"'\n'"];
    for message in broken {
        assert_mentions(decode(&lenient, message), "(at byte ");
    }
}

#[test]
fn a_repeated_key_passes_only_with_the_same_value() {
    for plan in [plan("{}"), plan("{'items':{'properties':{'type':{}},'maxProperties':2}}")] {
        assert_eq!(decode(&plan, "[{'type':'dog','n':1,'\\u0074ype':'dog'}]").unwrap(), "[{'type':'dog','n':1}]");
        assert_eq!(decode(&plan, "[{'type':'dog','type':'dog'}]").unwrap(), "[{'type':'dog'}]");
        assert_mentions(decode(&plan, "[{'type':'dog','type':'cat'}]"), "field [0].type: the key is given twice");
    }
}

#[test]
fn numbers_are_judged_by_their_digits() {
    let cases = [
        ("'maximum':9007199254740992", "9007199254740992", "9007199254740993"),
        ("'minimum':0.1", "0.10000000000000000001", "0.09999999999999999999"),
        ("'exclusiveMinimum':0", "1e-999", "-0.0"),
        ("'exclusiveMaximum':1e400", "9.9e399", "10e399"),
        ("'multipleOf':0.01", "19.99", "19.991"),
        ("'multipleOf':0.01", "0.0000", "1e-3"),
        ("'multipleOf':3", "123456789012345678901234567890123456789012", "1e999999999"),
        ("'multipleOf':1024", "1e10", "1e9"),
        ("'type':'integer'", "1.5e300", "1.00000000000000000001"),
        ("'const':18446744073709551617", "1844674407370955161.70e1", "18446744073709551616"),
        ("'uniqueItems':true", "[9007199254740992,9007199254740993]", "[{'a':1,'b':0},{'b':-0,'a':1.0}]"),
        ("'$schema':'http://json-schema.org/draft-04/schema#','type':'integer'", "100000000000000000000", "1.0"),
    ];
    for (keyword, valid, invalid) in cases {
        let plan = plan(&format!("{{{keyword}}}"));
        assert_eq!(decode(&plan, valid).as_deref(), Ok(valid), "{keyword}");
        assert!(decode(&plan, invalid).is_err(), "{keyword} takes {invalid}");
    }
}

#[test]
fn a_breach_names_the_path_and_the_keyword() {
    let cases = [
        ("'type':['string','null']", "1", ": expected null or a string, found a number (type)"),
        ("'oneOf':[{'type':'null'},{'type':'integer'}]", "''", ": expected null or an integer, found a string (oneOf)"),
        ("'oneOf':[{'type':'null'},{'type':'integer'}]", "1.5", ": expected an integer, found 1.5 (type)"),
        ("'enum':['a','b']", "'c'", ": 'c' is not one of ['a','b'] (enum)"),
        ("'minimum':1", "0", ": 0 is less than 1 (minimum)"),
        ("'maxLength':1", "'éé'", ": expected at most 1 characters, found 2 (maxLength)"),
        ("'pattern':'^a'", "'b'", ": 'b' does not match '^a' (pattern)"),
        ("'required':['id']", "{}", ".id: the property is missing (required)"),
        ("'additionalProperties':false", "{'x':1}", ".x: the schema does not allow it (additionalProperties)"),
        ("'unevaluatedItems':false", "[1]", "[0]: the schema does not allow it (unevaluatedItems)"),
        ("'uniqueItems':true", "[1,2,2]", "[1]: the item comes again later (uniqueItems)"),
        ("'oneOf':[{},{'minimum':0}]", "1", ": the value matches both branch 0 and 1 (oneOf)"),
        (
            "'anyOf':[{'properties':{'t':{'const':1}}},{'properties':{'n':{'maximum':1}}}]",
            "{'t':2,'n':2}",
            ".n: 2 is more than 1 (maximum), and no other branch of anyOf matches",
        ),
    ];
    for (keywords, value, breach) in cases {
        let plan = plan(&format!("{{{MODERN},'properties':{{'v':{{'items':{{{keywords}}}}}}}}}"));
        assert_eq!(decode(&plan, format!("{{'v':[{value}]}}")), Err(format!("field v[0]{breach}")));
    }
}

#[test]
fn an_object_may_have_more_properties_than_a_word_has_bits() {
    let list = |form: &str, names: &mut dyn Iterator<Item = usize>| {
        names.map(|name| form.replace('N', &format!("'p{name}'"))).collect::<Vec<_>>().join(",")
    };
    let plan = plan(&format!("{{'required':[{}]}}", list("N", &mut (0..130))));
    assert!(decode(&plan, format!("{{{}}}", list("N:1", &mut (0..130).rev()))).is_ok());
    assert_mentions(decode(&plan, format!("{{{}}}", list("N:1", &mut (0..129).chain([64])))), "field p129: ");
}
