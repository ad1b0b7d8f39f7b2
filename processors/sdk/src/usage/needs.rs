//! What the rest of a pipeline needs of a record's data: which paths of each part, and in what form.

use schemaduct_value::Paths;

use crate::Field;

/// The two forms of structured data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// Compact JSON text will do. A tree is always accepted in its place.
    Json,
    /// Only a tree will do.
    Tree,
}

/// What the rest of a pipeline needs of each part, should it be structured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Needs {
    pub(super) live: [Need; 3],
    /// For the rows that have failed by then, which only a step that handles failures looks at.
    pub(super) failed: [Need; 3],
    /// Whether anything may read the metadata entries that steps set.
    pub(crate) metadata: bool,
}

/// What is needed of one part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Need {
    pub(crate) level: Level,
    pub(crate) paths: Paths,
}

/// A [`Form`], with a step between the two that only decoders can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Json,
    /// A tree is needed only to remove fields from it. So JSON text will do if it has no more than the paths.
    ExactJson,
    Tree,
}

pub(super) const NO_NEEDS: [Need; 3] = [Need::NOTHING; 3];

impl Needs {
    /// Nothing is looked at, as behind a destination.
    pub const NOTHING: Self = Self { live: NO_NEEDS, failed: NO_NEEDS, metadata: false };
    /// All is needed, and JSON text will do everywhere.
    pub const JSON: Self = Self { live: [Need::JSON; 3], failed: NO_NEEDS, metadata: true };
    /// All is needed, in trees.
    pub const TREES: Self = Self { live: [Need::TREE; 3], failed: NO_NEEDS, metadata: true };

    /// What serves both these needs and `other`.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        merge(&mut self.live, &other.live);
        merge(&mut self.failed, &other.failed);
        self.metadata |= other.metadata;
        self
    }

    /// The form to put into `field`. For a nested field, that is always a tree.
    pub fn form(&self, field: &Field) -> Form {
        self.of(field).level.form()
    }

    /// The paths that what is put into `field` must have. Whatever else it has is never looked at.
    pub fn paths(&self, field: &Field) -> Paths {
        self.of(field).paths
    }

    pub(crate) fn of(&self, field: &Field) -> Need {
        match field {
            Field::Data(part, path) if path.is_empty() => self.live[*part as usize].clone(),
            Field::Data(part, path) => {
                Need::tree(self.live[*part as usize].paths.at(path).cloned().unwrap_or(Paths::NONE))
            }
            Field::Metadata(_) => Need::TREE,
        }
    }
}

impl Need {
    pub(super) const NOTHING: Self = Self { level: Level::Json, paths: Paths::NONE };
    pub(super) const JSON: Self = Self { level: Level::Json, paths: Paths::ALL };
    pub(super) const TREE: Self = Self::tree(Paths::ALL);

    pub(super) const fn tree(paths: Paths) -> Self {
        Self { level: Level::Tree, paths }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let exact = [&*self, other].map(|need| (need.level == Level::ExactJson).then(|| need.paths.clone()));
        self.paths.merge(&other.paths);
        // Text that has more would have to be parsed again, to remove that.
        let has_grown = exact.iter().flatten().any(|paths| *paths != self.paths);
        self.level = if has_grown { Level::Tree } else { self.level.max(other.level) };
    }
}

impl Level {
    pub(crate) fn form(self) -> Form {
        if self == Self::Json { Form::Json } else { Form::Tree }
    }
}

pub(super) fn merge(needs: &mut [Need; 3], more: &[Need; 3]) {
    needs.iter_mut().zip(more).for_each(|(need, more)| need.merge(more));
}
