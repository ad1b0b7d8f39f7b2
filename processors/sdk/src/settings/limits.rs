//! The `limits.*` settings, which every plugin that parses data embeds.

use std::num::NonZeroUsize;

use schemaduct_value::Limits;

use super::{ByteSize, Check};

/// The most that `limits.nesting` can be. Readers and writers recurse once for each level, and this many fit the stack
/// of any thread.
pub const DEEPEST: usize = 400;

crate::settings! {
    /// Bounds on size and nesting. Embed it under the key `limits`.
    #[derive(Clone, Copy, Debug)]
    pub struct LimitSettings {
        /// The largest message that is read or written.
        pub message: ByteSize => "message" = "64MiB",
        /// The most that one message may expand to, as JSON text or as a tree.
        pub decoded: ByteSize => "decoded" = "384MiB",
        /// The deepest nesting of records, lists and maps, in a value or in a schema. At most 400.
        pub nesting: NonZeroUsize => "nesting" = "100",
        /// The longest schema text.
        pub schema: ByteSize => "schema" = "8MiB",
    }

    fn check(&self, check: &mut Check) {
        if self.nesting.get() > DEEPEST {
            check.fault("nesting", format_args!("must be at most {DEEPEST}"));
        }
        for (key, size) in [("message", self.message), ("decoded", self.decoded), ("schema", self.schema)] {
            if !(1..=i32::MAX as usize).contains(&size.0) {
                check.fault(key, "must be above zero and below 2GiB");
            }
        }
    }
}

impl From<LimitSettings> for Limits {
    fn from(LimitSettings { message, decoded, nesting, schema }: LimitSettings) -> Self {
        Self { message_bytes: message.0, decoded_bytes: decoded.0, nesting: nesting.get(), schema_bytes: schema.0 }
    }
}
