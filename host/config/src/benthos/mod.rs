//! Benthos-style files: `input`, `pipeline` and `output`, plain or wrapped in `config`.
//!
//! Each component is translated to a plugin of the catalogue. What has no translation is refused by its name.

mod flow;
mod framing;
mod input;
mod kafka;
mod output;
mod processors;
mod variables;

use std::num::NonZeroUsize;

use schemaduct_pipeline::{Catalogue, Component, ConfiguredConnector, ConnectorPlugin, Pipeline, Step};
use schemaduct_sdk::Settings;
use schemaduct_sdk::settings::{Defaults, Entry, Faults, Node, NodeKind, Span, unknown_name};

use crate::fields::Fields;
use crate::{CrossChecks, Report, yaml};
use framing::PayloadKind;

const WRAPPER: &[&str] = &["config", "name", "description", "type"];
const CONFIG: &[&str] = &["input", "pipeline", "output"];
/// The sections that configure Benthos's own process, or hold what only unsupported components could use. A message
/// that has failed is never written, whatever `error_handling` says.
const IGNORED: &[&str] = &[
    "http",
    "logger",
    "metrics",
    "tracer",
    "redpanda",
    "shutdown_delay",
    "shutdown_timeout",
    "error_handling",
    "tests",
    "buffer",
    "cache_resources",
    "rate_limit_resources",
    "input_resources",
    "processor_resources",
    "output_resources",
];
/// The buffers that change no message.
const PLAIN_BUFFERS: &[&str] = &["none", "memory"];
const PIPELINE: &[&str] = &["processors", "threads"];

const ADVICE: &str = "to go on past failed messages, handle them in a `catch` (with `mapping: root = deleted()` to \
    drop them), or set them aside with `output: {fallback: [reject_errored: OUTPUT, file: {path: failed.jsonl}]}`";

/// Reads the documents of one file. Each method reports all the faults that it can find before it gives up.
pub(crate) struct Dialect<'a, 'r> {
    pub(crate) catalogue: &'a Catalogue,
    pub(crate) defaults: &'a Defaults,
    pub(crate) cross_checks: &'a mut CrossChecks,
    pub(crate) report: &'a mut Report<'r>,
}

/// An input, output or processor as it is written: a map with one key for its kind.
struct ComponentNode<'n> {
    kind: &'n str,
    span: Span,
    /// Its label or else its place in the config, after the pipeline's ID.
    id: String,
    settings: &'n Node,
    processors: Option<&'n Node>,
}

/// The documents in `text`, with their variables replaced, unless they are not in this dialect.
pub(crate) fn documents(text: &str, report: &mut Report<'_>) -> Option<Vec<Node>> {
    let masked = variables::mask(text)?;
    // Invalid YAML is recognised by its top-level keys, so that the user is shown the syntax error, and not complaints
    // from Conduit's dialect about its variables.
    let mut probe = Report { file: report.file, faults: Vec::new() };
    let is_benthos = match &yaml::documents(&masked, |text, _, _| Ok(text.into()), &mut probe)[..] {
        [] => text
            .lines()
            .any(|line| line.split_once(':').is_some_and(|(key, _)| key == "config" || CONFIG.contains(&key))),
        documents => documents.iter().any(is_config),
    };
    is_benthos.then(|| yaml::documents(&masked, variables::expand, report))
}

fn is_config(document: &Node) -> bool {
    let has = |key: &str| entries(document).iter().any(|entry| entry.key == key);
    (has("config") || CONFIG.iter().chain(IGNORED).any(|key| has(key))) && !has("pipelines") && !has("version")
}

