//! What a program does with the payload, as far as its tree tells. Where it does not, the answer is the safe one.

use std::collections::HashSet;

use schemaduct_value::{Datum, Label, Paths};

use crate::builtins::Path;
use crate::syntax::{Argument, Base, Branch, CallSite, Expr, Key, Link, Program, Statement, Target};

/// What a program may read of the payload.
#[derive(Default)]
pub(crate) struct Reads {
    /// The paths into `this`, unless it is never looked at.
    pub(crate) document: Option<Paths>,
    /// Whether it takes the payload's bytes.
    pub(crate) content: bool,
    /// Whether `root` starts as the payload.
    is_mutation: bool,
}

/// What a program may make of the payload.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outcomes {
    /// It leaves `root` unassigned, and so the payload as it is.
    pub(crate) keeps: bool,
    /// It deletes the record.
    pub(crate) drops: bool,
    /// It gives `root` a value.
    pub(crate) changes: bool,
}

impl Reads {
    pub(crate) fn of(program: &Program, is_mutation: bool) -> Self {
        let mut reads = Self { is_mutation, ..Self::default() };
        reads.statements(&program.main.statements);
        // A named map has a `root` of its own, but it can call `json` and `content`.
        reads.is_mutation = false;
        program.maps.iter().for_each(|(_, body)| reads.statements(&body.statements));
        reads
    }

    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Assign(target, value, _) => {
                    self.expr(value);
                    // A field that is set keeps its place, and what lies above it must be an object.
                    if let Target::Root(path) = target
                        && self.is_mutation
                        && !path.is_empty()
                    {
                        self.add(path, &Paths::NONE);
                    }
                }
                Statement::If(branches) => {
                    conditions(branches).for_each(|condition| self.expr(condition));
                    branches.iter().for_each(|branch| self.statements(&branch.then));
                }
            }
        }
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Chain(first, links) => self.chain(first, links),
            Expr::Path(..) => self.chain(expr, &[]),
            _ => operands(expr).into_iter().for_each(|operand| self.expr(operand)),
        }
    }

    fn chain(&mut self, first: &Expr, links: &[Link]) {
        // Where in the input the value so far lies, if it does.
        let mut place = match first {
            Expr::Path(Base::Input, path, _) => Some(path.clone()),
            Expr::Path(Base::Root, path, _) if self.is_mutation => Some(path.clone()),
            Expr::Path(..) => None,
            _ => {
                self.expr(first);
                None
            }
        };
        for link in links {
            match link {
                Link::Field(key, _) => place.iter_mut().for_each(|path| path.push(key.clone())),
                Link::Call(site) => place = self.call(site, place),
            }
        }
        place.into_iter().for_each(|path| self.add(&path, &Paths::ALL));
    }

    /// Notes what a call reads of the value at `place`, and gives the place of its result.
    fn call(&mut self, site: &CallSite, place: Option<Vec<Key>>) -> Option<Vec<Key>> {
        arguments(site).for_each(|argument| self.expr(argument));
        self.content |= site.builtin.reads_content;
        if site.builtin.reads_document {
            return Some(constant_path(site).unwrap_or_default().to_vec());
        }
        let place = place?;
        match (site.builtin.name, constant_path(site)) {
            ("get", Some(below)) => return Some([&place, below].concat()),
            ("exists", Some(below)) => self.add(&[&place, below].concat(), &Paths::NONE),
            ("type", _) => self.add(&place, &Paths::NONE),
            ("==" | "!=", _) if arguments(site).all(|other| matches!(other, Expr::Literal(Datum::Null))) => {
                self.add(&place, &Paths::NONE);
            }
            ("with", _) if let Some(named) = named_paths(site) => self.add(&place, &named),
            _ => self.add(&place, &Paths::ALL),
        }
        None
    }

    fn add(&mut self, path: &[Key], below: &Paths) {
        self.document.get_or_insert(Paths::NONE).add(path, below);
    }
}

impl Outcomes {
    const KEEPS: Self = Self { keeps: true, drops: false, changes: false };
    const CHANGES: Self = Self { keeps: false, drops: false, changes: true };

    pub(crate) fn of(statements: &[Statement]) -> Self {
        statements.iter().fold(Self::KEEPS, |earlier, statement| {
            let own = match statement {
                Statement::Assign(Target::Root(path), value, _) if path.is_empty() => Self::of_value(value),
                // To delete a field is to change `root` too.
                Statement::Assign(Target::Root(_), value, _) => Self { keeps: may_be_nothing(value), ..Self::CHANGES },
                Statement::Assign(..) => Self::KEEPS,
                Statement::If(branches) => Self::of_branches(branches, |statements| Self::of(statements)),
            };
            Self { keeps: earlier.keeps && own.keeps, ..earlier.or(own) }
        })
    }

