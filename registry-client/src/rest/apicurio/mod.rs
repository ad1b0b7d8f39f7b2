//! Apicurio Registry's own API, in its versions 2 and 3.
//!
//! An artifact is a subject, and its group is that subject's context: `:.shop:orders-value`.

mod json;

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Method};
use schemaduct_net::http::escape;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(super) use self::json::Problem;
use self::json::{Artifact, ArtifactReference, Created, Page, VersionMetadata, evident_format, is_plain, plain_number};
use super::servers::{Api, Call, Servers, Text};
use super::{Transport, list_all};
use crate::error::rejected;
use crate::schema::context_of;
use crate::{Config, Error, ErrorKind, Format, Reference, Registration, Result, Schema, SchemaId, SchemaSource};
use crate::{SubjectVersion, Version};

const DEFAULT_GROUP: &str = "default";
/// The registry's own default is 20.
const PAGE_SIZE: usize = 500;

/// An Apicurio Registry, reached through `E`. A call tries each URL once and remembers nothing.
pub struct ApicurioSource<E> {
    servers: Servers<E>,
    is_v2: bool,
    /// The group of subjects that name none.
    group: String,
}

/// An artifact's group and ID.
struct Coordinates {
    group: String,
    artifact: String,
}

impl<E: Transport> ApicurioSource<E> {
    /// Validates `config`, and then has `connect`, which is told the number of URLs, make the transport.
    pub fn with_transport(config: &Config, connect: impl FnOnce(usize) -> Result<E>) -> Result<Self> {
        Ok(Self {
            servers: Servers::new(config, Api::Apicurio, connect)?,
            is_v2: config.apicurio_version() == Some(2),
            group: config.context_name().unwrap_or(DEFAULT_GROUP).into(),
        })
    }

    /// Looks for a wrong setup at every URL. A URL that has an outage now passes.
    pub fn probe(&self) -> Result<()> {
        self.servers.probe()
    }

    fn coordinates(&self, subject: &str) -> Coordinates {
        let context = context_of(subject);
        let group = match context.strip_prefix(":.").and_then(|rest| rest.strip_suffix(':')) {
            None => self.group.clone(),
            Some("") => DEFAULT_GROUP.into(),
            Some(group) => group.replace("%3A", ":").replace("%25", "%"),
        };
        Coordinates { group, artifact: subject[context.len()..].into() }
    }

    /// The subject of an artifact, as seen from the group `from`. Only the default group goes without saying.
    fn subject(&self, Coordinates { group, artifact }: &Coordinates, from: &str) -> String {
        if [group, &self.group, from] == [DEFAULT_GROUP; 3] && context_of(artifact).is_empty() {
            return artifact.clone();
        }
        format!(":.{}:{artifact}", group.replace('%', "%25").replace(':', "%3A"))
    }

    fn list<T: DeserializeOwned + Clone + Eq + Hash>(&self, path: &str, filter: &str) -> Result<Vec<T>> {
        let get = |path: &str| self.servers.call(path, None).map(|page: Page<T>| page.items);
        list_all(&format!("{path}?limit={PAGE_SIZE}{filter}"), get)
    }

    fn all_versions(&self, artifact: &Coordinates) -> Result<Vec<VersionMetadata>> {
        self.list(&format!("{}/versions", artifact.path()?), "")
    }

    /// The artifacts of which a version has this ID.
    fn artifacts_with(&self, id: SchemaId) -> Result<Vec<Artifact>> {
        let (kind, number) = kind_and_number(id)?;
        self.list("/search/artifacts", &format!("&{kind}={number}"))
    }

    /// The version of that name, or else the latest.
    fn named_version(&self, artifact: &Coordinates, name: Option<&str>) -> Result<VersionMetadata> {
        let rest = match (name.map(segment).transpose()?, self.is_v2) {
            (Some(name), true) => format!("versions/{name}/meta"),
            (Some(name), false) => format!("versions/{name}"),
            (None, true) => "meta".into(),
            (None, false) => "versions/branch=latest".into(),
        };
        self.servers.call(&format!("{}/{rest}", artifact.path()?), None)
    }

