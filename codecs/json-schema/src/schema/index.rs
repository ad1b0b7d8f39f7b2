//! Checks each document against its draft, and finds what its `$id`s and anchors name, and so where a `$ref` leads.

use std::fmt::Display;

use fluent_uri::{Uri, UriRef};
use foldhash::{HashMap, HashSet};
use percent_encoding::percent_decode_str;
use schemaduct_value::{Error, Object, Result, Value, excerpt};

use super::dialect::{Dialect, metaschema, official_path};
use super::keywords::Form;
use super::{Draft, ExternalReferences};

/// The base of a root without an `$id`, as in Confluent's Java client.
const DEFAULT_BASE: &str = "mem://input/";
/// Each relative `$id` copies its base.
const MAX_URI_BYTES: usize = 2048;
/// The name under which `$recursiveAnchor` counts as a dynamic anchor.
pub(super) const RECURSIVE: &str = "";

/// A subschema, and the position of the resource that it is in.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) value: &'a Value,
    pub(super) resource: usize,
}

/// A document, or a subschema that has an `$id`.
pub(super) struct Resource<'a> {
    root: &'a Value,
    uri: Uri<String>,
    /// The position of the resource that is its whole document.
    document: usize,
    pub(super) dialect: Dialect,
    anchors: HashMap<&'a str, &'a Value>,
    pub(super) dynamic_anchors: HashMap<&'a str, &'a Value>,
}

#[derive(Default)]
pub(super) struct Index<'a> {
    /// The root is the first.
    pub(super) resources: Vec<Resource<'a>>,
    /// The first keyword that cannot be used.
    pub(super) defect: Option<Error>,
    references: HashMap<&'a str, &'a Value>,
    by_name: HashMap<&'a str, usize>,
    by_uri: HashMap<String, usize>,
    by_document_and_uri: HashMap<(usize, String), usize>,
    /// The resource of each subschema, by the subschema's address.
    owners: HashMap<*const Value, usize>,
    /// The members of the objects that pointers have passed through, since `definitions` may have thousands.
    members: HashMap<*const Object, HashMap<&'a str, &'a Value>>,
    /// Each `$ref`, with its resource.
    refs: Vec<(&'a str, usize)>,
}

