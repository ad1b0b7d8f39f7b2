use schemaduct_registry_client::{
    ErrorKind, Format, MemorySource, Reference, Resolved, Schema, SchemaFile, SchemaId, SchemaSource, Version,
    register_with_imports,
};

use crate::assert_fails;

/// Registers a schema whose text is its subject, and which refers to version 1 of each subject in `uses`.
fn add(source: &MemorySource, subject: &str, uses: &[&str]) -> SchemaId {
    let references = uses.iter().map(|&name| Reference { name: name.into(), subject: name.into(), version: 1 });
    let schema = Schema { references: references.collect(), ..Schema::new(Format::Protobuf, subject) };
    source.register(subject, &schema).unwrap().id
}

fn texts(resolved: &Resolved) -> Vec<&str> {
    resolved.dependencies.iter().map(|dependency| dependency.schema.text.as_str()).collect()
}

fn file(name: &str, imports: &[&str]) -> SchemaFile {
    SchemaFile { name: name.into(), text: name.into(), imports: imports.iter().map(|&name| name.into()).collect() }
}

#[test]
fn a_diamond_gives_each_member_once_before_its_users() {
    let source = MemorySource::new();
    add(&source, "base", &[]);
    add(&source, "left", &["base"]);
    add(&source, "right", &["base"]);
    let resolved = Resolved::by_id(&source, add(&source, "root", &["left", "right", "base"])).unwrap();
    assert_eq!((resolved.root.text.as_str(), texts(&resolved)), ("root", vec!["base", "left", "right"]));
}

#[test]
fn stacked_diamonds_are_not_walked_path_by_path() {
    let source = MemorySource::new();
    let mut root = add(&source, "a0", &[]);
    add(&source, "b0", &[]);
    for level in 1..=100 {
        let below = [format!("a{}", level - 1), format!("b{}", level - 1)];
        add(&source, &format!("b{level}"), &[&below[0], &below[1]]);
        root = add(&source, &format!("a{level}"), &[&below[0], &below[1]]);
    }
    assert_eq!(Resolved::by_id(&source, root).unwrap().dependencies.len(), 200);
}

#[test]
fn the_first_version_of_a_name_wins() {
    let source = MemorySource::new();
    add(&source, "base", &[]);
    source.register("base", &Schema::new(Format::Protobuf, "base 2")).unwrap();
    add(&source, "old", &["base"]);
    let references =
        [("base", 2), ("old", 1)].map(|(name, version)| Reference { name: name.into(), subject: name.into(), version });
    let root = Schema { references: references.into(), ..Schema::new(Format::Protobuf, "") };
    assert_eq!(texts(&Resolved::new(&source, "root", root.into()).unwrap()), ["base 2", "old"]);
}

#[test]
fn a_cycle_or_a_missing_member_is_named() {
    let source = MemorySource::new();
    let a = add(&source, "a", &["b"]);
    assert_fails(Resolved::by_id(&source, a), ErrorKind::NotFound, &["schema ID 1", r#"reference "b""#]);
    add(&source, "b", &["a"]);
    assert_fails(Resolved::by_id(&source, a), ErrorKind::Rejected, &["schema ID 1", r#"cycle: "b" -> "a" -> "b""#]);
}

#[test]
fn depth_is_bounded_by_the_limit_and_not_by_the_stack() {
    let source = MemorySource::new();
    let mut ids = vec![add(&source, "0", &[])];
    for depth in 1..=Resolved::MAX_DEPENDENCIES + 1 {
        ids.push(add(&source, &depth.to_string(), &[&(depth - 1).to_string()]));
    }
    assert_fails(Resolved::by_id(&source, ids.pop().unwrap()), ErrorKind::Rejected, &["limit of 10000"]);
    let resolved = Resolved::by_id(&source, ids.pop().unwrap()).unwrap();
    assert_eq!((texts(&resolved).len(), texts(&resolved)[0]), (10_000, "0"));
}

#[test]
fn the_text_of_a_graph_is_bounded() {
    let source = MemorySource::new();
    source.register("big", &Schema::new(Format::Avro, " ".repeat(1 << 20))).unwrap();
    let references = (0..257).map(|n| Reference { name: n.to_string(), subject: "big".into(), version: 1 });
    let root = Schema { references: references.collect(), ..Schema::new(Format::Avro, "") };
    assert_fails(Resolved::new(&source, "root", root.into()), ErrorKind::Rejected, &["256 MiB"]);
}

#[test]
fn a_reference_inherits_the_context_of_its_referrer() {
    let source = MemorySource::new();
    for subject in ["a", ":.dev:a", ":.dev:c", ":.prod:c"] {
        add(&source, subject, &[]);
    }
    add(&source, ":.prod:b", &["c"]);
    add(&source, ":.dev:root", &["a", ":.prod:b"]);
    let root = source.version(":.dev:root", Version::Latest).unwrap();
    let resolved = Resolved::new(&source, &root.subject, root.schema).unwrap();
    assert_eq!(texts(&resolved), [":.dev:a", ":.prod:c", ":.prod:b"]);
}

#[test]
fn imports_are_registered_as_references_and_built_in_ones_are_not() {
    let source = MemorySource::new();
    source.register(":.dev:x/base.proto", &Schema::new(Format::Protobuf, "an older version")).unwrap();
    let imports = [file("x/base.proto", &["google/protobuf/any.proto"]), file("mid.proto", &["x/base.proto"])];
    let register = |imports| {
        register_with_imports(&source, ":.dev:s", Format::Protobuf, &file("root", &["mid.proto"]), imports, &[].into())
    };
    let added = register(&imports).unwrap();
    assert_eq!(register(&imports).unwrap(), added);
    assert_eq!(source.subjects().unwrap(), [":.dev:mid.proto", ":.dev:s", ":.dev:x/base.proto"]);
    assert_eq!(source.versions(":.dev:x/base.proto").unwrap(), [1, 2]);
    assert_eq!(texts(&Resolved::by_id(&source, added.id).unwrap()), ["x/base.proto", "mid.proto"]);

    let reversed = [imports[1].clone(), imports[0].clone()];
    assert_fails(register(&reversed), ErrorKind::Rejected, &["does not come before"]);
}

#[test]
fn a_schema_in_memory_keeps_the_id_that_it_was_given() {
    let (source, schema) = (MemorySource::new(), Schema::new(Format::Avro, "\"int\""));
    source.insert(SchemaId::Id(41), schema.clone());
    assert_eq!(source.register("s", &schema).unwrap().id, SchemaId::Id(41));
    assert_eq!(add(&source, "t", &[]), SchemaId::Id(42));
}
