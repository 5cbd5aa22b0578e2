//! Karmada has no fallback while a webhook is down.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hubside_e2e::drill::{Drill, Outcome, time_until, wait};

use crate::hub::Karmada;
use crate::member::Pods;
use crate::objects::{DEPLOYMENT, failing_over, image, new_image, only, workload};
use crate::{LIMIT, WATCH};

/// Long enough to stop our pods on a busy machine.
const TOLERATION: Duration = Duration::from_secs(40);

pub(crate) const OUTAGE: Drill<Karmada> = Drill {
    name: "karmada-outage",
    incident: "Every replica of ours crashes while a Deployment is briefly unhealthy",
    story: outage,
};

fn outage(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    let (shop, blog) = (workload(DEPLOYMENT, "outage/shop", 2), workload(DEPLOYMENT, "outage/blog", 2));
    hub.propagate(&shop, failing_over(TOLERATION.as_secs()))?;
    hub.propagate(&blog, only("east"))?;
    let (home, _) = hub.home_of(&shop)?;
    wait("the shop is healthy", || Ok(hub.health_is(&shop, home, "Healthy")))?;
    hub.applied(&blog)?;

    let start = Instant::now();
    home.set(&shop, Pods::Unready);
    wait("the shop is unhealthy", || Ok(hub.health_is(&shop, home, "Unhealthy")))?;
    hub.crash()?;
    home.set(&shop, Pods::Ready);
    ensure!(start.elapsed() < TOLERATION, "the machine is too busy: the shop recovered too late to stay");
    hub.edit(&blog, &new_image("app:2"))?;
    sleep((TOLERATION + WATCH).saturating_sub(start.elapsed()));
    let is_updated = || hub.east.has(&blog, |blog| image(blog) == "app:2");
    if !is_updated() {
        outcome.note("another Deployment's new image waited for the outage to end");
    }

    hub.scale(2)?;
    outcome.recovered(time_until(LIMIT * 2, || Ok(is_updated() && hub.health_is(&shop, home, "Healthy"))));
    outcome.lost(home.deletions(&shop, start), "healthy Deployments");
    outcome.expect_no_harm();
    Ok(())
}
