//! What a writer may send at one place of a message.

use schemaduct_json_schema::{Node, NodeId, Schema, Types};
use schemaduct_value::Value;

/// The values that several subschemas all accept. Forgetting something that is known of them is always safe, since
/// the reader must then accept more.
#[derive(Clone)]
pub(super) struct Writer<'a> {
    pub(super) schema: &'a Schema,
    pub(super) key: WriterKey,
}

/// All that tells the writers of one schema apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct WriterKey {
    /// In order, and with all of their `allOf`.
    nodes: Vec<NodeId>,
    /// Each `anyOf` and `oneOf` among them for which no branch has been chosen.
    choices: Vec<Vec<NodeId>>,
    types: Types,
    /// The position of the one listed value that has been chosen.
    value: Option<(NodeId, usize)>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(schema: &'a Schema, nodes: impl IntoIterator<Item = NodeId>) -> Self {
        let key = WriterKey { nodes: Vec::new(), choices: Vec::new(), types: Types::ALL, value: None };
        Self { schema, key }.and(nodes)
    }

    /// Those of its values that `nodes` accept too.
    pub(super) fn and(&self, nodes: impl IntoIterator<Item = NodeId>) -> Self {
        let (mut key, mut pending) = (self.key.clone(), Vec::from_iter(nodes));
        while let Some(id) = pending.pop() {
            let Err(position) = key.nodes.binary_search(&id) else { continue };
            let node = &self.schema[id];
            key.nodes.insert(position, id);
            key.types = key.types & self.schema.types(id);
            key.choices.extend([&node.any_of, &node.one_of].into_iter().filter(|list| !list.is_empty()).cloned());
            pending.extend(&node.all_of);
        }
        Self { key, ..*self }
    }

    /// Those of its values that have one of `types`.
    pub(super) fn of_types(&self, types: Types) -> Self {
        Self { key: WriterKey { types: self.types() & types, ..self.key.clone() }, ..*self }
    }

    pub(super) fn types(&self) -> Types {
        self.key.types
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = &'a Node> + Clone {
        self.key.nodes.iter().map(|&id| &self.schema[id])
    }

    /// The lowest of its limits of one kind, such as `maxLength`.
    pub(super) fn most(&self, limit: impl Fn(&Node) -> Option<u64>) -> u64 {
        self.nodes().filter_map(limit).min().unwrap_or(u64::MAX)
    }

    /// The highest of its limits of one kind, such as `minLength`.
    pub(super) fn least(&self, limit: impl Fn(&Node) -> u64) -> u64 {
        self.nodes().map(limit).max().unwrap_or(0)
    }

    /// Every value that it may send, if an `enum` or a `const` lists them.
    pub(super) fn values(&self) -> Option<impl Iterator<Item = &'a Value>> {
        let (list, position) = self.key.value.map_or((self.shortest_list(), None), |(id, at)| (Some(id), Some(at)));
        let values = self.schema[list?].values()?;
        let values = position.map_or(values, |position| &values[position..=position]);
        Some(values.iter().filter(|value| self.types().has(Types::of(value))))
    }

    /// How many `anyOf` and `oneOf` it has whose branch is still to be chosen.
    pub(super) fn choices(&self) -> usize {
        self.key.choices.len()
    }

    /// A writer for each branch of its first choice.
    pub(super) fn by_branch(&self) -> Vec<Self> {
        let mut rest = self.clone();
        rest.key.choices.remove(0).into_iter().map(|branch| rest.and([branch])).collect()
    }

    /// The same writer, with all its other choices forgotten.
    pub(super) fn with_only_choice(&self, choice: usize) -> Self {
        Self { key: WriterKey { choices: vec![self.key.choices[choice].clone()], ..self.key.clone() }, ..*self }
    }

    /// A writer for each of its types, or if it has only one, for each value that it lists.
    pub(super) fn by_type_or_value(&self) -> Vec<Self> {
        let types = [Types::NULL, Types::BOOLEAN, Types::NUMBER, Types::STRING, Types::ARRAY, Types::OBJECT];
        let types: Vec<_> = types.into_iter().filter(|&types| self.types().intersects(types)).collect();
        let Some(list) = self.shortest_list().filter(|_| types.len() == 1 && self.key.value.is_none()) else {
            return types.into_iter().map(|types| self.of_types(types)).collect();
        };
        let with_value = |(position, value)| {
            let mut writer = self.of_types(Types::of(value));
            writer.key.value = Some((list, position));
            writer
        };
        self.schema[list].values().unwrap_or_default().iter().enumerate().map(with_value).collect()
    }

    fn shortest_list(&self) -> Option<NodeId> {
        let lists = self.key.nodes.iter().filter_map(|&id| Some((self.schema[id].values()?.len(), id)));
        lists.min().map(|(_, id)| id)
    }
}
