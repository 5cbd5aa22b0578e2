//! Runs the scripts of the customizations folder in Luau, away from the threads that serve requests.

mod budget;
mod diff;
mod empties;
mod from_json;
mod key_order;
mod kube;
mod operations;
mod queue;
mod sandbox;
mod script;
#[cfg(test)]
pub(crate) mod tests;
mod to_json;
mod workers;

use std::{num::NonZeroU16, path::PathBuf, sync::Arc, time::Duration};

use hubside_core::cli;

use self::workers::Workers;
pub(crate) use self::{
    sandbox::{Print, Sandbox},
    script::Script,
};
use crate::{
    answer::Answer,
    customizations::{Customizations, Folder},
    error::Error,
    request::Request,
};

#[derive(clap::Args)]
#[group(id = "lua")]
pub(crate) struct Args {
    /// Folder of ResourceInterpreterCustomization files, read again while serving
    #[arg(long, value_name = "DIR")]
    #[expect(clippy::doc_markdown, reason = "this is the text of --help")]
    customizations: Option<PathBuf>,
    /// Scripts that may run at once
    #[arg(long, value_name = "COUNT", default_value = "4")]
    lua_workers: NonZeroU16,
    /// Requests that may wait for a Lua worker
    #[arg(long, value_name = "COUNT", default_value = "256")]
    lua_backlog: u16,
    #[command(flatten)]
    limits: Limits,
}

/// What one call of a script may use.
#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Limits {
    /// Time for one call of a script
    #[arg(long = "lua-timeout", id = "lua_timeout", value_name = "DURATION", default_value = "1s", value_parser = timeout)]
    time: Duration,
    /// Memory for one call of a script, in MiB
    #[arg(long = "lua-memory-mib", id = "lua_memory_mib", value_name = "MIB", default_value = "64")]
    mebibytes: NonZeroU16,
}

/// Karmada waits 30 s at most.
fn timeout(text: &str) -> Result<Duration, String> {
    let time = cli::duration(text)?;
    if time.is_zero() || time > Duration::from_secs(30) {
        return Err("must be above 0 and at most 30s".into());
    }
    Ok(time)
}

/// The folder's scripts, and the workers that run them.
pub(crate) struct Scripts {
    folder: Folder,
    workers: Arc<Workers>,
}

impl Scripts {
    pub(crate) fn start(args: &Args) -> anyhow::Result<Self> {
        let workers = Workers::new(args.lua_workers.get().into(), args.lua_backlog.into(), args.limits);
        Ok(Self { folder: Folder::open(args.customizations.clone())?, workers: Arc::new(workers) })
    }

    /// Loads the folder if it has changed. It blocks, and reports a failure by itself.
    pub(crate) fn reread(&self) {
        self.folder.reread();
    }

    pub(crate) fn current(&self) -> Arc<Customizations> {
        self.folder.current()
    }

    /// `None` if no script answers for the request's kind and operation.
    pub(crate) fn call(
        &self,
        request: &Request,
    ) -> Option<impl Future<Output = Result<Answer, Error>> + Send> {
        let scripts = self.current().find(request)?.clone();
        Some(self.workers.answer(scripts, *request))
    }
}
