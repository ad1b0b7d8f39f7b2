use axum::http::StatusCode;
use serde_json::json;

use super::{call, get, ran, record, register, stdout};
use crate::mock::Mock;
use crate::support::Folder;

/// The status and the report.
fn check(folder: &Folder, registry: &str, file: &str) -> (i32, String) {
    let checked = ran(folder, registry, &format!("registry check orders {file}"));
    (checked.status.unwrap(), stdout(&checked).into())
}

#[test]
fn the_verdict_is_the_status_and_nothing_is_registered() {
    let (mock, folder) = (Mock::start(), Folder::new());
    folder.write("v1.avsc", record("Order", "id:int")).write("good.avsc", record("Order", "id:long note:int=0"));
    folder.write("bad.avsc", record("Order", "id:int note:string"));
    for registry in [&*mock.url, "embedded:r.db"] {
        ran(&folder, registry, "registry add other v1.avsc").succeeded();
        let new = "orders: a new subject, with no version to compare with\n";
        assert_eq!(check(&folder, registry, "v1.avsc"), (0, new.into()));
        ran(&folder, registry, "registry add orders v1.avsc").succeeded();
        let before = ran(&folder, registry, "registry export").stdout;

        assert_eq!(check(&folder, registry, "v1.avsc"), (0, "orders: already registered, as version 1\n".into()));
        assert_eq!(check(&folder, registry, "good.avsc"), (0, "orders: compatible\n".into()));
        let (status, report) = check(&folder, registry, "bad.avsc");
        assert!(status == 1 && report.starts_with("orders: incompatible\n  ") && report.contains("note"), "{report}");
        assert_eq!(ran(&folder, registry, "registry export").stdout, before);
    }
}

#[test]
fn a_changed_import_is_checked_under_its_own_subject_and_in_its_user() {
    let (mock, folder) = (Mock::start(), Folder::new());
    let money = |fields| folder.write("money.proto", format!("syntax = 'proto3'; message Money {{ {fields} }}"));
    money("int64 cents = 1;")
        .write("order.proto", "syntax = 'proto3'; import 'money.proto'; message O { Money m = 1; }");
    ran(&folder, &mock.url, "registry add orders order.proto").succeeded();
    let before = get(&mock.store, "/schemas");

    let wider = check(money("int64 cents = 1; string unit = 2;"), &mock.url, "order.proto");
    assert_eq!(wider, (0, "money.proto: compatible\norders: compatible\n".into()));
    let (status, report) = check(money("string cents = 1;"), &mock.url, "order.proto");
    assert!(status == 1 && report.starts_with("money.proto: incompatible\n"), "{report}");

    // The import's subject now takes anything, but the change still breaks the schema that uses it.
    call(&mock.store, "PUT /config/money.proto", json!({"compatibility": "NONE"}));
    let (status, report) = check(&folder, &mock.url, "order.proto");
    assert!(status == 1 && report.starts_with("money.proto: compatible\norders: incompatible\n"), "{report}");
    call(&mock.store, "PUT /config/orders", json!({"compatibility": "NONE"}));
    assert_eq!(check(&folder, &mock.url, "order.proto").0, 0);
    assert_eq!(get(&mock.store, "/schemas"), before);
}

#[test]
fn a_used_file_is_checked_and_added_under_the_subject_that_it_already_has() {
    let (mock, folder) = (Mock::start(), Folder::new());
    let (money, order) = (record("Money", "cents:long"), record("Order", "total:Money"));
    mock.add("prices", &money);
    let references = json!([{"name": "Money", "subject": "prices", "version": 1}]);
    register(&mock.store, "orders", json!({"schema": order, "references": references}));
    folder.write("Money.avsc", money).write("order.avsc", order);
    ran(&folder, &mock.url, "registry add orders order.avsc").succeeded();
    assert_eq!(get(&mock.store, "/schemas").as_array().unwrap().len(), 2);
    let (status, report) = check(folder.write("Money.avsc", record("Money", "cents:int")), &mock.url, "order.avsc");
    assert!(status == 1 && report.starts_with("prices: incompatible\n"), "{report}");
}

