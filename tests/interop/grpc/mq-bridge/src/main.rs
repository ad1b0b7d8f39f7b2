//! Runs the mq-bridge routes of a YAML file until it is killed, with the runtime and the allocator of `mqb`.

use mq_bridge::anyhow::{Context, Result};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<()> {
    let routes = std::env::args().nth(1).context("usage: mq-bridge-peer ROUTES.yaml")?;
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller to build than aws-lc")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
    mq_bridge::deploy_file(routes).await?;
    std::future::pending().await
}
