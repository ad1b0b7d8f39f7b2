//! Finds or registers the schema that a subject's records are written with.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use schemaduct_registry_client::{
    Dependency, Error, ErrorKind, Format, Resolved, Result, Schema, SchemaFile, SchemaId, SchemaSource, SubjectVersion,
    Version, import_subjects, register_with_imports,
};
use schemaduct_value as value;

use crate::cache::SharedCache;
use crate::schema::text_bytes;
use crate::wire::IdPlacement;
use crate::{EncodeOptions, EncodePlan, SchemaOrigin};

/// Which schema of a subject is written with.
#[derive(Clone, Debug)]
pub enum Strategy {
    /// This version.
    Version(u32),
    /// The latest version.
    Latest {
        /// How often the registry is asked which one that is.
        refresh: Duration,
    },
    /// These files, which are registered.
    Files(Arc<SchemaFiles>),
    /// The latest version, if there is one. The caller [widens](Subject::widen) it for each record.
    #[cfg(feature = "avro")]
    Inferred,
}

/// A schema from disk, with the files that it imports.
#[derive(Clone, Debug)]
pub struct SchemaFiles {
    /// The language of all the files.
    pub format: Format,
    /// The file that was named.
    pub root: SchemaFile,
    /// Each comes after all that it imports.
    pub imports: Vec<SchemaFile>,
}

/// Makes [`Subject`]s that follow one strategy. Its clones and their subjects share their plans.
#[derive(Clone)]
pub struct SubjectResolver {
    pub(super) schemas: Arc<dyn SchemaSource>,
    strategy: Strategy,
    pub(super) options: EncodeOptions,
    message: Option<String>,
    ignores_rules: bool,
    plans: Arc<Plans>,
}

/// By subject and schema ID. An ID is unique only within a context, which is part of a subject's name.
type Plans = SharedCache<(String, SchemaId), value::Result<Arc<EncodePlan>>>;

/// A subject, and the schema that one thread now writes its records with.
pub struct Subject {
    pub(super) name: String,
    pub(super) resolver: SubjectResolver,
    pub(super) plan: Option<Arc<EncodePlan>>,
    #[cfg(feature = "avro")]
    pub(super) widening: super::widen::Widening,
}

impl SchemaFiles {
    /// Registers the root under `subject`, and each import under its own name.
    pub fn register(&self, schemas: &dyn SchemaSource, subject: &str) -> Result<SubjectVersion> {
        self.register_under(schemas, subject, &HashMap::new())
    }

    /// The same, but an import that the subject's latest version uses stays in the subject that it has there.
    pub fn register_as_next(&self, schemas: &dyn SchemaSource, subject: &str) -> Result<SubjectVersion> {
        if self.imports.is_empty() || !schemas.takes_references() {
            return self.register(schemas, subject);
        }
        self.register_under(schemas, subject, &import_subjects(schemas, subject)?)
    }

    fn register_under(
        &self,
        schemas: &dyn SchemaSource,
        subject: &str,
        import_subjects: &HashMap<String, String>,
    ) -> Result<SubjectVersion> {
        #[cfg(feature = "protobuf")]
        if self.format == Format::Protobuf && schemas.needs_built_in_references() {
            let mut imports = Vec::new();
            for name in self.imports.iter().chain([&self.root]).flat_map(|file| &file.imports) {
                add_built_in(name, &mut imports);
            }
            imports.extend_from_slice(&self.imports);
            return register_with_imports(schemas, subject, self.format, &self.root, &imports, import_subjects);
        }
        register_with_imports(schemas, subject, self.format, &self.root, &self.imports, import_subjects)
    }

    /// The files as a registry would give them back.
    pub fn text(&self) -> Resolved {
        let schema = |file: &SchemaFile| Arc::new(Schema::new(self.format, &file.text));
        let dependencies = self.imports.iter().map(|file| Dependency { name: file.name.clone(), schema: schema(file) });
        Resolved { root: schema(&self.root), dependencies: dependencies.collect() }
    }
}

impl SubjectResolver {
    /// Asks the registry nothing until a subject is [refreshed](Subject::refresh).
    pub fn new(schemas: Arc<dyn SchemaSource>, strategy: Strategy, options: EncodeOptions) -> Self {
        Self { schemas, strategy, options, message: None, ignores_rules: false, plans: Arc::default() }
    }

