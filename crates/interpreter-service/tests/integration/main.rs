//! Runs the binary as Karmada and an operator would.
#![cfg(test)]

mod certificates;
mod commands;
mod connections;
mod diff;
mod failed_job;
mod fixes;
mod interpret;
mod manual;
mod properties;
mod recorded;
mod refusals;
mod rollout;
mod scripts;
mod statuses;
mod test_command;
mod updates;
mod volume;
mod webhook;

const BINARY: &str = env!("CARGO_BIN_EXE_interpreter-service");
