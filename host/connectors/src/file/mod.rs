//! `builtin:file`, which reads and writes files, pipes and the standard streams, and `files`, for several.

mod container;
mod destination;
mod scatter;
mod sequence;
mod source;

use std::path::Path;

pub use container::{Codec, ContainerSettings};
pub use destination::FileDestination;
pub use scatter::FilesDestination;
pub use sequence::FilesSource;
pub use source::FileSource;

fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}