impl<'a> Index<'a> {
    pub(super) fn new(root: &'a Value, references: &'a [(&'a str, Value)]) -> Self {
        let references: Vec<_> = references.iter().map(|(name, value)| (split_fragment(name).0, value)).collect();
        let mut index = Self { references: references.iter().rev().copied().collect(), ..Self::default() };
        let default_base = Uri::parse(DEFAULT_BASE.to_owned()).expect("it is a URI");
        if let Err(why) = index.add_document(root, default_base.clone(), Dialect::default()) {
            index.note(why);
        }
        let (base, dialect) = (index.resources[0].uri.clone(), index.resources[0].dialect);
        for (name, value) in references {
            index.by_name.entry(name).or_insert(index.resources.len());
            let uri = join(&base, name).or_else(|| join(&default_base, name)).unwrap_or_else(|| default_base.clone());
            if let Err(why) = index.add_document(value, uri, dialect) {
                index.note(in_reference(name, &why));
            }
        }
        index
    }

    pub(super) fn root(&self) -> Place<'a> {
        Place { value: self.resources[0].root, resource: 0 }
    }

    pub(super) fn note(&mut self, defect: Error) {
        self.defect.get_or_insert(defect);
    }

    /// The place of a value that lies within `resource`, or begins another.
    pub(super) fn place(&self, value: &'a Value, resource: usize) -> Place<'a> {
        Place { value, resource: self.owners.get(&std::ptr::from_ref(value)).copied().unwrap_or(resource) }
    }

    /// Where the text of a `$ref` in `resource` leads.
    pub(super) fn resolve(&mut self, reference: &str, resource: usize) -> Result<Place<'a>> {
        let refuse = |why: &dyn Display| Error::schema(format_args!("the $ref {} {why}", excerpt(reference)));
        let (name, fragment) = split_fragment(reference);
        let resource = self.find_resource(name, resource);
        let resource = resource.ok_or_else(|| refuse(&"is none of the schema's references, and nothing is fetched"))?;
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let target = if fragment.is_empty() || fragment.starts_with('/') {
            self.follow_pointer(&fragment, resource)
        } else {
            self.resources[resource].anchors.get(&*fragment).map(|&value| Place { value, resource })
        };
        let target = target.ok_or_else(|| refuse(&"leads to nothing"))?;
        // A pointer can lead below a keyword that no draft has, such as OpenAPI's `components`.
        if let Err(why) = self.add_subschema(target.value, target.resource) {
            self.note(refuse(&format_args!("leads to no valid schema: {why}")));
        }
        Ok(self.place(target.value, target.resource))
    }

    pub(super) fn external_references(mut self) -> ExternalReferences {
        let Resource { root, dialect, .. } = self.resources[0];
        let id = root.get(dialect.draft.id_keyword()).and_then(Value::as_str).map(|id| split_fragment(id).0.into());
        let (mut names, mut seen, mut next) = (Vec::new(), HashSet::default(), 0);
        // Resolving one may index more.
        while let Some(&(reference, resource)) = self.refs.get(next) {
            let name = split_fragment(reference).0;
            if self.resolve(reference, resource).is_err()
                && self.find_resource(name, resource).is_none()
                && seen.insert(name)
            {
                names.push(name.into());
            }
            next += 1;
        }
        ExternalReferences { id, names }
    }

    /// A name in a registry is the very text of its `$ref`, so that is tried before the URI that it resolves to.
    fn find_resource(&mut self, name: &str, from: usize) -> Option<usize> {
        if name.is_empty() {
            return Some(from);
        }
        let Resource { ref uri, document, .. } = self.resources[from];
        let uri = join(uri, name);
        let embedded = uri.as_ref().and_then(|uri| self.by_document_and_uri.get(&(document, uri.to_string())));
        let found = embedded
            .or_else(|| self.by_name.get(name))
            .or_else(|| self.by_uri.get(uri.as_ref()?.as_str()))
            .or_else(|| self.by_name.get(name.strip_prefix("./")?));
        found.copied().or_else(|| {
            let (position, document) = (self.resources.len(), metaschema(uri.as_ref()?.as_str())?);
            if let Some(&known) = self.owners.get(&std::ptr::from_ref(document)) {
                return Some(known);
            }
            self.add_document(document, uri?, Dialect::default()).ok().map(|()| position)
        })
    }

    fn follow_pointer(&mut self, pointer: &str, resource: usize) -> Option<Place<'a>> {
        let mut place = Place { value: self.resources[resource].root, resource };
        for segment in pointer.split('/').skip(1) {
            let key = segment.replace("~1", "/").replace("~0", "~");
            let child = match place.value {
                Value::List(items) => items.get(key.parse::<usize>().ok()?)?,
                Value::Object(object) => {
                    let all = || object.iter().map(|(key, value)| (&**key, value)).collect();
                    let members = self.members.entry(std::ptr::from_ref(object)).or_insert_with(all);
                    // Confluent's Java client lets `#/$defs/X` find what is under `definitions`.
                    *members.get(&*key).or_else(|| members.get("definitions").filter(|_| key == "$defs"))?
                }
                _ => return None,
            };
            place = self.place(child, place.resource);
        }
        Some(place)
    }

    fn add_document(&mut self, root: &'a Value, uri: Uri<String>, inherited: Dialect) -> Result<()> {
        let (document, dialect) = (self.resources.len(), self.dialect(root, inherited));
        self.by_uri.entry(uri.to_string()).or_insert(document);
        let id = root.get(dialect.draft.id_keyword()).and_then(Value::as_str);
        let uri = id.and_then(|id| join(&uri, split_fragment(id).0)).unwrap_or(uri);
        self.add_resource(root, uri, document, dialect);
        self.add_subschema(root, document)
    }

    fn add_resource(&mut self, root: &'a Value, uri: Uri<String>, document: usize, dialect: Dialect) -> usize {
        let position = self.resources.len();
        self.by_uri.entry(uri.to_string()).or_insert(position);
        self.by_document_and_uri.entry((document, uri.to_string())).or_insert(position);
        let (anchors, dynamic_anchors) = Default::default();
        self.resources.push(Resource { root, uri, document, dialect, anchors, dynamic_anchors });
        position
    }

    fn dialect(&mut self, root: &Value, inherited: Dialect) -> Dialect {
        let Some(uri) = root.get("$schema").and_then(Value::as_str) else { return inherited };
        let official = Draft::of_uri(uri).map(|draft| Dialect { draft, is_named: true, lacks_validation: false });
        let known = official.or_else(|| Dialect::of_metaschema(self.references.get(split_fragment(uri).0)?));
        if known.is_none() && official_path(uri).is_some() {
            self.note(Error::schema(format_args!("the $schema {} is none of drafts 4 to 2020-12", excerpt(uri))));
        }
        known.unwrap_or(inherited)
    }

