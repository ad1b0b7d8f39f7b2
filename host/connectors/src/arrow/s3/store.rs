//! A directory in a bucket. A file is staged as a multipart upload, and published by completing that.
//!
//! S3 cannot rename. A copy would not do, since after a crash it could be made again, of a file that was deleted since.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use http::StatusCode;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, PutPayload};
use schemaduct_net::http::escape;
use schemaduct_sdk::Error;
use serde::Deserialize;

use super::bucket::{Bucket, if_found, wait};
use super::transport::Fault;
use super::upload::Multipart;
use crate::arrow::lake::{SAMPLE_SIZE, STATE_FOLDER, Staged, Store, Upload};
use crate::arrow::parallel::in_parallel;

/// An empty file that shows whether a run may create and remove files.
const ACCESS_PROBE: &str = "access";
/// An empty file that stays, and that the store must refuse to create again.
const CREATE_PROBE: &str = "probe";

/// A page of ListMultipartUploads.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct UploadsPage {
    upload: Vec<ListedUpload>,
    is_truncated: bool,
    next_key_marker: String,
    next_upload_id_marker: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListedUpload {
    key: String,
    upload_id: String,
}

impl Bucket {
    /// Fails if the credentials are wrong or the bucket is missing, which the answer to a HEAD does not tell apart.
    pub(in crate::arrow) fn check_readable(&self) -> Result<(), Error> {
        self.list_raw("list-type=2&max-keys=1").map(drop).map_err(|fault| self.failed("list", "", fault))
    }

    /// Fails unless files can be created and removed.
    pub(in crate::arrow) fn check_writable(&self) -> Result<(), Error> {
        let key = self.key(&in_state(ACCESS_PROBE))?;
        wait(self.s3.put(&key, PutPayload::new())).map_err(|fault| self.failed("write", "", fault))?;
        self.remove(&[ACCESS_PROBE.into()])
    }

    /// Says whether it has created the object.
    fn put_if_absent(&self, key: &Key, content: Bytes) -> Result<bool, Fault> {
        match wait(self.s3.put_opts(key, content.into(), PutMode::Create.into())) {
            Err(fault) if fault.is(StatusCode::PRECONDITION_FAILED) => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// Says whether the file is visible now, or has just been made so.
    fn complete(&self, file: &Staged) -> Result<bool, Error> {
        let parts = file.parts.iter().map(|tag| PartId { content_id: tag.clone() }).collect();
        match if_found(wait(self.s3.complete_multipart(&self.key(&file.path)?, &file.upload, parts))) {
            Ok(completed) => Ok(completed.is_some() || self.head(&file.path)?.is_some()),
            Err(fault) if fault.is(StatusCode::PRECONDITION_FAILED) => {
                Err(self.failed("write", &file.path, "it has been created meanwhile, and is never overwritten"))
            }
            Err(fault) => Err(self.failed("write", &file.path, fault)),
        }
    }
}

impl Store for Bucket {
    fn list(&self) -> Result<Vec<String>, Error> {
        self.walk(STATE_FOLDER, |object| {
            Some(self.path(object.location.as_ref())?.strip_prefix(STATE_FOLDER)?.strip_prefix('/')?.into())
        })
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let key = self.key(&in_state(name))?;
        let read = wait(async { Ok(self.s3.get(&key).await?.bytes().await?.into()) });
        if_found(read).map_err(|fault| self.failed("read", &in_state(name), fault))
    }

    fn create(&self, name: &str, content: &[u8]) -> Result<(), Error> {
        let created = self.put_if_absent(&self.key(&in_state(name))?, Bytes::copy_from_slice(content));
        created.map(drop).map_err(|fault| self.failed("write", &in_state(name), fault))
    }

    fn check_create(&self) -> Result<(), Error> {
        let key = self.key(&in_state(CREATE_PROBE))?;
        let is_unrefused = || match self.put_if_absent(&key, Bytes::new()) {
            Err(fault) if fault.is(StatusCode::NOT_IMPLEMENTED) => Ok(true),
            other => other.map_err(|fault| self.failed("write", "", fault)),
        };
        if is_unrefused()? && is_unrefused()? {
            let why = "the store has no conditional writes (If-None-Match), without which two writers could commit one message";
            return Err(self.failed("write", "", why));
        }
        Ok(())
    }

    fn touch(&self, names: &[String]) -> Result<(), Error> {
        let touch = |name: &String| {
            let put = wait(self.s3.put(&self.key(&in_state(name))?, PutPayload::new()));
            put.map_err(|fault| self.failed("write", &in_state(name), fault))
        };
        in_parallel(names, touch).map(drop)
    }

    fn remove(&self, names: &[String]) -> Result<(), Error> {
        let remove = |name: &String| {
            let removed = if_found(wait(self.s3.delete(&self.key(&in_state(name))?)));
            removed.map_err(|fault| self.failed("remove", &in_state(name), fault))
        };
        in_parallel(names, remove).map(drop)
    }

    fn stage(&self, path: &str) -> Result<Box<dyn Upload>, Error> {
        Ok(Box::new(Multipart::new(self.clone(), path)?))
    }

    fn staged(&self) -> Result<Vec<Staged>, Error> {
        let (mut files, mut after) = (Vec::new(), String::new());
        loop {
            let parse = |xml: Bytes| quick_xml::de::from_reader(&*xml).map_err(|error| Fault::of(&error));
            let page: UploadsPage = match self.list_raw(&format!("uploads={after}")).and_then(parse) {
                Ok(page) => page,
                // Nothing but the cleaning up needs it.
                Err(fault) => {
                    tracing::warn!("{self}: cannot list unfinished uploads, so those of killed runs stay: {fault}");
                    return Ok(files);
                }
            };
            files.extend(page.upload.into_iter().filter_map(|ListedUpload { key, upload_id }| {
                Some(Staged { path: self.path(&key)?.into(), upload: upload_id, parts: Vec::new() })
            }));
            let (key, upload) = (escape(&page.next_key_marker), escape(&page.next_upload_id_marker));
            let next = format!("&key-marker={key}&upload-id-marker={upload}");
            if !page.is_truncated || next == after {
                return Ok(files);
            }
            after = next;
        }
    }

    fn publish(&self, files: &[Staged]) -> Result<Vec<String>, Error> {
        let missing = in_parallel(files, |file| Ok((!self.complete(file)?).then(|| file.path.clone())))?;
        Ok(missing.into_iter().flatten().collect())
    }

    fn discard(&self, files: &[Staged]) -> Result<(), Error> {
        let abort = |Staged { path, upload, .. }: &Staged| {
            let aborted = if_found(wait(self.s3.abort_multipart(&self.key(path)?, upload)));
            aborted.map_err(|fault| self.failed("abort the upload of", path, fault))
        };
        in_parallel(files, abort).map(drop)
    }

    fn sample(&self) -> Result<Vec<String>, Error> {
        let listed = wait(self.s3.list(Some(&self.url.key)).take(SAMPLE_SIZE).try_collect::<Vec<_>>());
        let objects = listed.map_err(|fault| self.failed("list", "", fault))?;
        Ok(objects.iter().filter_map(|object| Some(self.path(object.location.as_ref())?.into())).collect())
    }

    fn scope(&self) -> &str {
        self.url.key.as_ref()
    }
}

fn in_state(name: &str) -> String {
    format!("{STATE_FOLDER}/{name}")
}
