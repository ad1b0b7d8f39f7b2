//! `builtin:grpc`: the `mqbridge.Bridge` protocol as a client or a server, and calls of any service that has a schema.
//!
//! Compressed messages are not supported, and nor are methods that take a stream of requests, other than Bridge's own.

mod bridge;
mod client;
mod connection;
mod destination;
mod frames;
mod inbox;
mod server;
mod source;

use std::num::NonZeroUsize;
use std::sync::{LazyLock, mpsc};
use std::thread;

pub use connection::GrpcConnection;
pub use destination::GrpcDestination;
pub use source::GrpcSource;
use tokio::runtime::{Builder, Runtime};

/// Where all connections are served. It takes half the cores, since the pipelines' own threads need the rest.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).div_ceil(2);
    let runtime = Builder::new_multi_thread().worker_threads(threads).thread_name("grpc").enable_all().build();
    runtime.expect("a process that runs pipelines can start threads")
});

/// Waits for `work`. Unlike `block_on`, it may be called from a program's own async code.
fn wait_for<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, outcome) = mpsc::channel();
    RUNTIME.spawn(async move { sender.send(work.await).ok() });
    outcome.recv().expect("the runtime is never shut down")
}
