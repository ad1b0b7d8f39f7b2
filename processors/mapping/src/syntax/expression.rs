//! Expressions.

use schemaduct_sdk::settings::unknown_name;
use schemaduct_value::Datum;

use super::{Base, Branch, CallSite, Expr, Link, Parsed, Parser, slot_of};
use crate::builtins::{Builtin, operators};
use crate::error::Location;
use crate::run::Predicate;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|parser| parser.operation(0)).map(Predicate::recognize)
    }

    /// An expression and the bracket after it.
    pub(super) fn enclosed(&mut self, closing: &str) -> Parsed<Expr> {
        self.scanner.blanks();
        let expr = self.expression()?;
        self.scanner.blanks().expect(closing)?;
        Ok(expr)
    }

    /// Items with commas between them, and the bracket after them.
    pub(super) fn items<T>(&mut self, closing: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.scanner.blanks().eat(closing) {
            items.push(item(self)?);
            if !self.scanner.blanks().eat(",") && !self.scanner.rest().starts_with(closing) {
                return Err(self.scanner.expected(format_args!("`,` or `{closing}`")));
            }
        }
        Ok(items)
    }

    /// Operands joined by operators that bind at least as tightly as `level`.
    fn operation(&mut self, level: u8) -> Parsed<Expr> {
        let mut left = self.operand()?;
        loop {
            let (location, rest) = (self.scanner.spaces().location(), self.scanner.rest());
            let found = operators::BINARY.iter().find(|(_, operator)| rest.starts_with(operator.name));
            let Some((precedence, operator)) = found.filter(|(precedence, _)| *precedence >= level) else {
                return Ok(left);
            };
            if rest.starts_with("->") {
                return Err(location.error("a lambda must be the argument of a method such as `map_each`"));
            }
            self.scanner.take(operator.name.len());
            self.scanner.blanks();
            left = left.operate(operator, Some(self.operation(precedence + 1)?), location);
        }
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let minus = self.scanner.spaces().location();
        let is_negative = self.scanner.eat("-");
        let not = self.scanner.spaces().location();
        let is_inverted = self.scanner.eat("!");
        let mut expr = self.primary()?;
        while self.scanner.eat(".") {
            expr = self.tail(expr)?;
        }
        if self.scanner.rest().starts_with('[') {
            return Err(self
                .scanner
                .error("indexing with brackets is not supported; use `.index(i)` or `.slice(i, j)`"));
        }
        if is_inverted {
            expr = expr.operate(&operators::NOT, None, not);
        }
        Ok(if is_negative { expr.operate(&operators::NEGATE, None, minus) } else { expr })
    }

    /// What follows a dot.
    fn tail(&mut self, mut expr: Expr) -> Parsed<Expr> {
        let location = self.scanner.blanks().location();
        if self.scanner.eat("(") {
            let query = self.query()?;
            self.scanner.blanks().expect(")")?;
            return Ok(expr.then(Link::Call(CallSite::new(&operators::WITHIN, vec![Some(query)], location))));
        }
        let name = self.scanner.required_name("a field or a method")?;
        if self.scanner.eat("(") {
            return Ok(expr.then(Link::Call(self.method(&name, location)?)));
        }
        let Expr::Path(_, keys, _) = &mut expr else {
            return Ok(expr.then(Link::Field(name.as_bytes().into(), location)));
        };
        keys.push(name.as_bytes().into());
        Ok(expr)
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let location = self.scanner.spaces().location();
        match self.scanner.rest().as_bytes().first() {
            Some(b'0'..=b'9') => self.scanner.number().map(Expr::Literal),
            Some(b'"') => self.scanner.string().map(|text| Expr::String(text.into())),
            _ if self.scanner.eat("(") => self.enclosed(")"),
            _ if self.scanner.eat("[") => self.items("]", Self::expression).map(Expr::List),
            _ if self.scanner.eat("{") => self.items("}", Self::member).map(|members| Expr::Object(members, location)),
            _ if self.scanner.eat("@") => Ok(Expr::Metadata(self.scanner.name()?.map(|name| name.as_bytes().into()))),
            _ if self.scanner.eat("$") => self.variable(location),
            _ if self.scanner.keyword("if") => self.branches(|parser| parser.enclosed("}")).map(Expr::If),
            _ if self.scanner.keyword("match") => self.cases(),
            _ => self.named(location),
        }
    }

    fn named(&mut self, location: Location) -> Parsed<Expr> {
        Ok(match self.scanner.word() {
            "" => return Err(self.scanner.expected("an expression")),
            "null" => Expr::Literal(Datum::Null),
            "true" => Expr::Literal(Datum::Bool(true)),
            "false" => Expr::Literal(Datum::Bool(false)),
            name if self.scanner.eat("(") => {
                Expr::Literal(Datum::Null).then(Link::Call(self.function(name, location)?))
            }
            "root" => Expr::Path(Base::Root, Vec::new(), location),
            "this" => Expr::Path(self.this(), Vec::new(), location),
            name => match slot_of(&self.scope.parameters, name) {
                Some(slot) => Expr::Path(Base::Slot(slot), Vec::new(), location),
                None => Expr::Path(self.this(), vec![name.as_bytes().into()], location),
            },
        })
    }

    fn this(&self) -> Base {
        self.scope.this.map_or(Base::Input, Base::Slot)
    }

    fn variable(&mut self, location: Location) -> Parsed<Expr> {
        let name = self.scanner.required_name("the name of a variable")?;
        let known = &self.scope.variables;
        let slot = slot_of(known, &name)
            .ok_or_else(|| location.error(unknown_name("variable", &name, known.iter().map(|(name, _)| &**name))))?;
        Ok(Expr::Path(Base::Variable(slot, name.into()), Vec::new(), location))
    }

    fn member(&mut self) -> Parsed<(Expr, Expr)> {
        let location = self.scanner.location();
        let key = self.expression()?;
        if matches!(key, Expr::Literal(_)) {
            return Err(location.error("a key must be a string"));
        }
        self.scanner.expect(":")?;
        self.scanner.blanks();
        Ok((key, self.expression()?))
    }

    /// What follows `match`.
    fn cases(&mut self) -> Parsed<Expr> {
        let outer = self.scope.this;
        let mut subject = None;
        if !self.scanner.blanks().rest().starts_with('{') {
            let (expr, slot) = (self.expression()?, self.scope.new_slot());
            (subject, self.scope.this) = (Some((Box::new(expr), slot)), Some(slot));
        }
        self.scanner.blanks().expect("{")?;
        let mut cases = Vec::new();
        while !self.scanner.blanks().eat("}") {
            cases.push(self.case()?);
            if !(self.scanner.spaces().eat(",") || self.scanner.rest().starts_with(['\n', '}'])) {
                return Err(self.scanner.expected("`,`, a line break or `}`"));
            }
        }
        self.scope.this = outer;
        Ok(Expr::Match(subject, cases))
    }

    fn case(&mut self) -> Parsed<Branch<Expr>> {
        let location = self.scanner.location();
        let mut condition = None;
        if !self.scanner.keyword("_") {
            let test = self.expression()?;
            let wanted = match test.is_constant() {
                true => Expr::Path(self.this(), Vec::new(), location),
                false => Expr::Literal(Datum::Bool(true)),
            };
            condition = Some((test.operate(&operators::EQUAL, Some(wanted), location), location));
        }
        self.scanner.spaces().expect("=>")?;
        Ok(Branch { condition, then: self.expression()? })
    }
}

impl Expr {
    fn then(self, link: Link) -> Self {
        let (first, mut links) = match self {
            Self::Chain(first, links) => (first, links),
            other => (Box::new(other), Vec::new()),
        };
        links.push(link);
        Self::Chain(first, links)
    }

    fn operate(self, operator: &'static Builtin, right: Option<Self>, location: Location) -> Self {
        self.then(Link::Call(CallSite::new(operator, vec![right.map(Into::into)], location)))
    }

    /// Whether it is made of literals and arithmetic alone.
    fn is_constant(&self) -> bool {
        let is_arithmetic = |link: &Link| {
            matches!(link, Link::Call(site) if ["+", "-", "*", "/", "%"].contains(&site.builtin.name)
                && site.arguments.iter().flatten().all(|argument| argument.expr.is_constant()))
        };
        match self {
            Self::Literal(_) | Self::String(_) => true,
            Self::List(items) => items.iter().all(Self::is_constant),
            Self::Object(members, _) => members.iter().all(|(key, value)| key.is_constant() && value.is_constant()),
            Self::Chain(first, links) => first.is_constant() && links.iter().all(is_arithmetic),
            _ => false,
        }
    }
}
