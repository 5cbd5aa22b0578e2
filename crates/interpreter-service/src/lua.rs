//! Runs the scripts of the customizations folder in Luau, away from the threads that serve requests.

mod budget;
pub(crate) mod customizations;
mod diff;
mod empties;
mod from_json;
mod host;
mod key_order;
mod kube;
mod native;
mod operations;
mod queue;
mod sandbox;
mod script;
#[cfg(test)]
pub(crate) mod tests;
mod to_json;
mod workers;

use std::{collections::BTreeSet, sync::Arc};

use self::{
    customizations::{Customizations, Folder},
    workers::Workers,
};
use crate::{
    api::{answer::Answer, error::Error, pair::Pair, request::Request},
    cli::LuaArgs,
};

pub(crate) use self::{
    sandbox::{Print, Sandbox},
    script::{Script, flaw},
};

/// The folder's scripts, and the workers that run them.
pub(crate) struct Scripts {
    folder: Folder,
    workers: Arc<Workers>,
}

impl Scripts {
    pub(crate) fn start(args: &LuaArgs) -> anyhow::Result<Self> {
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

    /// The folder's own scripts, without those that are only kept.
    pub(crate) fn in_folder(&self) -> Arc<Customizations> {
        self.folder.loaded()
    }

    /// Keeps the scripts of these pairs answering if they leave the folder. Gives all that now answer.
    pub(crate) fn keep(&self, pairs: &BTreeSet<Pair>) -> Arc<Customizations> {
        self.folder.keep(pairs);
        self.current()
    }

    /// `None` if no script answers for the request's kind and operation.
    pub(crate) fn call(
        &self,
        request: &Request,
    ) -> Option<impl Future<Output = Result<Answer, Error>> + Send> {
        let scripts = self.current().find(request.api_version, request.kind, request.operation)?.clone();
        Some(self.workers.answer(scripts, *request))
    }
}
