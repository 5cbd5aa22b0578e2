//! The fault run: two replicas of each controller on a real hub, under seeded churn and faults.
//!
//! Each scenario is a test, which runs every seed on a hub of its own. Safety is checked on what etcd and the
//! proxies recorded, and liveness with `wait::within_bound`, so a slow machine makes a run longer but not wrong.

mod addons;
mod agents;
mod churn;
mod controllers;
mod counts;
mod faults;
mod history;
mod mixed;
mod model;
mod replicas;
mod rollouts;
mod scenario;
mod scheduler;
mod taint_protection;
mod taints;
mod time_travel;
mod wait;

use anyhow::{Result, ensure};

use self::faults::Fault;

/// A run of this many seeds fails unless every fault has occurred.
const SEEDS_FOR_EVERY_FAULT: usize = 30;

#[test]
fn mixed() -> Result<()> {
    let counts = scenario::run("mixed", mixed::run)?;
    let absent: Vec<_> = Fault::all().filter(|fault| counts.of(*fault) == 0).collect();
    let is_long = scenario::seeds()?.count() >= SEEDS_FOR_EVERY_FAULT;
    ensure!(absent.is_empty() || !is_long, "these never occurred: {absent:?}");
    Ok(())
}

#[test]
fn rollouts() -> Result<()> {
    scenario::run("rollouts", rollouts::run).map(drop)
}

#[test]
fn steering() -> Result<()> {
    scenario::run("steering", rollouts::steering::run).map(drop)
}

#[test]
fn full_etcd() -> Result<()> {
    scenario::run("full-etcd", taints::full_etcd).map(drop)
}

#[test]
fn slow_hub() -> Result<()> {
    scenario::run("slow-hub", taints::slow_hub).map(drop)
}

#[test]
fn rate_limit() -> Result<()> {
    scenario::run("rate-limit", taints::rate_limit).map(drop)
}

#[test]
fn dropping_out() -> Result<()> {
    scenario::run("dropping-out", addons::dropping_out).map(drop)
}

#[test]
fn churning_decisions() -> Result<()> {
    scenario::run("churning-decisions", addons::churning_decisions).map(drop)
}

#[test]
fn brake() -> Result<()> {
    scenario::run("brake", taint_protection::brake).map(drop)
}

#[test]
fn delays() -> Result<()> {
    scenario::run("delays", taint_protection::delays).map(drop)
}

#[test]
fn restore() -> Result<()> {
    scenario::run("restore", time_travel::restore).map(drop)
}

#[test]
fn stale_first_list() -> Result<()> {
    scenario::run("stale-first-list", time_travel::stale_first_list).map(drop)
}

#[test]
fn clock_step() -> Result<()> {
    scenario::run("clock-step", time_travel::clock_step).map(drop)
}
