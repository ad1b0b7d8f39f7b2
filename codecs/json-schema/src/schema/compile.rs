//! From indexed documents to the graph of nodes.

use foldhash::HashMap;
use schemaduct_value::{Error, ErrorKind, Limits, Object, Result, Value};

use super::index::{Index, Place, RECURSIVE, split_fragment};
use super::keywords::{Form, count, digits};
use super::pattern::Patterns;
use super::{Draft, Node, NodeId, Pattern, Types};

/// The most subschemas in a graph, and the most that are applied to one value. A few references that each use the next
/// twice would apply billions.
const MAX_NODES: usize = 100_000;
/// A subschema is compiled once for each way in which dynamic anchors are bound around it.
const MAX_SCOPES: usize = 64;

#[derive(Debug)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    /// See [`Schema::types`](super::Schema::types).
    pub(super) types: Vec<Types>,
    pub(super) root: NodeId,
}

struct Compiler<'a> {
    index: Index<'a>,
    patterns: Patterns,
    nodes: Vec<Node>,
    /// By a subschema's address and the position of its scope.
    known: HashMap<(*const Value, usize), NodeId>,
    /// The nodes whose keywords have not been read yet. A chain of references would be too deep for the stack.
    pending: Vec<(NodeId, Site<'a>)>,
    /// For each dynamic anchor, the outermost resource that has it on the way from the root.
    scopes: Vec<HashMap<&'a str, usize>>,
    /// The scope that each scope becomes on entering each resource.
    entered: HashMap<(usize, usize), usize>,
    limits: Limits,
}

/// A subschema, and the position of the dynamic scope that it is reached in.
#[derive(Clone, Copy)]
struct Site<'a> {
    place: Place<'a>,
    scope: usize,
}

/// The graph, and its first defect. If the graph cannot be walked, it is that of `true`.
pub(super) fn graph(index: Index<'_>, limits: &Limits) -> (Graph, Option<Error>) {
    let booleans = || vec![Node::default(), Node { types: Types::NONE, ..Node::default() }];
    let mut compiler = Compiler {
        index,
        patterns: Patterns::default(),
        nodes: booleans(),
        known: HashMap::default(),
        pending: Vec::new(),
        scopes: vec![HashMap::default()],
        entered: HashMap::default(),
        limits: *limits,
    };
    let finished = compiler.run().and_then(|root| Ok((root, possible_types(&compiler.nodes, limits)?)));
    match finished {
        Ok((root, types)) => (Graph { nodes: compiler.nodes, types, root }, compiler.index.defect),
        Err(why) => (Graph { nodes: booleans(), types: vec![Types::ALL, Types::NONE], root: NodeId::ANY }, Some(why)),
    }
}

impl<'a> Compiler<'a> {
    fn run(&mut self) -> Result<NodeId> {
        let root = self.node(self.index.root(), 0)?;
        while let Some((id, site)) = self.pending.pop() {
            self.nodes[id.index()] = self.keywords(site)?;
        }
        Ok(root)
    }

    /// The node for a subschema that is reached from `scope`.
    fn node(&mut self, mut place: Place<'a>, mut scope: usize) -> Result<NodeId> {
        let mut aliases = Vec::new();
        let id = loop {
            let keywords = match place.value {
                Value::Object(keywords) if !keywords.is_empty() => keywords,
                Value::Bool(false) => break NodeId::NEVER,
                _ => break NodeId::ANY,
            };
            scope = self.enter(place.resource, scope)?;
            let key = (std::ptr::from_ref(place.value), scope);
            if let Some(&id) = self.known.get(&key) {
                break id;
            }
            aliases.push(key);
            let Some(reference) = lone_reference(keywords, self.index.resources[place.resource].dialect.draft) else {
                break self.add(Site { place, scope })?;
            };
            if aliases.len() > self.limits.nesting {
                return Err(endless());
            }
            let Some(target) = self.resolve(reference, place.resource) else { break NodeId::ANY };
            place = target;
        };
        self.known.extend(aliases.into_iter().map(|alias| (alias, id)));
        Ok(id)
    }

    fn add(&mut self, site: Site<'a>) -> Result<NodeId> {
        if self.nodes.len() > MAX_NODES {
            return Err(Error::new(ErrorKind::Limit, format_args!("the schema has over {MAX_NODES} subschemas")));
        }
        let id = NodeId::new(self.nodes.len());
        self.nodes.push(Node::default());
        self.pending.push((id, site));
        Ok(id)
    }

