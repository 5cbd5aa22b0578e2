//! `pause`, `resume` and `undo`: each says what it touches, and annotates the add-on.

use std::collections::BTreeSet;

use anyhow::{Context, bail};
use hubside_core::{
    cli::{self, Table},
    client::Patch,
    object::View,
    source::Source,
};
use k8s_openapi::jiff::Timestamp;

use crate::{
    PROGRAM,
    api::Addon,
    cli::SteerArgs,
    command::{instances::Instances, rollout},
    rollout::report::{self, Snapshot, steer::Plan},
};

/// The leader writes the add-on's status all through a rollout, so a write may lose a race.
const TRIES: usize = 10;

pub(crate) async fn run(
    args: &SteerArgs,
    plan: impl Fn(&Snapshot) -> anyhow::Result<Plan>,
) -> anyhow::Result<()> {
    let (name, client) = (&args.addon, args.kubeconfig.connect(PROGRAM).await?);
    let hub = Source::Hub(client.clone());
    let instances = Instances::find(&hub, &args.overrides).await;
    let kind = client.discover(Addon::KIND, Addon::FALLBACK.as_slice()).await?;
    let mut stores = rollout::read(&hub, name).await?;
    for _ in 0..TRIES {
        stores.addons.extend(hub.list(&rollout::named::<Addon>(name)).await?);
        let fleet = stores.fleet(&instances.settings);
        let plan = report::of_objects(&fleet, name, Timestamp::now(), &plan)??;
        if let Some(addon) = fleet.addon(name).filter(|_| !args.dry_run) {
            match client.patch(kind, &Patch::merge(addon, plan.patch)).await {
                Err(error) if error.is_conflict() => continue,
                written => drop(written.context("cannot annotate the add-on")?),
            }
        }
        for warning in BTreeSet::from_iter(&plan.warnings) {
            cli::warn(warning);
        }
        if !plan.rows.is_empty() {
            cli::print(&(Table::new(["CLUSTER", "STATE", "EFFECT"], plan.rows).render()? + "\n"))?;
        }
        let verb = if args.dry_run { "would be" } else { "is" };
        return cli::print(&format!("{name} {verb} {}\n", plan.outcome));
    }
    bail!("{name} changed {TRIES} times while it was being annotated; try again")
}
