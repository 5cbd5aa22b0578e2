//! Answers Karmada's resource interpreter webhook, natively and from Lua.
//!
//! It watches no cluster and writes to none: it reads a certificate and a folder of scripts.
//!
//! A request goes from `webhook` through `protocol` to `dispatch`, which gives it to a script in
//! `lua`, or else to the `native` handler that `registry` lists for it.

mod answer;
mod certificate;
mod cli;
mod customizations;
mod dependency;
mod dispatch;
mod error;
#[cfg(test)]
mod fuzz;
mod interpret;
mod kinds;
mod label;
mod lua;
mod metrics;
mod native;
mod operation;
mod patch;
mod protocol;
mod registry;
mod request;
mod serve;
mod typed;
mod webhook;
mod webhook_config;

pub use self::cli::Cli;
use self::cli::Command;

/// Runs the command that `cli` names.
pub fn run(cli: Cli) -> anyhow::Result<()> {
    match cli.command {
        Command::Serve(args) => serve::run(&args),
        Command::Interpret(args) => interpret::run(&args),
        Command::Kinds(args) => kinds::run(&args),
        Command::WebhookConfig(args) => webhook_config::run(&args),
        Command::Completions { shell } => hubside_core::cli::completions::<Cli>(shell),
    }
}