    /// The scope within `resource`.
    fn enter(&mut self, resource: usize, outer: usize) -> Result<usize> {
        let anchors = &self.index.resources[resource].dynamic_anchors;
        if anchors.is_empty() {
            return Ok(outer);
        }
        let scopes = &mut self.scopes;
        let inner = *self.entered.entry((outer, resource)).or_insert_with(|| {
            if anchors.keys().all(|name| scopes[outer].contains_key(name)) {
                return outer;
            }
            let mut scope = scopes[outer].clone();
            anchors.keys().for_each(|name| _ = scope.entry(name).or_insert(resource));
            scopes.push(scope);
            scopes.len() - 1
        });
        if inner > MAX_SCOPES {
            return Err(Error::new(ErrorKind::Limit, format_args!("the schema has over {MAX_SCOPES} dynamic scopes")));
        }
        Ok(inner)
    }

    fn resolve(&mut self, reference: &str, resource: usize) -> Option<Place<'a>> {
        self.index.resolve(reference, resource).map_err(|why| self.index.note(why)).ok()
    }

    fn pattern(&mut self, text: &str) -> Option<Pattern> {
        self.patterns.get(text).map_err(|why| self.index.note(why)).ok()
    }

    /// The target of a `$ref`, a `$dynamicRef` or a `$recursiveRef`.
    fn reference(&mut self, keyword: &str, reference: &str, site: Site<'a>) -> Result<NodeId> {
        let Some(mut target) = self.resolve(reference, site.place.resource) else { return Ok(NodeId::ANY) };
        let name = if keyword == "$recursiveRef" { RECURSIVE } else { split_fragment(reference).1 };
        let anchor = |resource: usize| self.index.resources[resource].dynamic_anchors.get(name).copied();
        if keyword != "$ref"
            && anchor(target.resource).is_some()
            && let Some(&resource) = self.scopes[site.scope].get(name)
            && let Some(value) = anchor(resource)
        {
            target = Place { value, resource };
        }
        self.node(target, site.scope)
    }

    fn child(&mut self, value: &'a Value, site: Site<'a>) -> Result<NodeId> {
        self.node(self.index.place(value, site.place.resource), site.scope)
    }

    fn children(&mut self, list: &'a Value, site: Site<'a>) -> Result<Vec<NodeId>> {
        items(list).iter().map(|item| self.child(item, site)).collect()
    }

    fn keywords(&mut self, site: Site<'a>) -> Result<Node> {
        let (schema, dialect) = (site.place.value, self.index.resources[site.place.resource].dialect);
        let mut node = Node { draft: dialect.draft, ..Node::default() };
        let annotations = members(schema).filter(|(keyword, _)| is_annotation(keyword));
        node.annotations = annotations.map(|(keyword, value)| (keyword, value.clone())).collect();
        for (keyword, value) in members(schema) {
            // The index has noted those that do not fit.
            if Form::of(keyword, dialect).is_some_and(|form| form.fits(value)) {
                self.applicator(&mut node, keyword, value, site)?;
                self.assertion(&mut node, keyword, value);
            }
        }
        if dialect.draft == Draft::Draft4 {
            let is_set = |keyword| schema.get(keyword) == Some(&Value::Bool(true));
            node.exclusive_minimum = node.minimum.take_if(|_| is_set("exclusiveMinimum"));
            node.exclusive_maximum = node.maximum.take_if(|_| is_set("exclusiveMaximum"));
        }
        Ok(node)
    }

    /// Reads a keyword that has subschemas.
    fn applicator(&mut self, node: &mut Node, keyword: &str, value: &'a Value, site: Site<'a>) -> Result<()> {
        let is_list = |value: &Value| matches!(value, Value::List(_));
        match keyword {
            "$ref" | "$dynamicRef" | "$recursiveRef" => {
                node.all_of.insert(0, self.reference(keyword, value.as_str().unwrap_or_default(), site)?);
            }
            "allOf" => node.all_of.extend(self.children(value, site)?),
            "anyOf" => node.any_of = self.children(value, site)?,
            "oneOf" => node.one_of = self.children(value, site)?,
            "not" => node.not = Some(self.child(value, site)?),
            "if" => node.condition = Some(self.child(value, site)?),
            "then" => node.then = Some(self.child(value, site)?),
            "else" => node.otherwise = Some(self.child(value, site)?),

            "prefixItems" | "items" if is_list(value) => node.prefix_items = self.children(value, site)?,
            "items" => node.items = Some(self.child(value, site)?),
            "additionalItems" if site.place.value.get("items").is_some_and(is_list) => {
                node.items = Some(self.child(value, site)?);
            }
            "contains" => node.contains = Some(self.child(value, site)?),
            "unevaluatedItems" => node.unevaluated_items = Some(self.child(value, site)?),

            "properties" => {
                for (name, schema) in members(value) {
                    node.properties.push((name.into(), self.child(schema, site)?));
                }
            }
            "patternProperties" => {
                for (text, schema) in members(value) {
                    let schema = self.child(schema, site)?;
                    node.pattern_properties.extend(self.pattern(text).map(|pattern| (pattern, schema)));
                }
            }
            "dependencies" | "dependentSchemas" | "dependentRequired" => {
                for (name, dependent) in members(value) {
                    if is_list(dependent) {
                        node.dependent_required.push((name.into(), names(dependent)));
                    } else {
                        node.dependent_schemas.push((name.into(), self.child(dependent, site)?));
                    }
                }
            }
            "additionalProperties" => node.additional_properties = Some(self.child(value, site)?),
            "propertyNames" => node.property_names = Some(self.child(value, site)?),
            "unevaluatedProperties" => node.unevaluated_properties = Some(self.child(value, site)?),
            _ => {}
        }
        Ok(())
    }

    /// Reads a keyword that has none.
    fn assertion(&mut self, node: &mut Node, keyword: &str, value: &Value) {
        match keyword {
            "type" => node.types = Types::parse(value).unwrap_or_default(),
            "enum" => node.enumeration = Some(items(value).into()),
            "const" => node.constant = Some(value.clone()),
            "minimum" => node.minimum = digits(value),
            "maximum" => node.maximum = digits(value),
            "exclusiveMinimum" => node.exclusive_minimum = digits(value),
            "exclusiveMaximum" => node.exclusive_maximum = digits(value),
            "multipleOf" => node.multiple_of = digits(value),
            "minLength" => node.min_length = count(value).unwrap_or_default(),
            "maxLength" => node.max_length = count(value),
            "pattern" => node.pattern = value.as_str().and_then(|text| self.pattern(text)),
            "minItems" => node.min_items = count(value).unwrap_or_default(),
            "maxItems" => node.max_items = count(value),
            "uniqueItems" => node.unique_items = *value == Value::Bool(true),
            "minContains" => node.min_contains = count(value),
            "maxContains" => node.max_contains = count(value),
            "required" => node.required = names(value),
            "minProperties" => node.min_properties = count(value).unwrap_or_default(),
            "maxProperties" => node.max_properties = count(value),
            _ => {}
        }
    }
}

