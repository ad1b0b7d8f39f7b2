//! A pipeline that is ready to be opened, whichever way it was described.

use std::num::NonZeroUsize;

use schemaduct_sdk::{ConfiguredProcessor, Content, Error, Part, Usage};

use crate::{AnyDestination, ConfiguredConnector, RecordSource, Upstream};

/// A valid pipeline that has done no I/O yet.
///
/// A record passes the steps of its source and those of the pipeline. Then each destination gets a copy of it, which
/// passes that destination's steps.
pub struct Pipeline {
    /// Names it in logs, in metrics and in the state folder. A command leaves it empty, since its user has named no
    /// pipeline.
    pub id: String,
    /// Where records come from: at least one. Each keeps the order of its own.
    pub sources: Vec<Endpoint<dyn RecordSource>>,
    /// What is done to the records of all sources, in order.
    pub steps: Vec<Step>,
    /// Where they go: at least one.
    pub destinations: Vec<Endpoint<AnyDestination>>,
    /// Where failed records go. Without one, the first failure stops the pipeline.
    pub dead_letters: Option<DeadLetterQueue>,
    /// How the user can have failures tolerated, said when one stops a pipeline that has no queue.
    pub advice: &'static str,
}

/// A source or a destination, with the steps that only its own records pass.
pub struct Endpoint<T: ?Sized> {
    /// The source or destination.
    pub connector: Component<ConfiguredConnector<T>>,
    /// Its own steps, in order.
    pub steps: Vec<Step>,
}

/// A plugin with the names that messages know it by.
pub struct Component<T> {
    /// Its full ID, such as `pipeline:processor`.
    pub id: String,
    /// The plugin's name. A command leaves it empty, since its user has named no plugins: messages then have the ID
    /// alone, which may be empty too.
    pub plugin: &'static str,
    /// The plugin, with its settings.
    pub configured: T,
}

/// A processor in a pipeline.
pub struct Step {
    /// The processor.
    pub processor: Component<ConfiguredProcessor>,
    /// With 1, a single instance gets every batch, in order. The largest other count in a pipeline is its number
    /// of threads for each source, which is otherwise the number of cores.
    pub workers: Option<NonZeroUsize>,
}

/// Where failed records go, and how many may.
pub struct DeadLetterQueue {
    /// Gets a dead letter for each failure that is tolerated.
    pub destination: Component<ConfiguredConnector<AnyDestination>>,
    /// How many of the latest records count. With 0, every failure is tolerated.
    pub window_size: u64,
    /// How many of those may have failed.
    pub threshold: u64,
}

impl Pipeline {
    /// The [problems](crate::Connector::validate) that one of its destinations would have with the records that reach
    /// it.
    pub fn validate(&self, destination: &Endpoint<AnyDestination>) -> Vec<String> {
        let encoder = self.sources.iter().find_map(|source| {
            let last = self.last_to_replace(Part::After, source, destination)?;
            (last.configured.usage.leaves(Part::After) == Some(Content::Raw)).then_some(last.plugin)
        });
        let has_id_in_header = |source: &Endpoint<dyn RecordSource>| {
            let usage = |part| self.last_to_replace(part, source, destination).map(|last| &last.configured.usage);
            let of_payload = usage(Part::After).unwrap_or(&source.connector.configured.usage);
            of_payload.has_id_in_header() || usage(Part::Key).is_some_and(Usage::has_id_in_header)
        };
        // A command checks this itself, since it may put the headers into envelopes.
        let has_id_in_header = !self.id.is_empty() && self.sources.iter().any(has_id_in_header);
        let servers: Vec<_> = self.sources.iter().flat_map(|end| end.connector.configured.servers.clone()).collect();
        let upstream = Upstream { servers: &servers, encoder, has_id_in_header };
        let problems = (destination.connector.configured.validate)(&upstream);
        let label = destination.connector.label("destination");
        problems.into_iter().map(|problem| Error::config(problem).at(&label).to_string()).collect()
    }

    /// The last step between `source` and `destination` that replaces `part`.
    fn last_to_replace<'a>(
        &'a self,
        part: Part,
        source: &'a Endpoint<dyn RecordSource>,
        destination: &'a Endpoint<AnyDestination>,
    ) -> Option<&'a Component<ConfiguredProcessor>> {
        let steps = source.steps.iter().chain(&self.steps).chain(&destination.steps);
        steps.map(|step| &step.processor).rfind(|processor| processor.configured.usage.leaves(part).is_some())
    }

    /// How messages name it.
    pub(crate) fn label(&self) -> String {
        if self.id.is_empty() { "the command".into() } else { format!("the pipeline {}", self.id) }
    }

    /// Whether one of its destinations holds offsets.
    pub(crate) fn holds_offsets(&self) -> bool {
        self.destinations.iter().any(|destination| destination.connector.configured.holds_offsets)
    }

    /// Whether its records or its dead letters go to standard output.
    pub fn writes_stdout(&self) -> bool {
        self.outputs().flat_map(|output| &output.configured.files).any(|file| file.as_os_str() == "-")
    }

    /// Its destinations, and then that of its dead letters.
    pub fn outputs(&self) -> impl Iterator<Item = &Component<ConfiguredConnector<AnyDestination>>> {
        let queue = self.dead_letters.iter().map(|queue| &queue.destination);
        self.destinations.iter().map(|destination| &destination.connector).chain(queue)
    }
}

/// An endpoint with no steps of its own.
impl<T: ?Sized> From<Component<ConfiguredConnector<T>>> for Endpoint<T> {
    fn from(connector: Component<ConfiguredConnector<T>>) -> Self {
        Self { connector, steps: Vec::new() }
    }
}

impl Component<ConfiguredProcessor> {
    /// Whether it leaves the payload as structured data or as the JSON of that. `None` if it does not replace it.
    pub(crate) fn leaves_decoded(&self) -> Option<bool> {
        Some(self.configured.usage.leaves(Part::After)? == Content::Structured || self.plugin == "json.encode")
    }
}

impl<T> Component<T> {
    /// How records and dead letters name it: by its ID, or by its `role` if a command has given it none.
    pub(crate) fn id_or<'a>(&'a self, role: &'a str) -> &'a str {
        if self.id.is_empty() { role } else { &self.id }
    }

    /// How messages name it, where `role` is such as `processor`.
    pub fn label(&self, role: &str) -> String {
        if self.plugin.is_empty() { self.id.clone() } else { format!("{role} {} ({})", self.id, self.plugin) }
    }
}
