//! Runs the binary as Karmada and an operator would.
#![cfg(test)]

mod certificates;
mod commands;
mod connections;
mod custom_kinds;
mod diff;
mod failed_job;
mod fixes;
mod interpret;
mod karmada;
mod manual;
mod old_hub;
mod properties;
mod recorded;
mod refusals;
mod registration;
mod retain;
mod rollout;
mod scripts;
mod statuses;
mod test_command;
mod updates;
mod volume;
mod waiters;
mod webhook;
mod worst_member;

const BINARY: &str = env!("CARGO_BIN_EXE_interpreter-service");
