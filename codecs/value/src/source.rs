use std::fmt;
use std::hash::Hash;

use crate::{Error, Label, Limits, Result, Span, Value};

/// What a value looks like when it is printed as JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool,
    /// A number.
    Number,
    /// A string, or anything that prints as one: bytes, a decimal, a time, NaN.
    Text,
    /// An array.
    List,
    /// An object.
    Object,
}

/// Where a writer takes one value from. Whatever the source holds, the writer sees its printed JSON form.
///
/// A source stands at a value. The methods that return `bool` or `Option` consume it only if it is what they are
/// asked for; those that return `Result` fail if it is not. The rules for what else a field accepts are in
/// [`accept`](crate::accept).
pub trait Source {
    /// The identity of a value within the source, and a point to return to.
    type Mark: Copy + Eq + Hash;
    /// Progress through a list or an object. The writer holds it, so that going back needs no stack.
    type Cursor: Copy;

    /// Whether the source has the columns of its writer's schema, and so can [go to](Self::go_to_field) any field.
    const HAS_EVERY_FIELD: bool = false;

    /// The value that the source stands at.
    fn mark(&self) -> Self::Mark;
    /// Stands at that value again.
    fn rewind(&mut self, mark: Self::Mark);
    /// The kind of the value, which is not consumed.
    fn kind(&self) -> Result<Kind>;
    /// Whether the value is an object, which is cheaper to ask than its kind.
    fn at_object(&self) -> bool;

    /// Takes null.
    fn null(&mut self) -> bool;
    /// Takes a boolean.
    fn bool(&mut self) -> Option<bool>;
    /// A shortcut for [`number`](Self::number), which takes most plain integers.
    fn int(&mut self) -> Option<i64>;
    /// A shortcut for [`text`](Self::text), which takes most integers in quotes, as canonical Protobuf JSON has them.
    #[inline]
    fn quoted_int(&mut self) -> Option<i64> {
        None
    }
    /// A shortcut for [`number`](Self::number), which takes most numbers as the nearest double.
    fn double(&mut self) -> Option<f64>;
    /// Takes a 32-bit float, if the source holds one as such.
    #[inline]
    fn float(&mut self) -> Option<f32> {
        None
    }
    /// Takes binary data, if the source holds it as such.
    #[inline]
    fn binary(&mut self) -> Option<Span<'_>> {
        None
    }
    /// Whether the record or message that it stands at is held as a [`text`](Self::text) of JSON.
    #[inline]
    fn holds_json(&self) -> bool {
        false
    }
    /// A shortcut that takes a typed value, if the source holds one and `pick` accepts it, without printing it.
    #[inline]
    fn typed<T>(&mut self, _pick: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        None
    }
    /// Takes a number, as its characters in JSON's grammar.
    fn number(&mut self) -> Result<&[u8]>;
    /// Takes a string, unescaped and valid UTF-8.
    fn text(&mut self) -> Result<Span<'_>>;

    /// Enters a list.
    fn begin_list(&mut self) -> Result<Self::Cursor>;
    /// Stands at the next item, or leaves the list and returns false.
    fn next_item(&mut self, list: &mut Self::Cursor) -> Result<bool>;
    /// Enters an object.
    fn begin_object(&mut self) -> Result<Self::Cursor>;
    /// A shortcut for [`next_key`](Self::next_key), for when the key can be guessed. False changes nothing, and does
    /// not prove that the key is another.
    fn next_key_is(&mut self, object: &mut Self::Cursor, guess: &Label) -> bool;
    /// In a source that [has every field](Self::HAS_EVERY_FIELD), stands at the one with this [index](Label::index).
    #[inline]
    fn go_to_field(&mut self, _record: Self::Cursor, _index: usize) {}
    /// Takes the next key and stands at its value, or leaves the object and returns `None`.
    fn next_key(&mut self, object: &mut Self::Cursor) -> Result<Option<Span<'_>>>;
    /// Checks that nothing follows the root value.
    fn finish(&mut self) -> Result<()>;

    /// Takes any value, checking its syntax. `depth` is the number of containers around it.
    fn skip(&mut self, depth: usize, limits: &Limits) -> Result<()> {
        match self.kind()? {
            Kind::Null => drop(self.null()),
            Kind::Bool => drop(self.bool()),
            Kind::Number => drop(self.number()?),
            Kind::Text => drop(self.text()?),
            Kind::List => {
                limits.check_nesting(depth + 1)?;
                let mut list = self.begin_list()?;
                while self.next_item(&mut list)? {
                    self.skip(depth + 1, limits)?;
                }
            }
            Kind::Object => {
                limits.check_nesting(depth + 1)?;
                let mut object = self.begin_object()?;
                while self.next_key(&mut object)?.is_some() {
                    self.skip(depth + 1, limits)?;
                }
            }
        }
        Ok(())
    }

    /// The error for a value that is not of the `wanted` sort.
    #[cold]
    fn unexpected(&self, wanted: impl fmt::Display) -> Error {
        match self.kind() {
            Ok(found) => Error::mismatch(format_args!("expected {wanted}, found {found}")),
            Err(malformed) => malformed,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::List => "an array",
            Self::Object => "an object",
        })
    }
}
