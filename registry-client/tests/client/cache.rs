use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use schemaduct_registry_client::{
    CachedSource, Cancel, Config, ErrorKind, Format, MemorySource, Result, Schema, SchemaId, SchemaSource,
    SubjectVersion, Version,
};

use crate::mock::{Gate, Mock, eventually, logs, page, refuse, schema, version};
use crate::{ID, assert_fails, cached};

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn five_thousand_look_ups_from_ten_threads_make_one_request() {
    let mock = Mock::new(|_| (thread::sleep(Duration::from_millis(100)), schema()).1);
    let source = cached(&mock.config());
    thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| (0..500).for_each(|_| assert_eq!(source.schema(ID).unwrap().text, "\"string\"")));
        }
    });
    assert_eq!(mock.count(), 1);
}

#[test]
fn numbered_versions_references_and_registrations_are_remembered() {
    let mock = Mock::new(|_| version(2));
    let source = cached(&mock.config());
    for _ in 0..3 {
        source.version("s", Version::Number(2)).unwrap();
        source.referenced("s", 2).unwrap();
        source.register("s", &Schema::new(Format::Avro, "\"string\"")).unwrap();
    }
    assert_eq!(mock.count(), 4);
}

#[test]
fn an_unknown_id_is_remembered_but_not_for_long() {
    let mock = Mock::new(|request| if request.number < 2 { refuse(40403, "Schema not found") } else { schema() });
    let source = cached(&mock.config());
    for _ in 0..1000 {
        assert_fails(source.schema(SchemaId::Id(9)), ErrorKind::NotFound, &["schema ID 9"]);
    }
    eventually(|| source.schema(SchemaId::Id(9)).is_ok());
    assert_eq!(mock.count(), 3);
}

#[test]
fn other_failures_are_not_remembered() {
    let mock = Mock::new(|request| [503, 401, 503].get(request.number).map_or_else(schema, |&status| page(status, "")));
    let source = cached(&mock.config());
    assert_fails(source.schema(ID), ErrorKind::Setup, &["401"]);
    assert_eq!(source.schema(ID).unwrap().text, "\"string\"");
}

#[test]
fn latest_moves_after_the_period_that_each_caller_gives() {
    let mock = Mock::new(|request| version(request.number.min(1) as u32 + 1));
    let source = cached(&mock.config());
    for _ in 0..100 {
        assert_eq!(source.latest("s", HOUR).unwrap().id, SchemaId::Id(101));
    }
    assert_eq!(mock.lines(), ["GET /subjects/s/versions/latest"]);
    eventually(|| source.latest("s", Duration::from_millis(20)).unwrap().id == SchemaId::Id(102));
    assert_eq!(source.latest("s", HOUR).unwrap().id, SchemaId::Id(102));
}

#[test]
fn a_failed_or_hanging_refresh_keeps_the_last_good_answer() {
    let ((gate, wait), _) = (Gate::new(), logs());
    let mock = Mock::new(move |request| match request.number {
        0 => version(1),
        1 => page(503, ""),
        2 => refuse(40401, "Subject not found"),
        _ => (wait(), version(2)).1,
    });
    let source = cached(&mock.config());
    let latest = || source.latest("kept", Duration::ZERO).unwrap().version;
    eventually(|| (assert_eq!(latest(), 1), mock.count() == 4).1);
    assert_eq!(([latest(), latest()], mock.count()), ([1, 1], 4));
    assert!(logs().contains("keeping version 1 of \"kept\""));
    drop(gate);
    eventually(|| latest() == 2);
}

#[test]
fn a_registration_is_seen_at_once_by_the_same_source() {
    let config = Config { max_schema_size: 10, ..Config::new("embedded:x") };
    let source = CachedSource::new(MemorySource::new(), &config, &Cancel::new());
    let seen = || {
        let by_subject = [source.latest("s", HOUR), source.version("s", Version::Number(1))].map(|found| found.is_ok());
        [by_subject, [source.schema(SchemaId::Id(1)), source.referenced("s", 1)].map(|found| found.is_ok())]
    };
    assert_eq!(seen(), [[false; 2]; 2]);
    source.register("s", &Schema::new(Format::Avro, "\"int\"")).unwrap();
    assert_eq!(seen(), [[true; 2]; 2]);
    source.register("s", &Schema::new(Format::Avro, "\"long\"")).unwrap();
    assert_eq!(source.latest("s", HOUR).unwrap().version, 2);
    let too_long = Schema::new(Format::Avro, "[\"null\",\"long\"]");
    assert_fails(source.register("s", &too_long), ErrorKind::Rejected, &["limits.schema"]);
    assert_eq!((source.subjects().unwrap(), source.versions("s").unwrap()), (vec!["s".to_owned()], vec![1, 2]));
}

#[test]
fn the_cache_is_bounded_and_drops_what_was_used_longest_ago() {
    let calls = Arc::new(AtomicU32::new(0));
    let endless = Endless { schema: Schema::new(Format::Avro, " ".repeat(1 << 20)).into(), calls: calls.clone() };
    let source = CachedSource::new(endless, &Config::new("embedded:x"), &Cancel::new());
    for id in (1..=500).chain([500, 1]) {
        source.schema(SchemaId::Id(id)).unwrap();
    }
    assert_eq!(calls.load(SeqCst), 501);
}

/// Has the same large schema under every ID.
struct Endless {
    schema: Arc<Schema>,
    calls: Arc<AtomicU32>,
}

impl SchemaSource for Endless {
    fn schema(&self, _: SchemaId) -> Result<Arc<Schema>> {
        self.calls.fetch_add(1, SeqCst);
        Ok(self.schema.clone())
    }

    fn version(&self, _: &str, _: Version) -> Result<SubjectVersion> {
        unreachable!()
    }

    fn referenced(&self, _: &str, _: u32) -> Result<Arc<Schema>> {
        unreachable!()
    }

    fn register(&self, _: &str, _: &Schema) -> Result<SubjectVersion> {
        unreachable!()
    }

    fn subjects(&self) -> Result<Vec<String>> {
        unreachable!()
    }

    fn versions(&self, _: &str) -> Result<Vec<u32>> {
        unreachable!()
    }
}
