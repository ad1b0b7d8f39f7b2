//! The JSON form of a union: which branch a bare value means, and so which values must be wrapped.
//!
//! The decoder and the encoder ask the same questions here, which is what makes decoding and then encoding give back
//! the same branch.

use foldhash::HashMap;
use schemaduct_value::{Kind, Label, NameIndex, Result, Scalar, Source, Span, Temporal, TemporalType, accept};

use crate::Dialect;
use crate::schema::{Base, Logical, Node, TypeId};

/// How the values of unions are printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unions {
    /// Bare, unless the branch would be lost.
    #[default]
    Auto,
    /// Every branch but null as `{"<name>": value}`.
    Wrapped,
}

/// Which branches of a union are wrapped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wrapping {
    /// Those that would otherwise be lost.
    WhereNeeded,
    /// All but null, under the names that this dialect gives them.
    Always(Dialect),
    Never,
}

/// What a branch prints as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Null,
    Boolean,
    Integer {
        wide: bool,
    },
    Float,
    Double,
    /// A string with no known logical type.
    String,
    /// Text, or the base integer when it is out of range.
    Temporal {
        wide: bool,
        temporal_type: TemporalType,
    },
    OtherText,
    List,
    Object,
}

/// When a branch is printed as `{"<name>": value}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wrap {
    Never,
    /// For those numbers that, left bare, would encode to another branch.
    Sometimes,
    Always,
}

#[derive(Debug)]
pub(crate) struct Branch {
    /// Its index counts the branches that are not null.
    pub(crate) label: Label,
    pub(crate) class: Class,
    pub(crate) wrap: Wrap,
}

#[derive(Debug)]
pub(crate) struct UnionForm {
    pub(crate) branches: Vec<Branch>,
    names: NameIndex,
    pub(crate) null: Option<usize>,
    boolean: Option<usize>,
    list: Option<usize>,
    /// The branch that bare text means.
    text: Option<usize>,
    /// The branch that a bare object means.
    pub(crate) object: Option<usize>,
    has_text: bool,
    /// The branches that print bare integers, plain ones before dates and times.
    integers: Vec<usize>,
    floats: Vec<usize>,
}

impl UnionForm {
    /// At the root a bare null would be a tombstone, so there the null branch is wrapped.
    pub(crate) fn new(union: Node<'_>, branch_types: &[TypeId], wrapping: Wrapping, is_root: bool) -> Self {
        let nodes: Vec<_> = branch_types.iter().map(|&id| union.to(id)).collect();
        let classes: Vec<_> = nodes.iter().map(|&node| Class::of(node)).collect();
        let texts = classes.iter().filter(|class| class.is_text()).count();
        let objects = classes.iter().filter(|&&class| class == Class::Object).count();
        let is_bare = |class: Class| match class {
            Class::Null => !is_root,
            _ if wrapping != Wrapping::WhereNeeded => wrapping == Wrapping::Never,
            Class::Temporal { .. } | Class::OtherText => texts < 2,
            Class::Object => texts < 2 && objects < 2,
            _ => true,
        };
        let bare = |wanted: fn(Class) -> bool| {
            classes.iter().enumerate().filter(move |&(_, &class)| wanted(class) && is_bare(class)).map(|(at, _)| at)
        };

        // Some libraries allow `long` beside `long.timestamp-millis`. The base name then goes to the plain one.
        let mut names = NameIndex::default();
        for (index, node) in nodes.iter().enumerate() {
            names.insert(&node.qualified_name(), index);
        }
        // Redpanda Connect calls a branch `fixed.decimal`, which tells it only if the union has no other such.
        let mut unnamed = HashMap::default();
        for (index, node) in nodes.iter().enumerate() {
            if let Some(name) = node.name.as_ref().and(node.logical_name()) {
                unnamed.entry(name).and_modify(|only| *only = None).or_insert(Some(index));
            }
        }
        for (name, index) in unnamed.iter().filter_map(|(name, only)| Some((name, (*only)?))) {
            names.insert(name, index);
        }
        let null = classes.iter().position(|&class| class == Class::Null);
        let branches = nodes.iter().zip(&classes).enumerate().map(|(index, (node, &class))| {
            let has_short_name = names.insert(node.branch_name(), index);
            let name = if has_short_name { node.branch_name().into() } else { node.qualified_name() };
            let name = match wrapping {
                Wrapping::Always(dialect) => {
                    dialect.wrapper_key(node).filter(|key| names.get(key.as_bytes()) == Some(index)).unwrap_or(name)
                }
                _ => name,
            };
            Branch {
                label: Label::new(&name, index - usize::from(null.is_some_and(|null| null < index))),
                class,
                wrap: if is_bare(class) { Wrap::Never } else { Wrap::Always },
            }
        });

        let mut form = Self {
            branches: branches.collect(),
            names,
            null,
            boolean: bare(|class| class == Class::Boolean).next(),
            list: bare(|class| class == Class::List).next(),
            text: bare(Class::is_text).next(),
            object: bare(|class| class == Class::Object).next(),
            has_text: texts > 0,
            integers: (bare(|class| matches!(class, Class::Integer { .. })))
                .chain(bare(|class| matches!(class, Class::Temporal { .. })))
                .collect(),
            floats: bare(Class::is_floating).collect(),
        };
        if wrapping == Wrapping::Never {
            return form;
        }
        let contested_floats = form.floats.iter().filter(|_| form.floats.len() > 1 || form.has_text);
        for &index in form.integers.iter().skip(1).chain(contested_floats) {
            form.branches[index].wrap = Wrap::Sometimes;
        }
        form
    }

