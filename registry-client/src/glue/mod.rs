//! The AWS Glue Schema Registry.
//!
//! Glue's schemas are subjects here, and the UUID of a schema version is a [`SchemaId::Guid`].

mod api;
mod imports;
mod url;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use schemaduct_net::Backoff;
use schemaduct_net::aws::Aws;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

use self::api::Api;
pub(crate) use self::url::GlueUrl;
use self::url::is_name;
use crate::error::found;
use crate::{
    Cancel, Config, Error, ErrorKind, Format, Registration, Result, Schema, SchemaId, SchemaSource, SubjectVersion,
    Version, network,
};

/// How long a version may be pending before that counts as an outage, which is logged.
const PENDING_GRACE: Duration = Duration::from_secs(5);
/// The most characters in a schema.
const MAX_DEFINITION: usize = 170_000;

/// A registry of AWS Glue, at `glue://REGION/REGISTRY`.
///
/// A call makes one attempt and remembers nothing, so a pipeline puts a `CachedSource` over it.
pub struct GlueSource {
    api: Api,
    url: GlueUrl,
    cancel: Cancel,
}

/// What `GetSchemaVersion` gives.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SchemaVersion {
    schema_version_id: String,
    schema_definition: String,
    data_format: String,
    /// Ends in `schema/REGISTRY/NAME`.
    schema_arn: String,
    version_number: u32,
    status: Status,
}

/// What the calls that find or make a version have in common.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Registered {
    schema_version_id: String,
}

