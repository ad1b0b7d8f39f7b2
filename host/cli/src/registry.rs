//! `schemaduct registry`

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use schemaduct_protobuf_encode::read_proto_files;
use schemaduct_registry_client::{Format, SchemaId, Version};
use schemaduct_registry_server::{Credentials, Identity, ServeError, Server, ServerOptions};
use schemaduct_sdk::Error;
use schemaduct_sdk::registry::read_avro_files;
use serde_json::json;

use crate::connection::Connection;
use crate::print;

/// Register and look up schemas, or serve a registry
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:
  schemaduct registry add orders-value order.avsc --registry embedded:registry.db
  schemaduct registry serve --db registry.db")]
pub(crate) enum Registry {
    Add(Add),
    Get(Get),
    List(List),
    Serve(Serve),
}

/// Register a schema file, with the files that it uses, and print its version and ID
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct registry add orders-value order.proto --registry embedded:r.db")]
pub(crate) struct Add {
    /// The subject to add it to
    subject: String,
    /// An .avsc or .proto file
    file: PathBuf,
    /// avro or protobuf, for a file of any other name
    #[arg(long = "type", value_name = "TYPE")]
    format: Option<Format>,
    /// A folder in which to look for imports or Avro types [default: the file's folder, and for imports those above it]
    #[arg(short = 'I', long = "import-path", value_name = "DIR")]
    import_paths: Vec<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

/// Print a schema
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  schemaduct registry get orders-value --version 2\n  schemaduct registry get --id 7"
)]
pub(crate) struct Get {
    /// The subject that has it
    #[arg(required_unless_present = "id")]
    subject: Option<String>,
    /// The version of the subject
    #[arg(long, value_name = "N", default_value = "latest")]
    version: Version,
    /// The ID that frames name it by
    #[arg(long, conflicts_with_all = ["subject", "version"])]
    id: Option<u32>,
    #[command(flatten)]
    connection: Connection,
}

/// Print the subjects, or the versions of one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  schemaduct registry list --registry http://localhost:8081")]
pub(crate) struct List {
    /// The subject whose versions to print
    subject: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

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

impl Registry {
    pub(crate) fn execute(self) -> Result<(), Error> {
        match self {
            Self::Add(add) => add.execute(),
            Self::Get(get) => get.execute(),
            Self::List(list) => list.execute(),
            Self::Serve(serve) => serve.execute(),
        }
    }
}

impl Add {
    fn execute(self) -> Result<(), Error> {
        let limits = self.connection.limits()?.into();
        let files = match self.format.or_else(|| format_of(&self.file)) {
            Some(Format::Avro) => read_avro_files(&self.file, &self.import_paths, &limits)?,
            Some(Format::Protobuf) => read_proto_files(&self.file, &self.import_paths, &limits)?,
            Some(Format::Json) | None => {
                return Err(Error::config("name an .avsc or .proto file, or add `--type avro` or `--type protobuf`"));
            }
        };
        let schemas = self.connection.open()?.schemas;
        let added = files.register(&*schemas, &self.subject)?;
        print([
            json!({"subject": added.subject, "version": added.version, "id": added.id.number().map_or_else(|| json!(added.id.text()), |number| json!(number))}),
        ])
    }
}

impl Get {
    fn execute(self) -> Result<(), Error> {
        let schemas = self.connection.open_existing()?.schemas;
        let schema = match self.id {
            Some(id) => schemas.schema(SchemaId::Id(id))?,
            None => schemas.version(&self.subject.unwrap_or_default(), self.version)?.schema,
        };
        print([schema.text.trim_end()])
    }
}

impl List {
    fn execute(self) -> Result<(), Error> {
        let schemas = self.connection.open_existing()?.schemas;
        match self.subject {
            Some(subject) => print(schemas.versions(&subject)?),
            None => print(schemas.subjects()?),
        }
    }
}

impl Serve {
    fn execute(self) -> Result<(), Error> {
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

fn format_of(file: &Path) -> Option<Format> {
    match file.extension()?.to_ascii_lowercase().to_str()? {
        "avsc" => Some(Format::Avro),
        "proto" => Some(Format::Protobuf),
        _ => None,
    }
}
