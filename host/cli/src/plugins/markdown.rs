//! The reference page of settings.

use schemaduct_sdk::settings::Parameter;

use super::{Plugin, is_required, values};

const LEAD: &str = "# Settings

Every setting of every plugin. `schemaduct plugins NAME` prints the same, and `schemaduct plugins --format markdown`
writes this page from the settings types. [Pipelines](pipelines.md#settings) says how values are written. A `*` in a key
stands for a name or a number of your choice.";

pub(super) fn reference<'a>(plugins: impl Iterator<Item = &'a Plugin> + Clone) -> String {
    let contents = plugins.clone().flatten().map(|(role, spec)| {
        let anchor = spec.name.replace('.', "");
        format!("| [`{}`](#{anchor}-{role}) | {role} | {} |\n", spec.name, cell(spec.summary))
    });
    let sections: Vec<_> = plugins.map(sections).collect();
    let contents: String = contents.collect();
    format!("{LEAD}\n\n| Plugin | Role | What it does |\n|---|---|---|\n{contents}\n{}", sections.join("\n\n"))
}

pub(super) fn sections(plugin: &Plugin) -> String {
    let mut blocks = Vec::new();
    for (role, spec) in plugin {
        blocks.extend([format!("## `{}` ({role})", spec.name), spec.summary.into(), spec.description.into()]);
        if !spec.parameters.is_empty() {
            let rows: String = spec.parameters.iter().map(row).collect();
            blocks.push(format!("| Setting | Values | Default | Meaning |\n|---|---|---|---|{rows}"));
        }
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

fn row(parameter: &Parameter) -> String {
    let default = match parameter.default {
        _ if is_required(parameter) => "required".into(),
        "" => String::new(),
        default => format!("`{default}`"),
    };
    format!("\n| `{}` | {} | {} | {} |", parameter.key, values(parameter), cell(&default), cell(&parameter.description))
}

fn cell(text: &str) -> String {
    text.replace("\n\n", " ").replace('|', r"\|")
}
