//! A quicker way through the commonest conditions, which compare fields of the input with constants.
//!
//! It gives no reasons. Where a comparison fails it gives up, and the condition is evaluated as any expression is.

use std::cmp::Ordering;

use schemaduct_value::{Datum, Decimal, Spelling, Temporal, TemporalKind};

use super::{Heap, equals, get, order};
use crate::syntax::{Base, CallSite, Expr, Key, Link};

/// Comparisons that are joined by `&&` and `||`. Both bind alike, so they apply from left to right.
pub(crate) struct Predicate {
    /// The condition as it was written.
    pub(crate) expr: Expr,
    comparisons: Vec<Comparison>,
}

struct Comparison {
    /// The result so far after which it is evaluated: true behind `&&` and for the first, false behind `||`.
    follows: bool,
    path: Vec<Key>,
    relation: Relation,
    constant: Constant,
}

#[derive(Clone, Copy)]
enum Relation {
    Equal,
    NotEqual,
    Ordered(fn(Ordering) -> bool),
}

enum Constant {
    Literal(Datum<'static>),
    /// With what it stands for beside a timestamp or a decimal, so that no record has to parse or print anything.
    Text {
        text: Box<str>,
        timestamp: Option<Temporal>,
        /// The unscaled integer and the scale of the decimal that prints as this text.
        decimal: Option<(Vec<u8>, i32)>,
    },
}

impl Predicate {
    /// `expr`, as a predicate if it is one.
    pub(crate) fn recognize(expr: Expr) -> Expr {
        match comparisons(&expr) {
            Some(comparisons) => Expr::Predicate(Box::new(Self { expr, comparisons })),
            None => expr,
        }
    }

    /// Whether it holds for `input`, unless that is an error.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn test<'a>(&'a self, input: &Datum<'a>, heap: &Heap<'a>) -> Option<bool> {
        let mut holds = true;
        for comparison in &self.comparisons {
            if holds == comparison.follows {
                holds = comparison.test(get(input, &comparison.path).ok()?, heap)?;
            }
        }
        Some(holds)
    }
}

fn comparisons(expr: &Expr) -> Option<Vec<Comparison>> {
    let (first, rest) = Comparison::leading(expr, true)?;
    let later = rest.iter().map(|link| {
        let (name @ ("&&" | "||"), operand) = operation(link)? else { return None };
        let (comparison, rest) = Comparison::leading(operand, name == "&&")?;
        rest.is_empty().then_some(comparison)
    });
    std::iter::once(Some(first)).chain(later).collect()
}

/// The name of an operator, and its right operand.
fn operation(link: &Link) -> Option<(&'static str, &Expr)> {
    let Link::Call(CallSite { builtin, arguments, .. }) = link else { return None };
    Some((builtin.name, &arguments.first()?.as_ref()?.expr))
}

impl Comparison {
    /// The comparison that `expr` begins with, and the links after it.
    fn leading(expr: &Expr, follows: bool) -> Option<(Self, &[Link])> {
        let Expr::Chain(left, links) = expr else { return None };
        let (Expr::Path(Base::Input, path, _), [link, rest @ ..]) = (&**left, &links[..]) else { return None };
        let (name, right) = operation(link)?;
        let relation = match name {
            "==" => Relation::Equal,
            "!=" => Relation::NotEqual,
            "<" => Relation::Ordered(Ordering::is_lt),
            "<=" => Relation::Ordered(Ordering::is_le),
            ">" => Relation::Ordered(Ordering::is_gt),
            ">=" => Relation::Ordered(Ordering::is_ge),
            _ => return None,
        };
        Some((Self { follows, path: path.clone(), relation, constant: Constant::of(right)? }, rest))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn test<'a>(&'a self, field: &Datum<'a>, heap: &Heap<'a>) -> Option<bool> {
        match self.relation {
            Relation::Equal => self.constant.equals(field, heap),
            Relation::NotEqual => self.constant.equals(field, heap).map(|is_equal| !is_equal),
            Relation::Ordered(holds) => Some(order(*field, self.constant.beside(field), heap).ok()?.is_some_and(holds)),
        }
    }
}

impl Constant {
    fn of(expr: &Expr) -> Option<Self> {
        let text = match expr {
            Expr::Literal(value) => return Some(Self::Literal(*value)),
            Expr::String(text) => text.clone(),
            _ => return None,
        };
        let timestamp = Temporal::parse(TemporalKind::Timestamp, text.as_bytes(), Spelling::Lenient).ok();
        let (mut unscaled, mut printed) = (Vec::new(), Vec::new());
        let scale = Decimal::parse(text.as_bytes(), &mut unscaled).ok().and_then(|decimal| {
            decimal.print(&mut printed);
            (printed == text.as_bytes()).then_some(decimal.scale())
        });
        Some(Self::Text { text, timestamp, decimal: scale.map(|scale| (unscaled, scale)) })
    }

    /// Its value when it is compared with `field`.
    #[inline(always)]
    fn beside(&self, field: &Datum<'_>) -> Datum<'_> {
        match (self, field) {
            (Self::Literal(value), _) => *value,
            (Self::Text { timestamp: Some(time), .. }, Datum::Temporal(other))
                if other.kind() == TemporalKind::Timestamp =>
            {
                Datum::Temporal(*time)
            }
            (Self::Text { text, .. }, _) => Datum::Text(text.as_bytes()),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn equals<'a>(&'a self, field: &Datum<'a>, heap: &Heap<'a>) -> Option<bool> {
        match (self, field) {
            (Self::Text { decimal: Some((unscaled, scale)), .. }, Datum::Decimal(other)) => {
                Some(Decimal::new(unscaled, *scale).ok()? == **other)
            }
            _ => equals(*field, self.beside(field), heap, 0).ok(),
        }
    }
}
