//! Where the schemas that messages name come from.
//!
//! A [`SchemaSource`] supplies schemas, and [`Resolved`] gathers one with everything that it references. These
//! need no network, file or clock, and build for WebAssembly.
//!
//! Three features, all on by default, add the rest: `http` has `HttpSource`, which speaks to a Confluent-compatible
//! registry, `glue` has `GlueSource`, and `cache` has `CachedSource`, which wraps any source with a cache and retries.
//! `http` includes `rest`: `RestSource`, the same client for a program that brings its own HTTP, as a WebAssembly
//! module must. `ApicurioSource` is the client for Apicurio's own API, with either kind of HTTP.
//!
//! ```no_run
//! # #[cfg(all(feature = "cache", feature = "http"))] {
//! use schemaduct_registry_client::{CachedSource, Cancel, Config, HttpSource, Resolved, SchemaId};
//!
//! let (config, cancel) = (Config::new("http://localhost:8081"), Cancel::new());
//! let source = CachedSource::new(HttpSource::new(&config, &cancel)?, &config, &cancel);
//!
//! println!("{}", Resolved::by_id(&source, SchemaId::Id(7))?.root.text);
//! # }
//! # Ok::<(), schemaduct_registry_client::Error>(())
//! ```

#[cfg(feature = "rest")]
mod admin;
#[cfg(feature = "cache")]
mod cache;
mod config;
mod error;
#[cfg(feature = "glue")]
mod glue;
mod memory;
#[cfg(feature = "rest")]
mod mirror;
#[cfg(feature = "http")]
mod network;
mod references;
#[cfg(feature = "rest")]
mod rest;
mod schema;
mod source;

#[cfg(feature = "rest")]
pub use admin::{Admin, Definition, RegistryConfig, VersionDetails};
#[cfg(feature = "cache")]
pub use cache::{CacheStatistics, CachedSource};
pub use config::{Config, ConfigFault};
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "glue")]
pub use glue::GlueSource;
pub use memory::MemorySource;
#[cfg(feature = "rest")]
pub use mirror::{MessagePlace, Mirror};
#[cfg(feature = "http")]
pub use network::{HttpSource, HttpTransport};
pub use references::{Dependency, Resolved, SchemaFile, import_subjects, in_dependency_order, register_with_imports};
#[cfg(feature = "rest")]
pub use rest::{ApicurioSource, RestSource, Transport};
pub use schema::{Format, Reference, Schema, SchemaId, SubjectVersion, Version, context_of, qualify};
pub use schemaduct_net::properties::ClientProperties;
pub use schemaduct_net::{Cancel, Secret, Store, Stores};
pub use source::{Registration, Request, SchemaSource};
pub use uuid::Uuid;
