//! Connect's schemas, as Kafka's JsonConverter prints them, and as the other converters would translate them.

use serde_json::{Value, json};

pub(super) fn named(name: &str, base: &str) -> Value {
    json!({"type": base, "name": format!("io.debezium.{name}")})
}

pub(super) fn optional(mut schema: Value) -> Value {
    schema["optional"] = true.into();
    schema
}

/// A struct whose fields are the members of `fields`.
pub(super) fn row(fields: Value) -> Value {
    structure("shop.Row", fields.as_object().unwrap().iter().map(|(name, schema)| (&**name, schema.clone())))
}

pub(super) fn variable_scale_decimal() -> Value {
    structure(
        "io.debezium.data.VariableScaleDecimal",
        [("scale", json!({"type": "int32"})), ("value", json!({"type": "bytes"}))],
    )
}

pub(super) fn structured(kind: &str) -> Value {
    let names = match kind {
        "Date" => "year month day specialValue",
        "Time" => "hour minute second nanos precision",
        "Timestamp" => "year month day hour minute second nanos specialValue precision",
        "ZonedTime" => "hour minute second nanos offsetSeconds precision",
        "ZonedTimestamp" => "year month day hour minute second nanos offsetSeconds zoneId specialValue precision",
        _ => "years months days hours minutes seconds nanos precision",
    };
    let base = |name| match name {
        "specialValue" | "zoneId" => "string",
        "month" | "day" | "hour" | "minute" | "second" => "int8",
        "seconds" => "int64",
        _ => "int32",
    };
    let fields = names.split(' ').map(|name| (name, optional(json!({"type": base(name)}))));
    structure(&format!("io.debezium.time.Structured{kind}"), fields)
}

fn structure<'a>(name: &str, fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let fields = fields.into_iter().map(|(name, mut schema)| {
        schema["field"] = name.into();
        schema
    });
    json!({"type": "struct", "name": name, "fields": Value::from_iter(fields)})
}

/// It has no `logicalType`, so that the names alone count.
pub(super) fn avro(schema: &Value) -> Value {
    let mut own = match schema["type"].as_str().unwrap() {
        "struct" => {
            let fields = fields(schema).map(|(name, field)| json!({"name": name, "type": avro(field)}));
            json!({"type": "record", "name": schema["name"], "fields": Value::from_iter(fields)})
        }
        "array" => json!({"type": "array", "items": avro(&schema["items"])}),
        narrow @ ("int8" | "int16") => json!({"type": "int", "connect.type": narrow}),
        "int32" => json!({"type": "int"}),
        "int64" => json!({"type": "long"}),
        other => json!({"type": other}),
    };
    copy(schema, &mut own, [("name", "connect.name"), ("parameters", "connect.parameters")]);
    if schema["optional"] == true { json!(["null", own]) } else { own }
}

pub(super) fn json_schema(schema: &Value) -> Value {
    let mut own = match schema["type"].as_str().unwrap() {
        "struct" => {
            let properties = fields(schema).enumerate().map(|(index, (name, field))| {
                let mut property = json_schema(field);
                property["connect.index"] = index.into();
                (name, property)
            });
            json!({"type": "object", "properties": Value::from_iter(properties)})
        }
        "array" => json!({"type": "array", "items": json_schema(&schema["items"])}),
        "bytes" => json!({"type": "string", "connect.type": "bytes"}),
        "string" => json!({"type": "string"}),
        integer => json!({"type": "integer", "connect.type": integer}),
    };
    copy(schema, &mut own, [("name", "title"), ("parameters", "connect.parameters")]);
    if schema["optional"] == true { json!({"oneOf": [{"type": "null"}, own]}) } else { own }
}

fn fields(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    schema["fields"].as_array().unwrap().iter().map(|field| (field["field"].as_str().unwrap(), field))
}

fn copy(from: &Value, to: &mut Value, keys: [(&str, &str); 2]) {
    for (own, other) in keys.into_iter().filter(|(own, _)| from.get(own).is_some()) {
        to[other] = from[own].clone();
    }
}
