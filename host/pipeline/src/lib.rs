//! The host of schemaduct's plugins.
//!
//! [`load`] turns pipeline files into [`Pipeline`]s with the plugins of a [`Catalogue`], and touches nothing else.
//! [`start`] opens and runs them. A program can also put a pipeline together itself.

mod catalogue;
mod config;
mod connector;
mod metrics;
mod middleware;
mod pipeline;
mod replay;
mod runtime;
mod state;

pub use catalogue::Catalogue;
pub use config::{Diagnostic, load};
pub use connector::{
    ConfiguredConnector, Connector, ConnectorContext, ConnectorPlugin, Destination, Formatter, Inflow, PATIENCE,
    Progress, Source,
};
pub use metrics::{Lag, Metrics, PipelineStatus};
pub use middleware::{DestinationSettings, Role, SourceSettings};
pub use pipeline::{Component, DeadLetterQueue, Endpoint, Pipeline, Step};
pub use runtime::{Options, start};
pub use state::State;
