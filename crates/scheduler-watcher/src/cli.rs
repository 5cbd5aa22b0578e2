//! The command line.

use clap::{Args, Parser, Subcommand};
use hubside_core::{auth::AuthArgs, cli::Shell, controller::ControllerArgs};

use crate::{
    command::{check, explain, tail},
    wake::decide::Rules,
};

/// Turns KubeFleet member cluster changes into the placements that need scheduling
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
    /// Say which clusters a placement fits, and what refuses the others
    Explain(explain::Args),
    /// Say which placements a change to a cluster would wake, and why
    Check(check::Args),
    /// Follow the changes that a running watcher sees
    Tail(tail::Args),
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
    #[command(flatten)]
    pub(crate) auth: AuthArgs,
    #[command(flatten)]
    pub(crate) controller: ControllerArgs,
}
