use prost::Message;
use prost_reflect::prost_types::{
    DescriptorProto, FileDescriptorProto, FileDescriptorSet, FileOptions, UninterpretedOption,
};
use schemaduct_protobuf::{Limits, Schema, SchemaError, imports, is_built_in};

fn compile(text: &str, references: &[(&str, &str)]) -> Result<Schema, SchemaError> {
    Schema::compile("root.proto", text, references, &Limits::default())
}

fn fault(text: &str) -> String {
    compile(text, &[]).unwrap_err().to_string()
}

fn base64(bytes: &[u8]) -> String {
    base64_simd::STANDARD.encode_to_string(bytes)
}

fn serialized(text: &str) -> Vec<u8> {
    let schema = compile(text, &[]).unwrap();
    schema.serialized(schema.root())
}

#[test]
fn text_as_editors_save_it_compiles_alike() {
    for head in ["syntax = \"proto3\";", "edition = \"2023\";"] {
        let clean = format!("{head}\n// note\nmessage M {{\n  int32 a = 1;\n}}\n");
        let saved = format!("\u{feff}{}  ", clean.replace('\n', "\r\n").trim_end());
        assert_eq!(serialized(&saved), serialized(&clean));
    }
}

#[test]
fn references_come_in_either_form_and_any_order() {
    let leaf = base64(&serialized("syntax = 'proto3'; package q; message Leaf {}"));
    let middle = "syntax = 'proto3'; import 'a/leaf.proto'; message Middle { q.Leaf leaf = 1; }";
    let root = "syntax = 'proto3'; import 'middle.proto'; message M { Middle m = 1; }";
    let references = [("middle.proto", middle), ("a/leaf.proto", &leaf), ("spare.proto", "message Spare {}")];
    let schema = compile(root, &references).unwrap();
    assert_eq!(schema.message("q.Leaf").unwrap().parent_file().name(), "a/leaf.proto");
    assert!(schema.message("Spare").is_ok());
    assert_eq!(imports("root.proto", root, &Limits::default()).unwrap(), ["middle.proto"]);
    let root = base64(&schema.serialized(schema.root()));
    assert_eq!(imports("root.proto", &root, &Limits::default()).unwrap(), ["middle.proto"]);
}

#[test]
fn every_built_in_file_compiles() {
    let folders = [
        (
            "google/protobuf",
            "any api descriptor duration empty field_mask source_context struct timestamp type wrappers",
        ),
        ("google/type", "calendar_period color date datetime dayofweek decimal expr fraction interval latlng"),
        ("google/type", "localized_text money month phone_number postal_address quaternion timeofday"),
        ("confluent", "meta type/decimal type/variant"),
    ];
    let mut text = String::from("syntax = 'proto3';");
    for (folder, files) in folders {
        for path in files.split(' ').map(|file| format!("{folder}/{file}.proto")) {
            assert!(is_built_in(&path), "{path}");
            text += &format!("import '{path}';");
        }
    }
    text += "message M { confluent.type.Decimal d = 1 [(confluent.field_meta) = { params: [{key: 'scale', value: '2'}] }]; }";
    compile(&text, &[]).unwrap();
    assert!(!is_built_in("google/api/http.proto"));
}

#[test]
fn a_reference_replaces_a_built_in_file() {
    let date = "syntax = 'proto3'; package google.type; message Date { int32 era = 4; }";
    let schema = compile("import 'google/type/date.proto';", &[("google/type/date.proto", date)]).unwrap();
    assert!(schema.message("google.type.Date").unwrap().get_field_by_name("era").is_some());
}

#[test]
fn faults_name_file_line_and_column() {
    assert!(fault("syntax = 'proto3';\nmessage M {\n  int32 a 1;\n}").starts_with("root.proto:3:11: "));
    assert!(fault("syntax = 'proto3';\nmessage M {\n  /* é */ Nope a = 1;\n}").starts_with("root.proto:3:11: "));
    assert!(fault("edition = '2023';\nmessage M { int32 a = 1; Nope b = 2; }").starts_with("root.proto:2:26: "));
    assert_eq!(fault("\nimport 'x.proto';"), "root.proto:2:1: import \"x.proto\" is neither a reference nor built in");
    let cycle = compile("import 'a.proto';", &[("a.proto", "import 'root.proto';")]).unwrap_err();
    assert_eq!(cycle.to_string(), "a.proto:1:1: the import of \"root.proto\" makes a cycle");
    assert!(fault("hello").contains("neither .proto text nor base64"));
}

