//! A JSON Schema file and the files that its `$ref`s name, from disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use schemaduct_registry_client::{Format, SchemaFile};
use schemaduct_serdes::SchemaFiles;
use schemaduct_serdes::json_schema::{ExternalReferences, Schema};
use schemaduct_value::{Limits, excerpt};

use super::{read_schema_text, schema_file_error};
use crate::Error;

struct File {
    /// Without links or `..`, so that two ways to one file are equal.
    path: PathBuf,
    id: Option<String>,
    schema: SchemaFile,
}

/// Reads and checks a JSON Schema file, with the files that it references. Each is named as its `$ref` has it.
///
/// A relative `$ref` is a path from its own file's folder, or else from one of `import_paths`. A URL is never fetched:
/// it needs a file in those folders that is named like its last segment, and has it as its `$id`.
pub fn read_json_schema_files(path: &Path, import_paths: &[PathBuf], limits: &Limits) -> Result<SchemaFiles, Error> {
    // Depth first, so that a file is finished after all that it references. Each open file has its next one's index.
    let mut open = vec![(File::read(path.display().to_string(), path, limits)?, 0)];
    let (mut paths, mut finished) = (HashMap::new(), Vec::new());
    while let Some((file, next)) = open.pop() {
        let Some(name) = file.schema.imports.get(next) else {
            finished.push(file.schema);
            continue;
        };
        let refuse = |why: &str| schema_file_error(&file.path, format_args!("the $ref {} {why}", excerpt(name)));
        let used = file.find(name, import_paths, limits)?;
        let used =
            used.ok_or_else(|| refuse("names no file beside it or in the import paths, and nothing is fetched"))?;
        if used.path == file.path || open.iter().any(|(outer, _)| outer.path == used.path) {
            return Err(refuse(
                "closes a cycle of files, which a registry cannot hold; move them into one, under $defs",
            ));
        }
        let earlier = paths.insert(name.clone(), used.path.clone());
        if let Some(other) = earlier.as_ref().filter(|&other| *other != used.path) {
            return Err(refuse(&format!(
                "also stands for {}, and a registry needs one name for each",
                other.display()
            )));
        }
        open.push((file, next + 1));
        open.extend(earlier.is_none().then_some((used, 0)));
    }
    let root = finished.pop().expect("the root is finished last");

    let references = finished.iter().map(|file| (&*file.name, &*file.text));
    Schema::parse(&root.text, references, limits).map_err(|why| schema_file_error(path, why))?;
    Ok(SchemaFiles { format: Format::Json, root, imports: finished })
}

impl File {
    fn read(name: String, path: &Path, limits: &Limits) -> Result<Self, Error> {
        let text = read_schema_text(path, limits)?;
        let references = ExternalReferences::of(&text, limits).map_err(|why| schema_file_error(path, why))?;
        // A pipe has no such path.
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        Ok(Self { path, id: references.id, schema: SchemaFile { name, text, imports: references.names } })
    }

    /// The file that one of its `$ref`s names.
    fn find(&self, name: &str, import_paths: &[PathBuf], limits: &Limits) -> Result<Option<Self>, Error> {
        let is_absolute = name.starts_with('/') || name.contains(':');
        let relative = if is_absolute { name.rsplit(['/', ':']).next().unwrap_or(name) } else { name };
        let relative = percent_decode_str(relative).decode_utf8_lossy();
        for folder in self.path.parent().into_iter().chain(import_paths.iter().map(PathBuf::as_path)) {
            let candidates = [folder.join(&*relative), folder.join(format!("{relative}.json"))];
            for path in candidates.iter().filter(|path| path.is_file()) {
                let file = Self::read(name.into(), path, limits)?;
                let has_id = |id: &String| id == name || name.starts_with('/') && id.ends_with(name);
                if !is_absolute || file.id.as_ref().is_some_and(has_id) {
                    return Ok(Some(file));
                }
            }
        }
        Ok(None)
    }
}
