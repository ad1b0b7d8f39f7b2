//! Where a command writes.

use std::path::Path;

use schemaduct_connectors::{DropDestination, FileDestination, Framing, container_schema};
use schemaduct_pipeline::{AnyDestination, Catalogue, Endpoint, Step};
use schemaduct_sdk::{Error, Settings};

use super::{Conversion, End, EndKind, Medium, connector};
use crate::connection::Connection;

pub(crate) struct Output {
    pub(super) destination: Endpoint<AnyDestination>,
    pub(super) medium: Medium,
    pub(super) keeps_headers: bool,
    /// Whether it makes columns of the fields of a key, which must then be decoded.
    pub(super) has_key_columns: bool,
    /// If the destination is a container, whether an array can be one of its records.
    pub(super) container_takes_arrays: Option<bool>,
}

impl Output {
    /// Payloads on standard output, as lines unless there is a `framing`.
    pub(crate) fn stdout(framing: Option<Framing>) -> Self {
        let settings = [("path", "-"), ("sdk.record.format", "payload")];
        let settings = FileDestination::from_pairs(settings).expect("the settings are valid");
        let destination = connector(FileDestination { framing, ..settings });
        Self {
            destination,
            medium: Medium::Payloads,
            keeps_headers: false,
            has_key_columns: false,
            container_takes_arrays: None,
        }
    }

    /// No destination, for a command that only counts.
    pub(crate) fn nowhere() -> Self {
        Self {
            destination: connector(DropDestination {}),
            medium: Medium::Messages,
            container_takes_arrays: None,
            keeps_headers: false,
            has_key_columns: false,
        }
    }

    /// The same output, behind `steps` that make something of each whole message.
    pub(crate) fn showing(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.destination.steps.extend(steps);
        Self { medium: Medium::Messages, ..self }
    }

    /// The destination that a URL names.
    pub(crate) fn url(
        to: &End,
        medium: Medium,
        conversion: &Conversion<'_>,
        connection: &Connection,
        catalogue: &Catalogue,
    ) -> Result<Self, Error> {
        let flags: Vec<_> = conversion.settings(connection).collect();
        let destination = to.configure(catalogue.destinations(), &flags, connection)?.into();
        let container_takes_arrays = match to.get("path").filter(|_| medium == Medium::Container) {
            Some(path) => {
                let (schema_path, limits) = (to.get("schema.path"), connection.limits()?.into());
                let schema = container_schema(path.as_ref(), schema_path.as_deref().map(Path::new), limits);
                Some(schema.is_none_or(|schema| schema.can_be_array()))
            }
            None => None,
        };
        let keeps_headers = matches!(medium, Medium::Envelopes | Medium::Table) || to.kind == EndKind::Kafka;
        let has_key_columns = to.kind == EndKind::Postgres && to.get("mode").as_deref() == Some("upsert");
        Ok(Self { destination, medium, keeps_headers, has_key_columns, container_takes_arrays })
    }
}
