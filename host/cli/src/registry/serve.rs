//! `schemaduct registry serve`

use std::net::SocketAddr;
use std::path::PathBuf;

use schemaduct_registry_server::{Credentials, Identity, ServeError, Server, ServerOptions};
use schemaduct_sdk::Error;

/// Serve an embedded registry over Confluent's HTTP API
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct registry serve --db registry.db")]
pub(crate) struct Serve {
    /// The registry's file, which is created if need be
    #[arg(long, value_name = "FILE")]
    db: PathBuf,
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value_t = ServerOptions::default().listen)]
    listen: SocketAddr,
    /// Require basic authentication as this user
    #[arg(long, env = "SCHEMADUCT_SERVE_USERNAME", requires = "password")]
    username: Option<String>,
    /// That user's password
    #[arg(long, env = "SCHEMADUCT_SERVE_PASSWORD", hide_env_values = true, requires = "username")]
    #[arg(allow_hyphen_values = true)]
    password: Option<String>,
    /// Serve an address other than loopback, or a domain name, without authentication
    #[arg(long, conflicts_with = "username")]
    allow_anonymous: bool,
    /// Serve HTTPS with this PEM certificate, followed by any intermediates
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl Serve {
    pub(super) fn execute(self) -> Result<(), Error> {
        let login = self.username.zip(self.password);
        let options = ServerOptions {
            listen: self.listen,
            credentials: login.map(|(username, password)| Credentials { username, password: password.into() }),
            allow_anonymous: self.allow_anonymous,
            tls: self.tls_cert.zip(self.tls_key).map(|(certificate, key)| Identity { certificate, key }),
            ..ServerOptions::default()
        };
        let served = Server::bind(&self.db, &options).and_then(|server| {
            tracing::info!("serving {} at {}", self.db.display(), server.url());
            server.serve()
        });
        served.map_err(|error| match error {
            ServeError::Exposed(_) => {
                Error::config(format_args!("{error}; add --username and --password, or --allow-anonymous"))
            }
            ServeError::Options(_) => Error::config(error),
            _ => Error::failed(error),
        })
    }
}
