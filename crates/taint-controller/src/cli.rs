//! The command line.

use std::time::Duration;

use clap::{ArgGroup, Args, Parser, Subcommand};
use hubside_core::{
    cli::{Output, Shell, duration},
    client::KubeconfigArgs,
    controller::ControllerArgs,
    source::SourceArgs,
    write::DryRunArgs,
};
use k8s_openapi::jiff::Timestamp;

const PROTECTION: &str = "Protection";

/// Taints Open Cluster Management clusters that are unavailable or unreachable.
#[derive(Debug, Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Run the controller
    Run(RunArgs),
    /// Show the taint that each cluster has, the one it should have, and why
    Explain(ExplainArgs),
    /// Keep new placements off clusters. Those that have chosen them stay
    Cordon(CordonArgs),
    /// Undo cordon or drain
    Uncordon(UncordonArgs),
    /// Take clusters out of every placement that does not tolerate it, and wait for that
    Drain(DrainArgs),
    /// Let the controller taint the clusters that are silent now, in spite of --brake-threshold
    ReleaseBrake(ReleaseBrakeArgs),
    /// Print the completion script for a shell
    Completions { shell: Shell },
}

#[derive(Debug, Args)]
pub(crate) struct RunArgs {
    /// Also mark a cluster Unknown when its agent stops renewing its Lease
    #[arg(long)]
    pub(crate) monitor_leases: bool,

    /// Look after only the clusters with these labels, as in kubectl's --selector
    #[arg(long, value_name = "SELECTOR")]
    pub(crate) cluster_selector: Option<String>,

    #[command(flatten)]
    pub(crate) writes: DryRunArgs,

    #[command(flatten)]
    pub(crate) protection: Protection,

    #[command(flatten)]
    pub(crate) controller: ControllerArgs,
}

#[derive(Debug, Args)]
pub(crate) struct ExplainArgs {
    /// Only this cluster
    pub(crate) cluster: Option<String>,

    /// Judge heartbeats at this time, such as 2026-01-02T03:04:05Z, and not the present
    #[arg(long, value_name = "TIME")]
    pub(crate) now: Option<Timestamp>,

    /// Only the hub's clusters with these labels. For the brake of a shard, give its --cluster-selector
    #[arg(short = 'l', long, value_parser = selector, conflicts_with = "filename")]
    pub(crate) selector: Option<String>,

    /// How to print the answer
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    pub(crate) output: Output,

    #[command(flatten)]
    pub(crate) source: SourceArgs,

    #[command(flatten)]
    pub(crate) protection: Protection,
}

/// The flags that make taints differ from OCM's. `explain` takes them too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Args)]
pub(crate) struct Protection {
    /// Add no unreachable taint while more than this share of the untainted clusters, such as 55%, are silent
    #[arg(long, help_heading = PROTECTION, value_name = "PERCENT", value_parser = percent)]
    pub(crate) brake_threshold: Option<f64>,

    /// Taint a cluster only after it has been other than Available for this long
    #[arg(long, help_heading = PROTECTION, default_value = "0", value_name = "DURATION", value_parser = duration)]
    pub(crate) taint_after: Duration,

    /// Remove its taint only after it has been Available for this long
    #[arg(long, help_heading = PROTECTION, default_value = "0", value_name = "DURATION", value_parser = duration)]
    pub(crate) untaint_after: Duration,

    /// Keep the first taint of an outage beside the second, so that tolerationSeconds does not start over
    #[arg(long, help_heading = PROTECTION)]
    pub(crate) keep_taints: bool,
}

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("targets").args(["clusters", "selector"]).required(true)))]
pub(crate) struct TargetArgs {
    /// The clusters, by name
    #[arg(value_name = "CLUSTER")]
    pub(crate) clusters: Vec<String>,

    /// The clusters with these labels, as in kubectl
    #[arg(short = 'l', long, value_parser = selector)]
    pub(crate) selector: Option<String>,

    #[command(flatten)]
    pub(crate) write: WriteArgs,
}

#[derive(Debug, Args)]
pub(crate) struct CordonArgs {
    /// Why, for whoever finds the taint. It is stored on the cluster, and explain shows it
    #[arg(long, value_name = "TEXT")]
    pub(crate) reason: Option<String>,

    #[command(flatten)]
    pub(crate) targets: TargetArgs,
}

#[derive(Debug, Args)]
pub(crate) struct UncordonArgs {
    /// Why. It is printed with each cluster, and not stored
    #[arg(long, value_name = "TEXT")]
    pub(crate) reason: Option<String>,

    #[command(flatten)]
    pub(crate) targets: TargetArgs,
}

#[derive(Debug, Args)]
pub(crate) struct DrainArgs {
    /// Do not ask first
    #[arg(short, long)]
    pub(crate) yes: bool,

    /// How long to wait for the placements; 0 for no limit
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration)]
    pub(crate) timeout: Duration,

    #[command(flatten)]
    pub(crate) cordon: CordonArgs,
}

#[derive(Debug, Args)]
pub(crate) struct ReleaseBrakeArgs {
    /// Only the clusters with these labels, as in kubectl
    #[arg(short = 'l', long, value_parser = selector)]
    pub(crate) selector: Option<String>,

    #[command(flatten)]
    pub(crate) write: WriteArgs,
}

/// The flags of every command that changes clusters.
#[derive(Debug, Args)]
pub(crate) struct WriteArgs {
    /// Show what would be done, and write nothing
    #[arg(long)]
    pub(crate) dry_run: bool,

    #[command(flatten)]
    pub(crate) kubeconfig: KubeconfigArgs,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').and_then(|number| number.parse().ok());
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("it must be from 0% to 100%, such as 55%")
}

/// An empty selector is refused, as an unset shell variable would otherwise select the whole fleet.
fn selector(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}
