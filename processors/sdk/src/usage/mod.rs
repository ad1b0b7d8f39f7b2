//! What each step needs of a record's data and leaves in it, from which the host tells decoders what to produce.
//!
//! The host goes through a pipeline backwards. It starts from the destination, and each step's [`Usage`] turns the
//! [`Needs`] behind that step into those in front of it.

mod needs;
mod preview;

use schemaduct_value::Paths;

pub use needs::{Form, Needs};
pub(crate) use needs::{Level, Need};
pub use preview::Preview;

use crate::{Field, Part};
use needs::{NO_NEEDS, merge};

/// What a step leaves in a field that it replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Bytes, as an encoder leaves.
    Raw,
    /// Structured data, as a decoder leaves.
    Structured,
}

/// How a step uses the key and the two sides of the payload.
///
/// [`Self::TREES`] is right for any step. One that starts from [`Self::EXACT`], and names all that it uses, lets the
/// decoders before it skip the other fields:
///
/// ```
/// use schemaduct_sdk::{Field, Form, Needs, Part, Usage};
///
/// let name: Field = ".Payload.After.customer.name".parse()?;
/// let needs = Usage::EXACT.reads(&name, Form::Tree).edits(&name).needs(Needs::NOTHING);
/// assert!(needs.paths(&Part::After.into()).member("total").is_none());
/// # Ok::<(), schemaduct_sdk::ReferenceError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    reads: [Need; 3],
    /// The nested fields that it removes from every row.
    removes: Vec<(Part, Vec<String>)>,
    changes: [bool; 3],
    leaves: [Option<Content>; 3],
    /// For each part, the parts in which its structured data can be after the step.
    moves: [[bool; 3]; 3],
    filters: bool,
    reads_failures: bool,
    reads_metadata: bool,
    /// The steps that it runs on the failed rows, to make them live again.
    handlers: Option<Vec<Usage>>,
    /// The part of which it can give a [`Preview`].
    previews: Option<Part>,
    has_id_in_header: bool,
}

impl Usage {
    /// Uses nothing of the key and the payload but what is added to this. It may still ask whether a part is absent.
    pub const EXACT: Self = Self::new(NO_NEEDS, false);
    /// Looks inside no structured data. It may still print a whole part, read its bytes, or replace it.
    pub const NONE: Self = Self::new([Need::JSON; 3], true);
    /// May look anywhere, and needs trees.
    pub const TREES: Self = Self::new([Need::TREE; 3], true);

    const fn new(reads: [Need; 3], changes: bool) -> Self {
        Self {
            reads,
            removes: Vec::new(),
            changes: [changes; 3],
            leaves: [None; 3],
            moves: [[true, false, false], [false, true, false], [false, false, true]],
            filters: false,
            reads_failures: false,
            reads_metadata: true,
            handlers: None,
            previews: None,
            has_id_in_header: false,
        }
    }

    /// The usage of a step that is made of others: [`Self::TREES`] if any of them needs a tree, or else [`Self::NONE`].
    pub fn composite(usages: impl IntoIterator<Item = Self>) -> Self {
        let needs_tree = |Needs { live, failed, .. }| live.iter().chain(&failed).any(|need| need.level > Level::Json);
        if usages.into_iter().any(|usage| needs_tree(usage.needs(Needs::JSON))) { Self::TREES } else { Self::NONE }
    }

    /// Also reads all of `field`, and needs it in `form`. A nested field is only found in a tree, whatever `form` says.
    ///
    /// JSON text has lost the types of its values. So a step that encodes a part, or makes columns of it, needs a tree.
    #[must_use]
    pub fn reads(mut self, field: &Field, form: Form) -> Self {
        match field {
            Field::Data(part, path) if path.is_empty() && form == Form::Json => {
                self.reads[*part as usize].merge(&Need::JSON);
            }
            Field::Data(part, path) => self.add_read(*part, path, &Paths::ALL),
            Field::Metadata(_) => self.reads_metadata = true,
        }
        self
    }

    /// Also reads these paths of `part`, in a tree.
    #[must_use]
    pub fn reads_paths(mut self, part: Part, paths: &Paths) -> Self {
        self.add_read(part, &[], paths);
        self
    }

    /// Also may set or remove `field`, for which it needs to see whether it is there, but not what it holds.
    #[must_use]
    pub fn edits(mut self, field: &Field) -> Self {
        if let Field::Data(part, path) = field {
            self.changes[*part as usize] = true;
            if !path.is_empty() {
                self.add_read(*part, path, &Paths::NONE);
            }
        }
        self
    }

    /// Also removes or overwrites `field` in every record, so that no later step sees what it held.
    ///
    /// A decoder may then leave a nested field out, and may give its part as JSON text: see [`Removal`](crate::Removal).
    #[must_use]
    pub fn removes(mut self, field: &Field) -> Self {
        if let Field::Data(part, path) = field {
            self.changes[*part as usize] = true;
            if path.is_empty() {
                self.moves[*part as usize][*part as usize] = false;
            } else {
                self.removes.push((*part, path.clone()));
            }
        }
        self
    }

