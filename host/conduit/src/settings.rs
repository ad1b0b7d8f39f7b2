//! A processor's settings inside Conduit: those that a module adds, those that it must refuse, and its specification.

use std::collections::BTreeMap;

use schemaduct_sdk::settings::{Parameter, ParameterType, Validation};
use schemaduct_sdk::{Field, Form, Needs, Part, Settings, choice, settings};
use schemaduct_value::Limits;

use crate::{Module, messages};

const NO_FILES: &str = "a module cannot read files";
const NO_CREDENTIALS: &str = "Conduit lets no module send credentials itself; put the whole Authorization header in \
    the variable CONDUIT_SECRET_<NAME>, and set `auth.secretRef` and `sdk.egress.secretRefs` to that name";
const URL: &str = "The registry: `http(s)://...`, comma-separated for failover. `sdk.egress.allow` must list it.";

/// The keys, or their beginnings, that cannot work, each with the reason.
const REFUSED: [(&str, &str); 9] = [
    ("config", "a module cannot read files; set `url` and `auth.secretRef`"),
    ("tls.", "Conduit makes the connection, with its host's roots and no client certificate"),
    ("auth.basic.", NO_CREDENTIALS),
    ("auth.bearer.", NO_CREDENTIALS),
    ("auth.oauth.", NO_CREDENTIALS),
    ("schema.file.", NO_FILES),
    ("schema.reader.path", NO_FILES),
    ("registry.timeout", "a module has no clock, and waits until an outage is over"),
    ("registry.requestTimeout", "Conduit makes the requests; set `sdk.egress.timeout`"),
];

settings! {
    /// What a module adds to its processor's settings.
    struct ModuleSettings {
        /// How to store what is decoded: as `structured` data, or as exact `json` text.
        output: OutputForm => "output" = "structured",
        /// The name of the secret that Conduit sends as the `Authorization` header. `sdk.egress.secretRefs` must list
        /// it.
        secret: Option<String> => "auth.secretRef",
        /// Whether a raw key is bare Avro when the metadata names a schema for it.
        decode_key: bool => "sdk.schema.decode.key.enabled" = "true",
        /// Whether a raw payload is bare Avro when the metadata names a schema for it.
        decode_payload: bool => "sdk.schema.decode.payload.enabled" = "true",
        /// Has no effect: the result is never turned into bare Avro.
        _encode_key: Option<bool> => "sdk.schema.encode.key.enabled",
        /// Has no effect: the result is never turned into bare Avro.
        _encode_payload: Option<bool> => "sdk.schema.encode.payload.enabled",
    }
}

choice! {
    /// How decoded data is stored.
    pub(crate) enum OutputForm {
        Structured = "structured",
        Json = "json",
    }
}

/// What the module needs to know of valid settings.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) part: Part,
    pub(crate) path: Vec<String>,
    pub(crate) limits: Limits,
    pub(crate) connect_types: bool,
    pub(crate) output: OutputForm,
    pub(crate) secret: Option<String>,
    pub(crate) is_encoder: bool,
    pub(crate) is_inferring: bool,
    pub(crate) keeps_member_order: bool,
    /// Whether the field may be, or lie in, bare Avro.
    pub(crate) reads_attached: bool,
    pub(crate) template_reads_metadata: bool,
    pub(crate) template_reads_data: bool,
    /// Whether the template reads the key, or the payload, that the field is not in, and that may be bare Avro.
    pub(crate) template_reads_attached: bool,
}

impl Setup {
    /// Whether the metadata names one schema for `part` and for the field.
    pub(crate) fn shares_schema(&self, part: Part) -> bool {
        (part == Part::Key) == (self.part == Part::Key)
    }
}

