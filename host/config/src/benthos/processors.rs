//! Lists of processors, with those that hold others.
//!
//! A failed message skips every later processor, other than a `catch` and one that asks whether it has failed.

use schemaduct_pipeline::Component;
use schemaduct_pipeline::steps::Log;
use schemaduct_sdk::settings::{Node, NodeKind};
use schemaduct_sdk::{ConfiguredProcessor, ProcessorPlugin};

use super::{ComponentNode, Dialect, map};

pub(super) type Steps = Vec<Component<ConfiguredProcessor>>;

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Open,
    /// Inside `try` or `catch`, where only another `catch` is given a message that has just failed.
    Block,
}

impl Dialect<'_, '_> {
    pub(super) fn processors(&mut self, list: Option<&Node>, pipeline: &str, path: &str) -> Steps {
        self.steps(list, pipeline, path, Scope::Open)
    }

    /// The processors of a nested output, or of a case. What is around them decides which failed messages reach them.
    pub(super) fn inner_processors(&mut self, list: Option<&Node>, pipeline: &str, path: &str) -> Steps {
        self.steps(list, pipeline, path, Scope::Block)
    }

    fn steps(&mut self, list: Option<&Node>, pipeline: &str, path: &str, scope: Scope) -> Steps {
        let mut steps = Vec::new();
        for (index, node) in self.list(list, path).iter().enumerate() {
            let path = format!("{path}.{index}");
            let Some(component) = self.component(node, "processor", pipeline, &path) else { continue };
            let mut block =
                || self.steps(Some(component.settings), pipeline, &format!("{path}.{}", component.kind), Scope::Block);
            match component.kind {
                "try" => steps.extend(block()),
                // There are no batches to take apart.
                "for_each" | "processors" => steps.extend(self.steps(
                    Some(component.settings),
                    pipeline,
                    &format!("{path}.{}", component.kind),
                    scope,
                )),
                "switch" => {
                    let switch = self.switch(&component, pipeline, &path);
                    steps.extend(switch.map(|switch| step(&component, "switch", switch, scope)));
                }
                "branch" => {
                    let branch = self.branch(&component, pipeline, &path);
                    steps.extend(branch.map(|branch| step(&component, "branch", branch, scope)));
                }
                "catch" => {
                    let handlers = block().into_iter().map(|step| (step.label("processor"), step.configured));
                    let configured = ConfiguredProcessor::catch(handlers.collect());
                    steps.push(Component { id: component.id, plugin: "catch", configured });
                }
                "noop" => {}
                _ => steps.extend(self.processor(&component, scope)),
            }
        }
        steps
    }

    fn processor(&mut self, component: &ComponentNode<'_>, scope: Scope) -> Option<Component<ConfiguredProcessor>> {
        let plugins = self.catalogue.processors().iter().copied().chain([ProcessorPlugin::of::<Log>()]);
        let Some(plugin) = plugins.clone().find(|plugin| plugin.name() == component.kind) else {
            return self.unsupported(
                component,
                "processor",
                plugins.map(|plugin| plugin.name()).chain(["try", "catch", "switch", "branch", "for_each"]),
            );
        };
        // A mapping is written in the place of its processor's settings.
        let is_mapping = plugin.spec().parameters.first().is_some_and(|parameter| parameter.key == "mapping");
        let configured = match &component.settings.kind {
            NodeKind::Text(source) if is_mapping => {
                plugin.configure(&map(component.span, [("mapping", source)]), self.defaults)
            }
            _ => plugin.configure(component.settings, self.defaults),
        };
        Some(step(component, plugin.name(), self.or_report(configured)?, scope))
    }
}

fn step(
    component: &ComponentNode<'_>,
    plugin: &'static str,
    mut configured: ConfiguredProcessor,
    scope: Scope,
) -> Component<ConfiguredProcessor> {
    if scope == Scope::Open && configured.usage.is_reading_failures() {
        configured = configured.including_failed();
    }
    Component { id: component.id.clone(), plugin, configured }
}
