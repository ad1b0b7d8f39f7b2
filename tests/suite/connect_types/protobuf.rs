//! The messages that Kafka Connect's Protobuf converter uses.

use schemaduct_registry_client::Format;
use schemaduct_value::types::Meaning;

use super::{Codec, both_ways, refused};

pub(super) const ROW: &str = "syntax = 'proto3';
    import 'confluent/type/decimal.proto'; import 'google/type/date.proto'; import 'google/type/timeofday.proto';
    message Row {
        confluent.type.Decimal price = 1; google.type.Date day = 2; google.type.TimeOfDay at = 3; VariableScaleDecimal rate = 4;
        confluent.type.Decimal total = 5 [(confluent.field_meta) = {params: [{key: 'scale', value: '2'}, {key: 'precision', value: '6'}]}];
        optional int32 small = 6 [(confluent.field_meta) = {params: [{key: 'connect.type', value: 'int16'}]}];
        message VariableScaleDecimal { int32 scale = 1; bytes value = 2; }
    }";

#[test]
fn decimals_dates_and_times_are_single_values() {
    let codecs = Codec::pair(Format::Protobuf, ROW);
    both_ways(&codecs, "{'price':{'value':'MDk=','precision':5,'scale':3}}", "{'price':'12.345'}");
    both_ways(&codecs, "{'price':{'value':'AA==','precision':1,'scale':2}}", "{'price':'0.00'}");
    both_ways(&codecs, "{'price':{'value':'/w==','precision':1,'scale':-3}}", "{'price':'-1e3'}");
    both_ways(&codecs, "{'day':{'year':1980,'month':1,'day':2},'at':{}}", "{'day':'1980-01-02','at':'00:00:00'}");
    both_ways(&codecs, "{'at':{'hours':12,'nanos':1}}", "{'at':'12:00:00.000000001'}");
    both_ways(&codecs, "{'rate':{'scale':-1,'value':'Dw=='}}", "{'rate':'15e1'}");
    let shapes = ["price", "day", "at", "rate"].map(|name| codecs[1].field(name).shape().to_string());
    assert_eq!(shapes, ["big-decimal", "date", "time-nanos", "big-decimal"]);
}

#[test]
fn a_message_that_its_value_would_not_give_back_stays_an_object() {
    let codecs = Codec::pair(Format::Protobuf, ROW);
    let objects = [
        "{'price':{'value':'MDk=','precision':0,'scale':3}}",
        "{'price':{'value':'','precision':0,'scale':0}}",
        "{'day':{'year':0,'month':1,'day':2}}",
        "{'day':{'year':1980,'month':1,'day':2,'@unknown':'SAE='}}",
        "{'at':{'hours':24,'minutes':0,'seconds':0,'nanos':0}}",
    ];
    objects.into_iter().for_each(|object| both_ways(&codecs, object, object));
}

#[test]
fn a_field_s_options_give_its_scale_precision_and_width() {
    let codecs = Codec::pair(Format::Protobuf, ROW);
    both_ways(&codecs, "{'total':{'value':'BM4=','precision':4,'scale':2}}", "{'total':'12.30'}");
    assert_eq!(codecs[1].encode("{'total':12.3}"), codecs[1].encode("{'total':'12.30'}"));
    refused(codecs[1].encode("{'total':'1.234'}"), "more than 2 digits after the point");
    refused(codecs[1].encode("{'total':'12345.6'}"), "does not fit a decimal of precision 6");
    for other in
        ["{'total':{'value':'ew==','precision':3,'scale':1}}", "{'total':{'value':'f///','precision':7,'scale':2}}"]
    {
        both_ways(&codecs, other, other);
    }
    assert_eq!(codecs[1].field("total").shape().to_string(), "decimal(6, 2)");
    assert_eq!([0, 1].map(|at| codecs[at].field("small").meaning().cloned()), [None, Some(Meaning::Int16)]);
}

#[test]
fn the_parts_of_a_message_are_merged_in_any_order() {
    // The day and the month, and then the field again with the year.
    let message = [0x12, 4, 0x18, 2, 0x10, 1, 0x12, 3, 0x08, 0xbc, 0x0f];
    assert_eq!(Codec::new(Format::Protobuf, ROW, true).decode(&message), "{'day':'1980-01-02'}");
}
