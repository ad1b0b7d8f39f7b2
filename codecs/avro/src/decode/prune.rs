//! Adds to a plan a second way through the datum, which reads some paths and skips the rest.

use foldhash::{HashMap, HashSet};
use schemaduct_value::Paths;

use super::plan::{Action, Branch, Field, Op, Plan, Print, Rare, Record, Step};
use super::skip::Skip;

/// The start of that way.
#[derive(Debug)]
pub(super) struct Pruned {
    pub(super) root: Step,
    /// Whether `paths` go into nothing but records, so that all which is not among them is left out.
    pub(super) is_exact: bool,
}

pub(super) fn prune(plan: &mut Plan, paths: &Paths) -> Pruned {
    plan.skips = plan.records.iter().map(Skip::fields).collect();
    let is_exact = matches!(plan.root, Step { null_branch: None, op: Op::Record(_) });
    let mut pruner = Pruner { whole: &plan.records, pruned: Vec::new(), indexes: HashMap::default(), is_exact };
    let root = pruner.step(&plan.root, paths);
    let Pruner { pruned, is_exact, .. } = pruner;
    plan.records.extend(pruned);
    Pruned { root, is_exact }
}

struct Pruner<'a> {
    whole: &'a [Record],
    /// Their indexes follow those of `whole`.
    pruned: Vec<Record>,
    /// By the whole record and the paths. Without this, unions within unions could multiply the records.
    indexes: HashMap<(usize, *const Paths), usize>,
    is_exact: bool,
}

impl Pruner<'_> {
    /// Lists and maps are read whole, and so is an object that must be looked at to tell its branch.
    fn step(&mut self, step: &Step, paths: &Paths) -> Step {
        if paths.is_all() {
            return step.clone();
        }
        self.is_exact &= matches!(step.op, Op::Record(_));
        let op = match &step.op {
            Op::Record(index) => Op::Record(self.record_index(*index, paths)),
            Op::Union(branches) => Op::Union(branches.iter().map(|branch| self.step(branch, paths)).collect()),
            Op::Rare(Rare::Branch(branch)) => Op::Rare(Rare::Branch(self.branch(branch, paths).into())),
            other => other.clone(),
        };
        Step { null_branch: step.null_branch, op }
    }

    fn branch(&mut self, Branch { form, index, print }: &Branch, paths: &Paths) -> Branch {
        static NO_MEMBERS: Paths = Paths::NONE;
        let print = match print {
            Print::Bare(step) => Print::Bare(self.step(step, paths)),
            Print::Wrapped(step) => {
                let inner = paths.member(form.branches[*index].label.text());
                Print::Wrapped(self.step(step, inner.unwrap_or(&NO_MEMBERS)))
            }
            other => other.clone(),
        };
        Branch { form: form.clone(), index: *index, print }
    }

    fn record_index(&mut self, whole: usize, paths: &Paths) -> usize {
        let key = (whole, std::ptr::from_ref(paths));
        if let Some(&index) = self.indexes.get(&key) {
            return index;
        }
        let record = self.record(whole, paths);
        let index = self.whole.len() + self.pruned.len();
        self.pruned.push(record);
        self.indexes.insert(key, index);
        index
    }

    fn record(&mut self, whole: usize, paths: &Paths) -> Record {
        let actions = match &self.whole[whole] {
            Record::Plain(fields) => fields.iter().cloned().map(Action::Read).collect(),
            Record::Reshaped { actions, .. } => actions.clone(),
        };
        let is_wanted = |field: &Field| paths.member(field.label.text()).is_some();
        let revisited = actions.iter().filter_map(|action| match action {
            Action::Revisit(nth, field) if is_wanted(field) => Some(*nth),
            _ => None,
        });
        let revisited: HashSet<_> = revisited.collect();
        let mut skips = Skip::fields(&self.whole[whole]).into_iter();
        // For each field that the whole record passes over, its number among those that this one does.
        let (mut pruned, mut numbers, mut passed, mut field_count) = (Vec::new(), Vec::new(), 0, 0);
        for action in actions {
            let mut read = |Field { step, label }| {
                field_count += 1;
                Some(Field { step: self.step(&step, paths.member(label.text())?), label })
            };
            let skip = matches!(action, Action::Read(_) | Action::Pass(_)).then(|| skips.next()).flatten();
            let kept = match action {
                Action::Read(field) if is_wanted(&field) => read(field).map(Action::Read),
                Action::Default(bytes, field) if is_wanted(&field) => {
                    read(field).map(|field| Action::Default(bytes, field))
                }
                Action::Revisit(nth, field) if is_wanted(&field) => {
                    read(field).map(|field| Action::Revisit(numbers[nth], field))
                }
                Action::Pass(field) => {
                    let is_revisited = revisited.contains(&numbers.len());
                    numbers.push(passed);
                    passed += usize::from(is_revisited);
                    is_revisited.then_some(Action::Pass(field))
                }
                _ => None,
            };
            match (kept, skip, pruned.last_mut()) {
                (Some(action), ..) => pruned.push(action),
                (None, Some(skip), Some(Action::Skip(run))) => run.push(skip),
                (None, Some(skip), _) => pruned.push(Action::Skip(vec![skip])),
                (None, None, _) => {}
            }
        }
        Record::Reshaped { actions: pruned.into(), field_count }
    }
}
