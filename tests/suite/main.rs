//! Tests that cross crates or run the binary.

mod acknowledgements;
mod commands;
mod config;
mod failures;
mod files;
mod runtime;
mod signals;
mod support;
