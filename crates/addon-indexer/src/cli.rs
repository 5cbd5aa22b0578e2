//! The command line.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, builder::RangedU64ValueParser};
use hubside_core::{
    admin::ApiArgs,
    cli::{Output, Shell, duration},
    client::KubeconfigArgs,
    controller::ControllerArgs,
    object::Key,
    source::SourceArgs,
    write::DryRunArgs,
};
use smol_str::SmolStr;

use crate::{
    command::instances::Overrides,
    settings::{MaxRemovals, Settings},
};

/// Indexes Open Cluster Management add-ons, and installs them where their placements decide
#[derive(Debug, Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Install and remove add-ons, keep their owners and annotations, and answer queries
    Run(Box<RunArgs>),
    /// Show who manages each add-on, its installations, any hold, and its rollout
    Status(QueryArgs),
    /// Show an add-on's held removals and why they are held, and let them go
    Approve(ApproveArgs),
    /// Show where an add-on is installed, missing or unwanted
    Addon {
        /// The add-on. Without it, each add-on's totals
        name: Option<SmolStr>,
        #[command(flatten)]
        args: QueryArgs,
    },
    /// Show which add-ons a cluster has, or should have
    Cluster {
        /// The cluster
        name: SmolStr,
        #[command(flatten)]
        args: QueryArgs,
    },
    /// Show which add-ons use a placement, and what deleting it would uninstall
    Placement {
        /// The placement
        #[arg(value_name = "NAMESPACE/NAME", value_parser = placement)]
        placement: Key,
        #[command(flatten)]
        args: QueryArgs,
    },
    /// Check what handing an add-on over would write and lose, and exit with 1 unless it is safe
    Handover(HandoverArgs),
    /// Say why an add-on is on a cluster, or why not
    Explain {
        /// The add-on
        addon: SmolStr,
        /// The cluster
        cluster: SmolStr,
        #[command(flatten)]
        args: QueryArgs,
    },
    /// Show how an add-on's configs are going out, wait for that to end, or preview an edit
    Rollout(RolloutArgs),
    /// Let no further cluster get an add-on's new configs
    Pause(SteerArgs),
    /// End a pause, or excuse the clusters that have halted a rollout
    Resume {
        #[command(flatten)]
        args: SteerArgs,
        /// Go on without this cluster, until the configs change. May be repeated
        #[arg(long, value_name = "CLUSTER", value_delimiter = ',')]
        skip: Vec<SmolStr>,
    },
    /// Hand the last known good configs back, and stay there until the add-on's configs change
    Undo(SteerArgs),
    /// Print the completion script for a shell
    Completions {
        /// The shell
        shell: Shell,
    },
}

#[derive(Debug, Args)]
pub(crate) struct ApproveArgs {
    /// The add-on
    pub(crate) addon: SmolStr,

    /// Do not ask
    #[arg(short, long)]
    pub(crate) yes: bool,

    #[command(flatten)]
    pub(crate) kubeconfig: KubeconfigArgs,
}

#[derive(Debug, Args)]
pub(crate) struct HandoverArgs {
    /// The add-on. Without it, check whether the stock manager can be switched off
    pub(crate) addon: Option<SmolStr>,

    #[command(flatten)]
    pub(crate) query: QueryArgs,
}

#[derive(Debug, Args)]
pub(crate) struct RunArgs {
    /// How long a cluster must have been unwanted, without a break, before its installation is removed
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration)]
    pub(crate) removal_grace: Duration,

    /// Hold an add-on's removals when the recent and the waiting ones are more than this: a share of its
    /// installations, of at least 1 and at most 50, or a count. With none, nothing is ever held
    #[arg(long, default_value = "20%", value_name = "LIMIT")]
    pub(crate) max_removals: MaxRemovals,

    /// How long a removal counts as recent
    #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = window)]
    pub(crate) removal_window: Duration,

    #[command(flatten)]
    pub(crate) settings: Settings,

    #[command(flatten)]
    pub(crate) writes: DryRunArgs,

    /// Writes that may be under way at once. Add-ons take turns
    #[arg(long, default_value = "16", value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    pub(crate) workers: usize,

    #[command(flatten)]
    pub(crate) api: ApiArgs,

    #[command(flatten)]
    pub(crate) controller: ControllerArgs,
}

#[derive(Debug, Args)]
pub(crate) struct QueryArgs {
    /// How to print the answer
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    pub(crate) output: Output,

    #[command(flatten)]
    pub(crate) overrides: Overrides,

    #[command(flatten)]
    pub(crate) source: SourceArgs,
}

#[derive(Debug, Args)]
pub(crate) struct RolloutArgs {
    /// The add-on
    pub(crate) addon: SmolStr,

    /// Print each change until the rollout completes. A halt or an undo gives exit status 1
    #[arg(short, long)]
    pub(crate) watch: bool,

    /// Let --watch give up after this long, with exit status 1 [default: never]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) timeout: Option<Duration>,

    /// Preview the add-on in this file or folder, or - for standard input. The clusters come from the hub,
    /// unless the files hold decisions or installations. May be repeated
    #[arg(short, long, value_name = "FILE")]
    pub(crate) filename: Vec<PathBuf>,

    /// How to print the answer
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    pub(crate) output: Output,

    #[command(flatten)]
    pub(crate) overrides: Overrides,

    #[command(flatten)]
    pub(crate) kubeconfig: KubeconfigArgs,
}

#[derive(Debug, Args)]
pub(crate) struct SteerArgs {
    /// The add-on
    pub(crate) addon: SmolStr,

    /// Say what it would touch, and write nothing
    #[arg(long)]
    pub(crate) dry_run: bool,

    #[command(flatten)]
    pub(crate) overrides: Overrides,

    #[command(flatten)]
    pub(crate) kubeconfig: KubeconfigArgs,
}

fn window(text: &str) -> Result<Duration, String> {
    match duration(text) {
        Ok(Duration::ZERO) => Err("with no window, any number of removals would pass one at a time".into()),
        parsed => parsed,
    }
}

fn placement(text: &str) -> Result<Key, &'static str> {
    let key = Key::parse(text);
    if key.namespace.is_empty() || key.name.is_empty() { Err("write it as NAMESPACE/NAME") } else { Ok(key) }
}
