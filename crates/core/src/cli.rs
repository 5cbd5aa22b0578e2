//! The command line that every service shares: Go's spellings, `HUBSIDE_` variables and one-line errors.

mod duration;
mod output;
mod runtime;

use std::{
    path::Path,
    process::{ExitCode, Termination},
};

use clap::{Arg, ArgAction, Command, Parser, builder::BoolishValueParser};
pub use clap_complete::Shell;
pub use duration::{duration, format_duration, positive_duration};
pub use output::{Output, Table, confirm, escape, note, print, warn};
pub use runtime::{block_on, block_on_batched};

use crate::logging::FlushOnExit;

/// Parses the command line as `C`, calls `run`, and reports its error in one line.
///
/// Every `bool` flag takes `=true` and `=false`, and of a repeated flag the last counts. Each long flag of
/// `run` and `serve` is also a `HUBSIDE_` variable.
pub fn main<C: Parser, T: Termination>(run: impl FnOnce(C) -> anyhow::Result<T>) -> ExitCode {
    let _flush = FlushOnExit;
    let matches = with_conventions(C::command()).get_matches();
    match run(C::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())) {
        Ok(outcome) => outcome.report(),
        Err(error) => {
            if tracing::dispatcher::has_been_set() {
                tracing::error!(error = format!("{error:#}"), "exiting");
            } else {
                note(&format!("error: {error:#}"));
            }
            ExitCode::FAILURE
        }
    }
}

/// Prints the completion script of `C` for `shell`.
pub fn completions<C: Parser>(shell: Shell) -> anyhow::Result<()> {
    let mut command = with_conventions(C::command());
    let name = command.get_name().to_owned();
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, name, &mut script);
    print(&String::from_utf8(script)?)
}

/// Fails if more than one of the `paths` that a command was given is `-`.
pub fn one_stdin(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> anyhow::Result<()> {
    let from_stdin = paths.into_iter().filter(|path| path.as_ref().as_os_str() == "-");
    anyhow::ensure!(from_stdin.count() <= 1, "only one file can be - (standard input)");
    Ok(())
}

fn with_conventions(command: Command) -> Command {
    // Other commands give one name several meanings, and a forgotten variable must not answer their `--yes`.
    let is_service = matches!(command.get_name(), "run" | "serve");
    let command = if is_service { command.mut_args(with_variable) } else { command };
    command.args_override_self(true).mut_args(with_go_boolean).mut_subcommands(with_conventions)
}

fn with_variable(arg: Arg) -> Arg {
    let Some(long) = arg.get_long() else { return arg };
    let variable: &str = format!("HUBSIDE_{}", long.to_uppercase().replace('-', "_")).leak();
    arg.env(variable).hide_env_values(true)
}

fn with_go_boolean(arg: Arg) -> Arg {
    if !matches!(arg.get_action(), ArgAction::SetTrue) {
        return arg;
    }
    let arg = if arg.get_default_values().is_empty() { arg.default_value("false") } else { arg };
    arg.action(ArgAction::Set)
        .value_parser(BoolishValueParser::new())
        .value_name("BOOL")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .hide_possible_values(true)
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, FromArgMatches};

    use super::*;

    #[derive(Debug, Parser)]
    struct Flags {
        #[arg(long, default_value_t = true)]
        leader_elect: bool,
        #[arg(long)]
        dry_run: bool,
    }

    #[test]
    fn booleans_are_spelled_as_in_go_and_the_last_one_counts() {
        let cases: [(&[&str], (bool, bool)); 4] = [
            (&[], (true, false)),
            (&["--leader-elect=false", "--dry-run"], (false, true)),
            (&["--leader-elect=0", "--dry-run=T"], (false, true)),
            (&["--leader-elect=false", "--leader-elect", "--dry-run=False"], (true, false)),
        ];
        for (args, want) in cases {
            let matches = with_conventions(Flags::command()).get_matches_from([&["test"], args].concat());
            let flags = Flags::from_arg_matches(&matches).unwrap();
            assert_eq!((flags.leader_elect, flags.dry_run), want, "{args:?}");
        }
    }

    #[test]
    fn only_the_flags_of_run_and_serve_have_variables() {
        let all = ["HUBSIDE_LEADER_ELECT", "HUBSIDE_DRY_RUN"];
        for (name, want) in [("run", &all[..]), ("serve", &all), ("drain", &[])] {
            let command = with_conventions(Command::new("test").subcommand(Flags::command().name(name)));
            let arguments = command.find_subcommand(name).unwrap().get_arguments();
            assert_eq!(arguments.filter_map(Arg::get_env).collect::<Vec<_>>(), want, "{name}");
        }
    }
}