    /// The branch that a wrapper with this key names.
    #[inline]
    pub(crate) fn named<'a>(&self, name: impl Into<Span<'a>>) -> Option<usize> {
        self.names.get(name)
    }

    /// The names of the branches, for a message.
    pub(crate) fn names(&self) -> String {
        self.branches.iter().map(|branch| branch.label.text().escape_debug().to_string()).collect::<Vec<_>>().join(", ")
    }

    /// The branch for which a decoder prints this integer bare.
    #[inline]
    pub(crate) fn for_integer(&self, value: i64) -> Option<usize> {
        let fits = |wide| wide || i32::try_from(value).is_ok();
        self.integers.iter().copied().find(|&index| match self.branches[index].class {
            Class::Temporal { wide, temporal_type } => {
                fits(wide) && !Temporal::from_ticks(temporal_type, value).has_text()
            }
            class => fits(class == Class::Integer { wide: true }),
        })
    }

    /// The branch for which a decoder prints bare a number with a fraction or exponent that reads as `value`.
    #[inline]
    pub(crate) fn for_floating(&self, value: f64) -> Option<usize> {
        if self.has_text && !value.is_finite() {
            return None;
        }
        let holds = |&index: &usize| self.branches[index].class.holds(value);
        self.floats.iter().copied().find(holds).or(self.floats.first().copied())
    }

    /// The branch for which a decoder would have printed the source's value bare. The value is not consumed.
    #[inline]
    pub(crate) fn for_bare(&self, source: &mut impl Source) -> Result<Option<usize>> {
        let mark = source.mark();
        let branch = match source.kind()? {
            Kind::Null => self.null,
            Kind::Bool => self.boolean,
            Kind::List => self.list,
            Kind::Object => self.object,
            Kind::Text if self.has_text => self.text,
            Kind::Text => accept::double(source)
                .ok()
                .filter(|value| !value.is_finite())
                .and_then(|value| self.for_floating(value)),
            Kind::Number => match source.integer() {
                Some(value) => self.for_integer(value),
                // A number that is not whole has a fraction or an exponent, which saves looking for them.
                None if let Some(value) =
                    source.double().filter(|value| value.abs() < 1e15 && *value != *value as i64 as f64) =>
                {
                    self.for_floating(value)
                }
                None => {
                    source.rewind(mark);
                    let is_integer = match source.scalar()? {
                        Scalar::Number(digits) | Scalar::Exact(digits) => {
                            !digits.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
                        }
                        other => matches!(other, Scalar::Int(_) | Scalar::UInt(_)),
                    };
                    source.rewind(mark);
                    match is_integer {
                        true => accept::integer(source).ok().and_then(|value| self.for_integer(value)),
                        false => accept::double(source).ok().and_then(|value| self.for_floating(value)),
                    }
                }
            },
        };
        source.rewind(mark);
        Ok(branch)
    }

    /// Whether a decoder prints both bare objects and wrappers, so that one could be taken for the other.
    pub(crate) fn mixes_objects_and_wrappers(&self) -> bool {
        self.object.is_some() && self.branches.iter().any(|branch| branch.wrap != Wrap::Never)
    }

    /// Whether the source's object is a wrapper that a decoder would print, in a union that
    /// [mixes them with objects](Self::mixes_objects_and_wrappers). The value is not consumed.
    pub(crate) fn is_printed_wrapper(&self, source: &mut impl Source) -> Result<bool> {
        let mark = source.mark();
        let mut object = source.begin_object()?;
        let named = source.next_key(&mut object)?.and_then(|key| self.named(key.bytes()));
        let is_wrapper = match named.map(|index| (index, &self.branches[index])) {
            None | Some((_, Branch { wrap: Wrap::Never, .. })) => false,
            Some((_, Branch { class: Class::Null, .. })) => source.null(),
            Some((index, Branch { class, .. })) => {
                self.for_bare(source)? != Some(index)
                    && match source.kind()? {
                        Kind::Number => source.scalar().is_ok(),
                        Kind::Text => {
                            class.is_floating() && accept::double(source).is_ok_and(|value| !value.is_finite())
                        }
                        _ => false,
                    }
            }
        };
        let is_wrapper = is_wrapper && source.next_key(&mut object)?.is_none();
        source.rewind(mark);
        Ok(is_wrapper)
    }
}

impl Class {
    fn of(node: Node<'_>) -> Self {
        let wide = matches!(node.base, Base::Long);
        match (&node.base, node.logical) {
            (_, Some(Logical::Temporal(temporal_type))) => Self::Temporal { wide, temporal_type },
            (_, Some(Logical::Composite(_))) => Self::OtherText,
            (Base::Record(_) | Base::Map(_), _) | (_, Some(Logical::Duration)) => Self::Object,
            (Base::Bytes | Base::Fixed(_) | Base::Enum { .. }, _) | (_, Some(_)) => Self::OtherText,
            (Base::Null, _) => Self::Null,
            (Base::Boolean, _) => Self::Boolean,
            (Base::Int | Base::Long, _) => Self::Integer { wide },
            (Base::Float, _) => Self::Float,
            (Base::Double, _) => Self::Double,
            (Base::String, _) => Self::String,
            (Base::Array(_) | Base::Union(_), _) => Self::List,
        }
    }

    /// Whether a floating branch of this class keeps `value` exactly.
    pub(crate) fn holds(self, value: f64) -> bool {
        self == Self::Double || value.is_nan() || f64::from(value as f32) == value
    }

    pub(crate) fn is_floating(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    fn is_text(self) -> bool {
        matches!(self, Self::String | Self::Temporal { .. } | Self::OtherText)
    }
}
