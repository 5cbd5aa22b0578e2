//! The `addon-indexer` binary.

fn main() -> std::process::ExitCode {
    hubside_core::cli::main(addon_indexer::run)
}
