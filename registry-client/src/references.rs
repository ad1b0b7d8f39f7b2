//! Schemas that use other schemas, in both directions.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use crate::error::rejected;
use crate::schema::{context_of, qualify};
use crate::{Error, Format, Reference, Result, Schema, SchemaId, SchemaSource, SubjectVersion, Version};

/// A schema with everything that it references, directly or not.
///
/// Each name occurs once. Where two references share a name, the first one met depth first wins, as in Confluent's
/// Java client. A cycle, or a graph past the limits, is [`Rejected`](crate::ErrorKind::Rejected).
#[derive(Clone, Debug)]
pub struct Resolved {
    /// The schema that was asked for.
    pub root: Arc<Schema>,
    /// Each comes after all that it uses.
    pub dependencies: Vec<Dependency>,
}

/// A referenced schema.
#[derive(Clone, Debug)]
pub struct Dependency {
    /// The name that it is referenced by.
    pub name: String,
    /// The schema.
    pub schema: Arc<Schema>,
}

/// A schema to register, with the names that it imports.
#[derive(Clone, Debug)]
pub struct SchemaFile {
    /// What other files import it as: a Protobuf import path, or an Avro type's full name.
    pub name: String,
    /// The schema.
    pub text: String,
    /// The names that it imports directly.
    pub imports: Vec<String>,
}

impl Resolved {
    /// The most dependencies that one schema may have, and so the greatest depth.
    pub const MAX_DEPENDENCIES: usize = 10_000;
    /// The most text, in bytes, that they may hold together.
    const MAX_TEXT: usize = 256 << 20;

    /// Fetches the schema that a frame names, and its dependencies. Every error names `id`.
    pub fn by_id(source: &dyn SchemaSource, id: SchemaId) -> Result<Self> {
        let root = source.schema(id)?;
        Self::new(source, "", root).map_err(|error| error.context(id))
    }

    /// The name and text of each dependency, as codecs take them.
    pub fn references(&self) -> impl Iterator<Item = (&str, &str)> {
        self.dependencies.iter().map(|dependency| (&*dependency.name, &*dependency.schema.text))
    }

    /// Fetches the dependencies of `root`, which belongs to `subject` and so to that subject's context.
    pub fn new(source: &dyn SchemaSource, subject: &str, root: Arc<Schema>) -> Result<Self> {
        let mut dependencies = Vec::new();
        // Each name met so far, with its place on the path while it was being visited.
        let mut depths = HashMap::new();
        let mut text = 0;
        // The path from the root is kept on the heap, so that depth costs no stack.
        let mut path: Vec<Visit> = Vec::new();
        let mut root_references = root.references.iter();
        loop {
            let (reference, referrer) = match path.last_mut() {
                None => match root_references.next() {
                    Some(reference) => (reference, subject),
                    None => return Ok(Self { root, dependencies }),
                },
                Some(visit) => match visit.schema.references.get(visit.followed) {
                    Some(reference) => {
                        visit.followed += 1;
                        (reference, visit.reference.subject.as_str())
                    }
                    None => {
                        dependencies.extend(path.pop().map(Visit::finish));
                        continue;
                    }
                },
            };
            let reference =
                Reference { subject: qualify(&reference.subject, context_of(referrer)), ..reference.clone() };
            if let Some(&depth) = depths.get(&reference.name) {
                check_no_cycle(path.get(depth..).unwrap_or_default(), &reference)?;
                continue;
            }
            depths.insert(reference.name.clone(), path.len());
            if depths.len() > Self::MAX_DEPENDENCIES {
                return Err(rejected(format!("its references exceed the limit of {} schemas", Self::MAX_DEPENDENCIES)));
            }
            let schema = source
                .referenced(&reference.subject, reference.version)
                .map_err(|error| error.context(format_args!("reference {:?}", reference.name)))?;
            text += schema.text.len();
            if text > Self::MAX_TEXT {
                return Err(rejected(format!("its references exceed the limit of {} MiB", Self::MAX_TEXT >> 20)));
            }
            path.push(Visit { reference, schema, followed: 0 });
        }
    }
}

