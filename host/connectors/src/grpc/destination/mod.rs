//! Publishes records to a Bridge server.

mod message;
mod writer;

use schemaduct_pipeline::{AnyDestination, Connector, ConnectorContext, Destination, Upstream};
use schemaduct_sdk::settings::Check;
use schemaduct_sdk::{Error, Template, Usage, settings};

use super::GrpcConnection;
use super::client::Client;
use crate::PayloadByDefault;

settings! {
    /// The settings of the destination `builtin:grpc`.
    #[derive(Clone, Debug)]
    pub struct GrpcDestination {
        /// How to reach the server.
        connection: GrpcConnection => "",
        /// The topic, or a Go template that gives each record's.
        topic: Template => "topic" = "default",
        /// Whether a record's headers are sent as the message's metadata, with `sdk.record.format: payload`.
        send_headers: bool => "send_headers" = "true",
        /// Only `false`: a server is a source.
        server_mode: bool => "server_mode" = "false",
        /// What to write as a message's payload.
        format: PayloadByDefault => "",
    }

    fn check(&self, check: &mut Check) {
        self.connection.check_client(check);
        if self.server_mode {
            check.fault("server_mode", "is for a source; its subscribers get what is published to it");
        }
    }
}

impl Connector for GrpcDestination {
    type Open = AnyDestination;

    const NAME: &str = "grpc";
    const SUMMARY: &str = "Publishes records to a gRPC server that speaks mqbridge.Bridge.";
    const DESCRIPTION: &str = "A record is delivered once the server has acknowledged it. An outage is waited out, \
        and what had no answer is sent again with the same ID.";

    fn usage(&self) -> Usage {
        self.topic.usage(self.format.0.usage())
    }

    fn validate(&self, upstream: &Upstream<'_>) -> Vec<String> {
        upstream.without_headers()
    }

    fn open(&self, context: &ConnectorContext<'_>) -> Result<Box<AnyDestination>, Error> {
        Ok(writer::Writer::open(self, Client::new(&self.connection, context.id)?, context.on_failure).erase())
    }
}
