//! Tests that cross crates or run the binary.

mod acceptance;
mod acknowledgements;
mod architecture;
#[cfg(feature = "arrow")]
mod arrow;
mod benthos;
mod commands;
mod compression;
mod config;
mod connect_types;
mod containers;
mod conversions;
mod copy;
mod debezium;
mod examples;
mod failures;
mod field_reports;
mod files;
#[cfg(feature = "grpc")]
mod grpc;
mod json_input;
mod json_schema;
#[cfg(feature = "kafka")]
mod kafka;
mod limits;
mod looking;
mod mappings;
mod mock;
mod model;
mod monitoring;
mod newcomer;
mod offset_ranges;
mod processors;
mod read_back;
mod registry;
mod registry_commands;
mod released;
mod restarts;
mod rotation;
mod runtime;
mod schema_files;
mod signals;
mod simulation;
mod skips;
mod specs;
mod state;
mod steps;
mod support;
mod templates;
mod topology;
mod wire_formats;
mod wording;