/// Registers `root` under `subject`, after each of `imports`. One that has no subject in `import_subjects` goes under its
/// own name, in the same context.
///
/// `imports` are in dependency order. An imported name that is not among them is taken to be built in, such as
/// `google/protobuf/timestamp.proto`, and gets no reference.
pub fn register_with_imports(
    source: &dyn SchemaSource,
    subject: &str,
    format: Format,
    root: &SchemaFile,
    imports: &[SchemaFile],
    import_subjects: &HashMap<String, String>,
) -> Result<SubjectVersion> {
    if let Some(import) = imports.first().filter(|_| !source.takes_references()) {
        return Err(unsupported(&import.name).context(format_args!("cannot register under subject {subject:?}")));
    }
    let with_references = |file: &SchemaFile, registered: &HashMap<&str, Option<Reference>>| {
        let references = file.imports.iter().filter_map(|name| {
            let early = || rejected(format!("{:?} imports {name:?}, which does not come before it", file.name));
            Some(registered.get(name.as_str())?.clone().ok_or_else(early))
        });
        references.collect::<Result<_>>().map(|references| Schema { references, ..Schema::new(format, &file.text) })
    };
    let mut registered: HashMap<_, _> = imports.iter().map(|file| (file.name.as_str(), None)).collect();
    for file in imports {
        let subject = qualify(import_subjects.get(&file.name).unwrap_or(&file.name), context_of(subject));
        let version = source.register(&subject, &with_references(file, &registered)?)?.version;
        registered.insert(&file.name, Some(Reference { name: file.name.clone(), subject, version }));
    }
    source.register(subject, &with_references(root, &registered)?)
}

/// The subject in which the latest version of `subject` finds each name that it uses, directly or not. Other tools do not
/// name these subjects after their files. One that serves several names is left out, since it cannot follow them all.
pub fn import_subjects(source: &dyn SchemaSource, subject: &str) -> Result<HashMap<String, String>> {
    let references = |schema: &Schema, referrer: &str| -> Vec<_> {
        let qualified =
            |to: &Reference| Reference { subject: qualify(&to.subject, context_of(referrer)), ..to.clone() };
        schema.references.iter().map(qualified).collect()
    };
    let latest = match source.version(subject, Version::Latest) {
        Err(error) if error.fails_record() => return Ok(HashMap::new()),
        latest => latest?.schema,
    };
    let used = in_dependency_order(references(&latest, subject), |to| {
        source.referenced(&to.subject, to.version).map(|schema| references(&schema, &to.subject))
    })?;
    let mut names = HashMap::<_, HashSet<_>>::new();
    for to in &used {
        names.entry(&to.subject).or_default().insert(&to.name);
    }
    let own = used.iter().filter(|to| to.subject != subject && names[&to.subject].len() == 1);
    Ok(own.map(|to| (to.name.clone(), to.subject.clone())).collect())
}

/// `roots` and all that they depend on, each once and after its dependencies. A cycle is cut where it closes.
pub fn in_dependency_order<T: Clone + Eq + Hash, E>(
    roots: impl IntoIterator<Item = T>,
    mut dependencies: impl FnMut(&T) -> Result<Vec<T>, E>,
) -> Result<Vec<T>, E> {
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    // The path is kept on the heap, so that depth costs no stack. Each step has the dependencies that it has left.
    let mut path = vec![(None, Vec::from_iter(roots).into_iter())];
    while let Some((_, pending)) = path.last_mut() {
        match pending.find(|next| seen.insert(next.clone())) {
            Some(next) => {
                let pending = dependencies(&next)?.into_iter();
                path.push((Some(next), pending));
            }
            None => order.extend(path.pop().and_then(|(finished, _)| finished)),
        }
    }
    Ok(order)
}

struct Visit {
    reference: Reference,
    schema: Arc<Schema>,
    followed: usize,
}

impl Visit {
    fn finish(self) -> Dependency {
        Dependency { name: self.reference.name, schema: self.schema }
    }
}

/// Fails if `reference`, met at the end of `path`, leads back to its start.
fn check_no_cycle(path: &[Visit], reference: &Reference) -> Result<()> {
    if path.first().is_none_or(|visit| visit.reference != *reference) {
        return Ok(());
    }
    let members = path.iter().map(|visit| &visit.reference).chain([reference]);
    let names: Vec<_> = members.map(|member| format!("{:?}", member.name)).collect();
    Err(rejected(format!("its references form a cycle: {}", names.join(" -> "))))
}

/// The error for a schema that uses the one called `name`, in a registry that has no references.
pub(crate) fn unsupported(name: &str) -> Error {
    rejected(format!("it uses {name:?}, and this registry has no references; put all the types in one file"))
}
