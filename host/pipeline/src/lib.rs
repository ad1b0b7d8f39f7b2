//! The runtime of schemaduct's plugins.
//!
//! A [`Pipeline`] names sources, steps and destinations, and [`start`] opens and runs it. A program puts one together
//! itself, or has `schemaduct-config` read it from a file.

pub mod acceptance;
mod adapter;
mod catalogue;
mod connector;
mod destination;
mod extent;
mod fallback;
mod metrics;
mod middleware;
mod offsets;
mod pipeline;
mod replay;
mod runtime;
mod source;
mod state;
pub mod steps;

pub use adapter::Adapter;
pub use catalogue::Catalogue;
pub use connector::{ConfiguredConnector, Connector, ConnectorContext, ConnectorPlugin, OnFailure, Upstream};
pub use destination::{AnyDestination, AnyPrepared, Destination, Flush, Pending, Prepared, Preparer, Refusal};
pub use extent::Extent;
pub use fallback::FallbackOutput;
pub use metrics::{Lag, Metrics, PipelineStatus};
pub use middleware::{DestinationSettings, Role, SourceSettings};
pub use offsets::{AskHeld, Coverage, Held, OffsetRanges, OffsetSet, PartitionId};
pub use pipeline::{Component, DeadLetterQueue, Endpoint, Pipeline, Step};
pub use replay::{Nack, restore_dead_letter};
pub use runtime::{Options, start};
pub use source::{AckMode, POLL_TIMEOUT, Progress, RecordSource};
pub use state::State;
