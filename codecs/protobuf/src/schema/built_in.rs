//! The files that any schema may import without a reference.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, FileDescriptor};
use schemaduct_value::Limits;

use super::SchemaError;
use super::file::File;

pub(super) const CONFLUENT_META: &str = "confluent/meta.proto";
pub(super) const DESCRIPTOR: &str = "google/protobuf/descriptor.proto";

/// The text of `$name`, if it is one of these files.
macro_rules! one_of {
    ($name:expr, $($file:literal,)*) => {
        match $name {
            $($file => Some(include_str!(concat!("../../imports/", $file))),)*
            _ => None,
        }
    };
}

/// Whether an import needs no reference, because every registry client brings the file itself.
pub fn is_built_in(import: &str) -> bool {
    text(import).is_some() || bundled(import).is_some()
}

/// The text of a built-in file, for a registry whose clients need a reference even to those. There is none for
/// `descriptor.proto`, which only options use.
pub fn built_in_text(import: &str) -> Option<&'static str> {
    // These are compiled from prost-reflect's descriptors, which have no text.
    let well_known = one_of! {
        import,
        "google/protobuf/any.proto",
        "google/protobuf/duration.proto",
        "google/protobuf/empty.proto",
        "google/protobuf/field_mask.proto",
        "google/protobuf/struct.proto",
        "google/protobuf/timestamp.proto",
        "google/protobuf/wrappers.proto",
    };
    well_known.or(text(import)).filter(|_| import != DESCRIPTOR)
}

pub(super) fn open(name: &str) -> Option<Result<File, SchemaError>> {
    // It is long, and every file with a custom option needs it.
    static PARSED_DESCRIPTOR: LazyLock<Option<Result<File, SchemaError>>> = LazyLock::new(|| parse(DESCRIPTOR));
    let own = if name == DESCRIPTOR { PARSED_DESCRIPTOR.clone() } else { parse(name) };
    own.or_else(|| bundled(name).map(|file| Ok(File::bundled(&file))))
}

fn parse(name: &str) -> Option<Result<File, SchemaError>> {
    Some(File::parse(name, text(name)?, &Limits::default()))
}

/// One of the files that prost-reflect carries. The program may have added files of its own to the global pool.
fn bundled(name: &str) -> Option<FileDescriptor> {
    DescriptorPool::global().get_file_by_name(name).filter(|_| name.starts_with("google/protobuf/"))
}

fn text(name: &str) -> Option<&'static str> {
    one_of! {
        name,
        "confluent/meta.proto",
        "confluent/type/decimal.proto",
        "confluent/type/variant.proto",
        "confluent/types/decimal.proto",
        "google/protobuf/api.proto",
        "google/protobuf/compiler/plugin.proto",
        "google/protobuf/cpp_features.proto",
        "google/protobuf/descriptor.proto",
        "google/protobuf/go_features.proto",
        "google/protobuf/java_features.proto",
        "google/type/calendar_period.proto",
        "google/type/color.proto",
        "google/type/date.proto",
        "google/type/datetime.proto",
        "google/type/dayofweek.proto",
        "google/type/decimal.proto",
        "google/type/expr.proto",
        "google/type/fraction.proto",
        "google/type/interval.proto",
        "google/type/latlng.proto",
        "google/type/localized_text.proto",
        "google/type/money.proto",
        "google/type/month.proto",
        "google/type/phone_number.proto",
        "google/type/postal_address.proto",
        "google/type/quaternion.proto",
        "google/type/timeofday.proto",
    }
}