/// Glue stores a new version first, and checks its compatibility afterwards.
#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Available,
    Pending,
    Failure,
    Deleting,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page<T> {
    schemas: Vec<T>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListedSchema {
    schema_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListedVersion {
    version_number: u32,
    status: Status,
}

impl GlueSource {
    /// Validates `config`, and reads the environment and the AWS profile. It makes no request.
    pub fn new(config: &Config, cancel: &Cancel) -> Result<Self> {
        config.require_valid()?;
        let url = config.glue_address().ok_or("must start with glue://").and_then(GlueUrl::parse);
        let url = url.map_err(|fault| Error::new(ErrorKind::Setup, format!("url {fault}")))?;
        let aws = Aws::new(url.aws.clone(), cancel)?;
        let config = Config { tls_ca_cert: config.tls_ca_cert.clone().or_else(|| aws.ca_bundle()), ..config.clone() };
        Ok(Self { api: Api::new(aws, network::client(&config, 1, cancel)?)?, url, cancel: cancel.clone() })
    }

    /// An ID names no registry, so it is found in any of the account's registries in the region.
    fn by_id(&self, id: &str) -> Result<SchemaVersion> {
        self.api.call("GetSchemaVersion", &json!({"SchemaVersionId": id}))
    }

    fn by_number(&self, subject: &str, version: Version) -> Result<SchemaVersion> {
        let number = match version {
            Version::Latest => json!({"LatestVersion": true}),
            Version::Number(number) => json!({"VersionNumber": number}),
        };
        self.api.call("GetSchemaVersion", &json!({"SchemaId": self.schema_id(subject)?, "SchemaVersionNumber": number}))
    }

    fn by_frame_id(&self, id: SchemaId) -> Result<SchemaVersion> {
        match id {
            SchemaId::Guid(guid) => self.by_id(&guid.to_string()),
            _ => Err(Error::new(ErrorKind::NotFound, "Glue names its schemas by UUID, so this is another registry's")),
        }
    }

    /// The highest version that may be written with. One that has failed, or is pending, has a number too.
    fn latest_available(&self, subject: &str) -> Result<SchemaVersion> {
        let latest = self.by_number(subject, Version::Latest)?;
        if latest.status == Status::Available {
            return Ok(latest);
        }
        for number in (1..latest.version_number).rev() {
            let earlier = found(self.by_number(subject, Version::Number(number)))?;
            if let Some(earlier) = earlier.filter(|earlier| earlier.status == Status::Available) {
                return Ok(earlier);
            }
        }
        self.wait_until_available(latest)
    }

    fn wait_until_available(&self, mut version: SchemaVersion) -> Result<SchemaVersion> {
        let (started, mut backoff) = (Instant::now(), Backoff::new(Duration::from_millis(100), Duration::from_secs(1)));
        while version.status == Status::Pending && started.elapsed() < PENDING_GRACE {
            // Cancellation ends the sleep, and fails the call after it.
            self.cancel.sleep(backoff.next_delay());
            version = self.by_id(&version.schema_version_id)?;
        }
        let (kind, state) = match version.status {
            Status::Available => return Ok(version),
            Status::Pending => (ErrorKind::Outage, "is still PENDING in Glue"),
            Status::Deleting => (ErrorKind::NotFound, "is being deleted from Glue"),
            Status::Failure => (
                ErrorKind::Rejected,
                "has the status FAILURE in Glue: it is incompatible with an earlier version, under the schema's \
                 compatibility mode",
            ),
        };
        Err(Error::new(kind, format!("version {} {state}", version.version_number)))
    }

    /// It looks first, so that a writer of known schemas needs no permission to register.
    fn find_or_add(&self, subject: &str, schema: &Schema) -> Result<SchemaVersion> {
        check_fits(schema)?;
        let input = json!({"SchemaId": self.schema_id(subject)?, "SchemaDefinition": schema.text});
        let registered: Registered = match found(self.api.call("GetSchemaByDefinition", &input))? {
            Some(known) => known,
            None => match found(self.by_number(subject, Version::Latest))? {
                Some(latest) => {
                    // Registering names no format, and some texts are valid in two.
                    latest.require_format(schema)?;
                    self.api.call("RegisterSchemaVersion", &input)?
                }
                None => self.create(subject, schema)?,
            },
        };
        let version = self.by_id(&registered.schema_version_id)?;
        version.require_format(schema)?;
        self.wait_until_available(version)
    }

    fn create(&self, subject: &str, schema: &Schema) -> Result<Registered> {
        let input = json!({
            "RegistryId": {"RegistryName": self.url.registry},
            "SchemaName": subject,
            "DataFormat": schema.format.as_str(),
            "Compatibility": self.url.compatibility,
            "SchemaDefinition": schema.text,
        });
        self.api.call("CreateSchema", &input)
    }

    fn list<T: DeserializeOwned>(&self, action: &str, mut input: Value) -> Result<Vec<T>> {
        let (mut items, mut tokens) = (Vec::new(), HashSet::new());
        input["MaxResults"] = 100.into();
        loop {
            let Page { schemas, next_token } = self.api.call(action, &input)?;
            items.extend(schemas);
            let Some(token) = next_token.filter(|token| !token.is_empty()) else { return Ok(items) };
            if !tokens.insert(token.clone()) {
                return Err(Error::new(ErrorKind::Setup, format!("Glue's {action} gave the same page twice")));
            }
            input["NextToken"] = token.into();
        }
    }

    fn schema_id(&self, subject: &str) -> Result<Value> {
        if !is_name(subject) {
            let why = "the name of a schema in Glue has 1 to 255 letters, digits and - _ $ # .";
            return Err(Error::new(ErrorKind::Rejected, why));
        }
        Ok(json!({"RegistryName": self.url.registry, "SchemaName": subject}))
    }
}

impl SchemaSource for GlueSource {
    /// A version's status does not matter here: its definition is what the message was written with.
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        self.by_frame_id(id).and_then(SchemaVersion::into_schema).map_err(|error| error.context(id))
    }

    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        let found = match version {
            Version::Latest => self.latest_available(subject),
            Version::Number(_) => self.by_number(subject, version).and_then(|found| self.wait_until_available(found)),
        };
        let found = found.and_then(|found| found.into_version(subject)).map_err(|error| match error.kind() {
            ErrorKind::NotFound if subject.ends_with("-value") => Error::new(
                error.kind(),
                format!("{error}; AWS's serializers name a schema after its topic, with no -value"),
            ),
            _ => error,
        });
        found.map_err(|error| error.context(format_args!("subject {subject:?} version {version}")))
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        match imports::find(subject) {
            Some(import) => Ok(Arc::new(import)),
            None => Ok(self.version(subject, Version::Number(version))?.schema),
        }
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        let added = self.find_or_add(subject, schema).and_then(|added| added.into_version(subject));
        added.map_err(|error| error.context(format_args!("cannot register under subject {subject:?}")))
    }

    fn subjects(&self) -> Result<Vec<String>> {
        let schemas = self.list("ListSchemas", json!({"RegistryId": {"RegistryName": self.url.registry}}))?;
        let mut names: Vec<_> = schemas.into_iter().map(|ListedSchema { schema_name }| schema_name).collect();
        names.sort();
        Ok(names)
    }

    fn versions(&self, subject: &str) -> Result<Vec<u32>> {
        let all = self.schema_id(subject).and_then(|id| self.list("ListSchemaVersions", json!({"SchemaId": id})));
        let all: Vec<ListedVersion> = all.map_err(|error| error.context(format_args!("subject {subject:?}")))?;
        let available = all.into_iter().filter(|version| version.status == Status::Available);
        let mut numbers: Vec<_> = available.map(|version| version.version_number).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn registrations(&self, id: SchemaId) -> Result<Vec<Registration>> {
        match self.by_frame_id(id) {
            Ok(found) => {
                let subject = found.schema_arn.rsplit('/').next().unwrap_or_default().to_owned();
                Ok(vec![Registration { subject, version: found.version_number }])
            }
            Err(error) if matches!(error.kind(), ErrorKind::Outage | ErrorKind::Cancelled) => Err(error),
            Err(_) => Ok(Vec::new()),
        }
    }

    fn takes_references(&self) -> bool {
        false
    }
}

impl fmt::Debug for GlueSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GlueSource").field("location", &self.url.location()).finish_non_exhaustive()
    }
}

