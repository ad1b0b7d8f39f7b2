//! The host of schemaduct's plugins.
//!
//! [`load`] turns pipeline files into [`Pipeline`]s with the plugins of a [`Catalogue`], and touches nothing else.
//! [`start`] opens and runs them. A program can also put a pipeline together itself.
//!
//! ```
//! use schemaduct_connectors::{FileDestination, GenerateSource};
//! use schemaduct_pipeline::{Catalogue, Options, load, start};
//! use schemaduct_sdk::settings::Defaults;
//!
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! let config = "{input: {generate: {mapping: root = 6 * 7, count: 1}}, output: {file: {path: out.txt}}}";
//! std::fs::write("answer.yaml", config)?;
//!
//! let catalogue = Catalogue::default().with_source::<GenerateSource>().with_destination::<FileDestination>();
//! let pipelines = load(&["answer.yaml".into()], &catalogue, &Defaults::default()).expect("the file is valid");
//! start(pipelines, &Options::default())?.collect::<Result<(), _>>()?;
//! assert_eq!(std::fs::read_to_string("out.txt")?, "42\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod adapter;
mod catalogue;
mod config;
mod connector;
mod metrics;
mod middleware;
mod pipeline;
mod replay;
mod runtime;
mod state;

pub use adapter::Adapter;
pub use catalogue::Catalogue;
pub use config::{Diagnostic, json_schema, load};
pub use connector::{
    ConfiguredConnector, Connector, ConnectorContext, ConnectorPlugin, Destination, Formatter, Inflow, PATIENCE,
    Progress, Source,
};
pub use metrics::{Lag, Metrics, PipelineStatus};
pub use middleware::{DestinationSettings, Role, SourceSettings};
pub use pipeline::{Component, DeadLetterQueue, Endpoint, Pipeline, Step};
pub use runtime::{Options, start};
pub use state::State;
