use schemaduct_sdk::{Content, Field, Form, Needs, Part, Reference, Usage};

use crate::field;

#[test]
fn spellings_name_the_same_field() {
    for (text, printed) in [
        (".Payload.After", ".Payload.After"),
        ("$.Payload.After", ".Payload.After"),
        (".payload.after.key", ".Payload.After.key"),
        (r#".Payload["Before"]["a b"].größe"#, r#".Payload.Before["a b"].größe"#),
        (r#".Key["a\"b"]"#, r#".Key["a\"b"]"#),
        (r#".metadata["opencdc.collection"]"#, r#".Metadata["opencdc.collection"]"#),
    ] {
        assert_eq!(field(text).to_string(), printed);
    }
    for text in ["", ".", "$"] {
        assert_eq!(text.parse(), Ok(Reference::Record));
    }
    assert_eq!(".position".parse(), Ok(Reference::Position));
}

#[test]
fn wrong_references_say_why() {
    for (text, reason) in [
        ("Payload.After", "begin with a dot"),
        (r#"["Key"]"#, "begin with a dot"),
        (".Payload.After.", "followed by a name"),
        (".Key.1st", "followed by a name"),
        (".Key.a-b", "other characters"),
        (".Key[0]", "no array indexes"),
        (r#".Key["a"#, "quote is not closed"),
        (r#".Key["a""#, "bracket is not closed"),
        ("$.key", "must begin with .Position"),
        (r#".Payload["after"]"#, "only Before and After"),
        (".Position.x", "nothing below"),
        (".Metadata.a.b", r#".Metadata["a.b"]"#),
        (".Payload", "name .Key"),
    ] {
        let message = text.parse::<Field>().unwrap_err().to_string();
        assert!(message.contains(reason), "{text}: {message}");
    }
}

#[test]
fn a_tree_is_needed_only_up_to_the_step_that_replaces_it() {
    let (after, key) = (Field::from(Part::After), Field::from(Part::Key));
    let encoder = Usage::NONE.replaces(&after, Content::Raw);
    assert_eq!(encoder.leaves(Part::After), Some(Content::Raw));
    assert_eq!(encoder.needs(Needs::TREES).form(&after), Form::Json);
    assert_eq!(encoder.needs(Needs::TREES).form(&key), Form::Tree);

    let nested = Usage::NONE.replaces(&field(".Payload.After.a"), Content::Raw);
    assert_eq!(nested.leaves(Part::After), None);
    assert_eq!(nested.needs(Needs::JSON).form(&after), Form::Tree);
    assert_eq!(nested.needs(Needs::JSON).form(&key), Form::Json);
}
