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
pub struct Schema(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    graph: compile::Graph,
    defect: Option<Error>,
    outlines: OnceLock<Outlines>,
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
        Ok(Self(Arc::new(Inner { graph, defect, outlines: OnceLock::new() })))
    }

    /// Fails unless messages can be validated with it.
    pub fn check(&self) -> Result<()> {
        self.0.defect.clone().map_or(Ok(()), Err)
    }

    /// The schema of a whole message.
    pub fn root(&self) -> NodeId {
        self.0.graph.root
    }

    /// The types that a valid value can have, by `type`, `enum` and `const` in the node and in its `allOf`, `anyOf` and
    /// `oneOf`.
    pub fn types(&self, node: NodeId) -> Types {
        self.0.graph.types[node.index()]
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
        &self.0.graph.nodes
    }

    pub(crate) fn outlines(&self) -> &Outlines {
        self.0.outlines.get_or_init(|| Outlines::new(self))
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