impl Dialect<'_, '_> {
    pub(crate) fn document(&mut self, node: &Node) -> Option<Pipeline> {
        // A file of tests or of resources often lies beside the configs.
        if node.is_blank() || (is_config(node) && entries(node).iter().all(|entry| IGNORED.contains(&&*entry.key))) {
            return None;
        }
        let (mut name, mut config) = (None, node);
        if entries(node).iter().any(|entry| entry.key == "config") {
            let wrapper = Fields::new(node, "config", WRAPPER, self.report)?;
            name = wrapper.optional::<String>("name", self.report);
            config = wrapper.get("config").or_else(|| self.refuse(node.span, "`config` is empty"))?;
        }
        let id = name.unwrap_or_else(|| self.report.file.file_stem().unwrap_or_default().display().to_string());
        self.cross_checks.check_id(&id, node.span, self.report);
        let fields = Fields::new(config, "config", &[CONFIG, IGNORED].concat(), self.report)?;
        self.ignore_sections(&fields);
        self.pipeline(&fields, &id)
    }

    fn ignore_sections(&mut self, fields: &Fields<'_>) {
        for Entry { key, span, .. } in fields.get("buffer").map(entries).unwrap_or_default() {
            if !PLAIN_BUFFERS.contains(&&**key) {
                self.report.fault(*span, unknown_name("or unsupported buffer", key, PLAIN_BUFFERS.iter().copied()));
            }
        }
        let ignored: Vec<_> = IGNORED.iter().copied().filter(|key| fields.get(key).is_some()).collect();
        if !ignored.is_empty() {
            self.report.warn(Span::default(), format_args!("these sections are ignored: `{}`", ignored.join("`, `")));
        }
    }

    fn pipeline(&mut self, fields: &Fields<'_>, id: &str) -> Option<Pipeline> {
        let [stdin, stdout] = ["stdin", "stdout"].map(|kind| map(fields.span, [(kind, "")]));
        let input = self.component(fields.get("input").unwrap_or(&stdin), "input", id, "input");
        let (input, input_processors) = self.innermost_input(input, id);
        let output = self.component(fields.get("output").unwrap_or(&stdout), "output", id, "output");
        let section = fields.get("pipeline").and_then(|node| Fields::new(node, "pipeline", PIPELINE, self.report));
        let threads = section.as_ref().and_then(|section| self.threads(section));

        let mut steps = input_processors;
        steps.extend(self.processors(section.and_then(|section| section.get("processors")), id, "pipeline.processors"));
        steps.extend(self.processors(output.as_ref().and_then(|output| output.processors), id, "output.processors"));

        let input =
            input.and_then(|input| self.input(&input, PayloadKind::expected_by(&steps), fields.get("input").is_none()));
        let (read, has_keys) =
            input.as_ref().map_or((PayloadKind::Text, false), |input| (input.payload, input.has_keys));
        let (payload, is_processed) = (read.after(&steps), !steps.is_empty());
        let context = output::OutputContext { pipeline: id, read, payload, has_keys, is_processed };
        let (input, output) = input.zip(output.and_then(|output| self.output(&output, context)))?;

        let steps = input.steps.into_iter().chain(steps).chain(output.steps);
        let pipeline = Pipeline {
            id: id.into(),
            sources: vec![input.source.into()],
            steps: steps.map(|processor| Step { processor, workers: threads }).collect(),
            destinations: vec![output.destination.into()],
            dead_letters: None,
            advice: ADVICE,
        };
        self.cross_checks.check(&pipeline, &[fields.span_of("input")], &[fields.span_of("output")], self.report);
        Some(pipeline)
    }

    /// Zero and -1 mean a thread for each core.
    fn threads(&mut self, section: &Fields<'_>) -> Option<NonZeroUsize> {
        match section.optional::<i64>("threads", self.report)? {
            threads @ -1..=1024 => NonZeroUsize::new(threads.try_into().ok()?),
            _ => self.refuse(section.span_of("threads"), "`threads`: must be from -1 to 1024"),
        }
    }

