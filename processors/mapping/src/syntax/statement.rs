//! Statements, and the three things that a whole source text can be.

use std::mem;

use super::{Body, Expr, Key, MAX_NESTING, Parsed, Parser, Scope, Statement, Target, slot_of};

impl Parser<'_> {
    pub(super) fn mapping(&mut self) -> Parsed<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            let location = self.scanner.blanks().location();
            if self.starts("map") {
                self.map()?;
            } else if self.starts("import") || self.starts("from") {
                return Err(location.error("imports are not supported; put the maps in the mapping itself"));
            } else {
                statements.push(self.statement()?);
            }
            if self.scanner.attempt(|ahead| ahead.blanks().rest().is_empty()) {
                return Ok(statements);
            }
            self.line_break()?;
        }
    }

    pub(super) fn lone_expression(&mut self) -> Parsed<Vec<Statement>> {
        let location = self.scanner.blanks().location();
        let expr = self.expression()?;
        if !self.scanner.attempt(|ahead| ahead.blanks().rest().is_empty()) {
            return Err(self.scanner.expected("the end of the mapping, which is one expression"));
        }
        Ok(vec![Statement::Assign(Target::Root(Vec::new()), expr, location)])
    }

    pub(super) fn interpolation(&mut self) -> Parsed<Vec<Statement>> {
        let (start, mut pieces) = (self.scanner.location(), Vec::new());
        while !self.scanner.rest().is_empty() {
            pieces.push(if self.scanner.eat("${!") {
                self.enclosed("}")?
            } else if self.scanner.eat("${{!") {
                let len = self.scanner.rest().find("}}").ok_or_else(|| self.scanner.error("`${{!` has no `}}`"))?;
                Expr::String(format!("${{!{}", &self.scanner.take(len + 2)[..=len]).into())
            } else {
                let rest = self.scanner.rest();
                let len = rest.bytes().skip(1).position(|byte| byte == b'$').map_or(rest.len(), |at| at + 1);
                Expr::String(self.scanner.take(len).into())
            });
        }
        Ok(vec![Statement::Assign(Target::Root(Vec::new()), Expr::Interpolation(pieces), start)])
    }

    /// Takes a keyword, unless it is the name of a field that is being assigned.
    fn starts(&mut self, keyword: &str) -> bool {
        self.scanner.attempt(|ahead| ahead.keyword(keyword) && !ahead.spaces().rest().starts_with(['=', '.']))
    }

    fn line_break(&mut self) -> Parsed<()> {
        if self.scanner.spaces().eat("\n") { Ok(()) } else { Err(self.scanner.expected("a line break")) }
    }

    fn map(&mut self) -> Parsed<()> {
        let location = self.scanner.location();
        let name = self.scanner.required_name("the name of a map")?;
        if self.maps.iter().any(|(other, _)| *other == name) {
            return Err(location.error(format_args!("there is a map `{}` already", name.escape_debug())));
        }
        self.scanner.spaces().expect("{")?;
        let outer = mem::replace(&mut self.scope, Scope { slots: 1, this: Some(0), is_map: true, ..Scope::default() });
        let statements = self.block()?;
        let slots = mem::replace(&mut self.scope, outer).slots;
        self.maps.push((name, Body::new(statements, slots)));
        Ok(())
    }

    /// The statements after `{`.
    fn block(&mut self) -> Parsed<Vec<Statement>> {
        let mut statements = Vec::new();
        while !self.scanner.blanks().eat("}") {
            statements.push(self.nested(Self::statement)?);
            if self.scanner.attempt(|ahead| ahead.blanks().rest().is_empty()) {
                return Err(self.scanner.blanks().expected("`}`"));
            } else if !self.scanner.spaces().rest().starts_with('}') {
                self.line_break()?;
            }
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Parsed<Statement> {
        let location = self.scanner.location();
        if self.starts("if") {
            return Ok(Statement::If(self.branches(Self::block)?));
        }
        if self.starts("let") {
            let name = self.scanner.required_name("the name of a variable")?;
            let expr = self.assigned()?;
            let slot = slot_of(&self.scope.variables, &name).unwrap_or_else(|| {
                let slot = self.scope.new_slot();
                self.scope.variables.push((name, slot));
                slot
            });
            return Ok(Statement::Assign(Target::Variable(slot), expr, location));
        }
        if !self.scanner.attempt(|ahead| ahead.keyword("meta") && !ahead.spaces().rest().starts_with(['.', '('])) {
            return self.root_assignment();
        }
        if self.scope.is_map {
            return Err(location.error("a map cannot set metadata"));
        }
        let key = self.scanner.name()?.map(|name| name.as_bytes().into());
        Ok(Statement::Assign(Target::Metadata(key), self.assigned()?, location))
    }

    fn root_assignment(&mut self) -> Parsed<Statement> {
        let location = self.scanner.location();
        let first = self.scanner.word();
        let mut path: Vec<Key> = match first {
            "" => return Err(self.scanner.expected("an assignment, such as `root.id = this.id`")),
            "root" => Vec::new(),
            _ => vec![first.as_bytes().into()],
        };
        while self.scanner.eat(".") {
            path.push(self.scanner.required_name("the name of a field")?.as_bytes().into());
        }
        let expr = self.assigned()?;
        if first == "this" {
            return Err(location.error("`this` cannot be assigned; assign to `root`"));
        } else if path.len() > MAX_NESTING {
            return Err(location.error(format_args!("the target's nesting is over the limit of {MAX_NESTING}")));
        }
        Ok(Statement::Assign(Target::Root(path), expr, location))
    }

    fn assigned(&mut self) -> Parsed<Expr> {
        self.scanner.spaces().expect("=")?;
        self.expression()
    }
}
