//! The binary against a real API server. Tests share one hub, each with a shard of its own.
#![cfg(test)]

mod admin;
mod brake;
mod clock;
mod commands;
mod election;
mod explain;
mod interface;
mod leases;
mod outages;
mod protection;
mod restore;
mod taints;
mod take_over;

use std::{process::Command, sync::LazyLock};

use anyhow::Result;
use hubside_testhub::{Crds, Hub, Kind, Proxy, Service, With, eventually_eq, ocm};
use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_taint-controller");
const UNAVAILABLE: &str = "cluster.open-cluster-management.io/unavailable";
const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";
const UNHEALTHY: &str = "hubside.io/unhealthy";
/// With these, it writes what OCM's taint controller does.
const AS_OCM: &[&str] = &[
    "--monitor-leases=false",
    "--brake-threshold=none",
    "--taint-after=0s",
    "--untaint-after=0s",
    "--keep-taints=false",
];

static HUB: LazyLock<Hub> = LazyLock::new(|| Hub::with_crds(&[Crds::Ocm]).unwrap());

/// A cluster that is alone in the shard of its own name.
fn cluster(name: &str, available: &str) -> Value {
    ocm::cluster(name, available).with_label("shard", name)
}

/// With only the protections that `flags` switch on.
fn start(command: Command, shard: &str, flags: &[&str]) -> Result<Service> {
    start_protected(command, shard, &[AS_OCM, flags].concat())
}

fn start_protected(mut command: Command, shard: &str, flags: &[&str]) -> Result<Service> {
    Service::start(command.arg("run").arg(format!("--cluster-selector=shard={shard}")).args(flags))
}

fn start_behind_proxy(shard: &str, flags: &[&str]) -> Result<(Service, Proxy)> {
    let proxy = Proxy::start(&HUB)?;
    Ok((start(proxy.command(BINARY), shard, flags)?, proxy))
}

fn report(hub: &Hub, name: &str, available: &str) -> Result<()> {
    hub.patch_status(ocm::CLUSTER, name, &ocm::cluster_status(available)).map(drop)
}

fn taints(hub: &Hub, name: &str) -> Result<Vec<String>> {
    Ok(ocm::taint_keys(&hub.object(ocm::CLUSTER, name)?))
}

/// The reasons of the Events about the object of this name, sorted.
fn events(name: &str) -> Result<Vec<String>> {
    let found = HUB.list_where(
        Kind::new("events.k8s.io/v1", "Event"),
        &format!("fieldSelector=regarding.name={name}"),
    )?;
    let mut reasons: Vec<_> =
        found.iter().filter_map(|event| event["reason"].as_str().map(str::to_owned)).collect();
    reasons.sort();
    Ok(reasons)
}

fn expect_taints(hub: &Hub, name: &str, want: &[&str]) -> Result<()> {
    eventually_eq(&format!("{name} has the right taints"), &want, || taints(hub, name))
}
