//! Compiles `.proto` text and descriptors into a [`Schema`].

mod built_in;
mod descriptor;
mod edition;
mod error;
mod file;
mod repair;
mod rewrite;
mod select;
mod tokens;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use prost::Message;
use prost_reflect::{DescriptorPool, FileDescriptor};
use schemaduct_value::Limits;

use built_in::DESCRIPTOR;
pub use built_in::{built_in_text, is_built_in};
pub(crate) use edition::Edition;
pub use error::{Position, SchemaError};
use file::File;
use repair::Keep;
pub use repair::default_json_name;

/// What errors call a `FileDescriptorSet`, which has no name.
const DESCRIPTOR_SET: &str = "descriptor set";

/// A root file with everything that it imports or refers to, compiled.
#[derive(Clone, Debug)]
pub struct Schema {
    root: FileDescriptor,
    /// What the pool does not keep of each file, by the file's index.
    origins: Vec<Origin>,
    pub(crate) has_connect_types: bool,
}

#[derive(Clone, Debug)]
struct Origin {
    edition: Edition,
    /// How many of the imports that the pool lists are the file's own.
    imports: usize,
    descriptor: Option<Arc<[u8]>>,
    is_abridged: bool,
}

/// The paths that a file imports, as written. `content` is `.proto` text or base64 of a `FileDescriptorProto`.
pub fn imports(name: &str, content: &str, limits: &Limits) -> Result<Vec<String>, SchemaError> {
    Ok(File::parse(name, content, limits)?.imports)
}

impl Schema {
    /// Compiles the file `name` and its references, each a pair of import path and content, in any order.
    ///
    /// A content is `.proto` text or base64 of a `FileDescriptorProto`. Of two files with one name the first counts,
    /// and a reference takes the place of a built-in file. An option that does not bear on the wire is never an error.
    pub fn compile(
        name: &str,
        content: &str,
        references: &[(&str, &str)],
        limits: &Limits,
    ) -> Result<Self, SchemaError> {
        let files = [(name, content)].into_iter().chain(references.iter().copied());
        let files = files.map(|(name, content)| File::parse(name, content, limits));
        Self::link_or_repair(name, &files.collect::<Result<Vec<_>, _>>()?)
    }

    /// The same schema, in which the messages that Kafka Connect's converter uses are single values:
    /// `confluent.type.Decimal`, `google.type.Date` and `TimeOfDay`, and Debezium's `VariableScaleDecimal`.
    ///
    /// Only [`Dialect::Lossless`](crate::Dialect::Lossless) and columns have them so, and only below the root.
    #[must_use]
    pub fn with_connect_types(&self) -> Self {
        Self { has_connect_types: true, ..self.clone() }
    }

    /// Reads a serialized `FileDescriptorSet`. Its last file is the root, and it may leave built-in files out.
    pub fn from_descriptor_set(bytes: &[u8], limits: &Limits) -> Result<Self, SchemaError> {
        #[derive(Message)]
        struct Set {
            #[prost(bytes = "vec", repeated, tag = "1")]
            files: Vec<Vec<u8>>,
        }
        file::check_size(DESCRIPTOR_SET, bytes.len(), limits)?;
        let set = Set::decode(bytes).map_err(|error| SchemaError::in_file(DESCRIPTOR_SET, error))?;
        let files = set.files.into_iter().map(|bytes| File::from_descriptor(None, bytes, limits));
        let files: Vec<_> = files.collect::<Result<_, _>>()?;
        let root = files.last().ok_or_else(|| SchemaError::in_file(DESCRIPTOR_SET, "it holds no file"))?;
        Self::link_or_repair(&root.name, &files)
    }

    /// The root file. Its pool holds all the others. A file that declares an edition appears there as proto2, and so
    /// does a proto3 file with two fields that differ only in case and underscores.
    pub fn root(&self) -> &FileDescriptor {
        &self.root
    }

    /// The serialized `FileDescriptorProto` of one of the schema's files, with its options and edition: the very bytes
    /// that were given, or else those compiled from its text.
    pub fn serialized(&self, file: &FileDescriptor) -> Vec<u8> {
        let origin = &self.origins[file.index()];
        let given = origin.descriptor.as_deref().map(Vec::from);
        given.unwrap_or_else(|| descriptor::serialize(file, origin.edition, origin.imports))
    }

    /// Whether the text of a file says more than its [serialized](Self::serialized) form: options that could not be
    /// understood, or which of its types are `export` or `local`.
    pub fn is_abridged(&self, file: &FileDescriptor) -> bool {
        self.origins[file.index()].is_abridged
    }

    pub(crate) fn edition(&self, file: &FileDescriptor) -> Edition {
        self.origins[file.index()].edition
    }

    /// Starts afresh for each repair, since a pool does not fully undo a file that failed.
    fn link_or_repair(root: &str, files: &[File]) -> Result<Self, SchemaError> {
        let link_repaired = |keep| {
            let mut files: Vec<_> = files.iter().map(|file| file.repaired(keep)).collect();
            if keep != Keep::Wire {
                // Until a pool has descriptor.proto, the standard options are looked up in prost-reflect's old copy.
                files.extend(built_in::open(DESCRIPTOR).transpose()?);
                files.sort_by_key(|file| file.name != DESCRIPTOR);
            }
            Self::link(root, &files)
        };
        Self::link(root, files)
            .or_else(|_| link_repaired(Keep::All))
            .or_else(|_| link_repaired(Keep::BuiltIn))
            .or_else(|_| link_repaired(Keep::Wire))
    }

    /// Adds every file to a pool after its imports. The stack is explicit because a chain of imports may be long.
    fn link(root: &str, files: &[File]) -> Result<Self, SchemaError> {
        let mut waiting: HashMap<_, _> = files.iter().rev().map(|file| (&*file.name, Cow::Borrowed(file))).collect();
        let (mut pool, mut origins) = (DescriptorPool::new(), Vec::new());
        // The first import that is missing, but may be needed only for options. If a file fails, that is the likely cause.
        let mut missing = None;
        for start in files {
            let mut stack = Vec::from_iter(waiting.remove(&*start.name).map(|file| (file, 0)));
            while let Some((file, next)) = stack.pop() {
                let Some(import) = file.imports.get(next) else {
                    file.link(&mut pool).map_err(|error| missing.take().unwrap_or(error))?;
                    origins.push(Origin {
                        edition: file.edition,
                        imports: file.imports.len(),
                        descriptor: file.original.clone(),
                        is_abridged: file.is_abridged(),
                    });
                    continue;
                };
                let imported = match waiting.remove(&**import) {
                    Some(reference) => Some(reference),
                    None if pool.get_file_by_name(import).is_some() => None,
                    None if file.name == *import || stack.iter().any(|(open, _)| open.name == *import) => {
                        return Err(file.import_fault(next, format_args!("the import of {import:?} makes a cycle")));
                    }
                    None => Some(Cow::Owned(built_in::open(import).unwrap_or_else(|| {
                        let why = format_args!("import {import:?} is neither a reference nor built in");
                        let fault = file.import_fault(next, why);
                        if !file.dropped_options {
                            return Err(fault);
                        }
                        missing.get_or_insert(fault);
                        Ok(File::empty(import))
                    })?)),
                };
                stack.push((file, next + 1));
                stack.extend(imported.map(|file| (file, 0)));
            }
        }
        let root = pool.get_file_by_name(root).expect("the root is among the files that were linked");
        Ok(Self { root, origins, has_connect_types: false })
    }
}
