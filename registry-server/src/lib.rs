//! A schema registry in one SQLite file.
//!
//! A [`Store`] is the registry. It is a [`SchemaSource`](schemaduct_registry_client::SchemaSource), which is how
//! `embedded:FILE` uses it inside a process. With the `server` feature, `Server` offers it over Confluent's HTTP API,
//! and `router` gives that API as an axum router.
//!
//! ```
//! use schemaduct_registry_client::{Format, Schema, SchemaSource};
//! use schemaduct_registry_server::Store;
//!
//! # let folder = tempfile::tempdir()?;
//! let store = Store::open(folder.path().join("registry.db"))?;
//! let registered = store.register("orders-key", &Schema::new(Format::Avro, r#""string""#))?;
//! assert_eq!(store.schema(registered.id)?.text, r#""string""#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Deletes, listings and settings belong to the store, but only the HTTP API calls them.
#![cfg_attr(not(feature = "server"), allow(dead_code, unused_imports))]

mod error;
mod format;
#[cfg(feature = "server")]
mod http;
mod store;
mod subject;

pub use format::diff::{Change, Difference, differences};
#[cfg(feature = "server")]
pub use http::{Credentials, Identity, ServeError, Server, ServerOptions, router};
pub use store::{Store, incompatibilities};
