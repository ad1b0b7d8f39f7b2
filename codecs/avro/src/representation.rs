//! The forms that values take on the other side of a reader or a writer.

use crate::dialect::debezium_type;
use crate::schema::{Base, Logical, Node, TypeId};
use crate::union::{UnionForm, Wrapping};
use crate::{Dialect, Unions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Representation {
    /// The JSON form, and the structured value.
    Values(Unions),
    /// The same, as a decoder gives them in a dialect that is not our own.
    Dialect(Dialect),
    /// Columns. A field that only the writer has is refused, unless it is to be dropped.
    Columns { drop_unknown: bool },
    /// Avro's own JSON encoding, in which a column holds a recursive record.
    /// See <https://avro.apache.org/docs/1.12.0/specification/#json-encoding>.
    AvroJson { drop_unknown: bool },
}

impl Representation {
    pub(crate) fn of_values(dialect: Dialect, unions: Unions) -> Self {
        if dialect == Dialect::Lossless { Self::Values(unions) } else { Self::Dialect(dialect) }
    }

    /// How the values of this union are given. In columns, one of several types is a struct of its branches.
    pub(crate) fn union_form(self, union: Node<'_>, branches: &[TypeId], is_root: bool) -> UnionForm {
        let types = || branches.iter().filter(|&&id| !matches!(union.to(id).base, Base::Null)).count();
        let wrapping = match self {
            Self::Values(Unions::Auto) => Wrapping::WhereNeeded,
            Self::Columns { .. } if types() < 2 => Wrapping::WhereNeeded,
            Self::Dialect(dialect) if dialect.has_raw_unions() => Wrapping::Never,
            Self::Dialect(dialect) => Wrapping::Always(dialect),
            _ => Wrapping::Always(Dialect::Lossless),
        };
        UnionForm::new(union, branches, wrapping, is_root)
    }

    /// The logical type of `node`, unless it is given as its base type.
    pub(crate) fn logical(self, node: Node<'_>) -> Option<Logical> {
        if let Self::Dialect(Dialect::Native { debezium: true, .. }) = self {
            return node.logical.or_else(|| debezium_type(&node));
        }
        node.logical.filter(|logical| match self {
            Self::Columns { .. } => !matches!(logical, Logical::BigDecimal | Logical::Uuid | Logical::Duration),
            Self::Dialect(dialect) if dialect.lacks(*logical) => false,
            _ => !self.is_avro_json(),
        })
    }

    pub(crate) fn is_avro_json(self) -> bool {
        matches!(self, Self::AvroJson { .. } | Self::Dialect(Dialect::AvroJson { .. }))
    }

    pub(crate) fn is_native(self) -> bool {
        matches!(self, Self::Dialect(Dialect::Native { .. }))
    }

    pub(crate) fn is_fastavro(self) -> bool {
        matches!(self, Self::Dialect(Dialect::Fastavro { .. }))
    }

    /// Whether resolution lists all that it would lose among its faults.
    pub(crate) fn lists_losses(self) -> bool {
        !matches!(self, Self::Values(_) | Self::Dialect(_))
    }

    pub(crate) fn refuses_unknown(self) -> bool {
        matches!(self, Self::Columns { drop_unknown: false } | Self::AvroJson { drop_unknown: false })
    }
}
