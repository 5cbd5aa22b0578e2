//! `cargo xtask e2e`: the charts as real pods under `restricted`, called from inside other pods.

mod caller;
mod certificates;
mod cleanup;
mod defaults;
mod disruptions;
mod hub;
mod prometheus;
mod rollouts;
mod scripts;
mod settings;
mod upgrade;
