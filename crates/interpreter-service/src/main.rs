//! The `interpreter-service` binary.

fn main() -> std::process::ExitCode {
    hubside_core::cli::main(interpreter_service::run)
}
