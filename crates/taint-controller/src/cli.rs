//! The command line.

use std::time::Duration;

use clap::{ArgGroup, Args, Parser, Subcommand, builder::BoolishValueParser};
use hubside_core::{
    cli::{Output, Shell, duration},
    client::KubeconfigArgs,
    controller::ControllerArgs,
    source::SourceArgs,
    write::DryRunArgs,
};
use k8s_openapi::jiff::Timestamp;

use crate::settings::{Protection, Threshold};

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
    /// Say whether the fleet is protected, and which clusters are held. Exits with 1 if it is not
    Status(StatusArgs),
    /// Show the taint that each cluster has, the one it should have, and why
    Explain(ExplainArgs),
    /// Keep new placements off clusters. Those that have chosen them stay
    Cordon(CordonArgs),
    /// Undo cordon or drain
    Uncordon(UncordonArgs),
    /// Take clusters out of every placement that does not tolerate it, and wait for that
    Drain(DrainArgs),
    /// Let the controller taint the clusters that are silent now, in spite of --brake-threshold
    ReleaseBrake(FleetArgs),
    /// Remove the taint hubside.io/unhealthy, which a controller that is gone has left
    ClearHolds(FleetArgs),
    /// Print the completion script for a shell
    Completions { shell: Shell },
}

#[derive(Debug, Args)]
pub(crate) struct RunArgs {
    /// Also mark a cluster Unknown when its agent stops renewing its Lease
    #[arg(long, default_value_t = true)]
    pub(crate) monitor_leases: bool,

    /// Look after only the clusters with these labels, as in kubectl's --selector
    #[arg(long, value_name = "SELECTOR")]
    pub(crate) cluster_selector: Option<String>,

    #[command(flatten)]
    pub(crate) writes: DryRunArgs,

    #[command(flatten)]
    pub(crate) protection: ProtectionArgs,

    #[command(flatten)]
    pub(crate) clean_up: CleanUpArgs,

    #[command(flatten)]
    pub(crate) controller: ControllerArgs,
}

#[derive(Debug, Args)]
pub(crate) struct CleanUpArgs {
    /// The Deployment that this runs in. If that is gone when it stops, it clears the holds
    #[arg(long, help_heading = "Uninstalling", value_name = "NAMESPACE/NAME")]
    pub(crate) deployment: Option<String>,

    /// The ClusterRoleBinding that lets it do so, which it then deletes
    #[arg(long, help_heading = "Uninstalling", value_name = "NAME", requires = "deployment")]
    #[expect(clippy::doc_markdown, reason = "this is help text")]
    pub(crate) clean_up_binding: Option<String>,
}

#[derive(Debug, Args)]
pub(crate) struct StatusArgs {
    /// Only the clusters with these labels, and the instances that look after them
    #[arg(short = 'l', long, value_parser = selector)]
    pub(crate) selector: Option<String>,

    /// How to print the answer
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    pub(crate) output: Output,

    #[command(flatten)]
    pub(crate) kubeconfig: KubeconfigArgs,
}

#[derive(Debug, Args)]
pub(crate) struct ExplainArgs {
    /// Only this cluster
    pub(crate) cluster: Option<String>,

    /// Judge heartbeats at this time, such as 2026-01-02T03:04:05Z, and not the present
    #[arg(long, value_name = "TIME")]
    pub(crate) now: Option<Timestamp>,

    /// Only the hub's clusters with these labels
    #[arg(short = 'l', long, value_parser = selector, conflicts_with = "filename")]
    pub(crate) selector: Option<String>,

    /// How to print the answer
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    pub(crate) output: Output,

    #[command(flatten)]
    pub(crate) source: SourceArgs,

    #[command(flatten)]
    pub(crate) protection: ProtectionArgs,
}

/// The flags that make taints differ from OCM's. To `explain`, they override what the instance runs with.
#[derive(Clone, Copy, Debug, Args)]
pub(crate) struct ProtectionArgs {
    /// Add no unreachable taint while more than this share of the clusters are silent, or none [default: 55%]
    #[arg(long, help_heading = PROTECTION, value_name = "PERCENT")]
    pub(crate) brake_threshold: Option<Threshold>,

    /// Taint a cluster only after it has been other than Available for this long [default: 30s]
    #[arg(long, help_heading = PROTECTION, value_name = "DURATION", value_parser = duration)]
    taint_after: Option<Duration>,

    /// Remove its taint only after it has been Available for this long [default: 1m]
    #[arg(long, help_heading = PROTECTION, value_name = "DURATION", value_parser = duration)]
    untaint_after: Option<Duration>,

    /// Keep the first taint of an outage beside the second, so that tolerationSeconds does not start over [default: true]
    #[arg(long, help_heading = PROTECTION, value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    keep_taints: Option<bool>,
}

impl ProtectionArgs {
    /// `base`, with the flags that were given.
    pub(crate) fn over(self, base: Protection) -> Protection {
        Protection {
            brake_threshold: self.brake_threshold.unwrap_or(base.brake_threshold),
            taint_after: self.taint_after.unwrap_or(base.taint_after),
            untaint_after: self.untaint_after.unwrap_or(base.untaint_after),
            keep_taints: self.keep_taints.unwrap_or(base.keep_taints),
        }
    }
}

impl RunArgs {
    pub(crate) fn protection(&self) -> anyhow::Result<Protection> {
        let brake_threshold =
            if self.monitor_leases { Protection::DEFAULT.brake_threshold } else { Threshold(None) };
        let protection = self.protection.over(Protection { brake_threshold, ..Protection::DEFAULT });
        anyhow::ensure!(
            self.monitor_leases || protection.brake_threshold.0.is_none(),
            "--brake-threshold needs --monitor-leases"
        );
        Ok(protection)
    }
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
pub(crate) struct FleetArgs {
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

/// An empty selector is refused, as an unset shell variable would otherwise select the whole fleet.
fn selector(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}