/// What is known of a node once all that it applies in place has been visited.
#[derive(Clone, Copy)]
struct Summary {
    types: Types,
    /// How many subschemas it applies to one value, itself included.
    applied: usize,
}

/// The types of each node. It also refuses a graph in which one value would never be done with.
fn possible_types(nodes: &[Node], limits: &Limits) -> Result<Vec<Types>> {
    fn visit(id: NodeId, nodes: &[Node], known: &mut [Option<Summary>], depth_left: usize) -> Result<Summary> {
        if let Some(summary) = known[id.index()] {
            return Ok(summary);
        }
        let (node, depth_left, mut applied) = (&nodes[id.index()], depth_left.checked_sub(1).ok_or_else(endless)?, 1);
        for inner in node.in_place() {
            applied += visit(inner, nodes, known, depth_left)?.applied;
            if applied > MAX_NODES {
                let why = format!("the schema applies over {MAX_NODES} subschemas to one value");
                return Err(Error::new(ErrorKind::Limit, why));
            }
        }
        let types_of = |inner: &NodeId| known[inner.index()].map_or(Types::ALL, |summary| summary.types);
        let either = |branches: &[NodeId]| branches.iter().map(types_of).reduce(|a, b| a | b).unwrap_or_default();
        let listed = node.values().map(|values| values.iter().map(Types::of).fold(Types::NONE, |a, b| a | b));
        let own = node.types & listed.unwrap_or_default() & either(&node.any_of) & either(&node.one_of);
        let summary = Summary { types: node.all_of.iter().map(types_of).fold(own, |a, b| a & b), applied };
        Ok(*known[id.index()].insert(summary))
    }
    let mut known = vec![None; nodes.len()];
    (0..nodes.len()).map(|index| Ok(visit(NodeId::new(index), nodes, &mut known, limits.nesting)?.types)).collect()
}

fn endless() -> Error {
    Error::schema("a $ref leads back to itself without entering a property or an item, or past limits.nesting others")
}

/// The `$ref` of a subschema in which nothing else counts.
fn lone_reference(keywords: &Object, draft: Draft) -> Option<&str> {
    let is_inert = |keyword: &str| {
        matches!(keyword, "$ref" | "$schema" | "$id" | "$anchor" | "$comment" | "$defs" | "definitions" | "description")
    };
    let is_alone = || !draft.applies_siblings() || keywords.iter().all(|(keyword, _)| is_inert(keyword));
    keywords.get("$ref")?.as_str().filter(|_| is_alone())
}

fn is_annotation(keyword: &str) -> bool {
    matches!(keyword, "title" | "description" | "default" | "examples" | "format")
        || ["content", "connect.", "confluent:"].iter().any(|prefix| keyword.starts_with(prefix))
}

fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let object = if let Value::Object(object) = object { Some(object) } else { None };
    object.into_iter().flat_map(Object::iter).map(|(key, value)| (&**key, value))
}

fn items(list: &Value) -> &[Value] {
    if let Value::List(items) = list { items } else { &[] }
}

fn names(list: &Value) -> Vec<String> {
    items(list).iter().filter_map(Value::as_str).map(String::from).collect()
}
