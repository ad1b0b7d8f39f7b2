//! The files that any schema may import without a reference.

use prost_reflect::{DescriptorPool, FileDescriptor};

use super::SchemaError;
use super::file::File;
use schemaduct_value::Limits;

/// Whether an import needs no reference, because every registry client brings the file itself.
pub fn is_built_in(import: &str) -> bool {
    text(import).is_some() || bundled(import).is_some()
}

pub(super) fn open(name: &str) -> Option<Result<File, SchemaError>> {
    match text(name) {
        Some(text) => Some(File::parse(name, text, &Limits::default())),
        None => bundled(name).map(|file| Ok(File::bundled(&file))),
    }
}

/// The program may have added files of its own to the global pool.
fn bundled(name: &str) -> Option<FileDescriptor> {
    DescriptorPool::global().get_file_by_name(name).filter(|_| name.starts_with("google/protobuf/"))
}

fn text(name: &str) -> Option<&'static str> {
    macro_rules! one_of {
        ($($file:literal,)*) => {
            match name {
                $($file => Some(include_str!(concat!("../../imports/", $file))),)*
                _ => None,
            }
        };
    }
    one_of! {
        "confluent/meta.proto",
        "confluent/type/decimal.proto",
        "confluent/type/variant.proto",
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
