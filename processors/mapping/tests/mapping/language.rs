//! The table of cases.

use schemaduct_mapping::Mapping;
use schemaduct_sdk::{Form, OwnedData};

use crate::{outcome, tree};

const CASES: &str = include_str!("cases.txt");

pub(crate) struct Case {
    pub(crate) processor: &'static str,
    pub(crate) input: &'static str,
    pub(crate) mapping: String,
    expected: &'static str,
}

pub(crate) fn cases() -> Vec<Case> {
    let (mut processor, mut input, mut cases) = ("", "", Vec::new());
    for line in CASES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split_once(' ') {
            Some(("processor", name)) => processor = name,
            Some(("input", text)) => input = text,
            _ => {
                let (mapping, expected) =
                    [" ==> ", " =/> ", " --> "].iter().find_map(|arrow| line.split_once(arrow)).unwrap();
                let mapping = mapping.split(";;").map(str::trim).collect::<Vec<_>>().join("\n");
                cases.push(Case { processor, input, mapping, expected });
            }
        }
    }
    cases
}

#[test]
fn each_case_holds_from_text_and_from_a_tree_to_either_form() {
    let mut wrong = Vec::new();
    for Case { processor, input, mapping, expected } in cases() {
        for input in [Some(OwnedData::from(input)), tree(input).map(OwnedData::Tree)].into_iter().flatten() {
            for form in [Form::Json, Form::Tree] {
                let got = outcome(processor, &[("mapping", &mapping)], input.clone(), form);
                let holds = match expected.split_once(": ") {
                    Some((kind @ ("error" | "refused"), text)) => got.starts_with(kind) && got.contains(text),
                    _ => got == expected,
                };
                wrong.extend((!holds).then(|| format!("{mapping}\n  expected {expected}\n       got {got}")));
            }
        }
    }
    wrong.dedup();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_function_and_method_has_a_case_that_succeeds() {
    let mut cases = cases();
    cases.retain(|case| !case.expected.starts_with("error") && !case.expected.starts_with("refused"));
    // A name that is near none is answered with all of them.
    for (call, before) in [("zzzzzzzz()", &[' ', '[', '('][..]), ("this.zzzzzzzz()", &['.'])] {
        let message = call.parse::<Mapping>().err().unwrap().message;
        let names: Vec<_> = message.split('`').skip(3).step_by(2).collect();
        assert!(names.len() > 15, "{message}");
        for name in names {
            let is_called =
                |case: &Case| before.iter().any(|c| format!(" {}", case.mapping).contains(&format!("{c}{name}(")));
            assert!(cases.iter().any(is_called), "no case calls {name}");
        }
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let mapping = "\u{feff}\r\nroot.a = \"\"\"x\r\ny\"\"\" # note\r\nif true {\r\n\troot.b = [\r\n1,\r\n]\r\n}\r\n";
    assert_eq!(outcome("mapping", &[("mapping", mapping)], "{}".into(), Form::Json), r#"{"a":"x\ny","b":[1]}"#);
}

#[test]
fn blank_lines_in_front_count_in_the_place_of_an_error() {
    let got = outcome("mapping", &[("mapping", "\n\n  root = ?")], "{}".into(), Form::Json);
    assert_eq!(got, r#"refused: `mapping`: line 3, column 10: expected an expression, found "?""#);
    assert_eq!(outcome("mapping", &[], "{}".into(), Form::Json), "refused: `mapping`: is required");
}
