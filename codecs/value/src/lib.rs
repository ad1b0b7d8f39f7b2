//! The structured value, its exact JSON form, and the two traits that the codecs are generic over.
//!
//! A format's reader pushes typed events into a [`Sink`], and its writer pulls from a [`Source`]. Both speak
//! in [`Scalar`]s, and each is implemented for JSON text, for the [`Datum`] that passes between steps and for the owned
//! [`Value`]. So a conversion rule is written once, in [`accept`], and no tree is built between bytes and JSON.
//!
//! ```
//! use schemaduct_value::{Limits, Value};
//!
//! let text = br#"{"id":9007199254740993,"price":0.10}"#;
//! let value = Value::from_json(text, &Limits::default())?;
//! assert_eq!(value.to_string().as_bytes(), text);
//! # Ok::<(), schemaduct_value::Error>(())
//! ```

// The larger functions are forced inline only in optimised builds. Without optimisation each copy keeps stack slots of
// its own, and a reader or writer at the nesting limit would outgrow a thread's stack.

pub mod accept;
pub mod connect;
mod datum;
mod decimal;
mod error;
mod json;
mod keys;
mod label;
mod limits;
mod numeral;
mod paths;
mod scalar;
mod sink;
mod source;
mod span;
mod temporal;
mod text;
pub mod types;
mod unavailable;
mod value;
pub mod varint;

pub use datum::{Arena, Datum, DatumCursor, DatumSink, DatumSource, Extension, Member, key_position, same_key};
pub use decimal::Decimal;
pub use error::{Error, ErrorKind, Result, Segment, excerpt};
pub use json::{JsonCursor, JsonScanner, JsonSink, JsonSource, json_container_end};
pub use keys::Keys;
pub use label::{Label, NameIndex};
pub use limits::Limits;
pub use numeral::{Numeral, compare_numbers};
pub use paths::Paths;
pub use scalar::{Kind, ObjectKind, Scalar};
pub use sink::{Discard, Sink};
pub use source::{Source, skip, transfer};
pub use span::Span;
pub use temporal::{Infinity, Spelling, Temporal, TemporalKind, TemporalType, Unit};
pub use text::Text;
pub use types::Type;
pub use unavailable::{UNAVAILABLE, is_unavailable};
pub use value::{Digits, Object, TreeCursor, TreeSink, TreeSource, Value};
