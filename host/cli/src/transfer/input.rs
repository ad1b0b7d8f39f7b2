//! Where a command reads.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;

use schemaduct_connectors::Records;
use schemaduct_pipeline::{Adapter, Catalogue, ConnectorContext, Endpoint, RecordSource, Step};
use schemaduct_sdk::Error;

use super::last::Last;
use super::limit::Limit;
use super::{Conversion, End, EndKind, Medium, as_json};
use crate::connection::Connection;

pub(crate) struct Input<'a> {
    pub(super) source: Box<MakeSource<'a>>,
    pub(super) medium: Medium,
    /// The file that the source reads, if it reads one.
    pub(super) path: PathBuf,
    /// Whether its records come out of dead letters.
    pub(super) has_dead_letters: bool,
}

/// Makes the source, once it is known what the records of a file of lines are.
type MakeSource<'a> = dyn FnOnce(Records) -> Result<Endpoint<dyn RecordSource>, Error> + 'a;

impl<'a> Input<'a> {
    pub(crate) fn new(
        medium: Medium,
        path: PathBuf,
        source: impl FnOnce(Records) -> Result<Endpoint<dyn RecordSource>, Error> + 'a,
    ) -> Self {
        Self { source: Box::new(source), medium, path, has_dead_letters: false }
    }

    /// The source that a URL names.
    pub(crate) fn url(
        from: &'a End,
        medium: Medium,
        conversion: &'a Conversion<'a>,
        connection: &'a Connection,
        catalogue: &'a Catalogue,
    ) -> Self {
        let has_dead_letters = from.replays_dead_letters();
        let input = Self::new(medium, from.get("path").unwrap_or_default().into(), move |records| {
            let limit = if has_dead_letters {
                Some(as_json(connection.limits()?.message))
            } else {
                conversion.json_limit(connection)?
            };
            let limit = limit.filter(|_| from.kind == EndKind::File);
            let limit = limit.map(|limit| ("limits.message", limit.0.to_string()));
            let records = from.is_plain_file().then(|| ("records", records.name().into()));
            let flags: Vec<_> = limit.into_iter().chain(records).chain(conversion.settings(connection)).collect();
            Ok(from.configure(catalogue.sources(), &flags, connection)?.into())
        });
        Self { has_dead_letters, ..input }
    }

    /// Keeps only the newest `count` of the messages that are there now, and if it `follows` all later ones.
    ///
    /// Messages that the steps of `range` would filter out do not count.
    pub(crate) fn last(self, count: Option<NonZeroUsize>, follows: bool, range: Vec<Step>) -> Self {
        let Some(count) = count else { return self };
        let range = Arc::<[Step]>::from(range);
        self.adapted(move |context| Last::new(count.get(), Arc::clone(&range), follows.then(|| context.extent.clone())))
    }

    /// Ends after `count` messages.
    pub(super) fn limit(self, count: NonZeroU64) -> Self {
        let limit = Limit::new(count.get());
        self.adapted(move |_| limit.resumed())
    }

    /// Puts an adapter between the source and all that is added later.
    pub(crate) fn adapted<A: Adapter>(
        self,
        adapter: impl Fn(&ConnectorContext<'_>) -> A + Send + Sync + 'static,
    ) -> Self {
        let adapted = Self::new(self.medium, self.path, move |records| {
            let mut source = (self.source)(records)?;
            source.connector.configured = source.connector.configured.adapted(adapter);
            Ok(source)
        });
        Self { has_dead_letters: self.has_dead_letters, ..adapted }
    }
}
