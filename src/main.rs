//! The `topic16` command.

fn main() -> std::process::ExitCode {
    topic16::cli::main()
}
