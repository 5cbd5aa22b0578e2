//! `approve ADDON`: shows what is held and why, asks, and sets the annotation.

use anyhow::{Context, bail, ensure};
use hubside_core::{
    cli::{self, Table, escape},
    client::Patch,
    object::View,
    source::Source,
};
use serde_json::json;

use crate::{
    PROGRAM,
    api::{Addon, removal::APPROVAL_ANNOTATION},
    cli::ApproveArgs,
    command::{instances::Overrides, query},
    query::Query,
};

pub(crate) async fn run(args: &ApproveArgs) -> anyhow::Result<()> {
    let (name, client) = (&args.addon, args.kubeconfig.connect(PROGRAM).await?);
    let (stores, instances) = query::load(&Source::Hub(client.clone()), &Overrides::default()).await?;
    let fleet = stores.fleet(&instances.settings);
    let addon = fleet.addon(name).with_context(|| format!("there is no add-on {name:?}"))?;
    let query = Query { fleet: &fleet, leader: None };
    let Some(hold) = query.hold(name) else { bail!("no removal of {name} is held") };

    let rows = query.held_rows(name, &hold).map(|(cluster, reason)| [cluster.to_string(), reason]);
    let causes: Vec<_> = hold.causes.iter().map(|cause| format!("  {}\n", escape(&cause.message))).collect();
    cli::print(&format!(
        "{}\nHeld since {:.0}, because:\n{}",
        Table::new(["CLUSTER", "REASON"], rows).render()?,
        hold.since,
        causes.concat()
    ))?;
    let question = format!("Remove {name} from {} of its clusters now?", hold.removals);
    ensure!(args.yes || cli::confirm(&question)?, "nothing was approved");
    // The approval names its hold and its count, so it covers nothing that has been held since.
    let patch =
        Patch::merge(addon, json!({ "metadata": { "annotations": { APPROVAL_ANNOTATION: hold.approval } } }));
    let kind = client.discover(Addon::KIND, Addon::FALLBACK.as_slice()).await?;
    client.patch(kind, &patch.any_version()).await.context("cannot annotate the add-on")?;
    cli::print(&format!("{name}: approved {} of its removals\n", hold.removals))
}
