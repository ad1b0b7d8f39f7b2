//! Requests for the keys under a prefix. Each blocks, and waits out an outage.

use std::fmt;
use std::future::ready;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use schemaduct_sdk::Error;

use super::transport::{Fault, Transport};
use super::{S3Settings, S3Url};

/// A folder in a bucket. Clones share their connections.
#[derive(Clone)]
pub(in crate::arrow) struct Bucket {
    pub(super) s3: AmazonS3,
    pub(super) url: S3Url,
    transport: Transport,
    /// How much memory the uploads hold for their next parts.
    pub(super) buffered: Arc<AtomicUsize>,
}

impl Bucket {
    /// Makes no request yet. If it `never_overwrites`, publishing fails where a key is taken.
    pub(in crate::arrow) fn open(url: S3Url, settings: &S3Settings, never_overwrites: bool) -> Result<Self, Error> {
        let transport = Transport::new(settings, never_overwrites).map_err(|error| Error::config(error).at(&url))?;
        let builder = AmazonS3Builder::new()
            .with_bucket_name(&url.bucket)
            .with_region(transport.aws.region())
            .with_endpoint(&transport.endpoint)
            .with_http_connector(transport.clone())
            // The transport does both.
            .with_skip_signature(true)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            // Not every compatible store has it.
            .with_disable_bulk_delete(true);
        let s3 = builder.build().map_err(|error| Error::config(error).at(&url))?;
        Ok(Self { s3, url, transport, buffered: Arc::default() })
    }

    /// The key of `path`, which is within the folder.
    pub(super) fn key(&self, path: &str) -> Result<Key, Error> {
        Key::parse(format!("{}/{path}", self.url.key)).map_err(|error| self.failed("use", path, error))
    }

    /// The path of `key`, if it is within the folder.
    pub(in crate::arrow) fn path<'a>(&self, key: &'a str) -> Option<&'a str> {
        let prefix = self.url.key.as_ref();
        if prefix.is_empty() { Some(key) } else { key.strip_prefix(prefix)?.strip_prefix('/') }
    }

    /// An object's size and ETag, if it exists.
    pub(in crate::arrow) fn head(&self, path: &str) -> Result<Option<ObjectMeta>, Error> {
        if_found(wait(self.s3.head(&self.key(path)?))).map_err(|fault| self.failed("read", path, fault))
    }

    /// The objects at any depth under `folder` for which `wanted` gives something.
    pub(in crate::arrow) fn walk<T>(
        &self,
        folder: &str,
        wanted: impl Fn(ObjectMeta) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let objects = self.s3.list(Some(&self.key(folder)?)).try_filter_map(|object| ready(Ok(wanted(object))));
        wait(objects.try_collect()).map_err(|fault| self.failed("list", folder, fault))
    }

    /// A listing that object_store has no call for, of the keys within the folder. `query` is escaped.
    pub(super) fn list_raw(&self, query: &str) -> Result<Bytes, Fault> {
        let slash = if self.url.key.as_ref().is_empty() { "" } else { "/" };
        let prefix = format!("{}{slash}", self.url.key);
        let (endpoint, prefix) = (&self.transport.endpoint, schemaduct_net::http::escape(&prefix));
        let request = http::Request::get(format!("{endpoint}/{}?{query}&prefix={prefix}", self.url.bucket));
        Ok(self.transport.send(request.body(Bytes::new()).map_err(|error| Fault::of(&error))?)?.into_body())
    }

    pub(super) fn failed(&self, verb: &str, path: &str, why: impl fmt::Display) -> Error {
        Error::failed(format_args!("cannot {verb} {self}{path}: {why}"))
    }
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

/// Makes a request on this thread. It needs no async runtime, since the transport blocks.
pub(super) fn wait<T>(request: impl Future<Output = object_store::Result<T>>) -> Result<T, Fault> {
    pollster::block_on(request).map_err(|error| Fault::of(&error))
}

pub(super) fn if_found<T>(answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match answer {
        Err(fault) if fault.is_missing() => Ok(None),
        other => other.map(Some),
    }
}
