//! From source text to the tree that is run.

mod call;
mod expression;
mod scanner;
mod statement;

use std::any::Any;
use std::sync::Mutex;

use schemaduct_sdk::settings::unknown_name;
use schemaduct_value::{Datum, Label};

use crate::SyntaxError;
use crate::analysis::member_keys;
use crate::builtins::Builtin;
use crate::error::Location;
use crate::run::Predicate;
use scanner::Scanner;

/// The deepest that brackets, calls and blocks nest, and the most keys in the target of an assignment.
const MAX_NESTING: usize = 64;

pub(crate) struct Program {
    pub(crate) main: Body,
    pub(crate) maps: Vec<(String, Body)>,
    pub(crate) reads_failure: bool,
    pub(crate) is_ordered: bool,
}

/// Statements with a `root` and variables of their own. In a named map, slot 0 is `this`.
pub(crate) struct Body {
    pub(crate) statements: Vec<Statement>,
    pub(crate) slots: usize,
    /// See [`member_keys`].
    pub(crate) member_keys: Option<Vec<Label>>,
}

pub(crate) enum Statement {
    Assign(Target, Expr, Location),
    If(Vec<Branch<Vec<Statement>>>),
}

pub(crate) enum Target {
    Root(Vec<Key>),
    Variable(usize),
    /// One entry, or all of them.
    Metadata(Option<Key>),
}

pub(crate) type Key = Box<[u8]>;

pub(crate) struct Branch<T> {
    /// `None` for `else`.
    pub(crate) condition: Option<(Expr, Location)>,
    pub(crate) then: T,
}

pub(crate) enum Expr {
    /// Null, a bool or a number.
    Literal(Datum<'static>),
    String(Box<str>),
    Path(Base, Vec<Key>, Location),
    Metadata(Option<Key>),
    List(Vec<Expr>),
    Object(Vec<(Expr, Expr)>, Location),
    If(Vec<Branch<Expr>>),
    /// The subject, the slot that it goes into, and the cases.
    Match(Option<(Box<Expr>, usize)>, Vec<Branch<Expr>>),
    /// A value, and the methods and operators that are applied to it in turn. Since it is flat, a long sum or a long
    /// row of methods takes no stack. A function is a method of null.
    Chain(Box<Expr>, Vec<Link>),
    /// A chain that only compares fields of the input with constants.
    Predicate(Box<Predicate>),
    /// The pieces of an interpolation.
    Interpolation(Vec<Expr>),
}

pub(crate) enum Base {
    Input,
    Root,
    /// A lambda's parameter, or `this` where it is not the input.
    Slot(usize),
    Variable(usize, Box<str>),
}

pub(crate) enum Link {
    Field(Key, Location),
    Call(CallSite),
}

/// One use of a function, method or operator.
pub(crate) struct CallSite {
    pub(crate) builtin: &'static Builtin,
    /// In the order of the parameters.
    pub(crate) arguments: Vec<Option<Argument>>,
    pub(crate) location: Location,
    /// What a counter or a random sequence keeps between records.
    pub(crate) state: Mutex<Option<u64>>,
}

pub(crate) struct Argument {
    pub(crate) expr: Expr,
    /// Where a query finds the item that it is run on.
    pub(crate) slot: Option<usize>,
    pub(crate) prepared: Option<Box<dyn Any + Send + Sync>>,
}

pub(crate) fn mapping(source: &str) -> Parsed<Program> {
    // A mapping may also be one expression. If it is neither, the reading that got further knows what is wrong.
    let (mut statements, mut expression) = (Parser::new(source), Parser::new(source));
    match statements.mapping() {
        Ok(main) => statements.finish(main),
        Err(first) => match expression.lone_expression() {
            Ok(main) => expression.finish(main),
            Err(second) => Err(if expression.scanner.offset() > statements.scanner.offset() { second } else { first }),
        },
    }
}

pub(crate) fn interpolation(source: &str) -> Parsed<Program> {
    let mut parser = Parser::new(source);
    let main = parser.interpolation()?;
    parser.finish(main)
}

type Parsed<T> = Result<T, SyntaxError>;

struct Parser<'s> {
    scanner: Scanner<'s>,
    scope: Scope,
    depth: usize,
    maps: Vec<(String, Body)>,
    /// The maps that are applied by a constant name. They may be defined later.
    applied: Vec<(String, Location)>,
    reads_failure: bool,
    is_ordered: bool,
}

/// The names of one [`Body`].
#[derive(Default)]
struct Scope {
    slots: usize,
    variables: Vec<(String, usize)>,
    parameters: Vec<(String, usize)>,
    /// `None` where `this` is the input.
    this: Option<usize>,
    is_map: bool,
}

impl<'s> Parser<'s> {
    fn new(source: &'s str) -> Self {
        Self {
            scanner: Scanner::new(source),
            scope: Scope::default(),
            depth: 0,
            maps: Vec::new(),
            applied: Vec::new(),
            reads_failure: false,
            is_ordered: false,
        }
    }

    fn finish(self, statements: Vec<Statement>) -> Parsed<Program> {
        let Self { maps, reads_failure, is_ordered, .. } = self;
        let known = || maps.iter().map(|(name, _)| name.as_str());
        if let Some((name, location)) = self.applied.iter().find(|(name, _)| known().all(|other| other != name)) {
            return Err(location.error(unknown_name("map", name, known())));
        }
        Ok(Program { main: Body::new(statements, self.scope.slots), maps, reads_failure, is_ordered })
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(self.scanner.error(format_args!("the mapping's nesting is over the limit of {MAX_NESTING}")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// `if c { a } else if d { b } else { e }`, after the first `if`.
    fn branches<T>(&mut self, mut block: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<Branch<T>>> {
        let (mut branches, mut has_condition) = (Vec::new(), true);
        loop {
            let location = self.scanner.spaces().location();
            let condition = if has_condition { Some((self.expression()?, location)) } else { None };
            self.scanner.blanks().expect("{")?;
            branches.push(Branch { condition, then: block(self)? });
            if !has_condition || !self.scanner.attempt(|ahead| ahead.blanks().keyword("else")) {
                return Ok(branches);
            }
            has_condition = self.scanner.spaces().keyword("if");
        }
    }
}

impl Body {
    fn new(statements: Vec<Statement>, slots: usize) -> Self {
        Self { member_keys: member_keys(&statements), statements, slots }
    }
}

impl Scope {
    fn new_slot(&mut self) -> usize {
        self.slots += 1;
        self.slots - 1
    }
}

fn slot_of(names: &[(String, usize)], name: &str) -> Option<usize> {
    names.iter().find(|(other, _)| other == name).map(|(_, slot)| *slot)
}
