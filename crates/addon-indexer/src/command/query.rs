//! Runs a query once, on the hub or on files.

use std::collections::BTreeSet;

use hubside_core::{
    cli::{self, Output},
    source::Source,
};

use crate::{
    PROGRAM, api,
    cli::QueryArgs,
    index::fleet::{Fleet, Stores},
    query::{Answer, Query, Unknown},
};

pub(crate) fn run<A: Answer>(
    args: &QueryArgs,
    ask: impl FnOnce(&Query) -> Result<A, Unknown>,
) -> anyhow::Result<()> {
    let stores = cli::block_on(async { load(&args.source.open(PROGRAM).await?).await })?;
    let answer =
        ask(&Query { fleet: &Fleet { policy: args.policy, ..stores.fleet(&args.lifecycle) }, leader: None })?;
    print(&answer, args.output)
}

pub(super) fn print<A: Answer>(answer: &A, output: Output) -> anyhow::Result<()> {
    if output == Output::Table {
        for warning in BTreeSet::from_iter(answer.warnings()) {
            cli::warn(warning);
        }
    }
    output.print(answer, A::table)
}

pub(crate) async fn load(source: &Source) -> anyhow::Result<Stores> {
    let mut stores = Stores::default();
    stores.addons.extend(source.list(&api::watch(api::ADDON)).await?);
    stores.placements.extend(source.list(&api::watch(api::PLACEMENT)).await?);
    stores.decisions.extend(source.list(&api::watch(api::DECISION)).await?);
    stores.clusters.extend(source.list(&api::watch(api::CLUSTER)).await?);
    stores.installations.extend(source.list(&api::watch(api::INSTALLATION)).await?);
    Ok(stores)
}
