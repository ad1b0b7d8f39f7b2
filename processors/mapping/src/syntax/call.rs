//! Calls: finding the function or method, and fitting the arguments to its parameters.

use std::sync::Mutex;

use schemaduct_sdk::settings::unknown_name;

use super::{Argument, CallSite, Expr, Parsed, Parser, slot_of};
use crate::builtins::{self, Builtin, Parameter, Role};
use crate::error::Location;

impl Parser<'_> {
    /// What follows `name(`.
    pub(super) fn function(&mut self, name: &str, location: Location) -> Parsed<CallSite> {
        self.call(find("function", name, builtins::functions(), location)?, location)
    }

    /// What follows `.name(`.
    pub(super) fn method(&mut self, name: &str, location: Location) -> Parsed<CallSite> {
        self.call(find("method", name, builtins::methods(), location)?, location)
    }

    /// An expression that is run on an item. A lambda names the item; without one, it is `this`.
    pub(super) fn query(&mut self) -> Parsed<Argument> {
        let (location, slot) = (self.scanner.blanks().location(), self.scope.new_slot());
        let (this, parameters) = (self.scope.this, self.scope.parameters.len());
        match self.word_before("->") {
            None => self.scope.this = Some(slot),
            Some("_") => {}
            Some(name) if ["this", "root"].contains(&name) || slot_of(&self.scope.parameters, name).is_some() => {
                return Err(location.error(format_args!("the name `{name}` is in use already")));
            }
            Some(name) => self.scope.parameters.push((name.into(), slot)),
        }
        let expr = self.expression()?;
        self.scope.this = this;
        self.scope.parameters.truncate(parameters);
        Ok(Argument { slot: Some(slot), ..expr.into() })
    }

    fn call(&mut self, builtin: &'static Builtin, location: Location) -> Parsed<CallSite> {
        self.reads_failure |= builtin.reads_failure;
        self.is_ordered |= builtin.is_ordered;
        let mut arguments: Vec<_> = builtin.parameters.iter().map(|_| None).collect();
        let (mut given, mut are_named) = (0, None);
        self.items(")", |parser| {
            let (location, name) = (parser.scanner.location(), parser.word_before(":"));
            if *are_named.get_or_insert(name.is_some()) != name.is_some() {
                return Err(location.error("arguments must be all named or all unnamed"));
            }
            let (at, parameter) = parameter(builtin, name, given).map_err(|message| location.error(message))?;
            given += 1;
            arguments.resize_with(arguments.len().max(at + 1), || None);
            match arguments[at].replace(parser.argument(parameter)?) {
                Some(_) => Err(location.error(format_args!("`{}` is given twice", parameter.name))),
                None => Ok(()),
            }
        })?;
        match builtin
            .parameters
            .iter()
            .zip(&arguments)
            .find(|(parameter, given)| parameter.is_required && given.is_none())
        {
            Some((missing, _)) => Err(location.error(format_args!("`{}` needs `{}`", builtin.name, missing.name))),
            None => Ok(CallSite::new(builtin, arguments, location)),
        }
    }

    fn argument(&mut self, parameter: &Parameter) -> Parsed<Argument> {
        if matches!(parameter.role, Role::Query) {
            return self.query();
        }
        let location = self.scanner.location();
        let mut argument = Argument::from(self.expression()?);
        match (&parameter.role, &argument.expr) {
            (Role::Prepared(prepare), Expr::String(text)) => {
                argument.prepared = Some(prepare(text).map_err(|error| location.error(error.message()))?);
            }
            (Role::MapName, Expr::String(name)) => self.applied.push((name.to_string(), location)),
            (Role::Prepared(_) | Role::MapName, Expr::Literal(_)) => {
                return Err(location.error(format_args!("`{}` must be a string", parameter.name)));
            }
            _ => {}
        }
        Ok(argument)
    }
}

impl<'s> Parser<'s> {
    /// Takes a word and `token`, if both come next.
    fn word_before(&mut self, token: &str) -> Option<&'s str> {
        let mut word = "";
        let found = self.scanner.attempt(|ahead| {
            word = ahead.word();
            !word.is_empty() && ahead.spaces().eat(token)
        });
        self.scanner.blanks();
        found.then_some(word)
    }
}

impl CallSite {
    pub(super) fn new(builtin: &'static Builtin, arguments: Vec<Option<Argument>>, location: Location) -> Self {
        Self { builtin, arguments, location, state: Mutex::new(None) }
    }
}

impl From<Expr> for Argument {
    fn from(expr: Expr) -> Self {
        Self { expr, slot: None, prepared: None }
    }
}

fn find(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'static Builtin> + Clone,
    location: Location,
) -> Parsed<&'static Builtin> {
    let found = known.clone().find(|builtin| builtin.name == name || builtin.aliases.contains(&name));
    found.ok_or_else(|| location.error(unknown_name(what, name, known.map(|builtin| builtin.name))))
}

/// The parameter that an argument is for, and the argument's position.
fn parameter(builtin: &Builtin, name: Option<&str>, given: usize) -> Result<(usize, &'static Parameter), String> {
    let parameters = builtin.parameters;
    let names = || parameters.iter().map(|parameter| parameter.name);
    let at = match name {
        Some(name) => names().position(|other| other == name).ok_or_else(|| unknown_name("argument", name, names()))?,
        None => given,
    };
    let found = parameters.get(at).or(parameters.last().filter(|last| matches!(last.role, Role::Rest)));
    found.map(|parameter| (at, parameter)).ok_or_else(|| match parameters.len() {
        0 => format!("`{}` takes no arguments", builtin.name),
        _ => format!("`{}` takes only `{}`", builtin.name, names().collect::<Vec<_>>().join("`, `")),
    })
}
