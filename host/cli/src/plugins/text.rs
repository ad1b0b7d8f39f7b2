//! Plugins as a terminal shows them.

use schemaduct_sdk::settings::Parameter;
use textwrap::{Options, fill};

use super::{Plugin, is_required, values};

const WIDTH: usize = 100;

pub(super) fn list<'a>(plugins: impl Iterator<Item = &'a Plugin> + Clone) -> String {
    let width = plugins.clone().flatten().map(|(_, spec)| spec.name.len()).max().unwrap_or(0);
    let groups = [("processor", "Processors"), ("source", "Sources"), ("destination", "Destinations")];
    let groups = groups.map(|(wanted, title)| {
        let specs = plugins.clone().flatten().filter(|(role, _)| *role == wanted);
        let lines: String = specs.map(|(_, spec)| format!("  {:width$}  {}\n", spec.name, spec.summary)).collect();
        format!("{title}\n{lines}\n")
    });
    groups.concat() + "For the settings of one: schemaduct plugins NAME"
}

pub(super) fn page(plugin: &Plugin) -> String {
    let mut blocks = Vec::new();
    for (role, spec) in plugin {
        blocks.push(format!("{} ({role})", spec.name));
        blocks.push(fill(format!("{} {}", spec.summary, spec.description).trim_end(), WIDTH));
        blocks.extend(spec.parameters.iter().map(setting));
    }
    blocks.join("\n\n")
}

fn setting(parameter: &Parameter) -> String {
    let default = match parameter.default {
        _ if is_required(parameter) => "; required".into(),
        "" => String::new(),
        default => format!("; default {default}"),
    };
    let meaning =
        fill(&parameter.description, Options::new(WIDTH).initial_indent("      ").subsequent_indent("      "));
    format!("  {} ({}{default})\n{meaning}", parameter.key, values(parameter))
}
