//! Every flag, environment variable, route, metric and chart value of the release still exists.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hubside_testhub::tools::HELM;
use hubside_testhub::{Crds, Hub, Scratch, Service, command, docs, eventually, ocm};
use serde::Deserialize;
use serde_json::json;

use crate::cargo::Binaries;
use crate::chart::{ADDON, CHARTS, Chart, INTERPRETER, TAINT};
use crate::program::output;
use crate::release;
use crate::webhook::{Webhook, request, service_pair};

const RELEASED: &str = include_str!("../../../released.yaml");

#[derive(Deserialize)]
struct Interface {
    /// The flags and environment variables of each subcommand.
    commands: BTreeMap<String, Vec<String>>,
    /// Each is a method and a path on the admin port.
    routes: Vec<String>,
    metrics: BTreeSet<String>,
}

pub(super) fn check() -> Result<()> {
    let released: BTreeMap<String, Interface> = serde_saphyr::from_str(RELEASED)?;
    let (binaries, hub) = (Binaries::debug()?, Hub::with_crds(&[Crds::Ocm, Crds::KubeFleet])?);
    hub.create(&ocm::cluster("east", "False"))?;
    for chart in CHARTS {
        let interface = released.get(chart.name).context(chart.name)?;
        check_flags(chart, interface, &binaries)
            .and_then(|()| check_running(chart, interface, &binaries, &hub))
            .and_then(|()| check_values(chart))
            .with_context(|| format!("{} breaks with release {}", chart.name, release::COMMIT))?;
    }
    Ok(())
}

fn check_flags(chart: Chart, released: &Interface, binaries: &Binaries) -> Result<()> {
    for (subcommand, flags) in &released.commands {
        let help = docs::help(binaries.path(chart.name), &[subcommand])?;
        let mut declared: BTreeSet<_> = help.lines().filter_map(docs::declared_flag).collect();
        let short_flags = help.lines().filter_map(|line| Some(line.strip_prefix("  -")?.split_once(',')?.0));
        declared.extend(short_flags.map(|letter| format!("-{letter}")));
        declared
            .extend(help.split("[env: ").filter_map(|rest| Some(rest.split_once([']', '='])?.0.to_owned())));
        let gone: Vec<_> = flags.iter().filter(|flag| !declared.contains(*flag)).collect();
        ensure!(gone.is_empty(), "`{subcommand}` no longer takes {gone:?}");
    }
    Ok(())
}

fn check_running(chart: Chart, released: &Interface, binaries: &Binaries, hub: &Hub) -> Result<()> {
    if chart == INTERPRETER {
        let webhook = Webhook::start(binaries, &[])?;
        webhook.ask(&request("InterpretHealth", &service_pair().0, json!({}))?)?;
        return check_routes_and_metrics(released, &[&webhook.service]);
    }
    let start = |flags: &[&str]| {
        let mut command = hub.command(binaries.path(chart.name));
        Service::start(command.arg("run").args((chart == TAINT).then_some("--monitor-leases")).args(flags))
    };
    // Only a dry run has its gauge, and only the other takes a Lease.
    let mut services = vec![start(&[])?];
    if [TAINT, ADDON].contains(&chart) {
        services.push(start(&["--dry-run"])?);
    }
    check_routes_and_metrics(released, &services.iter().collect::<Vec<_>>())
}

fn check_routes_and_metrics(released: &Interface, services: &[&Service]) -> Result<()> {
    for route in &released.routes {
        let (method, path) = route.split_once(' ').context("a route needs a method")?;
        // No route takes PUT, so the refusal lists the methods, whether or not the path names an object.
        let reply = services[0].http().send("PUT", path, "application/json", b"{}")?;
        ensure!(
            reply.header("allow").is_some_and(|allowed| allowed.contains(method)),
            "{route} is gone: {reply:?}"
        );
    }
    eventually("every released metric is there", || {
        let mut gone = released.metrics.clone();
        for service in services {
            gone = &gone - &service.metrics()?.names();
        }
        ensure!(gone.is_empty(), "these are gone: {gone:?}");
        Ok(true)
    })
}

/// As after `helm upgrade --reuse-values`: the released defaults take the place of today's. The schema
/// refuses a value that the chart no longer has.
fn check_values(chart: Chart) -> Result<()> {
    let (released, copy) = (release::source()?.join("charts").join(chart.name), Scratch::new()?);
    output(Command::new("cp").args(["-R", "-L"]).arg(chart.folder()).arg(copy.path()))?;
    let copy = copy.path().join(chart.name);
    fs::copy(released.join("values.yaml"), copy.join("values.yaml"))?;
    for sample in fs::read_dir(released.join("ci"))? {
        let mut helm = command(HELM.path()?);
        output(
            helm.args(["install", "--dry-run=client", chart.name])
                .arg(&copy)
                .arg("--values")
                .arg(sample?.path()),
        )?;
    }
    Ok(())
}
