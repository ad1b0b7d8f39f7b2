//! Pipelines whose decoders skip fields, against the same pipelines with a step that makes them decode all.

use std::sync::Arc;

use fastrand::Rng;
use schemaduct_pipeline::{Component, DeadLetterQueue, Endpoint, Options, Pipeline, Step, start};
use schemaduct_registry_client::{self as registry, MemorySource, SchemaSource};
use schemaduct_sdk::settings::{Defaults, Node, Scalar};
use schemaduct_sdk::{Batch, Condition, ConfiguredProcessor, Context, Form, Output, Part, Record, Row, Usage};
use serde_json::json;

use crate::model::{Format, Schema, Type};
use crate::support::{self, Folder, length_prefixed};

/// A step as a pipeline file would have it.
#[derive(Clone, Debug)]
enum Spec {
    Plugin(&'static str, Vec<(&'static str, String)>),
    When(String, Box<Spec>),
    Catch(Vec<Spec>),
    /// Replaces the payload with its JSON and the type that a table would take its columns from.
    Describe,
    /// Changes nothing, but needs all of the record.
    ReadAll,
}

#[derive(Debug)]
struct Plan {
    of_source: Vec<Spec>,
    shared: Vec<Spec>,
    of_destinations: Vec<Vec<Spec>>,
}

fn plugin(name: &'static str, settings: &[(&'static str, &str)]) -> Spec {
    Spec::Plugin(name, settings.iter().map(|&(key, value)| (key, value.into())).collect())
}

fn mapping(text: &str) -> Spec {
    plugin("mapping", &[("mapping", text)])
}

/// The model's schemas name their fields `a`, `b` and `c`.
fn path(rng: &mut Rng) -> String {
    let keys = (0..rng.choice([1, 1, 1, 2, 2, 3]).unwrap()).map(|_| rng.choice(["a", "a", "b", "b", "c"]).unwrap());
    keys.collect::<Vec<_>>().join(".")
}

fn random_step(rng: &mut Rng) -> Spec {
    let (p, q) = (path(rng), path(rng));
    let (field, other) = (format!(".Payload.After.{p}"), format!(".Payload.After.{q}"));
    let is_odd = format!("this.{p}.string().length() % 2 == 1");
    let step = match rng.u8(..20) {
        0 => mapping(&format!("root.{p} = this.{q}\nroot.c = this.exists(\"{p}\")")),
        1 => mapping(&format!("root = if {is_odd} {{ this.{q} }}")),
        2 | 3 => mapping(&format!("root = if {is_odd} {{ deleted() }}")),
        4 => mapping(&format!("meta m = this.{p}.type()\nmeta n = this.{q} == null")),
        5 => mapping(&format!("root = if {is_odd} {{ throw(\"odd\") }}")),
        6 => mapping(&format!("root = this.with(\"{p}\", \"{q}\")")),
        7 => plugin("mutation", &[("mapping", &format!("root.{p} = this.{q}"))]),
        8 => plugin("mutation", &[("mapping", &format!("root.{p} = deleted()"))]),
        9..12 => plugin("field.exclude", &[("fields", &if rng.bool() { field } else { format!("{field},{other}") })]),
        12 => plugin("field.rename", &[("mapping", &format!("{field}:{}", rng.choice(["x", "c2"]).unwrap()))]),
        13 => plugin("field.set", &[("field", &field), ("value", "set")]),
        14 => {
            let target = rng.choice([".Key", ".Metadata.m", ".Payload.After"]).unwrap();
            plugin("field.set", &[("field", target), ("value", &format!("{{{{ {other} }}}}"))])
        }
        15 => plugin("field.convert", &[("field", &field), ("type", "string")]),
        16 => return Spec::When(format!("{{{{ not {field} }}}}"), plugin("filter", &[]).into()),
        17 => return Spec::Catch(vec![mapping(&format!("meta why = error()\nroot.caught = this.{p}.catch(0)"))]),
        18 => return Spec::Catch(vec![mapping("meta why = error()")]),
        _ => plugin("field.rename", &[("mapping", &format!(".Payload.After.b:{}", rng.choice(["a", "c"]).unwrap()))]),
    };
    if rng.u8(..6) == 0 { Spec::When(format!("{{{{ not .Payload.After.{} }}}}", path(rng)), step.into()) } else { step }
}