#[test]
fn a_subject_that_is_mistyped_or_reserved_is_pointed_out() {
    let (mock, folder) = (Mock::start(), Folder::new());
    mock.add("orders", r#""long""#);
    let run = |line: &str| ran(folder.write("a.avsc", r#""int""#), &mock.url, &format!("registry {line}"));
    assert!(run("check order a.avsc").succeeded().stderr.contains("did you mean \"orders\"?"));
    assert!(stdout(run("check __GLOBAL a.avsc").failed(1, &[])).contains("is reserved"));
    run("add . a.avsc --registry embedded:r.db").failed(1, &["is reserved"]);
    run("check a.avsc orders").failed(2, &["the schema file orders"]);
}

#[test]
fn a_server_that_checks_one_version_at_a_time_is_asked_about_each() {
    let (mock, folder) = (Mock::start(), Folder::new());
    mock.add("orders", &record("Order", "id:int"));
    mock.add("orders", &record("Order", "id:int note:int=0"));
    mock.inject(|request| {
        (request.uri().path() == "/compatibility/subjects/orders/versions").then_some(StatusCode::NOT_FOUND)
    });
    assert_eq!(check(folder.write("new.avsc", record("Order", "id:int note:int")), &mock.url, "new.avsc").0, 0);
    call(&mock.store, "PUT /config", json!({"compatibility": "BACKWARD_TRANSITIVE"}));
    let (status, report) = check(&folder, &mock.url, "new.avsc");
    assert!(status == 1 && report.contains("version 1"), "{report}");
}

#[test]
fn a_check_that_could_not_be_made_has_another_status() {
    let (mock, folder) = (Mock::start(), Folder::new());
    folder.write("a.avsc", r#""long""#);
    for (status, cause) in [(StatusCode::SERVICE_UNAVAILABLE, "503"), (StatusCode::FORBIDDEN, "403")] {
        mock.inject(move |request| request.uri().path().starts_with("/compatibility").then_some(status));
        mock.add("orders", r#""int""#);
        let checked = ran(&folder, &mock.url, "registry check orders a.avsc --registry-timeout 1s");
        assert_eq!(stdout(checked.failed(2, &["nothing was checked", cause])), "");
    }
    ran(&folder, "embedded:missing.db", "registry check orders a.avsc").failed(2, &["no registry at missing.db"]);
}

#[test]
fn a_json_file_is_avro_or_json_schema_by_what_it_holds() {
    let (mock, folder) = (Mock::start(), Folder::new());
    let add = |line: &str| ran(&folder, &mock.url, &format!("registry add {line}"));
    folder.write("record.json", record("R", "a:int")).write("either.json", r#"{"type":"string"}"#);
    add("s either.json").failed(2, &["--type avro", "--type json"]);
    for (line, format) in [
        ("a record.json", json!(null)),
        ("b either.json --type avro", json!(null)),
        ("c either.json --type json", json!("JSON")),
    ] {
        add(line).succeeded();
        assert_eq!(get(&mock.store, &format!("/subjects/{}/versions/1", &line[..1]))["schemaType"], format);
    }

    let money = |kind: &str| folder.write("money.json", json!({"type": kind}).to_string());
    money("integer").write("order.json", r#"{"type":"object","properties":{"total":{"$ref":"money.json"}}}"#);
    add("orders order.json").succeeded();
    assert_eq!(
        check(money("number"), &mock.url, "order.json"),
        (0, "money.json: compatible\norders: compatible\n".into())
    );
    let (status, report) = check(money("string"), &mock.url, "order.json");
    assert!(status == 1 && report.contains("orders: incompatible\n"), "{report}");
}
