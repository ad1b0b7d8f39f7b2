//! The tree that settings are read from.

/// A value in a configuration file. It has no `Debug`, since any text in it may be a secret.
#[derive(Clone, Default)]
pub struct Node {
    /// Where the value begins.
    pub span: Span,
    /// The value.
    pub kind: NodeKind,
}

/// The shapes of a [`Node`]. Numbers and booleans are text, as in Conduit.
#[derive(Clone, Default)]
pub enum NodeKind {
    /// No value.
    #[default]
    Null,
    /// A single value.
    Text(String),
    /// Several values.
    List(Vec<Node>),
    /// Keys with their values, in the order of the file.
    Map(Vec<Entry>),
}

/// A key and its value.
#[derive(Clone)]
pub struct Entry {
    /// The key, which may have dots in it.
    pub key: String,
    /// Where the key begins.
    pub span: Span,
    /// The value.
    pub value: Node,
}

/// A place in a file, counted from 1. It is all zeros for what came from no file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// The line.
    pub line: usize,
    /// The character in that line.
    pub column: usize,
}

impl Node {
    /// A map of texts that came from no file.
    pub fn from_pairs<K: Into<String>, V: Into<String>>(pairs: impl IntoIterator<Item = (K, V)>) -> Self {
        let span = Span::default();
        let entry = |(key, value): (K, V)| Entry {
            key: key.into(),
            span,
            value: Self { span, kind: NodeKind::Text(value.into()) },
        };
        Self { span, kind: NodeKind::Map(pairs.into_iter().map(entry).collect()) }
    }

    /// Whether there is no value, or only white space.
    pub fn is_blank(&self) -> bool {
        match &self.kind {
            NodeKind::Null => true,
            NodeKind::Text(text) => text.trim().is_empty(),
            NodeKind::List(_) | NodeKind::Map(_) => false,
        }
    }
}
