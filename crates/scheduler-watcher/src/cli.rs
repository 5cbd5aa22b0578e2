//! The command line.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use axum::http::Uri;
use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use hubside_core::{
    admin::ApiArgs,
    cli::{Output, Shell, duration},
    client::KubeconfigArgs,
    controller::ControllerArgs,
};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

/// Says why a KubeFleet placement is not running on a cluster, and wakes those that need scheduling
#[derive(Debug, Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Watch the hub, and serve the queue and the stream of changes
    Run(RunArgs),
    /// Say which clusters a placement fits and picks, and which step each of them waits for
    Explain(ExplainArgs),
    /// Say which placements a change to a cluster would wake, what they would gain or lose, and what it aborts
    Check(CheckArgs),
    /// List whatever will not get further by itself, with its cause and the command that frees it
    Stuck(StuckArgs),
    /// Make KubeFleet's scheduler run a cycle for these placements, and mend their Works
    Rerun(RerunArgs),
    /// Get placements off a cluster that is dead, or that they no longer fit
    Move(MoveArgs),
    /// Follow the changes that a running watcher sees
    Tail(TailArgs),
    /// Print a completion script
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
}

#[derive(Debug, Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    pub(crate) rules: Rules,

    /// How long a placement of a leaving cluster is held even though it would gain another
    #[arg(long, default_value = "60s", value_name = "DURATION", value_parser = duration)]
    pub(crate) leave_hold: Duration,

    #[command(flatten)]
    pub(crate) api: ApiArgs,
    #[command(flatten)]
    pub(crate) controller: ControllerArgs,
}

/// The flags that decide what is woken.
#[derive(Clone, Copy, Debug, Args)]
pub(crate) struct Rules {
    /// Which placements an update of a cluster wakes
    #[arg(long, value_enum, default_value_t = Wake::Affected, value_name = "MODE")]
    pub(crate) wake: Wake,

    /// When a cluster that leaves the fleet wakes every placement
    #[arg(long, value_enum, default_value_t = Leaving::Gone, value_name = "WHEN")]
    pub(crate) leaving: Leaving,

    /// Read bindings too, and wake a placement whose bindings and status disagree
    #[arg(long, default_value_t = true, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_name = "BOOL")]
    pub(crate) watch_bindings: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Wake {
    /// Those whose outcome it can change
    Affected,
    /// All that KubeFleet's own watcher wakes
    Upstream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Leaving {
    /// When its deletion starts, and again when it is gone
    Start,
    /// Only when it is gone. Until then the queue holds the placements that are bound to it
    Gone,
}

#[derive(Debug, Args)]
pub(crate) struct ExplainArgs {
    /// NAME or NAMESPACE/NAME on the hub, or a file that holds one placement, such as ./new.yaml
    pub(crate) placement: String,

    /// Read the clusters from this file or folder, or - for standard input, and nothing from the hub
    #[arg(long, value_name = "FILE")]
    pub(crate) clusters: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) query: QueryArgs,
}

#[derive(Debug, Args)]
pub(crate) struct CheckArgs {
    /// A file with the cluster before the change, or - for standard input
    pub(crate) old: PathBuf,

    /// A file with the cluster after it
    #[arg(required_unless_present = "removed")]
    pub(crate) new: Option<PathBuf>,

    /// In place of NEW: the cluster is removed from the fleet
    #[arg(long)]
    pub(crate) removed: bool,

    #[command(flatten)]
    pub(crate) files: FileArgs,

    #[command(flatten)]
    pub(crate) rules: Rules,

    #[command(flatten)]
    pub(crate) query: QueryArgs,
}

#[derive(Debug, Args)]
pub(crate) struct StuckArgs {
    /// How long a step must have failed or waited before it counts
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration)]
    pub(crate) after: Duration,

    /// Only the placements in this namespace
    #[arg(short, long, value_name = "NAME")]
    pub(crate) namespace: Option<String>,

    /// Look at the hub again after this long, and list only the placements that are still stuck
    #[arg(long, default_value = "5s", value_name = "DURATION", value_parser = duration)]
    pub(crate) settle: Duration,

    #[command(flatten)]
    pub(crate) files: FileArgs,

    #[command(flatten)]
    pub(crate) query: QueryArgs,
}