    fn numbered_version(&self, artifact: &Coordinates, number: u32) -> Result<VersionMetadata> {
        if is_plain(number) {
            return self.named_version(artifact, Some(&number.to_string()));
        }
        let found = self.all_versions(artifact)?.into_iter().find(|version| version.number() == Some(number));
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, "the artifact has no such version"))
    }

    /// The schema `id`, which an artifact of the group `owner` holds.
    fn content(&self, id: SchemaId, owner: &str, format: Option<Format>) -> Result<Arc<Schema>> {
        let (kind, number) = kind_and_number(id)?;
        let path = format!("/ids/{kind}s/{number}");
        // These come first, since any server's answer would pass for the text of a schema.
        let references: Vec<ArtifactReference> = self.servers.call(&format!("{path}/references"), None)?;
        let Text(text) = self.servers.call(&path, None)?;
        let format = match format.or_else(|| evident_format(&text)) {
            Some(format) => format,
            None => self.format_of(id)?,
        };
        let references = references.into_iter().map(|reference| self.reference(reference, owner));
        Ok(Schema { references: references.collect::<Result<_>>()?, ..Schema::new(format, text) }.into())
    }

    fn format_of(&self, id: SchemaId) -> Result<Format> {
        let mut types: Vec<_> = self.artifacts_with(id)?.into_iter().map(|found| found.artifact_type).collect();
        types.dedup();
        match &types[..] {
            [only] => only.parse(),
            [] => Err(Error::new(ErrorKind::NotFound, "no artifact holds it any more, so its format is not known")),
            _ => Err(rejected("artifacts of several types hold it, so its format is not known")),
        }
    }

    fn reference(&self, found: ArtifactReference, owner: &str) -> Result<Reference> {
        let target = Coordinates::new(found.group_id, found.artifact_id);
        let version = match found.version.as_deref().and_then(plain_number) {
            Some(number) => number,
            None => self
                .named_version(&target, found.version.as_deref())
                .and_then(|version| number_of(&version))
                .map_err(|error| error.context(format_args!("reference {:?}", found.name)))?,
        };
        Ok(Reference { name: found.name, subject: self.subject(&target, owner), version })
    }

    fn subject_version(&self, subject: &str, found: &VersionMetadata) -> Result<SubjectVersion> {
        let id = SchemaId::ContentId(found.content_id);
        let schema = self.content(id, &self.coordinates(subject).group, Some(found.artifact_type.parse()?))?;
        let (subject, version) = (subject.to_owned(), number_of(found)?);
        Ok(SubjectVersion { subject, version, id, guid: None, global_id: Some(found.global_id), schema })
    }

    fn find_version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        let artifact = self.coordinates(subject);
        let found = match version {
            Version::Latest => self.named_version(&artifact, None)?,
            Version::Number(number) => self.numbered_version(&artifact, number)?,
        };
        if !found.is_usable() {
            return Err(Error::new(ErrorKind::NotFound, "it is disabled, or a draft"));
        }
        self.subject_version(subject, &found)
    }

    /// Finds the version that holds `schema`, or else makes one, and the artifact too if need be.
    fn add_version(&self, subject: &str, schema: &Schema) -> Result<VersionMetadata> {
        let Coordinates { group, artifact } = self.coordinates(subject);
        segment(&artifact)?;
        let references = schema.references.iter().map(|reference| {
            let target = self.coordinates(&crate::schema::qualify(&reference.subject, context_of(subject)));
            let version = self.numbered_version(&target, reference.version)?.version;
            Ok(json!({ "name": reference.name, "groupId": target.group, "artifactId": target.artifact, "version": version }))
        });
        let mut content = json!({ "content": schema.text, "references": references.collect::<Result<Value>>()? });
        let path = |if_exists| Ok::<_, Error>(format!("/groups/{}/artifacts?ifExists={if_exists}", segment(&group)?));
        let mut headers = HeaderMap::new();
        if self.is_v2 {
            let unfit = |_| rejected("that is not a valid artifact ID");
            headers.insert("x-registry-artifactid", HeaderValue::from_str(&artifact).map_err(unfit)?);
            headers.insert("x-registry-artifacttype", HeaderValue::from_static(schema.format.as_str()));
            let body = Some(("application/create.extended+json", &*content.to_string()));
            return self.servers.send(&Call { method: &Method::POST, path: &path("RETURN_OR_UPDATE")?, headers, body });
        }
        let is_protobuf = schema.format == Format::Protobuf;
        content["contentType"] = if is_protobuf { "application/x-protobuf" } else { "application/json" }.into();
        let body = json!({ "artifactId": artifact, "artifactType": schema.format.as_str(), "firstVersion": { "content": content } });
        let created: Created = self.servers.call(&path("FIND_OR_CREATE_VERSION")?, Some(&body.to_string()))?;
        Ok(created.version)
    }

    fn find_registrations(&self, id: SchemaId) -> Result<Vec<Registration>> {
        let holds_id = |version: &VersionMetadata| match id {
            SchemaId::GlobalId(id) => version.global_id == id,
            _ => Some(version.content_id) == id.number(),
        };
        let mut found = Vec::new();
        for artifact in self.artifacts_with(id)? {
            let artifact = Coordinates::new(artifact.group_id, artifact.artifact_id);
            let numbers = self.all_versions(&artifact)?.into_iter().filter(holds_id).filter_map(|held| held.number());
            let subject = self.subject(&artifact, DEFAULT_GROUP);
            found.extend(numbers.map(|version| Registration { subject: subject.clone(), version }));
        }
        found.sort();
        Ok(found)
    }
}

