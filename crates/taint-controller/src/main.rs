//! The `taint-controller` binary.

fn main() -> std::process::ExitCode {
    hubside_core::cli::main(taint_controller::run)
}
