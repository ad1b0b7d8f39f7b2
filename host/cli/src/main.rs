//! The `schemaduct` command.

fn main() -> std::process::ExitCode {
    schemaduct::main(&schemaduct::catalogue())
}
