//! `schemaduct registry export` and `import`, and the file between them.

mod export;
mod file;
mod import;

use schemaduct_registry_client::{Admin, Result, context_of};

pub(super) use self::export::Export;
pub(super) use self::import::Import;
use crate::connection::Registry;

/// The subjects, deleted ones too, in order. With `registry.context` that context stands for a whole registry, so its
/// subjects are named without it.
fn subjects(registry: &Registry, admin: Admin<'_>) -> Result<Vec<String>> {
    let has_context = registry.settings.context.as_ref().is_some_and(|name| !name.trim_matches([':', '.']).is_empty());
    let local = |name: String| if has_context { name[context_of(&name).len()..].to_owned() } else { name };
    let mut subjects: Vec<_> = admin.all_subjects()?.into_iter().map(local).collect();
    subjects.sort();
    Ok(subjects)
}
