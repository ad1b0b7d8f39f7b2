//! A schema and its references, as one graph.

mod compile;
mod dialect;
mod index;
mod keywords;
mod node;
mod pattern;
mod types;

use std::sync::{Arc, OnceLock};

use schemaduct_value::{Error, Limits, Result, Type, Value};

pub use self::dialect::Draft;
use self::index::Index;
pub use self::node::{Node, NodeId};
pub use self::pattern::Pattern;
pub use self::types::Types;
use crate::outline::Outlines;
use crate::{repeats, value_type};

/// A schema with all that it references. It is cheap to clone.
///
/// To walk it, begin at `schema[schema.root()]`, and index it with each [`NodeId`] that a [`Node`] holds. The graph may
/// have cycles, but each passes into a property or an item.
#[derive(Clone, Debug)]
pub struct Schema {
    inner: Arc<Inner>,
    has_connect_types: bool,
}

#[derive(Debug)]
struct Inner {
    graph: compile::Graph,
    defect: Option<Error>,
    /// Without Connect's types, and with them.
    outlines: [OnceLock<Outlines>; 2],
}

/// What one document needs from others.
#[derive(Clone, Debug)]
pub struct ExternalReferences {
    /// Its own `$id`.
    pub id: Option<String>,
    /// The text of each `$ref` that leads out of it, without the fragment. Each is there once.
    pub names: Vec<String>,
}

impl Schema {
    /// Parses a schema and checks it against its draft. Each of `references` is a name, as a `$ref` has it, and a text.
    ///
    /// Without a `$schema`, the draft is 7 with the keywords that later ones added, and that of a reference is the root's.
    pub fn parse<'a>(
        text: &str,
        references: impl IntoIterator<Item = (&'a str, &'a str)>,
        limits: &Limits,
    ) -> Result<Self> {
        let schema = Self::parse_leniently(text, references, limits)?;
        schema.check().map(|()| schema)
    }

    /// Like [`Self::parse`], but a keyword that cannot be used is passed over, and left for [`Self::check`] to report.
    ///
    /// Registries hold schemas that name a URL, or break their draft. Their messages can still be read, unvalidated.
    pub fn parse_leniently<'a>(
        text: &str,
        references: impl IntoIterator<Item = (&'a str, &'a str)>,
        limits: &Limits,
    ) -> Result<Self> {
        let root = parse_document(text, limits)?;
        let references = references.into_iter().map(|(name, text)| {
            Ok((name, parse_document(text, limits).map_err(|why| index::in_reference(name, &why))?))
        });
        let references = references.collect::<Result<Vec<_>>>()?;
        let (graph, defect) = compile::graph(Index::new(&root, &references), limits);
        Ok(Self { inner: Arc::new(Inner { graph, defect, outlines: Default::default() }), has_connect_types: false })
    }

    /// The same schema, in which the types that Kafka Connect and Debezium name are real dates, times and decimals.
    /// Messages are stored and validated as they were.
    #[must_use]
    pub fn with_connect_types(&self) -> Self {
        Self { inner: self.inner.clone(), has_connect_types: self.nodes().iter().any(Node::is_from_connect) }
    }

    /// Whether it has been given [Connect's types](Self::with_connect_types), and may have any.
    pub fn has_connect_types(&self) -> bool {
        self.has_connect_types
    }

    /// Fails unless messages can be validated with it.
    pub fn check(&self) -> Result<()> {
        self.inner.defect.clone().map_or(Ok(()), Err)
    }

    /// The schema of a whole message.
    pub fn root(&self) -> NodeId {
        self.inner.graph.root
    }

    /// The types that a valid value can have, by `type`, `enum` and `const` in the node and in its `allOf`, `anyOf` and
    /// `oneOf`.
    pub fn types(&self, node: NodeId) -> Types {
        self.inner.graph.types[node.index()]
    }

    /// Whether a whole message can be an array. One whose schema has `properties` and no `type` is taken for an object.
    pub fn can_be_array(&self) -> bool {
        self.outlines().root_types().has(Types::ARRAY)
    }

    /// The type of its values in a table. What the schema leaves open is JSON.
    pub fn value_type(&self) -> Type {
        value_type::of(self.outlines())
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        &self.inner.graph.nodes
    }

    pub(crate) fn outlines(&self) -> &Outlines {
        self.inner.outlines[usize::from(self.has_connect_types)].get_or_init(|| Outlines::new(self))
    }
}

impl std::ops::Index<NodeId> for Schema {
    type Output = Node;

    #[inline]
    fn index(&self, node: NodeId) -> &Node {
        &self.nodes()[node.index()]
    }
}

impl ExternalReferences {
    /// Those of a schema's text.
    pub fn of(text: &str, limits: &Limits) -> Result<Self> {
        Ok(Index::new(&parse_document(text, limits)?, &[]).external_references())
    }
}

fn parse_document(text: &str, limits: &Limits) -> Result<Value> {
    limits.check_schema(text.len())?;
    repeats::parse(text.as_bytes(), limits)
}
