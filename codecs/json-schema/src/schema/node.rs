//! One subschema, in the same terms for every draft.

use schemaduct_value::{Digits, Object, Value, connect};

use super::keywords::count;
use super::{Draft, Pattern, Types};

/// Names a [`Node`] within its [`Schema`](super::Schema).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);

/// The keywords of one subschema, as draft 2020-12 has them. Each field is named after its keyword.
///
/// There is no `$ref`. One that stands alone has been replaced by its target, and one with other keywords beside it is
/// the first of `all_of`. A dynamic reference has the target that it has on the way from the root.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs, reason = "these are the specification's keywords")]
pub struct Node {
    /// The draft that it was written in.
    pub draft: Draft,
    /// `title`, `description`, `default`, `examples`, `format`, the `content` keywords, and Connect's and Confluent's.
    pub annotations: Object,

    /// `type`. It is empty in the schema `false`.
    pub types: Types,
    /// `enum`.
    pub enumeration: Option<Vec<Value>>,
    /// `const`.
    pub constant: Option<Value>,

    pub minimum: Option<Digits>,
    pub maximum: Option<Digits>,
    pub exclusive_minimum: Option<Digits>,
    pub exclusive_maximum: Option<Digits>,
    pub multiple_of: Option<Digits>,

    pub min_length: u64,
    pub max_length: Option<u64>,
    pub pattern: Option<Pattern>,

    /// In older drafts, `items` as a list.
    pub prefix_items: Vec<NodeId>,
    /// The items after `prefix_items`. In older drafts, that may be `additionalItems`.
    pub items: Option<NodeId>,
    pub min_items: u64,
    pub max_items: Option<u64>,
    pub unique_items: bool,
    pub contains: Option<NodeId>,
    /// Without it, `contains` needs one item.
    pub min_contains: Option<u64>,
    pub max_contains: Option<u64>,
    pub unevaluated_items: Option<NodeId>,

    /// In the order of the schema's text.
    pub properties: Vec<(String, NodeId)>,
    pub pattern_properties: Vec<(Pattern, NodeId)>,
    pub additional_properties: Option<NodeId>,
    pub property_names: Option<NodeId>,
    pub required: Vec<String>,
    pub min_properties: u64,
    pub max_properties: Option<u64>,
    /// In older drafts, the lists of `dependencies`.
    pub dependent_required: Vec<(String, Vec<String>)>,
    /// In older drafts, the schemas of `dependencies`.
    pub dependent_schemas: Vec<(String, NodeId)>,
    pub unevaluated_properties: Option<NodeId>,

    pub all_of: Vec<NodeId>,
    pub any_of: Vec<NodeId>,
    pub one_of: Vec<NodeId>,
    pub not: Option<NodeId>,
    /// `if`.
    pub condition: Option<NodeId>,
    pub then: Option<NodeId>,
    /// `else`.
    pub otherwise: Option<NodeId>,
}

impl NodeId {
    /// Every `true` and `{}`.
    pub const ANY: Self = Self(0);
    /// Every `false`.
    pub const NEVER: Self = Self(1);

    pub(crate) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Node {
    /// The text of an annotation, such as `title` or `format`.
    pub fn annotation(&self, keyword: &str) -> Option<&str> {
        self.annotations.get(keyword)?.as_str()
    }

    /// Whether its strings are marked as base64, in the way of the specification, OpenAPI, Pydantic or Kafka Connect.
    pub fn is_base64(&self) -> bool {
        let marks =
            [("contentEncoding", "base64"), ("format", "byte"), ("format", "base64"), ("connect.type", "bytes")];
        marks.into_iter().any(|(keyword, mark)| self.annotation(keyword) == Some(mark))
    }

    /// The digits after the point, if it is a decimal of Kafka Connect.
    pub fn connect_scale(&self) -> Option<u32> {
        self.annotation("title").filter(|&title| title == "org.apache.kafka.connect.data.Decimal")?;
        self.annotations.get("connect.parameters")?.get("scale")?.as_str()?.parse().ok()
    }

    /// Whether Kafka Connect's converter may have written it.
    pub(crate) fn is_from_connect(&self) -> bool {
        self.annotation("connect.type").is_some() || self.annotation("title").is_some_and(connect::may_be_logical)
    }

    /// Its position among the fields of a struct of Kafka Connect, whose `properties` may be in another order.
    pub(crate) fn connect_index(&self) -> Option<u64> {
        count(self.annotations.get("connect.index")?)
    }

    /// The values that `const` or else `enum` lists.
    pub fn values(&self) -> Option<&[Value]> {
        self.constant.as_ref().map(std::slice::from_ref).or(self.enumeration.as_deref())
    }

    /// The subschemas that are applied to the value itself, and not to a part of it.
    pub fn in_place(&self) -> impl Iterator<Item = NodeId> {
        let lists = self.all_of.iter().chain(&self.any_of).chain(&self.one_of).copied();
        let single = [self.not, self.condition, self.then, self.otherwise].into_iter().flatten();
        lists.chain(single).chain(self.dependent_schemas.iter().map(|&(_, schema)| schema))
    }
}