#[derive(Debug, Args)]
pub(crate) struct RerunArgs {
    /// NAME or NAMESPACE/NAME
    #[arg(value_name = "PLACEMENT", required = true)]
    pub(crate) placements: Vec<String>,

    /// Write nothing, and say what a cycle would change
    #[arg(long)]
    pub(crate) dry_run: bool,

    /// Rerun even if that unbinds a leaving cluster, which can delete workloads that were meant to stay there
    #[arg(long)]
    pub(crate) force: bool,

    /// How long to wait for the placement to get further
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = duration)]
    pub(crate) wait: Duration,

    /// How to print the answer
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    pub(crate) output: Output,

    #[command(flatten)]
    pub(crate) kubeconfig: KubeconfigArgs,
}

#[derive(Debug, Args)]
pub(crate) struct MoveArgs {
    /// The name of the member cluster
    pub(crate) cluster: String,

    /// Do not ask
    #[arg(short, long)]
    pub(crate) yes: bool,

    /// Write nothing, and say where each placement would go
    #[arg(long)]
    pub(crate) dry_run: bool,

    /// How long to wait for them to be available there; 0 for no limit
    #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = duration)]
    pub(crate) timeout: Duration,

    /// How to print the answer
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    pub(crate) output: Output,

    #[command(flatten)]
    pub(crate) kubeconfig: KubeconfigArgs,
}

/// The flags with which `check` and `stuck` read files in place of the hub.
#[derive(Debug, Args)]
pub(crate) struct FileArgs {
    /// Read the placements from this file or folder, and nothing from the hub
    #[arg(long, value_name = "FILE", conflicts_with = "filename")]
    pub(crate) placements: Option<PathBuf>,

    /// Read the fleet's clusters from this file or folder
    #[arg(long, value_name = "FILE")]
    pub(crate) clusters: Option<PathBuf>,
}

/// The flags that `explain`, `check` and `stuck` share.
#[derive(Debug, Args)]
pub(crate) struct QueryArgs {
    /// Read all objects from this file or folder, or - for standard input, and not from the hub. May be repeated
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["clusters", "bindings"])]
    pub(crate) filename: Vec<PathBuf>,

    /// Read the bindings, and any policy snapshots and update runs, from this file or folder
    #[arg(long, value_name = "FILE")]
    pub(crate) bindings: Option<PathBuf>,

    /// Judge heartbeats and waits as of this time, such as 2026-03-01T12:00:00Z [default: the present]
    #[arg(long, value_name = "TIME")]
    pub(crate) now: Option<Timestamp>,

    /// How to print the answer
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    pub(crate) output: Output,

    #[command(flatten)]
    pub(crate) kubeconfig: KubeconfigArgs,
}

#[derive(Debug, Args)]
pub(crate) struct TailArgs {
    /// The watcher's address
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8080", value_parser = stream_url)]
    pub(crate) server: Uri,

    /// A file with a bearer token, for a watcher with --api-auth. It is reread for each connection
    #[arg(long, value_name = "FILE")]
    pub(crate) token_file: Option<PathBuf>,

    /// A file with the CA of an https server, as PEM. It is reread for each connection
    #[arg(long, value_name = "FILE")]
    pub(crate) ca_file: Option<PathBuf>,
}

fn stream_url(server: &str) -> Result<Uri> {
    ensure!(
        server.starts_with("http://") || server.starts_with("https://"),
        "expected a URL such as http://127.0.0.1:8080"
    );
    Ok(format!("{}/v1/changes", server.trim_end_matches('/')).parse()?)
}
