use schemaduct_value::{Label, Sink, Temporal, TemporalKind, TreeSink};

use crate::printed;

fn one_of_each(sink: &mut impl Sink) {
    let abandoned_root = sink.mark();
    sink.begin_list(0);
    sink.item();
    sink.int(1);
    sink.roll_back(abandoned_root);

    sink.begin_object(2);
    let abandoned_member = sink.mark();
    sink.key("gone".into()).unwrap();
    sink.begin_object(0);
    sink.roll_back(abandoned_member);
    sink.field(&Label::new("a field name that is longer than one block", 0));
    sink.begin_object(0);
    sink.end_object();
    sink.key("\"".into()).unwrap();
    sink.begin_list(0);
    let items: [&dyn Fn(&mut _); 10] = [
        &Sink::null,
        &|sink| Sink::bool(sink, false),
        &|sink| Sink::float(sink, 0.1),
        &|sink| Sink::double(sink, -0.0),
        &|sink| Sink::double(sink, f64::NAN),
        &|sink| Sink::bytes(sink, b"\xff"),
        &|sink| Sink::symbol(sink, &Label::new("RED", 0)),
        &|sink| Sink::decimal(sink, b"\xff", 2).unwrap(),
        &|sink| Sink::temporal(sink, Temporal::new(TemporalKind::Time, 1, 5_000).unwrap()),
        &|sink| Sink::uuid(sink, [0xab; 16]),
    ];
    for item in items {
        sink.item();
        item(sink);
    }
    sink.end_list();
    sink.end_object();
}

#[test]
fn both_sinks_give_the_same_json() {
    let expected = concat!(
        r#"{"a field name that is longer than one block":{},"\"":[null,false,0.1,-0.0,"NaN","/w==","RED","-0.01","#,
        r#""00:00:01.000005","abababab-abab-abab-abab-abababababab"]}"#
    );
    assert_eq!(printed(|sink| one_of_each(sink)), expected);
    let mut tree = TreeSink::default();
    one_of_each(&mut tree);
    assert_eq!(tree.take().to_string(), expected);
}
