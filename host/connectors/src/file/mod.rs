//! `builtin:file`, which reads and writes files, pipes and the standard streams.

mod container;
mod destination;
mod source;

use std::path::Path;

pub use container::{Codec, ContainerSettings};
pub use destination::FileDestination;
pub use source::FileSource;

fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}
