//! The `schemaduct` command.

/// It replaces C's `malloc` too. librdkafka allocates each message on one thread and has it freed on another, which
/// with glibc takes a quarter of the time of reading a topic.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    schemaduct::main(&schemaduct::catalogue())
}
