//! Compiles `.proto` text and descriptors into a [`Schema`].

mod built_in;
mod edition;
mod error;
mod file;
mod select;
mod tokens;

use std::collections::HashMap;

use prost::Message;
use prost_reflect::{DescriptorPool, FileDescriptor};
use schemaduct_value::Limits;

pub use built_in::is_built_in;
pub(crate) use edition::Edition;
pub use error::{Position, SchemaError};
use file::File;

/// What errors call a `FileDescriptorSet`, which has no name.
const DESCRIPTOR_SET: &str = "descriptor set";

/// A root file with everything that it imports or refers to, compiled.
#[derive(Clone, Debug)]
pub struct Schema {
    root: FileDescriptor,
    /// What the pool does not keep of each file, by the file's index.
    origins: Vec<Origin>,
}

#[derive(Clone, Debug)]
struct Origin {
    edition: Edition,
    /// How many of the imports that the pool lists are the file's own.
    imports: usize,
    descriptor: Option<Vec<u8>>,
}

/// The paths that a file imports, as written. `content` is `.proto` text or base64 of a `FileDescriptorProto`.
pub fn imports(name: &str, content: &str, limits: &Limits) -> Result<Vec<String>, SchemaError> {
    Ok(File::parse(name, content, limits)?.imports)
}

impl Schema {
    /// Compiles the file `name` and its references, each a pair of import path and content, in any order.
    ///
    /// A content is `.proto` text or base64 of a `FileDescriptorProto`. Of two files with one name the first counts,
    /// and a reference takes the place of a built-in file.
    pub fn compile(
        name: &str,
        content: &str,
        references: &[(&str, &str)],
        limits: &Limits,
    ) -> Result<Self, SchemaError> {
        let files = [(name, content)].into_iter().chain(references.iter().copied());
        let files = files.map(|(name, content)| File::parse(name, content, limits));
        Self::link(name, files.collect::<Result<_, _>>()?)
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
        Self::link(&root.name.clone(), files)
    }

    /// The root file. Its pool holds all the others. A file that declares an edition appears there as proto2.
    pub fn root(&self) -> &FileDescriptor {
        &self.root
    }

    /// The serialized `FileDescriptorProto` of one of the schema's files, with its options and edition: the very bytes
    /// that were given, or else those compiled from its text.
    pub fn serialized(&self, file: &FileDescriptor) -> Vec<u8> {
        let origin = &self.origins[file.index()];
        origin.descriptor.clone().unwrap_or_else(|| file::serialize(file, origin.edition, origin.imports))
    }

    pub(crate) fn edition(&self, file: &FileDescriptor) -> Edition {
        self.origins[file.index()].edition
    }

    /// Adds every file to a pool after its imports. The stack is explicit because a chain of imports may be long.
    fn link(root: &str, files: Vec<File>) -> Result<Self, SchemaError> {
        let names: Vec<_> = files.iter().map(|file| file.name.clone()).collect();
        let mut waiting: HashMap<_, _> = files.into_iter().rev().map(|file| (file.name.clone(), file)).collect();
        let (mut pool, mut origins) = (DescriptorPool::new(), Vec::new());
        for name in &names {
            let mut stack = Vec::from_iter(waiting.remove(name).map(|file| (file, 0)));
            while let Some((file, next)) = stack.pop() {
                let Some(import) = file.imports.get(next) else {
                    file.link(&mut pool)?;
                    origins.push(Origin {
                        edition: file.edition,
                        imports: file.imports.len(),
                        descriptor: file.original,
                    });
                    continue;
                };
                let imported = match waiting.remove(import) {
                    Some(reference) => Some(reference),
                    None if pool.get_file_by_name(import).is_some() => None,
                    None if file.name == *import || stack.iter().any(|(open, _)| open.name == *import) => {
                        return Err(file.import_fault(next, format_args!("the import of {import:?} makes a cycle")));
                    }
                    None => Some(built_in::open(import).ok_or_else(|| {
                        file.import_fault(next, format_args!("import {import:?} is neither a reference nor built in"))
                    })??),
                };
                stack.push((file, next + 1));
                stack.extend(imported.map(|file| (file, 0)));
            }
        }
        let root = pool.get_file_by_name(root).expect("the root is among the files that were linked");
        Ok(Self { root, origins })
    }
}