    /// Writes the Protobuf message of this full name. By default a schema must have just one at its top level.
    #[must_use]
    pub fn with_message(self, message: Option<String>) -> Self {
        Self { message, plans: Arc::default(), ..self }
    }

    /// Whether to write with a schema that has a `ruleSet`. Rules are never applied, so by default it is refused.
    #[must_use]
    pub fn with_rules_ignored(self, ignores_rules: bool) -> Self {
        Self { ignores_rules, ..self }
    }

    /// Where records get their schema's ID. It replaces what the options say.
    #[must_use]
    pub fn with_id_placement(self, id_placement: IdPlacement) -> Self {
        Self { options: EncodeOptions { id_placement, ..self.options }, plans: Arc::default(), ..self }
    }

    /// The strategy that its subjects follow.
    pub fn strategy(&self) -> &Strategy {
        &self.strategy
    }

    /// Compiles a schema as a subject would. This tells whether one can be used, before it is registered.
    pub fn compile(&self, id: Option<SchemaId>, text: Resolved) -> value::Result<EncodePlan> {
        EncodePlan::new(&SchemaOrigin { id, text, message: self.message.clone() }, &self.options)
    }

    /// The subject of this name, which has no plan yet.
    pub fn subject(&self, name: &str) -> Subject {
        Subject {
            name: name.into(),
            resolver: self.clone(),
            plan: None,
            #[cfg(feature = "avro")]
            widening: super::widen::Widening::new(&self.options),
        }
    }
}

impl Subject {
    /// Finds or registers the schema, or checks that it is still the latest. Call it before each batch of records.
    pub fn refresh(&mut self) -> Result<()> {
        #[cfg(feature = "avro")]
        self.widening.forget_refusals();
        let (schemas, name) = (&*self.resolver.schemas, &self.name);
        let version = match &self.resolver.strategy {
            Strategy::Latest { refresh } => schemas.latest(name, *refresh)?,
            _ if self.plan.is_some() => return Ok(()),
            Strategy::Version(number) => schemas.version(name, Version::Number(*number))?,
            Strategy::Files(files) => files.register(schemas, name)?,
            #[cfg(feature = "avro")]
            Strategy::Inferred => return self.adopt_latest(),
        };
        self.adopt(version)
    }

    /// The plan of the schema that was last found.
    #[inline]
    pub fn plan(&self) -> Result<&EncodePlan> {
        self.plan.as_deref().ok_or_else(|| rejected("the subject has no schema"))
    }

    /// Writes with `found` from now on.
    pub(super) fn adopt(&mut self, found: SubjectVersion) -> Result<()> {
        let id = self.resolver.options.wire.id_of(&found, self.resolver.options.id_placement);
        if self.plan.as_ref().is_some_and(|plan| plan.id() == Some(id)) {
            return Ok(());
        }
        let resolver = &self.resolver;
        let place = format!("subject {:?} version {} ({id})", self.name, found.version);
        if found.schema.has_rules && !resolver.ignores_rules {
            let why = "the schema has a ruleSet, such as field encryption, which would not be applied; \
                       set `rules: ignore` (for a command, --rules ignore) to write without it";
            return Err(Error::new(ErrorKind::Setup, why).context(place));
        }
        let text = Resolved::new(&*resolver.schemas, &self.name, found.schema).map_err(|why| why.context(&place))?;
        let key = (self.name.clone(), id);
        let plan = resolver.plans.get(&key, text_bytes(&text), || resolver.compile(Some(id), text).map(Arc::new));
        self.plan = Some(plan.map_err(|why| rejected(why).context(place))?);
        Ok(())
    }
}

/// Adds the file `name`, after those that it imports, if it is built in and not among `files` yet.
#[cfg(feature = "protobuf")]
fn add_built_in(name: &str, files: &mut Vec<SchemaFile>) {
    let is_new = |_: &&str| files.iter().all(|file| file.name != name);
    let Some(text) = crate::protobuf::built_in_text(name).filter(is_new) else { return };
    let imports = crate::protobuf::imports(name, text, &value::Limits::default()).expect("a built-in file is valid");
    imports.iter().for_each(|import| add_built_in(import, files));
    files.push(SchemaFile { name: name.into(), text: text.into(), imports });
}

#[cold]
pub(super) fn rejected(why: impl Display) -> Error {
    Error::new(ErrorKind::Rejected, why.to_string())
}
