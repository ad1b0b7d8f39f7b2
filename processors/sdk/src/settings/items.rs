//! The type of a setting that is a list of groups.

use super::{Parameter, Reader, Setting, Settings, join};

/// Several groups of settings: a list of maps, or Conduit's flat form of one, such as `bsr.0.module`.
#[derive(Clone, Debug)]
pub struct Items<S>(pub Vec<S>);

impl<S: Settings> Setting for Items<S> {
    fn read(reader: &mut Reader<'_>, key: &str, _: &str) -> Option<Self> {
        let items: Vec<_> = reader.items(key).iter().map(|prefix| S::read(reader, prefix, "")).collect();
        items.into_iter().collect::<Option<_>>().map(Self)
    }

    fn describe(parameter: Parameter, parameters: &mut Vec<Parameter>) {
        S::describe(Parameter { key: join(&parameter.key, "*"), ..parameter }, parameters);
    }
}