impl<E: Transport> SchemaSource for ApicurioSource<E> {
    fn schema(&self, id: SchemaId) -> Result<Arc<Schema>> {
        self.content(id, DEFAULT_GROUP, None).map_err(|error| error.context(id))
    }

    fn version(&self, subject: &str, version: Version) -> Result<SubjectVersion> {
        self.find_version(subject, version)
            .map_err(|error| error.context(format_args!("subject {subject:?} version {version}")))
    }

    fn referenced(&self, subject: &str, version: u32) -> Result<Arc<Schema>> {
        self.numbered_version(&self.coordinates(subject), version)
            .and_then(|found| Ok(self.subject_version(subject, &found)?.schema))
            .map_err(|error| error.context(format_args!("subject {subject:?} version {version}")))
    }

    fn register(&self, subject: &str, schema: &Schema) -> Result<SubjectVersion> {
        self.add_version(subject, schema)
            .and_then(|added| self.subject_version(subject, &added))
            .map_err(|error| error.context(format_args!("registering under {subject:?}")))
    }

    fn subjects(&self) -> Result<Vec<String>> {
        let artifacts: Result<Vec<Artifact>> = match &*self.group {
            DEFAULT_GROUP => self.list("/search/artifacts", ""),
            group => self.list(&format!("/groups/{}/artifacts", segment(group)?), ""),
        };
        let artifacts = artifacts.map_err(|error| error.context("listing subjects"))?.into_iter();
        // The registry also holds API descriptions and the like.
        let schemas = artifacts.filter(|found| found.artifact_type.parse::<Format>().is_ok());
        let subject =
            |found: Artifact| self.subject(&Coordinates::new(found.group_id, found.artifact_id), DEFAULT_GROUP);
        let mut subjects: Vec<_> = schemas.map(subject).collect();
        subjects.sort();
        Ok(subjects)
    }

    fn versions(&self, subject: &str) -> Result<Vec<u32>> {
        let all = self.all_versions(&self.coordinates(subject));
        let all = all.map_err(|error| error.context(format_args!("subject {subject:?}")))?;
        let mut numbers = all.iter().filter(|found| found.is_usable()).map(number_of).collect::<Result<Vec<_>>>()?;
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn registrations(&self, id: SchemaId) -> Result<Vec<Registration>> {
        super::optional_registrations(id, self.find_registrations(id))
    }

    /// Apicurio's deserializers cannot parse a file that has references to only some of its imports.
    fn needs_built_in_references(&self) -> bool {
        true
    }
}

impl<E: Transport> fmt::Debug for ApicurioSource<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApicurioSource").field("urls", &self.servers.urls()).finish_non_exhaustive()
    }
}

impl Coordinates {
    fn new(group: Option<String>, artifact: String) -> Self {
        Self { group: group.unwrap_or_else(|| DEFAULT_GROUP.into()), artifact }
    }

    fn path(&self) -> Result<String> {
        Ok(format!("/groups/{}/artifacts/{}", segment(&self.group)?, segment(&self.artifact)?))
    }
}

/// The API's name for the kind of an ID. Confluent's IDs are content IDs, as they are in Apicurio's compatible API.
fn kind_and_number(id: SchemaId) -> Result<(&'static str, u64)> {
    let number = id.number().ok_or_else(|| Error::new(ErrorKind::NotFound, "Apicurio has no GUIDs"))?;
    Ok((if let SchemaId::GlobalId(_) = id { "globalId" } else { "contentId" }, number))
}

fn number_of(version: &VersionMetadata) -> Result<u32> {
    version.number().ok_or_else(|| rejected(format!("the version {:?} cannot be given a number", version.version)))
}

fn segment(name: &str) -> Result<String> {
    // However they are escaped, these would lead to another path.
    if matches!(name, "" | "." | "..") {
        return Err(rejected(format!("{name:?} is not a valid name for a group, an artifact or a version")));
    }
    Ok(escape(name).to_string())
}
