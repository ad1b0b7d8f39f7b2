//! `schemaduct plugins`, and the files that it generates.

use serde_json::{Value, json};

use crate::support::{Folder, Ran};

fn plugins(arguments: &[&str]) -> String {
    let ran = Ran::of(Folder::new().schemaduct(&["plugins"]).args(arguments));
    String::from_utf8(ran.succeeded().stdout.clone()).unwrap()
}

fn spec(name: &str) -> Value {
    serde_json::from_str(&plugins(&[name, "--format", "json"])).unwrap()
}

/// The files describe a build that has every connector.
#[cfg(feature = "default")]
#[test]
fn the_generated_files_are_current() {
    use std::collections::BTreeMap;
    use std::{env, fs};

    use crate::support::repository;

    let specs: Vec<Value> = serde_json::from_str(&plugins(&["--format", "json"])).unwrap();
    let specs =
        specs.iter().map(|spec| (format!("specs/{}.json", spec["name"].as_str().unwrap()), format!("{spec:#}\n")));
    let mut wanted: BTreeMap<_, _> = specs.collect();
    wanted.insert("specs/pipeline.schema.json".into(), plugins(&["--format", "json-schema"]));
    wanted.insert("docs/settings.md".into(), plugins(&["--format", "markdown"]));
    if env::var_os("UPDATE_SPECS").is_some() {
        wanted.iter().for_each(|(name, text)| fs::write(repository(name), text).unwrap());
    }
    let present = fs::read_dir(repository("specs")).unwrap();
    let present = present.map(|file| format!("specs/{}", file.unwrap().file_name().display()));
    let is_stale = |name: &String| fs::read_to_string(repository(name)).ok().as_ref() != wanted.get(name);
    let stale: Vec<_> = present.chain(wanted.keys().cloned()).filter(is_stale).collect();
    assert!(
        stale.is_empty(),
        "run the tests with UPDATE_SPECS=1, and remove the files of plugins that are gone: {stale:?}"
    );
}

#[test]
fn a_spec_has_conduits_shape() {
    let strategy = &spec("avro.encode")["parameters"]["schema.strategy"];
    assert_eq!((&strategy["type"], &strategy["default"]), (&json!("string"), &json!("")));
    assert_eq!(
        strategy["validations"],
        json!([{"type": "required", "value": ""}, {"type": "inclusion", "value": "preRegistered,autoRegister,file"}])
    );
    let file = spec("builtin:file");
    assert_eq!((&file["name"], &file["sourceParams"]["follow"]["type"]), (&json!("file"), &json!("bool")));
    assert_eq!(file["destinationParams"]["sdk.record.format"]["default"], "opencdc/json");
    assert_eq!(spec("field.exclude")["parameters"]["fields"]["validations"][0]["type"], "required");
}

#[test]
fn every_setting_is_described() {
    for spec in serde_json::from_str::<Vec<Value>>(&plugins(&["--format", "json"])).unwrap() {
        let groups = ["parameters", "sourceParams", "destinationParams"].map(|key| spec[key].as_object());
        for (key, parameter) in groups.into_iter().flatten().flatten() {
            assert_ne!(parameter["description"], "", "{key} of {}", spec["name"]);
        }
    }
}

#[test]
fn plugins_are_listed_and_shown() {
    let list = plugins(&[]);
    assert!(
        ["Processors\n  avro.decode ", "Sources\n", "Destinations\n"].iter().all(|text| list.contains(text)),
        "{list}"
    );
    assert!(plugins(&["avro.decode"]).contains("\n  trailingBytes (error, ignore; default error)\n      What to do"));
    Ran::of(&mut Folder::new().schemaduct(&["plugins", "avro.decod"])).failed(2, &["did you mean `avro.decode`?"]);
}
