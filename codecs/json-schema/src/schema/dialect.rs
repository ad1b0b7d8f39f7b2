//! The drafts, and what `$schema` selects.

use std::fmt;

use schemaduct_value::Value;

/// A version of JSON Schema. They are ordered by age.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "these are the drafts' names")]
pub enum Draft {
    Draft4,
    Draft6,
    /// The draft of a schema that names none, as in Confluent's Java client.
    #[default]
    Draft7,
    Draft2019,
    Draft2020,
}

/// The keywords that have a meaning in one schema resource.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Dialect {
    pub(super) draft: Draft,
    /// Whether a `$schema` has named the draft.
    pub(super) is_named: bool,
    /// A custom metaschema may leave out the vocabulary that has `type`, `minimum` and the like.
    pub(super) lacks_validation: bool,
}

impl Draft {
    /// The draft whose metaschema has this URI.
    pub(super) fn of_uri(uri: &str) -> Option<Self> {
        Some(match official_path(uri)? {
            "draft-04/schema" => Self::Draft4,
            "draft-06/schema" => Self::Draft6,
            "draft-07/schema" | "schema" => Self::Draft7,
            "draft/2019-09/schema" => Self::Draft2019,
            "draft/2020-12/schema" => Self::Draft2020,
            _ => return None,
        })
    }

    pub(super) fn id_keyword(self) -> &'static str {
        if self == Self::Draft4 { "id" } else { "$id" }
    }

    /// Whether the keywords beside a `$ref` count.
    pub(super) fn applies_siblings(self) -> bool {
        self >= Self::Draft2019
    }
}

impl Dialect {
    /// The dialect that a custom metaschema defines.
    pub(super) fn of_metaschema(metaschema: &Value) -> Option<Self> {
        let draft = Draft::of_uri(metaschema.get("$schema")?.as_str()?)?;
        let lacks_validation = matches!(metaschema.get("$vocabulary"), Some(Value::Object(vocabularies))
            if !vocabularies.iter().any(|(uri, _)| uri.ends_with("/vocab/validation")));
        Some(Self { draft, is_named: true, lacks_validation })
    }
}

impl fmt::Display for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Draft4 => "draft 4",
            Self::Draft6 => "draft 6",
            Self::Draft7 => "draft 7",
            Self::Draft2019 => "draft 2019-09",
            Self::Draft2020 => "draft 2020-12",
        })
    }
}

/// The path of a URI at json-schema.org, which people write with either scheme, and with or without a `#`.
pub(super) fn official_path(uri: &str) -> Option<&str> {
    let rest = uri.strip_prefix("https://").or_else(|| uri.strip_prefix("http://"))?;
    Some(rest.strip_prefix("json-schema.org/")?.trim_end_matches('#'))
}

/// One of the drafts' own metaschemas, which a `$ref` may name without a reference.
#[cfg(not(target_family = "wasm"))]
pub(super) fn metaschema(uri: &str) -> Option<&'static Value> {
    use std::sync::LazyLock;

    use referencing::meta::*;

    static ALL: LazyLock<Vec<Value>> = LazyLock::new(|| {
        let documents = [
            &DRAFT4,
            &DRAFT6,
            &DRAFT7,
            &DRAFT201909,
            &DRAFT201909_APPLICATOR,
            &DRAFT201909_CONTENT,
            &DRAFT201909_CORE,
            &DRAFT201909_FORMAT,
            &DRAFT201909_META_DATA,
            &DRAFT201909_VALIDATION,
            &DRAFT202012,
            &DRAFT202012_APPLICATOR,
            &DRAFT202012_CONTENT,
            &DRAFT202012_CORE,
            &DRAFT202012_FORMAT_ANNOTATION,
            &DRAFT202012_FORMAT_ASSERTION,
            &DRAFT202012_META_DATA,
            &DRAFT202012_UNEVALUATED,
            &DRAFT202012_VALIDATION,
        ];
        let parse = |text: String| Value::from_json(text.as_bytes(), &Default::default()).expect("it is JSON");
        documents.map(|document| parse(document.to_string())).into()
    });
    let path = official_path(uri)?;
    ALL.iter().find(|document| {
        let id = document.get("$id").or_else(|| document.get("id"));
        id.and_then(Value::as_str).and_then(official_path) == Some(path)
    })
}

#[cfg(target_family = "wasm")]
pub(super) fn metaschema(_: &str) -> Option<&'static Value> {
    None
}
