//! A pipeline that is ready to be opened, whichever way it was described.

use std::num::NonZeroUsize;

use schemaduct_sdk::{ConfiguredProcessor, Content, Part};

use crate::{ConfiguredConnector, Destination, Inflow, Source};

/// A valid pipeline that has done no I/O yet.
pub struct Pipeline {
    /// Where records come from.
    pub source: Component<ConfiguredConnector<dyn Source>>,
    /// What is done to them, in order.
    pub steps: Vec<Step>,
    /// Where they go.
    pub destination: Component<ConfiguredConnector<dyn Destination>>,
    /// Where failed records go. Without one, the first failure stops the pipeline.
    pub dead_letters: Option<DeadLetterQueue>,
    /// How the user can have failures tolerated, said when one stops a pipeline that has no queue.
    pub advice: &'static str,
}

/// A plugin with the names that messages know it by.
pub struct Component<T> {
    /// Its full ID, such as `pipeline:processor`.
    pub id: String,
    /// The plugin's name.
    pub plugin: &'static str,
    /// The plugin, with its settings.
    pub configured: T,
}

/// A processor in a pipeline.
pub struct Step {
    /// The processor.
    pub processor: Component<ConfiguredProcessor>,
    /// With 1, a single instance gets every batch, in order. The largest other count in a pipeline is its number
    /// of threads, which is otherwise the number of cores.
    pub workers: Option<NonZeroUsize>,
}

/// Where failed records go, and how many may.
pub struct DeadLetterQueue {
    /// Gets a dead letter for each failure that is tolerated.
    pub destination: Component<ConfiguredConnector<dyn Destination>>,
    /// How many of the latest records count. With 0, every failure is tolerated.
    pub window_size: u64,
    /// How many of those may have failed.
    pub threshold: u64,
}

impl Pipeline {
    /// What its destinations have [against](crate::Connector::objections) the records that they would get.
    pub fn objections(&self) -> Vec<String> {
        let mut processors = self.steps.iter().rev().map(|step| &step.processor);
        let last = processors.find_map(|step| Some((step.plugin, step.configured.usage.leaves(Part::After)?)));
        let encoder = last.filter(|&(_, content)| content == Content::Raw).map(|(plugin, _)| plugin);
        let inflow = Inflow { servers: &self.source.configured.servers, encoder };
        let objections = (self.destination.configured.objections)(&inflow).into_iter();
        objections.map(|objection| format!("{}: {objection}", self.destination.label("destination"))).collect()
    }
}

impl<T> Component<T> {
    /// How messages name it, where `role` is such as `processor`.
    pub(crate) fn label(&self, role: &str) -> String {
        format!("{role} {} ({})", self.id, self.plugin)
    }
}