impl SchemaVersion {
    fn require_format(&self, schema: &Schema) -> Result<()> {
        if self.data_format == schema.format.as_str() {
            return Ok(());
        }
        let why = format!("in Glue it has the format {:?}, and this schema is {}", self.data_format, schema.format);
        Err(Error::new(ErrorKind::Rejected, why))
    }

    fn into_schema(self) -> Result<Arc<Schema>> {
        let mut schema = Schema::new(self.data_format.parse()?, self.schema_definition);
        if schema.format == Format::Protobuf {
            schema.references = imports::references(&schema.text);
        }
        Ok(Arc::new(schema))
    }

    fn into_version(self, subject: &str) -> Result<SubjectVersion> {
        let guid = Uuid::parse_str(&self.schema_version_id);
        let guid = guid.map_err(|_| Error::new(ErrorKind::Setup, "Glue gave a SchemaVersionId that is no UUID"))?;
        Ok(SubjectVersion {
            subject: subject.to_owned(),
            version: self.version_number,
            id: SchemaId::Guid(guid),
            guid: Some(guid),
            global_id: None,
            schema: self.into_schema()?,
        })
    }
}

fn check_fits(schema: &Schema) -> Result<()> {
    let length = schema.text.chars().count();
    match schema.references.iter().find(|reference| imports::find(&reference.subject).is_none()) {
        Some(reference) => Err(crate::references::unsupported(&reference.name)),
        None if length > MAX_DEFINITION => {
            let why = format!("the schema has {length} characters, and Glue takes at most {MAX_DEFINITION}");
            Err(Error::new(ErrorKind::Rejected, why))
        }
        None => Ok(()),
    }
}