#[test]
fn syntax_beyond_edition_2023_is_refused_by_name() {
    assert!(fault("edition = '2024';").contains("edition 2024"));
    assert!(fault("edition = '2023'; message M { optional int32 a = 1; }").contains("no label `optional`"));
    assert!(fault("edition = '2023'; message M { repeated group G = 1 {} }").contains("no groups"));
    let file = FileDescriptorProto { syntax: Some("proto4".into()), ..Default::default() };
    assert!(fault(&base64(&file.encode_to_vec())).contains("proto4"));
}

#[test]
fn descriptors_keep_their_edition_and_options() {
    let text = "edition = '2023'; import 'confluent/meta.proto'; option features.enum_type = CLOSED;
        message M { reserved x, y; int32 a = 1 [(confluent.field_meta) = { doc: 'kept' }]; map<int32, M> b = 2; }";
    let bytes = serialized(text);
    assert!(bytes.ends_with(b"\x62\x08editions\x70\xe8\x07"));
    assert!(bytes.windows(4).any(|window| window == b"kept"));
    assert_eq!(FileDescriptorProto::decode(&bytes[..]).unwrap().message_type[0].reserved_name, ["x", "y"]);
    assert_eq!(serialized(&base64(&bytes)), bytes);
}

#[test]
fn a_descriptor_set_may_leave_built_in_files_out() {
    let text = "syntax = 'proto3'; import 'google/type/date.proto'; message M { google.type.Date d = 1; }";
    let set = FileDescriptorSet { file: vec![FileDescriptorProto::decode(&serialized(text)[..]).unwrap()] };
    let schema = Schema::from_descriptor_set(&set.encode_to_vec(), &Limits::default()).unwrap();
    assert_eq!(schema.default_message().unwrap().full_name(), "M");
}

#[test]
fn deep_and_large_schemas_are_refused_by_the_limits_name() {
    let deep = 100_000;
    let option = UninterpretedOption { aggregate_value: Some("a{".repeat(deep)), ..Default::default() };
    let options = Some(FileOptions { uninterpreted_option: vec![option], ..Default::default() });
    let nested = (0..150).fold(DescriptorProto::default(), |inner, _| DescriptorProto {
        nested_type: vec![inner],
        ..Default::default()
    });
    for text in [
        "message M {".repeat(deep) + &"}".repeat(deep),
        format!("option (o) = {{ {} }};", "a <".repeat(deep) + &">".repeat(deep)),
        format!("option (o){} = 1;", ".a".repeat(deep)),
        base64(&FileDescriptorProto { options, ..Default::default() }.encode_to_vec()),
        base64(&FileDescriptorProto { message_type: vec![nested], ..Default::default() }.encode_to_vec()),
    ] {
        assert!(fault(&text).contains("limits.nesting"), "{}", fault(&text));
    }
    assert!(fault(&" ".repeat(9 << 20)).contains("limits.schema"));
}

#[test]
fn index_paths_count_map_entries_when_they_can() {
    let text = "syntax = 'proto3'; import 'google/type/date.proto';
        message M { map<string, int32> m = 1; message A {} message B {} } message N {}";
    let schema = compile(text, &[]).unwrap();
    for (name, path) in [("M", &[0][..]), ("N", &[1]), ("M.A", &[0, 1]), ("M.B", &[0, 2])] {
        assert_eq!(schema.indexes(&schema.message(name).unwrap()).unwrap(), path);
        assert_eq!(schema.message_at(path).unwrap().full_name(), name);
    }
    assert_eq!(schema.message_at(&[0, 0]).unwrap().full_name(), "M.A");
    for path in [&[][..], &[2], &[0, 3], &[1, 0]] {
        assert!(schema.message_at(path).unwrap_err().to_string().contains("index"));
    }
    assert!(schema.indexes(&schema.message("google.type.Date").unwrap()).is_err());
}

#[test]
fn a_wrong_or_missing_name_lists_candidates() {
    let schema = compile("package shop; message Customer {} message Order {}", &[]).unwrap();
    let error = schema.message("order").unwrap_err().to_string();
    assert_eq!(error, "the schema has no message \"order\"; the nearest are shop.Order, shop.Customer");
    assert!(schema.default_message().unwrap_err().to_string().ends_with("shop.Customer, shop.Order"));
}
