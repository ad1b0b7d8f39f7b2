//! Which earlier versions a new one conflicts with, under a compatibility level.

use schemaduct_registry_client::{Error, ErrorKind, RegistryConfig, Resolved};
use schemaduct_value::Limits;

use super::{Compatibility, Setting};
use crate::error::{ErrorCode, Result};
use crate::format::{Parsed, Policy};

/// The reasons for which this registry would refuse `new` as the next version of a subject that has `config`.
///
/// `earlier` are the numbers and schemas of the versions to compare it with. Nothing is read from a store, so this can
/// judge a schema whose references are not registered anywhere yet.
pub fn incompatibilities(
    new: Resolved,
    earlier: Vec<(u32, Resolved)>,
    config: &RegistryConfig,
    limits: Limits,
) -> std::result::Result<Vec<String>, Error> {
    let check = || {
        let new = Parsed::new(new, limits)?;
        new.validate()?;
        let earlier = earlier.into_iter().map(|(version, old)| Ok((version, Parsed::new(old, limits)?)));
        conflicts(&new, setting(config)?, setting(config)?, earlier)
    };
    check().map_err(|error| {
        Error::new(
            if error.code == ErrorCode::BadSchema { ErrorKind::Rejected } else { ErrorKind::Setup },
            error.message,
        )
    })
}

/// The conflicts with the first of `earlier` that has any.
pub(super) fn conflicts(
    new: &Parsed,
    level: Compatibility,
    policy: Policy,
    earlier: impl Iterator<Item = Result<(u32, Parsed)>>,
) -> Result<Vec<String>> {
    let mut conflicts = Vec::new();
    if !(level.backward || level.forward) {
        return Ok(conflicts);
    }
    for parsed in earlier {
        let (version, old) = parsed?;
        if level.backward {
            let reasons = new.cannot_read(&old, policy)?.into_iter();
            conflicts.extend(reasons.map(|why| format!("the new schema cannot read version {version}: {why}")));
        }
        if level.forward {
            let reasons = old.cannot_read(new, policy)?.into_iter();
            conflicts.extend(reasons.map(|why| format!("version {version} cannot read the new schema: {why}")));
        }
        if !conflicts.is_empty() {
            break;
        }
    }
    Ok(conflicts)
}

fn setting<S: Setting>(config: &RegistryConfig) -> Result<S> {
    let Some(value) = config.get(S::NAME) else { return Ok(S::VALUES[0].0) };
    let unknown = || ErrorCode::BadLevel.with_message(format!("the {} {value} is not known", S::NAME));
    value.as_str().and_then(S::parse).ok_or_else(unknown)
}
