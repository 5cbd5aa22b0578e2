//! Answers Karmada's resource interpreter webhook, natively and from Lua.
//!
//! An answer needs no cluster. Given a kubeconfig, `registration` reads labelled CRDs, and writes a Lease, the
//! webhook's configuration and a few stored scripts to Karmada's API server.
//!
//! `webhook` reads a request and gives it to a script in `lua`, or else to a handler in `native`.
//! Each folder depends only on those before it: `api`, `native`, `lua`, `answers`, `registration`, `webhook`, `command`.

// These macros panic once the reader has gone.
#![warn(clippy::print_stdout, clippy::print_stderr)]

mod answers;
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
    pub(crate) mod reinterpret;
    pub(crate) mod serve;
    pub(crate) mod test;
    pub(crate) mod unregister;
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
    command::{diff, fixes, interpret, kinds, reinterpret, serve, test, unregister, webhook_config},
};

/// Runs the command that `cli` names.
pub fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Serve(args) => serve::run(&args),
        Command::Fixes(args) => fixes::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Reinterpret(args) => reinterpret::run(&args),
        Command::Unregister(args) => unregister::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Interpret(args) => interpret::run(&args),
        Command::Kinds(args) => kinds::run(&args),
        Command::WebhookConfig(args) => webhook_config::run(&args),
        Command::Completions { shell } => hubside_core::cli::completions::<Cli>(shell),
    }
}
