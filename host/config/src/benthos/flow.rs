//! `switch` and `branch`, which hold other processors.

use schemaduct_mapping::Mapping;
use schemaduct_pipeline::steps::{Case, branch, switch};
use schemaduct_sdk::settings::Optional;
use schemaduct_sdk::{ConfiguredProcessor, settings};

use super::{ComponentNode, Dialect, take};

settings! {
    struct CaseSettings {
        check: Optional<Mapping> => "check",
        falls_through: bool => "fallthrough" = "false",
    }
}

settings! {
    struct BranchSettings {
        request: Optional<Mapping> => "request_map",
        result: Optional<Mapping> => "result_map",
    }
}

impl Dialect<'_, '_> {
    pub(super) fn switch(
        &mut self,
        component: &ComponentNode<'_>,
        pipeline: &str,
        path: &str,
    ) -> Option<ConfiguredProcessor> {
        let mut cases = Vec::new();
        for (index, node) in self.list(Some(component.settings), "switch").iter().enumerate() {
            let case = ComponentNode { span: node.span, id: String::new(), settings: node, ..*component };
            cases.push(self.case(&case, pipeline, &format!("{path}.switch.{index}.processors")));
        }
        Some(switch(cases.into_iter().collect::<Option<_>>()?))
    }

    fn case(&mut self, case: &ComponentNode<'_>, pipeline: &str, path: &str) -> Option<Case> {
        let mut settings = self.settings(case)?;
        let processors = take(&mut settings, "processors").map(|entry| entry.value);
        let processors = self.inner_processors(processors.as_ref(), pipeline, path);
        let CaseSettings { check, falls_through } = self.parse(case.span, settings)?;
        Some(Case { check: check.0, processors, falls_through })
    }

    pub(super) fn branch(
        &mut self,
        component: &ComponentNode<'_>,
        pipeline: &str,
        path: &str,
    ) -> Option<ConfiguredProcessor> {
        let mut settings = self.settings(component)?;
        let processors = take(&mut settings, "processors").map(|entry| entry.value);
        let processors = self.processors(processors.as_ref(), pipeline, &format!("{path}.branch.processors"));
        let BranchSettings { request, result } = self.parse(component.span, settings)?;
        Some(branch(request.0, processors, result.0))
    }
}
