//! addon-indexer's scenarios: no removal passes the limit, and one that is due happens within a bound.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use hubside_testhub::proxy::{Calls, Fault};
use hubside_testhub::{With, ocm};
use serde_json::json;

use super::controllers::{ADDON, Controller};
use super::model::{PREFIX, text};
use super::replicas::Pair;
use super::scenario::Context;
use super::wait::{BOUND, with_background, within_bound};

/// Longer than the grace period and a confirmation, so that a wrong removal has time to happen.
const AFTER_GRACE: Duration = Duration::from_millis(1500);

/// Clusters leave a placement one by one, so that few removals ever wait together. A leader is killed meanwhile.
pub(super) fn dropping_out(context: &Context) -> Result<()> {
    const LIMIT: usize = 3;
    const LIMITED: Controller = Controller {
        flags: &["--lifecycle=dropping-out", "--removal-grace=500ms", "--max-removals=3"],
        ..ADDON
    };
    let mut rng = context.rng();
    let (addon, pair) = (Addon::create(context, 7)?, Pair::start(&LIMITED, context)?);
    let (all, failover_at) = (addon.clusters.len(), rng.usize(2..=LIMIT + 2));
    pair.run(|| {
        addon.decide(0, &addon.clusters)?;
        addon.wait_for_installations(all)?;
        for gone in 1..=LIMIT + 2 {
            if gone == failover_at {
                pair.wait_for_leader()?.service.kill();
            }
            addon.decide(0, &addon.clusters[gone..])?;
            if gone <= LIMIT {
                addon.wait_for_installations(all - gone)?;
            } else {
                pair.wait_for_leader()?;
                sleep(AFTER_GRACE);
            }
            let removed = all - addon.installed()?.len();
            ensure!(removed <= LIMIT, "{removed} installations were removed under --max-removals={LIMIT}");
        }

        // Under a failover the hold is taken up anew, so the approval is read each time.
        within_bound(BOUND, "the approved removals are made", || {
            let answer = pair.wait_for_leader()?.service.http().get(&format!("/v1/addons/{}", addon.name))?;
            if let Some(approval) = answer.json()?["hold"]["approval"].as_str() {
                let patch = json!({}).with_annotation("hubside.io/approve-removals", approval);
                context.hub.patch(ocm::ADDON, addon.name, &patch)?;
                context.counts.checked("approvals of held removals", 1);
            } else {
                return Ok(addon.installed()? == addon.clusters[LIMIT + 2..]);
            }
            Ok(false)
        })
    })
}

/// Decisions are rewritten with the same clusters several times a second, and their watch lags.
pub(super) fn churning_decisions(context: &Context) -> Result<()> {
    const SHARD: Controller =
        Controller { flags: &["--lifecycle=churning-decisions", "--removal-grace=1s"], ..ADDON };
    let (addon, pair) = (Addon::create(context, 7)?, Pair::start(&SHARD, context)?);
    let (leaving, staying) = addon.clusters.split_at(1);
    let mut decisions: Vec<_> = staying.chunks(2).map(<[_]>::to_vec).collect();
    pair.run(|| {
        for (number, clusters) in decisions.iter().map(Vec::as_slice).chain([leaving]).enumerate() {
            addon.decide(number, clusters)?;
        }
        addon.wait_for_installations(addon.clusters.len())?;

        let (mut rng, last) = (context.rng(), decisions.len());
        pair.inject(
            &Calls::to(&ocm::DECISION.plural()),
            Fault::Lag(Duration::from_millis(rng.u64(1000..2000))),
        );
        let reorder = || {
            let number = rng.usize(..last);
            decisions[number].reverse();
            let key = ocm::decision_key(&addon.placement, number);
            let _ = context.hub.patch_status(ocm::DECISION, &key, &ocm::decision_status(&decisions[number]));
        };
        with_background(vec![(Duration::from_millis(250), Box::new(reorder))], || {
            addon.decide(last, &[])?;
            addon.wait_for_installations(staying.len())
        })?;
        ensure!(addon.installed()? == staying, "the wrong installation was removed");
        context.counts.checked("removals behind a lagging watch", 1);
        Ok(())
    })
}

/// An add-on with one placement. It and its lifecycle are named after the scenario.
pub(super) struct Addon<'a> {
    context: &'a Context<'a>,
    pub(super) name: &'static str,
    pub(super) placement: String,
    pub(super) clusters: Vec<String>,
}

impl<'a> Addon<'a> {
    pub(super) fn create(context: &'a Context, clusters: usize) -> Result<Self> {
        let (hub, name) = (context.hub, context.scenario);
        let (placement, clusters) = (format!("fleet/{name}"), context.cluster_names(clusters));
        for cluster in &clusters {
            hub.ensure_namespace(cluster)?;
            hub.create(&ocm::cluster(cluster, "True"))?;
        }
        hub.create(&ocm::placement(&placement))?;
        hub.create(&ocm::addon(name, &[&placement]).with_annotation(&format!("{PREFIX}/lifecycle"), name))?;
        Ok(Self { context, name, placement, clusters })
    }

    pub(super) fn decide(&self, decision: usize, clusters: &[String]) -> Result<()> {
        self.context.hub.apply(&ocm::decision(&self.placement, decision, clusters)).map(drop)
    }

    /// The clusters that have it, in order.
    fn installed(&self) -> Result<Vec<String>> {
        let query = format!("fieldSelector=metadata.name={}", self.name);
        let installations = self.context.hub.list_where(ocm::INSTALLATION, &query)?;
        Ok(installations.iter().map(|found| text(&found["metadata"]["namespace"]).to_owned()).collect())
    }

    pub(super) fn wait_for_installations(&self, count: usize) -> Result<()> {
        within_bound(BOUND, &format!("there are {count} installations"), || {
            let installed = self.installed()?;
            ensure!(installed.len() == count, "these clusters have one: {installed:?}");
            Ok(true)
        })
    }
}
