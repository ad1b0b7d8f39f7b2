//! `switch` and `branch`, the processors of Benthos that hold other processors.

use schemaduct_mapping::{Mapping, Runner};
use schemaduct_sdk::host::HostBatch;
use schemaduct_sdk::{
    Batch, ConfiguredProcessor, Context, Error, Form, Instance, Needs, Output, Part, Row, RowError, Status, Usage,
};

use crate::Component;

type Children = Vec<Component<ConfiguredProcessor>>;
type Instances = Vec<Box<dyn Instance>>;

/// One case of a [`switch`].
pub struct Case {
    /// The query that selects its messages. Without one it takes all that are left.
    pub check: Option<Mapping>,
    /// What is done to them.
    pub processors: Children,
    /// Whether they go on to the processors of the next case.
    pub falls_through: bool,
}

#[derive(Clone)]
struct OpenCase {
    check: Option<Mapping>,
    processors: Instances,
    falls_through: bool,
    runner: Runner,
}

/// Runs the processors of the first case whose check holds for each message.
pub fn switch(cases: Vec<Case>) -> ConfiguredProcessor {
    let checks = || cases.iter().filter_map(|case| case.check.as_ref());
    let children = || cases.iter().flat_map(|case| &case.processors).map(|child| &child.configured);
    let mut usage = Usage::composite(checks().map(Mapping::usage).chain(children().map(|child| child.usage.clone())));
    if checks().any(|check| check.usage().is_reading_failures()) {
        usage = usage.reads_failures();
    }
    let is_ordered = checks().any(Mapping::is_ordered) || children().any(|child| child.is_ordered);
    let mut switch = ConfiguredProcessor::from_open(usage, move |context| {
        let open_case = |Case { check, processors, falls_through }: &Case| {
            let (processors, runner) = (open(processors, context)?, Runner::default());
            Ok(OpenCase { check: check.clone(), processors, falls_through: *falls_through, runner })
        };
        let mut cases = cases.iter().map(open_case).collect::<Result<Vec<_>, Error>>()?;
        Ok(move |batch: &mut Batch| run_cases(&mut cases, batch))
    });
    switch.is_ordered = is_ordered;
    switch
}

fn run_cases(cases: &mut [OpenCase], batch: &mut Batch) -> Result<(), Error> {
    let Some((OpenCase { check, processors, falls_through, runner }, later)) = cases.split_first_mut() else {
        return Ok(());
    };
    // Both sides may need the later cases, though never at once.
    let later = std::cell::RefCell::new(later);
    let matched = |batch: &mut Batch| {
        run(processors, batch)?;
        let mut falls_through = *falls_through;
        for case in later.borrow_mut().iter_mut() {
            if !std::mem::replace(&mut falls_through, case.falls_through) {
                break;
            }
            run(&mut case.processors, batch)?;
        }
        Ok(())
    };
    let test = |row: Row<'_>| check.as_ref().map_or(Ok(true), |check| runner.check(check, row));
    batch.either(test, matched, |batch| run_cases(&mut later.borrow_mut(), batch))
}

/// Runs `processors` on what `request` makes of each message, and lets `result` put their outcome into the message.
pub fn branch(request: Option<Mapping>, processors: Children, result: Option<Mapping>) -> ConfiguredProcessor {
    let is_ordered = request.iter().chain(&result).any(Mapping::is_ordered)
        || processors.iter().any(|child| child.configured.is_ordered);
    let mut branch = ConfiguredProcessor::from_open(Usage::TREES, move |context| {
        let (request, result) = (request.clone(), result.clone());
        let (mut processors, mut runner) = (open(&processors, context)?, Runner::default());
        Ok(move |batch: &mut Batch| {
            // One message at a time, so that its copy adds little to the memory that the batch may take.
            let mut copy = Batch::default();
            batch.rewrite(&Part::After.into(), |_, editor, out| {
                copy.clear();
                copy.push_copy(editor.row());
                if let Some(request) = &request {
                    runner.map(request, &mut copy, Form::Tree)?;
                }
                run(&mut processors, &mut copy)?;
                match (outcome(&copy)?, &result) {
                    (Some(outcome), Some(result)) => runner.map_onto(result, outcome, editor, out),
                    _ => Ok(Output::Unchanged),
                }
            })
        })
    });
    branch.is_ordered = is_ordered;
    branch
}

/// The one message that is left of a branch's copy, unless it was deleted.
fn outcome(copy: &Batch) -> Result<Option<Row<'_>>, RowError> {
    let mut rows = copy.rows().filter(|row| row.status() != Status::Filtered);
    match (rows.next(), rows.next()) {
        (_, Some(_)) => Err(RowError::record("the processors of a `branch` have made several messages of one")),
        (Some(row), _) if let Status::Failed(failure) = row.status() => Err(RowError::record(&failure.message)),
        (row, _) => Ok(row),
    }
}

fn open(children: &Children, context: &Context) -> Result<Instances, Error> {
    let context = context.with_needs(Needs::TREES);
    children
        .iter()
        .map(|child| child.configured.open(&context).map_err(|error| error.at(child.label("processor"))))
        .collect()
}

fn run(processors: &mut Instances, batch: &mut Batch) -> Result<(), Error> {
    processors.iter_mut().try_for_each(|processor| processor.run(batch))
}
