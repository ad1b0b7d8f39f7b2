//! Inputs.

use schemaduct_pipeline::{Component, ConfiguredConnector, ConnectorPlugin, RecordSource};
use schemaduct_sdk::settings::{Entry, Node, NodeKind, Scalar};

use super::framing::PayloadKind;
use super::processors::Steps;
use super::{ComponentNode, Dialect, entries, entry, kafka, take, text};

pub(super) struct Input {
    pub(super) source: Component<ConfiguredConnector<dyn RecordSource>>,
    /// What comes before the config's own processors.
    pub(super) steps: Steps,
    pub(super) payload: PayloadKind,
    /// Whether records have keys of their own, rather than a line number.
    pub(super) has_keys: bool,
}

impl Dialect<'_, '_> {
    /// The input that a `sequence` or a `broker` of one input holds, and the processors of all, from the inside out.
    pub(super) fn innermost_input<'n>(
        &mut self,
        mut input: Option<ComponentNode<'n>>,
        pipeline: &str,
    ) -> (Option<ComponentNode<'n>>, Steps) {
        let (mut steps, mut path) = (Steps::new(), String::from("input"));
        while let Some(outer) = &input {
            steps.splice(..0, self.processors(outer.processors, pipeline, &format!("{path}.processors")));
            if !matches!(outer.kind, "sequence" | "broker") {
                break;
            }
            path = format!("{path}.{}.inputs.0", outer.kind);
            input = match entries(outer.settings) {
                [Entry { key, value: Node { kind: NodeKind::List(inputs), .. }, .. }]
                    if key == "inputs" && inputs.len() == 1 =>
                {
                    self.component(&inputs[0], "input", pipeline, &path)
                }
                _ => {
                    self.refuse(outer.span, format_args!("`{}`: only `inputs` with one input is supported", outer.kind))
                }
            };
        }
        (input, steps)
    }

    /// `wanted` is what the processors expect. `is_implied` means that the config has no `input`; text is then read
    /// as JSON documents.
    pub(super) fn input(
        &mut self,
        component: &ComponentNode<'_>,
        wanted: PayloadKind,
        is_implied: bool,
    ) -> Option<Input> {
        let mut settings = self.settings(component)?;
        let replay = "a message that nothing takes stops the pipeline; to drop it, end a `fallback` with `drop: {}`";
        self.require_value(&mut settings, "auto_replay_nacks", true, replay);
        let sources = self.catalogue.sources();
        let (mut payload, text_framing) = (wanted, if is_implied { "json" } else { "lines" });
        let name = match component.kind {
            "stdin" => {
                settings.push(entry(component.span, "path", "-"));
                payload = self.scanner(component, &mut settings, wanted, text_framing)?;
                "file"
            }
            "file" => {
                self.require_value(&mut settings, "delete_on_finish", false, "files are never deleted");
                payload = self.scanner(component, &mut settings, wanted, text_framing)?;
                "files"
            }
            "generate" => {
                self.interval(&mut settings)?;
                "generate"
            }
            kind if kafka::KINDS.contains(&kind) => {
                let (source, step) = self.kafka_input(component, settings)?;
                return Some(Input { source, steps: vec![step], payload, has_keys: true });
            }
            kind if sources.iter().any(|plugin| plugin.name() == kind) => kind,
            _ => {
                let known = sources.iter().map(ConnectorPlugin::name).chain(["stdin"]).chain(kafka::KINDS);
                return self.unsupported(component, "input", known);
            }
        };
        let source = self.connector(component, sources, name, settings)?;
        Some(Input { source, steps: Vec::new(), payload, has_keys: false })
    }

    /// Replaces `scanner` or `codec` with a framing, and returns the kind of payload that it gives.
    fn scanner(
        &mut self,
        component: &ComponentNode<'_>,
        settings: &mut Vec<Entry>,
        wanted: PayloadKind,
        text_framing: &str,
    ) -> Option<PayloadKind> {
        take(settings, "max_buffer");
        let mut named = ["scanner", "codec"].map(|key| take(settings, key)).into_iter().flatten();
        let Some(scanner) = named.find(|scanner| !scanner.value.is_blank()) else {
            let framing = if wanted == PayloadKind::Binary { "length-prefixed" } else { text_framing };
            settings.push(entry(component.span, "framing", framing));
            return Some(wanted);
        };
        if let Some(codec) = named.find(|codec| !codec.value.is_blank()) {
            return self.refuse(codec.span, "`codec` cannot be combined with `scanner`");
        }
        let file = self.catalogue.sources().iter().find(|plugin| plugin.name() == "file");
        let framing = self.framing(&scanner, file.map(ConnectorPlugin::spec))?;
        settings.extend(framing.settings);
        Some(if wanted == PayloadKind::Binary { wanted } else { framing.payload })
    }

    /// In Benthos an empty interval is no pause, where an empty setting would take its default.
    fn interval(&mut self, settings: &mut [Entry]) -> Option<()> {
        let Some(Entry { span, value, .. }) = settings.iter_mut().find(|entry| entry.key == "interval") else {
            return Some(());
        };
        let NodeKind::Text(interval) = &mut value.kind else { return Some(()) };
        *interval = match interval.trim() {
            "" => "0".into(),
            every if let Some(duration) = every.strip_prefix("@every ") => duration.into(),
            cron if cron.contains(['*', '@']) => {
                return self.refuse(*span, "`interval`: cron expressions are not supported; give a time such as 10s");
            }
            duration => duration.into(),
        };
        Some(())
    }

    /// Removes a boolean setting, and reports it unless it has the one value that is supported.
    fn require_value(&mut self, settings: &mut Vec<Entry>, key: &str, supported: bool, why: &str) {
        if let Some(switch) = take(settings, key).filter(|switch| bool::parse(text(&switch.value)) != Ok(supported)) {
            self.report.fault(switch.span, format_args!("`{key}`: only `{supported}` is supported: {why}"));
        }
    }
}