fn configure(spec: &Spec) -> ConfiguredProcessor {
    match spec {
        Spec::Plugin(name, settings) => {
            let catalogue = schemaduct::catalogue();
            let plugin = catalogue.processors().iter().find(|plugin| plugin.name() == *name).unwrap();
            plugin.configure(&Node::from_pairs(settings.iter().cloned()), &Defaults::default()).unwrap()
        }
        Spec::When(condition, step) => configure(step).with_condition(Condition::parse(condition).unwrap()),
        Spec::Catch(steps) => {
            ConfiguredProcessor::catch(steps.iter().map(|it| (String::new(), configure(it))).collect())
        }
        Spec::ReadAll => ConfiguredProcessor::from_fn(Usage::TREES, |_: &mut Batch| Ok(())),
        Spec::Describe => {
            let after = Part::After.into();
            ConfiguredProcessor::from_fn(Usage::NONE.reads(&after, Form::Tree), move |batch: &mut Batch| {
                batch.rewrite(&after, |data, editor, out| {
                    let schema = editor.row().schema(Part::After);
                    out.extend(format!("{:?}", schema.and_then(|schema| schema.value_type())).bytes());
                    data.write(out);
                    Ok(Output::Raw)
                })
            })
        }
    }
}

fn component<T>(id: impl ToString, configured: T) -> Component<T> {
    Component { id: id.to_string(), plugin: "test", configured }
}

/// The lines that each destination gets, and then the dead letters without their times.
fn run(plan: &Plan, folder: &Folder, context: &Context, reads_all: bool) -> Vec<String> {
    run_from(("framing", "length-prefixed"), plan, folder, context, reads_all)
}

/// Like [`run`], with the setting that says what the source's file holds.
fn run_from(setting: (&str, &str), plan: &Plan, folder: &Folder, context: &Context, reads_all: bool) -> Vec<String> {
    let catalogue = schemaduct::catalogue();
    let names = (0..=plan.of_destinations.len()).map(|number| format!("out{number}"));
    let names: Vec<_> = names.collect();
    let output = |name: &str, template: &str| {
        let plugin = catalogue.destinations().iter().find(|plugin| plugin.name() == "file").unwrap();
        let mut settings = vec![("path", folder.path(name).display().to_string())];
        if !template.is_empty() {
            settings.extend([("sdk.record.format", "template".into()), ("sdk.record.format.options", template.into())]);
        }
        component(name, plugin.configure(&Node::from_pairs(settings), &Defaults::default()).unwrap())
    };
    let steps = |list: &str, specs: &[Spec]| -> Vec<Step> {
        let step = |(number, spec): (usize, &Spec)| {
            let is_left_out = matches!(spec, Spec::ReadAll) && !reads_all;
            (!is_left_out)
                .then(|| Step { processor: component(format!("{list}{number}"), configure(spec)), workers: None })
        };
        specs.iter().enumerate().filter_map(step).collect()
    };
    let source = catalogue.sources().iter().find(|plugin| plugin.name() == "file").unwrap();
    let settings = [("path", folder.path("in").display().to_string()), (setting.0, setting.1.into())];
    let source = source.configure(&Node::from_pairs(settings), &Defaults::default()).unwrap();
    let destination =
        |(specs, name): (&Vec<Spec>, &String)| Endpoint { connector: output(name, ""), steps: steps("d", specs) };
    let reasons = r#"{{ index .Metadata "conduit.dlq.nack.node.id" }} {{ index .Metadata "conduit.dlq.nack.error" }}"#;
    let pipeline = Pipeline {
        id: "p".into(),
        sources: vec![Endpoint { connector: component("in", source), steps: steps("s", &plan.of_source) }],
        steps: steps("p", &plan.shared),
        destinations: plan.of_destinations.iter().zip(&names).map(destination).collect(),
        dead_letters: Some(DeadLetterQueue {
            destination: output(&names[names.len() - 1], &format!("{reasons} {{{{ .Payload.After.payload }}}}")),
            window_size: 0,
            threshold: 0,
        }),
        advice: "",
    };
    let options = Options { context: context.clone(), drain: true, ..Options::default() };
    start(vec![pipeline], &options).unwrap().next().unwrap().unwrap();
    let read = |name: &String| {
        let text = folder.text(name);
        std::fs::remove_file(folder.path(name)).unwrap();
        text
    };
    names.iter().map(read).collect()
}

/// The same values under a JSON Schema that names some of their keys. A frame that does not decode becomes bad JSON.
fn as_json(frames: Vec<Vec<u8>>, decoder: &'static str, schemas: &Arc<MemorySource>) -> Vec<Vec<u8>> {
    let text = json!({"properties": {"a": {}, "b": {"properties": {"b": {}}}}}).to_string();
    let id = schemas.register("json", &registry::Schema::new(registry::Format::Json, text)).unwrap().id;
    let mut batch: Batch =
        frames.into_iter().map(|frame| Record { after: frame.into(), ..Record::default() }).collect();
    configure(&plugin(decoder, &[])).open(&Context::from_schemas(schemas.clone())).unwrap().run(&mut batch).unwrap();
    let convert = |row: Row<'_>| {
        let mut json = [&[0], &(id.number().unwrap() as u32).to_be_bytes()[..]].concat();
        match row.failure() {
            None => row.data(Part::After).write(&mut json),
            Some(_) => json.extend(br#"{"a":1,"b":{"a":2},"z":[}"#),
        }
        json
    };
    batch.rows().map(convert).collect()
}

