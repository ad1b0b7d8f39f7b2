//! What schemaduct's clients and servers share, whichever protocol they speak.
//!
//! With no features it opens no socket, and no file but a connection file, and builds for WebAssembly. The feature `tls` adds the module `tls`,
//! `http` adds a blocking HTTP client and OAuth, and `aws` adds AWS's credentials and signatures.

#[cfg(feature = "aws")]
pub mod aws;
mod backoff;
mod cancel;
mod error;
pub mod http;
pub mod properties;
mod secret;
mod store;
mod throttle;
#[cfg(feature = "tls")]
pub mod tls;

pub use backoff::Backoff;
pub use cancel::Cancel;
pub use error::{Error, ErrorKind, Result, causes, root_cause};
pub use secret::Secret;
pub use store::{Store, StoreLocation, Stores};
pub use throttle::LogThrottle;
