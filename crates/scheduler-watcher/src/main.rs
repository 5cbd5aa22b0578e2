//! The `scheduler-watcher` binary.

fn main() -> std::process::ExitCode {
    hubside_core::cli::main(scheduler_watcher::run)
}