#[test]
fn random_pipelines_give_what_they_give_when_all_is_decoded() {
    let (mut delivered, mut failed) = (0, 0);
    for seed in 0..std::env::var("SIMULATIONS").map_or(50, |count| count.parse().unwrap()) {
        let (rng, folder, schemas) = (&mut Rng::with_seed(seed), Folder::new(), Arc::new(MemorySource::new()));
        let (format, registered, decoder) = match seed % 2 {
            0 => (Format::Avro, registry::Format::Avro, "avro.decode"),
            _ => (Format::Protobuf, registry::Format::Protobuf, "protobuf.decode"),
        };
        let mut frames = Vec::new();
        for _ in 0..4 {
            let mut schema = Schema::random(rng, format);
            let inner = Schema::random(rng, format).fields;
            schema.fields.retain(|(name, _)| name != "b");
            schema.fields.push(("b".into(), Type::Record(inner)));
            let id = schemas.register(&frames.len().to_string(), &registry::Schema::new(registered, schema.text()));
            let header = schema.frame_header(id.unwrap().id.number().unwrap() as u32);
            frames.extend((0..5).map(|_| [header.clone(), schema.write(&schema.value(rng))].concat()));
            frames.last_mut().unwrap().pop();
        }
        let decoder = if seed % 5 == 4 {
            frames = as_json(frames, decoder, &schemas);
            "jsonschema.decode"
        } else {
            decoder
        };
        folder.write("in", length_prefixed(frames));
        let context = Context::from_schemas(schemas);
        for _ in 0..8 {
            let mut steps = |most| (0..rng.usize(..=most)).map(|_| random_step(rng)).collect::<Vec<_>>();
            let mut plan = Plan { of_source: steps(1), shared: steps(3), of_destinations: vec![steps(1), steps(1)] };
            plan.of_source.splice(..0, [plugin(decoder, &[]), Spec::ReadAll]);
            plan.of_destinations.truncate(rng.choice([1, 1, 2]).unwrap());
            plan.of_destinations[0].extend((rng.u8(..5) == 0).then_some(Spec::Describe));
            let outputs = run(&plan, &folder, &context, false);
            assert_eq!(outputs, run(&plan, &folder, &context, true), "seed {seed}: {plan:#?}");
            delivered += outputs[0].lines().count();
            failed += outputs[outputs.len() - 1].lines().count();
        }
    }
    assert!(delivered > failed && failed > delivered / 10, "{delivered} were delivered, and {failed} failed");
}

/// A pipeline that decodes records of an `id` and a `note`, and the frames for the IDs 1 to 3. The note of the
/// second is not UTF-8, which shows whether it was built.
fn notes(folder: &Folder) -> (support::Pipeline, Vec<u8>) {
    let fields = json!([{"name": "id", "type": "long"}, {"name": "note", "type": "string"}]);
    folder.write("r.avsc", json!({"type": "record", "name": "R", "fields": fields}).to_string());
    let url = "embedded:registry.db";
    support::Ran::of(&mut folder.schemaduct(&["registry", "add", "r", "r.avsc", "--registry", url])).succeeded();
    let pipeline =
        support::Pipeline::new().source("framing", "length-prefixed").step("avro.decode", json!({"url": url}));
    (pipeline, length_prefixed([(2, b'x'), (4, 0xff), (6, b'z')].map(|(id, note)| [0, 0, 0, 0, 1, id, 2, note])))
}

