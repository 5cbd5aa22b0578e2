//! Scenarios in which time does not just move on: a restore, a first list from the past, and a clock that steps.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hubside_testhub::proxy::{Calls, Fault, Verb};
use hubside_testhub::{With, ocm};
use serde_json::json;

use super::addons::Addon;
use super::controllers::{ADDON, Controller, TAINT};
use super::replicas::Pair;
use super::scenario::Context;
use super::taint_protection;
use super::wait::{BOUND, within_bound};

/// etcd goes back to before some removals, behind a balancer that stays silent meanwhile. In every second seed
/// the revision has passed the old one before the controllers are let through again.
pub(super) fn restore(context: &Context) -> Result<()> {
    const ADDONS: Controller =
        Controller { flags: &["--lifecycle=restore", "--removal-grace=500ms", "--rollout=false"], ..ADDON };
    const TAINTS: Controller =
        Controller { flags: &["--cluster-selector=scenario=restore", "--taint-after=0s"], ..TAINT };
    let (hub, mut rng) = (context.hub, context.rng());
    let addon = Addon::create(context, 6)?;
    let (all, failing) = (addon.clusters.len(), &addon.clusters[0]);
    hub.patch(ocm::CLUSTER, failing, &json!({}).with_label("scenario", "restore"))?;
    let move_on_to = |revision| -> Result<()> {
        while hub.revision()? < revision {
            let step = json!({}).with_annotation("example.com/at", &hub.revision()?.to_string());
            hub.patch(ocm::PLACEMENT, &addon.placement, &step)?;
        }
        Ok(())
    };
    let pairs = [Pair::start(&ADDONS, context)?, Pair::start(&TAINTS, context)?];
    let [addons, taints] = &pairs;
    addons.run(|| {
        taints.run(|| {
            addon.decide(0, &addon.clusters)?;
            addon.wait_for_installations(all)?;
            taints.wait_for_leader()?;
            let snapshot = hub.snapshot()?;
            move_on_to(hub.revision()? + rng.u64(20..150))?;
            let kept = rng.usize(1..all - 1);
            addon.decide(0, &addon.clusters[..kept])?;
            addon.wait_for_installations(kept)?;

            let lost_future = hub.revision()?;
            for pair in &pairs {
                pair.inject(&Calls::all(), Fault::Hang);
            }
            hub.restore(&snapshot)?;
            let restored_at = Instant::now();
            move_on_to(if context.seed.is_multiple_of(2) { lost_future + 1 } else { 0 })?;
            pairs.iter().for_each(Pair::heal);

            for cluster in &addon.clusters {
                let key = format!("{cluster}/{}", addon.name);
                hub.patch_status(ocm::INSTALLATION, &key, &json!({"namespace": "agent"}))?;
            }
            hub.patch_status(ocm::CLUSTER, failing, &ocm::cluster_status("False"))?;
            within_bound(BOUND, "a cluster that failed after the restore is tainted", || {
                Ok(!ocm::taint_keys(&hub.object(ocm::CLUSTER, failing)?).is_empty())
            })?;
            // Once this removal is made, a wrong one has had its time.
            addon.decide(0, &addon.clusters[..all - 1])?;
            addon.wait_for_installations(all - 1)?;
            let deletes = Calls::to(&ocm::INSTALLATION.plural()).verb(Verb::Delete);
            let mut wrong: Vec<_> = addons.all().iter().flat_map(|one| one.proxy.calls(&deletes)).collect();
            wrong.retain(|call| call.at > restored_at && !call.key.starts_with(&addon.clusters[all - 1]));
            ensure!(wrong.is_empty(), "what the restore brought back was removed: {wrong:?}");
            context.counts.checked("restores", 1);
            Ok(())
        })
    })
}

/// The replicas start against an API server whose cache and watch of decisions lag.
pub(super) fn stale_first_list(context: &Context) -> Result<()> {
    const ADDONS: Controller =
        Controller { flags: &["--lifecycle=stale-first-list", "--rollout=false"], ..ADDON };
    let (addon, mut rng) = (Addon::create(context, 6)?, context.rng());
    addon.decide(0, &addon.clusters)?;
    let when_it_named_all = context.hub.revision()?;
    let wanted = &addon.clusters[..rng.usize(1..4)];
    addon.decide(0, wanted)?;

    let decisions = Calls::to(&ocm::DECISION.plural());
    let lag = Fault::Lag(Duration::from_secs(rng.u64(3..6)));
    let faults = vec![(decisions.clone(), Fault::StaleList(when_it_named_all)), (decisions, lag)];
    let pair = Pair::start_under(faults, &ADDONS, context)?;
    pair.run(|| {
        addon.wait_for_installations(wanted.len())?;
        let mut created = context.hub.history(when_it_named_all)?;
        created.retain(|stored| stored.object["kind"] == ocm::INSTALLATION.name);
        created.retain(|stored| !wanted.iter().any(|name| stored.object["metadata"]["namespace"] == *name));
        ensure!(created.is_empty(), "{} writes installed it where it is not wanted", created.len());
        context.counts.checked("starts from a lagging API server", 1);
        Ok(())
    })
}

/// The scenario `brake`, while the replicas' wall clock jumps by up to ten minutes either way.
pub(super) fn clock_step(context: &Context) -> Result<()> {
    taint_protection::brake(&Context { scenario: "brake", steps_clocks: true, ..*context })
}
