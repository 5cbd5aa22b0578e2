//! The command line.

use clap::{Args, Parser, Subcommand};
use hubside_core::{
    cli::{Output, Shell},
    controller::ControllerArgs,
    source::SourceArgs,
};
use k8s_openapi::jiff::Timestamp;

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

    /// Log each write and make none, and take no Lease
    #[arg(long)]
    pub(crate) dry_run: bool,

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

    /// How to print the answer
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    pub(crate) output: Output,

    #[command(flatten)]
    pub(crate) source: SourceArgs,
}