    /// Those of assigning `value` to all of `root`.
    fn of_value(value: &Expr) -> Self {
        match value {
            // A branch may give the subject back as `this`.
            Expr::Match(Some((subject, _)), branches) if may_be_nothing(subject) => {
                Self::KEEPS.or(Self::of_branches(branches, Self::of_value))
            }
            Expr::If(branches) | Expr::Match(_, branches) => Self::of_branches(branches, Self::of_value),
            _ if function(value) == Some("deleted") => Self { drops: true, ..Self::default() },
            _ if function(value) == Some("throw") => Self::default(),
            _ => Self { keeps: may_be_nothing(value), drops: true, changes: true },
        }
    }

    fn of_branches<T>(branches: &[Branch<T>], of: impl Fn(&T) -> Self) -> Self {
        let none_taken = Self { keeps: !has_else(branches), ..Self::default() };
        branches.iter().map(|branch| of(&branch.then)).fold(none_taken, Self::or)
    }

    fn or(self, other: Self) -> Self {
        Self {
            keeps: self.keeps || other.keeps,
            drops: self.drops || other.drops,
            changes: self.changes || other.changes,
        }
    }
}

/// The key of each statement, if each sets another member of `root` and none looks at `root`. Most mappings are like that.
pub(crate) fn member_keys(statements: &[Statement]) -> Option<Vec<Label>> {
    fn reads_root(expr: &Expr) -> bool {
        matches!(expr, Expr::Path(Base::Root, ..)) || operands(expr).into_iter().any(reads_root)
    }
    let mut keys = HashSet::new();
    let labels = statements.iter().enumerate().map(|(index, statement)| match statement {
        Statement::Assign(Target::Root(path), value, _)
            if path.len() == 1 && keys.insert(path) && !reads_root(value) =>
        {
            Some(Label::new(str::from_utf8(&path[0]).ok()?, index))
        }
        _ => None,
    });
    labels.collect()
}

/// The name of the function, if `expr` is just a call of one.
pub(crate) fn function(expr: &Expr) -> Option<&'static str> {
    match expr {
        Expr::Chain(_, links) if let [Link::Call(site)] = &links[..] => Some(site.builtin.name),
        _ => None,
    }
}

/// Nothing comes only from a choice that takes no branch, and from a `root` that is not assigned. Methods may pass it on.
fn may_be_nothing(expr: &Expr) -> bool {
    let applies_map = |link: &Link| matches!(link, Link::Call(site) if site.builtin.name == "apply");
    match expr {
        Expr::List(_) | Expr::Object(..) | Expr::Interpolation(_) => false,
        Expr::Path(Base::Root, ..) => true,
        Expr::If(branches) | Expr::Match(_, branches) if !has_else(branches) => true,
        Expr::Chain(_, links) if links.iter().any(applies_map) => true,
        _ => operands(expr).into_iter().any(may_be_nothing),
    }
}

/// The expressions directly within `expr`.
fn operands(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Literal(_) | Expr::String(_) | Expr::Path(..) | Expr::Metadata(_) => Vec::new(),
        Expr::Predicate(predicate) => vec![&predicate.expr],
        Expr::List(items) | Expr::Interpolation(items) => items.iter().collect(),
        Expr::Object(members, _) => members.iter().flat_map(|(key, value)| [key, value]).collect(),
        Expr::If(branches) | Expr::Match(_, branches) => {
            let subject = if let Expr::Match(Some((subject, _)), _) = expr { Some(&**subject) } else { None };
            subject.into_iter().chain(conditions(branches)).chain(branches.iter().map(|branch| &branch.then)).collect()
        }
        Expr::Chain(first, links) => {
            let sites = links.iter().filter_map(|link| if let Link::Call(site) = link { Some(site) } else { None });
            [&**first].into_iter().chain(sites.flat_map(arguments)).collect()
        }
    }
}

fn conditions<T>(branches: &[Branch<T>]) -> impl Iterator<Item = &Expr> {
    branches.iter().filter_map(|branch| Some(&branch.condition.as_ref()?.0))
}

fn has_else<T>(branches: &[Branch<T>]) -> bool {
    branches.iter().any(|branch| branch.condition.is_none())
}

fn arguments(site: &CallSite) -> impl Iterator<Item = &Expr> {
    site.arguments.iter().flatten().map(|argument| &argument.expr)
}

/// The first argument, if it is a path that is known before any record comes.
fn constant_path(site: &CallSite) -> Option<&[Key]> {
    let Argument { prepared, .. } = site.arguments.first()?.as_ref()?;
    prepared.as_deref()?.downcast_ref().map(|Path(keys)| &keys[..])
}

/// The paths that the arguments name, if each is a plain one that is written out.
fn named_paths(site: &CallSite) -> Option<Paths> {
    arguments(site).try_fold(Paths::NONE, |mut paths, argument| {
        let Expr::String(text) = argument else { return None };
        let keys: Vec<_> = text.split('.').collect();
        paths.add(&keys, &Paths::ALL);
        keys.iter().all(|key| !key.is_empty() && !key.contains('~')).then_some(paths)
    })
}
