//! Answers Karmada's resource interpreter webhook, natively and from Lua.
//!
//! The webhook watches no cluster and writes to none: it reads a certificate and a folder of scripts.
//!
//! `webhook` reads a request and gives it to a script in `lua`, or else to a handler in `native`.
//! Each folder depends only on those before it: `api`, `native`, `lua`, `registration`, `webhook`, `command`.

/// Karmada's requests and answers, as plain values.
mod api {
    pub(crate) mod answer;
    pub(crate) mod bundled;
    pub(crate) mod dependency;
    pub(crate) mod error;
    pub(crate) mod fix;
    pub(crate) mod go_json;
    pub(crate) mod operation;
    pub(crate) mod pair;
    pub(crate) mod patch;
    pub(crate) mod request;
}
mod cli;
/// A module for each subcommand, and those that several of them share.
mod command {
    pub(crate) mod diff;
    mod difference;
    mod evaluate;
    pub(crate) mod fixes;
    pub(crate) mod interpret;
    pub(crate) mod kinds;
    mod matrix;
    pub(crate) mod serve;
    pub(crate) mod test;
    pub(crate) mod webhook_config;
}
mod lua;
mod metrics;
mod native;
#[cfg(test)]
mod properties;
mod registration;
mod webhook;

pub use self::cli::Cli;
use self::{
    cli::Command,
    command::{diff, fixes, interpret, kinds, serve, test, webhook_config},
};

/// Runs the command that `cli` names.
pub fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Serve(args) => serve::run(&args),
        Command::Fixes(args) => fixes::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Interpret(args) => interpret::run(&args),
        Command::Kinds(args) => kinds::run(&args),
        Command::WebhookConfig(args) => webhook_config::run(&args),
        Command::Completions { shell } => hubside_core::cli::completions::<Cli>(shell),
    }
}
