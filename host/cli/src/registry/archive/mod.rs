//! `schemaduct registry export` and `import`, and the file between them.

mod export;
mod file;
mod import;

use schemaduct_registry_client::context_of;

pub(super) use self::export::Export;
pub(super) use self::import::Import;
use crate::connection::Registry;

/// Whether `registry.context` is set. That context then stands for a whole registry.
fn has_context(registry: &Registry) -> bool {
    registry.settings.context.as_ref().is_some_and(|name| !name.trim_matches([':', '.']).is_empty())
}

/// A listing in order, and without the context that stands for the registry.
fn local_names(registry: &Registry, listed: Vec<String>) -> Vec<String> {
    let local = |name: String| if has_context(registry) { name[context_of(&name).len()..].to_owned() } else { name };
    let mut names: Vec<_> = listed.into_iter().map(local).collect();
    names.sort();
    names
}
