use schemaduct_value::Limits;

/// How a [`Plan`](crate::Plan) maps messages to values. The default loses nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Which JSON form is spoken.
    pub dialect: Dialect,
    /// Which names of fields are printed. Encoding accepts both.
    pub names: Names,
    /// How enums are printed. Encoding accepts both.
    pub enums: Enums,
    /// Whether fields without presence are printed when they hold zero or nothing.
    pub emit_defaults: bool,
    /// Whether fields with presence are printed as null when they are not set, as Go's `EmitUnpopulated` does. That
    /// leaves out extensions, members of oneofs, proto3's `optional`, and the types for which null is a value.
    pub emit_nulls: bool,
    /// Whether decoding drops unknown fields instead of keeping them, and encoding drops unknown keys and enum names
    /// instead of refusing them.
    pub drop_unknown: bool,
    /// Whether decoding refuses unknown fields in a canonical dialect, which would otherwise leave them out.
    pub refuse_unknown: bool,
    /// The bounds on a message and on its decoded form.
    pub limits: Limits,
}

/// A JSON form of Protobuf values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// 64-bit integers are numbers, and what the canonical form cannot hold is kept under keys that begin with `@`.
    Lossless,
    /// Canonical proto3 JSON.
    Canonical,
    /// Canonical proto3 JSON, except that 64-bit integers are numbers.
    CanonicalWithNumbers,
}

/// A choice of field names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Names {
    /// As the schema declares them.
    Declared,
    /// `json_name`, or else lowerCamelCase.
    Json,
}

/// A way to print enums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enums {
    /// By name, or by number if the value has no name.
    Name,
    /// By number.
    Number,
}

impl Options {
    /// Canonical proto3 JSON with its usual settings.
    pub fn canonical() -> Self {
        Self { dialect: Dialect::Canonical, names: Names::Json, emit_defaults: false, ..Self::default() }
    }

    #[inline]
    pub(crate) fn is_lossless(&self) -> bool {
        self.dialect == Dialect::Lossless
    }

    #[inline]
    pub(crate) fn keeps_unknown_fields(&self) -> bool {
        (self.is_lossless() || self.refuse_unknown) && !self.drop_unknown
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dialect: Dialect::Lossless,
            names: Names::Declared,
            enums: Enums::Name,
            emit_defaults: true,
            emit_nulls: false,
            drop_unknown: false,
            refuse_unknown: false,
            limits: Limits::default(),
        }
    }
}
