//! Runs the binary as Karmada and an operator would.
#![cfg(test)]

mod certificates;
mod commands;
mod connections;
mod failed_job;
mod interpret;
mod manual;
mod properties;
mod recorded;
mod refusals;
mod rollout;
mod scripts;
mod volume;
mod webhook;

const BINARY: &str = env!("CARGO_BIN_EXE_interpreter-service");