/// Checks the settings, and reports every fault.
pub(crate) fn configure<M: Module>(given: &BTreeMap<String, String>) -> Result<(M::Settings, Setup), String> {
    let given: BTreeMap<_, _> = given.iter().map(|(key, value)| (key.trim(), value.trim())).collect();
    let mut faults = Vec::new();
    let mut refuse = |key: &str, why: &str| faults.push(format!("`{key}`: {why}"));
    if given.get("url").is_none_or(|url| url.is_empty()) {
        refuse("url", "is required, since Conduit's own schema service cannot look a schema up by its ID");
    }
    let mut usable = Vec::new();
    for (&key, &value) in &given {
        match refusal(key, value) {
            Some(why) => refuse(key, &format!("cannot work inside Conduit: {why}")),
            None => usable.push((key, value)),
        }
    }
    let parsed = <(M::Settings, ModuleSettings)>::from_pairs(usable).map_err(|more| {
        // A key that was refused has been left out, and must not be reported as missing too.
        let is_new =
            |message: &String| !faults.iter().any(|fault| fault.split(':').next() == message.split(':').next());
        let more: Vec<_> = more.0.into_iter().map(|fault| fault.message).filter(is_new).collect();
        faults.extend(more);
    });
    let Some((settings, module)) = parsed.ok().filter(|_| faults.is_empty()) else { return Err(faults.join("; ")) };

    let common = M::common(&settings);
    let Field::Data(part, path) = common.field.clone() else {
        return Err("`field`: cannot work inside Conduit: its metadata holds neither frames nor structured data".into());
    };
    let (decodes_attached, decodes_other, others): (_, _, &[Part]) = match part {
        Part::Key => (module.decode_key, module.decode_payload, &[Part::Before, Part::After]),
        _ => (module.decode_payload, module.decode_key, &[Part::Key]),
    };
    // Only a subject's template looks into another part than that of the field.
    let needs = M::usage(&settings).needs(Needs::JSON);
    let is_read = |&other: &Part| other != part && needs.form(&other.into()) == Form::Tree;
    let setup = Setup {
        limits: common.registry.limits.into(),
        connect_types: common.connect_types,
        output: module.output,
        secret: module.secret,
        is_encoder: M::IS_ENCODER,
        is_inferring: M::is_ordered(&settings),
        keeps_member_order: M::KEEPS_MEMBER_ORDER,
        reads_attached: decodes_attached && (M::IS_ENCODER || !path.is_empty()),
        template_reads_metadata: given.iter().any(|(key, value)| key.ends_with(".subject") && value.contains("{{")),
        template_reads_data: Part::ALL.iter().any(is_read),
        template_reads_attached: decodes_other && others.iter().any(is_read),
        part,
        path,
    };
    Ok((settings, setup))
}

pub(crate) fn specification<M: Module>() -> messages::Specification {
    let parameters = <(M::Settings, ModuleSettings)>::parameters().into_iter();
    messages::Specification {
        name: M::NAME.into(),
        summary: M::SUMMARY.into(),
        description: M::DESCRIPTION.into(),
        version: format!("v{}", M::VERSION),
        author: "schemaduct".into(),
        parameters: parameters.filter(|parameter| refused_key(&parameter.key).is_none()).map(describe).collect(),
        stateless: M::IS_STATELESS,
        structured_values_v2: true,
    }
}

fn refusal(key: &str, value: &str) -> Option<&'static str> {
    match key {
        _ if value.is_empty() => None,
        "url" if value.starts_with("embedded:") => Some("a module cannot read files; use `schemaduct registry serve`"),
        "url" if value.contains('@') => Some(NO_CREDENTIALS),
        // Errors quote the name, and `sdk.egress.secretRefs` could never list this one.
        "auth.secretRef" if value.contains(char::is_whitespace) => Some(NO_CREDENTIALS),
        "schema.strategy" if value == "file" => Some("a module cannot read files; use `preRegistered`"),
        "schema.idPlacement" if value == "header" => Some("its metadata must be UTF-8, and an ID is binary"),
        _ => refused_key(key),
    }
}

fn refused_key(key: &str) -> Option<&'static str> {
    REFUSED.iter().find(|(beginning, _)| key.starts_with(beginning)).map(|(_, why)| *why)
}

fn describe(mut parameter: Parameter) -> (String, messages::Parameter) {
    if parameter.key == "url" {
        parameter.description = URL.into();
        parameter.validations.push(Validation::Required);
    }
    let Parameter { key, description, default, kind, validations, .. } = parameter;
    let kind = match kind {
        ParameterType::String => 1,
        ParameterType::Int => 2,
        ParameterType::Float => 3,
        ParameterType::Bool => 4,
        ParameterType::File => 5,
        ParameterType::Duration => 6,
    };
    let validations = validations.into_iter().filter_map(|validation| {
        let (kind, value) = match validation {
            Validation::Required => (1, String::new()),
            Validation::GreaterThan(bound) => (2, bound.to_string()),
            Validation::Inclusion(values) => {
                let usable = values.iter().copied().filter(|value| refusal(&key, value).is_none());
                (4, usable.collect::<Vec<_>>().join(","))
            }
            _ => return None,
        };
        Some(messages::Validation { kind, value })
    });
    let validations = validations.collect();
    (key, messages::Parameter { default: default.into(), description, kind, validations })
}