    fn component<'n>(&mut self, node: &'n Node, role: &str, pipeline: &str, path: &str) -> Option<ComponentNode<'n>> {
        let (mut kind, mut label, mut processors) = (None::<&Entry>, None, None);
        for entry in entries(node) {
            match (&*entry.key, kind) {
                ("label", _) => label = Some(text(&entry.value)).filter(|label| !label.is_empty()),
                ("processors", _) if role != "processor" && processors.is_none() => processors = Some(&entry.value),
                (_, None) => kind = Some(entry),
                (key, Some(first)) => {
                    let message =
                        format!("`{key}` cannot stand beside `{}` in one {role}; is it indented right?", first.key);
                    self.report.fault(entry.span, message);
                }
            }
        }
        let Entry { key, span, value } =
            kind.or_else(|| self.refuse(node.span, format_args!("each {role} must be a map with its kind as a key")))?;
        let id = format!("{pipeline}:{}", label.unwrap_or(path));
        Some(ComponentNode { kind: key, span: *span, id, settings: value, processors })
    }

    /// Configures the catalogue's connector `name`. `settings` have already been translated to its keys.
    fn connector<T: ?Sized>(
        &mut self,
        component: &ComponentNode<'_>,
        plugins: &[ConnectorPlugin<T>],
        name: &str,
        settings: Vec<Entry>,
    ) -> Option<Component<ConfiguredConnector<T>>> {
        let plugin = plugins.iter().find(|plugin| plugin.name() == name).or_else(|| {
            self.refuse(
                component.span,
                format_args!("`{}` needs the `{name}` connector, which this build lacks", component.kind),
            )
        })?;
        let settings = Node { span: component.span, kind: NodeKind::Map(settings) };
        let configured = self.or_report(plugin.configure(&settings, self.defaults))?;
        Some(Component { id: component.id.clone(), plugin: plugin.name(), configured })
    }

    /// The entries of a component's settings.
    fn settings(&mut self, component: &ComponentNode<'_>) -> Option<Vec<Entry>> {
        match &component.settings.kind {
            NodeKind::Map(entries) => Some(entries.clone()),
            _ if component.settings.is_blank() => Some(Vec::new()),
            _ => self.refuse(component.span, format_args!("`{}`: settings must be keys with values", component.kind)),
        }
    }

    fn parse<S: Settings>(&mut self, span: Span, settings: Vec<Entry>) -> Option<S> {
        self.or_report(S::parse(&Node { span, kind: NodeKind::Map(settings) }, self.defaults))
    }

    fn list<'n>(&mut self, node: Option<&'n Node>, key: &str) -> &'n [Node] {
        match node.filter(|node| !node.is_blank()) {
            Some(Node { kind: NodeKind::List(items), .. }) => items,
            Some(node) => self.refuse(node.span, format_args!("`{key}`: must be a list")).unwrap_or_default(),
            None => &[],
        }
    }

    fn unsupported<'k, T>(
        &mut self,
        component: &ComponentNode<'_>,
        role: &str,
        known: impl Iterator<Item = &'k str>,
    ) -> Option<T> {
        self.refuse(component.span, unknown_name(&format!("or unsupported {role}"), component.kind, known))
    }

    fn or_report<T>(&mut self, outcome: Result<T, Faults>) -> Option<T> {
        outcome.map_err(|Faults(faults)| self.report.faults.extend(faults)).ok()
    }

    fn refuse<T>(&mut self, span: Span, message: impl std::fmt::Display) -> Option<T> {
        self.report.fault(span, message);
        None
    }
}

fn entries(node: &Node) -> &[Entry] {
    if let NodeKind::Map(entries) = &node.kind { entries } else { &[] }
}

fn text(node: &Node) -> &str {
    if let NodeKind::Text(text) = &node.kind { text.trim() } else { "" }
}

fn take(settings: &mut Vec<Entry>, key: &str) -> Option<Entry> {
    Some(settings.remove(settings.iter().position(|entry| entry.key == key)?))
}

/// A setting that a translation adds. A fault in it is shown at `span`.
fn entry(span: Span, key: &str, value: &str) -> Entry {
    Entry { key: key.into(), span, value: Node { span, kind: NodeKind::Text(value.into()) } }
}

fn map<const N: usize>(span: Span, pairs: [(&str, &str); N]) -> Node {
    Node { span, kind: NodeKind::Map(pairs.map(|(key, value)| entry(span, key, value)).into()) }
}
