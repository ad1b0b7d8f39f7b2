//! Subjects and their versions.

use rusqlite::Row;
use schemaduct_registry_client::Version;

use super::file::first;
use super::{Db, StoredSchema};
use crate::error::{ApiError, ErrorCode, Result};
use crate::subject::Subject;

macro_rules! select {
    ($rest:literal) => {
        concat!("SELECT subject, version, schema, deleted, created FROM versions ", $rest)
    };
}

/// One version of a subject.
#[derive(Debug)]
pub(crate) struct VersionEntry {
    pub(crate) subject: Subject,
    pub(crate) version: u32,
    /// The key of its schema.
    pub(crate) schema: i64,
    pub(crate) deleted: bool,
    /// In milliseconds since 1970.
    pub(crate) created: i64,
}

/// Whether a call sees what is soft-deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Visibility {
    Live,
    All,
    Deleted,
}

impl Visibility {
    pub(crate) fn shows(self, deleted: bool) -> bool {
        self == Self::All || deleted == (self == Self::Deleted)
    }
}

impl Db {
    pub(crate) fn entry(&self, subject: &Subject, version: Version, visibility: Visibility) -> Result<VersionEntry> {
        let found = match version {
            Version::Number(number) => self.numbered(subject, number)?.filter(|entry| visibility.shows(entry.deleted)),
            Version::Latest => self.latest(subject, visibility)?,
        };
        match found {
            Some(entry) => Ok(entry),
            None if self.latest(subject, visibility)?.is_none() => Err(no_subject(subject)),
            None => Err(ErrorCode::NoVersion
                .with_message(format!("version {version} of subject {} not found", subject.quoted()))),
        }
    }

    /// A version with its schema.
    pub(crate) fn version(
        &self,
        subject: &Subject,
        version: Version,
        visibility: Visibility,
    ) -> Result<(VersionEntry, StoredSchema)> {
        self.with_schema(self.entry(subject, version, visibility)?)
    }

    pub(crate) fn with_schema(&self, entry: VersionEntry) -> Result<(VersionEntry, StoredSchema)> {
        let stored = self.schema_by_key(entry.schema)?;
        Ok((entry, stored))
    }

    /// The versions of a subject that has some, in rising order.
    pub(crate) fn entries(&self, subject: &Subject, visibility: Visibility) -> Result<Vec<VersionEntry>> {
        let mut entries = self.all(select!("WHERE subject = ? ORDER BY version"), [subject], VersionEntry::read)?;
        if entries.iter().all(|entry| entry.deleted && visibility == Visibility::Live) {
            return Err(no_subject(subject));
        }
        entries.retain(|entry| visibility.shows(entry.deleted));
        Ok(entries)
    }

    /// The versions of every subject, by subject and version.
    pub(crate) fn all_entries(&self, visibility: Visibility) -> Result<Vec<VersionEntry>> {
        let entries = self.all(select!("ORDER BY subject, version"), [], VersionEntry::read)?;
        Ok(entries.into_iter().filter(|entry| visibility.shows(entry.deleted)).collect())
    }

    /// The versions that hold a schema, by subject and version.
    pub(crate) fn entries_with_schema(&self, schema: i64, visibility: Visibility) -> Result<Vec<VersionEntry>> {
        let entries = self.all(select!("WHERE schema = ? ORDER BY subject, version"), [schema], VersionEntry::read)?;
        Ok(entries.into_iter().filter(|entry| visibility.shows(entry.deleted)).collect())
    }

    /// A subject counts as deleted once all its versions are.
    pub(crate) fn subjects(&self, visibility: Visibility) -> Result<Vec<Subject>> {
        let sql = "SELECT subject FROM versions GROUP BY subject HAVING iif(min(deleted), ?, ?) ORDER BY subject";
        self.all(sql, [visibility.shows(true), visibility.shows(false)], first)
    }

    /// The IDs of the schemas that reference a version.
    pub(crate) fn referenced_by(&self, entry: &VersionEntry, visibility: Visibility) -> Result<Vec<u32>> {
        let sql = "SELECT id FROM uses JOIN schemas ON key = uses.schema WHERE subject = ? AND version = ? \
                   AND EXISTS (SELECT 1 FROM versions WHERE schema = key AND deleted <= ?) ORDER BY id";
        self.all(sql, (&entry.subject, entry.version, visibility.shows(true)), first)
    }

    pub(super) fn numbered(&self, subject: &Subject, version: u32) -> Result<Option<VersionEntry>> {
        self.one(select!("WHERE subject = ? AND version = ?"), (subject, version), VersionEntry::read)
    }

    pub(super) fn latest(&self, subject: &Subject, visibility: Visibility) -> Result<Option<VersionEntry>> {
        let sql = select!("WHERE subject = ? AND deleted <= ? ORDER BY version DESC");
        self.one(sql, (subject, visibility.shows(true)), VersionEntry::read)
    }

    /// The version of `subject` that holds a schema: a live one if there is any, and the highest.
    pub(super) fn entry_with_schema(
        &self,
        subject: &Subject,
        schema: i64,
        visibility: Visibility,
    ) -> Result<Option<VersionEntry>> {
        let sql = select!(
            "INDEXED BY versions_by_schema WHERE schema = ? AND subject = ? AND deleted <= ? \
             ORDER BY deleted, version DESC"
        );
        self.one(sql, (schema, subject, visibility.shows(true)), VersionEntry::read)
    }

    /// `created` is now, unless it is given.
    pub(super) fn insert_entry(
        &self,
        subject: &Subject,
        version: u32,
        schema: i64,
        created: Option<i64>,
    ) -> Result<VersionEntry> {
        let sql = "INSERT INTO versions VALUES (?, ?, ?, 0, coalesce(?, CAST(unixepoch('subsec') * 1000 AS INTEGER)))";
        self.execute(sql, (subject, version, schema, created))?;
        self.entry(subject, Version::Number(version), Visibility::Live)
    }
}

impl VersionEntry {
    fn read(row: &Row) -> Result<Self> {
        let (subject, version, schema, deleted, created) = row.try_into()?;
        Ok(Self { subject, version, schema, deleted, created })
    }
}

fn no_subject(subject: &Subject) -> ApiError {
    ErrorCode::NoSubject.with_message(format!("subject {} not found", subject.quoted()))
}