    /// Also puts `content` into `field` in every record where it is not absent, whatever it held.
    #[must_use]
    pub fn makes(mut self, field: &Field, content: Content) -> Self {
        match field {
            Field::Data(part, path) if path.is_empty() => {
                self.leaves[*part as usize] = Some(content);
                self.removes(field)
            }
            _ => self.edits(field),
        }
    }

    /// Also replaces `field` with `content` in every record where it is not absent, taking it in either form.
    #[must_use]
    pub fn replaces(self, field: &Field, content: Content) -> Self {
        self.makes(field, content).reads(field, Form::Json)
    }

    /// Also may put structured data from one part into another, in the form in which it came. From a part to itself,
    /// it says that the step does not always replace it.
    #[must_use]
    pub fn moves(mut self, from: Part, to: Part) -> Self {
        self.moves[from as usize][to as usize] = true;
        self.changes[to as usize] |= from != to;
        self
    }

    /// Also may drop records, so that it pays to decode no more of them than it reads.
    #[must_use]
    pub fn filters(self) -> Self {
        Self { filters: true, ..self }
    }

    /// Also asks whether a row has [failed](crate::Row::failure), so that a host may want to give it the failed ones.
    #[must_use]
    pub fn reads_failures(self) -> Self {
        Self { reads_failures: true, ..self }
    }

    /// Reads no metadata but a row's collection, time and headers, and what is added to this later. If nothing else does,
    /// `unwrap.debezium` makes no entries of an event's fields.
    #[must_use]
    pub fn ignores_metadata(self) -> Self {
        Self { reads_metadata: false, ..self }
    }

    /// Also may read any metadata entry.
    #[must_use]
    pub fn reads_metadata(self) -> Self {
        Self { reads_metadata: true, ..self }
    }

    /// Says whether the messages that it leaves have their schema's ID in a Kafka header, which a destination must keep.
    #[must_use]
    pub fn with_id_in_header(self, has_id_in_header: bool) -> Self {
        Self { has_id_in_header, ..self }
    }

    /// See [`Self::with_id_in_header`].
    pub fn has_id_in_header(&self) -> bool {
        self.has_id_in_header
    }

    /// Whether the step [reads failures](Self::reads_failures).
    pub fn is_reading_failures(&self) -> bool {
        self.reads_failures
    }

    /// What the step leaves in `part`, if it replaces all of it.
    pub fn leaves(&self, part: Part) -> Option<Content> {
        self.leaves[part as usize]
    }

    /// What is needed in front of this step, when `after` is needed behind it.
    pub fn needs(&self, after: Needs) -> Needs {
        let mut live = Part::ALL.map(|part| self.passed_on(part, &after.live));
        merge(&mut live, &self.reads);
        let metadata = after.metadata || self.reads_metadata;
        // A row that fails in the step stays as it came.
        let mut failed = after.failed.clone();
        if let Some(handlers) = &self.handlers {
            let first = handlers.iter().rev().fold(after, |needs, handler| handler.needs(needs));
            merge(&mut failed, &first.live);
            merge(&mut failed, &first.failed);
        } else {
            merge(&mut live, &failed);
        }
        if self.reads_failures {
            merge(&mut failed, &live);
        }
        Needs { live, failed, metadata }
    }

    /// The usage of a decoder of `field`, which can give a [`Preview`] of a whole part.
    pub(crate) fn decoder(field: &Field) -> Self {
        let previews = if let (Field::Data(part, _), []) = (field, field.path()) { Some(*part) } else { None };
        Self { previews, ..Self::EXACT.replaces(field, Content::Structured) }
    }

    /// The usage of a step that runs `handlers` on the failed rows alone.
    pub(crate) fn catch(handlers: Vec<Self>) -> Self {
        Self { handlers: Some(handlers), ..Self::EXACT }
    }

    /// The usage of the same step when it passes over some rows.
    pub(crate) fn for_some_rows(mut self) -> Self {
        for (part, path) in std::mem::take(&mut self.removes) {
            self.add_read(part, &path, &Paths::NONE);
        }
        self.previews = None;
        Part::ALL.into_iter().fold(self, |usage, part| usage.moves(part, part))
    }

    /// The usage of the same step when it also gets the failed rows.
    pub(crate) fn for_failed_rows_too(self) -> Self {
        Self { previews: None, ..self.reads_failures() }
    }

    /// What the step needs of `part` for the sake of later ones.
    fn passed_on(&self, part: Part, after: &[Need; 3]) -> Need {
        let mut need = Need::NOTHING;
        for (later, _) in after.iter().zip(self.moves[part as usize]).filter(|(_, is_moved)| *is_moved) {
            need.merge(later);
        }
        let removed = || self.removes.iter().filter(|(of, _)| *of == part).map(|(_, path)| path);
        removed().for_each(|path| need.paths.remove(path));
        for path in removed() {
            // A row fails if the field would lie in anything but an object.
            need.paths.add(&path[..path.len() - 1], &Paths::NONE);
            need.level = need.level.max(Level::ExactJson);
        }
        need
    }

    fn add_read(&mut self, part: Part, path: &[String], below: &Paths) {
        let need = &mut self.reads[part as usize];
        need.level = Level::Tree;
        need.paths.add(path, below);
    }
}