    /// Indexes all of the subschema, even past a defect, and returns the first of those.
    fn add_subschema(&mut self, value: &'a Value, outer: usize) -> Result<()> {
        let draft = self.resources[outer].dialect.draft;
        let keywords = match value {
            Value::Object(_) if self.owners.contains_key(&std::ptr::from_ref(value)) => return Ok(()),
            Value::Object(keywords) => keywords,
            Value::Bool(_) if draft > Draft::Draft4 => return Ok(()),
            _ => return Err(breaks_draft(draft, Form::Schema, value)),
        };
        let resource = self.identify(value, outer);
        self.owners.insert(value, resource);
        let mut outcome = Ok(());
        for (keyword, member) in keywords.iter() {
            outcome = outcome.and(self.add_keyword(keyword, member, value, resource).map_err(|e| e.in_field(keyword)));
        }
        outcome
    }

    /// The resource of a subschema, which is a new one if it has an `$id`.
    fn identify(&mut self, value: &'a Value, outer: usize) -> usize {
        let Resource { root, document, dialect, .. } = self.resources[outer];
        let is_hidden = !dialect.draft.applies_siblings() && value.get("$ref").is_some();
        let id = value.get(dialect.draft.id_keyword()).and_then(Value::as_str).filter(|_| !is_hidden);
        let Some((name, anchor)) = id.map(split_fragment) else { return outer };
        let is_new = !name.is_empty() && !std::ptr::eq(root, value);
        let resource = match join(&self.resources[outer].uri, name) {
            Some(uri) if is_new && uri != self.resources[outer].uri => {
                let dialect = self.dialect(value, dialect);
                self.add_resource(value, uri, document, dialect)
            }
            _ => outer,
        };
        self.resources[resource].anchors.entry(anchor).or_insert(value);
        resource
    }

    fn add_keyword(&mut self, keyword: &str, value: &'a Value, parent: &'a Value, resource: usize) -> Result<()> {
        let own = &mut self.resources[resource];
        let Some(form) = Form::of(keyword, own.dialect) else { return Ok(()) };
        if !form.fits(value) {
            return Err(breaks_draft(own.dialect.draft, form, value));
        }
        match (keyword, value.as_str().unwrap_or_default()) {
            ("$ref" | "$dynamicRef", reference) => self.refs.push((reference, resource)),
            ("$anchor", name) => _ = own.anchors.insert(name, parent),
            ("$dynamicAnchor", name) => {
                own.anchors.entry(name).or_insert(parent);
                own.dynamic_anchors.insert(name, parent);
            }
            ("$recursiveAnchor", _) if *value == Value::Bool(true) && std::ptr::eq(own.root, parent) => {
                own.dynamic_anchors.insert(RECURSIVE, parent);
            }
            _ => {}
        }
        let mut outcome = Ok(());
        match (form, value) {
            (Form::SchemaOrBoolean, Value::Bool(_)) => {}
            (Form::SchemaList | Form::SchemaOrList, Value::List(schemas)) => {
                for (position, schema) in schemas.iter().enumerate() {
                    outcome = outcome.and(self.add_subschema(schema, resource).map_err(|e| e.in_item(position)));
                }
            }
            (Form::SchemaMap | Form::Dependencies, Value::Object(members)) => {
                let is_schema = |member: &Value| form == Form::SchemaMap || !matches!(member, Value::List(_));
                for (name, schema) in members.iter().filter(|(_, member)| is_schema(member)) {
                    outcome = outcome.and(self.add_subschema(schema, resource).map_err(|e| e.in_field(name)));
                }
            }
            (Form::Schema | Form::SchemaOrBoolean | Form::SchemaOrList, _) => {
                outcome = self.add_subschema(value, resource);
            }
            _ => {}
        }
        outcome
    }
}

/// An error about one of a schema's references.
pub(super) fn in_reference(name: &str, why: &Error) -> Error {
    Error::new(why.kind(), format_args!("reference {}: {why}", excerpt(name)))
}

/// What is before a `#`, and what is after it.
pub(super) fn split_fragment(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}

fn join(base: &Uri<String>, reference: &str) -> Option<Uri<String>> {
    let joined = UriRef::parse(reference).ok()?.resolve_against(base).ok()?;
    (joined.as_str().len() <= MAX_URI_BYTES).then(|| joined.normalize())
}

fn breaks_draft(draft: Draft, wanted: Form, found: &Value) -> Error {
    Error::schema(format_args!("in {draft} this must be {}, not {}", wanted.describe(), crate::canonical::show(found)))
}
