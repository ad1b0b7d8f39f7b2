//! JSON that a JSON Schema describes, in drafts 4 to 2020-12.
//!
//! A [`Schema`] is a graph of [`Node`]s in which every `$ref` is resolved. A [`Plan`] reads a message in one pass over
//! its text, validating it on the way, and writes one from any [`Source`](schemaduct_value::Source). Numbers keep their
//! digits, and are compared by them.
//!
//! Nothing is ever fetched: a `$ref` finds only what the caller has given. `format` and the `content` keywords are not
//! asserted, and `default` is not filled in.
//!
//! ```
//! use schemaduct_json_schema::{Options, Plan, Schema, Scratch};
//!
//! let options = Options { validate: true, ..Options::default() };
//! let text = r#"{"properties": {"price": {"$ref": "price.json"}}}"#;
//! let schema = Schema::parse(text, [("price.json", r#"{"multipleOf": 0.01}"#)], &options.limits)?;
//! let (plan, mut scratch, mut json) = (Plan::new(&schema, options)?, Scratch::default(), Vec::new());
//!
//! plan.decode_json(br#"{ "price": 12.30 }"#, &mut json, &mut scratch)?;
//! assert_eq!(json, br#"{"price":12.30}"#);
//! let breach = plan.decode_json(br#"{"price": 0.001}"#, &mut json, &mut scratch).unwrap_err();
//! assert_eq!(breach.to_string(), "field price: 0.001 is not a multiple of 0.01 (multipleOf)");
//! # Ok::<(), schemaduct_value::Error>(())
//! ```

mod branches;
mod canonical;
mod connect;
mod convert;
mod number;
mod outline;
mod plan;
mod read;
mod repeats;
mod schema;
mod select;
mod typed;
mod value_type;

pub use canonical::of as canonical_form;
pub use number::is_multiple;
pub use plan::{Options, Plan, Scratch};
pub use schema::{Draft, ExternalReferences, Node, NodeId, Pattern, Schema, Types};
