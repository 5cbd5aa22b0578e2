//! A custom kind without a script.

use std::thread::sleep;

use anyhow::Result;
use hubside_e2e::drill::{Drill, Outcome, time_until};
use hubside_testhub::{Kind, With};
use serde_json::json;

use crate::drills::waiters::waits_until;
use crate::hub::Karmada;
use crate::member::Pods;
use crate::objects::{CACHE, condition_is, custom, divided};
use crate::{LIMIT, WATCH};

pub(crate) const DIVIDED: Drill<Karmada> = Drill {
    name: "karmada-custom-kind",
    incident: "A labelled kind with 4 replicas is divided over two members, and one turns unready",
    story: divided_and_unready,
};

fn divided_and_unready(hub: &Karmada, outcome: &mut Outcome) -> Result<()> {
    hub.patch(Kind::CRD, "caches.example.com", &json!({}).with_label("hubside.io/interpret", "true"))?;
    hub.wait_for_claim(CACHE)?;
    let cache = custom(CACHE, "custom-kind/sessions");
    hub.propagate(&cache, divided())?;
    hub.applied(&cache)?;
    let was_ready = time_until(WATCH * 2, || Ok(condition_is(&hub.read(&cache)?, "Ready", "True"))).is_some();
    outcome.expect(was_ready, "the hub shows that it is ready");

    let shares = [&hub.east, &hub.west].map(|member| member.copy(&cache)?["spec"]["replicas"].as_u64());
    let shares = shares.map(Option::unwrap_or_default);
    outcome.note(format!("{} and {} replicas", shares[0], shares[1]));
    outcome.expect(shares == [2, 2], "2 and 2 replicas");

    hub.west.set(&cache, Pods::Unready);
    let is_noticed = time_until(LIMIT, || Ok(hub.health_is(&cache, &hub.west, "Unhealthy"))).is_some();
    outcome.falsely_reported((!is_noticed).into(), "healthy members");
    // The hub's copy follows its binding.
    sleep(WATCH / 5);
    let waiter = hub.waiter(&["wait", "--for=condition=Ready"], &cache)?;
    waits_until(outcome, &waiter, || {
        hub.west.set(&cache, Pods::Ready);
        Ok(())
    })?;
    hub.remove(&cache)
}
