-- Format version 1. Subjects and scopes are written with their context, `:.context:name`, except in the default one.

CREATE TABLE contexts (
    name    TEXT PRIMARY KEY,
    last_id INTEGER NOT NULL  -- the highest ever given, so that none is given twice
) STRICT, WITHOUT ROWID;

CREATE TABLE schemas (
    key        INTEGER PRIMARY KEY AUTOINCREMENT,
    context    TEXT NOT NULL,
    id         INTEGER NOT NULL,
    guid       BLOB NOT NULL,
    canonical  BLOB NOT NULL,  -- a digest that schemas with one ID share
    normal     BLOB NOT NULL,  -- the same, for normalize=true
    checksum   BLOB NOT NULL,  -- of all that a look-up returns
    format     TEXT NOT NULL,
    refs       TEXT NOT NULL,  -- JSON: [[name, subject, version], ...]
    metadata   TEXT,           -- JSON
    rule_set   TEXT,           -- JSON
    text       TEXT NOT NULL,
    descriptor TEXT,           -- base64, if a Protobuf schema was registered in that form
    UNIQUE (context, id)
) STRICT;
CREATE INDEX schemas_by_guid ON schemas (guid);
CREATE INDEX schemas_by_content ON schemas (normal, context);

CREATE TABLE versions (
    subject TEXT NOT NULL,
    version INTEGER NOT NULL,
    schema  INTEGER NOT NULL,
    deleted INTEGER NOT NULL,
    created INTEGER NOT NULL,  -- milliseconds since 1970
    PRIMARY KEY (subject, version)
) STRICT, WITHOUT ROWID;
CREATE INDEX versions_by_schema ON versions (schema, subject);

-- The versions that each schema references.
CREATE TABLE uses (
    subject TEXT NOT NULL,
    version INTEGER NOT NULL,
    schema  INTEGER NOT NULL,
    PRIMARY KEY (subject, version, schema)
) STRICT, WITHOUT ROWID;
CREATE INDEX uses_by_schema ON uses (schema);

-- `compatibility`, `compatibilityPolicy`, `normalize` and `mode`, for a subject, a context or (the empty scope) the whole
-- registry.
CREATE TABLE settings (
    scope TEXT NOT NULL,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (scope, name)
) STRICT, WITHOUT ROWID;
