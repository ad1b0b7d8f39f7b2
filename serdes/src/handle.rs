//! The schema that a decoded key or payload carries with it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use schemaduct_value::{Paths, Type};

use crate::{ParsedSchema, SchemaOrigin};

/// The schema of some decoded data. It is a pointer, so it is cheap to clone, compare and hash.
///
/// Handles are equal only if one is a clone of the other. All clones of a [`Deserializer`](crate::Deserializer) give
/// the same handle for one schema, so it can key a [`Cache`](crate::Cache). Unequal handles may still have equal types.
#[derive(Clone)]
pub struct SchemaHandle(Arc<Inner>);

struct Inner {
    origin: Option<SchemaOrigin>,
    parsed: Option<ParsedSchema>,
    /// What the data is known to be cut down to.
    paths: Paths,
    /// Only tables ask for it, so most pipelines never make it.
    value_type: LazyLock<Option<Type>, MakeType>,
}

type MakeType = Box<dyn FnOnce() -> Option<Type> + Send>;

impl SchemaHandle {
    /// A handle that has nothing but a type.
    pub fn from_type(value_type: Type) -> Self {
        Self::new(None, None, || Some(value_type))
    }

    pub(crate) fn new(
        origin: Option<SchemaOrigin>,
        parsed: Option<ParsedSchema>,
        value_type: impl FnOnce() -> Option<Type> + Send + 'static,
    ) -> Self {
        Self(Arc::new(Inner { origin, parsed, paths: Paths::ALL, value_type: LazyLock::new(Box::new(value_type)) }))
    }

    /// The handle for data that has nothing but `paths`, which go into nothing but objects and nulls.
    pub(crate) fn of_paths(paths: Paths) -> Self {
        Self(Arc::new(Inner { origin: None, parsed: None, paths, value_type: LazyLock::new(Box::new(|| None)) }))
    }

    /// The handle for data that a step has cut down or changed. It has a type, and is no longer the registry's schema.
    ///
    /// `change` runs when the type is first asked for. Narrow once for each handle, not for each record.
    #[must_use]
    pub fn narrow(&self, change: impl FnOnce(&Type) -> Option<Type> + Send + 'static) -> Self {
        let whole = self.clone();
        Self::new(None, None, move || change(whole.value_type()?))
    }

    /// The ID and text of the schema. There is none if the data was narrowed, was given the shape of a reader's
    /// schema, or has a schema whose text is not at hand.
    pub fn origin(&self) -> Option<&SchemaOrigin> {
        self.0.origin.as_ref()
    }

    /// The schema that the data can be encoded with. There is none if it was narrowed.
    pub fn parsed(&self) -> Option<&ParsedSchema> {
        self.0.parsed.as_ref()
    }

    /// Whether a decoder has left out the field at `path`, and there is nothing but objects and nulls above it.
    pub fn lacks(&self, path: &[impl AsRef<[u8]>]) -> bool {
        self.0.paths.at(path).is_none()
    }

    /// The type of the data, whatever its format. There is none if narrowing could not tell it.
    pub fn value_type(&self) -> Option<&Type> {
        self.0.value_type.as_ref()
    }
}

impl PartialEq for SchemaHandle {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SchemaHandle {}

impl Hash for SchemaHandle {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for SchemaHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SchemaHandle").field("id", &self.origin().and_then(|origin| origin.id)).finish_non_exhaustive()
    }
}
