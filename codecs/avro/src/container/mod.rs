//! Object container files: a header with the schema, and then blocks of compressed data.
//! See <https://avro.apache.org/docs/1.12.0/specification/#object-container-files>.
//!
//! Nothing here does I/O. A block may be as large as one message (`limits.message`), once it is inflated.
//!
//! ```
//! use schemaduct_avro::Schema;
//! use schemaduct_avro::container::{Compression, Header, Reader, Writer};
//! use schemaduct_value::{JsonSink, Limits};
//!
//! let limits = Limits::default();
//! let schema = Schema::parse(r#""long""#, [], &limits)?;
//! let header = Header { schema, compression: Compression::Deflate, sync: *b"sixteen of these" };
//! let mut file = header.to_bytes(&limits)?;
//! let mut writer = Writer::new(&header, &limits);
//! writer.append(&[42], &mut file);
//! writer.flush(&mut file);
//!
//! let (mut reader, mut json) = (Reader::new(Default::default()), Vec::new());
//! reader.push(&file);
//! while reader.read(&mut JsonSink::new(&mut json))? {}
//! reader.finish()?;
//! assert_eq!(json, b"21");
//! # Ok::<(), schemaduct_value::Error>(())
//! ```

mod compression;
mod header;
mod reader;
mod unread;
mod writer;

pub use compression::Compression;
pub use header::Header;
pub use reader::Reader;
pub use writer::Writer;
