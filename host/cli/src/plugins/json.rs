//! A plugin's specification in Conduit's shape.

use schemaduct_sdk::settings::{Parameter, Validation};
use serde_json::{Map, Value, json};

use super::Plugin;

/// A processor has `parameters`, and a connector has `sourceParams` and `destinationParams`.
pub(super) fn spec(plugin: &Plugin) -> Value {
    let (_, first) = &plugin[0];
    let joined = |part: fn(&schemaduct_sdk::Spec) -> &'static str, between| {
        plugin.iter().map(|(_, spec)| part(spec)).filter(|text| !text.is_empty()).collect::<Vec<_>>().join(between)
    };
    let mut json = json!({
        "name": first.name,
        "summary": joined(|spec| spec.summary, " "),
        "description": joined(|spec| spec.description, "\n\n"),
        "version": format!("v{}", first.version),
        "author": first.author,
    });
    for (role, spec) in plugin {
        let key = if *role == "processor" { "parameters".into() } else { format!("{role}Params") };
        json[key] = spec.parameters.iter().map(|one| (one.key.clone(), parameter(one))).collect::<Map<_, _>>().into();
    }
    json
}

fn parameter(parameter: &Parameter) -> Value {
    let validation = |rule: &Validation| json!({"type": rule.name(), "value": rule.value()});
    json!({
        "type": parameter.kind.name(),
        "default": parameter.default,
        "description": parameter.description,
        "validations": Vec::from_iter(parameter.validations.iter().map(validation)),
    })
}