#[test]
fn a_field_is_built_only_for_the_records_in_which_a_step_reads_it() {
    let folder = Folder::new();
    let (decode, frames) = notes(&folder);
    let after = |plugin, settings| decode.clone().step(plugin, settings);
    let ids = "{\"id\":1}\n{\"id\":2}\n{\"id\":3}\n";
    let others = "{\"id\":1,\"note\":\"x\"}\n{\"id\":3,\"note\":\"z\"}\n";
    let by_template = decode
        .clone()
        .destination("sdk.record.format", "template")
        .destination("sdk.record.format.options", r#"{"id":{{ .Payload.After.id }}}"#);
    for (pipeline, output) in [
        (after("mapping", json!({"mapping": "root.id = this.id"})), ids),
        (after("field.exclude", json!({"fields": ".Payload.After.note"})), ids),
        (after("field.set", json!({"field": ".Payload.After", "value": r#"{"id":{{ .Payload.After.id }}}"#})), ids),
        (by_template, ids),
        (after("mapping", json!({"mapping": "root = if this.id == 2 { deleted() }"})), others),
        (after("filter", json!({})).when("{{ eq .Payload.After.id 2 }}"), others),
    ] {
        folder.write("out", "").run(&pipeline, &frames).succeeded();
        assert_eq!(folder.text("out"), output, "{}", pipeline.text());
    }
    let keeps_it = after("filter", json!({})).when("{{ eq .Payload.After.id 1 }}");
    folder.run(&keeps_it, &frames).failed(1, &["step1 (avro.decode) failed", "note", "UTF-8"]);
}

#[test]
fn a_match_that_gives_nothing_keeps_the_whole_payload() {
    let folder = Folder::new();
    let (decode, frames) = notes(&folder);
    let step = json!({"mapping": "root = match (if this.id == 2 { 0 }) { _ => this }"});
    folder.run(&decode.step("mapping", step), &frames[..12]).succeeded();
    assert_eq!(folder.text("out"), "{\"id\":1,\"note\":\"x\"}\n");
}

#[test]
fn a_filter_keeps_whole_records_whose_schema_ids_are_in_headers() {
    let folder = Folder::new();
    let (decode, _) = notes(&folder);
    let frames = length_prefixed([(2, b'x'), (4, b'y'), (6, b'z')].map(|(id, note)| [0, 0, 0, 0, 1, id, 2, note]));
    let url = "embedded:registry.db";
    let in_header = json!({"url": url, "schema.preRegistered.subject": "r", "schema.idPlacement": "header"});
    // Only a frame that is as its source read it is decoded in two passes, and a replayed letter has its headers so.
    folder.write("frames", frames);
    let copy = |line: &str| {
        support::Ran::of(folder.schemaduct(&["copy", "--registry", url]).args(line.split(' ')))
            .succeeded()
            .stdout
            .clone()
    };
    copy("frames?framing=length-prefixed framed --envelope --decode --encode r --schema-id-placement header");
    copy("framed - --envelope --where throw(\"\") --dead-letters dead");
    let replay = support::Pipeline::new().source("format", "dead-letter").step("avro.decode", json!({"url": url}));
    let reframed = decode.step("registry.encode", in_header).step("avro.decode", json!({"url": url}));
    for (pipeline, input) in [(replay, folder.read("dead")), (reframed, folder.read("frames"))] {
        let pipeline = pipeline
            .step("filter", json!({}))
            .when("{{ eq .Payload.After.id 2 }}")
            .destination("sdk.record.format", "opencdc/json");
        folder.write("out", "").run(&pipeline, input).succeeded();
        let payloads: Vec<_> =
            folder.json_lines("out").iter().map(|record| record["payload"]["after"].clone()).collect();
        assert_eq!(payloads, [json!({"id": 1, "note": "x"}), json!({"id": 3, "note": "z"})]);
        assert!(!folder.text("out").contains("__value_schema_id"));
    }

    // With a note that is not UTF-8, the second record passes the filter and then fails. It is still a whole frame.
    let mut letters = String::new();
    for mut letter in folder.json_lines("dead") {
        // A registry in memory gives out numbers, and no GUIDs.
        let record = &mut letter["payload"]["after"];
        record["origin"]["headers"][0]["value"] = json!("AAAAAAE=");
        record["metadata"]["kafka.header.__value_schema_id"] = json!("\0\0\0\0\x01");
        letters += &format!("{letter}\n").replace("BAJ5", "BAL/");
    }
    folder.write("in", letters);
    let schemas = Arc::new(MemorySource::new());
    schemas.register("r", &registry::Schema::new(registry::Format::Avro, folder.text("r.avsc"))).unwrap();
    let context = Context::from_schemas(schemas);
    let shared = vec![
        plugin("avro.decode", &[]),
        Spec::ReadAll,
        mapping("root = if this.id == 3 { deleted() }"),
        Spec::Catch(vec![mapping(r#"root.has_id = metadata("kafka.header.__value_schema_id") != null"#)]),
    ];
    let plan = Plan { of_source: Vec::new(), shared, of_destinations: vec![Vec::new()] };
    for reads_all in [true, false] {
        let outputs = run_from(("format", "dead-letter"), &plan, &folder, &context, reads_all);
        assert!(outputs[0].contains(r#""after":{"has_id":true}"#), "{reads_all}: {outputs:?}");
    }
}
