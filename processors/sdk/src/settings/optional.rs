//! The type of a setting that may be left out, where `Option` will not do.

use super::{Parameter, Reader, Setting, Validation};

/// A setting that may be left out, and whose type is no [`Scalar`](super::Scalar): a mapping, for instance.
#[derive(Clone, Debug)]
pub struct Optional<S>(pub Option<S>);

impl<S: Setting> Setting for Optional<S> {
    fn read(reader: &mut Reader<'_>, key: &str, default: &str) -> Option<Self> {
        match reader.get(key) {
            Some(_) => S::read(reader, key, default).map(|setting| Self(Some(setting))),
            None => Some(Self(None)),
        }
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        let first = parameters.len();
        S::describe(parameter, parameters);
        for parameter in &mut parameters[first..] {
            parameter.validations.retain(|rule| *rule != Validation::Required);
        }
    }
}
