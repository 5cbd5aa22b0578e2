//! Runs a query once, on the hub or on files.

use std::collections::BTreeSet;

use hubside_core::{
    cli::{self, Output},
    label,
    source::Source,
};

use crate::{
    PROGRAM,
    api::{ADDON_LABEL, Work},
    cli::QueryArgs,
    command::instances::{Instances, Overrides},
    index::fleet::Stores,
    query::{Answer, Query, Unknown},
    release,
};

pub(crate) fn run<A: Answer>(
    args: &QueryArgs,
    ask: impl FnOnce(&Query) -> Result<A, Unknown>,
) -> anyhow::Result<()> {
    let (stores, instances) =
        cli::block_on(async { load(&args.source.open(PROGRAM).await?, &args.overrides).await })?;
    let answer = ask(&Query { fleet: &stores.fleet(&instances.settings), leader: None })?;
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

pub(crate) async fn load(source: &Source, flags: &Overrides) -> anyhow::Result<(Stores, Instances)> {
    let mut stores = Stores::default();
    stores.addons.extend(source.all().await?);
    stores.placements.extend(source.all().await?);
    stores.decisions.extend(source.all().await?);
    stores.clusters.extend(source.all().await?);
    stores.installations.extend(source.all().await?);
    let instances = Instances::find(source, flags).await;
    if instances.settings.iter().any(|settings| settings.copy_annotations.is_none()) {
        stores.hub.copies_annotations = release::detect(source).await?.may_sync_annotations();
    }
    Ok((stores, instances))
}

pub(crate) async fn load_works(stores: &mut Stores, source: &Source, addon: &str) -> anyhow::Result<()> {
    // What is no label value must not reach a selector.
    if label::is_value(addon) {
        stores.works.extend(source.list(&Work::watch(format!("{ADDON_LABEL}={addon}"))).await?);
    }
    Ok(())
}
