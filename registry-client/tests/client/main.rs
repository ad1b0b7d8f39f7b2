//! The client through its public interface, against scripted servers on loopback.

mod apicurio;
mod auth;
mod cache;
mod config;
mod failures;
mod mock;
mod proxy;
mod references;
mod rest;
mod tls;

use std::fmt::Debug;

use schemaduct_registry_client::{CachedSource, Cancel, Config, Error, ErrorKind, HttpSource, Result, SchemaId};

const ID: SchemaId = SchemaId::Id(7);

fn http(config: &Config) -> HttpSource {
    HttpSource::new(config, &Cancel::new()).unwrap()
}

fn cached(config: &Config) -> CachedSource {
    CachedSource::new(http(config), config, &Cancel::new())
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, mentions: &[&str]) -> Error {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for text in mentions {
        assert!(error.to_string().contains(text), "{text:?} is not in: {error}");
    }
    error
}
