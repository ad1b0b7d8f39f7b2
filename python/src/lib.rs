//! The native module of the Python package.
//!
//! It has what runs for each message. The classes that users see are in `python/schemaduct`: they extend `Decoder` and
//! `Encoder`, so that a call reaches native code at once, and keep the arguments, the choice of a schema and pickling
//! in Python.

mod arrays;
mod decode;
mod encode;
mod errors;
mod kafka;
mod parallel;
mod pool;
mod registry;
mod values;

// A dict is read without a lock of its own.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::decode::{Batches, Decoder};
    #[pymodule_export]
    use crate::encode::{Encoder, Plan};
    #[pymodule_export]
    use crate::registry::Client;
    #[pymodule_export]
    use crate::registry::fork::{after_fork_in_child, after_fork_in_parent, before_fork};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
